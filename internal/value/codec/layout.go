package codec

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A form is one way in which the exact codec writes a value. Its text is part of the hash of a type.
type form string

const (
	formBool      form = "bool"
	formInt       form = "int"
	formUint      form = "uint"
	formFloat     form = "float"
	formComplex   form = "complex"
	formString    form = "string"
	formBytes     form = "bytes"
	formTime      form = "time"
	formLocation  form = "location"
	formAddress   form = "address"
	formStruct    form = "struct"
	formArray     form = "array"
	formPointer   form = "pointer"
	formSlice     form = "slice"
	formMap       form = "map"
	formInterface form = "interface"
	formHandle    form = "handle" // means something only in this process, so it must be zero
	formLive      form = "live"   // has a lock or the like, so it cannot even be read
)

func formOf(t reflect.Type) form {
	switch zero := reflect.Zero(t); {
	case inspect.IsTime(t):
		return formTime
	case t == reflect.TypeFor[*time.Location]():
		return formLocation
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[netip.Addr]()):
		return formAddress // it tells IPv4 from IPv6 by the identity of a pointer
	case t.Kind() == reflect.Uintptr:
		return formHandle
	case zero.CanInt():
		return formInt
	case zero.CanUint():
		return formUint
	case zero.CanFloat():
		return formFloat
	case zero.CanComplex():
		return formComplex
	}
	switch t.Kind() {
	case reflect.Bool:
		return formBool
	case reflect.String:
		return formString
	case reflect.Array:
		return formArray
	case reflect.Pointer:
		return formPointer
	case reflect.Map:
		return formMap
	case reflect.Interface:
		return formInterface
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return formBytes
		}
		return formSlice
	case reflect.Struct:
		return formOfStruct(t)
	}
	return formHandle
}

func formOfStruct(t reflect.Type) form {
	switch t.PkgPath() {
	case "reflect", "runtime", "unique", "weak":
		return formHandle
	}
	if t == reflect.TypeFor[time.Location]() {
		return formLive
	}
	for _, f := range inspect.StructOf(t).Fields {
		if f.Guarded {
			return formLive
		}
	}
	return formStruct
}

// A layout says how the exact codec writes the values of one type.
type layout struct {
	t         reflect.Type
	form      form
	key, elem *layout
	fields    []fieldLayout
}

type fieldLayout struct {
	*inspect.Field
	layout *layout
}

// leastBytes is the fewest bytes that a value takes, without what it refers to. It is never 0.
func (l *layout) leastBytes() int {
	n := 0
	for _, f := range l.fields {
		n += f.layout.leastBytes()
	}
	if l.form == formArray {
		n = l.t.Len() * l.elem.leastBytes()
	}
	return max(n, 1)
}

// A planner makes the layout of a type, and describes it on the way. Like a shape, the description has the names of
// fields and not those of types.
type planner struct {
	layouts     map[reflect.Type]*layout
	numbers     map[*layout]int
	description strings.Builder
}

func (p *planner) layoutOf(t reflect.Type) *layout {
	if p.layouts == nil {
		p.layouts = map[reflect.Type]*layout{}
		p.numbers = map[*layout]int{}
	}
	if l, ok := p.layouts[t]; ok {
		fmt.Fprintf(&p.description, "#%d", p.numbers[l])
		return l
	}
	l := &layout{t: t, form: formOf(t)}
	fmt.Fprintf(&p.description, "%s %s(", l.form, t.Kind())
	switch l.form {
	case formStruct, formArray, formPointer, formSlice, formMap:
		p.layouts[t] = l
		p.numbers[l] = len(p.numbers)
		p.addParts(l)
	}
	p.description.WriteString(")")
	return l
}

func (p *planner) addParts(l *layout) {
	switch l.form {
	case formStruct:
		fields := inspect.StructOf(l.t).Fields
		for i := range fields {
			p.description.WriteString(fields[i].Name + " ")
			l.fields = append(l.fields, fieldLayout{&fields[i], p.layoutOf(fields[i].Type)})
		}
		return
	case formArray:
		fmt.Fprintf(&p.description, "%d ", l.t.Len())
	case formMap:
		l.key = p.layoutOf(l.t.Key())
	}
	l.elem = p.layoutOf(l.t.Elem())
}

// dynamicLayouts lists the types that an interface may hold. A reader could not build any other from its name. The
// position of each is stored, so new ones go at the end.
var dynamicLayouts = sync.OnceValue(func() (layouts []*layout) {
	var p planner
	for _, v := range []any{
		false, "", 0.0, 0, int64(0), []any(nil), map[string]any(nil), time.Time{}, []byte(nil),
		int8(0), int16(0), int32(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0),
		complex64(0), complex128(0), time.Duration(0), json.Number(""), json.RawMessage(nil), [16]byte{},
		[]string(nil), []int(nil), []int64(nil), []float64(nil), []bool(nil), []map[string]any(nil),
		map[string]string(nil), map[string]int(nil), map[string]bool(nil), map[any]any(nil),
	} {
		layouts = append(layouts, p.layoutOf(reflect.TypeOf(v)))
	}
	return layouts
})
