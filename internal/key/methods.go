package key

import (
	"database/sql/driver"
	"encoding"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"github.com/gencache/gencache/internal/value/compare"
	"github.com/gencache/gencache/internal/value/inspect"
)

// A method lets a part stand for a simpler one, such as the result of MarshalText.
//
// A struct may have the method only because it embeds a type that does. The method then cannot see the other fields,
// and values that differ in those must not share a key.
type method struct {
	of reflect.Type // the interface
	// find looks the method up. Its name is a constant there, or the linker would keep every method of every type.
	find func(reflect.Type) (reflect.Method, bool)

	coverage sync.Map // from a type to its coverage
}

var (
	valuer = &method{
		of:   reflect.TypeFor[driver.Valuer](),
		find: func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("Value") },
	}
	textMarshaler = &method{
		of:   reflect.TypeFor[encoding.TextMarshaler](),
		find: func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("MarshalText") },
	}
)

// coverage says how much of a type's value a method sees.
type coverage uint8

const (
	noMethod coverage = iota
	someFields
	allFields
)

// covers returns the coverage of t by the method, which t or a pointer to it may have.
func (m *method) covers(t reflect.Type) coverage {
	if known, ok := m.coverage.Load(t); ok {
		return known.(coverage)
	}
	c := noMethod
	if m.offeredBy(t) {
		c = someFields
		if m.seesAll(indirect(t), 0) {
			c = allFields
		}
	}
	m.coverage.Store(t, c)
	return c
}

func (m *method) offeredBy(t reflect.Type) bool {
	return t.Implements(m.of) || reflect.PointerTo(t).Implements(m.of)
}

func (m *method) seesAll(t reflect.Type, depth int) bool {
	if t.Kind() != reflect.Struct {
		return t.Kind() != reflect.Interface // what an embedded interface holds is encoded as a part of its own
	}
	var embedded reflect.Type
	others := 0
	for _, f := range inspect.StructOf(t).Fields {
		if embedded == nil && f.Anonymous && m.offeredBy(f.Type) {
			embedded = indirect(f.Type)
		} else if f.Type.Size() > 0 {
			others++
		}
	}
	if embedded == nil || m.declaredOn(t) || m.declaredOn(reflect.PointerTo(t)) {
		return true
	}
	return others == 0 && depth < MaxDepth && m.seesAll(embedded, depth+1)
}

// declaredOn reports whether the method is written on t itself. Package reflect does not say, and its results cannot
// tell a promoted method from one that calls the embedded field's on purpose. But only a written method has a source
// file. In doubt the answer is no, which is safe: all fields then count.
func (m *method) declaredOn(t reflect.Type) bool {
	found, ok := m.find(t)
	if !ok {
		return false
	}
	frame, _ := runtime.CallersFrames([]uintptr{found.Func.Pointer() + 1}).Next()
	isInlined := frame.Func == nil // the file is then that of a function which the method calls
	return !isInlined && strings.HasSuffix(frame.File, ".go")
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// readsBack reports whether text gives the value at pointer again. Otherwise the text may hide something, as that of a
// redacted token does.
func readsBack(pointer reflect.Value, text []byte) bool {
	t := pointer.Type().Elem()
	switch t.PkgPath() {
	case "math/big", "net/netip", "regexp", "log/slog":
		return true
	}
	read := reflect.New(t).Interface()
	u, ok := read.(encoding.TextUnmarshaler)
	if !ok {
		return false
	}
	defer func() { _ = recover() }() // the method of a nil embedded pointer panics, which counts as no
	if u.UnmarshalText(text) != nil {
		return false
	}
	_, differ := compare.Diff(pointer.Interface(), read)
	return !differ
}
