package gencache

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/event"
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
	return engine.WithTrace(ctx, func(e event.Event) { f(publicEvent(&e)) })
}

// An Observer is told of the events of a whole store, for metrics and tracing. It gets every kind but [EventHit],
// which [Store.Stats] counts. Either function may be nil. They are called from many goroutines and should be quick.
// A panic in one is logged.
type Observer struct {
	// Start is called before a load, or a read or write of a [Remote], with the Event as far as it is known. The
	// context that it returns, which must derive from the one given, goes to that call and then to Event.
	Start func(context.Context, Event) context.Context
	// Event is called after each step.
	Event func(context.Context, Event)
}

// Observe tells o of the store's events until stop is called. A call that o saw start still has its end reported.
func (s *Store) Observe(o Observer) (stop func()) {
	var inner event.Observer
	if o.Start != nil {
		inner.Start = func(ctx context.Context, e event.Event) context.Context { return o.Start(ctx, publicEvent(&e)) }
	}
	if o.Event != nil {
		inner.Event = func(ctx context.Context, e event.Event) { o.Event(ctx, publicEvent(&e)) }
	}
	return s.inner().Observe(inner)
}

// publicEvent converts e. An Event holds a Key, which the internal packages cannot name, so it can be no alias.
func publicEvent(e *event.Event) Event {
	return Event{
		Kind: e.Kind, Cache: e.Cache, Key: Key(e.Key), Partial: e.Partial, Reason: e.Reason, Scope: Scope(e.Scope),
		Keys: e.Keys, Duration: e.Duration, Err: e.Err, Mismatch: e.Mismatch,
	}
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
	Err      error // of that call; with ReasonUntracked, what is wrong with the query

	Mismatch *Mismatch // for EventMismatch
}

// EventKind is a string that says what an [Event] reports. Later releases may add kinds.
type EventKind = event.Kind

// Each key that is read gets one of the first four. The next two, or a stale hit, may follow a miss.
const (
	EventHit       EventKind = event.Hit       // answered from memory
	EventRemoteHit EventKind = event.RemoteHit // answered from the Remote
	EventStaleHit  EventKind = event.StaleHit  // answered with an expired value, under StaleFor or StaleIfError
	EventMiss      EventKind = event.Miss      // Reason says why memory had no answer
	EventShared    EventKind = event.Shared    // another caller's load answered
	EventNotStored EventKind = event.NotStored // loaded, but Reason kept it out of the cache

	EventLoad        EventKind = event.Load        // one call of a loader, or one level of a tree
	EventRemoteRead  EventKind = event.RemoteRead  // one read of the Remote
	EventRemoteWrite EventKind = event.RemoteWrite // one write to the Remote

	EventMismatch EventKind = event.Mismatch // verification found that a hit was wrong
)

// A Reason is a string that says, in a few words, why a key missed or its value was not stored. Later releases may add
// reasons.
type Reason = event.Reason

// The reasons that an EventMiss or an EventNotStored gives. ReasonDontStore also stands for a value whose
// dependencies are not all known: its loader failed or ran past LoadTimeout, or it holds a value of another store.
const (
	ReasonAbsent        Reason = event.Absent        // never stored, evicted, or deleted here
	ReasonOtherVersion  Reason = event.OtherVersion  // memory holds, or the loader gave, another version
	ReasonTouched       Reason = event.Touched       // Event.Scope was touched
	ReasonDeleted       Reason = event.Deleted       // it or a part of it, by Delete or by a Set of a key without a version
	ReasonCleared       Reason = event.Cleared       // its cache or that of a part, by Clear
	ReasonExpired       Reason = event.Expired       // past its TTL or deadline
	ReasonTooLarge      Reason = event.TooLarge      // over an eighth of MaxBytes
	ReasonForgotten     Reason = event.Forgotten     // older than the touches that are remembered, or the Log lost some
	ReasonLogUnheard    Reason = event.LogUnheard    // the Log has been away for MaxLag, or there is a Remote and no Log
	ReasonOutdatedKey   Reason = event.OutdatedKey   // the key holds an old generation of Event.Scope
	ReasonInvalidKey    Reason = event.InvalidKey    // see Key.Err
	ReasonBypassed      Reason = event.Bypassed      // by Bypass
	ReasonDontStore     Reason = event.DontStore     // it, or a value inside it, is for one caller only
	ReasonEnclosesStale Reason = event.EnclosesStale // it was built from a stale hit

	ReasonEnclosesNotFound Reason = event.EnclosesNotFound // it rests on a not-found that is not remembered
	ReasonUntracked        Reason = event.Untracked        // it made a query that package sqllog cannot track; see Event.Err
	ReasonReplicaBehind    Reason = event.ReplicaBehind    // it was read from a replica that had not seen one of its touches
	ReasonRecentVersion    Reason = event.RecentVersion    // its version is a whole second within 2 s of now, which another edit may share
	ReasonOpenTransaction  Reason = event.OpenTransaction  // an open transaction of this process has written a table that it read
	ReasonSchemaChanged    Reason = event.SchemaChanged    // it made a tracked query, and the database's definitions have changed
)

// Verify returns a context in which every fetch that hits also runs its loader, and compares the two values with
// [Options.Equal]. It is meant for tests; [Config.VerifyRate] does the same in production.
//
// The loader runs on the caller's goroutine, once for a whole batch. If it fails, the hit stands. If it gives something
// else, the caller gets that. Unless a touch explains the difference, it is reported as an [EventMismatch] and logged,
// and the entry is deleted. Of nested values only the innermost wrong one is reported. A write to an ignored column
// explains a difference too, and so does the order of rows that a tracked query read without ORDER BY.
//
// A stale hit may differ by design, and is skipped. So is an entry that only a TTL keeps fresh, unless its loader turns
// out to query a tracked pool.
func Verify(ctx context.Context) context.Context { return engine.Verify(ctx) }

// A Mismatch describes a cached value that its loader no longer gives, and holds nothing of either. It is a struct of
//
//	Age    time.Duration // since the value's load began; 0 if that is unknown, as for a value from a Remote
//	Scopes []Scope       // that the value depended on
//	Path   string        // to the first difference, such as ".Author.Name"
//
// Path is empty if the values differ as a whole, if only one was found, or if [Options.Equal] compared them.
type Mismatch = api.Mismatch
