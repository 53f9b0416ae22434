package sqllog

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// The scopes are a stored format (docs/sqllog.md):
//
//	sql:                    the schema; every tracked query depends on it
//	sql:entries             any change to the table
//	sql:entries/*           all of its rows at once; every reader of the table depends on it
//	sql:entries/user_id=42  the rows with that value
const (
	scopePrefix                = "sql:"
	schemaScope gencache.Scope = scopePrefix

	nullValue = "null"
	// otherValue stands for all values of a column that have no spelling of their own.
	otherValue = "*"
	// maxValueLength is how many characters of a text go into a scope.
	maxValueLength = 200
	// maxRowTouches is how many changed rows of a table a writer names, before it touches all rows instead.
	maxRowTouches = 1000
)

// tableScope returns the start of every scope of a table. Tables in the log's own schema go without theirs.
func tableScope(home string, t tableName) string {
	if t.schema == home {
		return scopePrefix + t.name
	}
	return scopePrefix + t.schema + "." + t.name
}

func allRowsScope(home string, t tableName) string { return tableScope(home, t) + "/*" }

// A valueKind is how the values of a column are spelled in scopes. A trigger and [valueKind.spell] must agree on it,
// and values that the database takes for equal must be spelled alike. Unequal values may be too, which costs misses.
type valueKind int

const (
	unusable  valueKind = iota
	integer             // in decimal
	uuid                // in lower case, with dashes
	uuidBytes           // a UUID that may be kept as 16 bytes: 32 hexadecimal digits
	text                // the first characters, with ASCII letters in lower case, and without trailing spaces
	looseText           // as text if it is printable ASCII; any other may equal any text, so it is otherValue
)

// spell returns the spellings under which triggers touch the rows that equal value. It returns none if it cannot tell
// which rows the database would match.
func (k valueKind) spell(value any) []string {
	switch v := value.(type) {
	case nil:
		return []string{nullValue}
	case [16]byte:
		return k.spellUUID(v)
	case []byte:
		if len(v) == 16 && k == uuid {
			return k.spellUUID([16]byte(v))
		}
		return k.spell(string(v))
	case string:
		return k.spellText(v)
	case notText:
		if k != text && k != looseText {
			return k.spell(v.value)
		}
	}
	return nil
}

func (k valueKind) spellText(v string) []string {
	switch k {
	case integer:
		if n, ok := new(big.Int).SetString(strings.Trim(v, " "), 10); ok && n.BitLen() <= 64 {
			return []string{n.String()}
		}
	case uuid, uuidBytes:
		if b, err := hex.DecodeString(strings.ReplaceAll(strings.Trim(v, "{}"), "-", "")); err == nil && len(b) == 16 {
			return k.spellUUID([16]byte(b))
		}
		if len(v) == 16 && k == uuidBytes {
			return k.spellUUID([16]byte([]byte(v)))
		}
	case text:
		if utf8.ValidString(v) && !strings.Contains(v, "\x00") {
			return []string{foldText(v)}
		}
	case looseText:
		if isPrintableASCII(v) {
			return []string{foldText(v), otherValue}
		}
	}
	return nil
}

func (k valueKind) spellUUID(b [16]byte) []string {
	dashed := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	switch k {
	case uuid:
		return []string{dashed}
	case uuidBytes: // the second is the order of MySQL's UUID_TO_BIN(v, 1)
		return []string{hex.EncodeToString(b[:]), fmt.Sprintf("%x%x%x%x", b[6:8], b[4:6], b[:4], b[8:])}
	case text, looseText:
		return append(k.spellText(dashed), hex.EncodeToString(b[:]))
	}
	return nil
}

func foldText(v string) string {
	if runes := []rune(v); len(runes) > maxValueLength {
		v = string(runes[:maxValueLength])
	}
	return strings.TrimRight(sqltext.Lower(v), " ")
}

func isPrintableASCII(v string) bool {
	return !strings.ContainsFunc(v, func(r rune) bool { return r < ' ' || r > '~' })
}

// unknownValue stands for a value that flatten cannot reduce.
type unknownValue struct{}

// flatten appends value to values as nil, a string, a []byte, a [16]byte, a notText or an unknownValue.
// A list is its elements.
func flatten(values []any, value any) []any {
	v := reflect.ValueOf(value)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return append(values, nil)
	}
	if list := reflect.Indirect(v); isList(list.Type()) {
		for i := range list.Len() {
			values = flatten(values, list.Index(i).Interface())
		}
		return values
	}
	if valuer, ok := value.(driver.Valuer); ok {
		plain, err := valuer.Value()
		// A wrapper such as pq.Array gives a whole list as one text.
		if s, _ := plain.(string); err != nil || !driver.IsValue(plain) || strings.HasPrefix(s, "{") {
			return append(values, unknownValue{})
		}
		return flatten(values, plain)
	}
	if v.Kind() == reflect.Pointer {
		return flatten(values, v.Elem().Interface())
	}
	if stringer, ok := value.(fmt.Stringer); ok && v.Kind() != reflect.Array && plainValue(v) != any(stringer.String()) {
		return append(values, notText{plainValue(v)})
	}
	return append(values, plainValue(v))
}

// notText is a value that drivers send in different ways for a column of text: a bool, or one whose String method
// gives another text.
type notText struct{ value any }

func isList(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem() != reflect.TypeFor[byte]()
}

func plainValue(v reflect.Value) any {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return v.String()
	case kind == reflect.Bool && v.Bool(): // MySQL's BOOLEAN is an integer
		return notText{"1"}
	case kind == reflect.Bool:
		return notText{"0"}
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat() && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) < 1<<53: // as decoded from JSON
		return strconv.FormatInt(int64(v.Float()), 10)
	case kind == reflect.Slice && v.IsNil():
		return nil
	case kind == reflect.Slice:
		return v.Bytes()
	case kind == reflect.Array && v.Len() == 16:
		return v.Convert(reflect.TypeFor[[16]byte]()).Interface()
	}
	return unknownValue{}
}
