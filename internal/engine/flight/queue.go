package flight

import (
	"maps"
	"sync"

	"github.com/gencache/gencache/internal/key"
)

// A Queue gives the callers of each key their turns in the order in which they arrived.
type Queue struct {
	mu   sync.Mutex               // comes before a Group's lock
	last map[uint64]chan struct{} // by the hash of the key; closed when the latest turn is over
	peak int
}

// A Turn is one caller's place in a Queue.
type Turn struct {
	queue        *Queue
	hash         uint64
	before, over chan struct{}
}

// Enter takes the next turn for k, and calls arrive before any other caller can.
func (q *Queue) Enter(k *key.Key, arrive func()) Turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	arrive()
	if q.last == nil {
		q.last = map[uint64]chan struct{}{}
	}
	hash := k.AddressHash()
	t := Turn{queue: q, hash: hash, before: q.last[hash], over: make(chan struct{})}
	q.last[hash] = t.over
	q.peak = max(q.peak, len(q.last))
	return t
}

// Run waits until the earlier turns are over, and then calls f.
func (t Turn) Run(f func()) {
	defer t.leave()
	if t.before != nil {
		<-t.before
	}
	f()
}

func (t Turn) leave() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last[t.hash] == t.over {
		delete(q.last, t.hash)
		shrink(&q.last, &q.peak)
	}
	close(t.over)
}

// Len returns how many keys have a turn that is not over.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.last)
}

// shrink replaces a map that a burst has grown, once it is mostly empty. Go never gives a map's memory back.
func shrink[V any](m *map[uint64]V, peak *int) {
	if *peak > 256 && len(*m) < *peak/16 {
		*m = maps.Collect(maps.All(*m))
		*peak = len(*m)
	}
}
