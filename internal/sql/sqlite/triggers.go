package sqlite

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// SQLite refuses to drop a column that a trigger needs, and when it renames a column it rewrites the triggers too. No
// migration may fail because of the log, so its triggers reach a column only in two ways that ALTER TABLE leaves alone:
//
//   - through the subquery (SELECT *, standIn AS c FROM t). Of two columns with one name, the first counts.
//   - through a view, as (SELECT OLD.c) FROM (SELECT standIn AS c) AS OLD. In a trigger, SQLite looks for OLD.c in the
//     trigger's row first, and in the outer query next. ALTER TABLE checks the view by itself, and finds the stand-in.
//
// So a trigger goes by a column's name, as its layout does, and gets the stand-in while no column has that name.
// Stand-ins count as changed, and as any value of a key.
const (
	oldStandIn = "-1e308"
	newStandIn = "1e308"
)

// maxColumns is SQLite's limit on the columns of a query.
const maxColumns = 2000

// A triggerSet is the triggers and views of one table, while they are being defined.
type triggerSet struct {
	watch   *catalog.Watch
	table   *table
	layout  catalog.Layout
	members []catalog.Trigger // each view comes before the triggers that use it
}

// define implements [catalog.Catalog.Define].
func (r *reader) define(w *catalog.Watch, layout catalog.Layout) []catalog.Trigger {
	s := &triggerSet{watch: w, table: r.table(w.Table.Name), layout: layout}
	conflicts := findConflicts(s.table, w.Name()+"_new")
	tooWide := max(len(s.table.Columns), len(layout.Columns))+len(layout.Keys)+len(conflicts.inputs) >= maxColumns
	if s.table.coarse || conflicts.unreadable || tooWide {
		// A trigger that runs before the write cannot be skipped without it.
		for _, event := range []string{"insert", "update", "delete"} {
			s.addTrigger(event, "BEFORE "+strings.ToUpper(event), "SELECT "+s.allRows())
		}
		return s.members
	}
	s.addTrigger("insert", "AFTER INSERT", s.rowRecords([]string{s.isRow("NEW")}, nil, ""))
	s.addTrigger("delete", "BEFORE DELETE", s.rowRecords([]string{s.isRow("OLD")}, nil, ""))
	s.addView(w.Name()+"_change", s.createChangeView(w.Name()+"_change"))
	s.addTrigger("update", "AFTER UPDATE", "SELECT record FROM "+w.Name()+"_change WHERE record IS NOT NULL")
	s.addReplaceTriggers(conflicts)
	return s.members
}

// addTrigger adds a trigger that logs the records of a query.
func (s *triggerSet) addTrigger(suffix, event, records string) {
	name := s.watch.Name() + "_" + suffix
	var comment string
	if suffix == "update" {
		comment = " /* " + s.layout.String() + " */"
	}
	body := sqlrun.Fill(`CREATE TRIGGER {name} {event} ON {table} BEGIN{comment}
	INSERT INTO gencache_log (scope)
	{records};
END`, "name", name, "event", event, "table", quote(s.table.Name), "comment", comment, "records", records)
	s.members = append(s.members, catalog.Trigger{Table: s.table.Table, Name: name, Body: body, Create: []string{dropTrigger(name), body}})
}

func (s *triggerSet) addView(name, body string) {
	s.members = append(s.members, catalog.Trigger{Name: name, Body: body, Create: []string{dropView(name), body}})
}

func dropTrigger(name string) string { return `DROP TRIGGER IF EXISTS ` + quote(name) }
func dropView(name string) string    { return `DROP VIEW IF EXISTS ` + quote(name) }

// allRows returns the record that touches every row of the table.
func (s *triggerSet) allRows() string { return "'" + s.watch.Scope() + " 0 " + catalog.Any + "'" }

// identity returns the columns that tell one row from another. None of them can be dropped.
func (s *triggerSet) identity() []string {
	if s.table.rowID != "" {
		return []string{s.table.rowID}
	}
	return quoteAll(s.table.primaryKey)
}

// isRow returns the condition that a row of the table is the trigger's OLD or NEW one.
func (s *triggerSet) isRow(row string) string {
	var equal []string
	for _, name := range s.identity() {
		equal = append(equal, name+" = "+row+"."+name)
	}
	return strings.Join(equal, " AND ")
}

// rowRecords returns a query for the records of the rows that meet all the conditions on their identity, and one that
// may name the given columns. Either may be empty.
func (s *triggerSet) rowRecords(onIdentity []string, columns []string, onColumns string) string {
	names := slices.Clone(columns)
	for _, key := range s.layout.Keys {
		if !slices.Contains(names, key.Name) {
			names = append(names, key.Name)
		}
	}
	list := "*"
	if len(names) > 0 {
		list += ", " + standIns(oldStandIn, names)
	}
	record := append([]string{"'" + s.watch.Scope() + " 0'"}, s.items("")...)
	// The alias keeps a table that is called old or new from hiding the trigger's row.
	rows := "SELECT " + list + " FROM " + quote(s.table.Name) + " AS t"
	if len(onIdentity) > 0 {
		rows += " WHERE " + strings.Join(onIdentity, " AND ")
	}
	query := "SELECT " + chain(record, "\n\t\t|| ") + "\n\tFROM (" + rows + ")"
	if onColumns != "" {
		query += "\n\tWHERE " + onColumns
	}
	return query
}

