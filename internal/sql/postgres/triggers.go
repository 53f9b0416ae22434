package postgres

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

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

// triggerBody runs for each row. Unlike a trigger for each statement, that also fires for logical replication and is
// copied to new partitions. Each transaction prepares the expressions that it reaches again, so the usual path has few.
//
// The inner block writes nothing, so it uses up no subtransaction id. It turns a renamed, dropped or retyped column
// into a touch of all rows. It also locks the outbox, which then cannot go before the insert. If it has gone, the
// write goes on without a change.
//
// A session keeps the function's plans until the function is replaced. So the text has a digest of the columns' types.
const triggerBody = `
-- {layout} {types}
DECLARE
	counted bigint := set_config('{counter}', (concat('0', current_setting('{counter}', true))::bigint + 1)::text, true);
	mask bigint;
	items text;
BEGIN
	IF counted > {finished} THEN
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP = 'UPDATE' THEN
			mask := {mask};
			IF mask = 0 THEN
				RETURN NULL;
			ELSIF mask & {keyBits} = 0 THEN
				items := concat({old});
			ELSE
				items := concat({old}, {new});
			END IF;
		ELSIF TG_OP = 'INSERT' THEN
			items := concat({new});
		ELSIF TG_OP = 'DELETE' THEN
			items := concat({old});
		ELSE
			items := ' *';
		END IF;
		LOCK TABLE {schema}.gencache_changes IN ROW EXCLUSIVE MODE;
	EXCEPTION WHEN OTHERS THEN
		IF to_regclass({outboxName}) IS NULL THEN
			RETURN NULL;
		END IF;
		mask := NULL;
		items := ' *';
	END;
	IF counted > {maxValues} THEN` + bulkBlock + `
	END IF;
	INSERT INTO {schema}.gencache_changes (record) VALUES (concat('{scope} ', coalesce(mask, 0), items));
	RETURN NULL;
END
`

// bulkBlock takes over once a transaction has changed many rows of the table. It leaves out the items that it has
// written before, and widens a column that has had too many. A setting that ends with the transaction, and goes back
// with a savepoint, remembers a mask and the items that were written with it. A row with more bits starts it anew.
//
// When every key is wide for every column, no later row can add anything, and the counter is moved past its end.
const bulkBlock = `
		DECLARE
			written text := coalesce(nullif(current_setting('{written}', true), ''), '0 ');
			covered bigint := split_part(written, ' ', 1);
			unwritten text := '';
			item text;
			prefix text;
		BEGIN
			mask := covered | coalesce(mask, -1);
			IF mask <> covered THEN
				written := concat(mask, ' ');
			END IF;
			FOREACH item IN ARRAY string_to_array(ltrim(items), ' ') LOOP
				prefix := ' ' || split_part(item, '=', 1) || '=';
				CONTINUE WHEN strpos(written, prefix || '* ') > 0 OR strpos(written, ' ' || item || ' ') > 0;
				IF octet_length(written) - octet_length(replace(written, prefix, '')) >= {maxValues} * octet_length(prefix) THEN
					item := ltrim(prefix) || '*';
					written := regexp_replace(written, prefix || '[^ ]*', '', 'g');
				END IF;
				written := written || item || ' ';
				unwritten := unwritten || ' ' || item;
			END LOOP;
			IF unwritten = '' AND mask = covered THEN
				RETURN NULL;
			END IF;
			items := unwritten;
			PERFORM set_config('{written}', written, true);
			IF mask = -1 AND octet_length(written) - octet_length(replace(written, '=*', '=')) = {keyCount} THEN
				PERFORM set_config('{counter}', '{finished}', true);
			END IF;
		END;`

// finishedCount is more rows than a transaction can change.
const finishedCount = "1000000000000000"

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

// A columnType is what a trigger has to know about a column's type.
type columnType struct {
	name string // without a length or a precision
	base string // the built-in type beneath it, or empty
}

// A definer makes the triggers for the tables of one catalog.
type definer struct {
	location
	types map[*catalog.Table]map[string]columnType // by the column's name
}

// define is [catalog.Catalog.Define].
func (d definer) define(w *catalog.Watch, layout catalog.Layout) []catalog.Trigger {
	function := qualify(w.Home, w.Name())
	body := d.functionBody(w, layout)
	sum := catalog.Digest(body)
	restrict := sqlrun.Fill(restrictFunction, "function", function, "functionName", literal(function),
		"tableName", literal(qualify(w.Table.Schema, w.Table.Name)))
	wanted := []catalog.Trigger{{Name: w.Name(), Body: body, Create: []string{
		sqlrun.Fill(createFunction, "function", function, "body", dollarQuote(body)),
		do(restrict),
	}}}
	for _, t := range w.Table.Family() {
		trigger := func(suffix, tgtype string, templates ...string) catalog.Trigger {
			tr := catalog.Trigger{Table: t, Name: w.Name() + suffix, Body: strings.Join([]string{"A", tgtype, w.Name(), sum}, " ")}
			for _, template := range templates {
				tr.Create = append(tr.Create, sqlrun.Fill(template,
					"name", tr.Name, "table", qualify(t.Schema, t.Name), "function", function, "digest", sum))
			}
			return tr
		}
		rows := trigger("_rows", rowType, rowTrigger, enableTrigger)
		truncate := trigger("_truncate", truncateType, truncateTrigger, enableTrigger)
		if t.IsPartition && t != w.Table { // it gets a copy of its parent's trigger for rows, and none for TRUNCATE
			rows.Create = rows.Create[1:]
			truncate.Optional = true
		}
		wanted = append(wanted, rows, truncate)
	}
	return wanted
}

