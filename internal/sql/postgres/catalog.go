package postgres

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// withSchemas starts a query with the schemas to read: those of the search path, those in the JSON array $1, and
// those that hold their tables' partitions, views of them, or the tables and functions of their row policies. Users'
// objects have oids from 16384.
const withSchemas = `WITH RECURSIVE links(source, target) AS (
	SELECT p.relnamespace, c.relnamespace
	FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent JOIN pg_class c ON c.oid = i.inhrelid
	WHERE c.relpersistence <> 't' AND c.relkind IN ('r', 'p', 'f')
	UNION
	SELECT t.relnamespace, v.relnamespace
	FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
	JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
	JOIN pg_class t ON t.oid = d.refobjid
	WHERE r.oid >= 16384 AND d.objid >= 16384 AND v.relpersistence <> 't'
	UNION
	SELECT t.relnamespace, coalesce(f.pronamespace, c.relnamespace)
	FROM pg_policy p JOIN pg_class t ON t.oid = p.polrelid
	JOIN pg_depend d ON d.classid = 'pg_policy'::regclass AND d.objid = p.oid AND d.refobjid >= 16384
	LEFT JOIN pg_proc f ON d.refclassid = 'pg_proc'::regclass AND f.oid = d.refobjid
	LEFT JOIN pg_class c ON d.refclassid = 'pg_class'::regclass AND c.oid = d.refobjid
), reached(oid) AS (
	SELECT oid FROM pg_namespace
	WHERE nspname = ANY (current_schemas(false)) OR lower(nspname) IN (SELECT lower(json_array_elements_text($1::text::json)))
	UNION
	SELECT target FROM links JOIN reached ON source = reached.oid
), schemas AS (
	SELECT oid, nspname::text FROM pg_namespace WHERE oid IN (SELECT oid FROM reached)
), relations AS (
	SELECT c.oid, c.relnamespace, s.nspname, c.relname::text, c.relkind, c.relrowsecurity, c.relispartition
	FROM pg_class c JOIN schemas s ON s.oid = c.relnamespace
	WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c') AND c.relpersistence <> 't'
)
`

// A reader fills in a catalog.
type reader struct {
	*catalog.Catalog
	q     sqlrun.Querier
	named []any // the argument of withSchemas

	ofOID       map[int64]*catalog.Table
	types       map[*catalog.Table]map[string]columnType
	definitions []definition // those that are still to be read
}

// ReadCatalog implements [catalog.Dialect].
func (d Dialect) ReadCatalog(ctx context.Context, q sqlrun.Querier, schemas []string) (c *catalog.Catalog, err error) {
	r := reader{
		Catalog: catalog.New(),
		named:   []any{sqlrun.JSONList(schemas)},
		ofOID:   map[int64]*catalog.Table{},
		types:   map[*catalog.Table]map[string]columnType{},
	}
	if r.Settings, err = catalog.ReadSettings(ctx, q, d); err != nil {
		return nil, err
	}
	at, err := locate(ctx, q)
	if err != nil {
		return nil, err
	}
	r.Home = at.home
	r.LogSchema = at.schema
	r.Define = definer{at, r.types}.define
	if r.Version, err = at.readVersion(ctx, q); err != nil {
		return nil, catalog.Explain(d, err)
	}
	if err := r.readSystemTables(ctx, q); err != nil {
		return nil, err
	}
	if err := r.readDefinitions(ctx, q); err != nil {
		return nil, err
	}
	return r.Catalog, nil
}

