package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// stable has the functions that PostgreSQL does not call immutable only because they format or parse by the
// session's settings, and the words of its syntax and of PL/pgSQL that look like calls.
const stable = `
	array_to_json array_to_string concat concat_ws convert convert_from convert_to date date_add date_part
	date_subtract date_trunc enum_first enum_last enum_range format generate_series json json_agg json_agg_strict
	json_array json_arrayagg json_build_array json_build_object json_exists json_object json_object_agg json_objectagg
	json_populate_record json_populate_recordset json_query json_scalar json_serialize json_table json_to_record
	json_to_recordset json_to_tsvector json_value jsonb_agg jsonb_agg_strict jsonb_build_array jsonb_build_object
	jsonb_object_agg jsonb_populate_record jsonb_populate_recordset jsonb_to_record jsonb_to_recordset
	jsonb_to_tsvector length make_timestamptz money pg_typeof phraseto_tsquery plainto_tsquery quote_literal
	quote_nullable row_to_json text timestamptz timezone to_char to_date to_json to_jsonb to_number
	to_timestamp to_tsquery to_tsvector ts_headline websearch_to_tsquery
	normalize overlay xmlattributes xmlconcat xmlelement xmlforest xmlparse xmlserialize xmltable
	xmlexists xmlnamespaces xmlpi xmlroot passing value elsif if return while`

// harmless has the volatile functions that neither write, lock nor change the session. An extension's are among them.
const harmless = `
	array_sample array_shuffle bernoulli clock_timestamp currval gen_random_uuid lastval pg_database_size pg_indexes_size
	pg_is_in_recovery pg_relation_size pg_sleep pg_table_size pg_total_relation_size random random_normal system timeofday
	uuidv4 uuidv7 gen_random_bytes gen_salt uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4`

// readBuiltins reads all that decides what a query's text means, beyond its tables and their columns.
func (r *reader) readBuiltins(ctx context.Context) error {
	var immutable, readOnly, volatile string
	err := r.q.QueryRowContext(ctx, `SELECT string_agg(proname, ' ') FILTER (WHERE worst = 'i'),
			string_agg(proname, ' ') FILTER (WHERE worst = 's'), string_agg(proname, ' ') FILTER (WHERE worst = 'v')
		FROM (SELECT proname::text, max(provolatile::text) AS worst FROM pg_proc WHERE oid < 16384 GROUP BY 1) p`,
	).Scan(&immutable, &readOnly, &volatile)
	if err != nil {
		return err
	}
	r.Builtins = map[string]int{}
	catalog.SetBuiltins(r.Builtins, volatile, catalog.HasEffects)
	catalog.SetBuiltins(r.Builtins, readOnly+harmless, catalog.NeverSafe)
	catalog.AddBuiltins(r.Builtins, immutable, catalog.Keywords, stable)
	r.Builtins["age"] = 2 // with one argument it counts from today
	for _, read := range []func(context.Context) error{r.readFunctions, r.readComparisons} {
		if err := read(ctx); err != nil {
			return err
		}
	}
	return nil
}

