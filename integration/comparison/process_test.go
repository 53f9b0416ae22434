package comparison

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// patience is how long a recovery may take. It is generous, for loaded machines.
const patience = time.Minute

// settings says how a process is deployed.
type settings struct {
	engine  databases.Engine
	logDSN  string // the primary
	readDSN string // the primary or a replica
	remote  gencache.Remote
	logger  *slog.Logger
}

// A process is one instance of the application. It shares nothing with the others but servers.
type process struct {
	settings
	logDB, app *sql.DB
	log        *sqllog.Log
	store      *gencache.Store
	answers    *gencache.Cache[string]
}

func (s settings) start(ctx context.Context) (p *process, err error) {
	p = &process{settings: s}
	if p.logDB, err = sql.Open(s.engine.Driver(), s.logDSN); err != nil {
		return nil, err
	}
	if p.log, err = sqllog.New(p.logDB, s.engine.Dialect(), sqllog.Options{Tables: tables}); err != nil {
		return nil, err
	}
	if err = p.log.Install(ctx); err != nil {
		return nil, err
	}
	if p.app, err = p.log.Open(s.engine.Driver(), s.readDSN); err != nil {
		return nil, err
	}
	// With a short MaxLag or timeout, a slow machine would miss, and a miss is always right.
	config := gencache.Config{Log: p.log, MaxBytes: 4 << 20, MaxLag: patience, RemoteTimeout: 10 * time.Second, Logger: s.logger}
	if p.store, err = gencache.NewStore(config); err != nil {
		return nil, err
	}
	p.answers, err = gencache.New(p.store, "answers", gencache.Options[string]{Remote: s.remote})
	return p, err
}

func (p *process) stop() error { return errors.Join(p.store.Close(), p.app.Close(), p.logDB.Close()) }

func (p *process) stats() gencache.CacheStats { return p.store.Stats().Caches["answers"] }

// fetch answers one question through the cache.
func (p *process) fetch(ctx context.Context, q question) (string, error) {
	return p.answers.Fetch(ctx, gencache.NewKey(q.query, q.value), func(ctx context.Context) (string, error) {
		return q.ask(ctx, p.engine, p.app)
	})
}

// commentsInBulk answers commentsOf for every post, with one query for those that miss.
func (p *process) commentsInBulk(ctx context.Context) (gencache.Results[string], error) {
	ids := make([]int, posts)
	for i := range ids {
		ids[i] = i + 1
	}
	key := func(id int) gencache.Key { return gencache.RecordKey("comments in bulk", id) }
	return gencache.FetchMulti(ctx, p.answers, ids, key, func(ctx context.Context, missing []int, put func(int, string)) error {
		theirs := sqllog.RowsFor(ctx, p.log, "comments", "post_id", missing, func(id int) (gencache.Key, any) { return key(id), id })
		list := "0"
		for _, id := range missing {
			list += fmt.Sprint(", ", id)
		}
		rows, err := p.app.QueryContext(theirs, "SELECT post_id, n, stars FROM comments WHERE post_id IN ("+list+") ORDER BY n")
		if err != nil {
			return err
		}
		defer rows.Close()
		found := map[int]string{}
		for rows.Next() {
			var id, n, stars int
			if err := rows.Scan(&id, &n, &stars); err != nil {
				return err
			}
			found[id] += fmt.Sprintf("%d,%d,\n", n, stars)
		}
		if err := rows.Err(); err != nil {
			return err
		}
		for _, id := range missing {
			put(id, found[id])
		}
		return nil
	})
}

// page is a cached value that is made of other cached values.
func (p *process) page(ctx context.Context, parts []question) (string, error) {
	return p.answers.Fetch(ctx, gencache.NewKey("page"), func(ctx context.Context) (page string, err error) {
		for _, q := range parts {
			answer, err := p.fetch(ctx, q)
			if err != nil {
				return "", err
			}
			page += answer
		}
		return page, nil
	})
}

// compare returns an error if a cached answer differs from the truth.
func (p *process) compare(ctx context.Context, truth map[question]string) error {
	var errs []error
	check := func(what any, got string, err error, want string) {
		if err == nil && got != want {
			err = fmt.Errorf("%v: the cache has %q, the database %q", what, got, want)
		}
		errs = append(errs, err)
	}
	page, err := p.page(ctx, []question{commentsOf(1), counter(2)})
	check("the page", page, err, truth[commentsOf(1)]+truth[counter(2)])
	for _, q := range questions {
		got, err := p.fetch(ctx, q)
		check(q, got, err, truth[q])
	}
	bulk, err := p.commentsInBulk(ctx)
	errs = append(errs, err)
	for i, r := range bulk {
		check(fmt.Sprint("in bulk, ", commentsOf(i+1)), r.Value, err, truth[commentsOf(i+1)])
	}
	return errors.Join(errs...)
}
