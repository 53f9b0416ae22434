package sqlite

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

const mainSchema = "main"

// A reader fills a catalog in, and keeps what only the triggers have to know.
type reader struct {
	*catalog.Catalog
	q      sqlrun.Querier
	tables map[string]*table // the ordinary ones, by name in lower case
	isUTF8 bool
	trims  bool
}

// A table is an ordinary table, as its triggers see it.
type table struct {
	*catalog.Table
	rowID      string   // a name of the rowid; empty if it has none
	rowIDAlias string   // its INTEGER PRIMARY KEY, if it has one
	primaryKey []string // the columns
	uniques    []*uniqueIndex
	defaulted  map[string]bool   // the NOT NULL columns with a default, which REPLACE puts in the place of a NULL
	untyped    map[string]bool   // the columns without an affinity, which can change from 1 to 1.0
	collations map[string]string // those of the columns that have one

	// coarse says that triggers cannot safely tell which rows a write changes, so each write touches all of them.
	coarse bool
}

// ReadCatalog implements [catalog.Dialect].
func (d Dialect) ReadCatalog(ctx context.Context, q sqlrun.Querier, _ []string) (c *catalog.Catalog, err error) {
	r := &reader{Catalog: catalog.New(), q: q, tables: map[string]*table{}}
	r.Define = r.define
	r.Home = mainSchema
	r.Schemas = []string{mainSchema}
	if r.Settings, err = catalog.ReadSettings(ctx, q, d); err != nil {
		return nil, err
	}
	steps := []func(context.Context) error{r.readEncoding, r.readTables, r.readIndexes, r.readForeignKeys, r.readTriggers, r.readFunctions}
	for _, read := range steps {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	for _, t := range r.tables {
		t.describeColumns()
	}
	r.Complete = r.trims && r.HasTables("gencache_log", "gencache_catalog", "gencache_version")
	if r.HasTables("gencache_version") {
		r.Version, err = d.ReadVersion(ctx, q)
	}
	return r.Catalog, err
}

func (r *reader) table(name string) *table { return r.tables[sqltext.Lower(name)] }

func (r *reader) readEncoding(ctx context.Context) error {
	return r.q.QueryRowContext(ctx, `SELECT encoding = 'UTF-8' FROM pragma_encoding`).Scan(&r.isUTF8)
}

// A columnRow is a row of the pragma table_xinfo.
type columnRow struct {
	name, typeName sql.NullString
	inKey          bool
	isVirtual      bool
	isDefaulted    bool
}

func (r *reader) readTables(ctx context.Context) error {
	definitions := map[string]string{}
	var name, definition string
	err := sqlrun.ForEachRow(ctx, r.q, `SELECT name, sql FROM sqlite_schema WHERE type IN ('table', 'view')`,
		nil, []any{&name, &definition}, func() error {
			definitions[name] = definition
			return nil
		})
	if err != nil {
		return err
	}

	var kind string
	var withoutRowID bool
	var row columnRow
	var clauses []sqltext.Tokens // of the current table: first one for each column, and then its constraints
	err = sqlrun.ForEachRow(ctx, r.q, `SELECT l.name, l.type, l.wr, c.name, c.type,
			c.pk > 0 IS TRUE, c.hidden IS 2, c."notnull" IS 1 AND c.dflt_value IS NOT NULL
		FROM pragma_table_list l LEFT JOIN pragma_table_xinfo(CASE l.type WHEN 'table' THEN l.name END, 'main') c
		WHERE l.schema = 'main' ORDER BY l.name, c.cid`,
		nil, []any{&name, &kind, &withoutRowID, &row.name, &row.typeName, &row.inKey, &row.isVirtual, &row.isDefaulted}, func() error {
			definition, isDefined := definitions[name]
			if !isDefined || kind == "view" && catalog.IsTriggerName(name) {
				return nil
			}
			if r.Table(mainSchema, name) == nil {
				r.addTable(name, kind, definition, withoutRowID)
				clauses, _ = listIn(definition)
			}
			if t := r.table(name); t != nil && row.name.Valid {
				r.addColumn(t, row, definition, clauses)
			}
			return nil
		})
	for _, t := range r.tables {
		t.nameRowID()
	}
	return err
}

func (r *reader) addTable(name, kind, definition string, withoutRowID bool) {
	t := &catalog.Table{TableName: catalog.TableName{Schema: mainSchema, Name: name}}
	r.Add(t)
	switch {
	case kind == "view": // CREATE VIEW v (a, b) AS SELECT ...
		tokens := tokensOf(definition)
		t.IsView = true
		t.Definition = definition[tokens.At(slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("as") })).End:]
	case kind != "table":
		t.Unwatchable = "a " + kind + " table"
	case strings.HasPrefix(name, "sqlite_"):
		t.Unwatchable = "one of SQLite's own tables"
	default:
		ordinary := &table{Table: t, defaulted: map[string]bool{}, untyped: map[string]bool{}, collations: map[string]string{}}
		if !withoutRowID {
			ordinary.rowID = rowIDNames[0]
		}
		r.tables[sqltext.Lower(name)] = ordinary
	}
}