// readSystemTables reads all that needs no lock on a user's table. Its transaction gives the queries one snapshot, and
// keeps the server from compiling them, which it would do where there are thousands of tables.
func (r *reader) readSystemTables(ctx context.Context, q sqlrun.Querier) error {
	r.q = q
	if db, ok := q.(*sql.DB); ok {
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it has written nothing
		if _, err := tx.ExecContext(ctx, `SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '10s'`); err != nil {
			return err
		}
		r.q = tx
	}
	for _, read := range []func(context.Context) error{
		r.readSchemas, r.readTables, r.readColumns, r.readInheritance, r.readCascades, r.readPolicies, r.readTriggers, r.readLog, r.readBuiltins,
	} {
		if err := read(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSchemas(ctx context.Context) error {
	var schema string
	return sqlrun.ForEachRow(ctx, r.q, withSchemas+`SELECT nspname FROM schemas`, r.named, []any{&schema}, func() error {
		r.Schemas = append(r.Schemas, schema)
		return nil
	})
}

// readTables does not count the triggers behind foreign keys as a user's. PostgreSQL 14 calls a partition's copy of a
// user's trigger internal too.
func (r *reader) readTables(ctx context.Context) error {
	var oid int64
	var t catalog.Table
	var kind string
	return sqlrun.ForEachRow(ctx, r.q, withSchemas+`SELECT oid::bigint, nspname, relname, relkind::text, relrowsecurity, relispartition,
			oid IN (SELECT tgrelid FROM pg_trigger WHERE (NOT tgisinternal OR tgconstraint = 0) AND tgname !~ '^gencache_')
			OR oid IN (SELECT ev_class FROM pg_rewrite WHERE rulename <> '_RETURN')
		FROM relations WHERE relkind <> 'c' ORDER BY nspname, relname`,
		r.named, []any{&oid, &t.Schema, &t.Name, &kind, &t.HasPolicy, &t.IsPartition, &t.WritesElsewhere}, func() error {
			added := t
			switch kind {
			case "v":
				added.IsView = true
				r.definitions = append(r.definitions, definition{"view", oid, func(text string) { added.Definition = text }})
			case "m":
				added.Unwatchable = "a materialized view"
			case "f":
				added.Unwatchable = "a foreign table"
			}
			r.Add(&added)
			r.ofOID[oid] = &added
			r.types[&added] = map[string]columnType{}
			return nil
		})
}

// columnsQuery follows domains to their base types. The name of the column with an ICU locale depends on the server's
// version. A stored generated column is compared like any other, so only a virtual one's expression is needed.
const columnsQuery = withSchemas + `, bases(oid, base) AS (
		SELECT oid, oid FROM pg_type WHERE typtype IN ('b', 'e') AND typcategory <> 'A'
		UNION ALL
		SELECT t.oid, b.base FROM pg_type t JOIN bases b ON b.oid = t.typbasetype
	), indexed(oid, attnum) AS (
		SELECT indrelid, indkey[0] FROM pg_index
		UNION SELECT conrelid, unnest(conkey) FROM pg_constraint WHERE contype IN ('p', 'f')
	)
	SELECT r.oid::bigint, a.attname::text, format_type(a.atttypid, a.atttypmod), own.typname::text,
		CASE WHEN t.oid < 16384 THEN t.typname::text ELSE '' END,
		CASE WHEN t.typtype = 'e' THEN 'text' ELSE coalesce(t.typname::text, '') END, coalesce(co.collisdeterministic, true),
		CASE WHEN NOT co.collisdeterministic
			THEN concat(to_jsonb(co)->>'colllocale', to_jsonb(co)->>'colliculocale', co.collcollate, to_jsonb(co)->>'collicurules') ELSE '' END,
		getdatabaseencoding() = 'UTF8', i.oid IS NOT NULL, coalesce(d.oid::bigint, 0)
	FROM relations r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped JOIN pg_type own ON own.oid = a.atttypid
	LEFT JOIN bases b ON b.oid = a.atttypid LEFT JOIN pg_type t ON t.oid = b.base LEFT JOIN pg_collation co ON co.oid = a.attcollation
	LEFT JOIN indexed i ON i.oid = r.oid AND i.attnum = a.attnum
	LEFT JOIN pg_attrdef d ON a.attgenerated = 'v' AND d.adrelid = r.oid AND d.adnum = a.attnum
	WHERE r.relkind IN ('r', 'p') ORDER BY r.oid, a.attnum`

func (r *reader) readColumns(ctx context.Context) error {
	var oid, expressionOID int64
	var col catalog.Column
	var typ columnType
	var spelledAs, locale string
	var deterministic, unicode bool
	dest := []any{&oid, &col.Name, &col.TypeName, &typ.name, &typ.base, &spelledAs, &deterministic, &locale, &unicode, &col.Indexed, &expressionOID}
	return sqlrun.ForEachRow(ctx, r.q, columnsQuery, r.named, dest, func() error {
		t := r.ofOID[oid]
		if t == nil {
			return nil
		}
		col.Kind = kinds[spelledAs]
		col.Virtual = expressionOID != 0
		switch {
		case col.Virtual:
			col.Kind = catalog.Unusable
			i := len(t.Columns)
			r.definitions = append(r.definitions, definition{"column", expressionOID, func(text string) { t.Columns[i].Generated = text }})
		case !deterministic && !caseInsensitiveLocale.MatchString(locale):
			col.Kind = catalog.Unusable
			col.TypeName += " with the collation " + locale
		case col.Kind == catalog.Text && (!deterministic || !unicode):
			col.Kind = catalog.LooseText
		}
		t.Columns = append(t.Columns, col)
		r.types[t][col.Name] = typ
		return nil
	})
}

var (
	kinds = map[string]catalog.Kind{
		"int2": catalog.Integer, "int4": catalog.Integer, "int8": catalog.Integer, "uuid": catalog.UUID,
		"text": catalog.Text, "varchar": catalog.Text, "bpchar": catalog.Text, "citext": catalog.LooseText,
	}
	// Under these ICU locales, printable ASCII texts are equal only if they differ in case alone. Others may ignore
	// punctuation or leading zeros.
	caseInsensitiveLocale = regexp.MustCompile(`(?i)^(und|(en|de|fr|es|it|pt|nl)([-_][a-z]{2})?)?(-u-ks-level[123]|@colStrength=\w+)?$`)
)

func (r *reader) readInheritance(ctx context.Context) error {
	var parentOID, childOID int64
	return sqlrun.ForEachRow(ctx, r.q, `SELECT inhparent::bigint, inhrelid::bigint FROM pg_inherits ORDER BY inhrelid::regclass::text, inhseqno`,
		nil, []any{&parentOID, &childOID}, func() error {
			if parent, child := r.ofOID[parentOID], r.ofOID[childOID]; parent != nil && child != nil {
				parent.Children = append(parent.Children, child)
				child.Parents = append(child.Parents, parent)
			}
			return nil
		})
}

// readCascades reads the foreign keys that have an action. One from a schema that is not read may lead anywhere.
func (r *reader) readCascades(ctx context.Context) error {
	var parentOID, childOID int64
	return sqlrun.ForEachRow(ctx, r.q, `SELECT DISTINCT confrelid::bigint, conrelid::bigint FROM pg_constraint
		WHERE contype = 'f' AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY 1, 2`,
		nil, []any{&parentOID, &childOID}, func() error {
			switch parent, child := r.ofOID[parentOID], r.ofOID[childOID]; {
			case parent == nil:
			case child == nil:
				parent.WritesElsewhere = true
			default:
				parent.Cascades = append(parent.Cascades, child)
			}
			return nil
		})
}

// readPolicies finds the policies that a query can meet, for any role.
func (r *reader) readPolicies(ctx context.Context) error {
	var tableOID, oid int64
	return sqlrun.ForEachRow(ctx, r.q, `SELECT polrelid::bigint, oid::bigint FROM pg_policy WHERE polcmd IN ('r', '*') AND polqual IS NOT NULL ORDER BY oid`,
		nil, []any{&tableOID, &oid}, func() error {
			if t := r.ofOID[tableOID]; t != nil && t.HasPolicy {
				i := len(t.Policies)
				t.Policies = append(t.Policies, "")
				r.definitions = append(r.definitions, definition{"policy", oid, func(text string) { t.Policies[i] = text }})
			}
			return nil
		})
}

// readTriggers lists the functions first. Dropping one drops its triggers too, in whatever schema they are.
func (r *reader) readTriggers(ctx context.Context) error {
	var oid int64
	var name, function, body string
	var unused, copied bool
	return sqlrun.ForEachRow(ctx, r.q, `WITH functions AS (
			SELECT p.oid, p.proname::text, p.prosrc FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
			WHERE p.proname ~ '^gencache_(v2_)?[0-9a-f]{12}$' AND n.nspname = $1::text
		)
		SELECT 0::bigint, proname, proname, prosrc, oid NOT IN (SELECT tgfoid FROM pg_trigger), false FROM functions
		UNION ALL
		SELECT t.tgrelid::bigint, t.tgname::text, f.proname,
			concat_ws(' ', t.tgenabled, t.tgtype, f.proname, left(encode(t.tgargs, 'escape'), 12), nullif(t.tgattr::text, ''), t.tgqual),
			false, t.tgparentid <> 0
		FROM pg_trigger t JOIN functions f ON f.oid = t.tgfoid ORDER BY 1, 2`,
		[]any{r.Home}, []any{&oid, &name, &function, &body, &unused, &copied}, func() error {
			t := catalog.Trigger{Table: r.ofOID[oid], Name: name, Body: body, Obsolete: unused}
			switch {
			case oid == 0:
				t.Drop = `DROP FUNCTION IF EXISTS ` + qualify(r.Home, name) + ` CASCADE`
			case t.Table == nil:
				return nil
			case !copied:
				t.Drop = `DROP TRIGGER IF EXISTS ` + quote(name) + ` ON ` + qualify(t.Table.Schema, t.Table.Name)
				t.Obsolete = !r.serves(function, t.Table)
			}
			r.Triggers = append(r.Triggers, t)
			return nil
		})
}

// serves reports whether a function was made for t or a table above it. It was not if t has been renamed or detached.
func (r *reader) serves(function string, t *catalog.Table) bool {
	w := catalog.Watch{Table: t, Home: r.Home}
	return w.Name() == function || slices.ContainsFunc(t.Parents, func(parent *catalog.Table) bool { return r.serves(function, parent) })
}

// readLog finds out whether the log's own objects are complete, and no version 1 is beside them.
func (r *reader) readLog(ctx context.Context) error {
	bodies := map[string]string{}
	var name, body string
	err := sqlrun.ForEachRow(ctx, r.q, `WITH namespaces AS (SELECT oid, nspname::text FROM pg_namespace)
		SELECT relname::text, '' FROM pg_class c JOIN namespaces n ON n.oid = c.relnamespace WHERE relname ~ '^gencache_' AND n.nspname = $2
		UNION ALL
		SELECT proname::text, prosrc FROM pg_proc p JOIN namespaces n ON n.oid = p.pronamespace
		WHERE proname ~ '^gencache_[a-z]+$' AND n.nspname = CASE WHEN proname = 'gencache_home' THEN $1 ELSE $2 END`,
		[]any{r.Home, r.LogSchema}, []any{&name, &body}, func() error {
			bodies[name] = body
			return nil
		})
	at := locationOf(r.Catalog)
	lacks := func(name string) bool {
		_, exists := bodies[name]
		return !exists
	}
	differs := func(want routine) bool { // a checkout of the script may have changed its line endings
		return !slices.Equal(strings.Fields(bodies[want.name]), strings.Fields(at.fill(want.body)))
	}
	r.Complete = !slices.ContainsFunc(logRelations, lacks) && !lacks("gencache_home") &&
		!slices.ContainsFunc(routines, differs) && !hasVersion1(r.Catalog)
	return err
}
