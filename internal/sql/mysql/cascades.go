package mysql

import (
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// A cascade is a foreign key that changes its table when the parent's row is deleted or gets another key.
type cascade struct {
	parent             *catalog.Table
	columns            []string // the table's own
	keys               []string // the parent's columns that those refer to
	onDelete, onUpdate string   // the rules, as information_schema has them
}

func acts(rule string) bool { return rule != "RESTRICT" && rule != "NO ACTION" }

// cascadeRole starts the role of a trigger that stands in for a foreign key's action.
const cascadeRole = "on"

// cascadeDefinitions returns the triggers that w needs because a foreign key's action fires none. They are on the tables
// in which such an action can start. They touch all of the watched table's rows, unless only one key leads there.
func (r *reader) cascadeDefinitions(w *catalog.Watch, layout catalog.Layout) (definitions []definition) {
	sources := r.cascadeSources(w.Table)
	for _, source := range sources {
		define := func(event string, rows ...string) definition {
			d := definition{table: source.table, event: event, role: cascadeRole + strings.ToLower(event)}
			d.record = "'" + allRowsRecord(w) + "'"
			if c, ok := r.onlyCascade(w.Table, source.table, sources); ok && len(layout.Keys) > 0 {
				d.keys = layout.Keys
				d.record = cascadeRecord(w, layout, c, rows)
			}
			return d
		}
		if source.onDelete {
			definitions = append(definitions, define("DELETE", "OLD"))
		}
		var conditions []string
		for _, key := range source.keys {
			conditions = append(conditions, same(columnOf(source.table, key)))
		}
		if len(conditions) > 0 {
			d := define("UPDATE", "OLD", "NEW")
			d.record = "IF(" + strings.Join(conditions, " AND ") + ", NULL, " + d.record + ")"
			definitions = append(definitions, d)
		}
	}
	return definitions
}

// onlyCascade returns the watched table's foreign key to a parent, if there is no other way for that parent's change to
// reach it, and no way for its own change to come back.
func (r *reader) onlyCascade(watched, parent *catalog.Table, sources []*cascadeSource) (only cascade, ok bool) {
	toParent := func(c cascade) bool { return c.parent == parent }
	for _, source := range sources {
		if source.table == watched || slices.ContainsFunc(r.cascades[source.table], toParent) {
			return cascade{}, false
		}
	}
	own := r.cascades[watched]
	i := slices.IndexFunc(own, toParent)
	if i < 0 || slices.ContainsFunc(own[i+1:], toParent) {
		return cascade{}, false
	}
	return own[i], true
}

// cascadeRecord returns the expression for the record of all rows that refer to a parent's row. Their other keys can
// have any value.
func cascadeRecord(w *catalog.Watch, layout catalog.Layout, c cascade, rows []string) string {
	parts := []string{"'" + w.Scope() + " 0'"}
	for _, key := range layout.Keys {
		item := "' " + catalog.ItemPrefix(key.Name)
		var referenced catalog.Column
		if i := slices.IndexFunc(c.columns, func(name string) bool { return strings.EqualFold(name, key.Name) }); i >= 0 {
			referenced = columnOf(c.parent, c.keys[i])
		}
		// The members of two ENUMs are matched by their positions, whatever their labels are.
		if referenced.Kind != key.Kind || baseType(referenced.TypeName) == "enum" {
			parts = append(parts, item+catalog.Any+"'")
			continue
		}
		for _, row := range rows {
			parts = append(parts, items(key, referenced, row))
		}
		if c.onDelete == "SET NULL" || c.onUpdate == "SET NULL" {
			parts = append(parts, item+catalog.NullValue+"'")
		}
	}
	return "CONCAT(" + strings.Join(parts, nextPart) + ")"
}

// A cascadeSource is a table whose changes can reach a watched one through foreign keys.
type cascadeSource struct {
	table    *catalog.Table
	onDelete bool
	keys     []string // the columns whose update can
}

func (r *reader) cascadeSources(watched *catalog.Table) (sources []*cascadeSource) {
	// visit follows the foreign keys that can delete rows of t, or that can update them.
	var visit func(t *catalog.Table, deleted bool)
	visit = func(t *catalog.Table, deleted bool) {
		for _, c := range r.cascades[t] {
			i := slices.IndexFunc(sources, func(s *cascadeSource) bool { return s.table == c.parent })
			if i < 0 {
				i = len(sources)
				sources = append(sources, &cascadeSource{table: c.parent})
			}
			source := sources[i]
			if acts(c.onDelete) && deleted == (c.onDelete == "CASCADE") && !source.onDelete {
				source.onDelete = true
				visit(c.parent, true)
			}
			for _, key := range c.keys {
				if acts(c.onUpdate) && !deleted && !slices.Contains(source.keys, key) {
					source.keys = append(source.keys, key)
					visit(c.parent, false)
				}
			}
		}
	}
	visit(watched, true)
	visit(watched, false)
	return sources
}