func (d definer) functionBody(w *catalog.Watch, layout catalog.Layout) string {
	types := d.types[w.Table]
	var typeNames []string
	for _, name := range layout.Columns {
		typeNames = append(typeNames, types[name].name)
	}
	var keyBits touch.Columns
	for _, key := range layout.Keys {
		keyBits |= catalog.Bit(slices.Index(layout.Columns, key.Name))
	}
	// One transaction may write to the same table of several homes.
	setting := "gencache.t" + catalog.Digest(w.Home, w.Scope())
	return d.fill(triggerBody,
		"layout", layout.String(),
		"types", catalog.Digest(typeNames...),
		"scope", w.Scope(),
		"mask", maskOf(layout.Columns, types),
		"keyBits", "("+strconv.FormatInt(int64(keyBits), 10)+")",
		"keyCount", strconv.Itoa(len(layout.Keys)),
		"old", itemsOf("OLD", layout.Keys),
		"new", itemsOf("NEW", layout.Keys),
		"counter", setting+"_rows",
		"written", setting+"_written",
		"finished", finishedCount,
		"maxValues", strconv.Itoa(catalog.MaxValues))
}

// maskOf returns the expression for the mask of an update. It lists the bits from the highest, and reads their text as
// a binary number, which is faster to prepare than a sum.
func maskOf(columns []string, types map[string]columnType) string {
	flags := []string{"false"} // an update never changes which rows exist
	for i, name := range columns {
		differs := differenceOf(quote(name), types[name])
		if bit := bits.TrailingZeros64(uint64(catalog.Bit(i))); bit < len(flags) {
			flags[bit] += " OR " + differs
		} else {
			flags = append(flags, differs)
		}
	}
	slices.Reverse(flags)
	return "translate(ARRAY[\n\t\t\t\t" + strings.Join(flags, ",\n\t\t\t\t") +
		"]::text, 'tf{,}', '10')::bit(" + strconv.Itoa(len(flags)) + ")::bigint"
}

// differenceOf returns the condition that a column's bytes have changed. Equality is faster to prepare, but will do only
// for the types where it means the same: 1.0 equals 1.00, and json has none.
func differenceOf(column string, t columnType) string {
	template := `record_image_ne(ROW(OLD.{column}), ROW(NEW.{column}))`
	switch t.base {
	case "bool", "int2", "int4", "int8", "uuid", "date", "time", "timestamp", "timestamptz", "bytea":
		template = `OLD.{column} IS DISTINCT FROM NEW.{column}`
	case "text", "varchar":
		template = `OLD.{column} COLLATE "C" IS DISTINCT FROM NEW.{column} COLLATE "C"`
	}
	return sqlrun.Fill(template, "column", column)
}

// itemsOf returns the arguments of concat for a row's items, each of which follows a space.
func itemsOf(row string, keys []catalog.Key) string {
	if len(keys) == 0 {
		return "''"
	}
	var items []string
	for _, key := range keys {
		value := spell(row+"."+quote(key.Name), key.Kind)
		items = append(items, "\n\t\t\t\t\t' "+catalog.ItemPrefix(key.Name)+"', coalesce("+value+", '"+catalog.NullValue+"')")
	}
	return strings.Join(items, ",")
}

// spell is [catalog.Kind.Spell] in SQL. The casts fail if the column has become text, so no text is written unhashed.
func spell(value string, kind catalog.Kind) string {
	const hashed = `left(encode(sha256(convert_to(rtrim(left(lower({value}::text COLLATE "C"), {length})), 'UTF8')), 'hex'), 16)`
	var template string
	switch kind {
	case catalog.Integer:
		template = `{value}::bigint::text`
	case catalog.UUID:
		template = `{value}::uuid::text`
	case catalog.Text:
		template = hashed
	default:
		template = `CASE WHEN {value}::text COLLATE "C" ~ '[^ -~]' THEN '{any}' ELSE ` + hashed + ` END`
	}
	return sqlrun.Fill(template, "value", value, "length", strconv.Itoa(catalog.MaxValueLength), "any", catalog.Any)
}
