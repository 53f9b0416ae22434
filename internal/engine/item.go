package engine

import (
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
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

// Item is one distinct key of a Batch, and what became of it.
type Item[V any] struct {
	Key      key.Key
	Index    int           // for the Loader, which finds the item's record by it
	LoadTime time.Duration // its share of the time that its value took to get
	outcome[V]

	State State
	Stale bool // it was answered with an expired value
	// Abandoned is set by a Loader whose error is only the caller's own, so that a waiter takes over the load.
	Abandoned bool

	// What the lookup found.
	miss     validity.Result
	hit      *header     // the entry that answered it
	cached   *outcome[V] // while it is loaded only for verification, the hit that it is compared with
	expired  bool        // memory or the remote has an expired value for it
	looked   bool
	reported bool

	// Why it is loaded without a call, and so neither shared nor stored.
	uncacheable bool // the key or the context rules the cache out
	loadAlone   bool // waiting for the key's running call would be of no use
	rejections  uint8

	// As the owner of the key's call.
	owner    bool
	call     flight.Call[*progress, outcome[V]]
	progress progress
	entry    *entry[V] // on its way to memory
	lease    leaseState

	// As a waiter.
	joined  *flight.Call[*progress, outcome[V]]
	promise *flight.Promise[outcome[V]]

	// In a batch with Variants.
	secondary *key.Key  // see entryKey
	redirect  *entry[V] // goes to the remote with its value

	remoteKey string // of entryKey; computed once
}

// outcome is an answer to a key. It is also what a waiter gets.
type outcome[V any] struct {
	Value V
	Found bool
	Err   error
	validity.Loaded

	hardExpiry clock.Time // Expires without the cache's own TTL
	imported   bool       // it came from the remote
}

// progress is what a running call shows to callers that consider joining it.
type progress struct {
	outermostStart *validity.Moment
	collector      atomic.Pointer[deps.Collector] // nil until the loader is called
}

// OneItem returns a list with a new item for k, in one allocation.
func OneItem[V any](k *key.Key) []*Item[V] {
	one := new(struct {
		list [1]*Item[V]
		item Item[V]
	})
	one.item.Key, one.list[0] = *k, &one.item
	return one.list[:]
}

// NewFailedItem returns an item that is Done with an error.
func NewFailedItem[V any](k *key.Key, err error) *Item[V] {
	it := &Item[V]{Key: *k, State: Done}
	it.reset()
	it.Err = err
	return it
}

func (it *Item[V]) reset() { it.outcome = outcome[V]{Loaded: validity.Loaded{Deps: deps.None}} }

// AsHit returns a copy of an item that is being verified, as it was before. For any other it returns nil.
func (it *Item[V]) AsHit() *Item[V] {
	if it.cached == nil {
		return nil
	}
	return &Item[V]{Key: it.Key, State: Done, outcome: *it.cached}
}

// Looked reports whether the item has been looked up, and so has dependencies.
func (it *Item[V]) Looked() bool { return it.looked }

// Verifying reports whether the item is a hit, which is loaded only to be compared.
func (it *Item[V]) Verifying() bool { return it.cached != nil }
