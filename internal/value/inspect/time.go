package inspect

import (
	"reflect"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// IsTime reports whether t is time.Time, or is defined as one.
func IsTime(t reflect.Type) bool {
	return t == timeType || t.Kind() == reflect.Struct && t.Size() == timeType.Size() && t.ConvertibleTo(timeType)
}

// HasFixedZone reports whether the offset of t's location never changes.
func HasFixedZone(t time.Time) bool {
	start, end := t.ZoneBounds()
	return start.IsZero() && end.IsZero()
}

// A Zone tells locations apart. A name alone does not: fixed zones may share one, and "Local" depends on the process.
type Zone struct {
	Name          string
	January, July int // the offsets on the first of these months in 2025, in seconds
}

// ZoneOf describes l. It is part of the stored format of keys.
func ZoneOf(l *time.Location) Zone {
	offset := func(month time.Month) int {
		_, seconds := time.Date(2025, month, 1, 0, 0, 0, 0, time.UTC).In(l).Zone()
		return seconds
	}
	return Zone{l.String(), offset(time.January), offset(time.July)}
}
