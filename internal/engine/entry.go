package engine

import (
	"fmt"
	"hash/maphash"
	"strings"
	"unsafe"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/memory"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/value/size"
)

// entry is a value in memory.
type entry[V any] struct {
	header
	value V
}

// header is the part of an entry that does not depend on its value type. With a value of two words, such as a string,
// an entry fills two cache lines exactly.
type header struct {
	memory.Node
	num  uint64 // with text and its key group, the key's identity
	text string
	validity.Entry
	meta *metadata
}

// Each of the three types starts with the one before, and every node in memory is part of an entry. entryOf is
// right once meta.cache has been compared, since a cache has one value type.
func headerOf(n *memory.Node) *header    { return (*header)(unsafe.Pointer(n)) }
func entryOf[V any](h *header) *entry[V] { return (*entry[V])(unsafe.Pointer(h)) }

var seed = maphash.MakeSeed()

func (h *header) found() bool { return h.meta.kind == holdsValue }

func (h *header) subject() validity.Subject {
	f := h.meta.keyGroup
	return validity.Subject{Identity: h.Hash, Cache: f.cache.scope, Scopes: h.meta.scopes, Versioned: f.prefix.Versioned()}
}

// ttlOnly reports whether a deadline is all that keeps a value fresh.
func ttlOnly(expires clock.Time, scopes *deps.Set, prefix *key.Prefix) bool {
	return expires != clock.Never && !scopes.FollowsData() && !prefix.Versioned()
}

func (h *header) ttlOnly() bool { return ttlOnly(h.Expires, h.meta.scopes, &h.meta.prefix) }

// deps returns what a value inherits if it is built from this one.
func (h *header) deps() deps.Deps {
	d := deps.None
	d.Scopes, d.Expires, d.LoadedAt = h.meta.scopes, h.Expires, h.LoadedAt
	if h.ttlOnly() {
		d.NoteTTLOnly()
	}
	return d
}

// uncountedBytes allows for the short strings that an Options.Size leaves out.
const uncountedBytes = 256

// adopt makes a value safe to share, and returns the bytes that it holds.
func (c *Cache[V]) adopt(v *V, from size.Source) (bytes int64, err error) {
	if c.clone != nil && from == size.FromCaller {
		from = size.FromBatch // no caller sees the pointer that is kept, so it may be replaced
	}
	if c.size == nil {
		return size.Adopt(v, from, c.store.memory.Limit()), nil
	}
	if p := c.guard("Options.Size", func() { bytes = c.size(*v) }); p != nil {
		return 0, c.wrap(fmt.Errorf("Options.Size: %w", p))
	}
	if bytes < 0 {
		return 0, c.wrap(fmt.Errorf("Options.Size: returned %d", bytes))
	}
	// What would take much more to copy than the user says it holds is shared with others, and must stay so.
	size.Detach(v, from, 2*min(bytes, c.store.memory.Limit())+uncountedBytes)
	size.Clip(v)
	return bytes, nil
}

// newEntry returns the entry for an outcome, whose value it replaces with the copy that is kept. The entry must be
// given to put or to discard.
//
// If the value cannot be kept, it returns why, and an entry that holds nothing, or nil if even that is too large.
func (c *Cache[V]) newEntry(k *key.Key, o *outcome[V], from size.Source) (e *entry[V], err error) {
	e = &entry[V]{value: o.Value}
	f, groupBytes := c.keyGroupOf(k)
	cost := memory.Overhead + size.Alloc(int64(unsafe.Sizeof(*e))) + groupBytes + c.setKey(&e.header, k)
	e.Expires, e.LoadedAt = o.Expires, o.LoadedAt
	e.SetAsOf(o.AsOf)

	meta := metadata{keyGroup: f, generations: k.Gens(), scopes: o.Scopes, hardExpiry: o.hardExpiry, kind: holdsNotFound}
	var bytes int64
	if o.Found {
		bytes, err = c.adopt(&e.value, from)
		o.Value, meta.kind = e.value, holdsValue
	}
	scopeBytes := o.Scopes.Retain(&c.counters.Bytes)
	meta.scopeBytes = uint32(min(scopeBytes, memory.MaxCost))
	var metaBytes int64
	e.meta, metaBytes = c.store.share(meta)

	limit, overhead := c.store.memory.Limit(), cost+metaBytes+scopeBytes
	if err == nil && bytes <= limit-overhead {
		e.Cost = uint32(bytes + overhead)
		return e, nil
	}
	if err == nil {
		err = fmt.Errorf("%w: %d bytes and %d of overhead, over the limit of %d (MaxBytes/8)", ErrTooLarge, bytes, overhead, limit)
	}
	c.store.memory.Charge(scopeBytes - o.Scopes.Release())
	e.meta, metaBytes = c.store.share(metadata{keyGroup: f, hardExpiry: clock.Never, kind: tooLargeMarker})
	if cost += metaBytes; cost > limit {
		return nil, err
	}
	var zero V
	e.value, e.Cost = zero, uint32(cost)
	return e, err
}

// setKey gives h the identity and version of k, and returns the bytes that this took.
func (c *core) setKey(h *header, k *key.Key) (bytes int64) {
	h.Hash, h.Version = c.slot(k), k.Version()
	h.num, h.text = k.ID()
	if k.HasTextID() {
		h.text = strings.Clone(h.text) // an id may be a piece of a whole request
	}
	return size.Alloc(int64(len(h.text)))
}
