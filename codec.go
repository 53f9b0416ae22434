package gencache

import "github.com/gencache/gencache/internal/value/codec"

// ExactCodec returns a [Codec] for models that JSON would change. It copies a value field by field, and ignores tags
// and marshaling methods. It keeps unexported fields, nil apart from empty, any bytes in a string, NaN, the zone of
// a time, and pointers that are shared or form a cycle. Every field reaches the [Remote], secrets included.
//
// Marshal refuses what cannot leave a process, and names the field: a function, channel, uintptr or unsafe pointer
// that is set, a struct with a lock or an atomic, and nesting deeper than 10,000. An interface may hold nil, a bool,
// a number, a string, bytes, a time, or the usual slices and maps of those, such as decoded JSON.
//
// Unmarshal returns an error for damaged data, and for data that was written from a type with other fields. The
// cache treats both as a miss.
func ExactCodec[V any]() Codec[V] { return codec.Exact[V]() }
