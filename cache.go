package gencache

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/engine/fetch"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/task"
)

// Test for these with [errors.Is].
var (
	// ErrNotFound is how the loader of [Cache.Fetch] says that there is no such record, and what Fetch then returns.
	ErrNotFound = engine.ErrNotFound
	// ErrInvalidKey is wrapped by [Key.Err].
	ErrInvalidKey = key.ErrInvalid
	// ErrTooLarge is the error of setting a value that takes more than an eighth of [Config.MaxBytes].
	ErrTooLarge = engine.ErrTooLarge
	// ErrClosed is the error of a write or a fetch after [Store.Close].
	ErrClosed = task.ErrClosed
)

// Options is the settings of a [Cache]. The zero value works.
type Options[V any] struct {
	// TTL is how long a value is fresh. With 0 it stays until it is evicted or outdated.
	TTL time.Duration
	// NotFoundTTL is how long "no such record" is remembered. With 0 it is not.
	NotFoundTTL time.Duration
	// StaleFor lets a fetch return a value for this long after its TTL, while one refresh runs in the background.
	// It needs TTL and LoadTimeout. A value that was touched is never served.
	StaleFor time.Duration
	// StaleIfError lets a fetch return a value for this long after its TTL, if the load fails or the caller's
	// deadline passes. It needs TTL. A value that was touched is never served, nor one whose loader now returns
	// [database/sql.ErrNoRows].
	StaleIfError time.Duration
	// LoadTimeout, if positive, runs each load on its own goroutine for up to this long, even when all its callers
	// have left. The loader's context keeps the values of the caller's.
	LoadTimeout time.Duration
	// Jitter shortens each value's TTL by a random part of this duration, so that values which were loaded together do
	// not expire together. It needs a TTL at least as long.
	Jitter time.Duration

	// Shared turns copying off, for large values that nobody changes. The cache keeps the very value that it is given,
	// and every caller gets that one. Appending to a slice in it counts as a change.
	Shared bool
	// Clone replaces the copying that [Cache] describes. It is called for each value that is stored, and for each caller.
	Clone func(V) V
	// Equal compares a cached value with its loader's, for [Verify] and [Config.VerifyRate]. The default is a deep
	// comparison that takes times by their instant.
	Equal func(a, b V) bool

	// Size returns the bytes that a value holds. By default they are measured by following its strings, slices, maps
	// and pointers. That leaves out what a lock guards, and guesses at the entries of a shared map. Set Size if those
	// are large, or if other goroutines change what a value points to: its shared parts are then not read at all.
	Size func(V) int64

	// Remote is a second level, read after memory and before the loader. It means that there are other processes. So
	// without a [Config.Log], every cache of the store keeps a value in memory for [Config.MaxLag] only, unless its key
	// has a record version and it depends on nothing else.
	Remote Remote
	// Codec encodes values for Remote. By default strings and bytes go as they are, and all else as JSON; [New] then
	// refuses a type that JSON would always change. A value that it would change is not shared, and a warning names
	// the field. [ExactCodec] carries both.
	Codec Codec[V]
	// Version keeps this build's values in Remote apart from those of other builds. Change it when the meaning of V
	// changes, or its Codec. A change to the fields of V is noticed without it.
	Version string
	// Lease, if positive, lets one process load a key while the others wait for its value, for this long at most. It
	// needs a Remote that is a [Leaser]. Choose somewhat more than a slow load takes.
	Lease time.Duration
}

func (o *Options[V]) check() error {
	errs := []error{
		notNegative("Options.TTL", o.TTL),
		notNegative("Options.NotFoundTTL", o.NotFoundTTL),
		notNegative("Options.StaleFor", o.StaleFor),
		notNegative("Options.StaleIfError", o.StaleIfError),
		notNegative("Options.LoadTimeout", o.LoadTimeout),
		notNegative("Options.Jitter", o.Jitter),
		notNegative("Options.Lease", o.Lease),
	}
	if o.Jitter > 0 && o.Jitter > o.TTL {
		errs = append(errs, fmt.Errorf("gencache: Options.Jitter shortens the TTL, and %v is more than the TTL of %v", o.Jitter, o.TTL))
	}
	if _, grants := o.Remote.(Leaser); o.Lease > 0 && !grants {
		errs = append(errs, fmt.Errorf("gencache: Options.Lease needs a Remote that can grant leases, and %T is no Leaser", o.Remote))
	}
	if o.Shared && o.Clone != nil {
		errs = append(errs, errors.New("gencache: Options.Shared turns copying off, so there can be no Options.Clone"))
	}
	if o.StaleFor > 0 && o.LoadTimeout == 0 {
		errs = append(errs, errors.New("gencache: Options.StaleFor needs a LoadTimeout to bound its refresh"))
	}
	if (o.StaleFor > 0 || o.StaleIfError > 0) && o.TTL == 0 {
		errs = append(errs, errors.New("gencache: Options.StaleFor and StaleIfError extend a TTL, and there is none"))
	}
	return errors.Join(errs...)
}

