package engine

import (
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/value/clone"
)

// State is where an Item stands in its Batch.
type State uint8

// An Item starts Unclaimed and ends Done. From Joined it may go back to Unclaimed.
const (
	Unclaimed       State = iota
	NeedsLoad             // this batch is to load it
	Joined                // another caller in this process is loading it
	LeasedElsewhere       // another process is loading it
	Done
)

// Item is one distinct key of a Batch, and what became of it. Its exported fields are shared with the Loader.
type Item[V any] struct {
	Key      key.Key
	Index    int           // for the Loader, which finds the item's record by it
	LoadTime time.Duration // its share of the time that its value took to get
	outcome[V]

	State State
	Stale bool // it was answered with an expired value
	// Abandoned is set by a Loader whose error is only the caller's own, so that a waiter takes over the load.
	Abandoned bool
	// An item that loads alone has no call, so its value is neither shared nor stored.
	loadsAlone bool
	rejections uint8 // results of other callers that it could not take

	lookup  lookup[V]
	owner   owner[V]
	waiter  waiter[V]
	variant variant[V]

	entry     *entry[V] // on its way to memory
	remoteKey string    // of entryKey; computed once
}

// lookup is what memory and the remote had for an item.
type lookup[V any] struct {
	miss        validity.Result // why memory had no answer
	hit         *header         // the entry that answered it
	cached      *outcome[V]     // while it is loaded only for verification, the hit that it is compared with
	made        bool            // the item has been looked up
	expired     bool            // there is an expired value for it
	uncacheable bool            // the key or the context rules the cache out, so its load is neither shared nor stored
	reported    bool            // it has been counted and traced
}

// owner is an item's part in a call that its batch has started.
type owner[V any] struct {
	call     flight.Call[*progress, outcome[V]]
	progress progress
	lease    leaseState
}

// running reports whether the item has a call that has not been finished.
func (o *owner[V]) running() bool { return o.call.Owner != nil }

// waiter is an item's part in another caller's call.
type waiter[V any] struct {
	call    *flight.Call[*progress, outcome[V]]
	promise *flight.Promise[outcome[V]]
}

func (w *waiter[V]) leave() { w.call, w.promise = nil, nil }

// outcome is an answer to a key. It is also what a waiter gets.
type outcome[V any] struct {
	Value V
	Found bool
	Err   error
	validity.Loaded

	hardExpiry clock.Time  // Expires without the cache's own TTL
	shape      clone.Shape // of Value, if that is the cache's own copy
	imported   bool        // it came from the remote
}

// progress is what a running call shows to callers that consider joining it.
type progress struct {
	outermostStart *validity.Moment
	collector      atomic.Pointer[deps.Collector] // nil until the loader is called
}

// NewFailedItem returns an item that is Done with an error.
func NewFailedItem[V any](k *key.Key, err error) *Item[V] {
	it := &Item[V]{Key: *k}
	it.reset()
	it.Fail(err)
	return it
}

// Fail makes the item Done with an error.
func (it *Item[V]) Fail(err error) {
	it.State = Done
	it.Err = err
}

func (it *Item[V]) reset() { it.outcome = outcome[V]{Loaded: validity.Loaded{Deps: deps.None}} }

// AsHit returns a copy of an item that is being verified, as it was before. For any other it returns nil.
func (it *Item[V]) AsHit() *Item[V] {
	if it.lookup.cached == nil {
		return nil
	}
	return &Item[V]{Key: it.Key, State: Done, outcome: *it.lookup.cached}
}

// Looked reports whether the item has been looked up, and so has dependencies.
func (it *Item[V]) Looked() bool { return it.lookup.made }

// Verifying reports whether the item is a hit, which is loaded only to be compared.
func (it *Item[V]) Verifying() bool { return it.lookup.cached != nil }
