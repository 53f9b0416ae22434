// Package size measures the heap that a value keeps alive, and first makes the value hold no more than it shows.
package size

import (
	"reflect"
	"unsafe"

	"github.com/gencache/gencache/internal/value/inspect"
)

// Of returns the heap that *v refers to, without *v itself. What is referred to twice counts once. It cannot see
// what a function, a channel or an unsafe pointer holds, nor the rest of the array behind a substring.
//
// It never follows a field that a lock may guard. A struct with a lock that a field points to, such as a client or
// a logger, is shared with the rest of the program, and does not count at all.
func Of[V any](v *V) int64 {
	switch v := any(v).(type) {
	case *string:
		return Alloc(int64(len(*v)))
	case *[]byte:
		return Alloc(int64(cap(*v)))
	}
	t := takeTools()
	defer t.release()
	t.walker.measure(layoutOf(reflect.TypeFor[V]()), unsafe.Pointer(v))
	return t.walker.bytes
}

// walker keeps its own stack, so that a long linked list does not need a deep one.
type walker struct {
	bytes   int64
	todo    []pending // objects whose contents are still to be visited
	seen    map[object]number
	current number // of the object whose contents are being visited
	// arrays has the bytes counted for each array, by where it ends, which is what slices of one array agree on.
	arrays map[uintptr]int64

	// The rest serves Adopt.
	clip       bool     // lower the capacity of slices, once they are counted
	needCopies []number // hold a slice for which that is impossible, or not enough
	links      []link
	replaced   spans // memory of which the value now has a copy
	pointsIn   bool  // a pointer leads into replaced
}

// A number names an object. The value itself is 0, and the rest are numbered as they are met.
type number int32

// A link says that one object refers to another.
type link struct{ from, to number }

type pending struct {
	object
	place  place
	number number
}

func (w *walker) reset() {
	clear(w.seen)
	clear(w.arrays)
	*w = walker{todo: w.todo, seen: w.seen, arrays: w.arrays, links: w.links[:0]}
}

func (w *walker) measure(l *layout, p unsafe.Pointer) {
	w.visit(l, p, place{})
	for last := len(w.todo) - 1; last >= 0; last = len(w.todo) - 1 {
		next := w.todo[last]
		w.todo[last], w.todo, w.current = pending{}, w.todo[:last], next.number
		if next.place.inMap = next.length == wholeMap; next.place.inMap {
			w.visitEntries(next.of, next.at, next.place)
		} else {
			w.visitElements(next.object, next.place)
		}
	}
}

// small objects without references are counted each time they are met, which is cheaper than remembering them.
const small = 256

// add counts an object, if it is new. A leaf has no contents to visit.
func (w *walker) add(o object, at place, bytes int64, leaf bool) {
	if leaf && bytes <= small {
		w.bytes += bytes
		return
	}
	n, known := w.seen[o]
	if !known {
		if w.seen == nil {
			w.seen = map[object]number{}
		}
		n = number(len(w.seen) + 1)
		w.seen[o] = n
		w.bytes += bytes
	}
	if !known && !leaf {
		w.todo = append(w.todo, pending{o, at, n})
	}
	if w.clip && !leaf && w.current != 0 {
		w.links = append(w.links, link{w.current, n})
	}
}

// leadingTo returns the objects with the given numbers, and all from which one of them can be reached.
func (w *walker) leadingTo(numbers []number) map[object]bool {
	holders, leads := make([][]number, len(w.seen)+1), make([]bool, len(w.seen)+1)
	for _, l := range w.links {
		holders[l.to] = append(holders[l.to], l.from)
	}
	for i := 0; i < len(numbers); i++ {
		if n := numbers[i]; !leads[n] {
			leads[n], numbers = true, append(numbers, holders[n]...)
		}
	}
	objects := map[object]bool{}
	for o, n := range w.seen {
		objects[o] = leads[n]
	}
	return objects
}

