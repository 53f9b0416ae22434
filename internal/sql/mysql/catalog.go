package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// innodbTables lists InnoDB's tables and partitions. Each gets a new id when it is truncated, rebuilt or made again.
const innodbTables = `information_schema. /*!80000 innodb_tables */ /*M! innodb_sys_tables */`

// A reader fills in a catalog.
type reader struct {
	*catalog.Catalog
	flavor
	q            sqlrun.Querier
	hasProcedure bool // [writeProcedure] exists
	foreignKeys  []foreignKey
	cascades     map[*catalog.Table][]cascade // by the table that they change
}

type foreignKey struct {
	child, parent catalog.TableName
	name          string
	cascade
}

// ReadCatalog implements [catalog.Dialect].
func (d Dialect) ReadCatalog(ctx context.Context, q sqlrun.Querier, schemas []string) (_ *catalog.Catalog, err error) {
	r := &reader{Catalog: catalog.New(), q: q, cascades: map[*catalog.Table][]cascade{}}
	if r.Settings, err = catalog.ReadSettings(ctx, q, d); err != nil {
		return nil, err
	}
	if err := q.QueryRowContext(ctx, `SELECT `+product).Scan(&r.Product); err != nil {
		return nil, err
	}
	r.flavor = flavorOf(r.Product)
	r.Home = r.Path[0]
	for _, schema := range append([]string{r.Home}, schemas...) {
		r.addSchema(schema)
	}
	for i := 0; i < len(r.Schemas); i++ { // foreign keys add to the list
		for _, read := range []func(context.Context, string) error{
			r.readTables, r.readColumns, r.readIndexes, r.readViews, r.readTriggers, r.readFunctions, r.readForeignKeys,
		} {
			if err := read(ctx, r.Schemas[i]); err != nil {
				return nil, err
			}
		}
	}
	if r.HasTables("gencache_version") {
		if r.Version, err = d.ReadVersion(ctx, q); err != nil {
			return nil, catalog.Explain(d, err)
		}
	}
	r.Complete = r.isComplete()
	r.Builtins = builtins()
	r.Define = r.define
	r.linkCascades()
	r.q = nil // the catalog keeps the reader, and must not keep a connection
	return r.Catalog, nil
}

// isComplete reports whether all of the log's own objects exist. A migration that was cut short may have left version
// 1's gencache_log.
func (r *reader) isComplete() bool {
	return r.HasTables(logTables...) && (r.hasProcedure || !r.isMariaDB) &&
		columnOf(r.Table(r.Home, "gencache_log"), "unnumbered").TypeName != ""
}

// linkCascades joins the tables by their foreign keys. A table cannot be watched if a cascade can reach it from one
// that the user cannot see.
func (r *reader) linkCascades() {
	hidden := map[*catalog.Table]string{}
	for _, fk := range r.foreignKeys {
		child := r.Table(fk.child.Schema, fk.child.Name)
		parent := r.Find(sqltext.Name{Schema: fk.parent.Schema, Name: fk.parent.Name}, nil, true)
		switch {
		case child == nil:
		case parent == nil:
			hidden[child] = fk.parent.Name
		default:
			fk.cascade.parent = parent
			r.cascades[child] = append(r.cascades[child], fk.cascade)
			if !slices.Contains(parent.Cascades, child) {
				parent.Cascades = append(parent.Cascades, child)
			}
		}
	}
	for child, name := range hidden {
		for reached := []*catalog.Table{child}; len(reached) > 0; reached = reached[1:] {
			if t := reached[0]; t.Unwatchable == "" {
				t.Unwatchable = fmt.Sprintf("changed by a foreign key to %q, on which the user lacks the TRIGGER privilege", name)
				reached = append(reached, t.Cascades...)
			}
		}
	}
}

func (r *reader) addSchema(schema string) {
	if !slices.Contains(r.Schemas, schema) {
		r.Schemas = append(r.Schemas, schema)
	}
}

// each runs a query on one schema, which MariaDB then reads alone. Every column of the result is text.
func (r *reader) each(ctx context.Context, schema, query string, dest []*string, visit func()) error {
	columns := make([]any, len(dest))
	for i := range dest {
		columns[i] = dest[i]
	}
	return sqlrun.ForEachRow(ctx, r.q, sqlrun.Fill(query, "schema", textLiteral(schema)), nil, columns, func() error {
		visit()
		return nil
	})
}

