package codec

import (
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// A plainTest recognizes the values of one type that are known to survive JSON, which is far cheaper than decoding
// them again. It may fail a value that would survive, but never passes one that would not.
type plainTest struct{ passes func(reflect.Value) bool }

func always(reflect.Value) bool { return true }
func never(reflect.Value) bool  { return false }

// plainTests has the tests that are built or being built, which lets a type refer to itself.
type plainTests map[reflect.Type]*plainTest

func (tests plainTests) of(t reflect.Type) *plainTest {
	if tests[t] == nil {
		test := new(plainTest)
		tests[t] = test
		test.passes = tests.build(t)
	}
	return tests[t]
}

func (tests plainTests) build(t reflect.Type) func(reflect.Value) bool {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return plainTime
	case hasOwnEncoding(t), t == reflect.TypeFor[json.Number]():
		return never
	case t.Kind() == reflect.Bool, zero.CanInt(), zero.CanUint():
		return always
	case zero.CanFloat():
		return func(v reflect.Value) bool { return v.Float() != 0 || !math.Signbit(v.Float()) }
	}
	switch t.Kind() {
	case reflect.String:
		return func(v reflect.Value) bool { return utf8.ValidString(v.String()) }
	case reflect.Pointer:
		elem := tests.of(t.Elem())
		// A pointer to nil is written as null, like a nil pointer.
		return func(v reflect.Value) bool { return v.IsNil() || !isNil(v.Elem()) && elem.passes(v.Elem()) }
	case reflect.Slice, reflect.Array:
		return tests.list(t)
	case reflect.Map:
		return tests.pairs(t)
	case reflect.Struct:
		return tests.fields(t)
	}
	return never
}

// hasOwnEncoding is encodesItself with the methods that package json calls only under GOEXPERIMENT=jsonv2. Their
// types do not exist in other builds, so they are found by name.
func hasOwnEncoding(t reflect.Type) bool {
	_, writes := reflect.PointerTo(t).MethodByName("MarshalJSONTo")
	_, reads := reflect.PointerTo(t).MethodByName("UnmarshalJSONFrom")
	return writes || reads || encodesItself(t) || has(t, reflect.TypeFor[encoding.TextAppender]())
}

func plainTime(v reflect.Value) bool {
	t, _ := reflect.TypeAssert[time.Time](v)
	_, offset := t.Zone()
	return t.Location() == time.UTC || t.Location() == time.Local && offset%60 == 0
}

func isNil(v reflect.Value) bool {
	return (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil()
}

func (tests plainTests) list(t reflect.Type) func(reflect.Value) bool {
	if t.Elem() == reflect.TypeFor[byte]() {
		return always
	}
	elem := tests.of(t.Elem())
	return func(v reflect.Value) bool {
		for i := range v.Len() {
			if !elem.passes(v.Index(i)) {
				return false
			}
		}
		return true
	}
}

func (tests plainTests) pairs(t reflect.Type) func(reflect.Value) bool {
	if hasOwnEncoding(t.Key()) {
		return never // two keys might have one text
	}
	key, elem := tests.of(t.Key()), tests.of(t.Elem())
	return func(v reflect.Value) bool {
		for it := v.MapRange(); it.Next(); {
			if !key.passes(it.Key()) || !elem.passes(it.Value()) {
				return false
			}
		}
		return true
	}
}

var plainTag = regexp.MustCompile(`^[\w-]*(,omitempty)?$`)

func (tests plainTests) fields(t reflect.Type) func(reflect.Value) bool {
	fields := make([]func(reflect.Value) bool, t.NumField())
	for i := range fields {
		fields[i] = tests.field(t.Field(i))
	}
	return func(v reflect.Value) bool {
		for i, passes := range fields {
			if !passes(v.Field(i)) {
				return false
			}
		}
		return true
	}
}

func (tests plainTests) field(f reflect.StructField) func(reflect.Value) bool {
	tag, kind := f.Tag.Get("json"), f.Type.Kind()
	switch {
	case f.Name == "_":
		return always
	case !plainTag.MatchString(tag), f.Anonymous && hasOwnEncoding(f.Type):
		return never
	case f.Anonymous && kind == reflect.Pointer:
		return reflect.Value.IsNil // if none of its fields is written, it comes back nil
	}
	test := tests.of(f.Type)
	if strings.HasSuffix(tag, ",omitempty") && (kind == reflect.Slice || kind == reflect.Map) {
		return func(v reflect.Value) bool { return v.IsNil() || v.Len() > 0 && test.passes(v) }
	}
	return func(v reflect.Value) bool { return test.passes(v) }
}
