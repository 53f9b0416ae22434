package codec

import (
	"encoding/json"
	"reflect"
)

// Generated types cannot be type arguments, so the property tests reach the codecs through these.

func MarshalJSON(v reflect.Value) ([]byte, error) { return newJSONType(v.Type()).marshal(v) }

func UnmarshalJSON(b []byte, v reflect.Value) error { return json.Unmarshal(b, v.Addr().Interface()) }

func CheckJSON(t reflect.Type) error { return checker{}.check(t, "", true) }

func MarshalExact(v reflect.Value) ([]byte, error) { return newExactType(v.Type()).marshal(v) }

func UnmarshalExact(b []byte, v reflect.Value) error { return newExactType(v.Type()).unmarshal(b, v) }
