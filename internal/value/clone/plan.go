package clone

import (
	"cmp"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A reach says how much may be done with a part of a value.
type reach uint8

const (
	// open parts are those that any caller can change. They are copied on the way in and on the way out.
	open reach = iota
	// private parts are in unexported fields of the user's own package. Callers share them, as after an assignment.
	// Only their strings and slices are copied, and only on the way in.
	private
	// foreign parts are in another package's unexported fields, whose code may rely on a slice's capacity, or in the
	// key of a map, where pointers are compared. Only their strings are copied.
	foreign
	// shared parts are behind a reference that is not copied. They are only measured.
	shared
)

// A place says how a walk came to a part of a value. The zero place is the value itself, or an element of it.
type place struct {
	reach   reach
	inField bool   // a struct's field lies on the way
	shallow bool   // no field is open
	home    string // the package of the outermost struct, which is taken to be the user's own
}

func (p place) atMost(r reach) place {
	p.reach = max(p.reach, r)
	return p
}

// enter returns the place of the field f of a struct of type t.
func (p place) enter(t reflect.Type, f *inspect.Field) place {
	p.inField = true
	p.home = cmp.Or(p.home, t.PkgPath(), f.PkgPath)
	if p.shallow {
		p = p.atMost(private)
	}
	switch {
	case isVisible(f.StructField):
		return p
	case f.PkgPath == p.home:
		return p.atMost(private)
	default:
		return p.atMost(foreign)
	}
}

// A plan says what the walks do with the values of one type, in one place.
type plan struct {
	t     reflect.Type
	kind  reflect.Kind
	size  uintptr
	place place

	flat     bool // it refers to nothing that is copied or measured
	active   bool // a copy for a caller replaces this reference, or one within this struct or array
	locked   bool // it is a struct whose fields another goroutine may be changing
	detached bool // it is a slice that is copied on the way in only
	boxed    bool // an interface holds a pointer to it, and not the value itself

	key, elem    *plan   // elem is nil for a pointer whose target is not even measured
	fields       []field // that are neither flat nor guarded by a lock
	activeFields []field
	heldPlans    sync.Map // of an interface: from a type that it has held to its *plan

	// duplicate returns a shallow copy of the n values that start at from.
	duplicate func(from unsafe.Pointer, n int) unsafe.Pointer
}

type field struct {
	name   string
	offset uintptr
	plan   *plan
}

type planKey struct {
	t     reflect.Type
	place place
}

var (
	plans    sync.Map   // from a planKey to its *plan
	planning sync.Mutex // gives each key one plan, so that plans can be compared
)

func planOf(t reflect.Type, at place) *plan {
	if known, ok := plans.Load(planKey{t, at}); ok {
		return known.(*plan)
	}
	planning.Lock()
	defer planning.Unlock()
	pl := planner{made: map[planKey]*plan{}}
	root := pl.plan(t, at)
	for i := 0; i < len(pl.references); i++ {
		pl.planTarget(pl.references[i])
	}
	for key, p := range pl.made {
		plans.Store(key, p)
	}
	return root
}

// A planner makes the plans that one type needs. It finishes a struct before it follows the references in it, which
// lets a type refer to itself.
type planner struct {
	made       map[planKey]*plan
	references []*plan // the pointers, slices and maps among made
}

func (pl *planner) plan(t reflect.Type, at place) *plan {
	if known, ok := plans.Load(planKey{t, at}); ok {
		return known.(*plan)
	}
	if p := pl.made[planKey{t, at}]; p != nil {
		return p
	}
	p := &plan{t: t, kind: t.Kind(), size: t.Size(), place: at, boxed: isBoxed(t), duplicate: duplicator(t)}
	pl.made[planKey{t, at}] = p

	switch p.kind {
	case reflect.String:
	case reflect.Interface:
		p.active = at.reach == open
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if p.kind == reflect.Pointer && isNeverFollowed(t.Elem()) {
			p.flat = true
			break
		}
		p.active = at.reach == open && isCopied(t, at.inField)
		p.detached = at.reach == private && p.kind == reflect.Slice && isMovable(t.Elem())
		pl.references = append(pl.references, p)
	case reflect.Array:
		p.elem = pl.plan(t.Elem(), at)
		p.flat = p.elem.flat || t.Len() == 0
		p.active = p.elem.active && t.Len() > 0
	case reflect.Struct:
		pl.planFields(p)
	default:
		p.flat = true
	}
	return p
}

func (pl *planner) planFields(p *plan) {
	s := inspect.StructOf(p.t)
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.Guarded {
			p.locked = p.locked || s.Locked
			continue
		}
		planned := field{f.Name, f.Offset, pl.plan(f.Type, p.place.enter(p.t, f))}
		if !planned.plan.flat {
			p.fields = append(p.fields, planned)
		}
		if planned.plan.active {
			p.activeFields = append(p.activeFields, planned)
		}
	}
	p.flat = len(p.fields) == 0
	p.active = len(p.activeFields) > 0
}

