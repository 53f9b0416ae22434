package sqlkey

import (
	"context"
	"database/sql"

	"github.com/gencache/gencache"
)

// The rows are hashed in their binary form, which carries lengths and NULLs. Their text would follow the
// connection's TimeZone, DateStyle and extra_float_digits.
//
// The alias lets a third column through, and that column would be no error in an empty result even if the rows were
// counted. The UNION refuses it when the query is parsed; the planner then drops the whole condition.
//
// The second column is the latest version, if the versions are times. It must compile for any type, which the maximum of
// an array and a cast by way of JSON do.
//
// The query has lines of its own because it may end in a comment.
const (
	postgresBefore = `SELECT sha256(string_agg(record_send(ROW(q.*)), '')),
	extract(epoch FROM (to_jsonb(max(ARRAY[version])
		FILTER (WHERE pg_typeof(version) IN ('timestamp'::regtype, 'timestamptz'::regtype) AND version IS NOT NULL)
	) ->> 0)::timestamptz)::float8
FROM (
`
	postgresAfter = "\n) AS q(id, version) WHERE true OR EXISTS (SELECT q.* UNION ALL SELECT NULL, NULL)"
)

func withPostgresDigest(ctx context.Context, db Querier, key gencache.Key, query string, args []any) (gencache.Key, error) {
	var digest []byte // NULL when there are no rows
	var latest sql.NullFloat64
	_, err := queryRow(ctx, db, postgresBefore+query+postgresAfter, args, &digest, &latest)
	return withLatest(key.Version(digest), latest.Float64), err
}
