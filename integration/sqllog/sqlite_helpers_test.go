package sqllog_test

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"testing"

	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// A sqliteFile is a database that a test reaches through one driver. Two copies of SQLite in one process do not see each
// other's locks, so they must not share a file.
type sqliteFile struct {
	*databases.Database
	t      testing.TB
	driver string
}

var sqliteDrivers = []struct{ name, registeredAs string }{{"modernc", "sqlite"}, {"mattn", "sqlite3"}}

// eachSQLiteDriver runs a test in parallel on a new file for each driver.
func eachSQLiteDriver(t *testing.T, test func(*testing.T, *sqliteFile)) {
	t.Parallel()
	for _, driver := range sqliteDrivers {
		t.Run("SQLite/"+driver.name, func(t *testing.T) {
			t.Parallel()
			test(t, newSQLiteFile(t, driver.registeredAs))
		})
	}
}

func newSQLiteFile(t testing.TB, driver string) *sqliteFile {
	file := filepath.Join(t.TempDir(), "test.db")
	dsn := "file:" + (&url.URL{Path: file}).EscapedPath() +
		"?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(0)&_pragma=foreign_keys(1)"
	if driver == "sqlite3" {
		dsn = "file:" + (&url.URL{Path: file}).EscapedPath() + "?_busy_timeout=30000&_journal_mode=wal&_synchronous=0&_foreign_keys=1"
	}
	f := &sqliteFile{&databases.Database{Engine: sqlite, Name: file, DSN: dsn}, t, driver}
	f.DB = f.pool(dsn)
	require.NoError(t, f.DB.Ping())
	return f
}

func (f *sqliteFile) pool(dsn string) *sql.DB {
	db, err := sql.Open(f.driver, dsn)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (f *sqliteFile) newLog(o sqllog.Options) *sqllog.Log {
	log, err := sqllog.New(f.pool(f.DSN), sqllog.SQLite, o)
	require.NoError(f.t, err)
	return log
}

// start installs a log for the named tables, and follows it.
func (f *sqliteFile) start(names ...string) *process {
	f.t.Helper()
	var o sqllog.Options
	for _, name := range names {
		o.Tables = append(o.Tables, sqllog.Table{Name: name})
	}
	log := f.newLog(o)
	require.NoError(f.t, log.Install(f.t.Context()))
	return f.follow(log, gencache.Config{})
}

func (f *sqliteFile) follow(log *sqllog.Log, config gencache.Config) *process {
	f.t.Helper()
	p := followWith(f.t.(*testing.T), f.Database, log, config)
	p.app = f.tracked(log, f.DSN)
	return p
}

func (f *sqliteFile) tracked(log *sqllog.Log, dsn string) *sql.DB {
	db, err := log.Open(f.driver, dsn)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = db.Close() })
	return db
}

// startNotes starts a process that watches notes, in which users 1 and 2 have two each.
func (f *sqliteFile) startNotes() *process {
	f.t.Helper()
	f.Exec(f.t,
		`CREATE TABLE notes (id integer PRIMARY KEY, owner integer, slug text, body text, seen integer)`,
		`CREATE INDEX notes_owner ON notes (owner)`,
		`CREATE UNIQUE INDEX notes_slug ON notes (slug)`,
		`INSERT INTO notes VALUES (1, 1, 'a', 'one', 0), (2, 1, 'b', 'two', 0), (3, 2, 'c', 'three', 0), (4, 2, 'd', 'four', 0)`)
	return f.start("notes")
}

func (p *process) bodiesOf(owner int) *read {
	return p.query(`SELECT body FROM notes WHERE owner = ? ORDER BY id`, owner)
}

func (f *sqliteFile) answer(query string, args ...any) string {
	f.t.Helper()
	answer, err := scanAll(f.DB.Query(query, args...))
	require.NoError(f.t, err, query)
	return answer
}

// recordsOf runs a statement, and returns the records that the triggers wrote for it, a line for each.
func (f *sqliteFile) recordsOf(statement string) string {
	f.t.Helper()
	head := f.answer(`SELECT max(seq) FROM gencache_log`)
	f.Exec(f.t, statement)
	return f.answer(`SELECT group_concat(scope || char(10), '') FROM (SELECT scope FROM gencache_log WHERE seq > ? ORDER BY seq)`, head)
}
