package postgres

import (
	"context"
	"errors"
	"regexp"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// withSchemas starts a query with the schemas to read: those of the search path, those in the JSON array $1, and
// those that hold their tables' partitions or views of them. Users' objects have oids from 16384.
const withSchemas = `WITH RECURSIVE links(source, target) AS (
	SELECT p.relnamespace, c.relnamespace
	FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent JOIN pg_class c ON c.oid = i.inhrelid
	WHERE c.relpersistence <> 't'
	UNION
	SELECT t.relnamespace, v.relnamespace
	FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
	JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
	JOIN pg_class t ON t.oid = d.refobjid
	WHERE r.oid >= 16384 AND v.relpersistence <> 't'
), reached(oid) AS (
	SELECT oid FROM pg_namespace
	WHERE nspname = ANY (current_schemas(false)) OR lower(nspname) IN (SELECT lower(json_array_elements_text($1::text::json)))
	UNION
	SELECT target FROM links JOIN reached ON source = reached.oid
), schemas AS (
	SELECT oid, nspname::text FROM pg_namespace WHERE oid IN (SELECT oid FROM reached)
), relations AS (
	SELECT c.oid, s.nspname, c.relname::text, c.relkind, c.relrowsecurity, c.relispartition, c.relfilenode
	FROM pg_class c JOIN schemas s ON s.oid = c.relnamespace
	WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c') AND c.relpersistence <> 't'
)
`

// homeSchema is the schema of the log's tables, or the one that they would be created in.
const homeSchema = `coalesce((SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.oid = to_regclass('gencache_log')), current_schema(), '')::text`

// A reader fills in a catalog. Its queries see different moments, so a row may name a table that an earlier
// query did not return. The monitor reports that change, and the catalog is then read again.
type reader struct {
	*catalog.Catalog
	q       sqlrun.Querier
	named   []any
	ofOID   map[int64]*catalog.Table
	objects bool // the log's function and sequence exist
}

// ReadCatalog implements [catalog.Dialect].
func (d Dialect) ReadCatalog(ctx context.Context, q sqlrun.Querier, schemas []string) (c *catalog.Catalog, err error) {
	r := reader{Catalog: catalog.New(), q: q, named: []any{sqlrun.JSONList(schemas)}, ofOID: map[int64]*catalog.Table{}}
	if r.Settings, err = catalog.ReadSettings(ctx, q, d); err != nil {
		return nil, err
	}
	for _, read := range []func(context.Context) error{
		r.readSchemas, r.readTables, r.readColumns, r.readInheritance, r.readTriggers, r.readBuiltins,
	} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	r.Define = d.triggers
	r.Complete = r.objects && r.HasTables("gencache_outbox", "gencache_log", "gencache_state", "gencache_version")
	return r.Catalog, nil
}

func (r *reader) readSchemas(ctx context.Context) error {
	var schema string
	err := sqlrun.ForEachRow(ctx, r.q, withSchemas+`SELECT nspname, `+homeSchema+`,
		to_regproc('gencache_advance') IS NOT NULL AND to_regclass('gencache_checks') IS NOT NULL FROM schemas`,
		r.named, []any{&schema, &r.Home, &r.objects}, func() error {
			r.Schemas = append(r.Schemas, schema)
			return nil
		})
	if err == nil && r.Home == "" {
		return errors.New("the search path has no schema on which the role has the USAGE privilege")
	}
	return err
}

func (r *reader) readTables(ctx context.Context) error {
	var oid int64
	var t catalog.Table
	var kind string
	return sqlrun.ForEachRow(ctx, r.q, withSchemas+`SELECT oid::bigint, nspname, relname, relkind::text, relrowsecurity, relispartition,
		CASE WHEN relkind = 'v' THEN coalesce(pg_get_viewdef(oid), '') ELSE '' END
		FROM relations WHERE relkind <> 'c' ORDER BY nspname, relname`,
		r.named, []any{&oid, &t.Schema, &t.Name, &kind, &t.HasPolicy, &t.IsPartition, &t.Definition}, func() error {
			added := t
			added.IsView = kind == "v"
			added.Unwatchable = map[string]string{"m": "a materialized view", "f": "a foreign table"}[kind]
			r.Add(&added)
			r.ofOID[oid] = &added
			return nil
		})
}

func (r *reader) readColumns(ctx context.Context) error {
	var oid int64
	var col catalog.Column
	var base, locale string
	var deterministic, unicode, virtual bool
	// The name of the column with an ICU locale depends on the server's version.
	return sqlrun.ForEachRow(ctx, r.q, withSchemas+`, bases(oid, base) AS (
			SELECT oid, oid FROM pg_type WHERE typtype IN ('b', 'e') AND typcategory <> 'A'
			UNION ALL
			SELECT t.oid, b.base FROM pg_type t JOIN bases b ON b.oid = t.typbasetype
		)
		SELECT r.oid::bigint, a.attname::text, format_type(a.atttypid, a.atttypmod),
			CASE WHEN t.typtype = 'e' THEN 'text' ELSE coalesce(t.typname::text, '') END, coalesce(co.collisdeterministic, true),
			CASE WHEN NOT co.collisdeterministic
				THEN concat(to_jsonb(co)->>'colllocale', to_jsonb(co)->>'colliculocale', co.collcollate, to_jsonb(co)->>'collicurules') ELSE '' END,
			getdatabaseencoding() = 'UTF8', a.attgenerated = 'v'
		FROM relations r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped
		LEFT JOIN bases b ON b.oid = a.atttypid LEFT JOIN pg_type t ON t.oid = b.base LEFT JOIN pg_collation co ON co.oid = a.attcollation
		WHERE r.relkind IN ('r', 'p') ORDER BY r.oid, a.attnum`,
		r.named, []any{&oid, &col.Name, &col.TypeName, &base, &deterministic, &locale, &unicode, &virtual}, func() error {
			col.Kind = kinds[base]
			switch {
			case virtual:
				col.Kind = catalog.Unusable
				col.TypeName = col.TypeName + " (virtual)"
			case !deterministic && !caseInsensitiveLocale.MatchString(locale):
				col.Kind = catalog.Unusable
				col.TypeName = col.TypeName + " with the collation " + locale
			case col.Kind == catalog.Text && (!deterministic || !unicode):
				col.Kind = catalog.LooseText
			}
			if t := r.ofOID[oid]; t != nil {
				t.Columns = append(t.Columns, col)
			}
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

// readTriggers lists the functions first. Dropping one drops its triggers too, in whatever schema they are.
func (r *reader) readTriggers(ctx context.Context) error {
	var oid int64
	var name, body string
	var copied bool
	return sqlrun.ForEachRow(ctx, r.q, `WITH functions AS (
			SELECT p.oid, p.proname::text, p.prosrc FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
			WHERE p.proname ~ '^gencache_[0-9a-f]{12}$' AND n.nspname = $1::text
		)
		SELECT 0::bigint, proname, prosrc, false FROM functions
		UNION ALL
		SELECT t.tgrelid::bigint, t.tgname::text,
			concat_ws(' ', t.tgenabled, t.tgtype, f.proname, left(encode(t.tgargs, 'escape'), 12), nullif(t.tgattr::text, ''), t.tgqual),
			t.tgparentid <> 0
		FROM pg_trigger t JOIN functions f ON f.oid = t.tgfoid ORDER BY 1, 2`,
		[]any{r.Home}, []any{&oid, &name, &body, &copied}, func() error {
			t := catalog.Trigger{Table: r.ofOID[oid], Name: name, Body: body}
			switch {
			case oid == 0:
				t.Drop = `DROP FUNCTION IF EXISTS ` + sqlrun.Qualify(`"`, r.Home, name) + ` CASCADE`
			case t.Table == nil:
				return nil
			case !copied:
				t.Drop = `DROP TRIGGER IF EXISTS ` + sqlrun.Quote(`"`, name) + ` ON ` + sqlrun.Qualify(`"`, t.Table.Schema, t.Table.Name)
			}
			r.Triggers = append(r.Triggers, t)
			return nil
		})
}

// fingerprintQuery gives a row for each schema, and one for each watched table. A row of the catalog gets a new xmin
// whenever it is changed, so this also shows a change that was undone, such as a trigger that was off for a while. It
// takes no lock on any user's table.
const fingerprintQuery = withSchemas + `, triggers AS (
	SELECT tgrelid, string_agg(concat(oid, '/', xmin, tgenabled), ',' ORDER BY oid) AS state
	FROM pg_trigger WHERE tgname ~ '^gencache_' GROUP BY tgrelid
), facts(nspname, fact) AS (
	SELECT nspname, '' FROM schemas
	UNION ALL
	SELECT r.nspname, concat_ws('/', r.oid, r.relname, r.relrowsecurity, t.state,
		(SELECT string_agg(concat(inhparent, '/', xmin, '/', r.relfilenode), ',' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = r.oid),
		(SELECT sum(xmin::text::bigint) FROM pg_rewrite WHERE ev_class = r.oid AND r.relkind = 'v'),
		(SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0 AND (t.state IS NOT NULL OR r.relkind IN ('v', 'c'))),
		(SELECT sum(xmin::text::bigint) FROM pg_policy WHERE polrelid = r.oid AND r.relrowsecurity))
	FROM relations r LEFT JOIN triggers t ON t.tgrelid = r.oid
	UNION ALL
	SELECT s.nspname, concat(p.oid, '/', p.xmin) FROM pg_proc p JOIN schemas s ON s.oid = p.pronamespace WHERE p.oid >= 16384
	UNION ALL
	SELECT s.nspname, concat(o.oid, '/', o.xmin) FROM pg_operator o JOIN schemas s ON s.oid = o.oprnamespace WHERE o.oid >= 16384
	UNION ALL
	SELECT s.nspname, concat(e.oid, '/', e.xmin) FROM pg_enum e JOIN pg_type t ON t.oid = e.enumtypid JOIN schemas s ON s.oid = t.typnamespace
)
SELECT h.home, nspname, '', sum(hashtextextended(fact, 0))::text, '' FROM facts, (SELECT ` + homeSchema + `) h(home) GROUP BY 1, 2
UNION ALL
SELECT h.home, r.nspname, r.relname, concat(r.oid, '/', r.relfilenode), left(md5(t.state), 12)
FROM relations r JOIN triggers t ON t.tgrelid = r.oid, (SELECT ` + homeSchema + `) h(home)
WHERE NOT r.relispartition OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = r.oid AND tgname ~ '^gencache_.*_rows$' AND tgparentid = 0)`
