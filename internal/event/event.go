// Package event is what a store reports of itself: events for traces and observers, and counters. The root package
// documents the values for users. None of its locks is held while calling out.
package event

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Kind says what an Event reports.
type Kind string

// The kinds of Event.
const (
	Hit         Kind = "hit"
	RemoteHit   Kind = "remote hit"
	StaleHit    Kind = "stale hit"
	Miss        Kind = "miss"
	Shared      Kind = "shared"
	NotStored   Kind = "not stored"
	Load        Kind = "load"
	RemoteRead  Kind = "remote read"
	RemoteWrite Kind = "remote write"
	Mismatch    Kind = "mismatch"
)

// Reason says why a key missed, or why its value was not stored.
type Reason string

// The reasons.
const (
	Absent           Reason = "absent"
	OtherVersion     Reason = "another version"
	Touched          Reason = "touched"
	Deleted          Reason = "deleted"
	Cleared          Reason = "cleared"
	Expired          Reason = "expired"
	TooLarge         Reason = "too large"
	Forgotten        Reason = "touches forgotten"
	LogUnheard       Reason = "log unheard"
	OutdatedKey      Reason = "outdated key"
	InvalidKey       Reason = "invalid key"
	Bypassed         Reason = "bypassed"
	DontStore        Reason = "DontStore"
	EnclosesStale    Reason = "encloses a stale value"
	EnclosesNotFound Reason = "encloses a missing record"
	Untracked        Reason = "untracked query"
	ReplicaBehind    Reason = "replica behind"
	RecentVersion    Reason = "version of this second"
	OpenTransaction  Reason = "open transaction"
	SchemaChanged    Reason = "schema changed"
)

// Event is one step of a read.
type Event struct {
	Kind     Kind
	Cache    string
	Partial  string
	Key      key.Key
	Reason   Reason
	Scope    string
	Columns  touch.Columns // for Touched: those that were written, of the ones that the value read
	Keys     int
	Duration time.Duration
	Err      error
	Mismatch *api.Mismatch
}

// Observer is told of a whole store's events. Either function may be nil.
type Observer struct {
	Start func(context.Context, Event) context.Context
	Event func(context.Context, Event)
}

// Observers is a list that is read without a lock.
type Observers struct {
	mu   sync.Mutex // orders the writers of list
	list atomic.Pointer[[]*Observer]
}

// Add adds o, and returns a function that removes it.
func (s *Observers) Add(o Observer) (remove func()) {
	s.change(func(list []*Observer) []*Observer { return append(list, &o) })
	return func() {
		s.change(func(list []*Observer) []*Observer {
			return slices.DeleteFunc(list, func(other *Observer) bool { return other == &o })
		})
	}
}

func (s *Observers) change(edit func([]*Observer) []*Observer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := edit(slices.Clone(s.List()))
	s.list.Store(&list)
}

// List returns the present observers. The caller must not change the slice.
func (s *Observers) List() []*Observer {
	if list := s.list.Load(); list != nil {
		return *list
	}
	return nil
}

// maxSeen bounds a Seen. A program has only so many distinct faults, unless their texts vary with the data.
const maxSeen = 256

// Seen keeps a warning from being logged more than once.
type Seen struct {
	mu    sync.Mutex
	texts map[string]bool
}

// First reports whether text is new. Once the set is full, nothing is.
func (s *Seen) First(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.texts[text] || len(s.texts) == maxSeen {
		return false
	}
	if s.texts == nil {
		s.texts = map[string]bool{}
	}
	s.texts[strings.Clone(text)] = true
	return true
}
