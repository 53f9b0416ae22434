package dblog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/internal/sql/logparts"
)

// A reader has one row cached, with the default settings. So each of its hits waits for a check.
type reader struct {
	*follower
	app   *sql.DB
	cache *gencache.Cache[int]
}

var rowKey = gencache.NewKey(1)

func (d *database) withReader(use func(*reader) (string, error)) (figure string, err error) {
	r := new(reader)
	if r.follower, err = d.follow(); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if r.app, err = r.log.Open(d.Driver, d.dsn); err != nil {
		return "", err
	}
	defer r.app.Close()
	if r.cache, err = gencache.New(r.store, "n", gencache.Options[int]{}); err != nil {
		return "", err
	}
	logparts.Of(r.log).Catalogs.Prefetch(ctx) // on a busy machine the query would give up waiting for it
	_, err = r.cache.Fetch(ctx, rowKey, func(ctx context.Context) (n int, err error) {
		err = r.app.QueryRowContext(ctx, "SELECT n FROM watched WHERE id = 1").Scan(&n)
		return n, err
	})
	if err := errors.Join(err, r.hit()); err != nil {
		return "", err
	}
	return use(r)
}

func (r *reader) hit() error {
	if _, cached := r.cache.Get(ctx, rowKey); !cached {
		return errors.New("the value was not cached")
	}
	return nil
}

// quietCheck times a hit, which is all but wholly its check, beside a prepared query of a row by its primary key. The two
// take turns.
func (d *database) quietCheck(r *reader) (string, error) {
	byKey, err := d.prepare("SELECT * FROM plain WHERE id = ")
	if err != nil {
		return "", err
	}
	defer byKey.Close()
	row := make([]any, 3+otherColumns)
	for i := range row {
		row[i] = new(any)
	}
	checks := make([]float64, d.Scaled(5000))
	selects := make([]float64, len(checks))
	for i := range checks {
		began := time.Now()
		hitErr := r.hit()
		checked := time.Now()
		if err := errors.Join(hitErr, byKey.QueryRow(1).Scan(row...)); err != nil {
			return "", err
		}
		checks[i] = float64(checked.Sub(began))
		selects[i] = float64(time.Since(checked))
	}
	return report.Time(median(checks)) + " / " + report.Time(median(selects)), nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// sharedChecks counts the checks while 1,000 goroutines each make one hit.
func (*database) sharedChecks(r *reader) (string, error) {
	var running sync.WaitGroup
	start := make(chan struct{})
	errs := make([]error, 1000)
	for i := range errs {
		running.Go(func() {
			<-start
			errs[i] = r.hit()
		})
	}
	before := r.checks.Load()
	began := time.Now()
	close(start)
	running.Wait()
	return fmt.Sprintf("%d in %s", r.checks.Load()-before, report.Time(float64(time.Since(began)))), errors.Join(errs...)
}
