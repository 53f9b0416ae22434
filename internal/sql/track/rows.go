package track

import (
	"context"
	"fmt"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A narrowing says that a load has declared which rows of a table it reads. It travels in a context.
type narrowing struct {
	watch     *catalog.Watch
	collector *deps.Collector // to which the rows were declared
	outer     *narrowing
}

type narrowingKey struct{}

// Narrow calls declare if the column's trigger exists, and returns a narrowed context if that reports success.
func (tr *Tracker) Narrow(ctx context.Context, tableName, columnName string, declare func(RowScopes) bool) context.Context {
	narrowed := ctx
	tr.Track(ctx, func(c *catalog.Catalog) error {
		t, err := c.FindTable(tableName)
		if err != nil {
			return fmt.Errorf("in Rows: %w", err)
		}
		col, err := t.FindColumn(columnName, c.Syntax)
		if err != nil {
			return fmt.Errorf("in Rows: %w", err)
		}
		w := t.Watch
		if w == nil {
			return fmt.Errorf("in Rows: table %q is not in Options.Tables", tableName)
		}
		if err := c.CheckWatch(w); err != nil {
			return err
		}
		gencache.DependOn(ctx, gencache.Scope(w.AllRowsScope()))
		if !w.IsKey(col) || !declare(RowScopes{w, w.ColumnScope(col.Name), col.Kind}) {
			gencache.DependOn(ctx, gencache.Scope(w.Scope()))
			return nil
		}
		outer, _ := ctx.Value(narrowingKey{}).(*narrowing)
		narrowed = context.WithValue(ctx, narrowingKey{}, &narrowing{w, deps.From(ctx), outer})
		return nil
	})
	return narrowed
}

// isNarrowed reports whether the values that a query with ctx counts for already depend on rows of the table.
func isNarrowed(ctx context.Context, w *catalog.Watch) bool {
	collector := deps.From(ctx)
	for n, _ := ctx.Value(narrowingKey{}).(*narrowing); n != nil; n = n.outer {
		// Rows that were declared for one key of a batch do not cover another.
		if n.watch == w && (n.collector == collector || n.collector == collector.Load()) {
			return true
		}
	}
	return false
}

// RowScopes names rows by one column.
type RowScopes struct {
	watch  *catalog.Watch
	prefix string
	kind   catalog.Kind
}

// DependOn declares the rows that have a value, or any in a list. It reports false if one has no sure spelling.
func (r RowScopes) DependOn(ctx context.Context, values any) bool {
	var scopes []gencache.Scope
	for _, value := range catalog.Flatten(nil, values) {
		spellings := r.kind.Spell(value)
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

// DependOnTable declares all of the table's rows.
func (r RowScopes) DependOnTable(ctx context.Context) {
	gencache.DependOn(ctx, gencache.Scope(r.watch.Scope()))
}
