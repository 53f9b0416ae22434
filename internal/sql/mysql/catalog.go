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

// SchemasWithTriggers returns the other databases in which any build has made triggers for this log.
func (Dialect) SchemasWithTriggers(ctx context.Context, q sqlrun.Querier) (schemas []string, err error) {
	var schema string
	err = sqlrun.ForEachRow(ctx, q, `SELECT DISTINCT trigger_schema FROM information_schema.triggers WHERE trigger_name LIKE 'gencache%'
		AND INSTR(action_statement, CONCAT(REPLACE(DATABASE(), '`+"`', '``'), '`.`gencache_outbox"+`')) > 0`, nil, []any{&schema}, func() error {
		schemas = append(schemas, schema)
		return nil
	})
	return schemas, err
}

// A reader fills in a catalog. The catalog has no versions to compare, so it also keeps all that it read.
type reader struct {
	*catalog.Catalog
	q           sqlrun.Querier
	facts       map[string][]string       // each schema's rows
	created     map[*catalog.Table]string // when each table's triggers were made
	foreignKeys []foreignKey
	cascades    map[*catalog.Table][]cascade // by the table that they change
}

type foreignKey struct {
	child, parent catalog.TableName
	name          string
	cascade
}

// ReadCatalog implements [catalog.Dialect].
func (d Dialect) ReadCatalog(ctx context.Context, q sqlrun.Querier, schemas []string) (*catalog.Catalog, error) {
	r, err := d.read(ctx, q, schemas)
	if err != nil {
		return nil, err
	}
	r.Builtins = builtins()
	r.Define = r.wanted
	r.Complete = r.HasTables("gencache_log")
	for _, fk := range r.foreignKeys {
		child := r.Table(fk.child.Schema, fk.child.Name)
		fk.cascade.parent = r.Find(sqltext.Name{Schema: fk.parent.Schema, Name: fk.parent.Name}, nil, true)
		switch {
		case child == nil:
		case fk.cascade.parent == nil:
			child.Unwatchable = fmt.Sprintf("changed by a foreign key to %q, on which the user lacks the TRIGGER privilege", fk.parent.Name)
		default:
			r.cascades[child] = append(r.cascades[child], fk.cascade)
		}
	}
	return r.Catalog, nil
}

