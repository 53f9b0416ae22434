// Package codec has the two encodings of values for a remote, the default one and the exact one. Each either gives
// a copy that equals the value, or refuses the value with a FieldError.
package codec

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
)

// Codec is the public Codec interface.
type Codec[V any] interface {
	Marshal(V) ([]byte, error)
	Unmarshal([]byte) (V, error)
}

// A FieldError says which part of a value a codec cannot carry. Its text has names from the program and nothing from
// the value, so it is safe to log.
type FieldError struct {
	Path string // the type of the value, and the fields that lead to the part
	Why  string
	// Lossy says that the value could be written, and was refused only because a reader would get something else.
	Lossy bool
}

func (e *FieldError) Error() string { return e.Path + " " + e.Why }

// IsLossy reports whether err is a FieldError that is Lossy.
func IsLossy(err error) bool {
	var field *FieldError
	return errors.As(err, &field) && field.Lossy
}

var indexes = regexp.MustCompile(`\[\d+\]`)

// refuseValue returns the error for the part at path in a value of type t. It leaves out indexes and the end of a
// long path, so that one fault has one text.
func refuseValue(t reflect.Type, path, why string) *FieldError {
	const longest = 200
	if path = indexes.ReplaceAllString(path, "[i]"); len(path) > longest {
		path = path[:longest] + "..."
	}
	return &FieldError{Path: t.String() + path, Why: why}
}

// Default returns the codec that takes strings and bytes as they are, and everything else as JSON. It refuses a
// type that JSON would always change, and its Marshal refuses a value that JSON would change.
func Default[V any]() (Codec[V], error) {
	switch t := reflect.TypeFor[V](); {
	case t.Kind() == reflect.String:
		return text[V]{}, nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return raw[V]{}, nil
	default:
		return asJSON[V]{newJSONType(t)}, checker{}.check(t, t.String(), true)
	}
}

type text[V any] struct{}

func (text[V]) Marshal(v V) ([]byte, error) { return []byte(reflect.ValueOf(v).String()), nil }

func (text[V]) Unmarshal(b []byte) (v V, err error) {
	reflect.ValueOf(&v).Elem().SetString(string(b))
	return v, nil
}

type raw[V any] struct{}

func (raw[V]) Marshal(v V) ([]byte, error) { return reflect.ValueOf(v).Bytes(), nil }

func (raw[V]) Unmarshal(b []byte) (v V, err error) {
	reflect.ValueOf(&v).Elem().SetBytes(bytes.Clone(b)) // b may be part of a whole batch's buffer
	return v, nil
}
