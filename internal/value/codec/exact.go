package codec

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// An exact payload is a version, a hash of the type, the value, and a checksum (docs/formats.md).
const (
	exactVersion = 1
	headerBytes  = 1 + 8
	sumBytes     = 8
)

// maxDepth bounds the nesting of pointers, slices, maps and interfaces, and with it the stack.
const maxDepth = 10_000

var (
	errDamaged   = errors.New("the data is damaged, or was not written by ExactCodec")
	errOtherType = errors.New("the data was written from a type with other fields")
)

// Exact returns the codec that copies a value field by field, and calls none of its methods.
func Exact[V any]() Codec[V] { return exact[V]{newExactType(reflect.TypeFor[V]())} }

type exact[V any] struct{ of *exactType }

func (c exact[V]) Marshal(v V) ([]byte, error) { return c.of.marshal(reflect.ValueOf(&v).Elem()) }

func (c exact[V]) Unmarshal(b []byte) (V, error) {
	var v, zero V
	if err := c.of.unmarshal(b, reflect.ValueOf(&v).Elem()); err != nil {
		return zero, err
	}
	return v, nil
}

// An exactType encodes the values of one type.
type exactType struct {
	layout *layout
	hash   uint64
}

func newExactType(t reflect.Type) *exactType {
	var p planner
	l := p.layoutOf(t)
	return &exactType{l, xxhash.Sum64String(p.description.String())}
}

// marshal encodes the addressable value v.
func (x *exactType) marshal(v reflect.Value) ([]byte, error) {
	e := encoder{out: binary.BigEndian.AppendUint64(append(make([]byte, 0, 256), exactVersion), x.hash)}
	if !e.value(x.layout, v, 0) {
		slices.Reverse(e.steps)
		return nil, refuseValue(v.Type(), strings.Join(e.steps, ""), e.why)
	}
	return binary.BigEndian.AppendUint64(e.out, xxhash.Sum64(e.out)), nil
}

// unmarshal decodes b into v, which is settable and zero.
func (x *exactType) unmarshal(b []byte, v reflect.Value) error {
	end := len(b) - sumBytes
	if end < headerBytes || b[0] != exactVersion || binary.BigEndian.Uint64(b[end:]) != xxhash.Sum64(b[:end]) {
		return errDamaged
	}
	if binary.BigEndian.Uint64(b[1:]) != x.hash {
		return errOtherType
	}
	d := decoder{in: b[headerBytes:end], unclaimed: end - headerBytes}
	d.value(x.layout, v, 0)
	if len(d.in) > 0 {
		d.fail(errDamaged)
	}
	return d.err
}
