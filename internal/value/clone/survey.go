package clone

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"sort"
	"unsafe"

	"github.com/gencache/gencache/internal/value/inspect"
	"github.com/gencache/gencache/internal/value/size"
)

// A part is a piece of the heap that a value refers to: some values of one type in a row, a map, or a string's bytes.
type part struct {
	at     unsafe.Pointer
	length int   // wholeMap for a map
	plan   *plan // of an element, or of the map; nil for a string
}

const wholeMap = -1

func textAt(at unsafe.Pointer) part {
	s := *(*string)(at)
	return part{at: unsafe.Pointer(unsafe.StringData(s)), length: len(s)}
}

func (p part) start() uintptr { return uintptr(p.at) }

func (p part) end() uintptr {
	if p.length == wholeMap {
		return p.start() + 1
	}
	return p.start() + uintptr(p.length)*p.plan.size
}

// heapBytes returns what p takes, without what it refers to.
func (p part) heapBytes() int64 {
	switch {
	case p.plan == nil:
		return size.Alloc(int64(p.length))
	case p.length == wholeMap:
		return size.Map(p.plan.t, p.mapValue().Len())
	default:
		return size.Alloc(int64(p.end() - p.start()))
	}
}

func (p part) mapValue() reflect.Value {
	m := p.at
	return p.plan.valueAt(unsafe.Pointer(&m))
}

// entries yields addressable copies of the keys and elements of the map p. Each overwrites the last.
func (p part) entries() iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(key, elem reflect.Value) bool) {
		key := reflect.New(p.plan.key.t).Elem()
		elem := reflect.New(p.plan.elem.t).Elem()
		for it := p.mapValue().MapRange(); it.Next(); {
			key.SetIterKey(it)
			elem.SetIterValue(it)
			if !yield(key, elem) {
				return
			}
		}
	}
}

// regions are the blocks of memory that a copy duplicates, by ascending address. Each copied part lies within one.
type regions []part

// holding returns the region that p lies within, if there is one.
func (r regions) holding(p part) (region part, ok bool) {
	after := sort.Search(len(r), func(i int) bool { return r[i].start() > p.start() })
	if after == 0 || p.start() >= r[after-1].end() || p.end() > r[after-1].end() {
		return part{}, false
	}
	return r[after-1], true
}

// small parts without references are counted, and detached, each time that they are met. That is cheaper than
// remembering them.
const small = 256

// A survey finds the parts of a value that a copy duplicates, and measures what the copy will keep alive.
type survey struct {
	measureShared bool         // otherwise nothing that is shared is read
	inPlace       bool         // there will be no copy, so every part is measured as it is
	onText        func(string) // if not nil, it is shown each string, and the bytes that are not shared

	bytes   int64
	regions regions
	kept    []part // the targets of the pointers that a copy keeps, unless they lie within a region
	todo    []part // whose contents are still to be visited
	seen    map[part]bool
	// arrays has the bytes counted for each shared array, by where it ends, which is what slices of one array agree on.
	arrays map[uintptr]int64
}

func (s *survey) extent() int {
	return max(cap(s.regions), cap(s.kept), cap(s.todo), len(s.seen), len(s.arrays))
}

func (s *survey) reset() {
	clear(s.seen)
	clear(s.arrays)
	clear(s.regions)
	clear(s.kept)
	*s = survey{regions: s.regions[:0], kept: s.kept[:0], todo: s.todo, seen: s.seen, arrays: s.arrays}
}

// findParts sets the regions of the value at an address, and returns its shape.
func (s *survey) findParts(p *plan, at unsafe.Pointer) Shape {
	s.visit(p, at)
	s.drain()
	shape := s.mergeRegions()

	pointers := len(s.kept)
	s.kept = slices.DeleteFunc(s.kept, func(target part) bool {
		_, copied := s.regions.holding(target)
		return copied
	})
	if len(s.kept) < pointers {
		return overlapping
	}
	return shape
}

// mergeRegions joins the parts that share memory.
func (s *survey) mergeRegions() Shape {
	slices.SortFunc(s.regions, func(a, b part) int {
		return cmp.Or(cmp.Compare(a.start(), b.start()), cmp.Compare(b.end(), a.end()))
	})
	shape := Tree
	merged := s.regions[:min(1, len(s.regions))]
	for _, p := range s.regions[len(merged):] {
		last := &merged[len(merged)-1]
		switch {
		case p.start() >= last.end():
			merged = append(merged, p)
		case p.start() == last.start() && p.end() == last.end():
			shape = max(shape, aliased)
		case p.end() <= last.end():
			shape = overlapping
		case p.plan.t == last.plan.t: // two slices of one array
			last.length = int((p.end() - last.start()) / p.plan.size)
			shape = overlapping
		default: // a slice, and a pointer to an array that was converted from it
			merged = append(merged, p)
			shape = overlapping
		}
	}
	clear(s.regions[len(merged):])
	s.regions = merged
	return shape
}

// total returns the heap that the copy refers to. It is called once, after findParts.
func (s *survey) total() int64 {
	for _, region := range s.regions {
		s.bytes += region.heapBytes()
	}
	if s.measureShared {
		for _, target := range s.kept {
			s.count(target, target.heapBytes())
		}
		s.drain()
	}
	return s.bytes
}

