package mysql

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// Literal writes in hexadecimal any text whose meaning would depend on the sql_mode or the character set.
func (Dialect) Literal(text string) string {
	if !catalog.IsPrintableASCII(text) || strings.ContainsAny(text, `'\`) {
		return hexLiteral([]byte(text))
	}
	return "'" + text + "'"
}

func hexLiteral(b []byte) string { return "x'" + hex.EncodeToString(b) + "'" }

// triggerBody writes one row of the outbox, with its scopes joined by zero bytes. The handler turns a renamed or
// dropped column into a touch of all rows, and the write goes on.
//
// Two variables count the rows of the running statement, which is known by its time. A session that has set its time
// to a whole second is not counted, because its statements cannot be told apart.
const triggerBody = `BEGIN
	DECLARE touched MEDIUMBLOB;
	SET @{name}_rows = IF(@{name}_at = CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0, @{name}_rows, 0), @{name}_at = CAST(NOW(6) AS BINARY);
	IF @{name}_rows <= {maxRows} THEN
		BEGIN
			DECLARE EXIT HANDLER FOR SQLEXCEPTION SET touched = {allRows};
			IF {counts} THEN
				SET touched = IF(@{name}_rows = {maxRows}, {allRows}, CONCAT_WS(x'00', {scopes}));
			END IF;
		END;
		IF touched IS NOT NULL THEN
			INSERT INTO {outbox} VALUES (UUID(), TRUE, touched);
			SET @{name}_rows = @{name}_rows + 1;
		END IF;
	END IF;
END`

func (r *reader) wanted(w *catalog.Watch, layout catalog.Layout) (wanted []catalog.Trigger) {
	var by []catalog.Column
	var d Dialect
	allRows := d.Literal(w.AllRowsScope())
	define := func(t *catalog.Table, event, counts string, scopes ...string) {
		outbox := "gencache_outbox" // without its database where it can be, so that a dump works under another name
		if t.Schema != w.Home {
			outbox = sqlrun.Qualify("`", w.Home, outbox)
		}
		body := sqlrun.Fill(triggerBody, "name", w.Name(), "maxRows", strconv.Itoa(catalog.MaxValues), "allRows", allRows,
			"counts", counts, "scopes", strings.Join(scopes, ",\n\t\t\t\t\t"), "outbox", outbox)
		// MySQL cannot replace a trigger in one step. A new body has a new name, so the old one can stay until it is
		// there. Only that name is compared, because the catalog garbles a body in which a name has a backtick.
		name := w.Name() + "_" + strings.ToLower(event) + "_" + catalog.Digest(t.Name, body)
		schema := t.Schema
		if schema == w.Home {
			schema = ""
		}
		wanted = append(wanted, catalog.Trigger{Table: t, Name: name, ByName: true, Create: []string{
			`DROP TRIGGER IF EXISTS ` + sqlrun.Qualify("`", schema, name),
			`CREATE TRIGGER ` + sqlrun.Qualify("`", schema, name) + ` AFTER ` + event + ` ON ` + sqlrun.Qualify("`", schema, t.Name) + " FOR EACH ROW\n" + body,
		}})
	}
	scopesOf := func(rows ...string) []string {
		scopes := []string{d.Literal(w.Scope())}
		for _, row := range rows {
			for _, col := range by {
				scopes = append(scopes, d.rowScope(w, col, row))
			}
		}
		return scopes
	}
	counts := "TRUE"
	if len(w.Ignore) > 0 {
		var names []string
		for _, col := range w.Table.Columns {
			names = append(names, col.Name)
		}
		counts = d.changed(names)
	}
	define(w.Table, "INSERT", "TRUE", scopesOf("NEW")...)
	define(w.Table, "UPDATE", counts, scopesOf("OLD", "NEW")...)
	define(w.Table, "DELETE", "TRUE", scopesOf("OLD")...)

	// A foreign key's action fires no trigger, so the tables in which one can start touch all of this table's rows.
	for _, source := range r.cascadeSources(w.Table) {
		if source.onDelete {
			define(source.table, "DELETE", "TRUE", allRows)
		}
		if len(source.keys) > 0 {
			define(source.table, "UPDATE", d.changed(source.keys), allRows)
		}
	}
	return wanted
}

// changed returns the condition that one of the columns has changed. The values are compared as bytes too, because a
// collation takes different texts for equal.
func (Dialect) changed(columns []string) string {
	same := []string{"TRUE"}
	for _, name := range columns {
		same = append(same, sqlrun.Fill(`OLD.{c} <=> NEW.{c} AND CAST(OLD.{c} AS BINARY) <=> CAST(NEW.{c} AS BINARY)`, "c", sqlrun.Quote("`", name)))
	}
	return "NOT (" + strings.Join(same, "\n\t\t\t\tAND ") + ")"
}

// rowScope is Kind.Spell in SQL, after the start of the scope.
func (d Dialect) rowScope(w *catalog.Watch, col catalog.Column, row string) string {
	template := `{value}`
	switch col.Kind {
	case catalog.Integer:
		template = `{value} + 0` // without the zeros of ZEROFILL
	case catalog.UUIDBytes:
		template = `LOWER(HEX({value}))`
	case catalog.LooseText:
		const unicode = `CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin`
		template = `IF(` + unicode + ` REGEXP '[^ -~]', '{other}', RTRIM(LEFT(LOWER(` + unicode + `), {length})))`
	}
	return sqlrun.Fill(`CONCAT(CAST({scope} AS BINARY), COALESCE(CAST(`+template+` AS BINARY), '{null}'))`,
		"scope", d.Literal(w.ColumnScope(col.Name)), "value", row+"."+sqlrun.Quote("`", col.Name),
		"length", strconv.Itoa(catalog.MaxValueLength), "other", catalog.Any, "null", catalog.NullValue)
}

// A cascade is a foreign key that changes its table when the parent's row is deleted or gets another key.
type cascade struct {
	parent             *catalog.Table
	keys               []string // the parent's columns
	onDelete, onUpdate string   // the rules, as information_schema has them
}

func acts(rule string) bool { return rule != "RESTRICT" && rule != "NO ACTION" }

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

// Exclusive shortens the wait for a table to a second, the least that MySQL allows.
func (Dialect) Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	const lock = `CONCAT('gencache_', LEFT(SHA2(DATABASE(), 256), 32))`
	var locked sql.NullBool
	_, err = conn.ExecContext(ctx, `SET @gencache_wait = @@lock_wait_timeout, SESSION lock_wait_timeout = 1`)
	if err == nil {
		err = conn.QueryRowContext(ctx, `SELECT GET_LOCK(`+lock+`, 0)`).Scan(&locked)
	}
	if err == nil && !locked.Bool {
		err = sqlrun.ErrInstalling
	}
	if err == nil {
		err = change(conn)
	}
	return errors.Join(err, sqlrun.Release(ctx, conn, `SET SESSION lock_wait_timeout = @gencache_wait, @gencache_wait = RELEASE_LOCK(`+lock+`)`))
}
