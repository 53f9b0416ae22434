package sqllog_test

import (
	"database/sql"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/sqllog"
)

func onMySQL(t *testing.T, test func(*testing.T, *databases.Database)) { each(t, test, mariaDB, mySQL) }

// A mysqlReader checks a log as a store does, and numbers only when it is told to.
type mysqlReader struct {
	t       testing.TB
	log     *sqllog.Log
	journal *journal.Journal
	at      touch.Position
	cursor  string
	seen    map[string]bool // the IDs of the changes that it has seen unnumbered
}

// installAndRead installs a log on the tables, and returns a reader at its head.
func installAndRead(t testing.TB, d *databases.Database, tables ...sqllog.Table) *mysqlReader {
	t.Helper()
	log, err := sqllog.New(d.Open(t), sqllog.MySQL, watch(tables...))
	require.NoError(t, err)
	require.NoError(t, log.Install(t.Context()))
	r := &mysqlReader{t: t, log: log, journal: logparts.Of(log).Journal, seen: map[string]bool{}}
	r.changes()
	return r
}

// changes returns the changes that the reader has not seen yet.
func (r *mysqlReader) changes() (changes []touch.Change) {
	r.t.Helper()
	for {
		c, err := r.journal.Check(r.t.Context(), r.at, r.cursor)
		require.NoError(r.t, err)
		require.False(r.t, c.Incomplete, "the check had too many changes to read")
		for _, change := range c.Numbered {
			if !r.seen[change.ID] {
				changes = append(changes, change)
			}
			delete(r.seen, change.ID)
		}
		for _, change := range c.Unnumbered {
			if !r.seen[change.ID] {
				changes = append(changes, change)
			}
			r.seen[change.ID] = true
		}
		r.at = c.From
		r.at.Seq += uint64(len(c.Numbered))
		r.cursor = c.Cursor
		if r.at == c.Head {
			return changes
		}
	}
}

// touched returns the scopes of those changes in order, each once. A scope with a mask ends in that, in hexadecimal.
func (r *mysqlReader) touched() (scopes []string) {
	r.t.Helper()
	for _, change := range r.changes() {
		for _, scope := range change.Scopes {
			if scope.Columns != 0 {
				scope.Name += fmt.Sprintf(" %x", uint64(scope.Columns))
			}
			scopes = append(scopes, scope.Name)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func (r *mysqlReader) number() {
	r.t.Helper()
	require.NoError(r.t, r.journal.Number(r.t.Context()))
}

// compared returns what is touched after a comparison of the catalog.
func (r *mysqlReader) compared() []string {
	r.t.Helper()
	_, err := r.journal.Compare(r.t.Context())
	require.NoError(r.t, err)
	return r.touched()
}

// mysqlSession returns a pool whose statements all use one connection.
func mysqlSession(t testing.TB, d *databases.Database) *sql.DB {
	db := d.Open(t)
	db.SetMaxOpenConns(1)
	return db
}

func mysqlExec(t testing.TB, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

func mysqlValue(t testing.TB, db *sql.DB, query string) string {
	t.Helper()
	value, err := scanAll(db.Query(query))
	require.NoError(t, err, query)
	return value
}

// advanceCounter moves the counter from which triggers take their ids, as many writes would.
const advanceCounter = `DO BENCHMARK(20000, UUID_SHORT())`
