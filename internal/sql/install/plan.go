package install

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// A step is the statements that change one table's triggers, or the log's own tables.
type step struct {
	doing      string // for errors
	needs      string // the privileges, for errors
	statements []string
}

func checkOptions(c *catalog.Catalog) error {
	var problems []error
	for _, w := range c.Watches {
		problems = append(problems, w.Err)
	}
	return errors.Join(problems...)
}

func (in *Installer) planInstall(c *catalog.Catalog, prune bool) (steps []step, err error) {
	if err := checkOptions(c); err != nil {
		return nil, err
	}
	if !c.Complete || c.Version == 0 {
		steps = append(steps, step{"creating the log's tables", "the CREATE privilege on the schema", in.dialect.CreateLog(c)})
	}
	wanted := map[catalog.TriggerKey]bool{}
	for _, w := range c.Watches {
		by := w.By
		if !prune {
			by = w.Union(by, w.Named)
		}
		triggers := c.Wanted(w, by)
		for _, t := range triggers {
			wanted[t.Key()] = true
		}
		s := step{doing: fmt.Sprintf("creating the triggers of table %q", w.Table.Name), needs: c.TriggerPrivileges}
		for _, t := range c.Missing(triggers) {
			s.statements = append(s.statements, t.Create...)
		}
		if len(s.statements) > 0 {
			steps = append(steps, s)
		}
	}
	if len(steps) > 0 {
		return steps, nil // old triggers go only when those that replace them are there
	}
	for _, t := range c.Triggers {
		if !wanted[t.Key()] && (prune || slices.ContainsFunc(c.Watches, func(w *catalog.Watch) bool { return w.Owns(t) })) {
			steps = appendDrop(steps, c, t)
		}
	}
	return steps, nil
}

func (in *Installer) planUninstall(c *catalog.Catalog) (steps []step, err error) {
	for _, t := range c.Triggers {
		steps = appendDrop(steps, c, t)
	}
	if len(steps) == 0 && (c.HasTables("gencache_version") || c.HasTables("gencache_log")) {
		steps = append(steps, step{"dropping the log's tables", "to own them, or the DROP privilege", in.dialect.DropLog(c)})
	}
	return steps, nil
}

func appendDrop(steps []step, c *catalog.Catalog, t catalog.Trigger) []step {
	switch {
	case t.Drop == "": // it goes with its parent's
		return steps
	case t.Table == nil:
		return append(steps, step{"dropping function " + t.Name, "to own it", []string{t.Drop}})
	}
	return append(steps, step{fmt.Sprintf("dropping a trigger of table %q", t.Table.Name), c.TriggerPrivileges, []string{t.Drop}})
}
