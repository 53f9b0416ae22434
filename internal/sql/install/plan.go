package install

import (
	"errors"
	"fmt"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// A step is the statements that change one table's triggers, or the log's own tables.
type step struct {
	doing      string // for errors; it also identifies the step from one plan to the next
	needs      string // the privileges, for errors
	optional   bool   // it is skipped if those are lacking
	statements []string
}

// A plan returns the next steps from the state in c, and leaves out those in denied. It returns none at the goal.
type plan func(c *catalog.Catalog, denied map[string]error) ([]step, error)

// checkOptions returns an error for each table or column that the options name in vain.
func checkOptions(c *catalog.Catalog) error {
	var problems []error
	for _, w := range c.Watches {
		problems = append(problems, w.Err)
	}
	return errors.Join(problems...)
}

// hasLog reports whether the log's own objects are all there, in this build's format.
func hasLog(c *catalog.Catalog) bool { return c.Complete && c.Version == catalog.FormatVersion }

func (in *Installer) planInstall(c *catalog.Catalog, denied map[string]error, prune bool) (steps []step, err error) {
	if err := checkOptions(c); err != nil {
		return nil, err
	}
	if !hasLog(c) {
		// Where the log's tables are may be known only once they exist, so the triggers are planned afterwards.
		return []step{{doing: "creating the log's tables", needs: "the CREATE privilege on the schema", statements: in.dialect.CreateLog(c)}}, nil
	}
	keep := map[catalog.TriggerKey]bool{} // for the watches' own triggers, whether to keep them
	for _, w := range c.Watches {
		s := step{doing: fmt.Sprintf("creating the triggers of table %q", nameOf(c, w.Table)), needs: c.TriggerPrivileges, optional: w.Implicit}
		for _, t := range w.Triggers {
			keep[t.Key()] = denied[s.doing] != nil
		}
		wanted := c.Define(w, w.Wanted(!prune))
		for _, t := range wanted {
			keep[t.Key()] = true
		}
		if missing := w.Missing(wanted); len(missing) > 0 && denied[s.doing] == nil {
			s.statements = append(in.dialect.RequireUnchanged(w), in.dialect.CreateTriggers(wanted, missing)...)
			// New triggers may give a mask another meaning, and running processes have to learn of them.
			s.statements = append(s.statements, in.dialect.TouchSchema(c))
			steps = append(steps, s)
		}
	}
	if len(steps) > 0 {
		return steps, nil // old triggers go only when those that replace them are there
	}
	return in.planDrops(c, func(t catalog.Trigger) bool {
		kept, owned := keep[t.Key()]
		return !kept && (owned || prune || t.IsObsolete())
	}), nil
}

func (in *Installer) planUninstall(c *catalog.Catalog, _ map[string]error) ([]step, error) {
	if steps := in.planDrops(c, func(catalog.Trigger) bool { return true }); len(steps) > 0 {
		return steps, nil
	}
	if statements := in.dialect.DropLog(c); len(statements) > 0 {
		return []step{{doing: "dropping the log's tables", needs: "to own them, or the DROP privilege", statements: statements}}, nil
	}
	return nil, nil
}

func (in *Installer) planDrops(c *catalog.Catalog, unwanted func(catalog.Trigger) bool) (steps []step) {
	for _, t := range c.Triggers {
		if t.Drop == "" || !unwanted(t) {
			continue
		}
		s := step{doing: "dropping " + t.Name, needs: "to own it", statements: []string{t.Drop}}
		if t.Table != nil {
			s.doing = fmt.Sprintf("dropping a trigger of table %q", nameOf(c, t.Table))
			s.needs = c.TriggerPrivileges
		}
		if hasLog(c) {
			// Where a drop commits by itself, the first touch moves readers to the trigger that replaces this one, and the
			// second outdates what was loaded in between.
			touchSchema := in.dialect.TouchSchema(c)
			s.statements = []string{touchSchema, t.Drop, touchSchema}
		}
		steps = append(steps, s)
	}
	return steps
}

// nameOf returns a table's name for a message.
func nameOf(c *catalog.Catalog, t *catalog.Table) string {
	if t.Schema == c.Home {
		return t.Name
	}
	return t.Schema + "." + t.Name
}
