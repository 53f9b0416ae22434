package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

const mainSchema = "main"

type reader struct {
	*catalog.Catalog
	q       sqlrun.Querier
	keys    map[*catalog.Table][]string // the columns of the primary key
	hasTrim bool
	rows    map[*catalog.Table]*rowFacts
}

// rowFacts is what a table's triggers have to know of its rows.
type rowFacts struct {
	conflicts    []string // for each unique index, the condition on the rows that NEW would replace
	sameRow      string   // the condition on the row that is OLD
	rowID        string   // a name of the rowid, if there is one
	skipsTrigger bool     // another trigger may keep an AFTER trigger from running
}

// ReadCatalog implements [catalog.Dialect].
func (d Dialect) ReadCatalog(ctx context.Context, q sqlrun.Querier, _ []string) (c *catalog.Catalog, err error) {
	r := reader{Catalog: catalog.New(), q: q, keys: map[*catalog.Table][]string{}, rows: map[*catalog.Table]*rowFacts{}}
	r.Define = r.wanted
	r.Home = mainSchema
	r.Schemas = []string{mainSchema}
	if r.Settings, err = catalog.ReadSettings(ctx, q, d); err != nil {
		return nil, err
	}
	for _, read := range []func(context.Context) error{r.readTables, r.readIndexes, r.readTriggers, r.readFunctions} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	r.Complete = r.hasTrim && r.HasTables("gencache_log", "gencache_state", "gencache_version")
	return r.Catalog, nil
}

func (r *reader) readTables(ctx context.Context) error {
	var name, kind, definition string
	var withoutRowID bool
	var columnName, typeName sql.NullString
	var inKey sql.NullBool
	withRowID := map[*catalog.Table]bool{}
	err := sqlrun.ForEachRow(ctx, r.q, `SELECT l.name, l.type, l.wr, s.sql, c.name, c.type, c.pk > 0
		FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view')
		LEFT JOIN pragma_table_xinfo(CASE l.type WHEN 'table' THEN l.name END, 'main') c
		WHERE l.schema = 'main' ORDER BY l.name, c.cid`,
		nil, []any{&name, &kind, &withoutRowID, &definition, &columnName, &typeName, &inKey}, func() error {
			t := r.Table(mainSchema, name)
			if t == nil {
				t = newTable(name, kind, definition)
				r.Add(t)
				r.rows[t] = &rowFacts{}
				withRowID[t] = kind == "table" && !withoutRowID
			}
			if columnName.Valid {
				t.Columns = append(t.Columns, newColumn(columnName.String, typeName.String, definition))
			}
			if inKey.Bool {
				r.keys[t] = append(r.keys[t], columnName.String)
			}
			return nil
		})
	for t, has := range withRowID {
		r.identifyRows(t, has)
	}
	return err
}

func newTable(name, kind, definition string) *catalog.Table {
	t := &catalog.Table{TableName: catalog.TableName{Schema: mainSchema, Name: name}, IsView: kind == "view"}
	if t.IsView { // CREATE VIEW v (a, b) AS SELECT ...
		tokens, _ := sqltext.Split(definition, sqltext.SQLite) // SQLite has accepted it
		t.Definition = definition[tokens.At(slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("as") })).End:]
	} else if kind != "table" {
		t.Unwatchable = "a " + kind + " table"
	}
	return t
}

var collateClause = regexp.MustCompile(`(?i)\bCOLLATE\s+\W?(\w+)`)

// newColumn goes by the column's affinity, which also converts the values that a query compares it with.
func newColumn(name, typeName, tableDefinition string) catalog.Column {
	col := catalog.Column{Name: name, TypeName: typeName}
	switch upper := strings.ToUpper(typeName); {
	case typeName == "":
		col.TypeName = "none"
	case strings.Contains(upper, "INT"):
		col.Kind = catalog.Integer
	case strings.Contains(upper, "CHAR"), strings.Contains(upper, "CLOB"), strings.Contains(upper, "TEXT"):
		col.Kind = catalog.Text
	case strings.Contains(upper, "UUID"), strings.Contains(upper, "GUID"):
		col.Kind = catalog.UUIDBytes
	}
	// SQLite does not say which column has a collation.
	for _, match := range collateClause.FindAllStringSubmatch(tableDefinition, -1) {
		if col.Kind == catalog.Text && !slices.Contains([]string{"binary", "nocase", "rtrim"}, strings.ToLower(match[1])) {
			col.Kind = catalog.Unusable
			col.TypeName = typeName + " in a table with the collation " + match[1]
		}
	}
	return col
}

