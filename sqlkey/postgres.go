package sqlkey

import (
	"context"

	"github.com/gencache/gencache"
)

// The rows are hashed in their binary form, which carries lengths and NULLs. Their text would follow the
// connection's TimeZone, DateStyle and extra_float_digits.
//
// The alias lets a third column through, and that column would be no error in an empty result even if the rows were
// counted. The UNION refuses it when the query is parsed; the planner then drops the whole condition.
//
// The query has lines of its own because it may end in a comment.
const (
	postgresBefore = "SELECT sha256(string_agg(record_send(ROW(q.*)), '')) FROM (\n"
	postgresAfter  = "\n) AS q(id, version) WHERE true OR EXISTS (SELECT q.* UNION ALL SELECT NULL, NULL)"
)

func withPostgresDigest(ctx context.Context, db Querier, key gencache.Key, query string, args []any) (gencache.Key, error) {
	var digest []byte // NULL when there are no rows
	_, err := queryRow(ctx, db, postgresBefore+query+postgresAfter, args, &digest)
	return key.Version(digest), err
}
