package codec

import (
	"errors"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

// The kinds of zone that the exact codec writes.
const (
	zoneUTC = iota
	zoneLocal
	zoneFixed
	zoneNamed
)

// zoneProbe is the instant at which a location without a time is described.
var zoneProbe = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

var errOtherZone = errors.New("this process lacks the time zone of the value, or has other rules for it")

func (e *encoder) time(t time.Time) bool {
	e.int(t.Unix())
	e.uint(uint64(t.Nanosecond()))
	return e.zone(t)
}

// zone writes the location of t, with the abbreviation and the offset that it has at t.
func (e *encoder) zone(t time.Time) bool {
	abbreviation, offset := t.Zone()
	switch l := t.Location(); {
	case l == time.UTC:
		e.uint(zoneUTC)
		return true
	case l == time.Local:
		e.uint(zoneLocal)
	case l.String() == abbreviation && inspect.HasFixedZone(t):
		e.uint(zoneFixed)
	default:
		known := loadLocation(l.String())
		if known == nil || !hasZone(t.In(known), abbreviation, offset) || inspect.ZoneOf(known) != inspect.ZoneOf(l) {
			return e.refuse("is in a time zone that time.LoadLocation does not know")
		}
		e.uint(zoneNamed)
		e.text(l.String())
	}
	e.text(abbreviation)
	e.int(int64(offset))
	return true
}

func (d *decoder) time() time.Time {
	seconds, nanoseconds := d.int(), d.uint()
	d.check(nanoseconds < 1e9)
	t := time.Unix(seconds, int64(nanoseconds))
	return t.In(d.zone(t))
}

// zone reads the location of t.
func (d *decoder) zone(t time.Time) *time.Location {
	kind := d.uint()
	name := ""
	if kind == zoneNamed {
		name = string(d.text())
	}
	if kind == zoneUTC || !d.check(kind <= zoneNamed) {
		return time.UTC
	}
	abbreviation, offset := string(d.text()), int(d.int())
	switch {
	case kind == zoneNamed:
		if l := loadLocation(name); l != nil && hasZone(t.In(l), abbreviation, offset) {
			return l
		}
		d.fail(errOtherZone)
	case kind == zoneLocal && hasZone(t.Local(), abbreviation, offset):
		return time.Local
	}
	return time.FixedZone(abbreviation, offset)
}

func hasZone(t time.Time, abbreviation string, offset int) bool {
	a, o := t.Zone()
	return a == abbreviation && o == offset
}

var locations sync.Map // name to *time.Location

// loadLocation returns the location with the given name, or nil. It reads the zone database once for each.
func loadLocation(name string) *time.Location {
	if l, ok := locations.Load(name); ok {
		return l.(*time.Location)
	}
	l, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	locations.Store(name, l)
	return l
}
