package track

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/touch"
)

// masks finds the columns that one text may read of each of its tables. A column counts if any word of the text is its
// name, whichever table that word is about.
type masks struct {
	planner *planner
	query   *sqltext.Query
	at      place

	rowFunctions map[string][]string // on PostgreSQL, the fields of each alias that are also the names of functions
	known        map[maskKey]touch.Columns
}

type maskKey struct {
	table *catalog.Table
	all   bool
}

func newMasks(pl *planner, q *sqltext.Query, at place) *masks {
	m := &masks{planner: pl, query: q, at: at, rowFunctions: map[string][]string{}, known: map[maskKey]touch.Columns{}}
	if pl.catalog.Syntax != sqltext.Postgres {
		return m
	}
	for field := range q.Fields {
		if _, ok := pl.catalog.Builtins[field.Name]; ok || pl.catalog.Functions[strings.ToLower(field.Name)] != nil {
			m.rowFunctions[field.Schema] = append(m.rowFunctions[field.Schema], field.Name)
		}
	}
	return m
}

// of returns the mask of one mention of a watched table.
func (m *masks) of(t *catalog.Table, mention sqltext.Mention) touch.Columns {
	passesRow := slices.ContainsFunc(m.rowFunctions[mention.Alias], func(field string) bool { return m.planner.column(t, field) == nil })
	key := maskKey{t, mention.AllColumns || passesRow || t.HasPolicy || m.at.within != ""}
	if _, ok := m.known[key]; !ok {
		reads := m.names
		if m.readsRowID(t) || key.all {
			reads = allColumns
		}
		m.known[key] = m.planner.mask(t, m.at, reads)
		m.noteTimes(t, key.all)
	}
	return m.known[key]
}

func allColumns(catalog.Column) bool { return true }

func (m *masks) names(col catalog.Column) bool {
	// Which letters beyond ASCII MySQL takes for the same depends on its version.
	return m.query.Words[strings.ToLower(col.Name)] || m.planner.catalog.Syntax == sqltext.MySQL && !catalog.IsPrintableASCII(col.Name)
}

// systemColumns are those that a table has without declaring them. Most can change while no trigger reports it.
var systemColumns = map[sqltext.Syntax][]string{
	sqltext.Postgres: {"xmin", "xmax", "cmin", "cmax", "ctid"},
	sqltext.MySQL:    {"_rowid"},
	sqltext.SQLite:   {"rowid", "_rowid_", "oid"},
}

// readsRowID reports whether the text has another name for the table's primary key. It fails for other system columns.
func (m *masks) readsRowID(t *catalog.Table) (reads bool) {
	syntax := m.planner.catalog.Syntax
	for _, name := range systemColumns[syntax] {
		switch {
		case !m.query.Words[name] || m.planner.column(t, name) != nil:
		case syntax == sqltext.MySQL, slices.ContainsFunc(t.Columns, func(col catalog.Column) bool { return col.IsRowID }):
			reads = true
		default:
			m.planner.fail(m.at, fmt.Errorf("it reads the system column %q, which can change when no other does", name))
		}
	}
	return reads
}

// noteTimes records whether the text computes with one of MySQL's TIME columns, and whether with a date.
func (m *masks) noteTimes(t *catalog.Table, all bool) {
	pl := m.planner
	if pl.catalog.Syntax != sqltext.MySQL {
		return
	}
	for _, col := range t.Columns {
		name := strings.ToLower(col.Name)
		passedOn := m.query.Renames && (all || m.query.Words[name]) || m.at.within != "" && m.query.Words[name]
		if m.query.Operands[name] || passedOn {
			pl.noteTime(col)
		}
	}
}

func (pl *planner) noteTime(col catalog.Column) {
	base := strings.TrimRight(col.TypeName, "(0123456)")
	pl.usesTimeOfDay = pl.usesTimeOfDay || base == "time"
	pl.usesDate = pl.usesDate || base == "date" || base == "datetime" || base == "timestamp"
}

// mask returns the bits of the columns that are read, and follows those that are computed as they are read.
func (pl *planner) mask(t *catalog.Table, at place, reads func(catalog.Column) bool) touch.Columns {
	w := watchOf(t)
	mask := touch.Rows
	for _, col := range t.Columns {
		if !reads(col) {
			continue
		}
		if col.Virtual {
			pl.virtual(t, col, at)
		}
		bits, ignores, err := bitsOf(w, t, col)
		if err != nil {
			pl.fail(at, err)
		}
		mask |= bits
		pl.plan.ignores = pl.plan.ignores || ignores
	}
	return mask
}

// bitsOf returns the bits that a reader of one column depends on. It leaves out the columns in Table.Ignore, and
// reports whether there were any.
func bitsOf(w *catalog.Watch, t *catalog.Table, col catalog.Column) (bits touch.Columns, ignores bool, err error) {
	if slices.Contains(w.Ignore, col.Name) {
		return 0, true, nil
	}
	inputs := len(col.Inputs)
	col.Inputs = slices.DeleteFunc(slices.Clone(col.Inputs), func(name string) bool { return slices.Contains(w.Ignore, name) })
	bits, ok := w.Mask(col)
	switch {
	case ok:
		return bits, len(col.Inputs) < inputs, nil
	case t != w.Table:
		err = fmt.Errorf("the triggers of table %q do not compare column %q of %q; add that to Options.Tables, and call Install",
			w.Table.Name, col.Name, t.Name)
	default:
		err = fmt.Errorf("column %q is newer than the triggers of table %q; call Install", col.Name, t.Name)
	}
	return 0, false, unwatchedError{err}
}

// virtual follows the expression of a virtual column. MariaDB lets it read the clock and the session. The others
// accept only what they know to depend on the row alone.
func (pl *planner) virtual(t *catalog.Table, col catalog.Column, outer place) {
	if pl.catalog.Syntax != sqltext.MySQL {
		return
	}
	at := pl.definedIn(t.Schema, fmt.Sprintf("column %q of table %q", col.Name, t.Name), outer)
	if col.Generated == "" {
		pl.fail(at, errors.New("its expression cannot be read"))
	}
	seen := map[string]bool{col.Name: true}
	for pending := []*catalog.Column{&col}; len(pending) > 0; pending = pending[1:] {
		pl.follow("SELECT "+pending[0].Generated, at)
		tokens, _ := sqltext.Split(pending[0].Generated, sqltext.MySQL) // follow has reported an error
		for _, token := range tokens {
			if input := pl.column(t, token.Text); input != nil && !seen[input.Name] {
				seen[input.Name] = true
				pl.noteTime(*input)
				if input.Virtual {
					pending = append(pending, input)
				}
			}
		}
	}
}

// column returns the column of t that a query means by name, or nil.
func (pl *planner) column(t *catalog.Table, name string) *catalog.Column {
	fold := sqltext.Lower
	if pl.catalog.Syntax == sqltext.Postgres {
		fold = func(name string) string { return name }
	}
	byName := pl.columns[t]
	if byName == nil {
		byName = make(map[string]*catalog.Column, len(t.Columns))
		for i, col := range t.Columns {
			byName[fold(col.Name)] = &t.Columns[i]
		}
		pl.columns[t] = byName
	}
	return byName[fold(name)]
}
