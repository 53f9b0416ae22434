package clone

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// isCopied reports whether a pointer, slice or map that any caller can reach is copied. Otherwise it is shared.
func isCopied(t reflect.Type, inField bool) bool {
	elem := t.Elem()
	switch {
	case t.Kind() == reflect.Map:
		return true
	case !isMovable(elem):
		return false
	case t.Kind() == reflect.Slice:
		return true
	case elem.Size() == 0, t.Implements(errorType):
		return false // such pointers are compared with ==
	case elem.Kind() == reflect.Struct && !hasVisibleField(elem) && !inspect.IsTime(elem):
		return false // only its own package knows what a copy would mean
	default:
		return !inField || isPlain(elem, map[reflect.Type]bool{})
	}
}

// isPlain reports whether t has no map, channel, function or interface in it. A pointer in it is judged by itself.
func isPlain(t reflect.Type, entered map[reflect.Type]bool) bool {
	if entered[t] || t.Size() == 0 {
		return true
	}
	entered[t] = true
	switch t.Kind() {
	case reflect.Map, reflect.Chan, reflect.Func, reflect.Interface:
		return false
	case reflect.Slice, reflect.Array:
		return isPlain(t.Elem(), entered)
	case reflect.Struct:
		return allFields(t, func(f inspect.Field) bool { return isPlain(f.Type, entered) })
	}
	return true
}

// isMovable reports whether a copy of a t is as good as the original. It is not if t has a lock or an atomic, or is a
// handle that a finalizer may close.
func isMovable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Uintptr, reflect.UnsafePointer:
		return false
	case reflect.Pointer:
		return !isFromC(t.Elem())
	case reflect.Array:
		return t.Len() == 0 || isMovable(t.Elem())
	case reflect.Struct:
		return t != locationType && allFields(t, func(f inspect.Field) bool { return !f.Guarded && isMovable(f.Type) })
	}
	return true
}

// isVisible reports whether other packages can reach f, or some of its fields.
func isVisible(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.IsExported() || f.Anonymous && t.Kind() == reflect.Struct && hasVisibleField(t)
}

func hasVisibleField(t reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

var (
	errorType    = reflect.TypeFor[error]()
	locationType = reflect.TypeFor[time.Location]()
)

// isNeverFollowed reports whether a pointer to a t is neither copied nor measured.
func isNeverFollowed(t reflect.Type) bool { return t == locationType || isFromC(t) }

// isFromC reports whether t is declared in C, whose memory may have been freed.
func isFromC(t reflect.Type) bool { return strings.HasPrefix(t.Name(), "_Ctype_") }

func hasNoPointers(t reflect.Type) bool {
	switch zero := reflect.Zero(t); t.Kind() {
	case reflect.Array:
		return hasNoPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !hasNoPointers(t.Field(i).Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() == reflect.Bool || zero.CanInt() || zero.CanUint() || zero.CanFloat() || zero.CanComplex()
	}
}

func allFields(t reflect.Type, test func(inspect.Field) bool) bool {
	return !slices.ContainsFunc(inspect.StructOf(t).Fields, func(f inspect.Field) bool { return !test(f) })
}