// visit counts what the value at p refers to.
func (w *walker) visit(l *layout, p unsafe.Pointer, at place) {
	if l.flat {
		return
	}
	switch l.kind {
	case reflect.String:
		text := textAt(p)
		w.add(text, at, Alloc(int64(text.length)), true)
	case reflect.Pointer:
		if to := *(*unsafe.Pointer)(p); to != nil && (!at.nested || !l.elem.locked) {
			w.pointsIn = w.pointsIn || w.replaced.contain(uintptr(to))
			w.add(object{to, 1, l.elem}, at.behindPointer(), Alloc(l.elem.size), l.elem.flat)
		}
	case reflect.Slice:
		w.visitSlice(l.elem, p, at)
	case reflect.Map:
		if m := *(*unsafe.Pointer)(p); m != nil {
			// Another package may guard its map with a lock that lies elsewhere, and to iterate over a map while it is
			// written ends the process.
			leaf := l.key.flat && l.elem.flat || at.foreign && at.borrowed
			w.add(object{m, wholeMap, l}, at, mapBytes(l.t, mapLength(m)), leaf)
		}
	case reflect.Interface:
		if held, data := l.held(p); held != nil {
			w.visitHeld(held, data, at.inInterface(l))
		}
	case reflect.Struct:
		w.visitFields(l, p, at)
	case reflect.Array:
		w.visitElements(object{p, l.t.Len(), l.elem}, at)
	}
}

// visitHeld counts the contents of an interface, given its data word. A struct or an array there is an object like one
// behind a pointer: it may be shared, and may be one link of a long chain.
func (w *walker) visitHeld(l *layout, data *unsafe.Pointer, at place) {
	switch {
	case l.inline:
		w.visit(l, unsafe.Pointer(data), at)
	case l.kind == reflect.Struct, l.kind == reflect.Array:
		w.add(object{*data, 1, l}, at, Alloc(l.size), l.flat)
	default:
		w.bytes += Alloc(l.size)
		w.visit(l, *data, at)
	}
}

func (w *walker) visitFields(l *layout, p unsafe.Pointer, at place) {
	for i := range l.fields {
		if f := &l.fields[i]; !f.Guarded {
			w.visit(f.layout, unsafe.Add(p, f.Offset), at.inField(f))
		} else if !at.borrowed {
			w.bytes += glance(unsafe.Add(p, f.Offset), f.Type)
		}
	}
}

func (w *walker) visitSlice(elem *layout, p unsafe.Pointer, at place) {
	s := *(*sliceHeader)(p)
	if s.capacity == 0 {
		return
	}
	w.bytes += w.growth(s, elem)
	if !elem.flat {
		w.add(object{s.data, s.length, elem}, at, 0, false)
	}
	if !w.clip || at.foreign || s.length == s.capacity {
		return
	}
	if at.inMap || cutShort(s, elem) {
		w.needCopies = append(w.needCopies, w.current)
	}
	clip(p)
}

// growth returns the bytes of a slice's array that have not been counted yet. The rows of a matrix that were cut from
// one array each reach to its end.
func (w *walker) growth(s sliceHeader, elem *layout) int64 {
	bytes := int64(s.capacity) * elem.size
	if bytes <= small {
		return Alloc(bytes)
	}
	if w.arrays == nil {
		w.arrays = map[uintptr]int64{}
	}
	end := uintptr(s.data) + uintptr(bytes)
	counted := w.arrays[end]
	w.arrays[end] = max(counted, Alloc(bytes))
	return w.arrays[end] - counted
}

func (w *walker) visitElements(o object, at place) {
	for i := range o.length {
		w.visit(o.of, o.of.element(o.at, i), at)
	}
}

func (w *walker) visitEntries(l *layout, m unsafe.Pointer, at place) {
	for key, elem := range l.entries(m) {
		w.visit(l.key, inspect.Address(key), at)
		w.visit(l.elem, inspect.Address(elem), at)
	}
}
