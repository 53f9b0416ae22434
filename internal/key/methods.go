package key

import (
	"database/sql/driver"
	"encoding"
	"reflect"
	"slices"
	"sync"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A method lets a part stand for a simpler one, such as the result of MarshalText.
//
// A struct may have the method only because it embeds a type that does. The method then cannot see the other fields,
// and values that differ in those would share a key. Package reflect does not say where a method was declared, so
// the results decide: a method is the struct's own if it answers differently from the embedded field's.
type method struct {
	of   reflect.Type // the interface
	call func(part any) (any, error)

	offered   sync.Map // from a type to whether it has the method
	embedders sync.Map // from a struct type to its *embedder
}

var (
	valuer = &method{
		of:   reflect.TypeFor[driver.Valuer](),
		call: func(part any) (any, error) { return part.(driver.Valuer).Value() },
	}
	textMarshaler = &method{
		of: reflect.TypeFor[encoding.TextMarshaler](),
		call: func(part any) (any, error) {
			text, err := part.(encoding.TextMarshaler).MarshalText()
			return string(text), err
		},
	}
)

// offeredBy reports whether t, or a pointer to it, has the method.
func (m *method) offeredBy(t reflect.Type) bool {
	if known, ok := m.offered.Load(t); ok {
		return known.(bool)
	}
	offered := t.Implements(m.of) || reflect.PointerTo(t).Implements(m.of)
	m.offered.Store(t, offered)
	return offered
}

// An embedder describes a struct type that has a method.
type embedder struct {
	sources []*inspect.Field // the embedded fields that the method may come from
	fields  int              // how many fields hold data
}

func (b *Builder) embedderOf(m *method, t reflect.Type) *embedder {
	if known, ok := m.embedders.Load(t); ok {
		return known.(*embedder)
	}
	e := new(embedder)
	fields := inspect.StructOf(t).Fields
	for i := range fields {
		f := &fields[i]
		isSource := f.Anonymous && m.offeredBy(f.Type)
		if isSource {
			e.sources = append(e.sources, f)
		}
		if isSource || f.Type.Size() > 0 {
			e.fields++
		}
	}
	// A nullable wrapper agrees with what it embeds for every valid value. Its zero value shows that the method is its own.
	if !b.inherits(m, reflect.New(t).Elem(), e.sources) {
		e.sources = nil
	}
	m.embedders.Store(t, e)
	return e
}

// seesAll reports whether the method m of v takes all of v's fields into account.
func (b *Builder) seesAll(m *method, v reflect.Value) bool {
	for range MaxDepth {
		if v.Kind() == reflect.Interface {
			return false // what it holds is encoded as a part of its own
		}
		v = reflect.Indirect(v)
		if v.Kind() != reflect.Struct {
			return true
		}
		e := b.embedderOf(m, v.Type())
		if len(e.sources) == 0 {
			return true
		}
		v = inspect.Addressable(v)
		if e.fields > 1 {
			return !b.inherits(m, v, e.sources)
		}
		v = e.sources[0].Of(v)
	}
	return false
}

// inherits reports whether the method m of the addressable struct v answers as that of an embedded field does.
func (b *Builder) inherits(m *method, v reflect.Value, embedded []*inspect.Field) bool {
	return slices.ContainsFunc(embedded, func(f *inspect.Field) bool {
		return b.answer(m, v) == b.answer(m, f.Of(v))
	})
}

// answer returns the result of calling m on the addressable value v, in a form that can be compared. It is the zero
// key if the call fails or panics, as it may on a nil pointer.
func (b *Builder) answer(m *method, v reflect.Value) (k Key) {
	defer func() { _ = recover() }()
	if !v.Type().Implements(m.of) {
		v = v.Addr()
	}
	result, err := m.call(v.Interface())
	if err != nil {
		return Key{}
	}
	b.SetParts(&k, []any{result})
	return k.Address()
}