func (r *reader) readTables(ctx context.Context, schema string) error {
	var name, kind, engine string
	return r.each(ctx, schema, `SELECT table_name, table_type, COALESCE(engine, '') FROM information_schema.tables
		WHERE table_schema = {schema} AND table_type <> 'TEMPORARY' ORDER BY 1`, []*string{&name, &kind, &engine}, func() {
		t := &catalog.Table{TableName: catalog.TableName{Schema: schema, Name: name}, IsView: kind == "VIEW"}
		switch {
		case kind != "BASE TABLE":
			t.Unwatchable = "of the type " + kind
		case engine != "InnoDB":
			t.Unwatchable = "stored by " + engine + ", and only InnoDB commits a change together with its touch"
		}
		r.Add(t)
	})
}

var (
	kinds = map[string]catalog.Kind{
		"tinyint": catalog.Integer, "smallint": catalog.Integer, "mediumint": catalog.Integer,
		"int": catalog.Integer, "bigint": catalog.Integer, "uuid": catalog.UUID,
		"char": catalog.LooseText, "varchar": catalog.LooseText, "enum": catalog.LooseText,
		"tinytext": catalog.LooseText, "text": catalog.LooseText, "mediumtext": catalog.LooseText, "longtext": catalog.LooseText,
	}
	// Under these collations, printable ASCII texts are equal only if they differ in case or trailing spaces. Under
	// some others, I equals J or Y.
	plainCollation = regexp.MustCompile(`^[a-z0-9]+_(nopad_bin|bin|general|unicode|swedish|german|spanish|turkish|polish|danish|` +
		`chinese|japanese|korean|0900_|uca1400_(nopad_)?a|(de_pb|es|pl|ru|tr|sv|da)_0900_)`)
)

