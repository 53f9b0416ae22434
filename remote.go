package gencache

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/value/codec"
)

// A Remote is a second level that processes share, such as Redis or memcached. It may lose anything at any time.
//
// The store owns timeouts, back-off, envelopes and checksums, so an adapter only moves bytes. Its methods are
// called from many goroutines, with at most 5,000 keys, and must not change or keep their arguments.
// cachetest.TestRemote checks an implementation.
type Remote interface {
	// GetMulti returns one value per key, in order; nil is a miss. The caller owns what it returns.
	GetMulti(ctx context.Context, keys []string) ([][]byte, error)
	// SetMulti stores the items, replacing what their keys held.
	SetMulti(ctx context.Context, items []RemoteItem) error
	// DeleteMulti removes the keys. One that is absent is no error.
	DeleteMulti(ctx context.Context, keys []string) error
}

// A RemoteItem is one value to store in a [Remote]. It is a struct of
//
//	Key   string        // at most 64 bytes of printable ASCII, without spaces
//	Value []byte        // never empty
//	TTL   time.Duration // always positive
type RemoteItem = api.RemoteItem

// A Leaser is a [Remote] that can grant leases, so that one process loads a key while the others wait for its value.
//
// Keys are those of the values, and a lease is kept apart from its value: neither changes the other. A holder is 1 to
// 64 bytes of printable ASCII, without spaces. A lease only saves work, so a Leaser may lose one at any time, and may
// grant one that it cannot record. cachetest.TestRemote checks an implementation.
type Leaser interface {
	Remote

	// AcquireMulti gives holder the lease of each key that nobody holds, for ttl, which is positive and may be rounded
	// up. It returns, per key and in order, who holds the lease and the key's value. The value is read after the
	// attempt, so a caller that finds a lease released also finds what its holder stored. It takes one round trip.
	AcquireMulti(ctx context.Context, keys []string, holder string, ttl time.Duration) ([]Lease, error)

	// ReleaseMulti stores items as SetMulti does, and then ends those of the keys' leases that holder still has.
	// Either list may be empty. It takes one round trip.
	ReleaseMulti(ctx context.Context, items []RemoteItem, keys []string, holder string) error
}

// A Lease is what a [Leaser] found for one key. It is a struct of
//
//	Holder string // empty if another's lease ended just after the attempt
//	Value  []byte // nil for a miss; the caller owns it
type Lease = api.Lease

// A Codec turns a cache's values into bytes for its [Remote], and back. Unmarshal may keep its argument.
type Codec[V any] interface {
	Marshal(V) ([]byte, error)
	Unmarshal([]byte) (V, error)
}

// ExactCodec returns a [Codec] for models that JSON would change. It copies a value field by field, and ignores tags
// and marshaling methods. It keeps unexported fields, nil apart from empty, any bytes in a string, NaN, the zone of
// a time, and pointers that are shared or form a cycle. Every field reaches the [Remote], secrets included.
//
// Marshal refuses what cannot leave a process, and names the field: a function, channel, uintptr or unsafe pointer
// that is set, a struct with a lock or an atomic, and nesting deeper than 10,000. An interface may hold nil, a bool,
// a number, a string, bytes, a time, or the usual slices and maps of those, such as decoded JSON.
//
// Unmarshal returns an error for damaged data, and for data that was written from a type with other fields. The
// cache treats both as a miss.
func ExactCodec[V any]() Codec[V] { return codec.Exact[V]() }
