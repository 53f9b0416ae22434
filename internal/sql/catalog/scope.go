package catalog

import (
	"fmt"
	"strings"
)

// The scopes are a stored format (docs/formats.md):
//
//	sql:                    the schema; every tracked value depends on it
//	sql:entries             any change to the table; sql:audit.entries in another schema than the home
//	sql:entries/*           all of its rows; every reader of the table depends on it
//	sql:entries/user_id=42  the rows with that value, as [Kind.Spell] writes it
//	sql:entries/user_id=*   any value of the column; every reader that is narrowed by it depends on it
const (
	// SchemaScope is touched when definitions change. It also starts every other scope.
	SchemaScope = "sql:"
	// Any stands for all rows after a table, and for all values after a column.
	Any = "*"
	// NullValue is the spelling of NULL in every kind of column.
	NullValue = "null"

	// MaxValueLength is how many characters of a text count for its scope.
	MaxValueLength = 200
	// MaxValues is how many distinct values of a column a writer names, before it touches the column's [Any] instead.
	MaxValues = 1000
)

// Escape percent-encodes the bytes of a name that are not ASCII letters, digits or underscores. The result is safe in a
// record, in a comment and in an SQL constant.
func Escape(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// TableScope returns the scope that every change to a table touches. It also starts the table's records.
func TableScope(home string, t TableName) string {
	if t.Schema == home {
		return SchemaScope + Escape(t.Name)
	}
	return SchemaScope + Escape(t.Schema) + "." + Escape(t.Name)
}

// AllRowsScope returns the scope of all of a table's rows.
func AllRowsScope(home string, t TableName) string { return TableScope(home, t) + "/" + Any }

// ItemPrefix returns what precedes a column's value in a record, such as "user_id=".
func ItemPrefix(column string) string { return Escape(column) + "=" }
