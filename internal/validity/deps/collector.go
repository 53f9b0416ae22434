package deps

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Collector gathers the dependencies of one load, through the context that its loader is given. It is safe for
// concurrent use, because a loader may fetch from many goroutines.
type Collector struct {
	pool   *Pool
	began  touch.Position
	load   *Collector // itself, or the collector whose ForKey made it
	closed atomic.Bool

	// Depth is how many of the user's loaders the load is inside, its own included, as far as their contexts show.
	Depth int
	// Checked says that the load's store checks a database's log before it serves a value.
	Checked bool

	mu     sync.Mutex // guards all below
	deps   Deps
	scopes []touch.Scope // declared, and not yet part of deps
	sets   []*Set        // inherited, and not yet part of deps
	byKey  map[key.Key]*Collector
}

// ContextKey is the key under which a loader's context has its *Collector.
type ContextKey struct{}

// From returns the collector of the innermost load that is still running under ctx, or nil.
func From(ctx context.Context) *Collector {
	c, _ := ctx.Value(ContextKey{}).(*Collector)
	return c
}

// Open readies a zero Collector for a load that counts touches from the given position.
func (c *Collector) Open(pool *Pool, began touch.Position) {
	c.pool = pool
	c.began = began
	c.load = c
	c.deps = None
}

// Uses reports whether the collector makes its sets in pool, and so belongs to that pool's store.
func (c *Collector) Uses(pool *Pool) bool { return c.pool == pool }

// Began returns the position in the log from which touches count for this load.
func (c *Collector) Began() touch.Position { return c.began }

// Load returns the collector of the whole load, which is c unless c collects for one of its keys.
func (c *Collector) Load() *Collector { return c.load }

// Closed reports whether the load has ended.
func (c *Collector) Closed() bool { return c.load.closed.Load() }

// ForKey returns the collector of what only k, at any version, depends on.
func (c *Collector) ForKey(k *key.Key) *Collector {
	load := c.load
	identity := k.Identity()
	load.mu.Lock()
	defer load.mu.Unlock()
	own := load.byKey[identity]
	if own == nil {
		if load.byKey == nil {
			load.byKey = map[key.Key]*Collector{}
		}
		own = &Collector{pool: load.pool, began: load.began, load: load, deps: None}
		load.byKey[identity.Clone()] = own
	}
	return own
}

// Add makes the value depend on d.
func (c *Collector) Add(d Deps) {
	if !d.Constrains() && d.Replica == nil && !d.Differed {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deps.merge(&d)
	if n := len(c.sets); d.Scopes != nil && (n == 0 || c.sets[n-1] != d.Scopes) {
		c.sets = append(c.sets, d.Scopes)
	}
}

// AddPart is Add for a cached value that the touches of own outdate too.
func (c *Collector) AddPart(d Deps, own []touch.Scope) {
	c.Add(d)
	if len(own) > 0 {
		c.DependOnScopes(own)
		c.edit(func(all *Deps) { all.LoadedAt = min(all.LoadedAt, d.LoadedAt) })
	}
}

// DependOn makes the value depend on a scope.
func (c *Collector) DependOn(name string) {
	if len(name) > key.MaxIdentity { // Touch refuses it, so nothing could outdate the value
		c.MakePrivate(event.InvalidKey)
		return
	}
	scope := touch.NewScope(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.scopes[max(len(c.scopes)-smallSet, 0):], scope) {
		scope.Name = strings.Clone(name) // the caller may reuse its buffer
		c.scopes = append(c.scopes, scope)
	}
}

// DependOnScopes makes the value depend on scopes that are hashed already. It keeps their names, but not the slice.
func (c *Collector) DependOnScopes(scopes []touch.Scope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A loader may repeat one query very often. Dropping the repeats when the list would grow keeps it short.
	if len(c.scopes) > 8*smallSet && len(c.scopes)+len(scopes) > cap(c.scopes) {
		c.scopes = sortScopes(c.scopes)
		c.scopes = slices.Grow(c.scopes, len(c.scopes))
	}
	c.scopes = append(c.scopes, scopes...)
}

// Unproven notes that the value may change without a touch, because the user has accepted that.
func (c *Collector) Unproven() { c.DependOn(touch.Unproven) }

// Unordered notes that a query had no ORDER BY, so that another load may list the same rows in another order.
func (c *Collector) Unordered() { c.edit(func(d *Deps) { d.Unordered = true }) }

// ExpireAt gives the value a deadline.
func (c *Collector) ExpireAt(t clock.Time) { c.edit(func(d *Deps) { d.Expires = min(d.Expires, t) }) }

// MakePrivate keeps the value out of the cache and away from other callers.
func (c *Collector) MakePrivate(why event.Reason) { c.edit(func(d *Deps) { d.MakePrivate(why) }) }

// Untracked makes the value private, because of a query whose dependencies cannot be known. The cause is traced, and
// logged once for each distinct text.
func (c *Collector) Untracked(cause error) {
	c.edit(func(d *Deps) { d.Restrict(&Restriction{Reason: event.Untracked, Cause: cause, Private: true}) })
}

// ReadAt notes that data came from a replica that had reached the given position. The value is not stored if one of
// its scopes has been touched after that.
func (c *Collector) ReadAt(at touch.Position) { c.edit(func(d *Deps) { d.ReadAt(&at) }) }

func (c *Collector) edit(change func(*Deps)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.deps)
}

// Replica returns the oldest position that has been given to ReadAt, or nil.
func (c *Collector) Replica() (at *touch.Position) {
	c.edit(func(d *Deps) { at = d.Replica })
	return at
}

// SoFar returns what c has collected until now, without that of single keys. It keeps the union, so asking again is
// cheap.
func (c *Collector) SoFar() Deps {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.scopes)+len(c.sets) > 0 {
		c.deps.Scopes = c.pool.Union(append(c.sets, c.deps.Scopes, c.pool.Of(c.scopes))...)
		c.scopes, c.sets = nil, nil
	}
	return c.deps
}

// Close ends a load of one value, and returns all that it depends on.
func (c *Collector) Close() (d Deps) {
	c.CloseBatch(1, func(int) *key.Key { return &key.Key{} }, func(_ int, all Deps) { d = all })
	return d
}

// CloseBatch ends a load of n keys, and gives each what it depends on. What was collected for a key that is not among
// them counts for all, since it is unknown which was meant.
func (c *Collector) CloseBatch(n int, keyAt func(i int) *key.Key, give func(i int, d Deps)) {
	c.closed.Store(true)
	c.mu.Lock()
	byKey := c.byKey
	c.byKey = nil
	c.mu.Unlock()

	var own []*Collector
	if len(byKey) > 0 {
		own = make([]*Collector, n)
		for i := range own {
			own[i] = byKey[keyAt(i).Identity()]
		}
		for i := range own {
			delete(byKey, keyAt(i).Identity())
		}
		for _, unmatched := range byKey {
			c.Add(unmatched.SoFar())
		}
	}
	common := c.SoFar()
	for i := range n {
		if own == nil || own[i] == nil {
			give(i, common)
		} else {
			give(i, c.pool.Merge(common, own[i].SoFar()))
		}
	}
}
