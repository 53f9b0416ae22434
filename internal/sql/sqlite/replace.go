package sqlite

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// The rows that REPLACE removes fire no trigger. So before each insert or update, a trigger looks up the rows that the
// new one conflicts with, in every unique index. This file works out how.

type uniqueIndex struct {
	definition string // empty for that of a constraint
	terms      []indexTerm
}

type indexTerm struct {
	column    sql.NullString // null for an expression
	collation string
}

// conflicts is how a table's triggers find the rows that a new one would replace, apart from the one with its rowid.
type conflicts struct {
	table *table
	view  string // has the new row's inputs, under their own names

	conditions []string        // on a row of the table, one for each index
	inputs     map[string]bool // the columns that decide whether rows conflict
	unreadable bool            // an index has SQL that cannot be repeated in a trigger
}

func findConflicts(t *table, view string) *conflicts {
	c := &conflicts{table: t, view: view, inputs: map[string]bool{}}
	for _, index := range t.uniques {
		hasRowID := slices.ContainsFunc(index.terms, func(term indexTerm) bool { return t.rowIDAlias != "" && term.column.String == t.rowIDAlias })
		if !hasRowID {
			c.add(index)
		}
	}
	// The order of the indexes follows their names, which change when the table is made again.
	slices.Sort(c.conditions)
	return c
}

func (c *conflicts) add(index *uniqueIndex) {
	var equal []string
	items, rest := listIn(index.definition)
	if rest.At(0).Is("where") { // a partial index is used only by a query that repeats its condition
		equal = append(equal, c.expression(index.definition, rest[1:]))
	}
	for i, term := range index.terms {
		var value string
		switch {
		case term.column.Valid:
			c.addInput(term.column.String)
			value = quote(term.column.String)
		case i < len(items):
			item := items[i]
			if item.At(len(item)-1).Is("asc", "desc") {
				item = item[:len(item)-1]
			}
			value = c.expression(index.definition, item)
		default:
			c.unreadable = true
		}
		equal = append(equal, value+" = (SELECT "+value+" FROM "+c.view+") COLLATE "+quote(term.collation))
	}
	c.conditions = append(c.conditions, strings.Join(equal, " AND "))
}

// expression returns a part of an index's definition as a trigger can repeat it, and notes its inputs.
func (c *conflicts) expression(definition string, tokens sqltext.Tokens) string {
	var text strings.Builder
	for i, token := range tokens {
		source := definition[token.Start:token.End]
		col := c.table.column(token.Text)
		switch {
		case c.isQualifier(tokens, i), c.isQualifier(tokens, i-1):
			continue // the trigger reads the table through a subquery, which has no name
		case !token.IsName():
		case col != nil:
			c.addInput(col.Name)
		case slices.Contains(rowIDNames, sqltext.Lower(token.Text)):
			c.unreadable = true
		case source[0] == '"' && !tokens.At(i+1).Is("(") && !tokens.At(i-1).Is("collate"):
			source = sqlrun.Quote("'", token.Text) // SQLite took it for a string, which a newer shell refuses to do
		}
		if i > 0 && (tokens[i-1].End < token.Start || c.isQualifier(tokens, i-2)) {
			text.WriteByte(' ')
		}
		text.WriteString(source)
	}
	return "(" + text.String() + ")"
}

// isQualifier reports whether a token is the name of the table or of its schema, before a dot.
func (c *conflicts) isQualifier(tokens sqltext.Tokens, i int) bool {
	name := tokens.At(i)
	return name.IsName() && tokens.At(i+1).Is(".") && (strings.EqualFold(name.Text, c.table.Name) || strings.EqualFold(name.Text, mainSchema))
}

// addInput notes a column, and those that it is generated from.
func (c *conflicts) addInput(name string) {
	col := c.table.column(name)
	if col == nil || c.inputs[col.Name] {
		return
	}
	c.inputs[col.Name] = true
	for _, token := range tokensOf(col.Generated) {
		if token.IsName() {
			c.addInput(token.Text)
		}
	}
}

// inputNames returns the inputs in the table's order.
func (c *conflicts) inputNames() (names []string) {
	for _, col := range c.table.Columns {
		if c.inputs[col.Name] {
			names = append(names, col.Name)
		}
	}
	return names
}

// createView returns the view of the new row. Its column gencache_unsure says that SQLite will store other values than
// a BEFORE trigger sees, or that an input is gone.
//
// It names every input, also for the sake of generated columns: before an update, SQLite computes those from just the
// columns that a trigger names.
func (c *conflicts) createView() string {
	var columns, unsure []string
	for _, name := range c.inputNames() {
		value := "NEW." + quote(name)
		column := "(SELECT " + value + ")"
		if collation := c.table.collations[name]; collation != "" {
			column += " COLLATE " + collation
		}
		columns = append(columns, column+" AS "+quote(name))
		unsure = append(unsure, value+" IS "+newStandIn)
		if c.table.defaulted[name] {
			unsure = append(unsure, value+" IS NULL")
		}
		if name == c.table.rowIDAlias {
			unsure = append(unsure, value+" IS -1") // it has yet to be chosen
		}
	}
	return sqlrun.Fill(`CREATE VIEW {name} AS SELECT {columns},
	(SELECT {unsure}) AS gencache_unsure
FROM (SELECT {standIns}) AS NEW`,
		"name", c.view, "columns", strings.Join(columns, ", "), "unsure", chain(unsure, " OR "), "standIns", standIns(newStandIn, c.inputNames()))
}
