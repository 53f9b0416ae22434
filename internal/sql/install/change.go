package install

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

const (
	// patience is how long a busy table is tried again without making progress.
	patience = 5 * time.Second
	// maxPasses is how often the same steps are taken without an error. Another build's installer can undo them a few times.
	maxPasses = 20
)

// A change takes the database to the goal of a plan.
type change struct {
	*Installer
	plan    plan
	schemas []string         // those to read, beyond the ones that the options lead to
	denied  map[string]error // the optional steps for which a privilege was lacking
	doing   string           // the step that was tried last
}

// run takes the plan's steps until there are none, and returns the catalog as it is then.
func (ch *change) run(ctx context.Context) (*catalog.Catalog, error) {
	defer ch.journal.Writers().ChangedSchema() // a store of this process then compares at once
	defer ch.catalogs.Forget()
	ch.denied = map[string]error{}
	deadlines := map[string]time.Time{} // by the work that was left, so that progress earns more time
	passes := map[string]int{}
	for {
		c, err := ch.catalogs.ReadPatiently(ctx, ch.schemas)
		if err != nil {
			return nil, err
		}
		steps, err := ch.plan(c, ch.denied)
		if err != nil || len(steps) == 0 {
			return c, err
		}
		ch.doing = steps[0].doing
		left := fmt.Sprint(len(steps), ch.doing)
		if passes[left] == maxPasses {
			return nil, fmt.Errorf("%s has no effect", ch.doing)
		}
		began := time.Now()
		if deadlines[left].IsZero() {
			deadlines[left] = began.Add(patience)
		}
		err = ch.dialect.Exclusive(ctx, ch.catalogs.DB, func(q sqlrun.Querier) error { return ch.pass(ctx, q) })
		switch {
		case err == nil:
			passes[left]++
			continue
		case !sqlrun.IsBusy(ch.dialect, err):
			return nil, err
		case ch.doing == steps[0].doing && time.Now().After(deadlines[left]):
			return nil, fmt.Errorf("%s: the table stayed busy for %v; try again later: %w", ch.doing, patience, err)
		}
		// The writers that queued behind the attempt get at least as long as it took.
		if err := sqlrun.Sleep(ctx, min(time.Since(began), time.Second)+rand.N(100*time.Millisecond)); err != nil {
			return nil, fmt.Errorf("%s: the table is busy: %w", ch.doing, err)
		}
	}
}

// pass plans again under the lock, because another process may have done the work meanwhile, and takes all those steps.
func (ch *change) pass(ctx context.Context, q sqlrun.Querier) error {
	c, err := ch.catalogs.Read(ctx, q, ch.schemas...)
	if err != nil {
		return err
	}
	steps, err := ch.plan(c, ch.denied)
	if err != nil {
		return err
	}
	for _, s := range steps {
		ch.doing = s.doing
		err := ch.dialect.Run(ctx, q, s.statements)
		if ch.dialect.Classify(err) == sqlrun.Denied {
			err = fmt.Errorf("%s: the role needs %s: %w", s.doing, s.needs, err)
			if !s.optional {
				return err
			}
			ch.denied[s.doing] = err
		} else if err != nil {
			return fmt.Errorf("%s: %w", s.doing, err)
		}
	}
	return nil
}
