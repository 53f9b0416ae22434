package simulation

import (
	"fmt"
	"math"
	"time"
)

// history is what has happened, as the callers of the API can know it. The oracle looks at nothing else.
type history struct {
	seq       int64
	values    []*value // by ref
	notFounds map[address][]*value

	touches [numScopes][]*change // each list is in the order of from
	deletes [numCaches][maxIDs][]*change
	clears  [numCaches][]*change
	sets    map[address][]*change

	lastLoss  int64 // when the log last lost touches
	lastCrash time.Duration
}

func newHistory() history {
	return history{
		values: []*value{nil}, notFounds: map[address][]*value{}, sets: map[address][]*change{}, lastCrash: -time.Hour,
	}
}

// moment is a point in the history. Much happens at one instant of the clock, and seq orders that.
type moment struct {
	seq int64
	at  time.Duration
}

const forever = time.Duration(math.MaxInt64 / 4) // with room to add to it

var never = moment{math.MaxInt64, forever}

func (m moment) String() string {
	if m == never {
		return "never"
	}
	return fmt.Sprintf("%v (#%d)", m.at, m.seq)
}

func (w *world) clock() time.Duration { return time.Since(w.began) }

// tick returns a new moment. w.mu is held.
func (w *world) tick() moment {
	w.seq++
	return moment{w.seq, w.clock()}
}

func (w *world) now() moment {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tick()
}

// change is a commit to the database, and the Touch, Delete, Clear or Set that followed it.
type change struct {
	by       *process
	from     moment // the commit
	returned moment // never, if the call did nothing
	arrived  moment // when it was surely in the log
}

// basis is what a value rests on, and so what it passes to a value that is built from it.
type basis struct {
	saw      [numScopes]int64 // when it read the data of each scope; 0 if it did not
	born     time.Duration    // when its oldest load began
	deadline time.Duration
	private  bool
	unstored bool
}

func (b *basis) scoped() bool { return b.saw != [numScopes]int64{} }

func (b *basis) see(scope int, seq int64) {
	if b.saw[scope] == 0 || seq < b.saw[scope] {
		b.saw[scope] = seq
	}
}

func (b *basis) join(o *basis) {
	for scope, seq := range o.saw {
		if seq != 0 {
			b.see(scope, seq)
			b.born = min(b.born, o.born)
		}
	}
	b.deadline = min(b.deadline, o.deadline)
	b.private, b.unstored = b.private || o.private, b.unstored || o.unstored
}

// load is one call of a loader, one node of a tree, or one Set.
type load struct {
	basis
	by    *process
	read  *read // nil for a Set
	began moment
	// outermost is when the load at the top began. That one reads the database, and hands the data down. A Set may
	// take effect at any moment of its call, so for it this and began are the moment of its return.
	outermost moment
	ended     time.Duration // when its values' TTL starts, at the latest
}

// value is one answer of a load.
type value struct {
	address
	*load
	keyed        int64 // when its key had been built, and so when the data of the key's scope could be read
	ttl          time.Duration
	notFound     bool
	otherVersion bool
}

// rests returns what v rests on, through its load and through its key.
func (v *value) rests() basis {
	b := v.basis
	if s, ok := v.scope(); ok {
		b.see(s, min(v.keyed, v.outermost.seq))
	}
	b.private = b.private || v.otherVersion
	return b
}

func (v *value) expires() time.Duration {
	if v.ttl == 0 {
		return v.deadline
	}
	return min(v.deadline, v.ended+v.ttl)
}

func (v *value) String() string {
	return fmt.Sprintf("%+v made by %s (Set: %t, not found: %t), began %v, outermost %v, ended %v, TTL %v, %+v",
		v.address, v.by.name, v.read == nil, v.notFound, v.began, v.outermost, v.ended, v.ttl, v.rests())
}

// add records v. w.mu is held.
func (h *history) add(v *value) ref {
	if v.notFound {
		h.notFounds[v.address] = append(h.notFounds[v.address], v)
		return 0
	}
	h.values = append(h.values, v)
	return ref(len(h.values) - 1)
}
