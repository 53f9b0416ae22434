package sqllog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// sessionQuery uses comments that only MySQL, or only MariaDB, executes.
func (mysql) sessionQuery() string {
	return `SELECT JSON_OBJECT('server', CONCAT_WS('/', @@server_id, @@hostname, @@port), 'path', JSON_ARRAY(COALESCE(DATABASE(), '')),
		'unsafe', CASE WHEN @@autocommit = 0 THEN 'autocommit off'
			WHEN /*!80000 @@transaction_isolation */ /*M! @@tx_isolation */ = 'READ-UNCOMMITTED' THEN 'the isolation level READ UNCOMMITTED' END)`
}

// mysqlStorage lists InnoDB's tables and partitions. Each gets a new id when it is truncated, rebuilt or made again.
const mysqlStorage = `information_schema. /*!80000 innodb_tables */ /*M! innodb_sys_tables */`

func (d mysql) checkServer(ctx context.Context, q querier) error {
	s, err := readSettings(ctx, q, d)
	switch {
	case err != nil:
		return err
	case s.Unsafe != "":
		return errors.New("the log's pool must not have " + s.Unsafe)
	case s.Path[0] == "":
		return errors.New("the log's pool has no database; name one in its DSN")
	}
	// Without the privilege, MariaDB may answer with no rows.
	var n int
	err = q.QueryRowContext(ctx, `SELECT COUNT(*) FROM (SELECT 1 FROM `+mysqlStorage+` LIMIT 1) t`).Scan(&n)
	if isDenied(err) || err == nil && n == 0 {
		return errors.New("the user needs the PROCESS privilege, without which TRUNCATE cannot be seen")
	}
	return err
}

// schemasWithTriggers returns the other databases in which any build has made triggers for this log.
func (mysql) schemasWithTriggers(ctx context.Context, q querier) (schemas []string, err error) {
	var schema string
	err = forEachRow(ctx, q, `SELECT DISTINCT trigger_schema FROM information_schema.triggers WHERE trigger_name LIKE 'gencache%'
		AND INSTR(action_statement, CONCAT(REPLACE(DATABASE(), '`+"`', '``'), '`.`gencache_outbox"+`')) > 0`, nil, []any{&schema}, func() error {
		schemas = append(schemas, schema)
		return nil
	})
	return schemas, err
}

// A mysqlReader fills in a catalog. The catalog has no versions to compare, so it also keeps all that it read.
type mysqlReader struct {
	*catalog
	q           querier
	facts       map[string][]string // each schema's rows
	created     map[*table]string   // when each table's triggers were made
	foreignKeys []foreignKey
}

type foreignKey struct {
	child, parent tableName
	name          string
	cascade
}

func (d mysql) readCatalog(ctx context.Context, q querier, schemas []string) (*catalog, error) {
	r, err := d.read(ctx, q, schemas)
	if err != nil {
		return nil, err
	}
	r.builtins = addBuiltins(map[string]int{"unix_timestamp": 1}, keywords, mysqlFunctions)
	r.complete = r.hasTables(mysqlTableNames...)
	for _, fk := range r.foreignKeys {
		child := r.table(fk.child.schema, fk.child.name)
		fk.cascade.parent = r.find(sqltext.Name{Schema: fk.parent.schema, Name: fk.parent.name}, nil, true)
		switch {
		case child == nil:
		case fk.cascade.parent == nil:
			child.unwatchable = fmt.Sprintf("changed by a foreign key to %q, on which the user lacks the TRIGGER privilege", fk.parent.name)
		default:
			child.cascades = append(child.cascades, fk.cascade)
		}
	}
	return r.catalog, nil
}