// unescape undoes what MySQL's catalog does to the quotes in an expression.
var unescape = strings.NewReplacer(`\'`, `'`, `\\`, `\`)

func (r *reader) readColumns(ctx context.Context, schema string) error {
	var tableName, name, base, typeName, collation, extra, generated, key string
	return r.each(ctx, schema, `SELECT table_name, column_name, data_type, column_type, COALESCE(collation_name, ''), COALESCE(extra, ''),
		COALESCE(generation_expression, ''), column_key FROM information_schema.columns
		WHERE table_schema = {schema} ORDER BY table_name, ordinal_position`,
		[]*string{&tableName, &name, &base, &typeName, &collation, &extra, &generated, &key}, func() {
			col := catalog.Column{Name: name, TypeName: typeName, Kind: kinds[base]}
			col.Unique = key == "PRI" || key == "UNI"
			col.IsEnum = base == "enum"
			col.Collation = collation
			col.Generated = generated
			if !r.isMariaDB {
				col.Generated = unescape.Replace(generated)
			}
			switch {
			case strings.Contains(extra, "VIRTUAL"):
				col.Kind = catalog.Unusable
				col.Virtual = true
			case strings.HasSuffix(typeName, "binary(16)"):
				col.Kind = catalog.UUIDBytes
			case col.Kind == catalog.LooseText && !plainCollation.MatchString(collation):
				col.Kind = catalog.Unusable
				col.TypeName = typeName + " with the collation " + collation
			}
			if t := r.Table(schema, tableName); t != nil {
				t.Columns = append(t.Columns, col)
			}
		})
}

func (r *reader) readIndexes(ctx context.Context, schema string) error {
	var tableName, name string
	return r.each(ctx, schema, `SELECT table_name, column_name FROM information_schema.statistics
		WHERE table_schema = {schema} AND (seq_in_index = 1 OR index_name = 'PRIMARY') AND column_name IS NOT NULL
		AND index_type NOT IN ('FULLTEXT', 'SPATIAL')`, []*string{&tableName, &name}, func() {
		r.markIndexed(schema, tableName, name)
	})
}

func (r *reader) markIndexed(schema, tableName, name string) {
	t := r.Table(schema, tableName)
	if t == nil {
		return
	}
	if i := slices.IndexFunc(t.Columns, func(col catalog.Column) bool { return strings.EqualFold(col.Name, name) }); i >= 0 {
		t.Columns[i].Indexed = true
	}
}

func (r *reader) readViews(ctx context.Context, schema string) error {
	var name, definition string
	return r.each(ctx, schema, `SELECT table_name, COALESCE(view_definition, '') FROM information_schema.views
		WHERE table_schema = {schema} ORDER BY 1`, []*string{&name, &definition}, func() {
		if t := r.Table(schema, name); t != nil {
			t.Definition = definition
		}
	})
}

func (r *reader) readTriggers(ctx context.Context, schema string) error {
	var name, tableName, body string
	return r.each(ctx, schema, `SELECT trigger_name, event_object_table, COALESCE(action_statement, '') FROM information_schema.triggers
		WHERE event_object_schema = {schema} ORDER BY 1`, []*string{&name, &tableName, &body}, func() {
		t := r.Table(schema, tableName)
		switch {
		case t == nil:
		case !catalog.IsTriggerName(name):
			t.WritesElsewhere = true
		case r.writesToOwnLog(schema, body):
			r.Triggers = append(r.Triggers, catalog.Trigger{
				Table: t, Name: name, Body: body, Drop: `DROP TRIGGER IF EXISTS ` + qualify(schema, name), Obsolete: r.wasRenamed(t, name),
			})
		}
	})
}

// writesToOwnLog tells this log's triggers from those of a log in another database.
func (r *reader) writesToOwnLog(schema, body string) bool {
	if schema == r.Home {
		return strings.Contains(body, "INTO "+outboxTable) || strings.Contains(body, "CALL "+writeProcedure)
	}
	return strings.Contains(body, qualify(r.Home, outboxTable)) || strings.Contains(body, qualify(r.Home, writeProcedure))
}

// wasRenamed reports whether a trigger was made for its table under another name, which its records still have.
func (r *reader) wasRenamed(t *catalog.Table, trigger string) bool {
	w := catalog.Watch{Table: t, Home: r.Home}
	return !strings.HasPrefix(trigger, w.Name()) && !strings.Contains(trigger, "_"+cascadeRole)
}

// readFunctions takes no stored function for immutable, because the server does not check DETERMINISTIC.
func (r *reader) readFunctions(ctx context.Context, schema string) error {
	var name, kind, body string
	return r.each(ctx, schema, `SELECT routine_name, routine_type, COALESCE(routine_definition, '') FROM information_schema.routines
		WHERE routine_schema = {schema} AND (routine_type = 'FUNCTION' OR routine_name = '`+writeProcedure+`') ORDER BY 1`,
		[]*string{&name, &kind, &body}, func() {
			if kind != "FUNCTION" {
				r.hasProcedure = r.hasProcedure || schema == r.Home
				return
			}
			key := strings.ToLower(name)
			r.Functions[key] = append(r.Functions[key], catalog.Function{Schema: schema, Name: name, Body: body})
		})
}

func (r *reader) readForeignKeys(ctx context.Context, schema string) error {
	fk := foreignKey{child: catalog.TableName{Schema: schema}}
	start := len(r.foreignKeys)
	err := r.each(ctx, schema, `SELECT table_name, constraint_name, unique_constraint_schema, referenced_table_name, delete_rule, update_rule
		FROM information_schema.referential_constraints WHERE constraint_schema = {schema} ORDER BY 1, 2`,
		[]*string{&fk.child.Name, &fk.name, &fk.parent.Schema, &fk.parent.Name, &fk.onDelete, &fk.onUpdate}, func() {
			if acts(fk.onDelete) || acts(fk.onUpdate) {
				r.foreignKeys = append(r.foreignKeys, fk)
				r.addSchema(fk.parent.Schema)
			}
		})
	if err != nil {
		return err
	}
	type constraint struct{ table, name string }
	added := map[constraint]*foreignKey{}
	for i := start; i < len(r.foreignKeys); i++ {
		fk := &r.foreignKeys[i]
		added[constraint{fk.child.Name, fk.name}] = fk
	}
	var c constraint
	var column, key string
	return r.each(ctx, schema, `SELECT table_name, constraint_name, column_name, referenced_column_name FROM information_schema.key_column_usage
		WHERE table_schema = {schema} AND referenced_column_name IS NOT NULL ORDER BY 1, 2, ordinal_position`,
		[]*string{&c.table, &c.name, &column, &key}, func() {
			r.markIndexed(schema, c.table, column)
			if fk := added[c]; fk != nil {
				fk.columns = append(fk.columns, column)
				fk.keys = append(fk.keys, key)
			}
		})
}
