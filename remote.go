package gencache

import (
	"context"
	"time"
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

// A RemoteItem is one value to store in a [Remote].
type RemoteItem struct {
	Key   string        // at most 64 bytes of printable ASCII, without spaces
	Value []byte        // never empty
	TTL   time.Duration // always positive
}

// A Codec turns a cache's values into bytes for its [Remote], and back. Unmarshal may keep its argument.
type Codec[V any] interface {
	Marshal(V) ([]byte, error)
	Unmarshal([]byte) (V, error)
}
