package key

import (
	"math/big"
	"net/url"
	"reflect"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// fields encodes the addressable struct v. The name and the package of its type count, since ByAuthor{ID: 1} and
// ByTag{ID: 1} are different questions.
func (e *encoder) fields(v reflect.Value, depth int) {
	t := v.Type()
	s := inspect.StructOf(t)
	if s.Live {
		e.fail("%v has a lock or a channel; give it a CacheKey method, or pass its fields", t)
		return
	}
	name := ""
	if t.Name() != "" {
		name = t.PkgPath() + "." + t.Name()
	}
	e.identity = appendText(e.identity, tagStruct, name)
	for i := 0; e.nest(depth) && i < len(s.Fields); i++ {
		f := &s.Fields[i]
		e.identity = appendText(e.identity, tagString, f.Name)
		e.part(partOf(f.Of(v)), depth)
		if e.failure != "" {
			e.field = "." + f.Name + e.field
		}
	}
	e.identity = append(e.identity, tagEnd)
}

// partOf returns a field as a part. The caller could not choose how to pass it, so a nil record is nil, and a
// value goes by its address, where it has all its methods and is not copied.
func partOf(field reflect.Value) any {
	switch {
	case field.Kind() == reflect.Pointer && field.IsNil():
		return nil
	case field.Kind() == reflect.Pointer, field.Kind() == reflect.Interface:
		return field.Interface()
	default:
		return field.Addr().Interface()
	}
}

// standard encodes those of the standard library's structs whose fields or text would not do.
func (e *encoder) standard(p any, depth int) bool {
	switch p := p.(type) {
	case url.URL:
		e.part(p.String(), depth)
	case *url.URL:
		e.part(p.String(), depth)
	case time.Location:
		e.zone(&p, depth)
	case *time.Location:
		e.zone(p, depth)
	case big.Float:
		return e.bigFloat(&p, depth)
	case *big.Float:
		return e.bigFloat(p, depth)
	default:
		return false
	}
	return true
}

func (e *encoder) zone(l *time.Location, depth int) {
	z := inspect.ZoneOf(l)
	e.standIn("time.Location", depth, "Name", z.Name, "January", z.January, "July", z.July)
}

// bigFloat encodes f if its text does not tell it from others. That text is the shortest that gives f at its own
// precision, so 0.1 reads the same at every precision. The numbers with the precision of a float64 keep it.
func (e *encoder) bigFloat(f *big.Float, depth int) bool {
	if f.Prec() == 53 {
		return false
	}
	read, _, err := big.ParseFloat(f.Text('g', -1), 10, f.Prec()+64, big.ToNearestEven)
	if err == nil && read.Cmp(f) == 0 {
		return false
	}
	e.standIn("math/big.Float", depth, "Text", f.Text('p', 0))
	return true
}

// standIn encodes a struct with the given name, and the given names and values of fields.
func (e *encoder) standIn(name string, depth int, fields ...any) {
	e.identity = appendText(e.identity, tagStruct, name)
	for _, p := range fields {
		e.part(p, depth+1)
	}
	e.identity = append(e.identity, tagEnd)
}