func (d Dialect) read(ctx context.Context, q sqlrun.Querier, schemas []string) (r *reader, err error) {
	r = &reader{Catalog: catalog.New(), q: q, facts: map[string][]string{}, created: map[*catalog.Table]string{}, cascades: map[*catalog.Table][]cascade{}}
	if r.Settings, err = catalog.ReadSettings(ctx, q, d); err != nil {
		return nil, err
	}
	r.Home = r.Path[0]
	for _, schema := range append([]string{r.Home}, schemas...) {
		r.addSchema(schema)
	}
	for i := 0; i < len(r.Schemas); i++ { // foreign keys add to the list
		for _, read := range []func(context.Context, string) error{
			r.readTables, r.readColumns, r.readViews, r.readTriggers, r.readFunctions, r.readForeignKeys,
		} {
			if err := read(ctx, r.Schemas[i]); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

func (r *reader) addSchema(schema string) {
	if !slices.Contains(r.Schemas, schema) {
		r.Schemas = append(r.Schemas, schema)
	}
}

// each runs a query on one schema, which MariaDB then reads alone. Every column of the result is text.
func (r *reader) each(ctx context.Context, schema, query string, dest []*string, visit func()) error {
	name := Dialect{}.Literal(schema)
	if !strings.HasPrefix(name, "'") {
		name = "_utf8mb4 " + name
	}
	columns := make([]any, len(dest))
	for i := range dest {
		columns[i] = dest[i]
	}
	return sqlrun.ForEachRow(ctx, r.q, sqlrun.Fill(query, "schema", name), nil, columns, func() error {
		for _, value := range dest {
			r.facts[schema] = append(r.facts[schema], *value)
		}
		visit()
		return nil
	})
}

// readTables also reads create_time, which every ALTER TABLE sets. It shows a column that was dropped and added again.
func (r *reader) readTables(ctx context.Context, schema string) error {
	var name, kind, engine, altered string
	return r.each(ctx, schema, `SELECT table_name, table_type, COALESCE(engine, ''), COALESCE(CAST(UNIX_TIMESTAMP(create_time) AS CHAR), '')
		FROM information_schema.tables
		WHERE table_schema = {schema} AND table_type <> 'TEMPORARY' ORDER BY 1`, []*string{&name, &kind, &engine, &altered}, func() {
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
		"tinyint": catalog.Integer, "smallint": catalog.Integer, "mediumint": catalog.Integer, "int": catalog.Integer, "bigint": catalog.Integer, "uuid": catalog.UUID,
		"char": catalog.LooseText, "varchar": catalog.LooseText, "enum": catalog.LooseText,
		"tinytext": catalog.LooseText, "text": catalog.LooseText, "mediumtext": catalog.LooseText, "longtext": catalog.LooseText,
	}
	// Under these collations, printable ASCII texts are equal only if they differ in case or trailing spaces. Under
	// some others, I equals J or Y.
	plainCollation = regexp.MustCompile(`^[a-z0-9]+_(nopad_bin|bin|general|unicode|swedish|german|spanish|turkish|polish|danish|` +
		`chinese|japanese|korean|0900_|uca1400_(nopad_)?a|(de_pb|es|pl|ru|tr|sv|da)_0900_)`)
)

func (r *reader) readColumns(ctx context.Context, schema string) error {
	var tableName, name, base, typeName, collation, extra, initial string
	return r.each(ctx, schema, `SELECT table_name, column_name, data_type, column_type, COALESCE(collation_name, ''), COALESCE(extra, ''),
		COALESCE(column_default, '') FROM information_schema.columns WHERE table_schema = {schema} ORDER BY table_name, ordinal_position`,
		[]*string{&tableName, &name, &base, &typeName, &collation, &extra, &initial}, func() {
			col := catalog.Column{Name: name, TypeName: typeName, Kind: kinds[base]}
			switch {
			case strings.Contains(extra, "VIRTUAL"):
				col.Kind = catalog.Unusable
				col.TypeName = typeName + " (virtual)"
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
	// A trigger that writes to another database's outbox belongs to another log.
	outbox := "INTO gencache_outbox"
	if schema != r.Home {
		outbox = sqlrun.Qualify("`", r.Home, "gencache_outbox")
	}
	var name, tableName, body, created string
	return r.each(ctx, schema, `SELECT trigger_name, event_object_table, COALESCE(action_statement, ''),
		COALESCE(CAST(UNIX_TIMESTAMP(created) AS CHAR), '') FROM information_schema.triggers
		WHERE event_object_schema = {schema} AND trigger_name LIKE 'gencache%' ORDER BY 1`, []*string{&name, &tableName, &body, &created}, func() {
		if t := r.Table(schema, tableName); t != nil && catalog.IsTriggerName(name) && strings.Contains(body, outbox) {
			r.Triggers = append(r.Triggers, catalog.Trigger{Table: t, Name: name, Body: body, Drop: `DROP TRIGGER IF EXISTS ` + sqlrun.Qualify("`", schema, name)})
			r.created[t] += created + " "
		}
	})
}

// readFunctions takes no stored function for immutable, because the server does not check DETERMINISTIC.
func (r *reader) readFunctions(ctx context.Context, schema string) error {
	var name, altered, body string
	return r.each(ctx, schema, `SELECT routine_name, CAST(UNIX_TIMESTAMP(last_altered) AS CHAR), COALESCE(SHA2(routine_definition, 256), '')
		FROM information_schema.routines WHERE routine_schema = {schema} AND routine_type = 'FUNCTION' ORDER BY 1`,
		[]*string{&name, &altered, &body}, func() {
			r.Functions[strings.ToLower(name)] = append(r.Functions[strings.ToLower(name)], catalog.Function{Schema: schema})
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
	added := r.foreignKeys[start:]
	if err != nil || !slices.ContainsFunc(added, func(fk foreignKey) bool { return acts(fk.onUpdate) }) {
		return err
	}
	var tableName, name, key string
	return r.each(ctx, schema, `SELECT table_name, constraint_name, referenced_column_name FROM information_schema.key_column_usage
		WHERE table_schema = {schema} AND referenced_column_name IS NOT NULL ORDER BY 1, 2, ordinal_position`,
		[]*string{&tableName, &name, &key}, func() {
			if i := slices.IndexFunc(added, func(fk foreignKey) bool { return fk.child.Name == tableName && fk.name == name }); i >= 0 {
				added[i].keys = append(added[i].keys, key)
			}
		})
}
