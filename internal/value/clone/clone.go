// Package clone copies users' values into and out of a cache, and measures what a stored copy keeps alive.
//
// A plan, made once for each type, says which references are copied. What is not copied is shared: it may be somebody's
// live object, so it is never written to, and its maps are never iterated.
//
// A value is surveyed once, on its way in. That finds its size and its Shape. The copies for callers then do only as
// much bookkeeping as that shape needs, which for most values is none.
//
// The walks go by addresses, which is several times faster than asking package reflect at every step. They keep their
// own stacks, so a long linked list needs no deep one.
package clone

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/gencache/gencache/internal/value/size"
)

// A Shape says how the copied parts of one value refer to each other.
type Shape uint8

const (
	// Unknown is the shape of a value that has not been surveyed.
	Unknown Shape = iota
	// Tree means that one reference leads to each part.
	Tree
	// aliased means that several references lead to one part, as in a cycle.
	aliased
	// overlapping means that a reference leads into the middle of a part, or that a pointer which would be shared leads
	// to a part that is copied. Only a survey can match those up.
	overlapping
)

// A Cloner copies values of one type. It is safe for concurrent use.
type Cloner[V any] struct {
	plan   *plan
	spaces sync.Pool // of *workspace[V]
}

// A workspace is pooled, so that a small value costs no allocation but its copies.
type workspace[V any] struct {
	value  V
	survey survey
	copier copier
}

// New returns a Cloner for V.
func New[V any]() *Cloner[V] { return &Cloner[V]{plan: planOf(reflect.TypeFor[V](), place{})} }

// NewShallow returns a Cloner for values that the user's own function has copied. It takes every field as unexported,
// so Adopt gives a value strings and slices of its own, and follows no pointer in a field.
func NewShallow[V any]() *Cloner[V] {
	return &Cloner[V]{plan: planOf(reflect.TypeFor[V](), place{shallow: true})}
}

// Copies reports whether Copy has anything to do.
func (c *Cloner[V]) Copies() bool { return c.plan.active }

// Copy returns a copy of v, whose shape is Unknown or what Adopt returned with it.
func (c *Cloner[V]) Copy(v V, shape Shape) V {
	if !c.plan.active {
		return v
	}
	if c.plan.kind == reflect.Pointer && shape == Tree && !c.plan.elem.active {
		// A pointer to a flat struct is the commonest value, and needs no workspace.
		if word := (*unsafe.Pointer)(unsafe.Pointer(&v)); *word != nil {
			*word = c.plan.elem.duplicate(*word, 1)
		}
		return v
	}
	w := c.begin(v)
	if shape == Unknown || shape == overlapping {
		shape = w.survey.findParts(c.plan, w.address())
		w.copier.runAfter(&w.survey, c.plan, w.address(), shape)
	} else {
		w.copier.run(c.plan, w.address(), shape)
	}
	return c.end(w)
}

// Adopt returns a copy of v to be stored, its shape, and the heap that it refers to.
//
// Unless that is over limit, the copy also gets strings of its own, and slices of its own in unexported fields. It then
// keeps no larger array alive, and does not change when the caller reuses a buffer.
func (c *Cloner[V]) Adopt(v V, limit int64) (kept V, shape Shape, bytes int64) {
	return c.adopt(v, limit, true)
}

// AdoptUnmeasured is Adopt for a value whose size the user gives. It reads nothing that is shared.
func (c *Cloner[V]) AdoptUnmeasured(v V, limit int64) (kept V, shape Shape) {
	kept, shape, _ = c.adopt(v, limit, false)
	return kept, shape
}

