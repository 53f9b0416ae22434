package codec

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"

	"github.com/gencache/gencache/internal/value/compare"
	"github.com/gencache/gencache/internal/value/inspect"
)

type asJSON[V any] struct{ of *jsonType }

func (c asJSON[V]) Marshal(v V) ([]byte, error) { return c.of.marshal(reflect.ValueOf(&v).Elem()) }

func (asJSON[V]) Unmarshal(b []byte) (v V, err error) {
	err = json.Unmarshal(b, &v)
	return v, err
}

// A jsonType encodes the values of one type as JSON.
type jsonType struct{ plain *plainTest }

func newJSONType(t reflect.Type) *jsonType { return &jsonType{plainTests{}.of(t)} }

const changedByJSON = "would come back from JSON changed, as a named zone or invalid UTF-8 does"

// marshal encodes the addressable value v. Unless v is plain, it decodes the result again and compares.
func (j *jsonType) marshal(v reflect.Value) ([]byte, error) {
	b, err := encodeJSON(v)
	if err == nil && j.plain.passes(v) {
		return b, nil
	}
	decoded := reflect.New(v.Type())
	if err != nil || json.Unmarshal(b, decoded.Interface()) != nil {
		// The error of package json may quote the value, so it is not passed on.
		refusal := refuseValue(v.Type(), failingPart(v, 0), "cannot be written as JSON and read back"+useExact)
		refusal.Lossy = err == nil
		return nil, refusal
	}
	if path, differ := compare.DiffCopy(v, decoded.Elem()); differ {
		refusal := refuseValue(v.Type(), path, changedByJSON+useExact)
		refusal.Lossy = true
		return nil, refusal
	}
	return b, nil
}

func encodeJSON(v reflect.Value) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false) // it would rewrite a json.RawMessage
	err := enc.Encode(v.Addr().Interface())
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// failingPart returns the path of the innermost part of v on which package json fails, as it does on v.
func failingPart(v reflect.Value, depth int) string {
	const deepest = 12 // a cyclic value fails at every depth
	if depth == deepest || encodesItself(v.Type()) {
		return ""
	}
	for step, part := range parts(v) {
		part = inspect.Copy(part)
		if b, err := encodeJSON(part); err != nil || json.Unmarshal(b, reflect.New(part.Type()).Interface()) != nil {
			return step + failingPart(part, depth+1)
		}
	}
	return ""
}

// parts yields what v contains, each with its step in a path.
func parts(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() {
				yield("", v.Elem())
			}
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				if !yield("[i]", v.Index(i)) {
					return
				}
			}
		case reflect.Map:
			for it := v.MapRange(); it.Next(); {
				if !yield("[key]", it.Value()) {
					return
				}
			}
		case reflect.Struct:
			for _, f := range inspect.StructOf(v.Type()).Fields {
				if !f.Guarded && !yield("."+f.Name, f.Of(v)) {
					return
				}
			}
		}
	}
}
