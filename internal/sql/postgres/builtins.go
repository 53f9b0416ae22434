package postgres

import (
	"context"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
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
	quote_nullable row_to_json text timestamptz timetz timezone to_char to_date to_json to_jsonb to_number
	to_timestamp to_tsquery to_tsvector ts_headline websearch_to_tsquery
	normalize overlay xmlattributes xmlconcat xmlelement xmlforest xmlparse xmlserialize xmltable
	elsif if return while`

func (r *reader) readBuiltins(ctx context.Context) error {
	var immutable, others string
	err := r.q.QueryRowContext(ctx, `SELECT string_agg(proname, ' ') FILTER (WHERE immutable), string_agg(proname, ' ') FILTER (WHERE NOT immutable)
		FROM (SELECT proname::text, bool_and(provolatile = 'i') AS immutable FROM pg_proc WHERE oid < 16384 GROUP BY 1) p`).Scan(&immutable, &others)
	r.Builtins = map[string]int{}
	for name := range strings.FieldsSeq(others) {
		r.Builtins[name] = catalog.NeverSafe
	}
	catalog.AddBuiltins(r.Builtins, immutable, catalog.Keywords, stable)
	r.Builtins["age"] = 2 // with one argument it counts from today
	return err
}
