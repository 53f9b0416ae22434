package track

import (
	"database/sql"
	"database/sql/driver"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

const (
	pg     = sqltext.Postgres
	mySQL  = sqltext.MySQL
	sqlite = sqltext.SQLite
)

var syntaxes = []sqltext.Syntax{pg, mySQL, sqlite}

// A world is a tracker with a catalog that was made by hand.
type world struct {
	*Tracker
	tb testing.TB
	c  *catalog.Catalog
}

// newWorld has the watched tables a, b and c. In each, id, x, s and u are keys, and n and note are not.
func newWorld(tb testing.TB, syntax sqltext.Syntax, allow ...string) *world {
	c := catalog.New()
	c.Traits = catalog.Traits{Syntax: syntax, NamesIgnoreCase: syntax != pg}
	c.Home = "home"
	c.Path = []string{c.Home}
	c.Schemas = c.Path
	c.Builtins = catalog.AddBuiltins(map[string]int{}, catalog.Keywords, "count max f left to_json unnest uuid_to_bin against")
	catalog.SetBuiltins(c.Builtins, "now", catalog.NeverSafe)
	catalog.SetBuiltins(c.Builtins, "nextval", catalog.HasEffects)
	w := &world{New(nil, nil, allow), tb, c}
	for _, name := range []string{"a", "b", "c"} {
		w.addTable(name,
			catalog.Column{Name: "id", Kind: catalog.Integer, Indexed: true, Unique: true},
			catalog.Column{Name: "x", Kind: catalog.Integer, Indexed: true},
			catalog.Column{Name: "s", Kind: catalog.Text, Indexed: true},
			catalog.Column{Name: "u", Kind: catalog.UUID, Indexed: true},
			catalog.Column{Name: "n", Kind: catalog.Integer},
			catalog.Column{Name: "note"})
	}
	return w
}

func (w *world) addTable(name string, columns ...catalog.Column) *catalog.Table {
	t := &catalog.Table{TableName: catalog.TableName{Schema: w.c.Home, Name: name}, Columns: columns}
	t.Watch = &catalog.Watch{Table: t, Home: w.c.Home, Installed: true}
	t.Watch.Layout = t.Watch.Wanted(false)
	w.c.Add(t)
	return t
}

func (w *world) table(name string) *catalog.Table { return w.c.Table(w.c.Home, name) }

func (w *world) addView(name, definition string) {
	w.c.Add(&catalog.Table{TableName: catalog.TableName{Schema: w.c.Home, Name: name}, IsView: true, Definition: definition})
}

func (w *world) addFunction(f catalog.Function) {
	f.Schema = w.c.Home
	f.Stable = f.Stable || f.Immutable
	w.c.Functions[f.Name] = append(w.c.Functions[f.Name], f)
}

func (w *world) plan(text string) *Plan { return w.Plan(w.c, text, w.c.Path) }

func newCollector() *deps.Collector {
	var collector deps.Collector
	collector.Open(&deps.Pool{}, touch.Position{})
	return &collector
}

func named(args ...any) (all []driver.NamedValue) {
	for i, arg := range args {
		value := driver.NamedValue{Ordinal: i + 1, Value: arg}
		if n, ok := arg.(sql.NamedArg); ok {
			value.Name = n.Name
			value.Value = n.Value
		}
		all = append(all, value)
	}
	return all
}

func (w *world) declare(text string, args ...any) (*deps.Collector, error) {
	collector := newCollector()
	return collector, w.plan(text).Declare(w.tb.Context(), collector, named(args...))
}

// rows returns the tables and rows that a query depends on, such as "a b/x=1".
func (w *world) rows(text string, args ...any) string {
	w.tb.Helper()
	collector, err := w.declare(text, args...)
	require.NoError(w.tb, err, text)
	return rowsIn(collector)
}

func rowsIn(collector *deps.Collector) string {
	var rows []string
	for _, name := range collector.SoFar().Scopes.AllNames() {
		if row, ok := strings.CutPrefix(name, catalog.SchemaScope); ok && row != "" && !strings.HasSuffix(row, catalog.Any) {
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	return strings.Join(slices.Compact(rows), " ")
}

// columns returns the columns of a table whose update outdates a query.
func (w *world) columns(table, text string) string {
	w.tb.Helper()
	p := w.plan(text)
	require.NoError(w.tb, p.Err, text)
	watch := w.table(table).Watch
	i := slices.IndexFunc(p.scopes, func(s touch.Scope) bool { return s.Name == watch.AllRowsScope() })
	require.NotEqual(w.tb, -1, i, "%s does not read %s", text, table)
	require.NotZero(w.tb, p.scopes[i].Columns&touch.Rows, text)
	var names []string
	for bit, name := range watch.Layout.Columns {
		if p.scopes[i].Columns&catalog.Bit(bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}
