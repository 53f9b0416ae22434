// Package compare finds the first difference between two values, and says where it is without showing either.
package compare

import (
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// Diff reports whether a and b differ, and the path of the first difference, such as ".Author.Name" or "[3].Title".
// The path is empty if the values differ as a whole. Any key of a map is written "[key]".
//
// The comparison is deep, and includes unexported fields. Times are compared by their instant, NaN equals itself,
// and nil differs from empty. Functions and channels differ only if one is nil. Fields that a lock of their own
// struct may guard are not read, and count as equal.
func Diff[V any](a, b V) (path string, differ bool) {
	var c comparer
	return c.run(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
}

// DiffUnordered is like Diff, but two slices are equal if they have the same elements in any order.
func DiffUnordered[V any](a, b V) (path string, differ bool) {
	path, differ = Diff(a, b)
	if differ {
		c := comparer{unordered: true}
		_, differ = c.run(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
	}
	return path, differ
}

// DiffCopy is like Diff, for a copy that must be able to stand in for its original. A time must also keep its zone,
// and zero its sign. What cannot be read counts as different.
func DiffCopy(original, copied reflect.Value) (path string, differ bool) {
	c := comparer{strict: true}
	return c.run(original, copied)
}

// maxDepth bounds the recursion, so that a long linked list cannot overflow the stack.
const maxDepth = 1000

type comparer struct {
	strict    bool
	unordered bool
	// assumed has the pairs that are being compared or were found equal. order lists them, so that a failed attempt
	// to match two entries of a map can take back what it assumed.
	assumed map[[2]inspect.Reference]bool
	order   [][2]inspect.Reference
	// postponed has the pairs that were met at maxDepth.
	postponed [][2]reflect.Value
	// steps is the path of the difference, from the inside out.
	steps []string
}

func (c *comparer) run(a, b reflect.Value) (path string, differ bool) {
	differ = !c.equal(a, b, 0)
	for !differ && len(c.postponed) > 0 {
		pair := c.postponed[0]
		c.postponed = c.postponed[1:]
		differ = !c.equal(pair[0], pair[1], 0)
		if differ {
			c.differAt("...")
		}
	}
	slices.Reverse(c.steps)
	return strings.Join(c.steps, ""), differ
}

// differAt adds a step to the path of the difference, and returns false.
func (c *comparer) differAt(step string) bool {
	c.steps = append(c.steps, step)
	return false
}

// equal compares two values of one type.
func (c *comparer) equal(a, b reflect.Value, depth int) bool {
	if depth > maxDepth {
		c.postponed = append(c.postponed, [2]reflect.Value{a, b})
		return true
	}
	switch a.Kind() {
	case reflect.Float32, reflect.Float64:
		return c.equalFloats(a.Float(), b.Float())
	case reflect.Complex64, reflect.Complex128:
		x, y := a.Complex(), b.Complex()
		return c.equalFloats(real(x), real(y)) && c.equalFloats(imag(x), imag(y))
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return a.IsNil() == b.IsNil() && (a.IsNil() || !c.strict)
	case reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Elem().Type() == b.Elem().Type() && c.equal(a.Elem(), b.Elem(), depth+1)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return c.equalReferences(a, b, depth+1)
	case reflect.Array:
		return c.equalElements(a, b, depth+1)
	case reflect.Struct:
		return c.equalStructs(inspect.Addressable(a), inspect.Addressable(b), depth+1)
	default:
		return a.Equal(b)
	}
}

func (c *comparer) equalFloats(a, b float64) bool {
	if math.IsNaN(a) {
		return math.IsNaN(b)
	}
	return a == b && (!c.strict || math.Signbit(a) == math.Signbit(b))
}

func (c *comparer) equalReferences(a, b reflect.Value, depth int) bool {
	if a.IsNil() || b.IsNil() {
		return a.IsNil() == b.IsNil()
	}
	pair := [2]inspect.Reference{inspect.ReferenceOf(a), inspect.ReferenceOf(b)}
	switch {
	case pair[0] == pair[1], c.assumed[pair]:
		return true
	case a.Kind() != reflect.Pointer && a.Len() != b.Len():
		return false
	case a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Uint8:
		return slices.Equal(a.Bytes(), b.Bytes())
	}
	if c.assumed == nil {
		c.assumed = map[[2]inspect.Reference]bool{}
	}
	c.assumed[pair] = true
	c.order = append(c.order, pair)
	switch a.Kind() {
	case reflect.Pointer:
		return c.equal(a.Elem(), b.Elem(), depth)
	case reflect.Slice:
		if c.unordered {
			return c.matchElements(a, b, depth)
		}
		return c.equalElements(a, b, depth)
	default:
		return c.equalMaps(a, b, depth) || c.differAt("[key]")
	}
}

func (c *comparer) equalElements(a, b reflect.Value, depth int) bool {
	for i := range a.Len() {
		if !c.equal(a.Index(i), b.Index(i), depth) {
			return c.differAt("[" + strconv.Itoa(i) + "]")
		}
	}
	return true
}

func (c *comparer) equalStructs(a, b reflect.Value, depth int) bool {
	if equal, known := c.equalByMeaning(a, b); known {
		return equal
	}
	fields := inspect.StructOf(a.Type()).Fields
	for i := range fields {
		f := &fields[i]
		if f.Guarded && c.strict || !f.Guarded && !c.equal(f.Of(a), f.Of(b), depth) {
			return c.differAt("." + f.Name)
		}
	}
	return true
}

var locationType = reflect.TypeFor[time.Location]()

// equalByMeaning compares the standard library's structs in which one value has several representations. For any
// other struct, known is false.
func (c *comparer) equalByMeaning(a, b reflect.Value) (equal, known bool) {
	switch t := a.Type(); {
	case inspect.IsTime(t):
		x, y := *inspect.As[time.Time](a), *inspect.As[time.Time](b)
		return x.Round(0).Equal(y) && (!c.strict || keepsZone(x, y)), true
	case t == locationType:
		return inspect.ZoneOf(inspect.As[time.Location](a)) == inspect.ZoneOf(inspect.As[time.Location](b)), true
	case t == reflect.TypeFor[big.Int]():
		return inspect.As[big.Int](a).Cmp(inspect.As[big.Int](b)) == 0, true
	case t == reflect.TypeFor[big.Rat]():
		return inspect.As[big.Rat](a).Cmp(inspect.As[big.Rat](b)) == 0, true
	case t == reflect.TypeFor[big.Float]():
		x, y := inspect.As[big.Float](a), inspect.As[big.Float](b)
		sameRounding := x.Prec() == y.Prec() && x.Mode() == y.Mode() && x.Signbit() == y.Signbit()
		return x.Cmp(y) == 0 && (!c.strict || sameRounding), true
	}
	return false, false
}

// keepsZone reports whether a copy of a time shows the same clock as its original, now and after AddDate.
func keepsZone(original, copied time.Time) bool {
	name, offset := original.Zone()
	copiedName, copiedOffset := copied.Zone()
	switch {
	case offset != copiedOffset:
		return false
	case original.Location() == time.Local:
		// Each process has its own Local, so the offset is all that a copy can keep.
		return true
	case inspect.HasFixedZone(original):
		return inspect.HasFixedZone(copied) && (name == copiedName || name == "")
	default:
		return inspect.ZoneOf(original.Location()) == inspect.ZoneOf(copied.Location())
	}
}
