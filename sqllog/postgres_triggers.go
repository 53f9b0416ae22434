package sqllog

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

type postgres struct{}

func (postgres) syntax() sqltext.Syntax { return sqltext.Postgres }

func (postgres) literal(text string) string {
	if strings.Contains(text, `\`) { // this form means the same under every standard_conforming_strings
		return "E" + quote("'", strings.ReplaceAll(text, `\`, `\\`))
	}
	return quote("'", text)
}

func dollarQuote(body string) string {
	tag := "$$"
	for strings.Contains(body, tag) {
		tag = "$g" + tag[1:]
	}
	return tag + body + tag
}

// The function runs as its owner, so that every role that may write to the table still can.
const postgresFunction = `CREATE OR REPLACE FUNCTION {function}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS {body}`

// postgresRestrict keeps other roles from putting the function on tables of their own. Firing a trigger takes no
// privilege, but the table's owner needs one to add a partition.
const postgresRestrict = `
BEGIN
	REVOKE EXECUTE ON FUNCTION {function}() FROM PUBLIC;
	EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', {functionName}::regproc,
		(SELECT relowner::regrole FROM pg_class WHERE oid = {tableName}::regclass));
END
`

// postgresFunctionBody runs for each row. Unlike a trigger for each statement, that also fires for logical replication
// and is copied to new partitions.
//
// A setting that ends with the transaction counts the rows. The inner block writes nothing, so it uses up no
// subtransaction id; it turns a renamed or dropped column into a touch of all rows, and the write goes on. Each
// transaction prepares the expressions that it reaches again, so the usual cases come first.
const postgresFunctionBody = `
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

// postgresIgnore compares the rows byte for byte, so that 1.0 and 1.00 differ. If an ignored column is gone, the
// update counts.
const postgresIgnore = `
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
	postgresRowTrigger      = `CREATE OR REPLACE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION {function}('{digest}')`
	postgresTruncateTrigger = `CREATE OR REPLACE TRIGGER {name} AFTER TRUNCATE ON {table} EXECUTE FUNCTION {function}('{digest}')`
	postgresEnableTrigger   = `ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}` // also for a session in the replica role

	// These are pg_trigger.tgtype.
	postgresRowType      = "29"
	postgresTruncateType = "32"
)

func (d postgres) triggers(w *watch, by []column) []trigger {
	function, body := qualify(`"`, w.home, w.name()), d.functionBody(w, by)
	sum := digest(body)
	restrict := fill(postgresRestrict, "function", function, "functionName", d.literal(function),
		"tableName", d.literal(qualify(`"`, w.table.schema, w.table.name)))
	wanted := []trigger{{name: w.name(), body: body, create: []string{
		fill(postgresFunction, "function", function, "body", dollarQuote(body)),
		"DO " + dollarQuote(restrict),
	}}}
	for _, t := range w.table.family() {
		define := func(suffix, tgtype string, templates ...string) trigger {
			tr := trigger{table: t, name: w.name() + suffix, body: strings.Join([]string{"A", tgtype, w.name(), sum}, " ")}
			for _, template := range templates {
				tr.create = append(tr.create, fill(template,
					"name", tr.name, "table", qualify(`"`, t.schema, t.name), "function", function, "digest", sum))
			}
			return tr
		}
		rows := define("_rows", postgresRowType, postgresRowTrigger, postgresEnableTrigger)
		truncate := define("_truncate", postgresTruncateType, postgresTruncateTrigger, postgresEnableTrigger)
		if t.isPartition && t != w.table { // it gets a copy of its parent's trigger for rows, and none for TRUNCATE
			rows.create, truncate.optional = rows.create[1:], true
		}
		wanted = append(wanted, rows, truncate)
	}
	return wanted
}

func (d postgres) functionBody(w *watch, by []column) string {
	bytes := func(expression string) string { return "convert_to(" + expression + ", 'UTF8')" }
	scopesOf := func(row string) (list string) {
		for _, col := range by {
			value := "coalesce(" + d.spell(row+"."+quote(`"`, col.name), col.kind) + ", '" + nullValue + "')"
			list += ",\n\t\t\t\t" + bytes(d.literal(w.columnScope(col))+" || "+value)
		}
		return list
	}
	var ignore, assignments string
	for _, name := range w.ignore {
		assignments += fill("\n\t\t\tkept.{column} := OLD.{column};", "column", quote(`"`, name))
	}
	if len(w.ignore) > 0 {
		ignore = fill(postgresIgnore, "assignments", assignments)
	}
	return fill(postgresFunctionBody,
		"counter", "gencache.rows_of_"+w.name(), "maxRows", strconv.Itoa(maxRowTouches), "outbox", qualify(`"`, w.home, "gencache_outbox"),
		"table", bytes(d.literal(w.scope())), "allRows", bytes(d.literal(w.allRowsScope())),
		"old", scopesOf("OLD"), "new", scopesOf("NEW"), "ignore", ignore)
}

// spell is valueKind.spell in SQL.
func (postgres) spell(value string, kind valueKind) string {
	const folded = `rtrim(left(lower({value}::text COLLATE "C"), {length}))`
	template := `{value}::text`
	switch kind {
	case text:
		template = folded
	case looseText:
		template = `CASE WHEN {value}::text COLLATE "C" ~ '[^ -~]' THEN '{other}' ELSE ` + folded + ` END`
	}
	return fill(template, "value", value, "length", strconv.Itoa(maxValueLength), "other", otherValue)
}

// exclusive keeps all its state in a transaction, so it works through PgBouncer.
func (postgres) exclusive(ctx context.Context, db *sql.DB, change func(querier) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	var locked bool
	err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock(`+postgresLock+`, hashtext(coalesce(current_schema(), '')))
		WHERE set_config('lock_timeout', '200ms', true) IS NOT NULL`).Scan(&locked)
	if err == nil && !locked {
		err = errInstalling
	}
	if err == nil {
		err = change(tx)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}