// planTarget plans what the pointer, slice or map p refers to.
func (pl *planner) planTarget(p *plan) {
	elem := p.t.Elem()
	at := p.place
	switch {
	case p.active:
	case p.detached:
		at = at.atMost(foreign)
	case p.kind == reflect.Map:
		return // it is not ours to iterate
	case p.kind == reflect.Pointer && at.inField && elem.Kind() == reflect.Struct && inspect.StructOf(elem).Locked:
		return // a client or a logger belongs to the whole program
	default:
		at = place{reach: shared, inField: at.inField}
	}
	p.elem = pl.plan(elem, at)
	if p.kind == reflect.Map {
		p.key = pl.plan(p.t.Key(), at.atMost(foreign))
	}
}

// valueAt returns the settable value at an address.
func (p *plan) valueAt(at unsafe.Pointer) reflect.Value { return reflect.NewAt(p.t, at).Elem() }

// element returns the address of the ith of the values that start at first.
func (p *plan) element(first unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(i)*p.size)
}

// held returns the plan of what the interface at an address holds, or nil, and the address of its data word.
func (p *plan) held(at unsafe.Pointer) (held *plan, data *unsafe.Pointer) {
	v := p.valueAt(at)
	if v.IsNil() {
		return nil, nil
	}
	t := v.Elem().Type()
	known, ok := p.heldPlans.Load(t)
	if !ok {
		inside := p.place
		if t.Implements(errorType) {
			inside = inside.atMost(foreign) // errors are compared with ==
		}
		known, _ = p.heldPlans.LoadOrStore(t, planOf(t, inside))
	}
	return known.(*plan), &(*interfaceWords)(at).data
}

// isComposite reports whether p is a struct or an array. In an interface, it may be shared, or be one link of a long
// chain, like something behind a pointer.
func (p *plan) isComposite() bool { return p.kind == reflect.Struct || p.kind == reflect.Array }

// The layouts of an interface and of a slice.
type (
	interfaceWords struct{ _, data unsafe.Pointer }
	sliceHeader    struct {
		data             unsafe.Pointer
		length, capacity int
	}
)

// isBoxed asks the runtime, whose rule has changed between releases of Go. Only a value that lies in the interface
// itself can make the data word nil.
func isBoxed(t reflect.Type) bool {
	if t.Size() != unsafe.Sizeof(uintptr(0)) {
		return true
	}
	zero := reflect.Zero(t).Interface()
	return (*interfaceWords)(unsafe.Pointer(&zero)).data != nil
}

// duplicator returns a plan's duplicate function. The usual elements have one that avoids package reflect.
func duplicator(t reflect.Type) func(from unsafe.Pointer, n int) unsafe.Pointer {
	switch {
	case t.Kind() == reflect.String:
		return duplicateAs[string]
	case t.Kind() == reflect.Pointer:
		return duplicateAs[unsafe.Pointer]
	case hasNoPointers(t):
		bytes := int(t.Size())
		return func(from unsafe.Pointer, n int) unsafe.Pointer { return duplicateAs[byte](from, n*bytes) }
	}
	isMessage := t.Kind() == reflect.Struct && inspect.StructOf(t).Message
	sliceType := reflect.SliceOf(t)
	return func(from unsafe.Pointer, n int) unsafe.Pointer {
		if n > 1 {
			copied := reflect.MakeSlice(sliceType, n, n)
			reflect.Copy(copied, reflect.SliceAt(t, from, n))
			return copied.UnsafePointer()
		}
		copied := reflect.New(t)
		original := reflect.NewAt(t, from).Elem()
		if isMessage {
			copyFields(copied.Elem(), original)
		} else {
			copied.Elem().Set(original)
		}
		return copied.UnsafePointer()
	}
}

func duplicateAs[T any](from unsafe.Pointer, n int) unsafe.Pointer {
	original := unsafe.Slice((*T)(from), n)
	copied := make([]T, len(original))
	copy(copied, original)
	return unsafe.Pointer(unsafe.SliceData(copied))
}

// copyFields copies a protobuf message without its bookkeeping, which a codec may be updating.
func copyFields(to, from reflect.Value) {
	fields := inspect.StructOf(from.Type()).Fields
	for i := range fields {
		fields[i].Of(to).Set(fields[i].Of(from))
	}
}