func (c *Cloner[V]) adopt(v V, limit int64, measureShared bool) (kept V, shape Shape, bytes int64) {
	switch {
	case c.plan.flat:
		return v, Tree, 0
	case c.plan.kind == reflect.String:
		text := (*string)(unsafe.Pointer(&v))
		if int64(len(*text)) <= limit {
			*text = strings.Clone(*text)
		}
		return v, Tree, size.Alloc(int64(len(*text)))
	case c.plan.active && c.pointsToFlatValue(&v):
		return c.Copy(v, Tree), Tree, size.Alloc(int64(c.plan.elem.size))
	}
	w := c.begin(v)
	w.survey.measureShared = measureShared
	shape = w.survey.findParts(c.plan, w.address())
	bytes = w.survey.total()
	w.copier.detach = bytes <= limit
	w.copier.runAfter(&w.survey, c.plan, w.address(), shape)
	return c.end(w), shape, bytes
}

// pointsToFlatValue reports whether *v is a pointer to something that refers to nothing further, and so needs no survey.
func (c *Cloner[V]) pointsToFlatValue(v *V) bool {
	p := c.plan
	return p.kind == reflect.Pointer && p.elem != nil && p.elem.flat && p.elem.size > 0 && *(*unsafe.Pointer)(unsafe.Pointer(v)) != nil
}

// Measure returns the heap that v refers to as it is, for a value that is stored without a copy. What is referred to
// twice counts once. It cannot see what a function or a channel holds, nor the rest of the array behind a substring.
func (c *Cloner[V]) Measure(v V) int64 {
	if c.plan.flat {
		return 0
	}
	if c.pointsToFlatValue(&v) {
		return size.Alloc(int64(c.plan.elem.size))
	}
	w := c.begin(v)
	w.survey.measureShared = true
	w.survey.inPlace = true
	w.survey.findParts(c.plan, w.address())
	bytes := w.survey.total()
	c.end(w)
	return bytes
}

// Contains reports whether one of texts occurs in a string or in bytes that v holds, outside its shared parts.
func (c *Cloner[V]) Contains(v V, texts []string) (found bool) {
	w := c.begin(v)
	w.survey.onText = func(held string) {
		found = found || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(held, text) })
	}
	w.survey.findParts(c.plan, w.address())
	c.end(w)
	return found
}

// Detach gives *v strings and slices of its own, so that its caller may reuse the buffers under them. It follows no
// pointer and reads no map.
func Detach[V any](v *V) {
	p := planOf(reflect.TypeFor[V](), place{reach: private})
	if p.flat {
		return
	}
	var s survey
	shape := s.findParts(p, unsafe.Pointer(v))
	c := copier{detach: true}
	c.runAfter(&s, p, unsafe.Pointer(v), shape)
}

func (c *Cloner[V]) begin(v V) *workspace[V] {
	w, _ := c.spaces.Get().(*workspace[V])
	if w == nil {
		w = new(workspace[V])
	}
	w.value = v
	return w
}

func (w *workspace[V]) address() unsafe.Pointer { return unsafe.Pointer(&w.value) }

// worthKeeping bounds a pooled workspace. Larger tables would be slow to clear for every small value.
const worthKeeping = 2048

// end returns the workspace's value, and gives the workspace back.
func (c *Cloner[V]) end(w *workspace[V]) V {
	v := w.value
	if max(w.survey.extent(), w.copier.extent()) <= worthKeeping {
		var zero V
		w.value = zero
		w.survey.reset()
		w.copier.reset()
		c.spaces.Put(w)
	}
	return v
}

// Shared returns the paths of the parts of V that callers share although they can be changed, such as
// "Page.Settings". What an interface holds is not known from the type, and is left out.
func (c *Cloner[V]) Shared() []string {
	var paths []string
	seen := map[*plan]bool{}
	var visit func(p *plan, path string)
	visit = func(p *plan, path string) {
		switch {
		case p.place.reach > private || p.kind == reflect.String || p.kind == reflect.Interface:
		case p.locked:
			paths = append(paths, path)
		case p.flat:
		case p.kind == reflect.Struct:
			for _, f := range p.fields {
				visit(f.plan, path+"."+f.name)
			}
		case p.kind != reflect.Array && !p.active:
			paths = append(paths, path)
		case !seen[p]:
			seen[p] = true
			visit(p.elem, path)
		}
	}
	visit(c.plan, c.plan.t.String())
	return paths
}
