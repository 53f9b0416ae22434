package codec

import (
	"encoding/binary"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A pointer, a slice or a map starts with one of these. From refFirst on, it is one that was written before.
const (
	refNil = iota
	refNew
	refFirst
)

// An encoder writes one value for the exact codec. Its methods report success.
type encoder struct {
	out     []byte
	written map[inspect.Reference]int // the pointers, slices and maps, numbered in order

	why   string   // the value is refused
	steps []string // the path to the refused part, from the inside out
}

func (e *encoder) refuse(why string) bool {
	e.why = why
	return false
}

// failedAt adds a step to the path of the refused part, and returns false.
func (e *encoder) failedAt(step string) bool {
	e.steps = append(e.steps, step)
	return false
}

func (e *encoder) uint(n uint64) { e.out = binary.AppendUvarint(e.out, n) }
func (e *encoder) int(n int64)   { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) float(f float64) { e.out = binary.BigEndian.AppendUint64(e.out, math.Float64bits(f)) }

func (e *encoder) text(s string) {
	e.uint(uint64(len(s)))
	e.out = append(e.out, s...)
}

func (e *encoder) bool(b bool) {
	if b {
		e.uint(1)
	} else {
		e.uint(0)
	}
}

// value writes v, which is addressable.
func (e *encoder) value(l *layout, v reflect.Value, depth int) bool {
	switch l.form {
	case formBool:
		e.bool(v.Bool())
	case formInt:
		e.int(v.Int())
	case formUint:
		e.uint(v.Uint())
	case formFloat:
		e.float(v.Float())
	case formComplex:
		e.float(real(v.Complex()))
		e.float(imag(v.Complex()))
	case formString:
		e.text(v.String())
	case formBytes:
		e.bool(!v.IsNil())
		if !v.IsNil() {
			e.uint(uint64(v.Len()))
			e.out = append(e.out, v.Bytes()...)
		}
	case formAddress:
		b, _ := inspect.As[netip.Addr](v).MarshalBinary() // it never fails
		e.text(string(b))
	case formTime:
		return e.time(*inspect.As[time.Time](v))
	case formLocation:
		e.bool(!v.IsNil())
		return v.IsNil() || e.zone(zoneProbe.In(*inspect.As[*time.Location](v)))
	case formStruct, formArray:
		return e.contents(l, v, depth)
	case formPointer, formSlice, formMap:
		return e.reference(l, v, depth+1)
	case formInterface:
		return e.dynamic(v, depth+1)
	case formHandle:
		e.uint(0)
		return v.IsZero() || e.refuse("is a "+l.t.String()+", which cannot leave the process")
	default:
		return e.refuse("is a " + l.t.String() + ", whose lock or channel cannot leave the process")
	}
	return true
}

// contents writes the fields or the elements of v.
func (e *encoder) contents(l *layout, v reflect.Value, depth int) bool {
	start := len(e.out)
	for _, f := range l.fields {
		if !e.value(f.layout, f.Of(v), depth) {
			return e.failedAt("." + f.Name)
		}
	}
	if l.elem != nil {
		for i := range v.Len() {
			if !e.value(l.elem, v.Index(i), depth) {
				return e.failedAt("[i]")
			}
		}
	}
	if len(e.out) == start && l.form != formSlice {
		e.uint(0) // every value takes a byte, so the length of the input bounds what a decoder allocates
	}
	return true
}

func (e *encoder) reference(l *layout, v reflect.Value, depth int) bool {
	if v.IsNil() {
		e.uint(refNil)
		return true
	}
	r := inspect.ReferenceOf(v)
	if n, ok := e.written[r]; ok {
		e.uint(uint64(refFirst + n))
		return true
	}
	if depth > maxDepth {
		return e.refuse("is nested more than 10,000 deep")
	}
	if e.written == nil {
		e.written = map[inspect.Reference]int{}
	}
	e.written[r] = len(e.written)
	e.uint(refNew)
	if l.form == formPointer {
		return e.value(l.elem, v.Elem(), depth)
	}
	e.uint(uint64(v.Len()))
	if l.form == formSlice {
		return e.contents(l, v, depth)
	}
	key, elem := reflect.New(l.key.t).Elem(), reflect.New(l.elem.t).Elem()
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		if !e.value(l.key, key, depth) || !e.value(l.elem, elem, depth) {
			return e.failedAt("[key]")
		}
	}
	return true
}

// dynamic writes what the interface v holds.
func (e *encoder) dynamic(v reflect.Value, depth int) bool {
	if v.IsNil() {
		e.uint(0)
		return true
	}
	layouts := dynamicLayouts()
	held := v.Elem().Type()
	i := slices.IndexFunc(layouts, func(l *layout) bool { return l.t == held })
	if i < 0 {
		return e.refuse("is an interface that holds a " + held.String() + ", which another process could not rebuild")
	}
	e.uint(uint64(i + 1))
	return e.value(layouts[i], inspect.Copy(v.Elem()), depth)
}
