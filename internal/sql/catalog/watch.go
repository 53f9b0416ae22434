package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/validity/touch"
)

// A Watch is a table that the options ask to watch, as the catalog has it. A table has one set of triggers, which all
// builds share whatever their options are.
type Watch struct {
	Table    *Table
	Err      error // why it cannot be watched; the fields below then mean nothing
	Home     string
	Implicit bool // it is watched because every table is, and is skipped if a privilege is lacking

	By     []string // the columns that the options name as keys; if there are none, the indexed ones are
	Ignore []string // the columns of which the user accepts old values

	Triggers  []Trigger // those that are in the database under its name
	Installed bool      // they include a whole set
	Layout    Layout    // what that set was made for

	named []string // the keys that any of the triggers names, even in an incomplete set
}

// Scope returns the scope that every change to the table touches. It also starts the table's records.
func (w *Watch) Scope() string { return TableScope(w.Home, w.Table.TableName) }

// AllRowsScope returns the scope of all of the table's rows.
func (w *Watch) AllRowsScope() string { return AllRowsScope(w.Home, w.Table.TableName) }

// ColumnScope returns what precedes a value's spelling, or [Any], in the scopes of a column.
func (w *Watch) ColumnScope(column string) string { return w.Scope() + "/" + ItemPrefix(column) }

// Name returns the start of the names of the watch's triggers. It leaves out the home schema, so that a dump can be
// restored under another name.
func (w *Watch) Name() string {
	if w.Table.Schema == w.Home {
		return triggerPrefix + Digest(w.Scope())
	}
	return triggerPrefix + Digest(w.Scope(), w.Home)
}

// IsKey reports whether the installed triggers name the column's values, spelled as its present kind asks.
func (w *Watch) IsKey(col Column) bool {
	return !col.Virtual && slices.Contains(w.Layout.Keys, Key{col.Name, col.Kind})
}

// Mask returns the bits that an update sets if it changes the column. A generated column counts with its inputs. It
// reports false if the installed triggers may miss such an update, because they are older than the column.
func (w *Watch) Mask(col Column) (mask touch.Columns, ok bool) {
	names := col.Inputs
	if !col.Virtual {
		names = append([]string{col.Name}, names...)
	}
	for _, name := range names {
		i := slices.Index(w.Layout.Columns, name)
		if i < 0 {
			return 0, false
		}
		mask |= Bit(i)
	}
	return mask, true
}

// Wanted returns the layout that the triggers should have. With keep, it retains the keys that other builds added.
func (w *Watch) Wanted(keep bool) Layout {
	keys := slices.Clone(w.By)
	for _, col := range w.Table.Columns {
		if col.Indexed && len(w.By) == 0 {
			keys = append(keys, col.Name)
		}
	}
	if keep {
		keys = append(keys, w.named...)
	}
	return w.Table.layout(keys)
}

