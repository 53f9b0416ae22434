// Package codec is the default encoding of values for a remote, and the check that it loses nothing.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
)

// Codec is the public Codec interface.
type Codec[V any] interface {
	Marshal(V) ([]byte, error)
	Unmarshal([]byte) (V, error)
}

// Default returns the codec that takes strings and bytes as they are, and everything else as JSON. It refuses a
// type that JSON would silently change.
func Default[V any]() (Codec[V], error) {
	switch t := reflect.TypeFor[V](); {
	case t.Kind() == reflect.String:
		return text[V]{}, nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return raw[V]{}, nil
	default:
		return asJSON[V]{}, checker{}.check(t, t.String(), true)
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

type asJSON[V any] struct{}

var errInvalidText = errors.New("a string is not valid UTF-8, which JSON would change")

func (asJSON[V]) Marshal(v V) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false) // it would rewrite a json.RawMessage
	if err := enc.Encode(&v); err != nil {
		return nil, err
	}
	b := bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	// encoding/json writes this escape for invalid bytes only, unless its backslash is itself escaped.
	const replacement = `\ufffd`
	if bytes.Contains(b, []byte(replacement)) && bytes.Contains(bytes.ReplaceAll(b, []byte(`\\`), nil), []byte(replacement)) {
		return nil, errInvalidText
	}
	return b, nil
}

func (asJSON[V]) Unmarshal(b []byte) (v V, err error) {
	err = json.Unmarshal(b, &v)
	return v, err
}
