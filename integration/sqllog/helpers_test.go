// Package sqllog_test checks sqllog's promises on real servers, through their usual drivers.
package sqllog_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

const (
	pg      = databases.Postgres
	bouncer = databases.PgBouncer
	mariaDB = databases.MariaDB
	mySQL   = databases.MySQL
	sqlite  = databases.SQLite

	// patience bounds what must happen within a second on a machine that is not loaded.
	patience = 15 * time.Second
)

// direct has every engine once.
var direct = []databases.Engine{pg, mariaDB, mySQL, sqlite}

// each runs a test in parallel on a new database of each engine; with none given, of those in direct.
func each(t *testing.T, test func(*testing.T, *databases.Database), engines ...databases.Engine) {
	t.Parallel()
	if len(engines) == 0 {
		engines = direct
	}
	for _, e := range engines {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			test(t, databases.New(t, e))
		})
	}
}

func dialectOf(d *databases.Database) sqllog.Dialect {
	switch {
	case d.IsPostgres():
		return sqllog.Postgres
	case d.IsMySQL():
		return sqllog.MySQL
	}
	return sqllog.SQLite
}

func newLog(t *testing.T, d *databases.Database, o sqllog.Options) *sqllog.Log {
	t.Helper()
	log, err := sqllog.New(d.Open(t), dialectOf(d), o)
	require.NoError(t, err)
	return log
}

func watch(tables ...sqllog.Table) sqllog.Options { return sqllog.Options{Tables: tables} }

var (
	users   = sqllog.Table{Name: "users", By: []string{"id"}}
	entries = sqllog.Table{Name: "entries", By: []string{"id", "user_id"}}
)

// createReader makes the tables of a feed reader. The table notes is never watched.
func createReader(t *testing.T, d *databases.Database) {
	d.Exec(t,
		`CREATE TABLE users (id integer PRIMARY KEY, name varchar(50), seen integer)`,
		`CREATE TABLE entries (id integer PRIMARY KEY, user_id integer, title varchar(50))`,
		`CREATE TABLE notes (id integer PRIMARY KEY)`,
		`INSERT INTO users VALUES (1, 'ann', 0), (2, 'bob', 0)`,
		`INSERT INTO entries VALUES (10, 1, 'a'), (11, 1, 'b'), (20, 2, 'c')`)
}

// A process is one instance of an application.
type process struct {
	t     *testing.T
	d     *databases.Database
	log   *sqllog.Log
	store *gencache.Store
	app   *sql.DB
	cache *gencache.Cache[string]
	keys  int
}

// startReader creates the reader's tables, and starts a process that watches them.
func startReader(t *testing.T, d *databases.Database) *process {
	createReader(t, d)
	return start(t, d, watch(users, entries))
}

// start installs a log and follows it.
func start(t *testing.T, d *databases.Database, o sqllog.Options) *process {
	t.Helper()
	log := newLog(t, d, o)
	require.NoError(t, log.Install(t.Context()))
	return follow(t, d, log)
}

func follow(t *testing.T, d *databases.Database, log *sqllog.Log) *process {
	t.Helper()
	return followWith(t, d, log, gencache.Config{})
}

