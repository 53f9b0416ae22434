package gencache

import (
	"context"
	"encoding/hex"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A Scope names something that values can depend on and that can be touched: a tenant, an outside API, the comments
// of one post. It is a string of up to 64 KiB, so that any language can touch it. Scopes that start with
// "gencache:" are the store's own. The spellings of a UUID in a scope, such as upper and lower case, count as one.
type Scope = api.Scope

// ScopeOf returns the scope "kind/id". The ids 42 and "42" give the same one, and a UUID is spelled in lower case
// with dashes.
func ScopeOf[T ID](kind string, id T) Scope {
	// This is short enough to be inlined, so the buffer is on the caller's stack unless the scope escapes.
	return spellScope(make([]byte, 0, 64), kind, id)
}

// spellScope returns a scope over the bytes of b, which it takes for good.
func spellScope[T ID](b []byte, kind string, id T) Scope {
	b = append(append(b, kind...), '/')
	switch v := reflect.ValueOf(id); {
	case v.CanInt():
		b = strconv.AppendInt(b, v.Int(), 10)
	case v.CanUint():
		b = strconv.AppendUint(b, v.Uint(), 10)
	case v.Kind() == reflect.String:
		b = append(b, *(*string)(unsafe.Pointer(&id))...)
	default:
		uuid := (*[16]byte)(unsafe.Pointer(&id))
		for _, group := range [...][]byte{uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10]} {
			b = append(hex.AppendEncode(b, group), '-')
		}
		b = hex.AppendEncode(b, uuid[10:])
	}
	return Scope(unsafe.String(&b[0], len(b)))
}

// Generation returns the scope at its current generation, as a key or a part for [NewKey]. It makes no network call.
//
// Take it before reading the data, and afresh for each request: a key that holds an old generation always misses.
// Such a key means something only to the store that made it.
func (s *Store) Generation(scope Scope) Key { return Key(*s.inner().Generation(string(scope))) }

// Touch outdates every value that depends on the scopes, however many there are. No read that starts afterwards
// gets one of them. Call it after the change has been committed.
//
// With a [Log], a nil error means that every process follows within [Config.MaxLag], and usually within
// milliseconds. After an error the touch holds in this process, and is sent again until it arrives.
func (s *Store) Touch(ctx context.Context, scopes ...Scope) error {
	return s.inner().Touch(ctx, scopes)
}

// Sync waits until every touch that succeeded anywhere before the call holds in this process. With a [Log] in Redis, or
// one that has a Poll, use it to let a user read their own write on another process. With a log in the database it also
// brings the changes of the schema, which otherwise hold within a second.
//
// If the Log cannot be read, Sync returns that error and does not try again; after three timeouts it fails at once,
// until the Log answers. Concurrent calls share their reads. Without a Log it returns at once.
func (s *Store) Sync(ctx context.Context) error { return s.inner().Sync(ctx) }

// DependOn makes the value that is being loaded depend on scopes, as if they were in its key. A touch counts from
// the moment the outermost load began, so it may be called after the data was read.
//
// Like [ExpireAt] and [DontStore], it is called by a loader with the context that it was given, and does nothing
// elsewhere. In a bulk loader it covers the whole batch, unless ctx comes from [ForKey]. Values that are built
// from this one inherit it.
func DependOn(ctx context.Context, scopes ...Scope) {
	if collector := deps.From(ctx); collector != nil {
		for _, scope := range scopes {
			collector.DependOn(string(scope))
		}
	}
}

// ExpireAt makes the value that is being loaded expire no later than t. [Options.StaleFor] and
// [Options.StaleIfError] do not extend it. If t has passed, the value is not stored.
func ExpireAt(ctx context.Context, t time.Time) { engine.ExpireAt(ctx, t) }

// DontStore keeps the value that is being loaded for this caller only. It is not stored, nor is anything built from
// it, and callers that were waiting for it load their own.
func DontStore(ctx context.Context) {
	if collector := deps.From(ctx); collector != nil {
		collector.MakePrivate(event.DontStore)
	}
}

// ForKey returns a context in which what a loader declares or reads counts for k alone, at any version. Use it in a
// bulk loader, a tree's Children or a partial's Preload, so that a touch outdates one record and not its whole batch.
//
// If k is not among the keys that are being loaded, it counts for all of them. Outside a loader ForKey returns ctx.
func ForKey(ctx context.Context, k Key) context.Context { return engine.ForKey(ctx, k.inner()) }

// Bypass returns a context in which reads miss, loads are neither stored nor shared, and Set deletes. Touch, Delete
// and Clear still work. Use it inside a transaction on a pool that is not tracked, whose reads others must not see.
func Bypass(ctx context.Context) context.Context { return engine.Bypass(ctx) }
