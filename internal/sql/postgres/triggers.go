package postgres

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// Literal returns text as an SQL constant.
func (Dialect) Literal(text string) string {
	if strings.Contains(text, `\`) { // this form means the same under every standard_conforming_strings
		return "E" + sqlrun.Quote("'", strings.ReplaceAll(text, `\`, `\\`))
	}
	return sqlrun.Quote("'", text)
}

func dollarQuote(body string) string {
	tag := "$$"
	for strings.Contains(body, tag) {
		tag = "$g" + tag[1:]
	}
	return tag + body + tag
}

// The function runs as its owner, so that every role that may write to the table still can.
const createFunction = `CREATE OR REPLACE FUNCTION {function}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS {body}`

// restrictFunction keeps other roles from putting the function on tables of their own. Firing a trigger takes no
// privilege, but the table's owner needs one to add a partition.
const restrictFunction = `
BEGIN
	REVOKE EXECUTE ON FUNCTION {function}() FROM PUBLIC;
	EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', {functionName}::regproc,
		(SELECT relowner::regrole FROM pg_class WHERE oid = {tableName}::regclass));
END
`

// triggerBody runs for each row. Unlike a trigger for each statement, that also fires for logical replication
// and is copied to new partitions.
//
// A setting that ends with the transaction counts the rows. The inner block writes nothing, so it uses up no
// subtransaction id; it turns a renamed or dropped column into a touch of all rows, and the write goes on. Each
// transaction prepares the expressions that it reaches again, so the usual cases come first.
const triggerBody = `
DECLARE
	counted bigint;
	touched bytea[];
BEGIN{ignore}
	counted := set_config('{counter}', (concat('0', current_setting('{counter}', true))::bigint + 1)::text, true);
	BEGIN
		IF counted <= {maxRows} AND TG_OP = 'UPDATE' THEN
			touched := ARRAY[{table}{old}{new}];
		ELSIF counted <= {maxRows} AND TG_OP = 'INSERT' THEN
			touched := ARRAY[{table}{new}];
		ELSIF counted <= {maxRows} AND TG_OP = 'DELETE' THEN
			touched := ARRAY[{table}{old}];
		ELSIF counted <= {maxRows} + 1 THEN
			touched := ARRAY[{allRows}];
		ELSE
			RETURN NULL;
		END IF;
	EXCEPTION WHEN OTHERS THEN
		touched := ARRAY[{allRows}];
	END;
	INSERT INTO {outbox} (scopes) VALUES (touched);
	RETURN NULL;
END
`

// ignoreBlock compares the rows byte for byte, so that 1.0 and 1.00 differ. If an ignored column is gone, the
// update counts.
const ignoreBlock = `
	IF TG_OP = 'UPDATE' THEN
		DECLARE
			kept record := NEW;
		BEGIN{assignments}
			IF kept *= OLD THEN RETURN NULL; END IF;
		EXCEPTION WHEN OTHERS THEN
		END;
	END IF;`

// The argument is a digest of the function. A new function then takes new triggers, and creating those waits for the
// transactions that have written under the old one.
const (
	rowTrigger      = `CREATE OR REPLACE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION {function}('{digest}')`
	truncateTrigger = `CREATE OR REPLACE TRIGGER {name} AFTER TRUNCATE ON {table} EXECUTE FUNCTION {function}('{digest}')`
	enableTrigger   = `ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}` // also for a session in the replica role

	// These are pg_trigger.tgtype.
	rowType      = "29"
	truncateType = "32"
)

func (d Dialect) triggers(w *catalog.Watch, layout catalog.Layout) []catalog.Trigger {
	var by []catalog.Column
	function := sqlrun.Qualify(`"`, w.Home, w.Name())
	body := d.functionBody(w, by)
	sum := catalog.Digest(body)
	restrict := sqlrun.Fill(restrictFunction, "function", function, "functionName", d.Literal(function),
		"tableName", d.Literal(sqlrun.Qualify(`"`, w.Table.Schema, w.Table.Name)))
	wanted := []catalog.Trigger{{Name: w.Name(), Body: body, Create: []string{
		sqlrun.Fill(createFunction, "function", function, "body", dollarQuote(body)),
		"DO " + dollarQuote(restrict),
	}}}
	for _, t := range w.Table.Family() {
		define := func(suffix, tgtype string, templates ...string) catalog.Trigger {
			tr := catalog.Trigger{Table: t, Name: w.Name() + suffix, Body: strings.Join([]string{"A", tgtype, w.Name(), sum}, " ")}
			for _, template := range templates {
				tr.Create = append(tr.Create, sqlrun.Fill(template,
					"name", tr.Name, "table", sqlrun.Qualify(`"`, t.Schema, t.Name), "function", function, "digest", sum))
			}
			return tr
		}
		rows := define("_rows", rowType, rowTrigger, enableTrigger)
		truncate := define("_truncate", truncateType, truncateTrigger, enableTrigger)
		if t.IsPartition && t != w.Table { // it gets a copy of its parent's trigger for rows, and none for TRUNCATE
			rows.Create = rows.Create[1:]
			truncate.Optional = true
		}
		wanted = append(wanted, rows, truncate)
	}
	return wanted
}

func (d Dialect) functionBody(w *catalog.Watch, by []catalog.Column) string {
	bytes := func(expression string) string { return "convert_to(" + expression + ", 'UTF8')" }
	scopesOf := func(row string) (list string) {
		for _, col := range by {
			value := "coalesce(" + d.spell(row+"."+sqlrun.Quote(`"`, col.Name), col.Kind) + ", '" + catalog.NullValue + "')"
			list += ",\n\t\t\t\t" + bytes(d.Literal(w.ColumnScope(col.Name))+" || "+value)
		}
		return list
	}
	var ignore, assignments string
	for _, name := range w.Ignore {
		assignments += sqlrun.Fill("\n\t\t\tkept.{column} := OLD.{column};", "column", sqlrun.Quote(`"`, name))
	}
	if len(w.Ignore) > 0 {
		ignore = sqlrun.Fill(ignoreBlock, "assignments", assignments)
	}
	return sqlrun.Fill(triggerBody,
		"counter", "gencache.rows_of_"+w.Name(), "maxRows", strconv.Itoa(catalog.MaxValues), "outbox", sqlrun.Qualify(`"`, w.Home, "gencache_outbox"),
		"table", bytes(d.Literal(w.Scope())), "allRows", bytes(d.Literal(w.AllRowsScope())),
		"old", scopesOf("OLD"), "new", scopesOf("NEW"), "ignore", ignore)
}

// spell is Kind.Spell in SQL.
func (Dialect) spell(value string, kind catalog.Kind) string {
	const folded = `rtrim(left(lower({value}::text COLLATE "C"), {length}))`
	template := `{value}::text`
	switch kind {
	case catalog.Text:
		template = folded
	case catalog.LooseText:
		template = `CASE WHEN {value}::text COLLATE "C" ~ '[^ -~]' THEN '{other}' ELSE ` + folded + ` END`
	}
	return sqlrun.Fill(template, "value", value, "length", strconv.Itoa(catalog.MaxValueLength), "other", catalog.Any)
}

// Exclusive keeps all its state in a transaction, so it works through PgBouncer.
func (Dialect) Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	var locked bool
	err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock(1734700643, hashtext(coalesce(current_schema(), '')))
		WHERE set_config('lock_timeout', '200ms', true) IS NOT NULL`).Scan(&locked)
	if err == nil && !locked {
		err = sqlrun.ErrInstalling
	}
	if err == nil {
		err = change(tx)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}
