package sqllog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A catalog is the definitions of a database's objects, as they were read at one time. It is not changed afterwards.
type catalog struct {
	settings          // of the log's own connections
	home     string   // the schema of the log's tables
	schemas  []string // all that were read
	version  int      // of the installed format; zero if there is none
	complete bool     // all of the log's own objects exist

	tables    map[string][]*table   // by name in lower case; views too
	functions map[string][]function // the users' own, by name in lower case
	builtins  map[string]int        // see builtins.go
	operators map[string][]string   // the functions behind the users' own operators
	triggers  []trigger             // this log's, of every build

	watches []*watch // one for each of Options.Tables
}

// settings is what a connection says about itself.
type settings struct {
	Server string   `json:"server"` // tells the primary from its replicas
	Path   []string `json:"path"`   // the schemas in which a name without one is looked for
	Unsafe string   `json:"unsafe"` // a setting under which queries may see old or uncommitted data
}

func newCatalog() *catalog {
	return &catalog{tables: map[string][]*table{}, functions: map[string][]function{}, operators: map[string][]string{}}
}

type tableName struct{ schema, name string }

// A table is anything that a query can read from.
type table struct {
	tableName
	columns     []column
	isView      bool
	definition  string // a view's query; empty if it may not be read
	unwatchable string // what it is, if triggers cannot report its changes
	hasPolicy   bool

	// PostgreSQL
	parents, children []*table
	isPartition       bool
	// MySQL
	cascades []cascade
	// SQLite
	conflicts    []string // for each unique index, the condition on the rows that NEW would replace
	sameRow      string   // the condition on the row that is OLD
	rowID        string   // a name of the rowid, if there is one
	skipsTrigger bool     // another trigger may keep an AFTER trigger from running
}

type column struct {
	name     string
	typeName string
	kind     valueKind
}

// A function is one that a user has defined.
type function struct {
	schema    string
	immutable bool   // its result depends on its arguments alone, as far as its declaration goes
	body      string // if not empty, SQL that has to bear that out
	takesRow  bool   // it can be called as if it were a column
}

func (c *catalog) add(t *table) {
	key := strings.ToLower(t.name)
	c.tables[key] = append(c.tables[key], t)
}

// table returns the table with exactly this name, or nil.
func (c *catalog) table(schema, name string) *table {
	for _, t := range c.tables[strings.ToLower(name)] {
		if t.tableName == (tableName{schema, name}) {
			return t
		}
	}
	return nil
}

// find returns the table that a name refers to, or nil. With anyCase it settles for one that differs in case.
func (c *catalog) find(name sqltext.Name, path []string, anyCase bool) *table {
	if name.Schema != "" {
		path = []string{name.Schema}
	}
	for _, schema := range path {
		if t := c.table(schema, name.Name); t != nil {
			return t
		}
	}
	for _, schema := range path {
		for _, t := range c.tables[strings.ToLower(name.Name)] {
			if anyCase && strings.EqualFold(t.schema, schema) {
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

// findTable returns the table that a user means by name.
func (c *catalog) findTable(name string, syntax sqltext.Syntax) (*table, error) {
	for _, anyCase := range []bool{false, true} {
		for _, reading := range readings(name, syntax) {
			if t := c.find(reading, c.Path, anyCase); t != nil {
				return t, nil
			}
		}
	}
	if syntax == sqltext.MySQL {
		return nil, fmt.Errorf("table %q does not exist, or the user has no privilege on it", name)
	}
	return nil, fmt.Errorf("table %q does not exist", name)
}

// findColumn returns the column that a user means by name.
func (t *table) findColumn(name string, syntax sqltext.Syntax) (column, error) {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, reading := range readings(name, syntax) {
			i := slices.IndexFunc(t.columns, func(c column) bool { return equal(c.name, reading.Name) })
			if i >= 0 && reading.Schema == "" {
				return t.columns[i], nil
			}
		}
	}
	return column{}, fmt.Errorf("table %q has no column %q", t.name, name)
}

// family returns t and all tables whose rows a query on t also reads.
func (t *table) family() []*table {
	all := []*table{t}
	for i := 0; i < len(all); i++ {
		for _, child := range all[i].children {
			if len(child.parents) == 1 || !slices.Contains(all, child) {
				all = append(all, child)
			}
		}
	}
	return all
}

// namedSchemas returns what may be a schema in the names of Options.Tables.
func (l *Log) namedSchemas() (schemas []string) {
	for _, t := range l.options.Tables {
		for _, reading := range readings(t.Name, l.dialect.syntax()) {
			if reading.Schema != "" && !slices.Contains(schemas, reading.Schema) {
				schemas = append(schemas, reading.Schema)
			}
		}
	}
	return schemas
}

// readCatalog reads the catalog, and finds Options.Tables in it.
func (l *Log) readCatalog(ctx context.Context, q querier, moreSchemas ...string) (*catalog, error) {
	c, err := l.dialect.readCatalog(ctx, q, append(l.namedSchemas(), moreSchemas...))
	if err != nil {
		return nil, err
	}
	if c.table(c.home, "gencache_version") != nil {
		if c.version, err = readVersion(ctx, q); err != nil {
			return nil, explain(err)
		}
	}
	if c.version > formatVersion {
		return nil, checkVersion(c.version)
	}
	for _, t := range l.options.Tables {
		c.watches = append(c.watches, newWatch(c, l.dialect, t))
	}
	return c, nil
}

// hasTables reports whether all of the named tables are in the log's schema.
func (c *catalog) hasTables(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return c.table(c.home, name) == nil })
}
