package mysql

import (
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// triggerBody puts the record of one changed row in @gencache_record, and writes it to the outbox. A record that is
// NULL says that nothing changed. The handler turns a renamed or dropped column into a touch of all rows, so the write
// goes on. The triggers use user variables, because a local one costs each call a temporary table.
const triggerBody = `one_row: BEGIN
	BEGIN
		DECLARE EXIT HANDLER FOR SQLEXCEPTION SET @gencache_record = '{allRows}';
		{ifUnchanged} THEN
			LEAVE one_row;
		END IF;
	END;
	{ifManyRows} THEN
		{bulk}
	END IF;
	{write}
END`

// bulkStatement keeps a statement of very many rows from writing as many to the outbox.
//
// A session looks at NOW(6) after every thousand rows. While that stays the same, the rows belong to one statement, and
// their records are merged into a summary. A row that adds nothing to the summary is not written.
//
// A session can pin NOW(6) with SET timestamp, and nothing else tells a trigger where a statement ends. So a time that
// is a whole second, or is not within the last hour, does not count. And the summary is written again after any pause
// between two rows that is long enough for a commit and a round trip.
const bulkStatement = `IF NOT (@{own}_now <=> CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0
			AND TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) BETWEEN 0 AND 3600000000) THEN
			SET @{own}_now = CAST(NOW(6) AS BINARY), @{own}_rows = 0, @{own}_mask = 0, @{own}_left = NULL{resets};{layout}
		ELSEIF TIMESTAMPDIFF(MICROSECOND, @{own}_left, SYSDATE(6)) BETWEEN 0 AND {pause} THEN{merge}
			SET @{own}_left = SYSDATE(6);
			IF @{own}_written = @gencache_record THEN
				LEAVE one_row;
			END IF;
			SET @{own}_written = @gencache_record;
		ELSE
			SET @{own}_left = SYSDATE(6), @{own}_written = NULL;
		END IF;`

// mergeRecord replaces the record with the summary. Each key's items are kept in a variable of their own.
const mergeRecord = `
			IF @gencache_record <> '{allRows}' THEN
				SET @{own}_mask = CONV(CAST(@{own}_mask AS SIGNED) |
					CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(@gencache_record, ' ', 2), ' ', -1) AS SIGNED), 10, -10);{keys}
				SET @gencache_record = CONCAT('{table} ', @{own}_mask{variables});
			END IF;`

// mergeKey adds the row's items of one key to that key's variable, until they are too many.
const mergeKey = `
				IF {seen} <> ' {prefix}*' THEN
					SET @gencache_items = {items};
					IF LOCATE(CONCAT(@gencache_items, ' '), CONCAT({seen}, ' ')) = 0 THEN
						SET {seen} = IF(LENGTH({seen}) < LENGTH(REPLACE({seen}, ' ', SPACE(0))) + {limit},
							CONCAT({seen}, @gencache_items), ' {prefix}*');
					END IF;
				END IF;`

const (
	// maxSummaryValues is how many distinct values of a key a summary names.
	maxSummaryValues = 128
	// pauseMicroseconds is the longest time between two rows that are taken for one statement's without further proof.
	pauseMicroseconds = 200
)

// writeRecord inserts the record under an id from the server's counter, and does so again if the counter has run too
// far meanwhile. See [window] for why. If the outbox is gone the write goes on: no check succeeds until it is back, and
// a new epoch begins then.
const writeRecord = `BEGIN
		DECLARE EXIT HANDLER FOR 1146 BEGIN END;
		attempt: LOOP
			{setID}INSERT INTO {outbox} VALUES ({newID}, TRUE, @gencache_record);
			IF UUID_SHORT() < CAST(@gencache_id AS UNSIGNED) + {maxDelay} THEN
				LEAVE attempt;
			END IF;
			DELETE FROM {outbox} WHERE id = {sameID};
		END LOOP;
	END`

// On MariaDB the triggers write through one procedure. LOCK TABLES opens a table once for each trigger that names it,
// and MariaDB then refuses a trigger's write with error 1442 if another of those handles was ever used by a query.
const (
	writeProcedure = "gencache_write"
	callProcedure  = `BEGIN
		DECLARE EXIT HANDLER FOR 1305 BEGIN END;
		CALL {procedure}();
	END`
)

// assign returns a statement that sets a user variable, and an expression for its new value. MariaDB saves that
// statement's time with an assignment in the expression, which MySQL has deprecated.
func (f flavor) assign(variable, value string) (statement, expression string) {
	if f.isMariaDB {
		return "", "(" + variable + " := " + value + ")"
	}
	return "SET " + variable + " = " + value + "; ", variable
}

// writeTo returns [writeRecord] for an outbox.
func (f flavor) writeTo(outbox string) string {
	setID, counter := f.assign("@gencache_id", "UUID_SHORT()")
	return sqlrun.Fill(writeRecord, "outbox", outbox, "maxDelay", strconv.Itoa(maxDelay),
		"setID", setID, "newID", changeID(counter), "sameID", changeID("@gencache_id"))
}

// A definition is what tells one of a watch's triggers from the others.
type definition struct {
	table  *catalog.Table
	event  string
	role   string // a part of its name
	record string // an expression
	keys   []catalog.Key
	layout string // for the one trigger that carries it
}

// define implements [catalog.Catalog.Define].
func (r *reader) define(w *catalog.Watch, layout catalog.Layout) (wanted []catalog.Trigger) {
	t := w.Table
	definitions := []definition{
		{table: t, event: "INSERT", role: "insert", keys: layout.Keys, record: rowRecord(w, layout, "NEW")},
		{table: t, event: "UPDATE", role: "update", keys: layout.Keys, record: updateRecord(w, layout), layout: layout.String()},
		{table: t, event: "DELETE", role: "delete", keys: layout.Keys, record: rowRecord(w, layout, "OLD")},
	}
	for _, d := range append(definitions, r.cascadeDefinitions(w, layout)...) {
		wanted = append(wanted, r.trigger(w, d))
	}
	return wanted
}

// trigger returns the trigger of a definition.
//
// MySQL cannot replace a trigger in one step. A new body has a new name, so the old one can stay until it is there.
// Only that name is compared, because the catalog garbles a body in which a name has a backtick.
func (f flavor) trigger(w *catalog.Watch, d definition) catalog.Trigger {
	// Names go without their database where they can, so that a dump works under another name.
	schema, logSchema := "", ""
	if d.table.Schema != w.Home {
		schema = d.table.Schema
		logSchema = w.Home
	}
	digest := catalog.Digest(d.table.Name, d.event, f.body(w, d, logSchema, ""))
	name := w.Name() + "_" + d.role + "_" + digest
	body := f.body(w, d, logSchema, catalog.ObjectPrefix+digest)
	return catalog.Trigger{Table: d.table, Name: name, Body: body, ByName: true, Create: []string{
		`DROP TRIGGER IF EXISTS ` + qualify(schema, name),
		`CREATE TRIGGER ` + qualify(schema, name) + ` AFTER ` + d.event + ` ON ` + qualify(schema, d.table.Name) + " FOR EACH ROW\n" + body,
	}}
}

// body returns [triggerBody] for a definition. own starts the names of the variables that last from row to row.
func (f flavor) body(w *catalog.Watch, d definition, logSchema, own string) string {
	write := f.writeTo(qualifyOwn(logSchema, outboxTable))
	if f.isMariaDB {
		write = sqlrun.Fill(callProcedure, "procedure", qualifyOwn(logSchema, writeProcedure))
	}
	setRecord, record := f.assign("@gencache_record", d.record)
	setRows, rows := f.assign("@"+own+"_rows", "IFNULL(@"+own+"_rows, 0) + 1")
	return sqlrun.Fill(triggerBody,
		"allRows", allRowsRecord(w),
		"ifUnchanged", setRecord+"IF "+record+" <=> NULL", // for IS NULL, MariaDB would skip the assignment of a constant
		"ifManyRows", setRows+"IF "+rows+" >= "+strconv.Itoa(catalog.MaxValues),
		"bulk", bulk(w, d, own),
		"write", write+";")
}

// bulk returns [bulkStatement] for a definition. The layout stands in it as a constant, because clients strip comments.
func bulk(w *catalog.Watch, d definition, own string) string {
	var resets, keys, variables strings.Builder
	for i, key := range d.keys {
		seen := "@" + own + "_key" + strconv.Itoa(i)
		prefix := catalog.ItemPrefix(key.Name)
		items := `SUBSTRING(@gencache_record, LOCATE(' ` + prefix + `', @gencache_record))`
		if i+1 < len(d.keys) {
			items = `SUBSTRING_INDEX(` + items + `, ' ` + catalog.ItemPrefix(d.keys[i+1].Name) + `', 1)`
		}
		resets.WriteString(", " + seen + " = SPACE(0)")
		variables.WriteString(", " + seen)
		keys.WriteString(sqlrun.Fill(mergeKey, "seen", seen, "prefix", prefix, "items", items, "limit", strconv.Itoa(maxSummaryValues)))
	}
	merge := sqlrun.Fill(mergeRecord, "own", own, "table", w.Scope(), "allRows", allRowsRecord(w),
		"keys", keys.String(), "variables", variables.String())
	var layout string
	if d.layout != "" {
		layout = "\n\t\t\tDO '" + d.layout + "';"
	}
	return sqlrun.Fill(bulkStatement, "own", own, "resets", resets.String(), "layout", layout, "merge", merge,
		"pause", strconv.Itoa(pauseMicroseconds))
}
