// Package randvalue generates types, and values of them, for the property tests of the packages that walk types.
// Only tests import it.
package randvalue

import (
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/gencache/gencache/internal/value/inspect"
)

// A Generator builds pointers, slices, arrays, maps and structs around its leaves.
type Generator struct {
	Unexported bool     // some fields are unexported
	Tags       []string // a field gets one of these as its json tag

	leaves []reflect.Type
	values map[reflect.Type]reflect.Value
}

// New returns a generator. Each argument is a slice with the values of one leaf type: two or more, all different.
func New(leaves ...any) *Generator {
	g := &Generator{values: map[reflect.Type]reflect.Value{}}
	for _, list := range leaves {
		t := reflect.TypeOf(list).Elem()
		g.leaves, g.values[t] = append(g.leaves, t), reflect.ValueOf(list)
	}
	return g
}

// Type returns the type of the given seed.
func (g *Generator) Type(seed uint64) reflect.Type {
	return g.typeOf(rand.New(rand.NewPCG(seed, 0)), 3)
}

func (g *Generator) typeOf(r *rand.Rand, depth int) reflect.Type {
	if depth == 0 || r.IntN(5) == 0 {
		return g.leaves[r.IntN(len(g.leaves))]
	}
	switch elem := g.typeOf(r, depth-1); r.IntN(7) {
	case 0:
		return reflect.PointerTo(elem)
	case 1:
		return reflect.SliceOf(elem)
	case 2:
		return reflect.ArrayOf(1+r.IntN(2), elem)
	case 3:
		return reflect.MapOf([]reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[int]()}[r.IntN(2)], elem)
	default:
		fields := []reflect.StructField{g.field(r, 0, elem)}
		for range r.IntN(3) {
			fields = append(fields, g.field(r, len(fields), g.typeOf(r, depth-1)))
		}
		return reflect.StructOf(fields)
	}
}

func (g *Generator) field(r *rand.Rand, i int, t reflect.Type) reflect.StructField {
	f := reflect.StructField{Name: fmt.Sprint("F", i), Type: t}
	if g.Unexported && r.IntN(3) == 0 {
		f.Name, f.PkgPath = fmt.Sprint("f", i), "example.com/model"
	}
	if len(g.Tags) > 0 {
		f.Tag = reflect.StructTag(fmt.Sprintf("json:%q", g.Tags[r.IntN(len(g.Tags))]))
	}
	return f
}

// Value returns a new, addressable value of type t, equal for equal seeds. Its slices may have spare capacity.
func (g *Generator) Value(t reflect.Type, seed uint64) reflect.Value {
	f := filler{Generator: g, change: -1}
	return f.value(t, seed)
}

// Variants returns the values that differ from Value(t, seed) in one place: a leaf has another value, or a slice or
// a map has one more element.
func (g *Generator) Variants(t reflect.Type, seed uint64) (variants []reflect.Value) {
	for change := 0; ; change++ {
		f := filler{Generator: g, change: change}
		v := f.value(t, seed)
		if f.places <= change {
			return variants
		}
		variants = append(variants, v)
	}
}

// A filler makes one value. Each part draws from a seed of its own, so that a change to one leaves the others alone.
type filler struct {
	*Generator
	places int // met so far
	change int // the place to change
}

// bump returns 1 at the place to change, and 0 elsewhere.
func (f *filler) bump() int {
	if f.places++; f.places-1 == f.change {
		return 1
	}
	return 0
}

func (f *filler) value(t reflect.Type, seed uint64) reflect.Value {
	v, r := reflect.New(t).Elem(), rand.New(rand.NewPCG(seed, 1))
	if values, ok := f.values[t]; ok {
		v.Set(values.Index((r.IntN(values.Len()) + f.bump()) % values.Len()))
		return v
	}
	switch t.Kind() {
	case reflect.Pointer:
		if r.IntN(5) > 0 {
			v.Set(f.value(t.Elem(), r.Uint64()).Addr())
		}
	case reflect.Slice, reflect.Map:
		if isNil, n := r.IntN(2) == 0, r.IntN(3)+f.bump(); n > 0 || !isNil {
			f.fill(v, n, r)
		}
	case reflect.Array:
		for i := range v.Len() {
			v.Index(i).Set(f.value(t.Elem(), r.Uint64()))
		}
	default:
		for _, field := range inspect.StructOf(t).Fields {
			field.Of(v).Set(f.value(field.Type, r.Uint64()))
		}
	}
	return v
}

// fill makes v a slice or a map of n elements.
func (f *filler) fill(v reflect.Value, n int, r *rand.Rand) {
	t := v.Type()
	if t.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(t, n, n+r.IntN(3)))
		for i := range n {
			v.Index(i).Set(f.value(t.Elem(), r.Uint64()))
		}
		return
	}
	v.Set(reflect.MakeMap(t))
	for i := range n {
		v.SetMapIndex(reflect.ValueOf('a'+i).Convert(t.Key()), f.value(t.Elem(), r.Uint64()))
	}
}
