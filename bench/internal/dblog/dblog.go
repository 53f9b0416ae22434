// Package dblog measures what sqllog costs each database: its writers, a check, and processes that are idle.
package dblog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/scratch"
	"github.com/gencache/gencache/internal/validity/feed"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/sqllog"
)

var ctx = context.Background()

// A row is one figure, measured on every engine.
type row struct {
	name, label string
	measure     func(*database) (string, error)
}

var rows = []row{
	{"writers/1", "throughput that 1 writer keeps", func(d *database) (string, error) { return d.writers(1) }},
	{"writers/16", "and 16 writers", func(d *database) (string, error) { return d.writers(16) }},
	{"check", "a hit with its check / a row by its key", func(d *database) (string, error) { return d.withReader(d.quietCheck) }},
	{"shared", "checks for 1,000 concurrent hits", func(d *database) (string, error) { return d.withReader(d.sharedChecks) }},
	{"idle", "30 idle stores: checks a second each; cores in all", (*database).idleCost},
}

// Run measures the rows writers/1, writers/16, check, shared and idle. The contenders are the engines.
func Run(c run.Config) (r report.Report, err error) {
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !c.Rows.MatchString(r.name) })
	table := report.Table{Title: "The database as the log:", Header: []string{""}}
	for _, row := range chosen {
		table.Add(row.label)
	}
	for _, e := range []scratch.Engine{scratch.Postgres, scratch.MySQL, scratch.MariaDB, scratch.SQLite} {
		if len(chosen) == 0 || !c.Caches.MatchString(e.Name) {
			continue
		}
		if note := e.Missing(); note != "" {
			r.Notes = append(r.Notes, note)
			continue
		}
		err := e.With(schema(), func(db *sql.DB, dsn string) error {
			d := &database{c, e, db, dsn}
			table.Header = append(table.Header, e.Name)
			for i, row := range chosen {
				c.Ready()
				figure, err := row.measure(d)
				if err != nil {
					return fmt.Errorf("%s: %w", row.name, err)
				}
				c.Progress.Printf("%-12s %-12s %s", row.name, e.Name, figure)
				table.Rows[i] = append(table.Rows[i], figure)
			}
			return nil
		})
		if err != nil {
			return r, fmt.Errorf("%s: %w", e.Name, err)
		}
	}
	if len(table.Header) > 1 {
		r.Tables = append(r.Tables, table)
	}
	return r, nil
}

const (
	records      = 1600
	otherColumns = 17 // besides id, user_id and n
)

// schema makes two equal tables, of which only one will have triggers.
func schema() (statements []string) {
	values := make([]string, records)
	for id := range values {
		values[id] = fmt.Sprintf("(%d, %d, 0)", id, id/10)
	}
	var others string
	for i := range otherColumns {
		others += fmt.Sprintf(", c%d %s", i, []string{"BIGINT DEFAULT 7", "VARCHAR(100) DEFAULT 'sample text'"}[i%2])
	}
	for _, table := range []string{"plain", "watched"} {
		statements = append(statements,
			"CREATE TABLE "+table+" (id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, n BIGINT NOT NULL"+others+")",
			"INSERT INTO "+table+" (id, user_id, n) VALUES "+strings.Join(values, ", "))
	}
	return statements
}

type database struct {
	run.Config
	scratch.Engine
	db  *sql.DB // a plain pool, for writers
	dsn string
}

// scaled returns the time that stands for d in this run.
func (d *database) scaled(full time.Duration) time.Duration {
	return max(full/time.Duration(d.Shrink), 20*time.Millisecond)
}

// A follower stands for one process: it has its own connections, log and store.
type follower struct {
	log    *sqllog.Log
	db     *sql.DB
	store  *gencache.Store
	checks atomic.Int64
}

// countedLog is a log whose checks are counted.
type countedLog struct {
	gencache.Log
	feed.Checked
}

type countedChecker struct {
	feed.Checker
	checks *atomic.Int64
}

func (c countedChecker) Check(ctx context.Context, after touch.Position, cursor string) (touch.Check, error) {
	c.checks.Add(1)
	return c.Checker.Check(ctx, after, cursor)
}

func (d *database) follow() (f *follower, err error) {
	f = new(follower)
	if f.db, err = sql.Open(d.Driver, d.dsn); err != nil {
		return nil, err
	}
	tables := []sqllog.Table{{Name: "watched", By: []string{"id", "user_id"}}}
	if f.log, err = sqllog.New(f.db, d.Dialect, sqllog.Options{Tables: tables}); err != nil {
		return nil, err
	}
	if err = f.log.Install(ctx); err != nil {
		return nil, err
	}
	counted := countedLog{f.log, feed.NewChecked(countedChecker{feed.CheckerOf(f.log), &f.checks})}
	if f.store, err = gencache.NewStore(gencache.Config{Log: counted, MaxBytes: 4 << 20, RemoteTimeout: 10 * time.Second}); err != nil {
		return nil, err
	}
	return f, f.store.Sync(ctx)
}

func (f *follower) close() error { return errors.Join(f.store.Close(), f.db.Close()) }