func (r *reader) addColumn(t *table, row columnRow, definition string, clauses []sqltext.Tokens) {
	col := catalog.Column{Name: row.name.String, TypeName: row.typeName.String, Indexed: row.inKey, Virtual: row.isVirtual}
	col.Kind = kindOf(col.TypeName)
	t.untyped[col.Name] = col.TypeName == "" || typeHas(col.TypeName, "blob", "any")
	if col.TypeName == "" {
		col.TypeName = "none"
	}
	if col.Kind == catalog.Text && !r.isUTF8 {
		col.Kind = catalog.Unusable
		col.TypeName += " in a database that is not in UTF-8"
	}
	if row.inKey {
		t.primaryKey = append(t.primaryKey, col.Name)
	}
	t.defaulted[col.Name] = row.isDefaulted
	if i := len(t.Columns); i < len(clauses) {
		col.Generated = t.readClause(col.Name, definition, clauses[i])
	} else {
		t.Unwatchable = "a table whose definition cannot be read"
	}
	t.Columns = append(t.Columns, col)
}

// readClause notes a column's collation, and returns its expression if it is generated. No pragma has either.
func (t *table) readClause(column, definition string, clause sqltext.Tokens) (generated string) {
	for i := 1; i < len(clause); i++ {
		switch {
		case clause[i].Is("collate"):
			collation := sqltext.Lower(clause.At(i + 1).Text)
			t.collations[column] = collation
			// A trigger that reads the table would fail in a program that lacks the collation, such as the shell.
			t.coarse = t.coarse || !slices.Contains(ownCollations, collation)
		case clause[i].Is("("):
			_, next := clause.List(i)
			if clause[i-1].Is("as") {
				generated = definition[clause[i].End:clause[next-1].Start]
			}
			i = next - 1
		}
	}
	return generated
}

// kindOf goes by a column's affinity, which also converts the values that a query compares it with.
func kindOf(typeName string) catalog.Kind {
	switch {
	case typeHas(typeName, "int"):
		return catalog.Integer
	case typeHas(typeName, "char", "clob", "text"):
		return catalog.Text
	case typeHas(typeName, "uuid", "guid"):
		return catalog.UUIDBytes
	}
	return catalog.Unusable
}

func typeHas(typeName string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(sqltext.Lower(typeName), part) })
}

var rowIDNames = []string{"rowid", "_rowid_", "oid"}

// nameRowID finds a name for the rowid that no column has taken. The primary key is taken for its alias until it turns
// out to have an index.
func (t *table) nameRowID() {
	if t.rowID == "" {
		return
	}
	if len(t.primaryKey) == 1 {
		t.rowIDAlias = t.primaryKey[0]
	}
	i := slices.IndexFunc(rowIDNames, func(name string) bool { return t.column(name) == nil })
	if i < 0 {
		t.coarse = true
		return
	}
	t.rowID = rowIDNames[i]
}

