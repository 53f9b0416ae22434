package codec

import (
	"fmt"
	"reflect"
	"strings"
)

// Shape describes t by its field names, tags and kinds. Builds share values only if their shapes are equal, so it
// is a stored format (docs/formats.md). The names of types play no part.
func Shape(t reflect.Type) string {
	s := shaper{seen: map[reflect.Type]int{}}
	s.write(t)
	return s.String()
}

type shaper struct {
	strings.Builder
	seen map[reflect.Type]int // the composite types met so far, numbered in order
}

func (s *shaper) write(t reflect.Type) {
	kind := t.Kind()
	switch kind {
	case reflect.Struct, reflect.Map, reflect.Array, reflect.Slice, reflect.Pointer:
	default:
		s.WriteString(kind.String())
		return
	}
	if n, ok := s.seen[t]; ok {
		fmt.Fprintf(s, "#%d", n)
		return
	}
	s.seen[t] = len(s.seen)
	s.WriteString(kind.String() + "(")
	switch kind {
	case reflect.Struct:
		// The private fields of a type like time.Time change with the Go release, and its encoding does not.
		opaque := encodesItself(t)
		for i := range t.NumField() {
			if f := t.Field(i); f.IsExported() || !opaque {
				fmt.Fprintf(s, "%s %q ", f.Name, f.Tag)
				s.write(f.Type)
				s.WriteString(";")
			}
		}
	case reflect.Map:
		s.write(t.Key())
		s.WriteString(",")
		s.write(t.Elem())
	case reflect.Array:
		fmt.Fprintf(s, "%d,", t.Len())
		s.write(t.Elem())
	default:
		s.write(t.Elem())
	}
	s.WriteString(")")
}
