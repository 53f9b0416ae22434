package sqlkey

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/gencache/gencache"
)

// The digest is the number of rows and the sum of 64 bits of each row's SHA-256. A sum has no length limit, as
// GROUP_CONCAT has, and equal rows do not cancel out, as they do under BIT_XOR.
//
// A row longer than max_allowed_packet hashes to NULL, which SUM would skip. It is made to turn the sum negative.
//
// The next two columns are NULL, and are there for their types. The last is the latest version as a Unix time, whether
// the versions are times or numbers: as a number, a time has the 14 digits YYYYMMDDhhmmss.
const mysqlDigest = `WITH gencache_rows (id, version) AS (
%s
)
SELECT COUNT(*),
	SUM(COALESCE(
		CAST(CONV(LEFT(SHA2(CONCAT(%s, %s), 256), 16), 16, 10) AS UNSIGNED),
		-99999999999999999999999999999999)),
	MAX(CASE WHEN FALSE THEN id END),
	MAX(CASE WHEN FALSE THEN version END),
	IF(MAX(version) + 0e0 > 1e13, UNIX_TIMESTAMP(MAX(version)), MAX(version) + 0e0)
FROM gencache_rows LIMIT 1`

func withMySQLDigest(ctx context.Context, db Querier, key gencache.Key, query string, args []any) (gencache.Key, error) {
	var count int64
	var sum sql.NullString // NULL when there are no rows
	var latest sql.NullFloat64
	run := func(id, version string) ([]*sql.ColumnType, error) {
		return queryRow(ctx, db, fmt.Sprintf(mysqlDigest, query, quoted(id), quoted(version)), args, &count, &sum, new(any), new(any), &latest)
	}

	// SQL cannot ask for the type of a column, so the first answer says whether its text was fit to hash.
	types, err := run("id", "version")
	if err != nil {
		return key, err
	}
	if id, version := exact("id", types[2]), exact("version", types[3]); id != "id" || version != "version" {
		if _, err := run(id, version); err != nil {
			return key, err
		}
	}
	if strings.HasPrefix(sum.String, "-") {
		return key, errors.New("a row is longer than max_allowed_packet; select a shorter version")
	}
	return withLatest(key.Version(count, sum), latest.Float64), nil
}

// quoted returns an expression for a column's bytes that keeps it apart from the next, and tells NULL from 'NULL'.
// CAST turns a value that is longer than max_allowed_packet into NULL. QUOTE would hide that, so it is passed on.
func quoted(column string) string {
	return fmt.Sprintf("IF(%[1]s IS NOT NULL AND CAST(%[1]s AS BINARY) IS NULL, NULL, QUOTE(CAST(%[1]s AS BINARY)))", column)
}

// exact returns an expression whose text has all of the column's value, and is the same on every connection.
func exact(column string, t *sql.ColumnType) string {
	switch t.DatabaseTypeName() {
	case "TIMESTAMP": // shown in the connection's zone; UNIX_TIMESTAMP of a DATETIME would be the same mistake
		return "UNIX_TIMESTAMP(" + column + ")"
	case "FLOAT", "DOUBLE": // a FLOAT is shown with six digits, and MariaDB reports it here as a DOUBLE
		return column + " + 0e0"
	default:
		return column
	}
}
