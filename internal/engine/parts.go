package engine

import (
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A value that a loader reads from a cache is a part of the loader's value. This file has what the whole inherits from
// its parts.

var byHand = touch.NewScope(touch.ByHand)

// changesByWrites reports whether the value of k is meant to change by Delete, Set or Clear.
func (c *core) changesByWrites(k *key.Key) bool { return !k.Prefix().Versioned() && !c.loadsOnly }

// partScopes appends the scopes, besides those of the value, that outdate what is built from the value of k.
//
// The writes by which a part changes must reach the whole. So must the Delete by which verification removes a wrong
// part, unless the part is self-versioned: the whole would no longer be.
func (c *core) partScopes(scopes []touch.Scope, r *request, k *key.Key, d *deps.Deps) []touch.Scope {
	s := c.subject(k, d.Scopes)
	verified := c.store.suspects != nil || r != nil && r.verify != verifyOff
	if !c.changesByWrites(k) && (!verified || s.SelfVersioned()) {
		return scopes
	}
	scopes = append(scopes, touch.Scope{Hash: s.Identity, Name: touch.IdentityScope(s.Identity)})
	if c.changesByWrites(k) {
		scopes = append(scopes, touch.Scope{Hash: c.scope, Name: c.scopeName})
	}
	return scopes
}

// propagate makes the load, if any, that asked this cache for k depend on its value.
func (c *core) propagate(r *request, k *key.Key, d deps.Deps) {
	var own *deps.Collector
	if r = r.running(); r != nil {
		own = r.collector
		c.giveTo(own, r, k, d)
	}
	// A look at the stack takes many times as long as a hit that waits for no check, so other stores go without it.
	if w := c.store.rules.Writers; w != nil && (d.Constrains() || c.changesByWrites(k)) {
		for _, collector := range w.LostLoaders(own) {
			c.giveTo(collector, r, k, d)
		}
	}
}

func (c *core) giveTo(collector *deps.Collector, r *request, k *key.Key, d deps.Deps) {
	scopes := c.partScopes(make([]touch.Scope, 0, 3), r, k, &d)
	if !collector.Uses(&c.store.sets) {
		if d.Constrains() || len(scopes) > 0 {
			collector.MakePrivate(event.DontStore) // that store cannot see this one's touches or clock
		}
		return
	}
	if c.store.rules.Writers != nil && c.changesByWrites(k) && !d.Scopes.FollowsData() {
		scopes = append(scopes, byHand)
	}
	collector.AddPart(d, scopes)
}

// Propagate makes the load around the batch, if any, depend on an item.
func (b *Batch[V]) Propagate(it *Item[V]) {
	b.c.propagate(b.outer, it.entryKey(), it.Deps)
	forgotten := it.State == Done && it.Err == nil && !it.Found && b.c.durations.NotFoundTTL == 0
	if r := b.outer.running(); r != nil && forgotten && !b.readOnly {
		r.load.lacksPart.Store(true)
	}
}

// AddPart makes a load of the batch depend on another of its items, as a tree's node does on a child.
func (b *Batch[V]) AddPart(l *Load, part *Item[V]) {
	b.c.giveTo(&l.Collector, b.request, part.entryKey(), part.Deps)
}

// NotFound notes that a load found no record for an item. If the load lacked a part that is not remembered as absent,
// that may be why, so the item is not remembered either.
func (b *Batch[V]) NotFound(l *Load, it *Item[V]) {
	if l.lacksPart.Load() && b.c.durations.NotFoundTTL > 0 {
		it.Restrict(enclosesNotFound)
	}
}

// NoteParts is called before the cache's values are read as parts of others. From then on a Set is a touch.
func (c *Cache[V]) NoteParts() {
	if !c.readAsParts.Load() {
		c.readAsParts.Store(true)
	}
}

// LoadsOnly says that the cache's user has no way to call Delete, Set or Clear. It is called before the cache is used.
func (c *Cache[V]) LoadsOnly() { c.loadsOnly = true }
