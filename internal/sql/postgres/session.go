package postgres

import (
	"context"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// SessionQuery names the settings that can change a result, because reading all of pg_settings takes a millisecond. A
// query that reads any other setting is not cached. Those of pgvector decide which neighbours its indexes find.
func (Dialect) SessionQuery() string {
	return `SELECT json_build_object(
		'server', concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), current_database(), pg_is_in_recovery()),
		'database', current_database(),
		'replica', pg_is_in_recovery(),
		'path', current_schemas(false),
		'readCommitted', current_setting('default_transaction_isolation') LIKE 'read %',
		'temporary', CASE WHEN pg_my_temp_schema() <> 0 THEN
			ARRAY(SELECT relname FROM pg_catalog.pg_class WHERE relnamespace = pg_my_temp_schema() ORDER BY 1) END,
		'results', ARRAY(SELECT current_setting(name, true) FROM unnest('{
			TimeZone, timezone_abbreviations, DateStyle, IntervalStyle, extra_float_digits, bytea_output, client_encoding,
			lc_monetary, lc_numeric, lc_time, default_text_search_config, gin_fuzzy_search_limit, xmlbinary, xmloption,
			standard_conforming_strings, backslash_quote, array_nulls, transform_null_equals, quote_all_identifiers, row_security,
			hnsw.ef_search, hnsw.iterative_scan, ivfflat.probes, ivfflat.iterative_scan}'::text[]) name) || current_user::text)::text`
}

// InTransaction makes a setting that lasts until its transaction ends, and looks whether it is still there. In a
// transaction that has failed, so does this.
func (Dialect) InTransaction(ctx context.Context, ask catalog.Ask) (bool, error) {
	if _, err := ask(ctx, `SELECT set_config('gencache.in_transaction', 'yes', true)`); err != nil {
		return false, err
	}
	answer, err := ask(ctx, `SELECT current_setting('gencache.in_transaction', true)`)
	return answer == "yes", err
}
