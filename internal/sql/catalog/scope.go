package catalog

import "github.com/gencache/gencache"

// The scopes are a stored format (docs/sqllog.md):
//
//	sql:                    the schema; every tracked query depends on it
//	sql:entries             any change to the table
//	sql:entries/*           all of its rows at once; every reader of the table depends on it
//	sql:entries/user_id=42  the rows with that value
const (
	scopePrefix                = "sql:"
	SchemaScope gencache.Scope = scopePrefix

	NullValue = "null"
	// OtherValue stands for all values of a column that have no spelling of their own.
	OtherValue = "*"
	// MaxValueLength is how many characters of a text go into a scope.
	MaxValueLength = 200
	// MaxRowTouches is how many changed rows of a table a writer names, before it touches all rows instead.
	MaxRowTouches = 1000
)

// tableScope returns the start of every scope of a table. Tables in the log's own schema go without theirs.
func tableScope(home string, t TableName) string {
	if t.Schema == home {
		return scopePrefix + t.Name
	}
	return scopePrefix + t.Schema + "." + t.Name
}

// AllRowsScope returns the scope of all of a table's rows.
func AllRowsScope(home string, t TableName) string { return tableScope(home, t) + "/*" }
