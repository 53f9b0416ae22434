package remote

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/value/codec"
)

// defaultTTL is the life of a remote value that has no deadline.
const defaultTTL = 24 * time.Hour

// Format turns one cache's values into envelopes, and back.
type Format[V any] struct {
	Namespace
	Codec codec.Codec[V]
	Clock *clock.Clock

	TTL, NotFoundTTL time.Duration
	Grace            time.Duration // how long after its TTL a value is of use as a stale one

	Errors *atomic.Uint64 // counts values that could not be encoded or decoded
	Logger *slog.Logger
	warned event.Seen

	Sizes Sizes // of its envelopes
}

// Record is a value with what a store needs to validate it.
type Record[V any] struct {
	Value   V
	Found   bool
	AsOf    touch.Position
	Expires clock.Time
	Hard    clock.Time // the deadline without the cache's own TTL
	OwnTTL  bool       // Expires comes from the TTL of one Item, and not from the cache's
	Scopes  []touch.Scope

	payload []byte
}

// ownTTL is a hard deadline that is never reached. It marks an envelope whose Record has OwnTTL.
var ownTTL = lastNano

// Seal returns the item that stores r under remoteKey.
func (f *Format[V]) Seal(remoteKey string, r *Record[V], now clock.Time) (Item, error) {
	env := Envelope{
		AsOf: r.AsOf, Expires: f.Clock.ToWall(r.Expires), Hard: f.Clock.ToWall(r.Hard), Scopes: r.Scopes, NotFound: !r.Found,
	}
	if r.OwnTTL {
		env.Hard = ownTTL
	}
	if r.Found {
		err := f.runCodec("Codec.Marshal", func() (err error) {
			env.Payload, err = f.Codec.Marshal(r.Value)
			return err
		})
		if err != nil {
			return Item{}, err
		}
	}
	ttl := defaultTTL
	if until := f.keepUntil(r); until != clock.Never {
		ttl = max(time.Duration(until-now), 1)
	}
	ttl -= rand.N(ttl/20+1) % ttl // so that what was written together does not expire together
	sealed := env.Seal(remoteKey)
	f.Sizes.note(1, len(sealed))
	return Item{Key: remoteKey, Value: sealed, TTL: ttl}, nil
}

// Open reads all of a stored value but its payload, and reports whether it is whole and can still be of use.
func (f *Format[V]) Open(remoteKey string, stored []byte, now clock.Time) (r Record[V], ok bool) {
	env, err := Open(remoteKey, stored)
	if err != nil {
		f.Errors.Add(1)
		return r, false
	}
	r = Record[V]{
		Found: !env.NotFound, AsOf: env.AsOf, Expires: f.Clock.FromWall(env.Expires), Hard: clock.Never,
		OwnTTL: env.Hard.Equal(ownTTL), Scopes: env.Scopes, payload: env.Payload,
	}
	if !r.OwnTTL {
		r.Hard = f.Clock.FromWall(env.Hard)
	}
	return r, now < f.keepUntil(&r) && f.withinTTL(&r, now)
}

// withinTTL reports whether r could have been written under this cache's TTLs. A build with a longer TTL, or with
// none, may have written it long ago. An envelope does not say when, so such a value is refused.
func (f *Format[V]) withinTTL(r *Record[V], now clock.Time) bool {
	ttl := f.TTL
	if !r.Found {
		ttl = f.NotFoundTTL
	}
	if ttl == 0 || r.OwnTTL {
		return r.Found
	}
	allowedSkew := max(ttl/10, time.Second)
	return r.Expires <= now.Add(ttl).Add(allowedSkew)
}

// keepUntil is when r stops being of use, even as a stale value.
func (f *Format[V]) keepUntil(r *Record[V]) clock.Time {
	if !r.Found {
		return r.Expires
	}
	return min(r.Expires.Add(f.Grace), r.Hard)
}

// Decode sets the value of a record that Open returned, and reports whether it could.
func (f *Format[V]) Decode(r *Record[V]) bool {
	return !r.Found || f.runCodec("Codec.Unmarshal", func() (err error) {
		r.Value, err = f.Codec.Unmarshal(r.payload)
		return err
	}) == nil
}

// runCodec calls a method of the codec. Its errors may quote values, so their text is not logged, except that of a
// FieldError.
func (f *Format[V]) runCodec(method string, call func() error) (err error) {
	p := task.Catch(func() { err = call() })
	if p != nil {
		err = p
	}
	if err == nil {
		return nil
	}
	f.Errors.Add(1)
	warning := "gencache: " + method + " failed; such values are not shared, and counted in CodecErrors"
	if field := (*codec.FieldError)(nil); errors.As(err, &field) {
		if f.warned.First(field.Error()) {
			f.Logger.Warn(warning, "error", field)
		}
	} else if f.warned.First("") {
		f.Logger.Warn(warning, "panicked", p != nil)
	}
	return fmt.Errorf("%s: %w", method, err)
}
