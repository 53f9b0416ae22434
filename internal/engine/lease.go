package engine

import (
	"crypto/rand"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
)

// A waiter asks the remote again after a pause that doubles from the one to the other.
const (
	firstPoll = 2 * time.Millisecond
	maxPoll   = 25 * time.Millisecond
)

// maxHolders is how many holders in a row a waiter waits for. If that many have stored nothing, the value is probably one
// that is never shared, and the processes would only take turns at it.
const maxHolders = 2

// leases is what a batch holds.
type leases struct {
	holder string // the batch's name in the remote
	count  int
	done   func() // takes the batch out of the graph; set while count is not 0
}

// leaseState is what an item knows of its lease.
type leaseState struct {
	held     bool
	holders  uint8  // how many other processes have had it while the item waited
	holder   string // the last of them
	deadline clock.Time
}

// acquireLeases asks for the leases of the items that the batch is about to load. Those that another process holds
// become LeasedElsewhere.
func (b *Batch[V]) acquireLeases(items []*Item[V]) {
	c := b.c
	if c.durations.Lease == 0 || !c.link.Writable() {
		return
	}
	wait := c.durations.Lease
	if deadline, ok := b.remoteContext().Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2) // the other half is for loading without the lease
	}
	deadline := c.store.clock.Now().Add(wait)
	items = Where(b.importable(items), func(it *Item[V]) bool { return it.owner.running() && !b.outdated(it) })
	for _, it := range items {
		it.owner.lease.deadline = deadline
	}
	b.askForLeases(items)
}

// askForLeases makes one attempt, which also reads the values in case their holders have finished.
func (b *Batch[V]) askForLeases(items []*Item[V]) {
	if len(items) == 0 {
		return
	}
	c := b.c
	if b.leases.holder == "" {
		b.leases.holder = rand.Text()
	}
	span := c.startSpan(b.remoteContext(), event.Event{Kind: event.RemoteRead, Keys: len(items)})
	answers, err := c.link.Acquire(span.ctx, b.remoteKeys(items), &c.format.Sizes, b.leases.holder, c.durations.Lease)
	took := span.end(b.request, err)

	values := make([][]byte, len(answers))
	for i, it := range items {
		// Without an answer the item is loaded here. The lease may have been granted, so it is released afterwards.
		if i >= len(answers) || answers[i].Holder == b.leases.holder {
			it.State = NeedsLoad
			it.owner.lease.held = true
			b.addLease()
		} else {
			it.State = LeasedElsewhere
			it.owner.lease.noteHolder(answers[i].Holder)
		}
		if i < len(answers) {
			values[i] = answers[i].Value
		}
	}
	b.importAll(items, values, took)
	b.writeRemote(&changes[V]{}, Where(items, func(it *Item[V]) bool { return !it.owner.running() }))
}

// outdated reports whether an item has been touched since its batch began. What the batch loads for it cannot be
// stored, so nobody should wait for that. A holder that was loading when the touch came is no better off.
func (b *Batch[V]) outdated(it *Item[V]) bool {
	return !b.c.store.rules.Touched(b.c.subject(&it.Key, it.Scopes), b.outermostStart.Tick).Valid()
}

// awaitLeases asks again and again for items that are LeasedElsewhere, until one has its value or is to be loaded here.
func (b *Batch[V]) awaitLeases(items []*Item[V]) {
	for pause := firstPoll; len(InState(items, LeasedElsewhere)) == len(items); pause = min(2*pause, maxPoll) {
		if !b.pauseForLeases(items, pause) {
			stopWaiting(items)
			return
		}
		stopWaiting(Where(items, b.outdated))
		b.askForLeases(InState(items, LeasedElsewhere))
		now := b.c.store.clock.Now()
		stopWaiting(Where(InState(items, LeasedElsewhere), func(it *Item[V]) bool {
			return now >= it.owner.lease.deadline || it.owner.lease.holders > maxHolders
		}))
	}
	for _, it := range InState(items, Done) {
		b.countShared(it)
	}
}

// pauseForLeases sleeps, but not past the deadline of any of items. It returns false if the batch must not go on waiting.
//
// In the graph of who waits for whom, otherProcesses is taken to wait for every batch that holds a lease. So a holder
// never waits for a lease, not even through another caller, and two processes cannot wait for each other.
func (b *Batch[V]) pauseForLeases(items []*Item[V], pause time.Duration) bool {
	unblock, ok := b.caller.Block(b.otherProcesses)
	if !ok {
		return false
	}
	defer unblock()
	now := b.c.store.clock.Now()
	for _, it := range items {
		pause = min(pause, time.Duration(it.owner.lease.deadline-now))
	}
	return b.c.store.tasks.Pause(b.remoteContext(), pause) && b.c.link.Up()
}

// stopWaiting leaves items to be loaded here, without their leases.
func stopWaiting[V any](items []*Item[V]) {
	for _, it := range items {
		it.State = NeedsLoad
	}
}

func (l *leaseState) noteHolder(holder string) {
	if holder != "" && holder != l.holder {
		l.holder = holder
		l.holders++
	}
}

func (b *Batch[V]) addLease() {
	b.leases.count++
	if b.leases.count == 1 {
		b.leases.done, _ = b.otherProcesses.Block(&b.caller) // the batch waits for nothing, so this closes no cycle
	}
}

// endLeases returns the keys of the leases that items hold, and counts them as released.
func (b *Batch[V]) endLeases(items []*Item[V]) (remoteKeys []string) {
	for _, it := range items {
		if it.owner.lease.held {
			it.owner.lease.held = false
			remoteKeys = append(remoteKeys, it.remoteKey)
		}
	}
	l := &b.leases
	l.count -= len(remoteKeys)
	if l.count == 0 && l.done != nil {
		l.done()
		l.done = nil
	}
	return remoteKeys
}
