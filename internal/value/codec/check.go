package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

var (
	jsonOut = reflect.TypeFor[json.Marshaler]()
	jsonIn  = reflect.TypeFor[json.Unmarshaler]()
	textOut = reflect.TypeFor[encoding.TextMarshaler]()
	textIn  = reflect.TypeFor[encoding.TextUnmarshaler]()
)

func has(t, methods reflect.Type) bool { return reflect.PointerTo(t).Implements(methods) }

// encodesItself reports whether JSON leaves t to its own methods.
func encodesItself(t reflect.Type) bool { return has(t, jsonOut) || has(t, textOut) }

// checker finds what would not survive JSON. It holds the types that it has entered.
type checker map[visit]bool

type visit struct {
	reflect.Type
	addressable bool // JSON calls methods on the pointer only where it can take one
}

const useExact = "; set Options.Codec to gencache.ExactCodec, or to a codec of your own"

func refuse(path, why string) error {
	return &FieldError{Path: path, Why: why + ", so the default codec would change it" + useExact}
}

func (c checker) check(t reflect.Type, path string, addressable bool) error {
	if c[visit{t, addressable}] {
		return nil
	}
	c[visit{t, addressable}] = true
	if encodesItself(t) {
		return checkMethods(t, path, addressable)
	}
	if has(t, jsonIn) || has(t, textIn) {
		return refuse(path, "can unmarshal itself but not marshal itself")
	}
	switch t.Kind() {
	case reflect.Interface:
		return refuse(path, "is an interface")
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return refuse(path, "is a "+t.Kind().String())
	case reflect.Pointer, reflect.Slice:
		return c.check(t.Elem(), path, true)
	case reflect.Array:
		return c.check(t.Elem(), path, addressable)
	case reflect.Map:
		if err := checkKeys(t.Key(), path); err != nil {
			return err
		}
		return c.check(t.Elem(), path, false)
	case reflect.Struct:
		return c.fields(t, path, addressable, map[string]string{})
	}
	return nil
}

func checkMethods(t reflect.Type, path string, addressable bool) error {
	switch {
	case has(t, jsonOut) && !has(t, jsonIn), !has(t, jsonOut) && !has(t, textIn) && !has(t, jsonIn):
		return refuse(path, "can marshal itself but not unmarshal itself")
	case !addressable && !t.Implements(jsonOut) && !t.Implements(textOut):
		return refuse(path, "marshals itself through a pointer, which a map does not give")
	case t.Kind() == reflect.Struct && t.NumField() > 1:
		for i := range t.NumField() {
			if f := t.Field(i); f.Anonymous && encodesItself(indirect(f.Type)) {
				return refuse(path+"."+f.Name, "is embedded and marshals itself in place of the other fields")
			}
		}
	}
	return nil
}

func checkKeys(t reflect.Type, path string) error {
	zero := reflect.Zero(t)
	out, in := t.Implements(textOut), has(t, textIn)
	switch {
	case t.Kind() == reflect.String && in:
		return refuse(path, "has keys that JSON writes as they are, but reads with UnmarshalText")
	case t.Kind() == reflect.String:
		return nil
	case out != in:
		return refuse(path, "has keys that go to text or come from it, but not both")
	case !out && !zero.CanInt() && !zero.CanUint():
		return refuse(path, "has keys that are no text or integers")
	}
	return nil
}

// fields checks a struct. names maps each JSON name that is taken to the field that has it.
func (c checker) fields(t reflect.Type, path string, addressable bool, names map[string]string) error {
	for i := range t.NumField() {
		f := t.Field(i)
		at := path + "." + f.Name
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		inlined := f.Anonymous && name == "" && indirect(f.Type).Kind() == reflect.Struct
		if f.Name == "_" {
			continue
		}
		name = cmp.Or(name, f.Name)
		switch {
		case tag == "-":
			return refuse(at, `is tagged json:"-"`)
		case !f.IsExported() && (!inlined || f.Type.Kind() == reflect.Pointer):
			return refuse(at, "is unexported")
		}
		if inlined {
			name = "embedded " + indirect(f.Type).String() // which also ends a cycle of embedded pointers
		}
		if other, taken := names[name]; taken {
			return refuse(at, "has the same JSON name as "+other)
		}
		names[name] = at
		var err error
		if inlined {
			err = c.fields(indirect(f.Type), at, addressable || f.Type.Kind() == reflect.Pointer, names)
		} else {
			err = c.check(f.Type, at, addressable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
