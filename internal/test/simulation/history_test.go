package simulation

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// history is what has happened, as the callers of the API can know it. The oracle looks at nothing else.
type history struct {
	seq       int64
	values    []*value // by ref
	notFounds map[address][]*value

	touches [numScopes][]*change // each list is in the order of the commits
	deletes [numCaches + 1][maxIDs][]*change
	clears  [numCaches + 1][]*change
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

// wall returns what p's wall clock shows at a time on the world's clock.
func (p *process) wall(t time.Duration) time.Duration { return t + p.skew }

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
	by        *process
	committed moment
	returned  moment // never, if the call did nothing
	logged    moment // when it was surely in the log
	unlogged  bool   // there is a remote and no log, and only MaxLag brings it to other processes
}

// dependencies is what a value depends on, and so what propagates to a value that is built from it.
type dependencies struct {
	readAt     [numScopes]int64 // when it read the data of each scope; 0 if it did not
	parts      []part           // the values without a version that went into it; never changed in place
	oldestLoad time.Duration    // when its oldest load began
	deadline   time.Duration    // a wall time
	private    bool             // only its own caller may get it
	unstored   bool             // callers that waited for its load may get it, but no later ones
}

// part is a value that went into another, and when it was made.
type part struct {
	address
	tenant           int
	began, outermost int64
}

func (v *value) asPart() part { return part{v.address, v.tenant(), v.began.seq, v.outermost.seq} }

// addPart adds p, unless an older value of its key is there.
func (b *dependencies) addPart(p part, oldestLoad time.Duration) {
	b.oldestLoad = min(b.oldestLoad, oldestLoad)
	if !slices.ContainsFunc(b.parts, func(o part) bool { return o.address == p.address && o.outermost <= p.outermost }) {
		b.parts = append(slices.Clip(b.parts), p)
	}
}

func (b *dependencies) scoped() bool { return b.readAt != [numScopes]int64{} }

func (b *dependencies) noteRead(scope int, seq int64) {
	if b.readAt[scope] == 0 || seq < b.readAt[scope] {
		b.readAt[scope] = seq
	}
}

func (b *dependencies) join(o *dependencies) {
	for scope, seq := range o.readAt {
		if seq != 0 {
			b.noteRead(scope, seq)
			b.oldestLoad = min(b.oldestLoad, o.oldestLoad)
		}
	}
	for _, p := range o.parts {
		b.addPart(p, o.oldestLoad)
	}
	b.deadline = min(b.deadline, o.deadline)
	b.private, b.unstored = b.private || o.private, b.unstored || o.unstored
}

// load is one call of a loader, one node of a tree, one body of a fragment, or one Set.
type load struct {
	dependencies
	by    *process
	read  *read // nil for a Set
	began moment
	// outermost is when the load at the top began. That one reads the database, and hands the data down. A Set may
	// take effect at any moment of its call, so for it this and began are the moment of its return.
	outermost moment
	ended     time.Duration // when its values' TTL starts, at the latest

	// What a bulk loader does for one key, under ForKey, is a part of its load.
	whole *load
	parts []*load
}

// withWhole returns the dependencies of l, and those that it shares with the other keys of its load.
func (l *load) withWhole() dependencies {
	b := l.dependencies
	if l.whole != nil {
		b.join(&l.whole.dependencies)
	}
	return b
}

// value is one answer of a load.
type value struct {
	address
	*load
	keyBuilt     int64 // when its key had been built, and so when the data of the key's scope could be read
	ttl          time.Duration
	notFound     bool
	otherVersion bool

	// For a fragment.
	children  []*node
	hasHole   bool
	assembled bool // the dependencies of its children have been added
}

// tenant returns the partition that v was loaded for, or 0.
func (v *value) tenant() int {
	if v.read == nil {
		return 0
	}
	return v.read.tenant
}

// allDependencies returns what v depends on, through its load and through its key.
func (v *value) allDependencies() dependencies {
	b := v.withWhole()
	if s, ok := v.scope(); ok {
		b.noteRead(s, min(v.keyBuilt, v.outermost.seq))
	}
	b.private = b.private || v.otherVersion
	return b
}

// expires returns the wall time at which v stops being fresh, at the latest.
func (v *value) expires() time.Duration {
	if v.ttl == 0 {
		return v.withWhole().deadline
	}
	return min(v.withWhole().deadline, v.by.wall(v.ended)+v.ttl)
}

func (v *value) String() string {
	return fmt.Sprintf("%+v made by %v (Set: %t, not found: %t), began %v, outermost %v, ended %v, TTL %v, %+v",
		v.address, v.by, v.read == nil, v.notFound, v.began, v.outermost, v.ended, v.ttl, v.allDependencies())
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
