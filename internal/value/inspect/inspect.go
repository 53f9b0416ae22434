// Package inspect holds what every walk through a user's value needs: which fields of a struct are data, which of
// them another goroutine may be changing, and how to read the unexported ones.
//
// Keys, codecs, sizing and comparing all use it, so they agree on what belongs to a value.
package inspect

import (
	"reflect"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// A Struct describes a struct type.
type Struct struct {
	// Fields are those that hold data. Blank fields and the bookkeeping of generated protobuf messages are left out.
	Fields []Field
	// Live says that the struct has a lock, a channel or the like, or is one. It is then part of a running program
	// more than it is data, and means nothing to another process.
	Live bool
	// Locked says that every field is guarded.
	Locked bool
	// Message says that it is a generated protobuf message.
	Message bool
}

// A Field is a field of a struct.
type Field struct {
	reflect.StructField
	// Guarded says that another goroutine may be changing the field, so that it must not be read.
	Guarded bool
}

var structs sync.Map // reflect.Type to *Struct

// StructOf describes the struct type t.
func StructOf(t reflect.Type) *Struct {
	if known, ok := structs.Load(t); ok {
		return known.(*Struct)
	}
	guard := guardOf(t, map[reflect.Type]bool{})
	s := &Struct{Live: guard != guardsNothing, Locked: guard == guardsAll}
	s.Message = t.NumField() > 0 && inProtobuf(t.Field(0).Type)
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Name == "_" || s.Message && (f.Name == "state" || f.Name == "sizeCache") {
			continue
		}
		// An atomic is usually a mere counter. It is taken to guard only a map, since a race there ends the process.
		private := s.Live || f.Type.Kind() == reflect.Map && hasAtomic(t)
		s.Fields = append(s.Fields, Field{f, s.Locked || private && !f.IsExported()})
	}
	structs.Store(t, s)
	return s
}

func inProtobuf(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "google.golang.org/protobuf/internal/")
}

// Of returns the field of the addressable struct v. The result can be read and set even if the field is unexported.
func (f *Field) Of(v reflect.Value) reflect.Value {
	if f.IsExported() {
		return v.Field(f.Index[0])
	}
	return reflect.NewAt(f.Type, unsafe.Add(Address(v), f.Offset)).Elem()
}

// Address returns where the addressable value v is.
func Address(v reflect.Value) unsafe.Pointer {
	return unsafe.Pointer(v.UnsafeAddr())
}

// As returns the addressable value v as a T, which must be its type or have the same underlying type.
func As[T any](v reflect.Value) *T { return (*T)(Address(v)) }

// Addressable returns v, or a copy of it if v is a struct or an array without an address, as the contents of a map
// or an interface are.
func Addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() || v.Kind() != reflect.Struct && v.Kind() != reflect.Array {
		return v
	}
	return Copy(v)
}

// Copy returns an addressable, shallow copy of v.
func Copy(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// A Reference identifies what a pointer, a map or a slice refers to.
type Reference struct {
	at     unsafe.Pointer
	length int
	of     reflect.Type
}

// ReferenceOf returns what v refers to. A walk that remembers these ends on a cyclic value.
func ReferenceOf(v reflect.Value) Reference {
	r := Reference{at: v.UnsafePointer(), of: v.Type()}
	if v.Kind() == reflect.Slice {
		r.length = v.Len()
	}
	return r
}

var timeType = reflect.TypeFor[time.Time]()

// IsTime reports whether t is time.Time, or is defined as one.
func IsTime(t reflect.Type) bool {
	return t == timeType || t.Kind() == reflect.Struct && t.Size() == timeType.Size() && t.ConvertibleTo(timeType)
}

// HasFixedZone reports whether the offset of t's location never changes.
func HasFixedZone(t time.Time) bool {
	start, end := t.ZoneBounds()
	return start.IsZero() && end.IsZero()
}

// A Zone tells locations apart. A name alone does not: fixed zones may share one, and "Local" depends on the process.
type Zone struct {
	Name          string
	January, July int // the offsets on the first of these months in 2025, in seconds
}

// ZoneOf describes l. It is part of the stored format of keys.
func ZoneOf(l *time.Location) Zone {
	offset := func(month time.Month) int {
		_, seconds := time.Date(2025, month, 1, 0, 0, 0, 0, time.UTC).In(l).Zone()
		return seconds
	}
	return Zone{l.String(), offset(time.January), offset(time.July)}
}