// identifyRows finds how a trigger can tell one row of t from another.
func (r *reader) identifyRows(t *catalog.Table, withRowID bool) {
	if !withRowID {
		var same []string
		for _, name := range r.keys[t] {
			same = append(same, sqlrun.Fill(`{c} IS OLD.{c}`, "c", sqlrun.Quote(`"`, name)))
		}
		r.rows[t].sameRow = strings.Join(same, " AND ")
		return
	}
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(t.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) }) {
			r.rows[t] = &rowFacts{rowID: name, sameRow: name + " = OLD." + name, conflicts: []string{name + " = NEW." + name}}
			return
		}
	}
	t.Unwatchable = "a table whose columns hide its rowid"
}

func (r *reader) readIndexes(ctx context.Context) error {
	var tableName, definition, collation string
	var position int
	var columnName sql.NullString
	return sqlrun.ForEachRow(ctx, r.q, `SELECT t.name, coalesce(s.sql, ''), c.seqno, c.name, c.coll
		FROM pragma_table_list t JOIN pragma_index_list(CASE t.type WHEN 'table' THEN t.name END, 'main') i
		JOIN pragma_index_xinfo(i.name, 'main') c LEFT JOIN sqlite_schema s ON s.name = i.name AND s.type = 'index'
		WHERE t.schema = 'main' AND i."unique" AND c.key ORDER BY t.name, i.name, c.seqno`,
		nil, []any{&tableName, &definition, &position, &columnName, &collation}, func() error {
			t := r.Table(mainSchema, tableName)
			if t == nil {
				return nil
			}
			terms, predicate := splitIndex(definition)
			var equal string
			switch {
			case columnName.Valid:
				equal = sqlrun.Fill(`{c} = NEW.{c}`, "c", sqlrun.Quote(`"`, columnName.String))
			case position < len(terms):
				equal = equalOnNewRow(t, terms[position])
			default:
				return fmt.Errorf("cannot follow an index of table %q: %s", tableName, definition)
			}
			equal += " COLLATE " + sqlrun.Quote(`"`, collation)
			if position == 0 {
				r.rows[t].conflicts = append(r.rows[t].conflicts, predicate+equal)
			} else {
				r.rows[t].conflicts[len(r.rows[t].conflicts)-1] += " AND " + equal
			}
			return nil
		})
}

// splitIndex returns the expressions of a CREATE INDEX, and its predicate followed by AND.
func splitIndex(definition string) (terms []string, predicate string) {
	tokens, _ := sqltext.Split(definition, sqltext.SQLite) // SQLite has accepted it
	open := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("(") })
	if open < 0 {
		return nil, ""
	}
	textOf := func(ts sqltext.Tokens) string { return "(" + definition[ts[0].Start:ts[len(ts)-1].End] + ")" }
	items, next := tokens.List(open)
	for _, item := range items {
		if len(item) > 1 && item[len(item)-1].Is("asc", "desc") {
			item = item[:len(item)-1]
		}
		terms = append(terms, textOf(item))
	}
	if tokens.At(next).Is("where") {
		predicate = textOf(tokens[next+1:]) + " AND "
	}
	return terms, predicate
}

// equalOnNewRow returns the condition that an expression has the same value for a row as for NEW.
func equalOnNewRow(t *catalog.Table, expression string) string {
	row := "NULL"
	for _, col := range t.Columns {
		if name := sqlrun.Quote(`"`, col.Name); strings.Contains(strings.ToLower(expression), strings.ToLower(name[1:len(name)-1])) {
			row += ", NEW." + name + " AS " + name
		}
	}
	return expression + " = (SELECT " + expression + " FROM (SELECT " + row + "))"
}

var (
	after     = regexp.MustCompile(`(?i)\bAFTER\b`)
	keepWrite = regexp.MustCompile(`(?i)\bRAISE\s*\(\s*(IGNORE|FAIL)\b`)
)

func (r *reader) readTriggers(ctx context.Context) error {
	var name, tableName, definition string
	return sqlrun.ForEachRow(ctx, r.q, `SELECT name, tbl_name, sql FROM sqlite_schema WHERE type = 'trigger' ORDER BY name`,
		nil, []any{&name, &tableName, &definition}, func() error {
			switch t := r.Find(sqltext.Name{Name: tableName}, r.Schemas, true); {
			case t == nil:
			case name == "gencache_trim":
				r.hasTrim = true
			case catalog.IsTriggerName(name):
				r.Triggers = append(r.Triggers, catalog.Trigger{Table: t, Name: name, Body: definition, Drop: `DROP TRIGGER IF EXISTS ` + sqlrun.Quote(`"`, name)})
			case after.MatchString(definition) && keepWrite.MatchString(definition):
				r.rows[t].skipsTrigger = true // it leaves the row changed, and skips the triggers that would follow it
			}
			return nil
		})
}
