package sqlite

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// SQLite adds one to its schema version for each statement that changes a definition, for a VACUUM, and for a restore.
// The log keeps the version that it has last dealt with in gencache_catalog, beside a digest of each definition.
//
// When the version has moved, each step must be accounted for by a definition that differs, or by a VACUUM. Any other
// step may be a restore, or a change that was undone after it hid a write, such as a trigger that was dropped and made
// again. That counts as a loss.
//
// A VACUUM shows because it renumbers the rows of a table without keys, and a restore does not. So the row of
// gencache_catalog is given a rowid that no VACUUM would leave it with.
const unvacuumedRowID = 2

// A verdict is what a new schema version means for cached values.
type verdict int

const (
	harmless verdict = iota // only what no tracked value reads has changed
	migrated                // a watched table or a view has
	lost
)

// A schemaChange is the way from the stored schema version to the present one.
type schemaChange struct {
	from, to    int64
	verdict     verdict
	definitions string // the present ones, as they are stored
}

// definitions has the objects of a schema, by their type and name, such as "table users".
type definitions map[string]definition

type definition struct {
	Digest  string `json:"digest"`
	Watched bool   `json:"watched,omitempty"` // it is a watched table, belongs to one, or is the log's own
}

// compareSchema reads the schema and what is stored of it, in one statement.
func compareSchema(ctx context.Context, q sqlrun.Querier) (change schemaChange, err error) {
	var rowID int64
	var stored, objects string
	err = q.QueryRowContext(ctx, `SELECT coalesce(c.rowid, 0), coalesce(c.schema_version, 0), coalesce(c.definitions, ''), v.schema_version,
			(SELECT json_group_array(json_array(type, name, tbl_name, sql)) FROM sqlite_schema WHERE sql IS NOT NULL)
		FROM pragma_schema_version v LEFT JOIN gencache_catalog c`).Scan(&rowID, &change.from, &stored, &change.to, &objects)
	if err != nil {
		return change, err
	}
	present, err := digestObjects(objects)
	if err != nil {
		return change, err
	}
	text, err := json.Marshal(present)
	change.definitions = string(text)

	var old definitions
	if json.Unmarshal([]byte(stored), &old) != nil {
		change.verdict = lost
		return change, err
	}
	statements, matters := present.since(old)
	if rowID != unvacuumedRowID {
		statements++
	}
	switch {
	case change.to-change.from != statements:
		change.verdict = lost
	case matters:
		change.verdict = migrated
	}
	return change, err
}

// digestObjects takes the rows of sqlite_schema as JSON.
func digestObjects(objects string) (definitions, error) {
	var rows [][4]string
	if err := json.Unmarshal([]byte(objects), &rows); err != nil {
		return nil, err
	}
	watched := map[string]bool{}
	for _, row := range rows {
		if name, table := row[1], row[2]; strings.HasPrefix(name, catalog.ObjectPrefix) {
			watched[sqltext.Lower(table)] = true
		}
	}
	all := definitions{}
	for _, row := range rows {
		kind, name, table, text := row[0], row[1], row[2], row[3]
		all[kind+" "+name] = definition{catalog.Digest(text), watched[sqltext.Lower(table)]}
	}
	return all, nil
}

// since returns the fewest statements that can have led here from older definitions, and whether a tracked value may
// depend on what they did.
func (present definitions) since(old definitions) (statements int64, matters bool) {
	var created, dropped, anything int64
	for key, is := range present {
		if _, existed := old[key]; existed {
			continue
		}
		anything = 1
		matters = matters || is.Watched
		if !strings.HasPrefix(key, "table sqlite_") { // SQLite makes its own tables in passing
			created++
		}
	}
	for key, was := range old {
		is, exists := present[key]
		if is == was {
			continue
		}
		anything = 1
		isView := strings.HasPrefix(key, "view ")
		matters = matters || was.Watched || is.Watched || isView
		if !exists && (isView || strings.HasPrefix(key, "table ")) { // indexes and triggers go with their table
			dropped++
		}
	}
	// A table that is renamed looks like one that was dropped and one that was created.
	return max(created, dropped, anything), matters
}