// drain visits the contents of the parts in todo, and of those that they lead to.
func (s *survey) drain() {
	for len(s.todo) > 0 {
		p := pop(&s.todo)
		if p.length != wholeMap {
			s.visitElements(p)
			continue
		}
		for key, elem := range p.entries() {
			s.visit(p.plan.key, inspect.Address(key))
			s.visit(p.plan.elem, inspect.Address(elem))
		}
	}
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	clear((*stack)[last:])
	*stack = (*stack)[:last]
	return top
}

// hasContents reports whether anything in p is to be visited.
func (p part) hasContents() bool {
	if p.length == wholeMap {
		return p.plan.active && (!p.plan.key.flat || !p.plan.elem.flat)
	}
	return p.plan != nil && !p.plan.flat
}

// meet reports whether p is new, and if so has its contents visited.
func (s *survey) meet(p part) bool {
	if s.seen[p] {
		return false
	}
	if s.seen == nil {
		s.seen = map[part]bool{}
	}
	s.seen[p] = true
	if p.hasContents() {
		s.todo = append(s.todo, p)
	}
	return true
}

// count adds the bytes of a part that is not among the regions, unless it has been counted.
func (s *survey) count(p part, bytes int64) {
	if bytes <= small && !p.hasContents() || s.meet(p) {
		s.bytes += bytes
	}
}

// addCopied notes a part that a copy duplicates.
func (s *survey) addCopied(p part) {
	s.regions = append(s.regions, p)
	if p.hasContents() {
		s.meet(p)
	}
}

// visit notes what the value at an address refers to.
func (s *survey) visit(p *plan, at unsafe.Pointer) {
	if p.flat {
		return
	}
	switch p.kind {
	case reflect.String:
		if s.onText != nil {
			s.onText(*(*string)(at))
		}
		text := textAt(at)
		s.count(text, text.heapBytes())
	case reflect.Pointer:
		s.visitPointer(p, *(*unsafe.Pointer)(at))
	case reflect.Slice:
		s.visitSlice(p, *(*sliceHeader)(at))
	case reflect.Map:
		switch m := (part{*(*unsafe.Pointer)(at), wholeMap, p}); {
		case m.at == nil:
		case p.active:
			s.addCopied(m)
		case s.measureShared:
			s.count(m, m.heapBytes()+int64(m.mapValue().Len())*(guess(p.t.Key())+guess(p.t.Elem())))
		}
	case reflect.Interface:
		if held, data := p.held(at); held != nil {
			s.visitHeld(held, data)
		}
	case reflect.Struct:
		for _, f := range p.fields {
			s.visit(f.plan, unsafe.Add(at, f.offset))
		}
	case reflect.Array:
		s.visitElements(part{at, p.t.Len(), p.elem})
	}
}

// guess returns the bytes to charge for what a key or an element of type t refers to, in a map that is not iterated.
func guess(t reflect.Type) int64 {
	switch {
	case t.Kind() == reflect.Interface:
		return 256 // it may hold a whole document
	case hasNoPointers(t):
		return 0
	default:
		return 32
	}
}

func (s *survey) visitElements(p part) {
	for i := range p.length {
		s.visit(p.plan, p.plan.element(p.at, i))
	}
}

func (s *survey) visitPointer(p *plan, to unsafe.Pointer) {
	switch target := (part{to, 1, p.elem}); {
	case to == nil || p.elem == nil || p.elem.size == 0:
	case p.active:
		s.addCopied(target)
	case p.place.reach == shared:
		s.count(target, target.heapBytes())
	default:
		s.kept = append(s.kept, target)
	}
}

func (s *survey) visitSlice(p *plan, slice sliceHeader) {
	elements := part{slice.data, slice.length, p.elem}
	isCopied := p.active || p.detached
	if s.onText != nil && isCopied && p.elem.kind == reflect.Uint8 {
		s.onText(unsafe.String((*byte)(slice.data), slice.length))
	}
	switch {
	case slice.capacity == 0 || p.elem.size == 0:
	case s.inPlace || !isCopied && s.measureShared:
		s.bytes += s.growth(slice, p.elem)
		s.count(elements, 0)
	case slice.length == 0:
	case p.active:
		s.addCopied(elements)
	case p.detached:
		s.count(elements, elements.heapBytes())
	}
}

// growth returns the bytes of a slice's array that have not been counted yet. The rows of a matrix that were cut from
// one array each reach to its end.
func (s *survey) growth(slice sliceHeader, elem *plan) int64 {
	array := part{slice.data, slice.capacity, elem}
	bytes := array.heapBytes()
	if bytes <= small {
		return bytes
	}
	if s.arrays == nil {
		s.arrays = map[uintptr]int64{}
	}
	counted := s.arrays[array.end()]
	s.arrays[array.end()] = max(counted, bytes)
	return max(bytes-counted, 0)
}

// visitHeld visits the contents of an interface, given its data word.
func (s *survey) visitHeld(held *plan, data *unsafe.Pointer) {
	switch box := (part{*data, 1, held}); {
	case !held.boxed:
		s.visit(held, unsafe.Pointer(data))
	case held.flat || held.isComposite() && held.place.reach == shared:
		s.count(box, box.heapBytes())
	case held.isComposite():
		s.addCopied(box)
	default:
		s.bytes += box.heapBytes()
		s.visit(held, box.at)
	}
}
