package track

import (
	"database/sql/driver"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A value is a literal or an argument, reduced to what decides how a database compares it with a column.
type value struct {
	class class
	text  string // a number in decimal, or the bytes of anything else
}

type class int

const (
	unknown class = iota
	null
	integer
	numeric // a whole number that drivers send in different ways for a column of text, such as a float or a bool
	uuid    // 16 bytes
	text
	bytes
	labelled // a string whose String method gives another, either of which a driver may send
)

// maxExact is where a float64 stops telling neighbouring integers apart.
const maxExact = 1 << 53

// maxIndirections bounds a chain of pointers and of Value methods.
const maxIndirections = 8

// valueOf reduces what a driver is given for one value.
func valueOf(arg any) value {
	for range maxIndirections {
		switch arg := arg.(type) {
		case nil:
			return value{class: null}
		case int64:
			return value{integer, strconv.FormatInt(arg, 10)}
		case string:
			return value{text, arg}
		}
		v := reflect.ValueOf(arg)
		valuer, isValuer := arg.(driver.Valuer)
		switch {
		case v.Kind() == reflect.Pointer && v.IsNil():
			if isValuer && !v.Type().Elem().Implements(valuerType) {
				return value{} // its method may accept nil, and some drivers call it
			}
			return value{class: null}
		case isValuer:
			var err error
			if arg, err = valuer.Value(); err != nil {
				return value{}
			}
		case encodesItself(v):
			return value{}
		case v.Kind() == reflect.Pointer:
			arg = v.Elem().Interface()
		default:
			return withLabel(arg, plainValue(v))
		}
	}
	return value{}
}

var valuerType = reflect.TypeFor[driver.Valuer]()

// encodesItself reports whether v has one of the methods that pgx asks for a value.
func encodesItself(v reflect.Value) bool {
	return v.NumMethod() > 0 &&
		(v.MethodByName("TextValue").IsValid() || v.MethodByName("Int64Value").IsValid() || v.MethodByName("UUIDValue").IsValid())
}

func plainValue(v reflect.Value) value {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return value{text, v.String()}
	case v.CanInt():
		return value{integer, strconv.FormatInt(v.Int(), 10)}
	case v.CanUint():
		return value{integer, strconv.FormatUint(v.Uint(), 10)}
	case kind == reflect.Bool && v.Bool(): // MySQL's BOOLEAN is an integer
		return value{numeric, "1"}
	case kind == reflect.Bool:
		return value{numeric, "0"}
	case kind == reflect.Float64 && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) < maxExact: // as decoded from JSON
		return value{numeric, strconv.FormatInt(int64(v.Float()), 10)}
	case kind != reflect.Slice && kind != reflect.Array, v.Type().Elem() != reflect.TypeFor[byte]():
	case kind == reflect.Slice && v.IsNil():
		return value{class: null}
	case kind == reflect.Slice:
		return value{bytes, string(v.Bytes())}
	case v.Len() == 16:
		var id [16]byte
		reflect.Copy(reflect.ValueOf(id[:]), v)
		return value{uuid, string(id[:])}
	}
	return value{}
}

// withLabel allows for a driver that sends the result of a String method for a column of text.
func withLabel(arg any, v value) value {
	stringer, ok := arg.(fmt.Stringer)
	switch {
	case !ok || v.class == uuid || v.class == unknown || v.class == null || stringer.String() == v.text:
	case v.class == integer || v.class == numeric:
		v.class = numeric
	default:
		v.class = labelled
	}
	return v
}

// listOf returns the slice or array that arg is, or points to.
func listOf(arg any) (list reflect.Value, ok bool) {
	if _, isValuer := arg.(driver.Valuer); isValuer {
		return list, false
	}
	list = reflect.Indirect(reflect.ValueOf(arg))
	return list, (list.Kind() == reflect.Slice || list.Kind() == reflect.Array) && list.Type().Elem() != reflect.TypeFor[byte]()
}

// spell yields the spellings under which triggers touch the rows in which the column equals v, after the cast if there
// is one. It reports false if it cannot tell which rows those are.
func (v value) spell(col *catalog.Column, cast string, syntax sqltext.Syntax, yield func(string)) bool {
	var spellings []string
	switch {
	case cast != "" && !v.survives(cast, col, syntax), !v.comparesPlainly(col, syntax):
	case v.class == null:
		spellings = col.Kind.Spell(nil)
	case v.class <= numeric && col.Kind == catalog.Integer:
		yield(v.text)
		return true
	case v.class == uuid:
		spellings = col.Kind.Spell([16]byte([]byte(v.text)))
	case v.class == bytes:
		spellings = col.Kind.Spell([]byte(v.text))
	default:
		spellings = col.Kind.Spell(v.text)
	}
	for _, spelling := range spellings {
		yield(spelling)
	}
	return len(spellings) > 0
}

// comparesPlainly reports whether the database converts v to the column's kind, and not the column to v's.
func (v value) comparesPlainly(col *catalog.Column, syntax sqltext.Syntax) bool {
	isText := col.Kind == catalog.Text || col.Kind == catalog.LooseText
	switch v.class {
	case null, uuid:
		return true
	case integer: // on MySQL 1 equals '01' and '1st', and is the first label of an ENUM
		return col.Kind == catalog.Integer || isText && syntax != sqltext.MySQL
	case numeric:
		return col.Kind == catalog.Integer
	case text, bytes:
	default:
		return false
	}
	switch {
	case syntax == sqltext.Postgres && v.class == bytes: // drivers send them as text, in hexadecimal or as a binary number
		return col.Kind == catalog.UUID
	case syntax == sqltext.MySQL && col.Kind == catalog.Integer: // both become floats
		n, err := strconv.ParseInt(strings.Trim(v.text, " "), 10, 64)
		return err == nil && -maxExact < n && n < maxExact
	case syntax == sqltext.MySQL && col.IsEnum: // an index may take digits for the number of a label
		return strings.Trim(v.text, " +-0123456789") != ""
	}
	return true
}

var integerTypes = strings.Fields("smallint int integer bigint int2 int4 int8 signed")

// survives reports whether a cast leaves v as it is, and of the column's kind.
func (v value) survives(cast string, col *catalog.Column, syntax sqltext.Syntax) bool {
	switch col.Kind {
	case catalog.Integer:
		_, err := strconv.ParseInt(v.text, 10, 64)
		return slices.Contains(integerTypes, cast) && (err == nil || v.class == null)
	case catalog.UUID, catalog.UUIDBytes: // SQLite would make a number of it
		return cast == "uuid" && syntax != sqltext.SQLite
	}
	ownType := (col.IsEnum || cast == "citext") && cast == strings.ToLower(strings.Trim(col.TypeName, `"`))
	return cast == "text" || cast == "varchar" || ownType
}
