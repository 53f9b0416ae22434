package gencache

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/engine"
)

// WithTrace returns a context that tells f what the cache does for it, and why. Functions given to enclosing
// contexts are still told.
//
// f may be called from several goroutines at once, and with [Options.LoadTimeout] after the call that caused the
// event has returned. A refresh under [Options.StaleFor] belongs to no request, and is not traced. A panic in f is
// logged.
func WithTrace(ctx context.Context, f func(Event)) context.Context {
	if f == nil {
		return ctx
	}
	return engine.WithTrace(ctx, func(e engine.Event) {
		f(Event{
			Kind: EventKind(e.Kind), Cache: e.Cache, Partial: e.Partial, Key: Key(e.Key),
			Reason: Reason(e.Reason), Scope: Scope(e.Scope), Keys: e.Keys, Duration: e.Duration, Err: e.Err,
		})
	})
}

// An Event is one step of a read. It is about one key, or about one call for a batch of them.
type Event struct {
	Kind  EventKind
	Cache string

	Key     Key
	Partial string // for a fragment, the name of its partial; Key is then what the partial's Key returned
	Reason  Reason // for EventMiss and EventNotStored
	Scope   Scope  // for ReasonTouched and ReasonOutdatedKey

	Keys     int // in the batch, for EventLoad, EventRemoteRead and EventRemoteWrite
	Duration time.Duration
	Err      error
}

// EventKind says what an [Event] reports. Later releases may add kinds.
type EventKind string

// Each key that is read gets one of the first four. The next two, or a stale hit, may follow a miss.
const (
	EventHit       = EventKind(engine.Hit)       // answered from memory
	EventRemoteHit = EventKind(engine.RemoteHit) // answered from the Remote
	EventStaleHit  = EventKind(engine.StaleHit)  // answered with an expired value, under StaleFor or StaleIfError
	EventMiss      = EventKind(engine.Miss)      // Reason says why memory had no answer
	EventShared    = EventKind(engine.Shared)    // another caller's load answered
	EventNotStored = EventKind(engine.NotStored) // loaded, but Reason kept it out of the cache

	EventLoad        = EventKind(engine.Load)        // one call of a loader, or one level of a tree
	EventRemoteRead  = EventKind(engine.RemoteRead)  // one read of the Remote
	EventRemoteWrite = EventKind(engine.RemoteWrite) // one write to the Remote
)

// A Reason says, in a few words, why a key missed or its value was not stored. Later releases may add reasons.
type Reason string

// The reasons that an EventMiss or an EventNotStored gives. ReasonDontStore also stands for a value whose
// dependencies are not all known: its loader ran past LoadTimeout, or it holds a value of another store.
const (
	ReasonAbsent        = Reason(engine.Absent)        // never stored, evicted, or deleted here
	ReasonOtherVersion  = Reason(engine.OtherVersion)  // memory holds, or the loader gave, another version
	ReasonTouched       = Reason(engine.Touched)       // Event.Scope was touched
	ReasonDeleted       = Reason(engine.Deleted)       // by Delete, or by a Set in another process
	ReasonCleared       = Reason(engine.Cleared)       // by Clear
	ReasonExpired       = Reason(engine.Expired)       // past its TTL or deadline
	ReasonTooLarge      = Reason(engine.TooLarge)      // over an eighth of MaxBytes
	ReasonForgotten     = Reason(engine.Forgotten)     // older than the touches that are remembered, or the Log lost some
	ReasonLogUnheard    = Reason(engine.LogUnheard)    // the Log has been away for MaxLag
	ReasonOutdatedKey   = Reason(engine.OutdatedKey)   // the key holds an old generation of Event.Scope
	ReasonInvalidKey    = Reason(engine.InvalidKey)    // see Key.Err
	ReasonBypassed      = Reason(engine.Bypassed)      // by Bypass
	ReasonDontStore     = Reason(engine.DontStore)     // it, or a value inside it, is for one caller only
	ReasonEnclosesStale = Reason(engine.EnclosesStale) // it was built from a stale hit
)
