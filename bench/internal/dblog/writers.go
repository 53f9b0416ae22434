package dblog

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/bench/internal/scratch"
)

// writers returns the throughput of one-row updates with triggers and a follower, over that with neither. The two
// take turns, so that both meet the same noise, and the median pair counts.
func (d *database) writers(n int) (string, error) {
	d.db.SetMaxIdleConns(n)
	if d.Engine == scratch.SQLite {
		d.db.SetMaxOpenConns(1) // SQLite has one writer at a time, and its users queue them in the pool
		defer d.db.SetMaxOpenConns(0)
	}
	ratios := make([]float64, d.Scaled(9))
	for i := range ratios {
		plain, err := d.updatesASecond("plain", n)
		if err != nil {
			return "", err
		}
		f, err := d.follow()
		if err != nil {
			return "", err
		}
		watched, err := d.updatesASecond("watched", n)
		if err := errors.Join(err, f.close()); err != nil {
			return "", err
		}
		ratios[i] = watched / plain
	}
	return fmt.Sprintf("%.2f", median(ratios)), nil
}

// updatesASecond gives each writer rows of its own, so that none waits for another's row.
func (d *database) updatesASecond(table string, writers int) (float64, error) {
	update, err := d.prepare("UPDATE " + table + " SET n = n + 1 WHERE id = ")
	if err != nil {
		return 0, err
	}
	defer update.Close()
	var updates atomic.Int64
	var running sync.WaitGroup
	errs := make([]error, writers)
	began, length := time.Now(), d.scaled(700*time.Millisecond)
	for w := range writers {
		running.Go(func() {
			for id := w; errs[w] == nil && (id == w || time.Since(began) < length); id += writers {
				_, errs[w] = update.Exec(id % records)
				updates.Add(1)
			}
		})
	}
	running.Wait()
	return float64(updates.Load()) / time.Since(began).Seconds(), errors.Join(errs...)
}

// prepare ends a statement with a placeholder.
func (d *database) prepare(statement string) (*sql.Stmt, error) {
	if d.Driver == "pgx" {
		return d.db.Prepare(statement + "$1")
	}
	return d.db.Prepare(statement + "?")
}
