package shapes

import (
	"database/sql/driver"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/event"
)

// Refine returns a better cause than that a query's result was absent, if its text or its arguments show one.
func (c Cause) Refine(text string, args []driver.NamedValue) Cause {
	if c.reason != event.Absent {
		return c
	}
	if spellsTimestamp(text) || slices.ContainsFunc(args, func(arg driver.NamedValue) bool { return isTimestamp(arg.Value) }) {
		return Refusal(errTimestamp)
	}
	return c
}

// isTimestamp reports whether an argument looks like a time that has not been rounded to a minute.
func isTimestamp(arg any) bool {
	v := reflect.ValueOf(arg)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	if valuer, ok := arg.(driver.Valuer); ok {
		value, _ := valuer.Value() // the driver reports the error
		v = reflect.ValueOf(value)
	}
	switch v = reflect.Indirect(v); {
	case v.CanInt():
		return isUnixTime(v.Int())
	case v.Kind() == reflect.String:
		return spellsTimestamp(v.String())
	case v.Kind() == reflect.Struct:
		t, ok := v.Interface().(time.Time)
		return ok && (t.Second() != 0 || t.Nanosecond() != 0)
	}
	return false
}

// isUnixTime reports whether n is within a month of now, in seconds or a smaller unit, and is not a whole minute.
func isUnixTime(n int64) bool {
	const month = 31 * 24 * 60 * 60
	now := time.Now().Unix()
	for perSecond := int64(1); perSecond <= 1e9; perSecond *= 1000 {
		if seconds := n / perSecond; now-month < seconds && seconds < now+month {
			return n%(60*perSecond) != 0
		}
	}
	return false
}

// spellsTimestamp reports whether text has a time of day such as 15:04:05, with seconds other than zero.
func spellsTimestamp(text string) bool {
	for {
		_, after, found := strings.Cut(text, ":")
		if !found || len(after) < len("04:05") {
			return false
		}
		minutes, seconds := after[:2], after[3:5]
		if after[2] == ':' && isDigits(minutes) && isDigits(seconds) && seconds != "00" {
			return true
		}
		text = after
	}
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }
