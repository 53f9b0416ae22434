package shapes

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/validity/touch"
)

// A Write is a touch of a database's table, in the names that queries use.
type Write struct {
	Table string
	// By is the column whose value selects the rows. It is empty if the touch concerns all who read the table.
	By string
	// Updated lists the columns that were changed. It is empty for an insert or a delete.
	Updated []string
	// Ignorable says that none of them names rows, so that Table.Ignore can take them.
	Ignorable bool
	// HasBy says that Table.By has replaced the table's indexes as the list of columns that name rows.
	HasBy bool
}

// A Describer names the table and the columns of a tracked scope.
type Describer func(scope string, columns touch.Columns) Write

// maxIgnored is the most columns for which Ignore is suggested. An update of more is hardly a counter or a timestamp.
const maxIgnored = 3

func (t *Table) explainWrite(c Cause, s subject) Cost {
	w := t.Describe(c.scope, c.columns)
	what := fmt.Sprintf("Inserts or deletes in `%s`", w.Table)
	if len(w.Updated) > 0 {
		what = "Updates of " + list(w.Table+".", w.Updated)
	}
	cost := Cost{Table: w.Table, Columns: w.Updated}
	var help []string
	switch {
	case strings.HasSuffix(c.scope, "*"):
		cost.Why = fmt.Sprintf("Writes to very many rows of `%s` at once outdate it.", w.Table)
		return cost
	case w.By != "":
		cost.Why = fmt.Sprintf("%s outdate it, in the rows that it selects by `%s`.", what, w.By)
	default:
		cost.Why = what + " outdate it, whichever row they are in."
		if narrow := t.howToNarrow(c.scope, s); narrow != "" {
			help = append(help, narrow)
		}
	}
	if w.Ignorable && len(w.Updated) <= maxIgnored {
		help = append(help, howToIgnore(w, s))
	}
	cost.Help = strings.Join(help, " ")
	return cost
}

// howToNarrow says how a query that depends on all of a table could depend on some rows alone.
func (t *Table) howToNarrow(tableScope string, s subject) string {
	const effect = "Then only writes to the rows that it asks for will outdate it."
	for _, scope := range s.unkeyed {
		if !strings.HasPrefix(scope, tableScope+"/") {
			continue
		}
		w := t.Describe(scope, 0)
		if w.HasBy {
			return fmt.Sprintf("Add `%s` to `By` in the `sqllog.Table` of `%s`, and call `Install`. %s", w.By, w.Table, effect)
		}
		return fmt.Sprintf("Create an index on `%s (%s)`, and call `Install` again. %s", w.Table, w.By, effect)
	}
	return "If it needs only some rows, select them with `=` or `IN` on an indexed column, outside any `OR`. " + effect
}

func howToIgnore(w Write, s subject) string {
	tables := "`Options.Log.Tables`"
	if s.loader { // its log may have been made without sqlcache
		tables = "`Tables` in `sqllog.Options`"
	}
	quoted := make([]string, len(w.Updated))
	for i, name := range w.Updated {
		quoted[i] = strconv.Quote(name)
	}
	return fmt.Sprintf("If it can do without %s, leave that out of the query; `*` reads every column. "+
		"If an old value will do for all cached queries, add `{Name: %q, Ignore: []string{%s}}` to %s.",
		list("", w.Updated), w.Table, strings.Join(quoted, ", "), tables)
}

// list writes names as code, with a prefix each.
func list(prefix string, names []string) string {
	const longest = 4
	var items []string
	for _, name := range names[:min(len(names), longest)] {
		items = append(items, "`"+prefix+name+"`")
	}
	if len(names) > longest {
		items = append(items, fmt.Sprint(len(names)-longest, " more"))
	}
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
