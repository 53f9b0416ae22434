package inspect

import (
	"reflect"
	"sync"
)

// A guard says which fields of a struct may change under its own synchronization. Go does not record what a lock
// protects, so this follows convention, and errs on the side of not reading.
type guard int

const (
	guardsNothing    guard = iota
	guardsUnexported       // a channel, a sync.Once and the like are used by the struct's methods on its private state
	guardsAll              // a mutex may guard any field
)

// guardOf returns the guard of the struct type t. entered ends a cycle of embedded pointers.
func guardOf(t reflect.Type, entered map[reflect.Type]bool) guard {
	switch t.PkgPath() {
	case "sync", "sync/atomic", "context", "internal/poll":
		return guardsAll
	}
	if inProtobuf(t) {
		return guardsAll
	}
	if entered[t] {
		return guardsNothing
	}
	entered[t] = true
	defer delete(entered, t)
	g := guardsNothing
	for i := range t.NumField() {
		g = max(g, guardFrom(t.Field(i), entered))
	}
	return g
}

var locker = reflect.TypeFor[sync.Locker]()

// guardFrom returns what having the field f means for the fields beside it.
func guardFrom(f reflect.StructField, entered map[reflect.Type]bool) guard {
	t, indirect := f.Type, false
	for t.Kind() == reflect.Array && t.Len() > 0 {
		t = t.Elem()
	}
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t, indirect = t.Elem(), true
	}
	switch {
	case isLock(t):
		return guardsAll
	case t.Kind() == reflect.Chan, t.PkgPath() == "sync":
		return guardsUnexported
	case t.Kind() != reflect.Struct, t.PkgPath() == "sync/atomic", inProtobuf(t):
		return guardsNothing
	case indirect && !withinReach(f):
		return guardsNothing
	}
	g := guardOf(t, entered)
	if g == guardsUnexported && !f.Anonymous {
		return guardsNothing
	}
	return g
}

// isLock reports whether t is a lock and nothing more. That includes a user's own, such as a spin lock, but not the
// empty marker whose Lock method only tells go vet to report copies.
func isLock(t reflect.Type) bool {
	switch t {
	case reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[sync.Cond]():
		return true
	}
	if t.Kind() == reflect.Struct && t.NumField() != 1 {
		return false
	}
	return t.Size() > 0 && (t.Implements(locker) || reflect.PointerTo(t).Implements(locker))
}

// withinReach reports whether a struct might use the lock of the struct that its field f points to: that is an
// embedded part from the same package, or it is embedded for its lock.
func withinReach(f reflect.StructField) bool {
	return f.Anonymous && (!f.IsExported() || f.Type.Implements(locker))
}

// hasAtomic reports whether the struct type t has an atomic of its own, which may serve it as a lock.
func hasAtomic(t reflect.Type) bool {
	for i := range t.NumField() {
		if t.Field(i).Type.PkgPath() == "sync/atomic" {
			return true
		}
	}
	return false
}
