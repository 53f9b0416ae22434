// Package install creates, checks and removes the log's tables and triggers. It plans from the catalog, and leaves
// the SQL to each database's [Dialect].
package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
)

// An Installer changes what the log has in one database.
type Installer struct {
	dialect  Dialect
	catalogs *catalog.Source
	journal  *journal.Journal
}

// New returns the installer of a journal.
func New(d Dialect, catalogs *catalog.Source, j *journal.Journal) *Installer {
	return &Installer{d, catalogs, j}
}

// Install creates what is missing or out of date.
func (in *Installer) Install(ctx context.Context) error { return in.install(ctx, false) }

// Prune is Install that also removes what the options do not ask for.
func (in *Installer) Prune(ctx context.Context) error { return in.install(ctx, true) }

func (in *Installer) install(ctx context.Context, prune bool) error {
	if _, err := in.inspect(ctx); err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	ch := change{Installer: in, plan: func(c *catalog.Catalog, denied map[string]error) ([]step, error) {
		return in.planInstall(c, denied, prune)
	}}
	c, err := ch.run(ctx)
	if err == nil && len(ch.denied) > 0 && !slices.ContainsFunc(c.Watches, func(w *catalog.Watch) bool { return w.Installed }) {
		err = ch.denied[slices.Min(slices.Collect(maps.Keys(ch.denied)))] // to skip every table is no success
	}
	if err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	return in.announce(ctx)
}

// inspect returns the catalog, unless the database cannot have a log.
func (in *Installer) inspect(ctx context.Context) (*catalog.Catalog, error) {
	if err := in.journal.CheckServer(ctx); err != nil {
		return nil, err
	}
	c, err := in.catalogs.ReadPatiently(ctx, nil)
	if err != nil {
		return nil, err
	}
	return c, in.dialect.CheckInstall(ctx, in.catalogs.DB, c)
}

// announce puts the changes of the schema in the log now. It also shows that the log works.
func (in *Installer) announce(ctx context.Context) error {
	if err := in.journal.Number(ctx); err != nil {
		return err
	}
	_, err := in.journal.Compare(ctx)
	return err
}

// Check returns an error that says what is missing.
func (in *Installer) Check(ctx context.Context) error {
	// A catalog may hide the tables on which the user has no privilege, so this comes first.
	if err := in.journal.Verify(ctx); err != nil && !errors.Is(err, catalog.ErrNotInstalled) {
		return err
	}
	c, err := in.inspect(ctx)
	if err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	var problems []error
	if !hasLog(c) {
		problems = append(problems, catalog.ErrNotInstalled)
	}
	for _, w := range c.Watches {
		if w.Installed || !w.Implicit {
			problems = append(problems, checkTriggers(c, w))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	return in.announce(ctx)
}

// checkTriggers fails unless the watch's triggers see every column, and name the keys that the options ask for.
func checkTriggers(c *catalog.Catalog, w *catalog.Watch) error {
	if err := c.CheckWatch(w); err != nil {
		return err
	}
	for _, col := range w.Table.Columns {
		if _, seen := w.Mask(col); !seen || slices.Contains(w.By, col.Name) && !w.IsKey(col) {
			return fmt.Errorf("the triggers of table %q lack column %q; call Install", w.Table.Name, col.Name)
		}
	}
	return nil
}

// Script returns the SQL that Install would run.
func (in *Installer) Script(ctx context.Context) (string, error) {
	c, err := in.catalogs.ReadPatiently(ctx, nil)
	if err == nil {
		err = checkOptions(c)
	}
	if err != nil {
		return "", fmt.Errorf("sqllog: %w", err)
	}
	statements := in.dialect.CreateLog(c)
	keep := map[catalog.TriggerKey]bool{} // for the watches' own triggers, whether to keep them
	for _, w := range c.Watches {
		for _, t := range w.Triggers {
			keep[t.Key()] = false
		}
		wanted := c.Define(w, w.Wanted(true))
		for _, t := range wanted {
			keep[t.Key()] = true
		}
		statements = append(statements, in.dialect.CreateTriggers(wanted, wanted)...)
	}
	statements = append(statements, in.dialect.TouchSchema(c))
	for _, t := range c.Triggers {
		if kept, owned := keep[t.Key()]; t.Drop != "" && !kept && (owned || t.IsObsolete()) {
			statements = append(statements, t.Drop)
		}
	}
	return strings.Join(statements, ";\n\n") + ";\n", nil
}

// Uninstall removes all triggers, and then the log's tables.
func (in *Installer) Uninstall(ctx context.Context) error {
	schemas, err := in.dialect.SchemasWithTriggers(ctx, in.catalogs.DB)
	if err == nil {
		ch := change{Installer: in, plan: in.planUninstall, schemas: schemas}
		_, err = ch.run(ctx)
	}
	if err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	return nil
}
