package engine

import (
	"errors"
	"fmt"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/value/clone"
)

// uncountedBytes allows for the short strings that an Options.Size leaves out.
const uncountedBytes = 256

// adopt replaces an outcome's value with the one that the cache keeps, and returns the bytes that this holds.
func (c *Cache[V]) adopt(o *outcome[V]) (bytes int64, err error) {
	if c.clone != nil {
		if p := c.guard("Options.Clone", func() { o.Value = c.clone(o.Value) }); p != nil {
			return 0, c.wrap(fmt.Errorf("Options.Clone: %w", p))
		}
	}
	if c.size != nil {
		if p := c.guard("Options.Size", func() { bytes = c.size(o.Value) }); p != nil {
			return 0, c.wrap(fmt.Errorf("Options.Size: %w", p))
		}
		if bytes < 0 {
			return 0, c.wrap(fmt.Errorf("Options.Size: returned %d", bytes))
		}
	}

	limit := c.store.memory.Limit()
	switch {
	case c.shared:
		o.shape = clone.Tree // no copy will ask, and entries of this shape can share their metadata
		if c.size == nil {
			bytes = c.cloner.Measure(o.Value)
		}
	case c.size != nil:
		// Text that takes much more than the user says is shared with other values, and must stay so.
		o.Value, o.shape = c.cloner.AdoptUnmeasured(o.Value, 2*min(bytes, limit)+uncountedBytes)
	default:
		o.Value, o.shape, bytes = c.cloner.Adopt(o.Value, limit)
	}
	return bytes, nil
}

var errHoldsMarker = errors.New("gencache: the value holds the marker of a partial, a hole or a token, " +
	"which means nothing outside this render; render it in the loader of a Fetch")

// holdsMarker reports whether v holds a text that means something only to the page that r renders.
func (c *Cache[V]) holdsMarker(r *request, v V) bool {
	return r != nil && len(r.markers) > 0 && c.cloner.Contains(v, r.markers)
}

// ForCaller returns a caller's own copy of an item's value.
func (c *Cache[V]) ForCaller(it *Item[V]) V {
	if c.copies && it.Found {
		return c.copyOut(it.Value, it.shape)
	}
	return it.Value
}

// hitForCaller is ForCaller for an entry.
func (c *Cache[V]) hitForCaller(h *header) V {
	if c.copies {
		return c.copyOfEntry(h)
	}
	return entryOf[V](h).value
}

func (c *Cache[V]) copyOfEntry(h *header) V {
	if !h.found() {
		return entryOf[V](h).value
	}
	return c.copyOut(entryOf[V](h).value, h.meta.shape)
}

func (c *Cache[V]) copyOut(v V, shape clone.Shape) V {
	if c.clone != nil {
		return c.clone(v)
	}
	return c.cloner.Copy(v, shape)
}

// logSharedParts names what callers will share although the cache copies its values.
func (c *Cache[V]) logSharedParts() {
	if c.shared || c.clone != nil {
		return
	}
	if paths := c.cloner.Shared(); len(paths) > 0 {
		c.store.config.Logger.Info("gencache: these parts of a value are not copied, so callers must not change them; "+
			"set Options.Clone to copy them, and Options.Size if they hold a lock or a large map", "cache", c.name, "shared", paths)
	}
}

// OtherVersion reports whether v is the record that k names, at another version.
func (c *Cache[V]) OtherVersion(k *key.Key, v V) bool {
	if c.keyOf == nil || !k.Prefix().Versioned() {
		return false
	}
	var own key.Key
	_ = task.Catch(func() { own = c.keyOf(v) }) // a nil pointer is a value like any other, and has no key
	return key.OtherVersion(k, &own)
}
