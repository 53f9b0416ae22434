// Package size measures the heap that a value keeps alive.
package size

import (
	"database/sql"
	"math/bits"
	"reflect"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// Alloc returns about what the allocator takes for an object of n bytes.
func Alloc(n int64) int64 {
	step := int64(8 << 10)
	switch {
	case n <= 32:
		step = 8
	case n <= 32<<10:
		step = max(16, int64(1)<<bits.Len64(uint64(n-1))/16)
	}
	return (n + step - 1) / step * step
}

// Of returns the heap that *v refers to, without *v itself. What is referred to twice counts once. It cannot see
// what a function, a channel or an unsafe pointer holds, nor the rest of the array behind a substring.
func Of[V any](v *V) int64 {
	switch v := any(v).(type) {
	case *string:
		return Alloc(int64(len(*v)))
	case *[]byte:
		return Alloc(int64(cap(*v)))
	}
	var w walker
	w.visit(reflect.ValueOf(v).Elem())
	for len(w.todo) > 0 {
		next := w.todo[len(w.todo)-1]
		w.todo = w.todo[:len(w.todo)-1]
		w.enter(next)
	}
	return w.bytes
}

// walker keeps its own stack, so that a long linked list does not need a deep one.
type walker struct {
	bytes int64
	todo  []reflect.Value // pointers, slices and maps whose contents are still to be visited
	seen  map[object]struct{}
	// arrays has the bytes counted for each array, by where it ends, which is what slices of one array agree on.
	arrays map[uintptr]int64
}

type object struct {
	at     unsafe.Pointer
	length int
	of     reflect.Type
}

// small objects without references are counted each time they are met, which is cheaper than remembering them.
const small = 256

// add counts an object, and reports whether it is new.
func (w *walker) add(v reflect.Value, length int, bytes int64, leaf bool) bool {
	if !leaf || bytes > small {
		o := object{v.UnsafePointer(), length, v.Type()}
		if _, ok := w.seen[o]; ok {
			return false
		}
		if w.seen == nil {
			w.seen = map[object]struct{}{}
		}
		w.seen[o] = struct{}{}
	}
	w.bytes += Alloc(bytes)
	if !leaf {
		w.todo = append(w.todo, v)
	}
	return true
}

// growth returns the bytes of a slice's array that have not been counted yet. The rows of a matrix that were cut from
// one array each reach to its end.
func (w *walker) growth(slice reflect.Value) int64 {
	bytes := int64(slice.Cap()) * int64(slice.Type().Elem().Size())
	if bytes <= small {
		return Alloc(bytes)
	}
	if w.arrays == nil {
		w.arrays = map[uintptr]int64{}
	}
	end := slice.Pointer() + uintptr(bytes)
	counted := w.arrays[end]
	w.arrays[end] = max(counted, Alloc(bytes))
	return w.arrays[end] - counted
}

// visit counts what v refers to.
func (w *walker) visit(v reflect.Value) {
	switch t := v.Type(); t.Kind() {
	case reflect.String:
		w.add(v, v.Len(), int64(v.Len()), true)
	case reflect.Pointer:
		if !v.IsNil() && !shared(t.Elem()) {
			w.add(v, 0, int64(t.Elem().Size()), flat(t.Elem()))
		}
	case reflect.Slice:
		if v.Cap() > 0 {
			w.bytes += w.growth(v)
			w.add(v, v.Len(), 0, flat(t.Elem()))
		}
	case reflect.Map:
		if !v.IsNil() && w.add(v, 0, mapBytes(v), flat(t.Key()) && flat(t.Elem())) {
			w.bytes += mapHeader
		}
	case reflect.Interface:
		if e := v.Elem(); e.IsValid() {
			if e.Kind() != reflect.Pointer && e.Kind() != reflect.Map {
				w.bytes += Alloc(int64(e.Type().Size()))
			}
			w.visit(e)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			w.visit(v.Field(i))
		}
	case reflect.Array:
		if !flat(t) {
			w.enter(v)
		}
	}
}

// enter visits what v contains.
func (w *walker) enter(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		w.visit(v.Elem())
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			w.visit(it.Key())
			w.visit(it.Value())
		}
	default:
		for i := range v.Len() {
			w.visit(v.Index(i))
		}
	}
}

const (
	mapHeader = 48
	maxInSlot = 128 // a larger key or element is allocated apart, and its slot holds a pointer
)

// mapBytes follows the runtime's layout: a power of two of slots, at least 8, filled to 7/8 at most.
func mapBytes(m reflect.Value) int64 {
	slots := int64(8)
	if n := m.Len(); n > 8 {
		slots = 1 << bits.Len(uint(n*8/7))
	}
	var slot, apart int64
	for _, t := range [...]reflect.Type{m.Type().Key(), m.Type().Elem()} {
		if bytes := int64(t.Size()); bytes <= maxInSlot {
			slot += bytes
		} else {
			slot, apart = slot+8, apart+Alloc(bytes)
		}
	}
	return slots*((slot+7)&^7+1) + int64(m.Len())*apart
}

// shared reports whether t is something that ordinary values point to without owning it. Other goroutines may be
// changing it, so it must not be read.
func shared(t reflect.Type) bool {
	return t == reflect.TypeFor[time.Location]() || t == reflect.TypeFor[sql.DB]() || t == reflect.TypeFor[sql.Tx]() ||
		strings.HasPrefix(t.PkgPath(), "google.golang.org/protobuf/internal/")
}

var flatStructs sync.Map // reflect.Type to bool

// flat reports whether values of t refer to nothing that is counted.
func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Interface:
		return false
	case reflect.Pointer:
		return shared(t.Elem())
	case reflect.Array:
		return flat(t.Elem())
	case reflect.Struct:
		if known, ok := flatStructs.Load(t); ok {
			return known.(bool)
		}
		all := true
		for i := range t.NumField() {
			all = all && flat(t.Field(i).Type)
		}
		flatStructs.Store(t, all)
		return all
	}
	return true
}
