package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// Literal returns text as an SQL constant.
func (Dialect) Literal(text string) string { return sqlrun.Quote("'", text) }

const createTrigger = `CREATE TRIGGER {name} {event} ON {table}{when} BEGIN
	INSERT INTO gencache_log (scope) {scopes};
END`

// wanted needs no care for a renamed column, because SQLite renames it in the triggers too.
func (r *reader) wanted(w *catalog.Watch, layout catalog.Layout) (wanted []catalog.Trigger) {
	var by []catalog.Column
	var d Dialect
	facts := r.rows[w.Table]
	table := sqlrun.Quote(`"`, w.Table.Name)
	define := func(suffix, event, when string, scopes ...string) {
		if when != "" {
			when = "\nWHEN " + when
		}
		t := catalog.Trigger{Table: w.Table, Name: w.Name() + suffix}
		t.Body = sqlrun.Fill(createTrigger, "name", t.Name, "event", event, "table", table, "when", when,
			"scopes", "SELECT "+strings.Join(scopes, "\n\tUNION ALL SELECT "))
		t.Create = []string{`DROP TRIGGER IF EXISTS ` + t.Name, t.Body}
		wanted = append(wanted, t)
	}
	scope := d.Literal(w.Scope())
	inserted, deleted, updated := []string{scope}, []string{scope}, []string{scope}
	for _, col := range by {
		old, current := d.rowScope(w, col, "OLD."), d.rowScope(w, col, "NEW.")
		inserted = append(inserted, current)
		deleted = append(deleted, old)
		updated = append(updated, current, old+sqlrun.Fill(` WHERE OLD.{c} IS NOT NEW.{c} COLLATE BINARY`, "c", sqlrun.Quote(`"`, col.Name)))
	}

	if facts.skipsTrigger {
		// A trigger that runs first cannot be skipped without the write, but it does not know the row that is written.
		define("_insert", "BEFORE INSERT", "", d.Literal(w.AllRowsScope()))
		define("_update", "BEFORE UPDATE", "", d.Literal(w.AllRowsScope()))
		define("_delete", "BEFORE DELETE", "", deleted...)
		return wanted
	}
	define("_insert", "AFTER INSERT", "", inserted...)
	define("_update", "AFTER UPDATE", d.changed(w, facts.rowID), updated...)
	define("_delete", "AFTER DELETE", "", deleted...)

	// The rows that REPLACE removes fire no trigger, so they are looked up beforehand.
	if len(facts.conflicts) > 0 && (len(by) > 0 || len(w.Ignore) > 0) {
		replaced := func(and string) (scopes []string) {
			for _, conflict := range facts.conflicts {
				from := " FROM " + table + " WHERE " + conflict + and
				scopes = append(scopes, scope+from)
				for _, col := range by {
					scopes = append(scopes, d.rowScope(w, col, "")+from)
				}
			}
			return scopes
		}
		define("_replace_insert", "BEFORE INSERT", "", replaced("")...)
		define("_replace_update", "BEFORE UPDATE", "", replaced(" AND NOT ("+facts.sameRow+")")...)
	}
	return wanted
}

// anyDiffers is the condition that one of a list of comparisons is false. A list, unlike a chain of OR, stays within
// SQLite's limit on the depth of an expression.
//
// SQLite refuses to drop a column that a trigger needs. It looks for OLD.c in the trigger's row first and in the outer
// query next, so that query has a stand-in for each column. Stand-ins always differ.
const anyDiffers = `(SELECT (SELECT 0 IN ({same}))
	FROM (SELECT {old}) AS OLD, (SELECT {new}) AS NEW)`

// changed returns the condition under which an update counts.
func (Dialect) changed(w *catalog.Watch, rowID string) string {
	if len(w.Ignore) == 0 {
		return ""
	}
	var same []string
	if rowID != "" {
		same = append(same, sqlrun.Fill(`OLD.{c} = NEW.{c}`, "c", rowID))
	}
	old, current := "0", "1"
	for _, col := range w.Table.Columns {
		name := sqlrun.Quote(`"`, col.Name)
		same = append(same, sqlrun.Fill(`OLD.{c} IS NEW.{c} COLLATE BINARY AND typeof(OLD.{c}) = typeof(NEW.{c})`, "c", name))
		old += ", 0 AS " + name
		current += ", 1 AS " + name
	}
	return sqlrun.Fill(anyDiffers, "same", strings.Join(same, ",\n\t"), "old", old, "new", current)
}

// rowScope is Kind.Spell in SQL, after the start of the scope.
func (d Dialect) rowScope(w *catalog.Watch, col catalog.Column, row string) string {
	template := `{value}`
	switch col.Kind {
	case catalog.UUIDBytes:
		template = `lower(CASE typeof({value}) WHEN 'blob' THEN hex({value}) ELSE replace({value}, '-', '') END)`
	case catalog.Text:
		template = `rtrim(substr(lower(CAST({value} AS TEXT)), 1, {length}))`
	}
	return sqlrun.Fill(`{scope} || coalesce(`+template+`, '{null}')`, "scope", d.Literal(w.ColumnScope(col.Name)),
		"value", row+sqlrun.Quote(`"`, col.Name), "length", strconv.Itoa(catalog.MaxValueLength), "null", catalog.NullValue)
}

// Exclusive takes the write lock at once, because a transaction that has read cannot wait for it. It shortens the
// connection's busy timeout meanwhile, because a context cannot end that wait.
func (Dialect) Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	var timeout int
	if err := conn.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&timeout); err != nil {
		return errors.Join(err, conn.Close())
	}
	restore := `PRAGMA busy_timeout = ` + strconv.Itoa(timeout)
	if _, err = conn.ExecContext(ctx, `PRAGMA busy_timeout = 200; BEGIN IMMEDIATE`); sqlrun.IsBusy(Dialect{}, err) {
		return errors.Join(err, sqlrun.Release(ctx, conn, restore))
	}
	if err == nil {
		err = change(conn)
	}
	if err != nil {
		_ = sqlrun.Release(ctx, conn, restore+`; ROLLBACK`) // after some errors SQLite has rolled back by itself
		return err
	}
	return sqlrun.Release(ctx, conn, restore+`; COMMIT`)
}
