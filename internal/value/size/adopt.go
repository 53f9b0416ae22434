package size

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// A Source says where a value came from, which decides how much of it is copied.
type Source uint8

const (
	// FromCaller is one value from a loader or from Set. A pointer stays the same if at all possible.
	FromCaller Source = iota
	// FromBatch is a value from a bulk loader or from SetMulti. A pointer is replaced, since it often leads into the
	// array of all rows.
	FromBatch
	// FromCodec is a decoded value. It is treated as a caller's, except that its strings are its own already.
	FromCodec
	// FromModule is a value that this module has built to be kept, and measures itself. Nothing of it is copied.
	FromModule
)

// Adopt makes *v fit to be kept and shared, and returns the heap that it then refers to, as Of does.
//
// The strings, slices and maps that *v holds without a pointer in between are replaced by copies of the exact size.
// They then keep no larger array alive, and do not change when the caller reuses a buffer. Behind a pointer, the
// capacity of each slice is lowered to its length. Either way, append has to copy.
//
// Two things cannot be put right in place: a slice in a map, and a slice that keeps the rest of a longer one alive.
// The pointers that lead to those are replaced too.
//
// Nothing is copied if that would take more than limit bytes, or would leave a pointer leading into an original.
func Adopt[V any](v *V, from Source, limit int64) (bytes int64) {
	if s, ok := any(v).(*string); ok {
		if from != FromCodec && int64(len(*s)) <= limit {
			*s = strings.Clone(*s)
		}
		return Of(s)
	}
	l := layoutOf(reflect.TypeFor[V]())
	if l.flat {
		return 0
	}
	t := takeTools()
	defer t.release()
	if t.copier.begin(from, limit); copyAndClip(t, l, v) && len(t.walker.needCopies) > 0 {
		t.copier.begin(from, limit)
		t.copier.pointers = t.walker.leadingTo(t.walker.needCopies)
		copyAndClip(t, l, v)
	}
	return t.walker.bytes
}

// copyAndClip applies the copier to *v, unless that goes wrong, and walks the result.
func copyAndClip[V any](t *tools, l *layout, v *V) (copied bool) {
	original, c, w := *v, &t.copier, &t.walker
	if c.replace(l, unsafe.Pointer(v), place{}, 0); c.room >= 0 {
		w.reset()
		w.clip, w.replaced = true, c.replaced.sorted()
		if w.measure(l, unsafe.Pointer(v)); !w.pointsIn {
			return true
		}
	}
	*v = original
	w.reset()
	w.clip = true
	w.measure(l, unsafe.Pointer(v))
	return false
}

// Detach replaces the strings and slices that *v holds by copies, as Adopt does, unless that would take more than limit
// bytes. It reads no map and follows no pointer in a field, and so suits a value that must not be walked.
func Detach[V any](v *V, from Source, limit int64) {
	l := layoutOf(reflect.TypeFor[V]())
	if from == FromModule || l.flat {
		return
	}
	t, original := takeTools(), *v
	defer t.release()
	t.copier.begin(from, limit)
	t.copier.skipMaps = true
	if t.copier.replace(l, unsafe.Pointer(v), place{}, 0); t.copier.room < 0 {
		*v = original
	}
}

// Clip lowers the capacity of the slices in *v itself, or in what it points to, and follows nothing else.
func Clip[V any](v *V) { clipWithin(layoutOf(reflect.TypeFor[V]()), unsafe.Pointer(v), place{}) }

func clipWithin(l *layout, p unsafe.Pointer, at place) {
	switch {
	case at.foreign, l.flat:
	case l.kind == reflect.Slice:
		clip(p)
	case l.kind == reflect.Pointer && !at.nested && *(*unsafe.Pointer)(p) != nil:
		clipWithin(l.elem, *(*unsafe.Pointer)(p), place{nested: true})
	case l.kind == reflect.Array:
		for i := range l.t.Len() {
			clipWithin(l.elem, l.elem.element(p, i), at)
		}
	case l.kind == reflect.Struct:
		for i := range l.fields {
			if f := &l.fields[i]; !f.Guarded {
				clipWithin(f.layout, unsafe.Add(p, f.Offset), at.inField(f))
			}
		}
	}
}

// tools are pooled, so that a small value costs no allocation but its copies.
type tools struct {
	copier copier
	walker walker
}

var pool = sync.Pool{New: func() any { return new(tools) }}

func takeTools() *tools { return pool.Get().(*tools) }

func (t *tools) release() {
	const worthKeeping = 256 // a larger table would be slow to clear for every small value
	if max(len(t.walker.seen), len(t.walker.arrays), len(t.copier.copies), cap(t.copier.replaced), cap(t.walker.links)) <= worthKeeping {
		t.copier.begin(FromCaller, 0)
		t.walker.reset()
		pool.Put(t)
	}
}

// spans are ranges of addresses.
type (
	spans []span
	span  struct{ start, end uintptr }
)

// sorted orders s by start, and extends each span to the furthest end so far, so that overlaps need no more care.
func (s spans) sorted() spans {
	slices.SortFunc(s, func(a, b span) int { return a.compare(b.start) })
	for i := 1; i < len(s); i++ {
		s[i].end = max(s[i].end, s[i-1].end)
	}
	return s
}

func (s span) compare(address uintptr) int { return cmp.Compare(s.start, address) }

func (s spans) contain(address uintptr) bool {
	after, _ := slices.BinarySearchFunc(s, address+1, span.compare)
	return after > 0 && address < s[after-1].end
}
