package sqllog

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

const sqliteSchema = "main"

func (sqlite) checkServer(ctx context.Context, q querier) error {
	var version string
	if err := q.QueryRowContext(ctx, `SELECT sqlite_version()`).Scan(&version); err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major == 3 && minor < 38 {
		return fmt.Errorf("the driver has SQLite %s, and the log needs 3.38 or later", version)
	}
	return nil
}

// sessionQuery tells a copy of the database, which counts as a replica, by its file.
func (sqlite) sessionQuery() string {
	return `SELECT json_object('server', (SELECT file FROM pragma_database_list WHERE name = 'main'), 'path', json_array('main'),
		'unsafe', (SELECT CASE WHEN read_uncommitted THEN 'PRAGMA read_uncommitted' END FROM pragma_read_uncommitted))`
}

type sqliteReader struct {
	*catalog
	q       querier
	keys    map[*table][]string // the columns of the primary key
	hasTrim bool
}

func (d sqlite) readCatalog(ctx context.Context, q querier, _ []string) (c *catalog, err error) {
	r := sqliteReader{catalog: newCatalog(), q: q, keys: map[*table][]string{}}
	r.home, r.schemas = sqliteSchema, []string{sqliteSchema}
	if r.settings, err = readSettings(ctx, q, d); err != nil {
		return nil, err
	}
	for _, read := range []func(context.Context) error{r.readTables, r.readIndexes, r.readTriggers, r.readFunctions} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	r.complete = r.hasTrim && r.hasTables("gencache_log", "gencache_state", "gencache_version")
	return r.catalog, nil
}

func (r *sqliteReader) readTables(ctx context.Context) error {
	var name, kind, definition string
	var withoutRowID bool
	var columnName, typeName sql.NullString
	var inKey sql.NullBool
	withRowID := map[*table]bool{}
	err := forEachRow(ctx, r.q, `SELECT l.name, l.type, l.wr, s.sql, c.name, c.type, c.pk > 0
		FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view')
		LEFT JOIN pragma_table_xinfo(CASE l.type WHEN 'table' THEN l.name END, 'main') c
		WHERE l.schema = 'main' ORDER BY l.name, c.cid`,
		nil, []any{&name, &kind, &withoutRowID, &definition, &columnName, &typeName, &inKey}, func() error {
			t := r.table(sqliteSchema, name)
			if t == nil {
				t = newSQLiteTable(name, kind, definition)
				r.add(t)
				withRowID[t] = kind == "table" && !withoutRowID
			}
			if columnName.Valid {
				t.columns = append(t.columns, newSQLiteColumn(columnName.String, typeName.String, definition))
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

func newSQLiteTable(name, kind, definition string) *table {
	t := &table{tableName: tableName{sqliteSchema, name}, isView: kind == "view"}
	if t.isView { // CREATE VIEW v (a, b) AS SELECT ...
		tokens, _ := sqltext.Split(definition, sqltext.SQLite) // SQLite has accepted it
		t.definition = definition[tokens.At(slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("as") })).End:]
	} else if kind != "table" {
		t.unwatchable = "a " + kind + " table"
	}
	return t
}

var sqliteCollation = regexp.MustCompile(`(?i)\bCOLLATE\s+\W?(\w+)`)

// newSQLiteColumn goes by the column's affinity, which also converts the values that a query compares it with.
func newSQLiteColumn(name, typeName, tableDefinition string) column {
	col := column{name: name, typeName: typeName}
	switch upper := strings.ToUpper(typeName); {
	case typeName == "":
		col.typeName = "none"
	case strings.Contains(upper, "INT"):
		col.kind = integer
	case strings.Contains(upper, "CHAR"), strings.Contains(upper, "CLOB"), strings.Contains(upper, "TEXT"):
		col.kind = text
	case strings.Contains(upper, "UUID"), strings.Contains(upper, "GUID"):
		col.kind = uuidBytes
	}
	// SQLite does not say which column has a collation.
	for _, match := range sqliteCollation.FindAllStringSubmatch(tableDefinition, -1) {
		if col.kind == text && !slices.Contains([]string{"binary", "nocase", "rtrim"}, strings.ToLower(match[1])) {
			col.kind, col.typeName = unusable, typeName+" in a table with the collation "+match[1]
		}
	}
	return col
}

// identifyRows finds how a trigger can tell one row of t from another.
func (r *sqliteReader) identifyRows(t *table, withRowID bool) {
	if !withRowID {
		var same []string
		for _, name := range r.keys[t] {
			same = append(same, fill(`{c} IS OLD.{c}`, "c", quote(`"`, name)))
		}
		t.sameRow = strings.Join(same, " AND ")
		return
	}
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) }) {
			t.rowID, t.sameRow, t.conflicts = name, name+" = OLD."+name, []string{name + " = NEW." + name}
			return
		}
	}
	t.unwatchable = "a table whose columns hide its rowid"
}

