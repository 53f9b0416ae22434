package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A TableName is a name as the catalog spells it.
type TableName struct{ Schema, Name string }

// A Table is anything that a query can read from.
type Table struct {
	TableName
	Columns     []Column
	IsView      bool
	Definition  string // a view's query; empty if it may not be read
	Unwatchable string // what it is, if triggers cannot report its changes

	HasPolicy bool     // row security is on
	Policies  []string // the conditions of the policies that a query meets

	Parents, Children []*Table // by inheritance or partitioning
	IsPartition       bool

	Cascades        []*Table // the tables that a foreign key's action changes directly when this one is written
	WritesElsewhere bool     // it has a user's trigger or rule, so a write to it may change any table

	Watch *Watch // nil if it is not watched itself; a [Source] sets it
}

// A Column is one of a table's columns.
type Column struct {
	Name     string
	TypeName string
	Kind     Kind
	Indexed  bool // it is in the primary key or a foreign key, or leads an index
	Unique   bool // it is the primary key, or has a unique index; this only decides which proof is used
	IsRowID  bool // it is the INTEGER PRIMARY KEY of an SQLite table that has a rowid

	IsEnum    bool
	Collation string // empty if texts that it takes for equal always have one spelling

	Generated string   // the expression of a generated column
	Virtual   bool     // it is computed when it is read, so triggers leave it out
	Inputs    []string // the stored columns that Generated may read, through other generated ones too; a [Source] sets it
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

// Watchers returns the watches whose readers may see a write that names t: its own, and those of the tables above and
// beneath it. It follows no cascade.
func (t *Table) Watchers() (watches []*Watch) {
	seen := map[*Table]bool{}
	for related := t.Family(); len(related) > 0; related = related[1:] {
		if next := related[0]; !seen[next] {
			seen[next] = true
			related = append(related, next.Parents...)
			if next.Watch != nil && next.Watch.Err == nil {
				watches = append(watches, next.Watch)
			}
		}
	}
	return watches
}

// findInputs sets the Inputs of the generated columns.
func (t *Table) findInputs(syntax sqltext.Syntax) {
	for i, generated := range t.Columns {
		if generated.Generated == "" && !generated.Virtual {
			continue
		}
		seen := map[string]bool{generated.Name: true}
		for pending := []Column{generated}; len(pending) > 0; pending = pending[1:] {
			for _, col := range t.namedIn(pending[0].Generated, syntax) {
				if seen[col.Name] {
					continue
				}
				seen[col.Name] = true
				if col.Virtual {
					pending = append(pending, col)
					continue
				}
				t.Columns[i].Inputs = append(t.Columns[i].Inputs, col.Name)
			}
		}
	}
}

// namedIn returns the columns that an expression names. One that cannot be read counts as naming all.
func (t *Table) namedIn(expression string, syntax sqltext.Syntax) []Column {
	tokens, err := sqltext.Split(expression, syntax)
	if err != nil || len(tokens) == 0 {
		return t.Columns
	}
	return slices.DeleteFunc(slices.Clone(t.Columns), func(col Column) bool {
		return !slices.ContainsFunc(tokens, func(token sqltext.Token) bool { return strings.EqualFold(token.Text, col.Name) })
	})
}