// column returns the column that SQL means by a name, or nil.
func (t *table) column(name string) *catalog.Column {
	name = sqltext.Lower(name)
	for i, col := range t.Columns {
		if len(col.Name) == len(name) && sqltext.Lower(col.Name) == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// describeColumns tells the catalog what a proof has to know about the columns.
func (t *table) describeColumns() {
	for i := range t.Columns {
		col := &t.Columns[i]
		col.IsRowID = col.Name == t.rowIDAlias && t.rowIDAlias != ""
		col.Unique = col.IsRowID || slices.ContainsFunc(t.uniques, func(index *uniqueIndex) bool {
			return len(index.terms) == 1 && index.terms[0].column.String == col.Name
		})
		if collation := t.collations[col.Name]; !slices.Contains(ownCollations, collation) {
			col.Collation = collation
		}
	}
}

// ownCollations are SQLite's own. Texts that are equal under one of them have one spelling.
var ownCollations = []string{"binary", "nocase", "rtrim"}

func (t *table) markIndexed(name string) {
	if col := t.column(name); col != nil {
		col.Indexed = true
	}
}

func (r *reader) readIndexes(ctx context.Context) error {
	definitions := map[string]string{}
	var name, definition string
	err := sqlrun.ForEachRow(ctx, r.q, `SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL`,
		nil, []any{&name, &definition}, func() error {
			definitions[name] = definition
			return nil
		})
	if err != nil {
		return err
	}

	var tableName, collation string
	var isUnique, isPrimary bool
	var position int
	var column sql.NullString // null for an expression
	return sqlrun.ForEachRow(ctx, r.q, `SELECT t.name, i.name, i."unique", i.origin = 'pk', c.seqno, c.name, c.coll
		FROM pragma_table_list t JOIN pragma_index_list(CASE t.type WHEN 'table' THEN t.name END, 'main') i
		JOIN pragma_index_xinfo(i.name, 'main') c
		WHERE t.schema = 'main' AND c.key ORDER BY t.name, i.name, c.seqno`,
		nil, []any{&tableName, &name, &isUnique, &isPrimary, &position, &column, &collation}, func() error {
			t := r.table(tableName)
			if t == nil {
				return nil
			}
			if isPrimary {
				t.rowIDAlias = ""
			}
			if position == 0 && column.Valid {
				t.markIndexed(column.String)
			}
			if !isUnique {
				return nil
			}
			if position == 0 {
				t.uniques = append(t.uniques, &uniqueIndex{definition: definitions[name]})
			}
			index := t.uniques[len(t.uniques)-1]
			index.terms = append(index.terms, indexTerm{column, collation})
			return nil
		})
}

func (r *reader) readForeignKeys(ctx context.Context) error {
	var childName, parentName, column string
	var acts bool
	return sqlrun.ForEachRow(ctx, r.q, `SELECT t.name, f."table", f."from",
			f.on_update NOT IN ('NO ACTION', 'RESTRICT') OR f.on_delete NOT IN ('NO ACTION', 'RESTRICT')
		FROM pragma_table_list t JOIN pragma_foreign_key_list(CASE t.type WHEN 'table' THEN t.name END, 'main') f
		WHERE t.schema = 'main' ORDER BY t.name`,
		nil, []any{&childName, &parentName, &column, &acts}, func() error {
			child := r.table(childName)
			if child == nil {
				return nil
			}
			child.markIndexed(column)
			if parent := r.table(parentName); acts && parent != nil && !slices.Contains(parent.Cascades, child.Table) {
				parent.Cascades = append(parent.Cascades, child.Table)
			}
			return nil
		})
}

// readTriggers lists the log's triggers and then their views, which is the order in which they can be dropped.
func (r *reader) readTriggers(ctx context.Context) error {
	var kind, name, tableName, definition string
	inUse := map[string]bool{} // the watches whose table has a trigger
	return sqlrun.ForEachRow(ctx, r.q, `SELECT type, name, tbl_name, sql FROM sqlite_schema
		WHERE type IN ('trigger', 'view') ORDER BY type, name`,
		nil, []any{&kind, &name, &tableName, &definition}, func() error {
			on := r.Find(sqltext.Name{Name: tableName}, r.Schemas, true)
			switch {
			case kind == "view" && catalog.IsTriggerName(name):
				// A view stays behind when its table is dropped.
				obsolete := !inUse[name[:strings.LastIndex(name, "_")]]
				r.Triggers = append(r.Triggers, catalog.Trigger{Name: name, Body: definition, Drop: dropView(name), Obsolete: obsolete})
			case kind == "view", on == nil:
			case name == "gencache_retain":
				r.trims = true
			case catalog.IsTriggerName(name):
				// A trigger goes with its table when that is renamed, and still touches the scopes of the old name.
				watch := (&catalog.Watch{Table: on, Home: r.Home}).Name()
				obsolete := !strings.HasPrefix(name, watch)
				inUse[watch] = inUse[watch] || !obsolete
				r.Triggers = append(r.Triggers, catalog.Trigger{Table: on, Name: name, Body: definition, Drop: dropTrigger(name), Obsolete: obsolete})
			default:
				on.WritesElsewhere = true
				if t := r.table(tableName); t != nil && skipsOtherTriggers(definition) {
					t.coarse = true
				}
			}
			return nil
		})
}

// skipsOtherTriggers reports whether a user's trigger can leave a row changed, and skip the triggers that would follow it.
func skipsOtherTriggers(definition string) bool {
	tokens := tokensOf(definition)
	isAfter := slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("after") })
	for i, token := range tokens {
		if isAfter && token.Is("raise") && tokens.At(i+2).Is("ignore", "fail") {
			return true
		}
	}
	return false
}

func tokensOf(definition string) sqltext.Tokens {
	tokens, _ := sqltext.Split(definition, sqltext.SQLite) // SQLite has accepted it
	return tokens
}

// listIn returns the items in the first parentheses of a definition, and the tokens that follow them.
func listIn(definition string) (items []sqltext.Tokens, rest sqltext.Tokens) {
	tokens := tokensOf(definition)
	open := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("(") })
	if open < 0 {
		return nil, nil
	}
	items, next := tokens.List(open)
	return items, tokens[next:]
}