// functionsQuery gives a row for each of the users' functions in the schemas that are read, and one for each operator
// and cast of theirs that calls a function, in whatever schema.
//
// It trusts an extension's declarations, and those of functions in C. An aggregate is always declared immutable, so its
// support functions are looked at instead. The defaults of a function's arguments count as a part of its body.
//
// Printing a body in the form BEGIN ATOMIC would lock its tables. For one that has any, a text stands in that names the
// tables and functions on which it depends.
const functionsQuery = withSchemas + `, uses(oid, operator, target, implicit) AS (
		SELECT p.oid, '', 0::oid, false FROM pg_proc p JOIN schemas s ON s.oid = p.pronamespace WHERE p.oid >= 16384
		UNION ALL
		SELECT p.oid, o.oprname::text, 0, false FROM pg_operator o JOIN pg_proc p ON p.oid = o.oprcode
		WHERE o.oid >= 16384 AND (p.provolatile <> 'i' OR NOT EXISTS (
			SELECT FROM pg_depend WHERE classid = 'pg_operator'::regclass AND objid = o.oid AND deptype = 'e'))
		UNION ALL
		SELECT castfunc, '', casttarget, castcontext = 'i' OR castcontext = 'a' AND casttarget IN ('bool'::regtype, 'int8'::regtype)
		FROM pg_cast WHERE oid >= 16384 AND castfunc <> 0
	)
	SELECT n.nspname::text, p.proname::text, u.operator, u.target <> 0, u.implicit,
		CASE WHEN u.target >= 16384 THEN (SELECT json_agg(lower(typname))::text FROM pg_type
			WHERE oid = u.target OR oid >= 16384 AND (typtype = 'd' OR typelem = u.target)) ELSE 'null' END,
		greatest(p.provolatile::text,
			CASE WHEN NOT trusted AND l.lanname NOT IN ('sql', 'plpgsql') THEN 'v' WHEN locks THEN 's' END,
			(SELECT max(support.provolatile::text) FROM pg_aggregate a JOIN pg_proc support ON support.oid IN (a.aggtransfn, a.aggfinalfn)
				WHERE a.aggfnoid = p.oid)),
		CASE WHEN NOT trusted AND l.lanname IN ('sql', 'plpgsql') THEN concat(
			CASE WHEN p.prosqlbody IS NULL THEN p.prosrc WHEN NOT locks THEN pg_get_function_sqlbody(p.oid) ELSE (
				SELECT string_agg(CASE refclassid WHEN 'pg_class'::regclass THEN 'TABLE ' || refobjid::regclass::text
					WHEN 'pg_proc'::regclass THEN 'SELECT ' || refobjid::regproc::text || '()' END, '; ')
				FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid) END,
			CASE WHEN p.prosqlbody::text ~ ':commandType [2-5] |:rowMarks \(' THEN '; UPDATE' END,
			E'\n; SELECT ' || pg_get_expr(p.proargdefaults, 0)) ELSE '' END,
		p.prosqlbody IS NOT NULL,
		coalesce((SELECT substr(setting, 13) FROM unnest(p.proconfig) setting WHERE setting LIKE 'search\_path=%'), ''),
		p.pronargs - p.pronargdefaults <= 1 AND EXISTS (
			SELECT FROM pg_type t WHERE t.oid = p.proargtypes[0] AND (t.typtype = 'c' OR t.typname IN ('record', 'anyelement', 'anycompatible')))
	FROM uses u JOIN pg_proc p ON p.oid = u.oid JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang,
	LATERAL (SELECT p.oid < 16384 OR l.lanname IN ('c', 'internal') OR EXISTS (
		SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'),
		p.prosqlbody::text ~ ':relid [1-9]') e(trusted, locks)
	WHERE p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)`

func (r *reader) readFunctions(ctx context.Context) error {
	var f catalog.Function
	var operator, targets, volatility, path string
	var isCast, implicit, deparsed bool
	dest := []any{&f.Schema, &f.Name, &operator, &isCast, &implicit, &targets, &volatility, &f.Body, &deparsed, &path, &f.TakesRow}
	return sqlrun.ForEachRow(ctx, r.q, functionsQuery, r.named, dest, func() error {
		f.Immutable = volatility == "i"
		f.Stable = volatility != "v" || slices.Contains(strings.Fields(harmless), f.Name) && f.Body == ""
		f.Path = splitPath(path)
		if deparsed { // its names were bound when it was made, and are written for this connection
			f.Path = r.Path
		}
		switch {
		case operator != "":
			r.Operators[operator] = append(r.Operators[operator], f)
		case isCast:
			cast := catalog.Cast{Function: f, Implicit: implicit}
			err := json.Unmarshal([]byte(targets), &cast.Targets)
			r.Casts = append(r.Casts, cast)
			return err
		default:
			key := strings.ToLower(f.Name)
			r.Functions[key] = append(r.Functions[key], f)
		}
		return nil
	})
}

// splitPath returns the schemas of a search path, or nil for "".
func splitPath(setting string) (path []string) {
	tokens, _ := sqltext.Split(setting, sqltext.Postgres) // the server has accepted it
	for _, t := range tokens {
		if !t.Is(",") {
			path = append(path, t.Text)
		}
	}
	return path
}

// readComparisons adds to the columns what a proof has to know about how they compare.
func (r *reader) readComparisons(ctx context.Context) error {
	var oid int64
	var name, collation string
	var isEnum, unique bool
	return sqlrun.ForEachRow(ctx, r.q, withSchemas+`SELECT r.oid::bigint, a.attname::text, concat(CASE WHEN t.oid >= 16384 THEN t.oid END, '/', a.attcollation), t.typtype = 'e',
			EXISTS (SELECT FROM pg_index i WHERE i.indrelid = r.oid AND i.indisunique AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum)
		FROM relations r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped JOIN pg_type t ON t.oid = a.atttypid
		WHERE r.relkind IN ('r', 'p')`,
		r.named, []any{&oid, &name, &collation, &isEnum, &unique}, func() error {
			t := r.ofOID[oid]
			if t == nil {
				return nil
			}
			if i := slices.IndexFunc(t.Columns, func(col catalog.Column) bool { return col.Name == name }); i >= 0 {
				col := &t.Columns[i]
				col.IsEnum = isEnum
				col.Unique = unique
				if col.Kind == catalog.LooseText {
					col.Collation = collation
				}
			}
			return nil
		})
}
