package sqlkey

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/gencache/gencache"
)

// scanBatch is how many values are held before they are folded into the key's version.
const scanBatch = 512

// errRounded stands for a MySQL FLOAT. Its text has six digits, so two of its values can look the same.
var errRounded = errors.New("a FLOAT may have been rounded; cast it to DOUBLE, or pass a *sql.DB, *sql.Tx or *sql.Conn")

type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func withScannedDigest(ctx context.Context, db Querier, key gencache.Key, query string, args []any) (gencache.Key, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return key, err
	}
	digested, err := withRows(key, rows, false)
	p, canPrepare := db.(preparer)
	if !errors.Is(err, errRounded) || !canPrepare {
		return digested, err
	}

	// The rows of a prepared statement come in binary form, which is exact.
	statement, err := p.PrepareContext(ctx, query)
	if err != nil {
		return key, err
	}
	defer statement.Close()
	if rows, err = statement.QueryContext(ctx, args...); err != nil {
		return key, err
	}
	return withRows(key, rows, true)
}

// withRows reads and closes rows. It leaves the hashing to Key.Version, which already tells apart every type that a
// driver returns.
func withRows(key gencache.Key, rows *sql.Rows, prepared bool) (gencache.Key, error) {
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return key, err
	}
	if len(columns) != 2 {
		return key, fmt.Errorf("it returns %d: %q", len(columns), columns)
	}
	types, err := rows.ColumnTypes()
	if err != nil {
		return key, err
	}

	var id, version any
	var values []any
	var latest int64
	count := 0
	for ; rows.Next(); count++ {
		if err := rows.Scan(&id, &version); err != nil {
			return key, err
		}
		if !prepared && (mayBeRounded(types[0], id) || mayBeRounded(types[1], version)) {
			return key, errRounded
		}
		latest = max(latest, unixTime(version))
		if values = append(values, id, version); len(values) == scanBatch {
			key, values = key.Version(values...), values[:0]
		}
	}
	if err := rows.Err(); err != nil {
		return key, err
	}
	key = withLatest(key.Version(append(values, count)...), float64(latest))
	return key, key.Err()
}

// unixTime reads a version that a driver gives as a number, or as the text of a time in UTC. It returns 0 for any other,
// and a key sees a time.Time by itself.
func unixTime(version any) int64 {
	switch v := version.(type) {
	case int64:
		return v
	case []byte:
		return unixTime(string(v))
	case string:
		if t, err := time.Parse(time.DateTime, v); err == nil && t.Nanosecond() == 0 {
			return t.Unix()
		}
	}
	return 0
}

// mayBeRounded tells MySQL's FLOAT from that of SQLite or SQL Server, which arrives as a float64.
func mayBeRounded(t *sql.ColumnType, value any) bool {
	switch value.(type) {
	case float32, []byte:
		return t.DatabaseTypeName() == "FLOAT"
	default:
		return false
	}
}
