package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"reflect"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A decoder reads what an encoder wrote. After its first error it has no input left, so every read gives zero.
type decoder struct {
	in  []byte
	err error
	// unclaimed is how much of the input no allocated object needs yet. It stops a damaged length from allocating
	// more than the input could fill.
	unclaimed int
	made      []reflect.Value // the pointers, slices and maps, in order
}

func (d *decoder) fail(err error) {
	d.in = nil
	d.err = cmp.Or(d.err, err)
}

// check fails the decoder unless ok. It reports whether the decoder is still without an error.
func (d *decoder) check(ok bool) bool {
	if !ok {
		d.fail(errDamaged)
	}
	return d.err == nil
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.in)
	if !d.check(size > 0) {
		return 0
	}
	d.in = d.in[size:]
	return n
}

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.in)
	if !d.check(size > 0) {
		return 0
	}
	d.in = d.in[size:]
	return n
}

func (d *decoder) bool() bool {
	n := d.uint()
	return d.check(n <= 1) && n == 1
}

func (d *decoder) take(n uint64) []byte {
	if !d.check(n <= uint64(len(d.in))) {
		return nil
	}
	b := d.in[:n]
	d.in = d.in[n:]
	return b
}

func (d *decoder) text() []byte { return d.take(d.uint()) }

func (d *decoder) float() float64 {
	if b := d.take(8); d.err == nil {
		return math.Float64frombits(binary.BigEndian.Uint64(b))
	}
	return 0
}

// claim reports whether the input can hold n more objects of at least the given size.
func (d *decoder) claim(n uint64, leastBytes int) bool {
	if !d.check(n <= uint64(d.unclaimed/leastBytes)) {
		return false
	}
	d.unclaimed -= int(n) * leastBytes
	return true
}

// value reads into v, which is settable and zero.
func (d *decoder) value(l *layout, v reflect.Value, depth int) {
	switch l.form {
	case formBool:
		v.SetBool(d.bool())
	case formInt:
		if n := d.int(); d.check(!v.OverflowInt(n)) {
			v.SetInt(n)
		}
	case formUint:
		if n := d.uint(); d.check(!v.OverflowUint(n)) {
			v.SetUint(n)
		}
	case formFloat:
		v.SetFloat(d.float())
	case formComplex:
		v.SetComplex(complex(d.float(), d.float()))
	case formString:
		v.SetString(string(d.text()))
	case formBytes:
		if d.bool() {
			v.SetBytes(bytes.Clone(d.text()))
		}
	case formAddress:
		d.check(inspect.As[netip.Addr](v).UnmarshalBinary(d.text()) == nil)
	case formTime:
		*inspect.As[time.Time](v) = d.time()
	case formLocation:
		if d.bool() {
			*inspect.As[*time.Location](v) = d.zone(zoneProbe)
		}
	case formStruct, formArray:
		d.contents(l, v, depth)
	case formPointer, formSlice, formMap:
		d.reference(l, v, depth+1)
	case formInterface:
		d.dynamic(v, depth+1)
	default:
		d.check(l.form == formHandle && d.uint() == 0)
	}
}

func (d *decoder) contents(l *layout, v reflect.Value, depth int) {
	before := len(d.in)
	for _, f := range l.fields {
		d.value(f.layout, f.Of(v), depth)
	}
	for i := 0; l.elem != nil && d.err == nil && i < v.Len(); i++ {
		d.value(l.elem, v.Index(i), depth)
	}
	if len(d.in) == before && l.form != formSlice {
		d.check(d.uint() == 0)
	}
}

func (d *decoder) reference(l *layout, v reflect.Value, depth int) {
	switch ref := d.uint(); {
	case ref == refNil:
	case ref >= refFirst:
		if n := ref - refFirst; d.check(n < uint64(len(d.made)) && d.made[n].Type() == l.t) {
			v.Set(d.made[n])
		}
	case !d.check(depth <= maxDepth):
	case l.form == formPointer:
		if d.claim(1, l.elem.leastBytes()) {
			d.value(l.elem, d.set(v, reflect.New(l.elem.t)).Elem(), depth)
		}
	case l.form == formSlice:
		if n := d.uint(); d.claim(n, l.elem.leastBytes()) {
			d.contents(l, d.set(v, reflect.MakeSlice(l.t, int(n), int(n))), depth)
		}
	default:
		if n := d.uint(); d.claim(n, l.key.leastBytes()+l.elem.leastBytes()) {
			d.entries(l, d.set(v, reflect.MakeMapWithSize(l.t, int(n))), int(n), depth)
		}
	}
}

// set makes v refer to a new object, and numbers that before it is filled, since it may refer to itself.
func (d *decoder) set(v, made reflect.Value) reflect.Value {
	made = made.Convert(v.Type())
	v.Set(made)
	d.made = append(d.made, made)
	return made
}

func (d *decoder) entries(l *layout, m reflect.Value, n, depth int) {
	key, elem := reflect.New(l.key.t).Elem(), reflect.New(l.elem.t).Elem()
	for range n {
		key.SetZero()
		elem.SetZero()
		d.value(l.key, key, depth)
		d.value(l.elem, elem, depth)
		if !d.check(key.Comparable()) {
			return
		}
		m.SetMapIndex(key, elem)
	}
	d.check(m.Len() == n)
}

func (d *decoder) dynamic(v reflect.Value, depth int) {
	layouts := dynamicLayouts()
	if n := d.uint(); n > 0 && d.check(n <= uint64(len(layouts)) && layouts[n-1].t.Implements(v.Type())) {
		held := reflect.New(layouts[n-1].t).Elem()
		d.value(layouts[n-1], held, depth)
		v.Set(held)
	}
}
