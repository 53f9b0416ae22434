package session

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/sql/track"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// Options describe a pool of connections.
type Options struct {
	// Hooks says that code which no session sees may change a connection when it is made, and each time that it is
	// handed out.
	Hooks bool
	// CleanTransactions lets a query be tracked in a PostgreSQL transaction at READ COMMITTED, until the first write,
	// lock or error. Each such query has a new snapshot, as it would have outside.
	CleanTransactions bool
}

// A Pool is what the sessions of one pool of connections have in common. It is safe for concurrent use.
type Pool struct {
	Options
	Tracker *track.Tracker

	dialect catalog.Dialect
	syntax  sqltext.Syntax
	writers *writers.Registry

	initial    atomic.Pointer[Settings] // of a new connection; never set if there are hooks
	changed    atomic.Int32             // how many sessions are not pristine
	statements statementCache
}

// NewPool returns a pool whose queries go to tracker, and whose writes go to the registry of tracker's log.
func NewPool(tracker *track.Tracker, o Options) *Pool {
	dialect := tracker.Catalogs.Dialect
	return &Pool{
		Options: o,
		Tracker: tracker,
		dialect: dialect,
		syntax:  dialect.Traits().Syntax,
		writers: tracker.Journal.Writers(),
	}
}

// Syntax returns that of the pool's database.
func (p *Pool) Syntax() sqltext.Syntax { return p.syntax }

// Uniform returns the settings that every connection of the pool has, or nil if they may differ or are not known.
func (p *Pool) Uniform() *Settings {
	initial := p.initial.Load()
	if initial == nil || p.changed.Load() > 0 || initial.catalog != p.Tracker.Catalogs.Ready() {
		return nil
	}
	if initial.check() != nil || len(initial.Temporary) > 0 {
		return nil
	}
	return initial
}

// Statement returns what text does.
func (p *Pool) Statement(text string) *Statement {
	st := p.statements.get(text)
	if st == nil {
		st = parse(strings.Clone(text), p.syntax) // some ORMs pass a string over a buffer that they reuse
		p.statements.put(st)
	}
	return st
}

// Plan returns what st reads on a connection with the given settings.
func (p *Pool) Plan(st *Statement, settings *Settings) *track.Plan {
	plan := p.Tracker.Plan(settings.catalog, st.Text, settings.Path)
	if plan.Impure != st.impure.Load() {
		st.impure.Store(plan.Impure)
	}
	return plan
}

// Unknown returns a statement that may do anything, for work whose text cannot be seen.
func (p *Pool) Unknown() *Statement { return &Statement{syntax: p.syntax, effects: anything} }

// A statementCache keeps two generations of statements, and drops the older when the newer is full.
type statementCache struct {
	mu       sync.RWMutex
	new, old map[string]*Statement
	bytes    int // of new
}

const (
	generationBytes   = 2 << 20
	statementOverhead = 400
)

func (c *statementCache) get(text string) *Statement {
	c.mu.RLock()
	st, isNew := c.new[text]
	if !isNew {
		st = c.old[text]
	}
	c.mu.RUnlock()
	if st != nil && !isNew {
		c.put(st)
	}
	return st
}

func (c *statementCache) put(st *Statement) {
	size := statementOverhead + 2*len(st.Text) // the text and its shape
	if size > generationBytes/8 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.new == nil || c.bytes+size > generationBytes {
		c.old = c.new
		c.new = map[string]*Statement{}
		c.bytes = 0
	}
	c.new[st.Text] = st
	c.bytes += size
}

// resolved is what a statement does in the light of one catalog.
type resolved struct {
	catalog weak.Pointer[catalog.Catalog] // a statement that is no longer used must not keep an old catalog alive
	effects effects
	tables  []uint64 // as [writers.Tx.Write] takes them
}

// resolve returns the effects of st with those of its functions, triggers and foreign keys. It never waits for the
// catalog: without one it assumes the worst.
func (p *Pool) resolve(st *Statement) (effects, []uint64) {
	if st.impure.Load() {
		return st.effects | unknownFunction, nil
	}
	if len(st.calls) == 0 && len(st.tables) == 0 {
		return st.effects, nil
	}
	c := p.Tracker.Catalogs.Ready()
	if c == nil {
		if len(st.calls) > 0 {
			return st.effects | unknownFunction, nil
		}
		return st.effects | writesAny, nil
	}
	r := st.resolved.Load()
	if r == nil || r.catalog.Value() != c {
		r = &resolved{catalog: weak.Make(c), effects: st.effects}
		if slices.ContainsFunc(st.calls, func(name sqltext.Name) bool { return p.Tracker.MayHaveEffects(c, name) }) {
			r.effects |= unknownFunction
		}
		var known bool
		if r.tables, known = writtenTables(c, st.tables); !known {
			r.effects |= writesAny
		}
		st.resolved.Store(r)
	}
	return r.effects, r.tables
}

// writtenTables returns the watched tables whose readers may see a write to the named ones. A name stands for its tables
// in all schemas, so that the connection need not be asked for its search path.
func writtenTables(c *catalog.Catalog, names []string) (hashes []uint64, known bool) {
	var pending []*catalog.Table
	for _, name := range names {
		if len(c.Tables[name]) == 0 {
			return nil, false
		}
		pending = append(pending, c.Tables[name]...)
	}
	written := map[*catalog.Table]bool{}
	watches := map[*catalog.Watch]bool{}
	for i := 0; i < len(pending); i++ {
		t := pending[i]
		if written[t] {
			continue
		}
		if t.IsView || t.WritesElsewhere {
			return nil, false
		}
		written[t] = true
		pending = append(pending, t.Cascades...)
		pending = append(pending, t.Children...)
		for _, w := range t.Watchers() {
			watches[w] = true
		}
	}
	for w := range watches {
		hashes = append(hashes, touch.Hash(w.AllRowsScope()))
	}
	return hashes, true
}
