package sqllog_test

import (
	"context"
	"database/sql"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqllog"
)

func TestSQLiteChecksWhileAnotherProgramHoldsTheWriteLock(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		ann := p.bodiesOf(1).is("one two")
		bob := p.bodiesOf(2).is("three four")
		f.Exec(t, `UPDATE notes SET body = 'first' WHERE id = 1`)
		tx := begin(t, f.DB, `UPDATE notes SET body = 'open' WHERE id = 3`)
		p.sync()
		ann.is("first two")
		bob.hits()
		require.NoError(t, tx.Commit())
		bob.is("open four")
	})
}

// A transaction that has read fails at its first write, whatever its timeout, if another connection wrote in between.
func TestSQLiteLogWritesNothingUnderATransactionThatHasRead(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		other := f.start("notes")
		tagged := other.loader("tagged", func(ctx context.Context) (string, error) {
			gencache.DependOn(ctx, "tag")
			return "value", nil
		}).is("value")
		ann := p.bodiesOf(1).is("one two")

		tx := begin(t, p.app, `SELECT count(*) FROM notes`)
		require.NoError(t, p.store.Touch(t.Context(), "tag"))
		require.NoError(t, p.cache.Set(t.Context(), gencache.NewKey("set"), "value"))
		require.NoError(t, p.cache.Delete(t.Context(), gencache.NewKey("deleted")))
		p.sync()
		ann.hits()
		time.Sleep(300 * time.Millisecond) // for a write in the background to show itself
		_, err := tx.Exec(`UPDATE notes SET seen = 1`)
		require.NoError(t, err)
		require.NoError(t, tx.Commit())

		require.Eventually(t, func() bool { return other.store.Sync(t.Context()) == nil && tagged.fetch().loaded }, patience, 10*time.Millisecond)
	})
}

func TestSQLiteSchemaChangeHoldsUnderATransactionThatHasRead(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		f.Exec(t, `CREATE TABLE scratch (n integer)`, `CREATE VIEW picked AS SELECT body FROM notes WHERE id = 1`)
		p.settle()
		picked := p.query(`SELECT body FROM picked`).is("one")

		// The transaction is open before any check can see the change, and reads after it.
		tx := begin(t, p.app)
		f.Exec(t, `DROP VIEW picked; CREATE VIEW picked AS SELECT body FROM notes WHERE id = 2`)
		_, err := tx.Exec(`SELECT count(*) FROM notes`)
		require.NoError(t, err)
		p.sync()
		require.Equal(t, "two", picked.fetch().value)
		time.Sleep(300 * time.Millisecond) // for a write in the background to show itself
		_, err = tx.Exec(`INSERT INTO scratch VALUES (1)`)
		require.NoError(t, err)
		require.NoError(t, tx.Commit())
		p.sync()
		picked.is("two")
	})
}

func TestSQLiteTouchesFailNoTransactionOfASingleWriter(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		for range 200 {
			tx := begin(t, p.app, `SELECT count(*) FROM notes`)
			require.NoError(t, p.store.Touch(t.Context(), "tag"))
			_, err := tx.Exec(`UPDATE notes SET seen = seen + 1 WHERE id = 1`)
			require.NoError(t, err)
			require.NoError(t, tx.Commit())
		}
	})
}

func TestSQLiteTouchWaitsForAnOpenTransactionForMaxLagAtMost(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		log := f.startNotes().log
		store, err := gencache.NewStore(gencache.Config{Log: log, MaxLag: 200 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer store.Close()
		begin(t, f.tracked(log, f.DSN), `SELECT count(*) FROM notes`)
		require.NoError(t, store.Touch(t.Context(), "tag"))
		require.Eventually(t, func() bool {
			return f.answer(`SELECT count(*) FROM gencache_log WHERE scope = CAST('tag' AS BLOB)`) != "0"
		}, patience, 10*time.Millisecond)
	})
}

func TestSQLiteInMemoryIsRefusedWithAdvice(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		for _, dsn := range []string{":memory:", "file::memory:?cache=shared", "file:" + t.Name() + "?mode=memory&cache=shared", ""} {
			db := f.pool(dsn)
			log, err := sqllog.New(db, sqllog.SQLite, sqllog.Options{})
			require.NoError(t, err)
			require.ErrorContains(t, log.Install(t.Context()), "put it in a file", dsn)
			require.ErrorContains(t, log.Check(t.Context()), "put it in a file", dsn)
		}
	})
}

func TestSQLiteCachesNothingFromACopyOfTheFile(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		f.Exec(t, `VACUUM INTO '`+f.Name+`-tenant'`)
		tenant := f.tracked(p.log, f.Name+"-tenant")
		r := p.loader("the tenant's note", func(ctx context.Context) (string, error) {
			return p.rowsOf(ctx, tenant, `SELECT body FROM notes WHERE id = 1`)
		})
		require.Equal(t, "one", r.fetch().value)
		_, err := f.pool(f.Name + "-tenant").Exec(`UPDATE notes SET body = 'own' WHERE id = 1`)
		require.NoError(t, err)
		require.Equal(t, "own", r.fetch().value)
	})
}

func TestSQLiteStoresNothingFromTheSnapshotThatOpenRowsHold(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		p.bodiesOf(2).is("three four")
		conn, err := p.app.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		r := p.loader("on the connection", func(ctx context.Context) (string, error) {
			return p.rowsOf(ctx, conn, `SELECT body FROM notes WHERE id = 1`)
		})
		whileReading(t, conn, func() {
			p.write(`UPDATE notes SET body = 'new' WHERE id = 1`)
			require.Equal(t, "one", r.fetch().value)
		})
		r.is("new")
	})
}

func whileReading(t *testing.T, conn *sql.Conn, do func()) {
	rows, err := conn.QueryContext(t.Context(), `SELECT id FROM notes`)
	require.NoError(t, err)
	defer rows.Close()
	require.True(t, rows.Next())
	do()
	require.NoError(t, rows.Err())
}

func TestSQLiteStoresNothingThatChangesWithoutAWrite(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.Exec(t, `CREATE TABLE events (name text)`, `INSERT INTO events VALUES ('a'), ('b')`, `DELETE FROM events WHERE name = 'a'`)
		p := f.start("events")
		p.query(`SELECT name FROM events`).is("b")

		rowID := p.query(`SELECT rowid FROM events`)
		require.Equal(t, "2", rowID.fetch().value)
		f.Exec(t, `VACUUM`)
		require.Equal(t, "1", rowID.fetch().value)

		clock := p.query(`SELECT strftime('%f', ?) FROM events`, "now")
		clock.fetch()
		require.True(t, clock.fetch().loaded)
	})
}
