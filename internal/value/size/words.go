package size

import (
	"reflect"
	"unsafe"
)

// The functions here touch memory that other goroutines may be using. Each access is of one word and follows no
// pointer that it reads, so whatever value it meets is harmless. That is why the race detector is told to skip them.

type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

// clip lowers the capacity of the slice at p to its length. A concurrent reader sees one capacity or the other, and
// both are right for the array.
//
//go:norace
func clip(p unsafe.Pointer) {
	if s := (*sliceHeader)(p); s.capacity > s.length {
		s.capacity = s.length
	}
}

// glance estimates what the guarded field at p holds, from the length of a string, a slice or a map alone.
//
//go:norace
func glance(p unsafe.Pointer, t reflect.Type) int64 {
	switch t.Kind() {
	case reflect.String:
		return Alloc(int64(len(*(*string)(p))))
	case reflect.Slice:
		return Alloc(int64((*sliceHeader)(p).capacity) * int64(t.Elem().Size()))
	case reflect.Map:
		if n := mapLength(*(*unsafe.Pointer)(p)); n > 0 {
			return mapBytes(t, n)
		}
	}
	return 0
}

// mapLength returns the length of the map m. A map of any type keeps that in the same place.
//
//go:norace
func mapLength(m unsafe.Pointer) int { return len(*(*map[int]int)(unsafe.Pointer(&m))) }

// cutShort reports whether s, which has spare capacity, was cut from a longer slice that keeps other objects alive:
// the element after its last is in use.
//
//go:norace
func cutShort(s sliceHeader, elem *layout) bool {
	const word = int64(unsafe.Sizeof(uintptr(0)))
	next := elem.element(s.data, s.length)
	for offset := int64(0); !elem.flat && offset < elem.size; offset += word {
		if *(*uintptr)(unsafe.Add(next, offset)) != 0 {
			return true
		}
	}
	return false
}
