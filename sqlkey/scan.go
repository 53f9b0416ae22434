package sqlkey

import (
	"context"
	"fmt"

	"github.com/gencache/gencache"
)

// scanBatch is how many values are held before they are folded into the key's version.
const scanBatch = 512

// withScannedDigest leaves the hashing to Key.Version, which already tells apart every type that a driver returns.
func withScannedDigest(ctx context.Context, db Querier, key gencache.Key, query string, args []any) (gencache.Key, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return key, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return key, err
	}
	if len(columns) != 2 {
		return key, fmt.Errorf("it returns %d: %q", len(columns), columns)
	}

	var id, version any
	var values []any
	count := 0
	for ; rows.Next(); count++ {
		if err := rows.Scan(&id, &version); err != nil {
			return key, err
		}
		if values = append(values, id, version); len(values) == scanBatch {
			key, values = key.Version(values...), values[:0]
		}
	}
	if err := rows.Err(); err != nil {
		return key, err
	}
	key = key.Version(append(values, count)...)
	return key, key.Err()
}
