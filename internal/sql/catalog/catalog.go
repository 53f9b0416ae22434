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
	Settings          // of the log's own connections
	Home     string   // the schema of the log's tables
	Schemas  []string // all that were read
	Version  int      // of the installed format; zero if there is none
	Complete bool     // all of the log's own objects exist

	Tables    map[string][]*Table   // by name in lower case; views too
	Functions map[string][]Function // the users' own, by name in lower case
	Builtins  map[string]int        // see [AddBuiltins]
	Operators map[string][]string   // the functions behind the users' own operators
	Triggers  []Trigger             // this log's, of every build

	// Wanted returns what w needs in the database in order to touch the scopes of the given columns.
	Wanted func(w *Watch, by []Column) []Trigger

	Watches []*Watch // one for each of Options.Tables
}

// New returns an empty catalog.
func New() *Catalog {
	return &Catalog{Tables: map[string][]*Table{}, Functions: map[string][]Function{}, Operators: map[string][]string{}}
}

// A TableName is a name as the catalog spells it.
type TableName struct{ Schema, Name string }

// A Table is anything that a query can read from.
type Table struct {
	TableName
	Columns     []Column
	IsView      bool
	Definition  string // a view's query; empty if it may not be read
	Unwatchable string // what it is, if triggers cannot report its changes
	HasPolicy   bool

	Parents, Children []*Table // by inheritance or partitioning
	IsPartition       bool
}

// A Column is one of a table's columns.
type Column struct {
	Name     string
	TypeName string
	Kind     Kind
}

// A Function is one that a user has defined.
type Function struct {
	Schema    string
	Immutable bool   // its result depends on its arguments alone, as far as its declaration goes
	Body      string // if not empty, SQL that has to bear that out
	TakesRow  bool   // it can be called as if it were a column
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

// FindColumn returns the column that a user means by name.
func (t *Table) FindColumn(name string, syntax sqltext.Syntax) (Column, error) {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, reading := range readings(name, syntax) {
			i := slices.IndexFunc(t.Columns, func(c Column) bool { return equal(c.Name, reading.Name) })
			if i >= 0 && reading.Schema == "" {
				return t.Columns[i], nil
			}
		}
	}
	return Column{}, fmt.Errorf("table %q has no column %q", t.Name, name)
}

// Family returns t and all tables whose rows a query on t also reads.
func (t *Table) Family() []*Table {
	all := []*Table{t}
	for i := 0; i < len(all); i++ {
		for _, child := range all[i].Children {
			if len(child.Parents) == 1 || !slices.Contains(all, child) {
				all = append(all, child)
			}
		}
	}
	return all
}

// HasTables reports whether all of the named tables are in the log's schema.
func (c *Catalog) HasTables(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return c.Table(c.Home, name) == nil })
}