func (r *sqliteReader) readIndexes(ctx context.Context) error {
	var tableName, definition, collation string
	var position int
	var columnName sql.NullString
	return forEachRow(ctx, r.q, `SELECT t.name, coalesce(s.sql, ''), c.seqno, c.name, c.coll
		FROM pragma_table_list t JOIN pragma_index_list(CASE t.type WHEN 'table' THEN t.name END, 'main') i
		JOIN pragma_index_xinfo(i.name, 'main') c LEFT JOIN sqlite_schema s ON s.name = i.name AND s.type = 'index'
		WHERE t.schema = 'main' AND i."unique" AND c.key ORDER BY t.name, i.name, c.seqno`,
		nil, []any{&tableName, &definition, &position, &columnName, &collation}, func() error {
			t := r.table(sqliteSchema, tableName)
			if t == nil {
				return nil
			}
			terms, predicate := splitIndex(definition)
			var equal string
			switch {
			case columnName.Valid:
				equal = fill(`{c} = NEW.{c}`, "c", quote(`"`, columnName.String))
			case position < len(terms):
				equal = equalOnNewRow(t, terms[position])
			default:
				return fmt.Errorf("cannot follow an index of table %q: %s", tableName, definition)
			}
			equal += " COLLATE " + quote(`"`, collation)
			if position == 0 {
				t.conflicts = append(t.conflicts, predicate+equal)
			} else {
				t.conflicts[len(t.conflicts)-1] += " AND " + equal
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
func equalOnNewRow(t *table, expression string) string {
	row := "NULL"
	for _, col := range t.columns {
		if name := quote(`"`, col.name); strings.Contains(strings.ToLower(expression), strings.ToLower(name[1:len(name)-1])) {
			row += ", NEW." + name + " AS " + name
		}
	}
	return expression + " = (SELECT " + expression + " FROM (SELECT " + row + "))"
}

var (
	sqliteAfter     = regexp.MustCompile(`(?i)\bAFTER\b`)
	sqliteKeepWrite = regexp.MustCompile(`(?i)\bRAISE\s*\(\s*(IGNORE|FAIL)\b`)
)

func (r *sqliteReader) readTriggers(ctx context.Context) error {
	var name, tableName, definition string
	return forEachRow(ctx, r.q, `SELECT name, tbl_name, sql FROM sqlite_schema WHERE type = 'trigger' ORDER BY name`,
		nil, []any{&name, &tableName, &definition}, func() error {
			switch t := r.find(sqltext.Name{Name: tableName}, r.schemas, true); {
			case t == nil:
			case name == "gencache_trim":
				r.hasTrim = true
			case isTriggerName(name):
				r.triggers = append(r.triggers, trigger{table: t, name: name, body: definition, drop: `DROP TRIGGER IF EXISTS ` + quote(`"`, name)})
			case sqliteAfter.MatchString(definition) && sqliteKeepWrite.MatchString(definition):
				t.skipsTrigger = true // it leaves the row changed, and skips the triggers that would follow it
			}
			return nil
		})
}

// readFunctions takes the functions that are registered as deterministic, and SQLite's own aggregates.
func (r *sqliteReader) readFunctions(ctx context.Context) error {
	var safe string
	err := r.q.QueryRowContext(ctx, `SELECT group_concat(lower(name), ' ') FROM (
		SELECT name FROM pragma_function_list GROUP BY name HAVING min(flags & 0x800 OR builtin AND type <> 's'))`).Scan(&safe)
	r.builtins = addBuiltins(map[string]int{}, safe, keywords, "json_each json_tree jsonb_each jsonb_tree generate_series")
	// Without a time, these take the present one.
	for _, name := range []string{"date", "time", "datetime", "julianday", "unixepoch"} {
		r.builtins[name] = 1
	}
	r.builtins["strftime"] = 2
	for _, name := range []string{"current_date", "current_time", "current_timestamp"} {
		r.builtins[name] = neverSafe
	}
	return err
}
