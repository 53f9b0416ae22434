package orms_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"
	"time"

	_ "github.com/lib/pq"
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqlcache"
)

// A client is a driver and the server that it talks to.
type client struct {
	driver string
	databases.Engine
	dsn string // set for each test
}

var clients = []client{
	{driver: "pgx", Engine: databases.Postgres},
	{driver: "postgres", Engine: databases.Postgres},
	{driver: "mysql", Engine: databases.MySQL},
	{driver: "mysql", Engine: databases.MariaDB},
	{driver: "sqlite", Engine: databases.SQLite},
	{driver: "sqlite3", Engine: databases.SQLite},
}

func TestEveryLibraryWorksOnEveryCachedDriver(t *testing.T) {
	t.Parallel()
	for name, open := range libraries {
		for _, c := range clients {
			t.Run(name+"/"+c.driver+" on "+string(c.Engine), func(t *testing.T) {
				t.Parallel()
				a := newApp(t, c, open)
				a.migrate()
				a.install()

				a.db.SetMaxOpenConns(1)
				a.checkWrites()
				a.checkTransactions()
				a.db.SetMaxOpenConns(0) // some migrators need two connections
				a.checkMigrations()
			})
		}
	}
}

// An app has one library twice: on a cached pool, and on a plain one that stands for the outside world.
type app struct {
	t       *testing.T
	client  client
	db      *sqlcache.DB
	outside *sql.DB

	cached, plain library
}

func newApp(t *testing.T, c client, open func(*sql.DB, client) (library, error)) *app {
	d := databases.New(t, c.Engine)
	c.dsn = d.DSN
	if c.driver == "sqlite3" {
		// Two copies of SQLite in one process do not see each other's locks, so only this one may have the file open.
		require.NoError(t, d.DB.Close())
		c.dsn = "file:" + d.Name + "?_busy_timeout=30000&_synchronous=0&_foreign_keys=1"
	}
	a := &app{t: t, client: c}
	var err error
	a.outside, err = sql.Open(c.driver, c.dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = a.outside.Close() })
	config := gencache.Config{MaxLag: time.Minute, RemoteTimeout: time.Minute, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	a.db, err = sqlcache.Open(c.driver, c.dsn, sqlcache.Options{Store: config})
	require.NoError(t, err)
	t.Cleanup(func() { _ = a.db.Close() })

	a.plain, err = open(a.outside, c)
	require.NoError(t, err)
	a.cached, err = open(a.db.DB, c)
	require.NoError(t, err)
	return a
}

func (a *app) checkWrites() {
	a.add(a.cached, "own")
	require.Contains(a.t, a.hitsAndAgrees(a.cached), "own")

	a.add(a.plain, "foreign")
	require.Contains(a.t, a.hitsAndAgrees(a.cached), "foreign")

	a.exec(a.outside, `UPDATE posts SET title = 'edited' WHERE title = 'own'`)
	require.Contains(a.t, a.hitsAndAgrees(a.cached), "edited")
}

func (a *app) checkTransactions() {
	errUndo := errors.New("undo")
	for _, outcome := range []error{errUndo, nil} {
		err := a.cached.transaction(func(tx library) error {
			if a.client.IsPostgres() {
				a.hitsAndAgrees(tx)
			}
			a.add(tx, "pending")
			require.Contains(a.t, a.list(tx), "pending")
			return outcome
		})
		require.ErrorIs(a.t, err, outcome)
		if outcome == nil {
			require.Contains(a.t, a.hitsAndAgrees(a.cached), "pending")
		} else {
			require.NotContains(a.t, a.hitsAndAgrees(a.cached), "pending")
		}
	}
}

func (a *app) checkMigrations() {
	// A migration that has nothing to do leaves the triggers alone.
	a.migrate()
	a.add(a.plain, "restarted")
	require.Contains(a.t, a.hitsAndAgrees(a.cached), "restarted")

	// This one adds a column to a watched table. The answers are right before the next Install too.
	a.exec(a.db.DB, `ALTER TABLE posts DROP COLUMN deleted_at`)
	for _, db := range []*sql.DB{a.db.DB, a.outside} {
		db.SetMaxIdleConns(0) // PostgreSQL fails a prepared statement whose columns have changed
		db.SetMaxIdleConns(2)
	}
	a.install()
	a.migrate()
	before := a.agrees(a.cached)
	a.exec(a.outside, `UPDATE posts SET deleted_at = created_at WHERE title = 'edited'`)
	require.NotEqual(a.t, before, a.agrees(a.cached))

	a.install()
	before = a.hitsAndAgrees(a.cached)
	a.exec(a.outside, `UPDATE posts SET deleted_at = NULL`)
	require.NotEqual(a.t, before, a.hitsAndAgrees(a.cached))
}

func (a *app) migrate() {
	a.t.Helper()
	require.NoError(a.t, a.cached.migrate())
}

func (a *app) install() {
	a.t.Helper()
	require.NoError(a.t, a.db.Install(a.t.Context()))
}

func (a *app) exec(db *sql.DB, text string) {
	a.t.Helper()
	_, err := db.Exec(text)
	require.NoError(a.t, err)
}

func (a *app) add(l library, title string) {
	a.t.Helper()
	require.NoError(a.t, l.add(Post{AuthorID: 7, Title: title, CreatedAt: time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC)}))
}

// list returns the posts as JSON.
func (a *app) list(l library) string {
	a.t.Helper()
	posts, err := l.list(7)
	require.NoError(a.t, err)
	text, err := json.Marshal(posts)
	require.NoError(a.t, err)
	return string(text)
}

// agrees checks that l gives what the plain pool does, and returns that.
func (a *app) agrees(l library) string {
	a.t.Helper()
	got := a.list(l)
	require.Equal(a.t, a.list(a.plain), got)
	return got
}

// hitsAndAgrees checks every answer until one is a hit. On a loaded machine a check may be too slow for that at first.
func (a *app) hitsAndAgrees(l library) string {
	a.t.Helper()
	hits := func() uint64 { return a.db.Store().Stats().Caches["sql"].Hits }
	before := hits()
	for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if got := a.agrees(l); hits() > before {
			return got
		}
		require.True(a.t, time.Now().Before(deadline), "the query never hits")
	}
}
