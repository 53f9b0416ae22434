package sqllog

import (
	"context"
	"fmt"
	"slices"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/deps"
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
	return l.narrow(ctx, table, column, func(rows rowScopes) bool { return rows.dependOn(ctx, values) })
}

// RowsFor is [Log.Rows] for a bulk loader. For each record, rowsOf returns its key and the value, or the slice of
// values, that selects its rows. Each key then depends on its own rows alone, whether or not any are found.
func RowsFor[R any](ctx context.Context, log *Log, table, column string, records []R, rowsOf func(R) (gencache.Key, any)) context.Context {
	return log.narrow(ctx, table, column, func(rows rowScopes) bool {
		for _, record := range records {
			key, value := rowsOf(record)
			if own := gencache.ForKey(ctx, key); !rows.dependOn(own, value) {
				gencache.DependOn(own, gencache.Scope(rows.watch.scope()))
			}
		}
		return true
	})
}

// A narrowing says that a load has declared which rows of a table it reads. It travels in a context.
type narrowing struct {
	watch     *watch
	collector *deps.Collector // to which the rows were declared
	outer     *narrowing
}

type narrowingKey struct{}

// narrow calls declare if the column's trigger exists, and returns a narrowed context if that reports success.
func (l *Log) narrow(ctx context.Context, tableName, columnName string, declare func(rowScopes) bool) context.Context {
	narrowed := ctx
	l.track(ctx, func(c *catalog) error {
		t, err := c.findTable(tableName, l.dialect.syntax())
		if err != nil {
			return fmt.Errorf("in Rows: %w", err)
		}
		col, err := t.findColumn(columnName, l.dialect.syntax())
		if err != nil {
			return fmt.Errorf("in Rows: %w", err)
		}
		w := c.watchOf(t)
		if w == nil {
			return fmt.Errorf("in Rows: table %q is not in Options.Tables", tableName)
		}
		if err := l.checkWatch(w); err != nil {
			return err
		}
		gencache.DependOn(ctx, gencache.Scope(w.allRowsScope()))
		if !slices.Contains(w.covered, col) || !declare(rowScopes{w, w.columnScope(col), col.kind}) {
			gencache.DependOn(ctx, gencache.Scope(w.scope()))
			return nil
		}
		outer, _ := ctx.Value(narrowingKey{}).(*narrowing)
		narrowed = context.WithValue(ctx, narrowingKey{}, &narrowing{w, deps.From(ctx), outer})
		return nil
	})
	return narrowed
}

// isNarrowed reports whether the values that a query with ctx counts for already depend on rows of the table.
func isNarrowed(ctx context.Context, w *watch) bool {
	collector := deps.From(ctx)
	for n, _ := ctx.Value(narrowingKey{}).(*narrowing); n != nil; n = n.outer {
		// Rows that were declared for one key of a batch do not cover another.
		if n.watch == w && (n.collector == collector || n.collector == collector.Load()) {
			return true
		}
	}
	return false
}

// rowScopes names rows by one column.
type rowScopes struct {
	watch  *watch
	prefix string
	kind   valueKind
}

// dependOn declares the rows that have a value, or any in a list. It reports false if one has no sure spelling.
func (r rowScopes) dependOn(ctx context.Context, values any) bool {
	var scopes []gencache.Scope
	for _, value := range flatten(nil, values) {
		spellings := r.kind.spell(value)
		if len(spellings) == 0 {
			return false
		}
		for _, spelling := range spellings {
			scopes = append(scopes, gencache.Scope(r.prefix+spelling))
		}
	}
	gencache.DependOn(ctx, scopes...)
	return true
}