func followWith(t *testing.T, d *databases.Database, log *sqllog.Log, config gencache.Config) *process {
	t.Helper()
	// With so long a MaxLag, only a touch can outdate an entry.
	config.MaxLag = 2 * time.Minute
	config.RemoteTimeout = patience
	config.Log = cmp.Or[gencache.Log](config.Log, log)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	store, err := gencache.NewStore(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	cache, err := gencache.New(store, "queries", gencache.Options[string]{})
	require.NoError(t, err)
	p := &process{t: t, d: d, log: log, store: store, cache: cache}
	p.app = p.open(d.DSN)
	return p
}

func (p *process) open(dsn string) *sql.DB {
	db, err := p.log.Open(p.d.Driver(), dsn)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (p *process) sync() {
	p.t.Helper()
	require.NoError(p.t, p.store.Sync(p.t.Context()))
}

// write commits statements on a plain connection, and syncs.
func (p *process) write(statements ...string) {
	p.t.Helper()
	p.d.Exec(p.t, statements...)
	p.sync()
}

// settle returns when the schema changes that were made so far hold in the process.
func (p *process) settle() {
	p.t.Helper()
	require.NoError(p.t, p.log.Install(p.t.Context()))
	p.sync()
}

// A read is a cached value.
type read struct {
	*process
	name string
	key  gencache.Key
	load func(context.Context) (string, error)
}

func (p *process) loader(name string, load func(context.Context) (string, error)) *read {
	p.keys++
	return &read{p, name, gencache.NewKey(p.keys), load}
}

func (p *process) query(text string, args ...any) *read {
	return p.loader(text, func(ctx context.Context) (string, error) { return p.rowsOf(ctx, p.app, text, args...) })
}

// narrowed is query, in a loader that also declares the rows of a table that have one of the values.
func (p *process) narrowed(table, column string, values any, text string, args ...any) *read {
	return p.loader(fmt.Sprintf("%s with %s = %#v", text, column, values), func(ctx context.Context) (string, error) {
		return p.rowsOf(p.log.Rows(ctx, table, column, values), p.app, text, args...)
	})
}

type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

func (p *process) rowsOf(ctx context.Context, db querier, text string, args ...any) (string, error) {
	if len(args) > 0 {
		text = p.d.Rebind(text)
	}
	return scanAll(db.QueryContext(ctx, text, args...))
}

// scanAll returns the first column of each row, with spaces between them.
func scanAll(rows *sql.Rows, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var all []string
	for rows.Next() {
		var value sql.NullString
		if err := rows.Scan(&value); err != nil {
			return "", err
		}
		all = append(all, value.String)
	}
	return strings.Join(all, " "), rows.Err()
}

// An outcome is what one fetch did.
type outcome struct {
	value     string
	loaded    bool
	touched   gencache.Scope // that outdated the entry
	untracked error
}

func (r *read) fetch() (o outcome) {
	r.t.Helper()
	var mu sync.Mutex
	ctx := gencache.WithTrace(r.t.Context(), func(e gencache.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Reason == gencache.ReasonUntracked {
			o.untracked = e.Err
		} else if e.Kind == gencache.EventMiss {
			o.touched = e.Scope
		}
	})
	value, err := r.cache.Fetch(ctx, r.key, func(ctx context.Context) (string, error) {
		o.loaded = true
		return r.load(ctx)
	})
	require.NoError(r.t, err, r.name)
	o.value = value
	return o
}

// is checks the value, and returns once it is served from the cache. On a loaded machine the first loads may give up
// waiting for the catalog.
func (r *read) is(want string) *read {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		o := r.fetch()
		require.Equal(r.t, want, o.value, r.name)
		if !o.loaded {
			return r
		}
		if o.untracked != nil && !strings.Contains(o.untracked.Error(), "taking too long") || time.Now().After(deadline) {
			r.t.Fatalf("%s is not cached: %v", r.name, o.untracked)
		}
	}
}

// hits checks that the entry is still there.
func (r *read) hits() {
	r.t.Helper()
	o := r.fetch()
	require.False(r.t, o.loaded, "%s was outdated by %q", r.name, o.touched)
}

// becomes waits for the value, without a Sync.
func (r *read) becomes(want string) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); r.fetch().value != want; time.Sleep(5 * time.Millisecond) {
		require.False(r.t, time.Now().After(deadline), "%s never became %q", r.name, want)
	}
}

// isUntracked checks that the value is not stored, and that the trace gives the cause.
func (r *read) isUntracked(cause string) {
	r.t.Helper()
	o := r.fetch()
	for deadline := time.Now().Add(patience); strings.Contains(fmt.Sprint(o.untracked), "taking too long") && time.Now().Before(deadline); {
		o = r.fetch()
	}
	require.True(r.t, r.fetch().loaded, "%s was stored", r.name)
	require.ErrorContains(r.t, o.untracked, cause, r.name)
}

func begin(t *testing.T, db *sql.DB, statements ...string) *sql.Tx {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	for _, statement := range statements {
		_, err := tx.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
	return tx
}

// series returns a query for the column n, with the numbers from 1000 to 1000+count-1. The count is 100,000 at most.
func series(count int) string {
	const digits = `(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4
		UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)`
	return fmt.Sprintf(`(SELECT n FROM (SELECT 1000 + a.d + 10*b.d + 100*c.d + 1000*e.d + 10000*f.d AS n
		FROM %[1]s a, %[1]s b, %[1]s c, %[1]s e, %[1]s f) s WHERE n < %[2]d) series`, digits, 1000+count)
}

func openPlain(t *testing.T, d *databases.Database, dsn string) *sql.DB {
	db, err := sql.Open(d.Driver(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// own returns the name by which a test's connection finds one of the log's tables.
func own(d *databases.Database, table string) string {
	return forEngine(d, "gencache_public.", "", "") + table
}

// grant gives a user privileges on a table, or on all tables for "*".
func grant(t *testing.T, d *databases.Database, user, privileges, table string) {
	t.Helper()
	switch {
	case d.IsMySQL():
		table = d.Name + "." + table
	case table == "*":
		table = "ALL TABLES IN SCHEMA public"
	}
	_, err := d.Admin(t).Exec(`GRANT ` + privileges + ` ON ` + table + ` TO ` + user)
	require.NoError(t, err)
}
