package compare

import (
	"hash/maphash"
	"reflect"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

type entry struct{ key, value reflect.Value }

// equalMaps compares two maps of one length.
func (c *comparer) equalMaps(a, b reflect.Value, depth int) bool {
	if k := reflect.Zero(a.Type().Key()); k.Kind() != reflect.String && !k.CanInt() && !k.CanUint() {
		return c.matchEntries(a, b, depth)
	}
	for it := a.MapRange(); it.Next(); {
		if other := b.MapIndex(it.Key()); !other.IsValid() || !c.equal(it.Value(), other, depth) {
			return false
		}
	}
	return true
}

// matchEntries compares maps whose keys may be equal without being ==, as times, pointers and NaN are.
func (c *comparer) matchEntries(a, b reflect.Value, depth int) bool {
	unmatched := map[uint64][]entry{}
	for it := b.MapRange(); it.Next(); {
		h := hash(it.Key(), 0)
		unmatched[h] = append(unmatched[h], entry{it.Key(), it.Value()})
	}
	for it := a.MapRange(); it.Next(); {
		h, wanted := hash(it.Key(), 0), entry{it.Key(), it.Value()}
		i := slices.IndexFunc(unmatched[h], func(e entry) bool { return c.tryEntries(wanted, e, depth) })
		if i < 0 {
			return false
		}
		unmatched[h] = slices.Delete(unmatched[h], i, i+1)
	}
	return true
}

// matchElements compares two slices of one length, in any order.
func (c *comparer) matchElements(a, b reflect.Value, depth int) bool {
	unmatched := map[uint64][]reflect.Value{}
	for i := range b.Len() {
		h := hash(b.Index(i), 0)
		unmatched[h] = append(unmatched[h], b.Index(i))
	}
	noKey := reflect.ValueOf(0)
	for i := range a.Len() {
		h := hash(a.Index(i), 0)
		at := slices.IndexFunc(unmatched[h], func(other reflect.Value) bool {
			return c.tryEntries(entry{noKey, a.Index(i)}, entry{noKey, other}, depth)
		})
		if at < 0 {
			return false
		}
		unmatched[h] = slices.Delete(unmatched[h], at, at+1)
	}
	return true
}

// tryEntries compares two entries. If they differ, it keeps nothing of the attempt but the path inside the value.
func (c *comparer) tryEntries(a, b entry, depth int) bool {
	assumed, postponed := len(c.order), len(c.postponed)
	c.steps = nil
	if !c.equal(a.key, b.key, depth) {
		c.steps = nil
	} else if c.equal(a.value, b.value, depth) {
		return true
	}
	for _, pair := range c.order[assumed:] {
		delete(c.assumed, pair)
	}
	c.order, c.postponed = c.order[:assumed], c.postponed[:postponed]
	return false
}

var seed = maphash.MakeSeed()

// hash gives equal keys one number, and most others different ones. It looks only a few levels deep.
func hash(v reflect.Value, depth int) (h uint64) {
	switch kind := v.Kind(); {
	case depth > 4:
	case kind == reflect.String:
		return maphash.String(seed, v.String())
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat() && v.Float() == v.Float():
		return maphash.Comparable(seed, v.Float())
	case kind == reflect.Pointer, kind == reflect.Interface:
		return hash(v.Elem(), depth+1)
	case kind == reflect.Array:
		for i := range v.Len() {
			h = h*31 + hash(v.Index(i), depth+1)
		}
	case kind == reflect.Slice: // a sum, because the order may not count
		for i := range v.Len() {
			h += hash(v.Index(i), depth+2)
		}
	case kind == reflect.Struct && inspect.IsTime(v.Type()):
		return uint64(inspect.As[time.Time](inspect.Addressable(v)).UnixNano())
	case kind == reflect.Struct && v.Type() != locationType && v.Type().PkgPath() != "math/big":
		v = inspect.Addressable(v)
		for _, f := range inspect.StructOf(v.Type()).Fields {
			if !f.Guarded {
				h = h*31 + hash(f.Of(v), depth+1)
			}
		}
	}
	return h
}
