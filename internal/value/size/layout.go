package size

import (
	"iter"
	"reflect"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A layout is what the walks need to know about a type. It is worked out once, and they then go by addresses, which is
// several times faster than asking package reflect at every step.
type layout struct {
	t    reflect.Type
	kind reflect.Kind
	size int64

	flat    bool // its values refer to nothing that is counted
	movable bool // a copy is as good as the original
	locked  bool // it is a struct with a lock
	isError bool
	inline  bool // an interface holds it in place of a pointer to it

	key, elem *layout
	fields    []field // that are not flat
}

type field struct {
	*inspect.Field
	home   string  // the package of its struct, if there is one
	layout *layout // nil if it is guarded
}

var (
	layouts  sync.Map   // reflect.Type to *layout
	planning sync.Mutex // makes sure that a type has one layout, so that objects can be compared
)

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	planning.Lock()
	defer planning.Unlock()
	p := planner{}
	l := p.plan(t)
	for t, l := range p {
		layouts.Store(t, l)
	}
	return l
}

// A planner has the layouts that are being made, which lets a type refer to itself.
type planner map[reflect.Type]*layout

func (p planner) plan(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	if l := p[t]; l != nil {
		return l
	}
	l := &layout{
		t: t, kind: t.Kind(), size: int64(t.Size()), flat: flat(t), movable: movable(t),
		isError: t.Implements(reflect.TypeFor[error]()), inline: inline(t),
	}
	switch p[t] = l; {
	case l.kind == reflect.Struct:
		s := inspect.StructOf(t)
		l.locked, l.fields = s.Locked, p.planFields(t, s.Fields)
	case l.flat, l.kind == reflect.String, l.kind == reflect.Interface:
	case l.kind == reflect.Map:
		l.key, l.elem = p.plan(t.Key()), p.plan(t.Elem())
	default:
		l.elem = p.plan(t.Elem())
	}
	return l
}

func (p planner) planFields(of reflect.Type, all []inspect.Field) (fields []field) {
	for i := range all {
		f := field{Field: &all[i], home: of.PkgPath()}
		if flat(f.Type) {
			continue
		}
		if !f.Guarded {
			f.layout = p.plan(f.Type)
		}
		fields = append(fields, f)
	}
	return fields
}

var locationType = reflect.TypeFor[time.Location]()

// fromC reports whether t is declared in C, whose memory may have been freed.
func fromC(t reflect.Type) bool { return strings.HasPrefix(t.Name(), "_Ctype_") }

func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Interface:
		return false
	case reflect.Pointer:
		return t.Elem() == locationType || fromC(t.Elem())
	case reflect.Array:
		return t.Len() == 0 || flat(t.Elem())
	case reflect.Struct:
		return allFields(t, flat)
	}
	return true
}

// movable is false for a type that has a lock or an atomic, or is a handle that a finalizer may close.
func movable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Uintptr, reflect.UnsafePointer:
		return false
	case reflect.Pointer:
		return !fromC(t.Elem())
	case reflect.Array:
		return movable(t.Elem())
	case reflect.Struct:
		return !inspect.StructOf(t).Live && t != locationType && allFields(t, movable)
	}
	return true
}

func allFields(t reflect.Type, test func(reflect.Type) bool) bool {
	for i := range t.NumField() {
		if !test(t.Field(i).Type) {
			return false
		}
	}
	return true
}

// An interface is two words: its dynamic type, and its data.
type interfaceWords struct{ _, data unsafe.Pointer }

// inline asks the runtime, whose rule has changed between releases. Only an inline value can make the data word nil.
func inline(t reflect.Type) bool {
	if t.Size() != unsafe.Sizeof(uintptr(0)) {
		return false
	}
	zero := reflect.Zero(t).Interface()
	return (*interfaceWords)(unsafe.Pointer(&zero)).data == nil
}

// valueAt returns the settable value at p.
func (l *layout) valueAt(p unsafe.Pointer) reflect.Value { return reflect.NewAt(l.t, p).Elem() }

// held returns the layout of what the interface at p holds, or nil, and the address of its data word.
func (l *layout) held(p unsafe.Pointer) (held *layout, data *unsafe.Pointer) {
	v := l.valueAt(p)
	if v.IsNil() {
		return nil, nil
	}
	return layoutOf(v.Elem().Type()), &(*interfaceWords)(p).data
}

// element returns the address of the ith of the values that start at p.
func (l *layout) element(p unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(p, int64(i)*l.size)
}

// An object is a piece of the heap that a value refers to: some values of one type in a row, the bytes of a string, or
// a map.
type object struct {
	at     unsafe.Pointer
	length int // wholeMap for a map
	of     *layout
}

const wholeMap = -1

// textAt returns the bytes of the string at p.
func textAt(p unsafe.Pointer) object {
	s := *(*string)(p)
	return object{at: unsafe.Pointer(unsafe.StringData(s)), length: len(s)}
}

// entries yields addressable copies of the keys and elements of the map m. Each overwrites the last.
func (l *layout) entries(m unsafe.Pointer) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(key, elem reflect.Value) bool) {
		key, elem := reflect.New(l.key.t).Elem(), reflect.New(l.elem.t).Elem()
		for it := l.valueAt(unsafe.Pointer(&m)).MapRange(); it.Next(); {
			key.SetIterKey(it)
			elem.SetIterValue(it)
			if !yield(key, elem) {
				return
			}
		}
	}
}
