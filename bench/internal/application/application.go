// Package application measures whole applications on PostgreSQL, served over HTTP, behind each contender's cache: a forum
// that was written for the cache, and an issue tracker on GORM that was not.
package application

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/scratch"
	"github.com/gencache/gencache/integration/servers"
)

// An app is a program, and the traffic that it gets.
type app struct {
	name       string // starts the names of its rows
	title      string
	contenders []string
	setups     []setup
	length     time.Duration // of one measurement

	schema  func(users int) []string
	handler func(contender string, config pgx.ConnConfig, redisAddr string) (http.Handler, error)
	traffic func(users int) traffic
}

var apps = []*app{&forumApp, &trackerApp}

// A setup is where an app runs.
type setup struct {
	processes int
	distance  time.Duration // is added to each round trip to the database
}

// traffic is what an app's clients ask for.
type traffic struct {
	pages []request // reads that warm a cache, as hours of traffic would
	next  func(random *rand.Rand, write bool) request
}

const (
	uncached = "no cache"
	// window is the Poll of the contenders that have one.
	window = 20 * time.Millisecond
)

// Forum measures the rows forum/1, forum/5 and forum/20, which are named for their percentage of writes.
func Forum(c run.Config) (report.Report, error) { return forumApp.run(c) }

// Tracker measures rows such as tracker/3/1ms/5, which has three processes, 1 ms to the database and 5% writes.
func Tracker(c run.Config) (report.Report, error) { return trackerApp.run(c) }

func (a *app) rowName(s setup, writePercent int) string {
	if len(a.setups) == 1 {
		return fmt.Sprintf("%s/%d", a.name, writePercent)
	}
	return fmt.Sprintf("%s/%d/%v/%d", a.name, s.processes, s.distance, writePercent)
}

func (a *app) run(c run.Config) (r report.Report, err error) {
	contenders := slices.DeleteFunc(slices.Clone(a.contenders), func(name string) bool { return !c.Caches.MatchString(name) })
	for _, s := range a.setups {
		m := measurements{app: a, setup: s, contenders: contenders, results: map[string][]result{}}
		m.percents = slices.DeleteFunc([]int{1, 5, 20}, func(p int) bool { return !c.Rows.MatchString(a.rowName(s, p)) })
		if len(m.percents) == 0 || len(contenders) == 0 {
			continue
		}
		if note := scratch.Postgres.Missing(); note != "" {
			return report.Report{Notes: []string{note}}, nil
		}
		if _, err := exec.LookPath(string(servers.Redis)); err != nil && slices.Contains(contenders, inRedis) {
			return report.Report{Notes: []string{"Not measured: the forum. Install `redis-server`."}}, nil
		}
		for _, contender := range contenders {
			if m.results[contender], err = m.deploy(c, contender); err != nil {
				return r, fmt.Errorf("%s: %w", contender, err)
			}
		}
		m.addTo(&r)
	}
	return r, nil
}

// deploy measures one contender. Each has a new database, so only gencache's have triggers.
func (m *measurements) deploy(c run.Config, contender string) (results []result, err error) {
	var redisAddr string
	if contender == inRedis {
		dir, err := os.MkdirTemp("", "gencache")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		redis, err := servers.Launch(servers.Redis, dir)
		if err != nil {
			return nil, err
		}
		defer redis.Kill()
		redisAddr = redis.Addr
	}
	users := max(c.Scaled(1000), 20)
	err = scratch.Postgres.With(m.app.schema(users), func(db *sql.DB, dsn string) (err error) {
		d := deployment{Config: c, app: m.app, setup: m.setup, contender: contender, db: db}
		defer func() { err = errors.Join(err, d.stop()) }()
		if err := d.start(dsn, redisAddr, users); err != nil {
			return err
		}
		for _, percent := range m.percents {
			result, err := d.measure(percent)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		return nil
	})
	return results, err
}

// A deployment is one contender's processes, and their clients.
type deployment struct {
	run.Config
	setup
	app       *app
	contender string
	db        *sql.DB
	servers   []*server
	crowd     *crowd
}

func (d *deployment) start(dsn, redisAddr string, users int) (err error) {
	for range d.processes {
		s, err := startServer(settings{d.app.name, d.contender, dsn, redisAddr, d.distance})
		if err != nil {
			return err
		}
		d.servers = append(d.servers, s)
	}
	if d.crowd, err = newCrowd(d.servers, d.app.traffic(users)); err != nil {
		return err
	}
	if d.contender == uncached {
		return nil
	}
	if err := d.crowd.warm(); err != nil || d.contender != withTTL {
		return err
	}
	// What the warming loaded would otherwise all expire in the middle of the first run.
	_, err = d.crowd.run(0, d.scaled(ttl))
	return err
}

func (d *deployment) stop() (err error) {
	for _, s := range d.servers {
		err = errors.Join(err, s.stop())
	}
	return err
}

func (d *deployment) scaled(full time.Duration) time.Duration {
	return max(full/time.Duration(d.Shrink), full/25)
}

func (d *deployment) queries() (total int64, err error) {
	for _, s := range d.servers {
		n, failed := s.queries()
		total += n
		err = errors.Join(err, failed)
	}
	return total, err
}

// measure lets the caches settle under a share of writes, and then measures.
func (d *deployment) measure(writePercent int) (result, error) {
	d.Ready()
	share := float64(writePercent) / 100
	_, settleErr := d.crowd.run(share, d.scaled(time.Second))
	queriesBefore, queriesErr := d.queries()
	usageBefore, usageErr := scratch.Postgres.Usage(d.db)
	r, runErr := d.crowd.run(share, d.scaled(d.app.length))
	if err := errors.Join(settleErr, queriesErr, usageErr, runErr); err != nil {
		return r, err
	}
	queries, queriesErr := d.queries()
	usage, usageErr := scratch.Postgres.Usage(d.db)
	r.queries = queries - queriesBefore
	r.databaseTime = usage.Since(usageBefore)
	d.Progress.Printf("%-18s %-26s %6.0f requests/s, %4.0f µs and %.2f statements each in the database, %d of %d reads stale",
		d.app.rowName(d.setup, writePercent), d.contender, r.perSecond(), r.databaseMicros(), r.queriesEach(), r.stale, r.reads)
	return r, errors.Join(queriesErr, usageErr)
}
