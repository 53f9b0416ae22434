// Package sqlcache_test checks the promises of sqlcache and pgxcache on real servers, through their usual drivers.
package sqlcache_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/lib/pq"
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

// patience bounds what must happen within a second on a machine that is not loaded.
const patience = 15 * time.Second

// A client is a driver and the server that it talks to.
type client struct {
	driver string
	engine databases.Engine
}

var (
	viaPgx     = client{"pgx", databases.Postgres}
	viaPq      = client{"postgres", databases.Postgres}
	viaBouncer = client{"pgx", databases.PgBouncer}
	viaMariaDB = client{"mysql", databases.MariaDB}
	viaMySQL   = client{"mysql", databases.MySQL}
	viaModernc = client{"sqlite", databases.SQLite}
	viaMattn   = client{"sqlite3", databases.SQLite}

	allClients = []client{viaPgx, viaPq, viaMariaDB, viaMySQL, viaModernc, viaMattn}
)

// each runs a test in parallel on a new application for each client; with none given, for all.
func each(t *testing.T, test func(*testing.T, *app), clients ...client) {
	t.Parallel()
	if len(clients) == 0 {
		clients = allClients
	}
	for _, c := range clients {
		t.Run(c.driver+" on "+string(c.engine), func(t *testing.T) {
			t.Parallel()
			test(t, newApp(t, c))
		})
	}
}

// An app is an application with a blog's tables. Its embedded database is the outside world.
type app struct {
	*databases.Database
	t      testing.TB
	driver string
	dsn    string
	logged logBuffer
}

func newApp(t testing.TB, c client) *app {
	a := &app{Database: databases.New(t, c.engine), t: t, driver: c.driver}
	a.dsn = a.DSN
	if c == viaMattn {
		// Two copies of SQLite in one process do not see each other's locks, so the outside world uses this one too.
		require.NoError(t, a.DB.Close())
		a.dsn = "file:" + a.Name + "?_busy_timeout=30000&_synchronous=0&_foreign_keys=1"
		a.DB = a.plain()
	}
	a.Exec(t,
		`CREATE TABLE authors (id integer PRIMARY KEY, name varchar(50))`,
		`CREATE TABLE posts (id integer PRIMARY KEY, author_id integer, title varchar(50), views integer,
			FOREIGN KEY (author_id) REFERENCES authors (id) ON DELETE CASCADE)`,
		`INSERT INTO authors VALUES (1, 'ann'), (2, 'bob')`,
		`INSERT INTO posts VALUES (10, 1, 'a', 0), (11, 1, 'b', 0), (20, 2, 'c', 0)`)
	return a
}

const (
	nameOf   = `SELECT name FROM authors WHERE id = ?`
	titlesOf = `SELECT title FROM posts WHERE author_id = ? ORDER BY id`
	renameTo = `UPDATE authors SET name = ? WHERE id = 1`
)

// plain returns a pool of the same driver without the cache.
func (a *app) plain() *sql.DB {
	db, err := sql.Open(a.driver, a.dsn)
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = db.Close() })
	return db
}

// options adds the test's logger, and timeouts that a busy machine does not reach.
func (a *app) options(o sqlcache.Options) sqlcache.Options {
	o.Store.Logger = slog.New(slog.NewTextHandler(&a.logged, nil))
	o.Store.MaxLag = 2 * time.Minute
	o.Store.RemoteTimeout = patience
	return o
}

func (a *app) open(o sqlcache.Options) *sqlcache.DB {
	db, err := sqlcache.Open(a.driver, a.dsn, a.options(o))
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = db.Close() })
	return db
}

// start opens a cached pool, and returns when it caches.
func (a *app) start(o sqlcache.Options) *sqlcache.DB {
	db := a.open(o)
	require.NoError(a.t, db.Install(a.t.Context()))
	return db
}

// neverPolls makes a process notice nothing but its own writes.
var neverPolls = sqlcache.Options{Log: sqllog.Options{Poll: time.Hour}}

type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

func (a *app) exec(q querier, text string, args ...any) {
	a.t.Helper()
	_, err := q.ExecContext(a.t.Context(), a.Rebind(text), args...)
	require.NoError(a.t, err, text)
}

// traced runs f, and reports whether the cache has answered it.
func traced(ctx context.Context, f func(context.Context)) (hit bool) {
	f(gencache.WithTrace(ctx, func(e gencache.Event) {
		hit = hit || e.Kind == gencache.EventHit || e.Kind == gencache.EventRemoteHit
	}))
	return hit
}

// read returns the first column of each row, with spaces between them.
func (a *app) read(q querier, text string, args ...any) (value string, hit bool) {
	a.t.Helper()
	hit = traced(a.t.Context(), func(ctx context.Context) {
		var err error
		value, err = firstColumn(q.QueryContext(ctx, a.Rebind(text), args...))
		require.NoError(a.t, err, text)
	})
	return value, hit
}

func firstColumn(rows *sql.Rows, err error) (string, error) {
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

// eventually repeats try until it is true. On a loaded machine a first call may give up waiting for the catalog.
func eventually(t testing.TB, what string, try func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !try(); time.Sleep(20 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "never: %s", what)
	}
}

// cached checks every answer of a query, and returns once it is a hit.
func (a *app) cached(want string, q querier, text string, args ...any) {
	a.t.Helper()
	eventually(a.t, "a hit on "+text, func() bool {
		got, hit := a.read(q, text, args...)
		require.Equal(a.t, want, got, text)
		return hit
	})
}

// hits checks that the next answer comes from the cache.
func (a *app) hits(want string, q querier, text string, args ...any) {
	a.t.Helper()
	got, hit := a.read(q, text, args...)
	require.Equal(a.t, want, got, text)
	require.True(a.t, hit, "%s has missed", text)
}

// uncached checks that a query's answers come from the database, however often it is asked.
func (a *app) uncached(want string, q querier, text string, args ...any) {
	a.t.Helper()
	for range 3 {
		got, hit := a.read(q, text, args...)
		require.Equal(a.t, want, got, text)
		require.False(a.t, hit, "%s has hit", text)
	}
}

func (a *app) conn(db *sql.DB) *sql.Conn {
	conn, err := db.Conn(a.t.Context())
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (a *app) begin(db *sql.DB, level sql.IsolationLevel) *sql.Tx {
	tx, err := db.BeginTx(a.t.Context(), &sql.TxOptions{Isolation: level})
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

// shapeOf returns the statistics of the shape that contains a text.
func shapeOf(t testing.TB, store *gencache.Store, part string) gencache.QueryStats {
	t.Helper()
	for _, s := range store.Stats().Queries {
		if strings.Contains(s.Shape, part) {
			return s
		}
	}
	require.FailNow(t, "no such shape", part)
	return gencache.QueryStats{}
}

// numbers returns a query for the numbers from 0 to 10^digits-1, in the column n. It reads the table digits.
func numbers(digits int) string {
	sum, from := []string{}, []string{}
	for i, weight := 0, 1; i < digits; i, weight = i+1, weight*10 {
		sum = append(sum, fmt.Sprintf("%d * d%d.d", weight, i))
		from = append(from, fmt.Sprintf("digits d%d", i))
	}
	return "SELECT " + strings.Join(sum, " + ") + " AS n FROM " + strings.Join(from, ", ")
}

func (a *app) createDigits() {
	a.Exec(a.t, `CREATE TABLE digits (d integer)`, `INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)`)
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
