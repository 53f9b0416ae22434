package clone

import (
	"maps"
	"reflect"
	"strings"
	"unsafe"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A copier turns a shallow copy of a value into a deep one. It writes only to that copy, and to memory that it has
// allocated itself.
type copier struct {
	detach bool // strings, and slices in unexported fields, are copied too

	shape   Shape
	regions regions // none without a survey, which only an overlapping shape needs
	// thorough says that the value has just been surveyed, and that the parts whose plans are not active are visited
	// too: to detach them, to lower a slice's capacity, or to redirect a pointer.
	thorough bool

	todo     []job
	copies   map[unsafe.Pointer]unsafe.Pointer // by the address of the original; not needed for a tree
	detached map[part]unsafe.Pointer           // the large strings and slices, so that those stay shared within the value
}

// A job is a new part whose contents still refer to the original's. For a map, it is one that is still empty.
type job struct {
	original part
	copied   unsafe.Pointer
}

func (c *copier) extent() int { return max(cap(c.todo), len(c.copies), len(c.detached)) }

func (c *copier) reset() {
	clear(c.copies)
	clear(c.detached)
	*c = copier{todo: c.todo, copies: c.copies, detached: c.detached}
}

// runAfter is run for a value that s has just surveyed.
func (c *copier) runAfter(s *survey, p *plan, at unsafe.Pointer, shape Shape) {
	c.regions = s.regions
	c.thorough = true
	c.run(p, at, shape)
}

// run makes the value at an address refer to copies.
func (c *copier) run(p *plan, at unsafe.Pointer, shape Shape) {
	c.shape = shape
	c.replace(p, at)
	for len(c.todo) > 0 {
		j := pop(&c.todo)
		if j.original.length == wholeMap {
			c.fillMap(j)
		} else {
			c.replaceElements(j.original.plan, j.copied, j.original.length)
		}
	}
}

func (c *copier) hasWork(p *plan) bool { return p.active || c.thorough && !p.flat }

// replace makes the references in the value at an address lead to copies. What those contain is left to later jobs.
func (c *copier) replace(p *plan, at unsafe.Pointer) {
	if !c.hasWork(p) {
		return
	}
	word := (*unsafe.Pointer)(at)
	switch p.kind {
	case reflect.Struct:
		fields := p.activeFields
		if c.thorough {
			fields = p.fields
		}
		for i := range fields {
			c.replace(fields[i].plan, unsafe.Add(at, fields[i].offset))
		}
	case reflect.Array:
		c.replaceElements(p.elem, at, p.t.Len())
	case reflect.Pointer:
		c.replacePointer(p, word)
	case reflect.Slice:
		c.replaceSlice(p, (*sliceHeader)(at))
	case reflect.Map:
		if p.active && *word != nil {
			*word = c.copyOf(part{*word, wholeMap, p})
		}
	case reflect.Interface:
		c.replaceHeld(p, at)
	case reflect.String:
		if c.detach {
			*word = c.detachedCopyOf(textAt(at))
		}
	}
}

func (c *copier) replaceElements(elem *plan, first unsafe.Pointer, n int) {
	for i := range n {
		c.replace(elem, elem.element(first, i))
	}
}

func (c *copier) replacePointer(p *plan, word *unsafe.Pointer) {
	if *word == nil || p.elem == nil || p.elem.size == 0 {
		return
	}
	target := part{*word, 1, p.elem}
	if !p.active {
		// A pointer that is otherwise shared follows its target, as one that leads back to a parent must.
		if _, copied := c.regions.holding(target); !copied {
			return
		}
	}
	*word = c.copyOf(target)
}

// nothing is where empty slices point.
var nothing [0]uint64

func (c *copier) replaceSlice(p *plan, s *sliceHeader) {
	if s.data == nil || p.place.reach > private {
		return
	}
	s.capacity = s.length // even if the array stays shared, append then has to copy it
	switch elements := (part{s.data, s.length, p.elem}); {
	case s.length == 0 || p.elem.size == 0:
		s.data = unsafe.Pointer(&nothing)
	case p.active:
		s.data = c.copyOf(elements)
	case p.detached && c.detach:
		s.data = c.detachedCopyOf(elements)
	}
}

func (c *copier) replaceHeld(p *plan, at unsafe.Pointer) {
	switch held, data := p.held(at); {
	case held == nil || !c.hasWork(held):
	case !held.boxed:
		c.replace(held, unsafe.Pointer(data))
	case held.isComposite():
		*data = c.copyOf(part{*data, 1, held})
	case held.kind == reflect.Slice || c.detach:
		*data = held.duplicate(*data, 1)
		c.replace(held, *data)
	}
}

// copyOf returns the address of the copy of p, and makes that if there is none.
func (c *copier) copyOf(p part) unsafe.Pointer {
	if c.shape == Tree {
		return c.duplicate(p)
	}
	whole := p
	if region, ok := c.regions.holding(p); ok {
		whole = region
	}
	copied, ok := c.copies[whole.at]
	if !ok {
		if c.copies == nil {
			c.copies = map[unsafe.Pointer]unsafe.Pointer{}
		}
		copied = c.duplicate(whole)
		c.copies[whole.at] = copied
	}
	return unsafe.Add(copied, p.start()-whole.start())
}

// detachedCopyOf is copyOf for a string, or a slice in an unexported field. Those are not among the regions.
func (c *copier) detachedCopyOf(p part) unsafe.Pointer {
	isLeaf := !p.hasContents()
	if isLeaf && p.heapBytes() <= small {
		return c.duplicate(p)
	}
	copied, ok := c.detached[p]
	if !ok {
		if c.detached == nil {
			c.detached = map[part]unsafe.Pointer{}
		}
		copied = c.duplicate(p)
		c.detached[p] = copied
	}
	return copied
}

// duplicate makes a shallow copy of p, and leaves a job for its contents.
func (c *copier) duplicate(p part) (copied unsafe.Pointer) {
	switch {
	case p.plan == nil:
		text := strings.Clone(unsafe.String((*byte)(p.at), p.length))
		return unsafe.Pointer(unsafe.StringData(text))
	case p.length != wholeMap:
		copied = p.plan.duplicate(p.at, p.length)
		if !c.hasWork(p.plan) {
			return copied
		}
	case p.plan.t == textMapType && !c.detach: // the commonest map, at a third of the cost
		m := maps.Clone(*(*map[string]string)(unsafe.Pointer(&p.at)))
		return *(*unsafe.Pointer)(unsafe.Pointer(&m))
	default:
		copied = reflect.MakeMapWithSize(p.plan.t, p.mapValue().Len()).UnsafePointer()
	}
	c.todo = append(c.todo, job{p, copied})
	return copied
}

var textMapType = reflect.TypeFor[map[string]string]()

func (c *copier) fillMap(j job) {
	p := j.original.plan
	copied := part{j.copied, wholeMap, p}.mapValue()
	for key, elem := range j.original.entries() {
		c.replace(p.key, inspect.Address(key))
		c.replace(p.elem, inspect.Address(elem))
		copied.SetMapIndex(key, elem)
	}
}