// A Cache is a named, typed view of a [Store]. It is safe for concurrent use.
//
// Values are the caller's own. The cache stores a copy, and each caller gets a copy: of the value's pointer, slices and
// maps, and of what those hold, with its cycles and aliasing. A string or a flat struct has nothing to copy.
//
// These parts may be live objects. They are shared, the cache never writes to them, and [New] logs their names:
//
//   - behind a pointer in a struct's field, a type that has a map, a channel, a function or an interface in it;
//   - a struct with a lock or an atomic, a struct with no exported field, and an error;
//   - what unexported fields refer to, as after an assignment.
//
// [Options.Shared] turns copying off, and [Options.Clone] replaces it.
type Cache[V any] engine.Cache[V]

// New adds a cache to s. The name appears in [Stats], and identifies the cache across processes. A name that is in
// use is an error.
func New[V any](s *Store, name string, o Options[V]) (*Cache[V], error) {
	if s == nil {
		return nil, errors.New("gencache: the store is nil")
	}
	if name == "" {
		return nil, errors.New("gencache: the cache's name is empty")
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	c, err := engine.New(s.inner(), name, engine.Options[V]{
		Durations: engine.Durations{
			TTL: o.TTL, NotFoundTTL: o.NotFoundTTL, Jitter: o.Jitter, Lease: o.Lease,
			StaleFor: o.StaleFor, StaleIfError: o.StaleIfError, LoadTimeout: o.LoadTimeout,
		},
		Size: o.Size, Shared: o.Shared, Clone: o.Clone, Equal: o.Equal,
		Remote: o.Remote, Codec: o.Codec, Version: o.Version, KeyOf: keyOfRecord[V](),
	})
	return (*Cache[V])(c), err
}

// keyOfRecord returns the function that gives a value's own key, or nil if a V is never a Record.
func keyOfRecord[V any]() func(V) key.Key {
	switch t := reflect.TypeFor[V](); {
	case t == reflect.TypeFor[Key]():
		return nil // a cached key is a value, and does not describe itself
	case reflect.PointerTo(t).Implements(reflect.TypeFor[Record]()):
		return func(v V) key.Key { return key.Key(any(&v).(Record).CacheKey()) }
	case t.Implements(reflect.TypeFor[Record]()), t.Kind() == reflect.Interface:
		return func(v V) (k key.Key) {
			if record, ok := any(v).(Record); ok {
				k = key.Key(record.CacheKey())
			}
			return k
		}
	}
	return nil
}

// Get returns the fresh value stored under k, from memory or else from the [Remote]. It waits for no load or write, but
// a hit may wait for a check of the [Log]. A hit in memory allocates only to copy its value.
func (c *Cache[V]) Get(ctx context.Context, k Key) (V, bool) { return c.inner().Get(ctx, k.inner()) }

// Set stores v under k. It can be read at once, and a load of k that is running will not replace it. Under a key
// whose generation is outdated, or whose version is too recent (see [Key.At]), Set does nothing.
//
// If k has no record version, Set also outdates the old value in other processes, and the values that were built from
// it. In a cache whose loaders have made tracked queries, Set acts as Delete, because no write to the database would
// outdate v.
//
// A value over an eighth of [Config.MaxBytes] gets [ErrTooLarge], and the key's previous value is gone. After an
// error from the [Codec], the [Remote] or the [Log], the write still holds in this process.
func (c *Cache[V]) Set(ctx context.Context, k Key, v V) error {
	return c.inner().Set(ctx, []engine.Write[V]{{Key: key.Key(k), Value: v}})
}

// Delete removes every version of the keys' identities, including those that are being loaded. It does the valid
// keys and reports the others. Values that were built from them are outdated too, unless they read a key with a record
// version. Other processes follow as they do a touch. After an error it holds in this process, and is sent again.
func (c *Cache[V]) Delete(ctx context.Context, keys ...Key) error {
	return c.inner().Delete(ctx, len(keys), func(i int) *key.Key { return keys[i].inner() })
}

// Clear outdates every entry of the cache, in constant time, and what was built from them as Delete does. With a
// [Remote] and no [Log] it does nothing and returns [errors.ErrUnsupported]. Other processes follow as they do a touch.
func (c *Cache[V]) Clear(ctx context.Context) error { return c.inner().Clear(ctx) }

// Fetch returns the value for k. On a miss it calls load and stores the result; concurrent callers share one load,
// and each follows its own context.
//
// load says "no such record" with [ErrNotFound]. Its other errors are returned and never cached. It must pass its
// context on to whatever it fetches, so that its value inherits their generations and deadlines. If it gives the
// [Record] that k names at another version, that is returned and not stored.
func (c *Cache[V]) Fetch(ctx context.Context, k Key, load func(context.Context) (V, error)) (V, error) {
	return fetch.One(ctx, c.inner(), k.inner(), load)
}

// FetchAsync is [Cache.Fetch] without the wait: it returns at once, and calls done on another goroutine. The
// callbacks for one key run one at a time, in the order of the calls. A panic in load reaches done as an error.
// With a nil done it only warms the cache.
func (c *Cache[V]) FetchAsync(ctx context.Context, k Key, load func(context.Context) (V, error), done func(V, error)) {
	fetch.Async(ctx, c.inner(), k.inner(), load, done)
}

func (c *Cache[V]) inner() *engine.Cache[V] { return (*engine.Cache[V])(c) }