// Missing returns those of the wanted triggers that are not installed as they should be.
func (w *Watch) Missing(wanted []Trigger) []Trigger {
	bodies := map[TriggerKey]string{}
	for _, t := range w.Triggers {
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

// watch finds the tables that the options name, and the triggers that they have.
func (c *Catalog) watch(o Options) {
	for _, spec := range o.Tables {
		w := &Watch{Home: c.Home}
		if w.Err = w.resolve(c, spec); w.Table != nil && w.Table.Watch == nil {
			w.Table.Watch = w
		}
		c.Watches = append(c.Watches, w)
	}
	if o.All {
		c.watchTheRest(o.Except)
	}
	byOwner := map[string][]Trigger{}
	for _, t := range c.Triggers {
		byOwner[t.owner()] = append(byOwner[t.owner()], t)
	}
	for _, w := range c.Watches {
		if w.Err == nil {
			w.Triggers = byOwner[w.Name()]
			w.findLayout(c)
		}
	}
}

// watchTheRest adds a watch for each table of the search path that can have one.
func (c *Catalog) watchTheRest(except []string) {
	excepted := map[*Table]bool{}
	for _, name := range except {
		t, err := c.FindTable(name)
		switch {
		case err != nil:
			err = fmt.Errorf("in Options.Except: %w", err)
		case t.IsView:
			err = fmt.Errorf("%q in Options.Except is a view; name the tables that it reads", name)
		case t.Watch != nil:
			t.Watch.Err = fmt.Errorf("table %q is in both Options.Except and Options.Tables", name)
		}
		if err != nil {
			c.Watches = append(c.Watches, &Watch{Err: err})
		}
		excepted[t] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tables)) {
		for _, t := range c.Tables[name] {
			if t.Watch != nil || t.IsPartition || !slices.Contains(c.Path, t.Schema) || t.checkWatchable() != nil {
				continue
			}
			if !slices.ContainsFunc(t.Family(), func(member *Table) bool { return excepted[member] }) {
				t.Watch = &Watch{Table: t, Home: c.Home, Implicit: true}
				c.Watches = append(c.Watches, t.Watch)
			}
		}
	}
}

func (t *Table) checkWatchable() error {
	switch {
	case t.IsView:
		return fmt.Errorf("%q is a view; watch the tables that it reads", t.Name)
	case strings.HasPrefix(t.Name, ObjectPrefix):
		return fmt.Errorf("table %q is the log's own", t.Name)
	}
	for _, member := range t.Family() {
		if member.Unwatchable != "" {
			return fmt.Errorf("%q cannot be watched: %s is %s", t.Name, member.Name, member.Unwatchable)
		}
	}
	return nil
}

func (w *Watch) resolve(c *Catalog, spec Spec) (err error) {
	if w.Table, err = c.FindTable(spec.Name); err != nil {
		return err
	}
	if w.Table.Watch != nil {
		return fmt.Errorf("table %q is in Options.Tables twice", spec.Name)
	}
	if err := w.Table.checkWatchable(); err != nil {
		return err
	}
	for _, name := range spec.Ignore {
		col, err := w.Table.FindColumn(name, c.Syntax)
		if err != nil {
			return err
		}
		w.Ignore = append(w.Ignore, col.Name)
	}
	for _, name := range spec.By {
		col, err := w.Table.FindColumn(name, c.Syntax)
		switch {
		case err != nil:
			return err
		case col.Virtual:
			return fmt.Errorf("column %q of table %q is virtual, and cannot name a scope", name, spec.Name)
		case col.Kind == Unusable:
			return fmt.Errorf("column %q of table %q has type %s, which cannot name a scope; By takes integers, UUIDs and text",
				name, spec.Name, col.TypeName)
		case slices.Contains(w.Ignore, col.Name):
			return fmt.Errorf("column %q of table %q is in both By and Ignore", name, spec.Name)
		}
		w.By = append(w.By, col.Name)
	}
	return nil
}

// findLayout looks for a whole set of triggers among those that the watch has.
//
// Where a trigger cannot be replaced in one step, there are two sets for a moment. Only what will hold after either is
// dropped can be relied on: the bits of the set that fits the table as it is now, and the keys that both have.
func (w *Watch) findLayout(c *Catalog) {
	tried := map[string]bool{}
	for _, t := range w.Triggers {
		layout, ok := FindLayout(t.Body)
		if !ok || tried[layout.String()] {
			continue
		}
		tried[layout.String()] = true
		for _, key := range layout.Keys {
			w.named = append(w.named, key.Name)
		}
		if slices.ContainsFunc(w.Missing(c.Define(w, layout)), func(t Trigger) bool { return !t.Optional }) {
			continue
		}
		if !w.Installed {
			w.Installed = true
			w.Layout = layout
			continue
		}
		w.Layout.Keys = slices.DeleteFunc(w.Layout.Keys, func(key Key) bool { return !slices.Contains(layout.Keys, key) })
		if slices.Equal(layout.Columns, w.Table.layout(nil).Columns) {
			w.Layout.Columns = layout.Columns
		}
	}
}
