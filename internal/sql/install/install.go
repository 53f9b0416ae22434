// Package install creates, checks and removes the log's tables and triggers. It plans from the catalog, and leaves
// the SQL to each database's [Dialect].
package install

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// patience is how long a change of the installation is tried again without making progress.
const patience = 5 * time.Second

// An Dialect has the SQL with which one kind of database installs the log.
type Dialect interface {
	journal.Dialect
	// CreateLog returns the statements that create the log's own tables. They can be run again.
	CreateLog(c *catalog.Catalog) []string
	DropLog(c *catalog.Catalog) []string
	// SchemasWithTriggers returns the schemas whose triggers have to be dropped one by one.
	SchemasWithTriggers(ctx context.Context, q sqlrun.Querier) ([]string, error)
	// Exclusive runs change while no other process changes the installation. Waits for locks are short in it.
	Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error
}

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
func (in *Installer) Install(ctx context.Context) error {
	return in.install(ctx, func(c *catalog.Catalog) ([]step, error) { return in.planInstall(c, false) })
}

// Prune is Install that also removes what the options do not ask for.
func (in *Installer) Prune(ctx context.Context) error {
	return in.install(ctx, func(c *catalog.Catalog) ([]step, error) { return in.planInstall(c, true) })
}

func (in *Installer) install(ctx context.Context, plan func(*catalog.Catalog) ([]step, error)) error {
	err := in.journal.CheckServer(ctx)
	if err == nil {
		err = in.change(ctx, nil, plan)
	}
	if err == nil {
		err = in.journal.StoreOptions(ctx)
	}
	if err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	return in.journal.Announce(ctx)
}

// Check returns an error that says what is missing.
func (in *Installer) Check(ctx context.Context) error {
	// A catalog may hide the tables on which the user has no privilege, so this comes first.
	if err := in.journal.Verify(ctx); err != nil && !errors.Is(catalog.Explain(in.dialect, err), catalog.ErrNotInstalled) {
		return in.journal.Failed(err)
	}
	c, err := in.catalogs.ReadPatiently(ctx, nil)
	if err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	var problems []error
	if !c.Complete || c.Version == 0 {
		problems = append(problems, catalog.ErrNotInstalled)
	}
	for _, w := range c.Watches {
		problems = append(problems, c.CheckWatch(w))
		for _, col := range w.By {
			if w.Installed && !slices.Contains(w.Covered, col) {
				problems = append(problems, fmt.Errorf("the triggers of table %q lack column %q; call Install", w.Table.Name, col.Name))
			}
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	return in.journal.Announce(ctx)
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
	for _, w := range c.Watches {
		wanted := c.Wanted(w, w.Union(w.By, w.Named))
		for _, t := range wanted {
			statements = append(statements, t.Create...)
		}
		for _, t := range c.Triggers {
			if w.Owns(t) && !slices.ContainsFunc(wanted, func(want catalog.Trigger) bool { return want.Name == t.Name }) {
				statements = append(statements, t.Drop)
			}
		}
	}
	return strings.Join(statements, ";\n\n") + ";\n", nil
}

// Uninstall removes all triggers, and then the log's tables.
func (in *Installer) Uninstall(ctx context.Context) error {
	schemas, err := in.dialect.SchemasWithTriggers(ctx, in.catalogs.DB)
	if err == nil {
		err = in.change(ctx, schemas, in.planUninstall)
	}
	if err != nil {
		return fmt.Errorf("sqllog: %w", err)
	}
	return nil
}

// change runs what plan returns until it returns nothing.
func (in *Installer) change(ctx context.Context, schemas []string, plan func(*catalog.Catalog) ([]step, error)) error {
	defer in.catalogs.Forget()
	fewest := math.MaxInt
	var deadline time.Time
	for {
		c, err := in.catalogs.ReadPatiently(ctx, schemas)
		if err != nil {
			return err
		}
		steps, err := plan(c)
		if err != nil || len(steps) == 0 {
			return err
		}
		if len(steps) < fewest {
			fewest = len(steps)
			deadline = time.Now().Add(patience)
		}
		began := time.Now()
		err = in.dialect.Exclusive(ctx, in.catalogs.DB, func(q sqlrun.Querier) error { return in.runSteps(ctx, q, schemas, plan) })
		switch late := began.After(deadline); {
		case err == nil && late:
			return fmt.Errorf("%s has no effect", steps[0].doing)
		case err == nil:
			continue
		case !sqlrun.IsBusy(in.dialect, err):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%s: the table stayed busy for %v; try again later: %w", steps[0].doing, patience, err)
		}
		// The writers that queued behind the attempt get at least as long as it took.
		if err := sqlrun.Sleep(ctx, min(time.Since(began), time.Second)+rand.N(100*time.Millisecond)); err != nil {
			return fmt.Errorf("%s: the table is busy: %w", steps[0].doing, err)
		}
	}
}

// runSteps plans again, because another process may have done the work meanwhile.
func (in *Installer) runSteps(ctx context.Context, q sqlrun.Querier, schemas []string, plan func(*catalog.Catalog) ([]step, error)) error {
	c, err := in.catalogs.Read(ctx, q, schemas...)
	if err != nil {
		return err
	}
	steps, err := plan(c)
	if err != nil {
		return err
	}
	if c.OneStepAtATime {
		// A table stays locked until the transaction ends, and should not while the next one is waited for.
		steps = steps[:min(len(steps), 1)]
	}
	for _, s := range steps {
		for _, statement := range s.statements {
			_, err := q.ExecContext(ctx, statement)
			switch {
			case in.dialect.Classify(err) == sqlrun.Denied:
				return fmt.Errorf("%s: the role needs %s: %w", s.doing, s.needs, err)
			case err != nil:
				return fmt.Errorf("%s: %w", s.doing, err)
			}
		}
	}
	return nil
}