// createChangeView returns the view that has the record of an update, or NULL if nothing has changed. The LIMIT keeps
// SQLite from computing that twice.
func (s *triggerSet) createChangeView(name string) string {
	var bits []string
	names := s.layout.Columns
	for i, column := range names {
		differs := `OLD.{c} IS NOT NEW.{c} COLLATE BINARY`
		if s.table.untyped[column] {
			differs += ` OR typeof(OLD.{c}) <> typeof(NEW.{c})`
		}
		bits = append(bits, sqlrun.Fill(`((`+differs+`) << {bit})`, "c", quote(column), "bit", strconv.Itoa(1+i%63)))
	}
	if rowID := s.table.rowID; rowID != "" {
		// A query can read the rowid without naming a column, so a new one sets every bit.
		bits = append(bits, "-(OLD."+rowID+" <> NEW."+rowID+")")
		names = append(slices.Clone(names), rowID)
	}
	record := slices.Concat([]string{"'" + s.watch.Scope() + " '", "nullif(" + chain(bits, "\n\t\t| ") + ", 0)"}, s.items("OLD."), s.items("NEW."))
	return sqlrun.Fill(`CREATE VIEW {name} AS SELECT (SELECT {record}) AS record
FROM (SELECT {old}) AS OLD,
	(SELECT {new}) AS NEW
LIMIT 1`, "name", name, "record", chain(record, "\n\t|| "), "old", standIns(oldStandIn, names), "new", standIns(newStandIn, names))
}

func (s *triggerSet) addReplaceTriggers(c *conflicts) {
	replaced := func(isOther ...string) string {
		var queries []string
		if s.table.rowID != "" {
			queries = append(queries, s.rowRecords(append([]string{s.isRow("NEW")}, isOther...), nil, ""))
		}
		for _, condition := range c.conditions {
			queries = append(queries, s.rowRecords(isOther, c.inputNames(), condition))
		}
		if len(c.inputs) > 0 {
			queries = append(queries, "SELECT "+s.allRows()+" FROM "+c.view+" WHERE gencache_unsure")
		}
		return strings.Join(queries, "\n\tUNION ALL ")
	}
	if len(c.inputs) > 0 {
		s.addView(c.view, c.createView())
	}
	// UPDATE OF goes by the names in a statement, and keeps no column from being dropped.
	watched := quoteAll(c.inputNames())
	if s.table.rowID != "" {
		watched = append(watched, rowIDNames...)
	}
	if alias := s.table.rowIDAlias; alias != "" && !c.inputs[alias] {
		watched = append(watched, quote(alias))
	}
	s.addTrigger("replace_insert", "BEFORE INSERT", replaced())
	s.addTrigger("replace_update", "BEFORE UPDATE OF "+strings.Join(watched, ", "), replaced("NOT ("+s.isRow("OLD")+")"))
}

// spellings have the SQL for [catalog.Kind.Spell]. Any column can hold any type in SQLite, and a value of an unexpected
// one counts as any value. Text is folded and hashed by the process that reads the record.
var spellings = map[catalog.Kind]string{
	catalog.Integer: `CASE typeof({v}) WHEN 'integer' THEN {v} WHEN 'null' THEN '{null}' ELSE '{any}' END`,
	catalog.Text:    `CASE typeof({v}) WHEN 'null' THEN '{null}' WHEN 'real' THEN '{any}' ELSE '''' || hex(substr(CAST({v} AS TEXT), 1, {length})) END`,
	catalog.UUIDBytes: `CASE WHEN {v} IS NULL THEN '{null}' WHEN typeof({v}) = 'blob' THEN iif(length({v}) = 16, lower(hex({v})), '{any}') ` +
		`WHEN length(replace({v}, '-', '')) = 32 AND {v} NOT GLOB '*[^0-9A-Fa-f-]*' THEN lower(replace({v}, '-', '')) ELSE '{any}' END`,
}

// items returns an expression for each key's item in a record. The row is empty, or OLD or NEW with its dot.
func (s *triggerSet) items(row string) (items []string) {
	for _, key := range s.layout.Keys {
		value := sqlrun.Fill(spellings[key.Kind], "v", row+quote(key.Name),
			"null", catalog.NullValue, "any", catalog.Any, "length", strconv.Itoa(catalog.MaxValueLength))
		items = append(items, "' "+catalog.ItemPrefix(key.Name)+"' || "+value)
	}
	return items
}

// standIns returns a select list that gives each name the value.
func standIns(value string, names []string) string {
	return value + " AS " + strings.Join(quoteAll(names), ", "+value+" AS ")
}

// chain joins operands with an operator. Parentheses keep a long chain within SQLite's limit on an expression's depth.
func chain(operands []string, operator string) string {
	const most = 50
	if len(operands) <= most {
		return strings.Join(operands, operator)
	}
	var groups []string
	for group := range slices.Chunk(operands, most) {
		groups = append(groups, "("+strings.Join(group, operator)+")")
	}
	return chain(groups, operator)
}

func quote(name string) string { return sqlrun.Quote(`"`, name) }

func quoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return quoted
}
