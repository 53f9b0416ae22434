package mysql

import (
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// A cascade is a foreign key that changes its table when the parent's row is deleted or gets another key.
type cascade struct {
	parent             *catalog.Table
	keys               []string // the parent's columns
	onDelete, onUpdate string   // the rules, as information_schema has them
}

func acts(rule string) bool { return rule != "RESTRICT" && rule != "NO ACTION" }

// cascadeRole starts the role of a trigger that stands in for a foreign key's action.
const cascadeRole = "on"

func isCascade(role string) bool { return strings.HasPrefix(role, cascadeRole) }

// cascadeDefinitions returns the triggers that w needs on other tables. A foreign key's action fires no trigger, so the
// tables in which one can start touch all of the watched table's rows.
func (r *reader) cascadeDefinitions(w *catalog.Watch) (definitions []definition) {
	allRows := "'" + allRowsRecord(w) + "'"
	for _, source := range r.cascadeSources(w.Table) {
		if source.onDelete {
			definitions = append(definitions, definition{table: source.table, event: "DELETE", role: cascadeRole + "delete", record: allRows})
		}
		var conditions []string
		for _, key := range source.keys {
			conditions = append(conditions, same(columnOf(source.table, key)))
		}
		if len(conditions) > 0 {
			record := "IF(" + strings.Join(conditions, " AND ") + ", NULL, " + allRows + ")"
			definitions = append(definitions, definition{table: source.table, event: "UPDATE", role: cascadeRole + "update", record: record})
		}
	}
	return definitions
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
