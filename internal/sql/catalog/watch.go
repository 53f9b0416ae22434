package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// IsTriggerName reports whether a trigger's name is one that watch.name starts.
var IsTriggerName = regexp.MustCompile(`^` + ObjectPrefix + `[0-9a-f]{12}_`).MatchString

// A Trigger is one that is installed or wanted. PostgreSQL's trigger functions are listed too, without a table.
type Trigger struct {
	Table *Table
	Name  string
	Body  string // what must be equal for an installed trigger to be the wanted one

	Create   []string // if it is wanted; these replace any other trigger of its name
	ByName   bool     // the name has a digest of the body, so the body is not compared
	Optional bool     // the monitor sees what it would, so queries are tracked without it
	Drop     string   // if it is installed
}

// A Watch is one of Options.Tables, as the catalog has it.
//
// Builds whose By differ share a table's triggers, which then name the columns of all of them. Builds whose Ignore
// differ disagree on what a change is, so each has triggers and scopes of its own.
type Watch struct {
	Table  *Table
	Err    error // why it cannot be watched
	Home   string
	By     []Column // as asked for
	Ignore []string // sorted

	Installed bool     // its triggers are all there, and up to date
	Covered   []Column // the columns whose scopes those touch
	Named     []Column // the columns that any of its triggers names, even an incomplete set
}

func newWatch(c *Catalog, d Dialect, spec Spec) *Watch {
	w := &Watch{Home: c.Home}
	if w.Err = w.resolve(c, spec); w.Err != nil {
		return w
	}
	for _, by := range w.installedColumns(c, d) {
		w.Named = w.Union(w.Named, by)
		complete := !slices.ContainsFunc(c.Missing(c.Wanted(w, by)), isRequired)
		if complete && len(by) >= len(w.Covered) {
			w.Installed = true
			w.Covered = by
		}
	}
	return w
}

// installedColumns returns each list of columns that one of the watch's triggers was made for, as its text shows.
func (w *Watch) installedColumns(c *Catalog, d Dialect) (lists [][]Column) {
	prefix := w.Name()
	for _, t := range c.Triggers {
		if !strings.HasPrefix(t.Name, prefix) {
			continue
		}
		by := slices.DeleteFunc(slices.Clone(w.Table.Columns), func(col Column) bool {
			return col.Kind == Unusable || !strings.Contains(t.Body, d.Literal(w.ColumnScope(col)))
		})
		if !slices.ContainsFunc(lists, func(list []Column) bool { return slices.Equal(list, by) }) {
			lists = append(lists, by)
		}
	}
	return lists
}

func isRequired(t Trigger) bool { return !t.Optional }

func (w *Watch) resolve(c *Catalog, spec Spec) (err error) {
	if w.Table, err = c.FindTable(spec.Name); err != nil {
		return err
	}
	switch {
	case w.Table.IsView:
		return fmt.Errorf("%q is a view; watch the tables that it reads", spec.Name)
	case strings.HasPrefix(w.Table.Name, ObjectPrefix):
		return fmt.Errorf("table %q is the log's own", spec.Name)
	case c.WatchOf(w.Table) != nil:
		return fmt.Errorf("table %q is in Options.Tables twice", spec.Name)
	}
	for _, t := range w.Table.Family() {
		if t.Unwatchable != "" {
			return fmt.Errorf("%q cannot be watched: %s is %s", spec.Name, t.Name, t.Unwatchable)
		}
	}
	for _, name := range spec.Ignore {
		col, err := w.Table.FindColumn(name, c.Syntax)
		if err != nil {
			return err
		}
		w.Ignore = append(w.Ignore, col.Name)
	}
	slices.Sort(w.Ignore)
	w.Ignore = slices.Compact(w.Ignore)
	for _, name := range spec.By {
		col, err := w.Table.FindColumn(name, c.Syntax)
		switch {
		case err != nil:
			return err
		case col.Kind == Unusable:
			return fmt.Errorf("column %q of table %q has type %s, which cannot name a scope; By takes integers, UUIDs and text",
				name, spec.Name, col.TypeName)
		case slices.Contains(w.Ignore, col.Name):
			return fmt.Errorf("column %q of table %q is in both By and Ignore", name, spec.Name)
		}
		w.By = w.Union(w.By, []Column{col})
	}
	return nil
}

// Union returns the columns that are in either list, in the table's order.
func (w *Watch) Union(a, b []Column) []Column {
	return slices.DeleteFunc(slices.Clone(w.Table.Columns), func(col Column) bool {
		return !slices.Contains(a, col) && !slices.Contains(b, col)
	})
}

// Compared returns the columns whose change makes an update count.
func (w *Watch) Compared() []Column {
	return slices.DeleteFunc(slices.Clone(w.Table.Columns), func(col Column) bool { return slices.Contains(w.Ignore, col.Name) })
}

// Scope returns the scope that every change to the table touches.
func (w *Watch) Scope() string {
	if len(w.Ignore) == 0 {
		return tableScope(w.Home, w.Table.TableName)
	}
	return tableScope(w.Home, w.Table.TableName) + "~" + Digest(w.Ignore...)[:6]
}

// AllRowsScope returns the scope of all of the table's rows.
func (w *Watch) AllRowsScope() string { return AllRowsScope(w.Home, w.Table.TableName) }

// ColumnScope returns the start of the scopes of a column's values.
func (w *Watch) ColumnScope(col Column) string { return w.Scope() + "/" + col.Name + "=" }

// Name returns the start of the names of the watch's triggers. It leaves out the log's own schema, so that a dump can
// be restored under another name.
func (w *Watch) Name() string {
	if w.Table.Schema == w.Home {
		return ObjectPrefix + Digest(w.Scope())
	}
	return ObjectPrefix + Digest(w.Scope(), w.Home)
}

// Owns reports whether t is one of the watch's triggers, of any build.
func (w *Watch) Owns(t Trigger) bool { return strings.HasPrefix(t.Name, w.Name()) }

// Digest returns 12 hexadecimal digits that stand for the texts.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// WatchOf returns the watch of t, or nil.
func (c *Catalog) WatchOf(t *Table) *Watch {
	for _, w := range c.Watches {
		if w.Table == t {
			return w
		}
	}
	return nil
}

// A TriggerKey identifies a trigger.
type TriggerKey struct {
	table *Table
	name  string
}

// Key returns what identifies t.
func (t Trigger) Key() TriggerKey { return TriggerKey{t.Table, t.Name} }

// Missing returns those of the wanted triggers that are not installed as they should be.
func (c *Catalog) Missing(wanted []Trigger) []Trigger {
	bodies := map[TriggerKey]string{}
	for _, t := range c.Triggers {
		bodies[t.Key()] = t.Body
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(t Trigger) bool {
		body, exists := bodies[t.Key()]
		// A checkout of the script may have changed its line endings.
		return exists && (t.ByName || slices.Equal(strings.Fields(body), strings.Fields(t.Body)))
	})
}

// CheckWatch returns an error unless every change to the table is a touch.
func (c *Catalog) CheckWatch(w *Watch) error {
	if w.Err != nil || w.Installed {
		return w.Err
	}
	return fmt.Errorf("the triggers of table %q are missing, disabled or out of date; call Install%s", w.Table.Name, c.HiddenTriggers)
}
