package compare

import (
	"math/big"
	"reflect"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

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
