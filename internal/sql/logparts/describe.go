package logparts

import (
	"net/url"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/validity/touch"
)

// describe is a [shapes.Describer]. It goes by the last catalog that was read, so it never waits for the database.
func (p *Parts) describe(scope string, columns touch.Columns) shapes.Write {
	tableScope, item, _ := strings.Cut(scope, "/")
	write := shapes.Write{Table: unescape(strings.TrimPrefix(tableScope, catalog.SchemaScope))}
	if column, _, ok := strings.Cut(item, "="); ok {
		write.By = unescape(column)
	}
	w := findWatch(p.Catalogs.Last(), write.Table, tableScope)
	if w == nil {
		return write
	}
	write.HasBy = len(w.By) > 0
	if columns.All() || columns&touch.Rows != 0 {
		return write
	}
	for i, name := range w.Layout.Columns {
		if columns&catalog.Bit(i) != 0 {
			write.Updated = append(write.Updated, name)
		}
	}
	isUpdated := func(key catalog.Key) bool { return slices.Contains(write.Updated, key.Name) }
	write.Ignorable = len(write.Updated) > 0 && !slices.ContainsFunc(w.Layout.Keys, isUpdated)
	return write
}

// findWatch returns the watch with a scope, or nil. name is the table's, with its schema if the scope has one.
func findWatch(c *catalog.Catalog, name, scope string) *catalog.Watch {
	if c == nil {
		return nil
	}
	_, withoutSchema, _ := strings.Cut(name, ".")
	for _, t := range slices.Concat(c.Tables[strings.ToLower(name)], c.Tables[strings.ToLower(withoutSchema)]) {
		if t.Watch != nil && t.Watch.Scope() == scope {
			return t.Watch
		}
	}
	return nil
}

// unescape undoes [catalog.Escape]. A scope that somebody has touched by hand may not be escaped.
func unescape(text string) string {
	if name, err := url.PathUnescape(text); err == nil {
		return name
	}
	return text
}
