package sqllog

import (
	"context"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/track"
	"github.com/gencache/gencache/internal/validity/deps"
)

// Rows makes the value that is being loaded depend on the rows of a table in which a column has one of the values,
// whether or not any exist. It is for rows that a loader reads in a way that cannot be tracked, such as through
// another pool or another service. A tracked query needs no Rows: its own text decides what it depends on, and Rows
// never narrows that. It returns ctx.
//
// The values 42 and "42" are the same. A slice stands for its elements, nil for NULL, and no values for no rows.
//
// The value depends on the whole table if the triggers do not name the column's values (see [Table.By]), or if a value
// has no sure spelling for the column. A table or a column that does not exist keeps the value from being stored, with
// a warning. Outside a loader, Rows does nothing.
func (l *Log) Rows(ctx context.Context, table, column string, values ...any) context.Context {
	l.parts().Tracker.Rows(ctx, table, column, values)
	return ctx
}

// RowsFor lets each key of a bulk loader depend on its own rows alone. For each record, rowsOf returns its key and the
// value, or the slice of values, that selects its rows. Make the query with the returned context.
//
// If the query's text proves that it reads only rows with certain values of that column, as WHERE post_id IN (...)
// does, each key depends on those of them that are its own, and on the rows that are joined to them by that column. The
// caller vouches that a key's value is not built from another key's rows. Without such a proof, or if the query has a
// LIMIT or a window function, every key depends on all that the query read.
//
// RowsFor adds no dependency of its own. For rows that are read in a way that cannot be tracked, call [Log.Rows] with
// the context that [gencache.ForKey] returns. Calls can be chained, for several tables. Outside a loader, RowsFor
// returns ctx.
func RowsFor[R any](ctx context.Context, log *Log, table, column string, records []R, rowsOf func(R) (gencache.Key, any)) context.Context {
	if deps.From(ctx) == nil {
		return ctx
	}
	shares := make([]track.Share, len(records))
	for i, record := range records {
		key, values := rowsOf(record)
		shares[i] = track.Share{Collector: deps.From(gencache.ForKey(ctx, key)), Values: values}
	}
	return log.parts().Tracker.Divide(ctx, table, column, shares)
}