func (d mysql) read(ctx context.Context, q querier, schemas []string) (r *mysqlReader, err error) {
	r = &mysqlReader{catalog: newCatalog(), q: q, facts: map[string][]string{}, created: map[*table]string{}}
	if r.settings, err = readSettings(ctx, q, d); err != nil {
		return nil, err
	}
	r.home = r.Path[0]
	for _, schema := range append([]string{r.home}, schemas...) {
		r.addSchema(schema)
	}
	for i := 0; i < len(r.schemas); i++ { // foreign keys add to the list
		for _, read := range []func(context.Context, string) error{
			r.readTables, r.readColumns, r.readViews, r.readTriggers, r.readFunctions, r.readForeignKeys,
		} {
			if err := read(ctx, r.schemas[i]); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

func (r *mysqlReader) addSchema(schema string) {
	if !slices.Contains(r.schemas, schema) {
		r.schemas = append(r.schemas, schema)
	}
}

// each runs a query on one schema, which MariaDB then reads alone. Every column of the result is text.
func (r *mysqlReader) each(ctx context.Context, schema, query string, dest []*string, visit func()) error {
	name := mysql{}.literal(schema)
	if !strings.HasPrefix(name, "'") {
		name = "_utf8mb4 " + name
	}
	columns := make([]any, len(dest))
	for i := range dest {
		columns[i] = dest[i]
	}
	return forEachRow(ctx, r.q, fill(query, "schema", name), nil, columns, func() error {
		for _, value := range dest {
			r.facts[schema] = append(r.facts[schema], *value)
		}
		visit()
		return nil
	})
}

// readTables also reads create_time, which every ALTER TABLE sets. It shows a column that was dropped and added again.
func (r *mysqlReader) readTables(ctx context.Context, schema string) error {
	var name, kind, engine, altered string
	return r.each(ctx, schema, `SELECT table_name, table_type, COALESCE(engine, ''), COALESCE(CAST(UNIX_TIMESTAMP(create_time) AS CHAR), '')
		FROM information_schema.tables
		WHERE table_schema = {schema} AND table_type <> 'TEMPORARY' ORDER BY 1`, []*string{&name, &kind, &engine, &altered}, func() {
		t := &table{tableName: tableName{schema, name}, isView: kind == "VIEW"}
		switch {
		case kind != "BASE TABLE":
			t.unwatchable = "of the type " + kind
		case engine != "InnoDB":
			t.unwatchable = "stored by " + engine + ", and only InnoDB commits a change together with its touch"
		}
		r.add(t)
	})
}

var (
	mysqlKinds = map[string]valueKind{
		"tinyint": integer, "smallint": integer, "mediumint": integer, "int": integer, "bigint": integer, "uuid": uuid,
		"char": looseText, "varchar": looseText, "enum": looseText,
		"tinytext": looseText, "text": looseText, "mediumtext": looseText, "longtext": looseText,
	}
	// Under these collations, printable ASCII texts are equal only if they differ in case or trailing spaces. Under
	// some others, I equals J or Y.
	mysqlPlainCollation = regexp.MustCompile(`^[a-z0-9]+_(nopad_bin|bin|general|unicode|swedish|german|spanish|turkish|polish|danish|` +
		`chinese|japanese|korean|0900_|uca1400_(nopad_)?a|(de_pb|es|pl|ru|tr|sv|da)_0900_)`)
)

func (r *mysqlReader) readColumns(ctx context.Context, schema string) error {
	var tableName, name, base, typeName, collation, extra, initial string
	return r.each(ctx, schema, `SELECT table_name, column_name, data_type, column_type, COALESCE(collation_name, ''), COALESCE(extra, ''),
		COALESCE(column_default, '') FROM information_schema.columns WHERE table_schema = {schema} ORDER BY table_name, ordinal_position`,
		[]*string{&tableName, &name, &base, &typeName, &collation, &extra, &initial}, func() {
			col := column{name, typeName, mysqlKinds[base]}
			switch {
			case strings.Contains(extra, "VIRTUAL"):
				col.kind, col.typeName = unusable, typeName+" (virtual)"
			case strings.HasSuffix(typeName, "binary(16)"):
				col.kind = uuidBytes
			case col.kind == looseText && !mysqlPlainCollation.MatchString(collation):
				col.kind, col.typeName = unusable, typeName+" with the collation "+collation
			}
			if t := r.table(schema, tableName); t != nil {
				t.columns = append(t.columns, col)
			}
		})
}

func (r *mysqlReader) readViews(ctx context.Context, schema string) error {
	var name, definition string
	return r.each(ctx, schema, `SELECT table_name, COALESCE(view_definition, '') FROM information_schema.views
		WHERE table_schema = {schema} ORDER BY 1`, []*string{&name, &definition}, func() {
		if t := r.table(schema, name); t != nil {
			t.definition = definition
		}
	})
}

func (r *mysqlReader) readTriggers(ctx context.Context, schema string) error {
	// A trigger that writes to another database's outbox belongs to another log.
	outbox := "INTO gencache_outbox"
	if schema != r.home {
		outbox = qualify("`", r.home, "gencache_outbox")
	}
	var name, tableName, body, created string
	return r.each(ctx, schema, `SELECT trigger_name, event_object_table, COALESCE(action_statement, ''),
		COALESCE(CAST(UNIX_TIMESTAMP(created) AS CHAR), '') FROM information_schema.triggers
		WHERE event_object_schema = {schema} AND trigger_name LIKE 'gencache%' ORDER BY 1`, []*string{&name, &tableName, &body, &created}, func() {
		if t := r.table(schema, tableName); t != nil && isTriggerName(name) && strings.Contains(body, outbox) {
			r.triggers = append(r.triggers, trigger{table: t, name: name, body: body, drop: `DROP TRIGGER IF EXISTS ` + qualify("`", schema, name)})
			r.created[t] += created + " "
		}
	})
}

// readFunctions takes no stored function for immutable, because the server does not check DETERMINISTIC.
func (r *mysqlReader) readFunctions(ctx context.Context, schema string) error {
	var name, altered, body string
	return r.each(ctx, schema, `SELECT routine_name, CAST(UNIX_TIMESTAMP(last_altered) AS CHAR), COALESCE(SHA2(routine_definition, 256), '')
		FROM information_schema.routines WHERE routine_schema = {schema} AND routine_type = 'FUNCTION' ORDER BY 1`,
		[]*string{&name, &altered, &body}, func() {
			r.functions[strings.ToLower(name)] = append(r.functions[strings.ToLower(name)], function{schema: schema})
		})
}

func (r *mysqlReader) readForeignKeys(ctx context.Context, schema string) error {
	fk := foreignKey{child: tableName{schema: schema}}
	start := len(r.foreignKeys)
	err := r.each(ctx, schema, `SELECT table_name, constraint_name, unique_constraint_schema, referenced_table_name, delete_rule, update_rule
		FROM information_schema.referential_constraints WHERE constraint_schema = {schema} ORDER BY 1, 2`,
		[]*string{&fk.child.name, &fk.name, &fk.parent.schema, &fk.parent.name, &fk.onDelete, &fk.onUpdate}, func() {
			if acts(fk.onDelete) || acts(fk.onUpdate) {
				r.foreignKeys = append(r.foreignKeys, fk)
				r.addSchema(fk.parent.schema)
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
			if i := slices.IndexFunc(added, func(fk foreignKey) bool { return fk.child.name == tableName && fk.name == name }); i >= 0 {
				added[i].keys = append(added[i].keys, key)
			}
		})
}

func (j *mysqlJournal) takeFingerprint(ctx context.Context, schemas []string) (fingerprint, error) {
	r, err := mysql{}.read(ctx, j.db, schemas)
	if err != nil {
		return fingerprint{}, err
	}
	ids, err := j.readStorage(ctx)
	if err != nil {
		return fingerprint{}, err
	}
	// The upper bits of UUID_SHORT are the time at which the server started.
	var started string
	if err := j.db.QueryRowContext(ctx, `SELECT UUID_SHORT() >> 24`).Scan(&started); err != nil {
		return fingerprint{}, err
	}
	storage := func(t tableName) string {
		if own := ids[storageKey(t.schema, t.name)]; len(own) > 0 {
			return digest(own...)
		}
		return digest(fmt.Sprint(ids)) // InnoDB spells its name in another way, so any table may be the one
	}
	f := fingerprint{Schemas: map[string]string{}, Tables: map[string]tableFingerprint{}}
	f.Server = digest(r.Server, started, storage(tableName{r.home, "gencache_log"}), storage(tableName{r.home, "gencache_outbox"}))
	for schema, facts := range r.facts {
		f.Schemas[schema] = digest(facts...)
	}
	for t, created := range r.created {
		f.Tables[allRowsScope(r.home, t.tableName)] = tableFingerprint{storage(t.tableName), digest(created)}
	}
	return f, nil
}

// readStorage returns the ids of InnoDB's tables and partitions, by storageKey.
func (j *mysqlJournal) readStorage(ctx context.Context) (map[string][]string, error) {
	ids := map[string][]string{}
	var id, name string
	err := forEachRow(ctx, j.db, `SELECT table_id, name FROM `+mysqlStorage+` ORDER BY table_id`, nil, []any{&id, &name}, func() error {
		schema, table, _ := strings.Cut(name, "/")
		if i := strings.Index(strings.ToLower(table), "#p#"); i > 0 {
			table = table[:i]
		}
		if !strings.HasPrefix(table, "#sql") { // the copy that an ALTER TABLE is building
			ids[storageKey(schema, table)] = append(ids[storageKey(schema, table)], id)
		}
		return nil
	})
	if err == nil && len(ids) == 0 {
		err = mysql{}.checkServer(ctx, j.db)
	}
	return ids, err
}

var (
	// InnoDB may write an unusual character of a name as @002d, or as @0h if it is a letter.
	mysqlEscape  = regexp.MustCompile(`@([0-9a-f]{4}|..)`)
	mysqlUnusual = regexp.MustCompile(`\W`)
)

// storageKey returns a name without its unusual characters, however they are written. Two tables with one key only cost
// each other misses.
func storageKey(schema, table string) string {
	strip := func(name string) string {
		return strings.ToLower(mysqlUnusual.ReplaceAllString(mysqlEscape.ReplaceAllString(name, ""), ""))
	}
	return strip(schema) + "/" + strip(table)
}
