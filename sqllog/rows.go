package sqllog

import (
	"context"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/track"
)

// Rows makes the value that is being loaded depend on the rows of a table in which a column has one of the values,
// whether or not any exist. A query that is made with the returned context depends on those rows instead of the whole
// table. The caller vouches that no other row of that table can change its result.
//
// The values 42 and "42" are the same. A slice stands for its elements, nil for NULL, and no values for no rows. Calls
// can be chained, for several tables.
//
// The query still depends on the whole table if it reads that twice or through a view, if it is made in a nested
// loader, if the column is not in [Table.By] or has no trigger yet, or if a value has no sure spelling for the
// column. A table or a column that does not exist keeps the value from being stored, with a warning. Outside a loader,
// Rows returns ctx.
func (l *Log) Rows(ctx context.Context, table, column string, values ...any) context.Context {
	return l.parts().Tracker.Narrow(ctx, table, column, func(rows track.RowScopes) bool { return rows.DependOn(ctx, values) })
}

// RowsFor is [Log.Rows] for a bulk loader. For each record, rowsOf returns its key and the value, or the slice of
// values, that selects its rows. Each key then depends on its own rows alone, whether or not any are found.
func RowsFor[R any](ctx context.Context, log *Log, table, column string, records []R, rowsOf func(R) (gencache.Key, any)) context.Context {
	return log.parts().Tracker.Narrow(ctx, table, column, func(rows track.RowScopes) bool {
		for _, record := range records {
			key, value := rowsOf(record)
			if own := gencache.ForKey(ctx, key); !rows.DependOn(own, value) {
				rows.DependOnTable(own)
			}
		}
		return true
	})
}
