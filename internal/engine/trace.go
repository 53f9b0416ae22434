package engine

import (
	"time"

	"github.com/gencache/gencache/internal/key"
)

// EventKind is the public EventKind, where the values are documented.
type EventKind string

// The kinds of Event.
const (
	Hit         EventKind = "hit"
	RemoteHit   EventKind = "remote hit"
	StaleHit    EventKind = "stale hit"
	Miss        EventKind = "miss"
	Shared      EventKind = "shared"
	NotStored   EventKind = "not stored"
	Load        EventKind = "load"
	RemoteRead  EventKind = "remote read"
	RemoteWrite EventKind = "remote write"
)

// Reason is the public Reason, where the values are documented.
type Reason string

// The reasons for a miss, and for not storing a value.
const (
	Absent        Reason = "absent"
	OtherVersion  Reason = "another version"
	Touched       Reason = "touched"
	Deleted       Reason = "deleted"
	Cleared       Reason = "cleared"
	Expired       Reason = "expired"
	TooLarge      Reason = "too large"
	Forgotten     Reason = "touches forgotten"
	LogUnheard    Reason = "log unheard"
	OutdatedKey   Reason = "outdated key"
	InvalidKey    Reason = "invalid key"
	Bypassed      Reason = "bypassed"
	DontStore     Reason = "DontStore"
	EnclosesStale Reason = "encloses a stale value"
)

// Event is the public Event in this package's types.
type Event struct {
	Kind     EventKind
	Cache    string
	Partial  string
	Key      key.Key
	Reason   Reason
	Scope    string
	Keys     int
	Duration time.Duration
	Err      error
}

// trace must not be called under a lock.
func (c *core) trace(r *request, e Event) {
	if r.tracing() {
		e.Cache = c.name
		_ = c.protect("a trace function", func() error { r.trace(e); return nil })
	}
}

// Tracing reports whether anybody would see a Label.
func (b *batch) Tracing() bool { return b.request.tracing() }

func (b *Batch[V]) traceItem(it *Item[V], kind EventKind, why verdict) {
	if !b.Tracing() {
		return
	}
	e := Event{Kind: kind, Key: it.Key, Reason: why.reason, Scope: why.scope}
	if it.Label != nil {
		e.Partial, e.Key = it.Label.Partial, it.Label.Key
	}
	b.c.trace(b.request, e)
}
