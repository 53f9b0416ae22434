package sqllog

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

type sqlite struct{}

func (sqlite) syntax() sqltext.Syntax     { return sqltext.SQLite }
func (sqlite) literal(text string) string { return quote("'", text) }

const sqliteTrigger = `CREATE TRIGGER {name} {event} ON {table}{when} BEGIN
	INSERT INTO gencache_log (scope) {scopes};
END`

// triggers needs no care for a renamed column, because SQLite renames it in the triggers too.
func (d sqlite) triggers(w *watch, by []column) (wanted []trigger) {
	table := quote(`"`, w.table.name)
	define := func(suffix, event, when string, scopes ...string) {
		if when != "" {
			when = "\nWHEN " + when
		}
		t := trigger{table: w.table, name: w.name() + suffix}
		t.body = fill(sqliteTrigger, "name", t.name, "event", event, "table", table, "when", when,
			"scopes", "SELECT "+strings.Join(scopes, "\n\tUNION ALL SELECT "))
		t.create = []string{`DROP TRIGGER IF EXISTS ` + t.name, t.body}
		wanted = append(wanted, t)
	}
	scope := d.literal(w.scope())
	inserted, deleted, updated := []string{scope}, []string{scope}, []string{scope}
	for _, col := range by {
		old, current := d.rowScope(w, col, "OLD."), d.rowScope(w, col, "NEW.")
		inserted, deleted = append(inserted, current), append(deleted, old)
		updated = append(updated, current, old+fill(` WHERE OLD.{c} IS NOT NEW.{c} COLLATE BINARY`, "c", quote(`"`, col.name)))
	}

	if w.table.skipsTrigger {
		// A trigger that runs first cannot be skipped without the write, but it does not know the row that is written.
		define("_insert", "BEFORE INSERT", "", d.literal(w.allRowsScope()))
		define("_update", "BEFORE UPDATE", "", d.literal(w.allRowsScope()))
		define("_delete", "BEFORE DELETE", "", deleted...)
		return wanted
	}
	define("_insert", "AFTER INSERT", "", inserted...)
	define("_update", "AFTER UPDATE", d.changed(w), updated...)
	define("_delete", "AFTER DELETE", "", deleted...)

	// The rows that REPLACE removes fire no trigger, so they are looked up beforehand.
	if len(w.table.conflicts) > 0 && (len(by) > 0 || len(w.ignore) > 0) {
		replaced := func(and string) (scopes []string) {
			for _, conflict := range w.table.conflicts {
				from := " FROM " + table + " WHERE " + conflict + and
				scopes = append(scopes, scope+from)
				for _, col := range by {
					scopes = append(scopes, d.rowScope(w, col, "")+from)
				}
			}
			return scopes
		}
		define("_replace_insert", "BEFORE INSERT", "", replaced("")...)
		define("_replace_update", "BEFORE UPDATE", "", replaced(" AND NOT ("+w.table.sameRow+")")...)
	}
	return wanted
}

// sqliteChanged is the condition that one of a list of comparisons is false. A list, unlike a chain of OR, stays within
// SQLite's limit on the depth of an expression.
//
// SQLite refuses to drop a column that a trigger needs. It looks for OLD.c in the trigger's row first and in the outer
// query next, so that query has a stand-in for each column. Stand-ins always differ.
const sqliteChanged = `(SELECT (SELECT 0 IN ({same}))
	FROM (SELECT {old}) AS OLD, (SELECT {new}) AS NEW)`

// changed returns the condition under which an update counts.
func (sqlite) changed(w *watch) string {
	if len(w.ignore) == 0 {
		return ""
	}
	var same []string
	if w.table.rowID != "" {
		same = append(same, fill(`OLD.{c} = NEW.{c}`, "c", w.table.rowID))
	}
	old, current := "0", "1"
	for _, col := range w.compared() {
		name := quote(`"`, col.name)
		same = append(same, fill(`OLD.{c} IS NEW.{c} COLLATE BINARY AND typeof(OLD.{c}) = typeof(NEW.{c})`, "c", name))
		old, current = old+", 0 AS "+name, current+", 1 AS "+name
	}
	return fill(sqliteChanged, "same", strings.Join(same, ",\n\t"), "old", old, "new", current)
}

// rowScope is valueKind.spell in SQL, after the start of the scope.
func (d sqlite) rowScope(w *watch, col column, row string) string {
	template := `{value}`
	switch col.kind {
	case uuidBytes:
		template = `lower(CASE typeof({value}) WHEN 'blob' THEN hex({value}) ELSE replace({value}, '-', '') END)`
	case text:
		template = `rtrim(substr(lower(CAST({value} AS TEXT)), 1, {length}))`
	}
	return fill(`{scope} || coalesce(`+template+`, '{null}')`, "scope", d.literal(w.columnScope(col)),
		"value", row+quote(`"`, col.name), "length", strconv.Itoa(maxValueLength), "null", nullValue)
}

// exclusive takes the write lock at once, because a transaction that has read cannot wait for it. It shortens the
// connection's busy timeout meanwhile, because a context cannot end that wait.
func (sqlite) exclusive(ctx context.Context, db *sql.DB, change func(querier) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	var timeout int
	if err := conn.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&timeout); err != nil {
		return errors.Join(err, conn.Close())
	}
	restore := `PRAGMA busy_timeout = ` + strconv.Itoa(timeout)
	if _, err = conn.ExecContext(ctx, `PRAGMA busy_timeout = 200; BEGIN IMMEDIATE`); isBusy(err) {
		return errors.Join(err, release(ctx, conn, restore))
	}
	if err == nil {
		err = change(conn)
	}
	if err != nil {
		_ = release(ctx, conn, restore+`; ROLLBACK`) // after some errors SQLite has rolled back by itself
		return err
	}
	return release(ctx, conn, restore+`; COMMIT`)
}
