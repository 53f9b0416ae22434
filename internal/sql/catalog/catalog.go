// Package catalog models the definitions of a database's objects, and says which tables are watched and how their
// scopes are named. Each database's package fills a [Catalog] in, and a [Source] caches it.
package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A Catalog is the definitions of a database's objects, as they were read at one time. It is not changed afterwards.
type Catalog struct {
	Traits
	Settings           // of the log's own connections
	Home      string   // the application's own schema, which scopes and triggers' names leave out
	LogSchema string   // where the log's tables are, or would be created; it is Home unless the dialect sets another
	Schemas   []string // all that were read
	Version   int      // of the installed format; zero if there is none
	Complete  bool     // all of the log's own objects exist
	Product   string   // which server it is, where a dialect serves more than one

	// Partial says that a definition was left empty, because a migration had locked it. It is read again in a second.
	Partial bool

	Tables    map[string][]*Table   // by name in lower case; views too
	Functions map[string][]Function // the users' own, by name in lower case
	Builtins  map[string]int        // see [AddBuiltins]
	Operators map[string][]Function // the functions behind the users' own operators, by symbol
	Casts     []Cast                // the users' own that call a function
	Triggers  []Trigger             // this log's, of every build and every version

	// Define returns the triggers that w needs for a layout. It is also asked for the layout of an installed set, which
	// counts as whole only if it matches the answer. That layout may name columns that the table no longer has.
	Define func(w *Watch, layout Layout) []Trigger

	Watches []*Watch // a [Source] sets them from its options
}

// New returns an empty catalog.
func New() *Catalog {
	return &Catalog{Tables: map[string][]*Table{}, Functions: map[string][]Function{}, Operators: map[string][]Function{}}
}

// A Function is one that a user has defined.
type Function struct {
	Schema, Name string
	Immutable    bool     // its result depends on its arguments alone, as far as its declaration goes
	Stable       bool     // by its declaration it neither writes nor changes the session; an immutable one is stable
	Body         string   // its text, if that is SQL that may be read; an immutable one without a body is trusted
	Path         []string // the search path that it sets for itself, or nil
	TakesRow     bool     // it can be called as if it were a column
}

// A Cast is a conversion that a user has defined by a function.
type Cast struct {
	Function Function
	Targets  []string // the users' types, in lower case, whose names may ask for it; nil if it makes a built-in type
	Implicit bool     // the server applies it where a query does not ask for it
}

// Add adds a table to a catalog that is being read.
func (c *Catalog) Add(t *Table) {
	key := strings.ToLower(t.Name)
	c.Tables[key] = append(c.Tables[key], t)
}

// Table returns the table with exactly this name, or nil.
func (c *Catalog) Table(schema, name string) *Table {
	for _, t := range c.Tables[strings.ToLower(name)] {
		if t.TableName == (TableName{schema, name}) {
			return t
		}
	}
	return nil
}

// Find returns the table that a name refers to, or nil. With anyCase it settles for one that differs in case.
func (c *Catalog) Find(name sqltext.Name, path []string, anyCase bool) *Table {
	if name.Schema != "" {
		path = []string{name.Schema}
	}
	for _, schema := range path {
		if t := c.Table(schema, name.Name); t != nil {
			return t
		}
	}
	for _, schema := range path {
		for _, t := range c.Tables[strings.ToLower(name.Name)] {
			if anyCase && strings.EqualFold(t.Schema, schema) {
				return t
			}
		}
	}
	return nil
}

// readings returns the ways in which to understand a name in Options.Tables or in a call of Rows, best first: as it
// is, as SQL, and as a schema and a table that SQL would need quotes for.
func readings(name string, syntax sqltext.Syntax) []sqltext.Name {
	all := []sqltext.Name{{Name: name}}
	tokens, err := sqltext.Split(name, syntax)
	switch {
	case err != nil:
	case len(tokens) == 1 && tokens[0].IsName():
		all = append(all, sqltext.Name{Name: tokens[0].Text})
	case len(tokens) == 3 && tokens[0].IsName() && tokens[1].Is(".") && tokens[2].IsName():
		all = append(all, sqltext.Name{Schema: tokens[0].Text, Name: tokens[2].Text})
	}
	if schema, table, ok := strings.Cut(name, "."); ok {
		all = append(all, sqltext.Name{Schema: schema, Name: table})
	}
	return all
}

// FindTable returns the table that a user means by name.
func (c *Catalog) FindTable(name string) (*Table, error) {
	for _, anyCase := range []bool{false, true} {
		for _, reading := range readings(name, c.Syntax) {
			if t := c.Find(reading, c.Path, anyCase); t != nil {
				return t, nil
			}
		}
	}
	return nil, fmt.Errorf("table %q does not exist%s", name, c.HiddenTable)
}

// HasTables reports whether all of the named tables are in the home schema.
func (c *Catalog) HasTables(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return c.Table(c.Home, name) == nil })
}
