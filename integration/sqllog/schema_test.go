package sqllog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// These tests change data in ways that fire no trigger.

func TestTruncateOutdatesItsTableAlone(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann, all := p.titlesOf(1).is("a b"), p.query(`SELECT count(*) FROM entries`).is("3")
		names := p.query(`SELECT name FROM users ORDER BY id`).is("ann bob")
		p.write(`TRUNCATE TABLE entries`)
		ann.is("")
		all.is("0")
		names.hits()

		p.write(`INSERT INTO entries VALUES (10, 1, 'a')`)
		ann.is("a")
		d.Exec(t, `TRUNCATE TABLE entries`) // without Sync it holds within a second
		ann.becomes("")

		p.write(`INSERT INTO entries VALUES (10, 1, 'a')`)
		ann.is("a")
		_, err := p.app.Exec(`TRUNCATE TABLE entries`) // through a tracked pool it holds at once
		require.NoError(t, err)
		ann.is("")
		p.settle()
		names.hits()
	}, pg, bouncer, mariaDB, mySQL)
}

func TestAChangeOfTheSchemaOutdatesWhatItMayHaveChanged(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		const everyone = `CREATE VIEW chosen AS SELECT name FROM users ORDER BY id`
		d.Exec(t, everyone)
		p.settle()
		chosen := p.query(`SELECT * FROM chosen`).is("ann bob")
		d.Exec(t, forEngine(d, nil, nil, []string{`DROP VIEW chosen`})...)
		d.Exec(t, forEngine(d, `CREATE OR REPLACE`, `CREATE OR REPLACE`, `CREATE`)+` VIEW chosen AS SELECT title AS name FROM entries WHERE id = 10`)
		p.sync()
		chosen.is("a")
		p.write(`UPDATE entries SET title = 'x' WHERE id = 10`) // the view reads another table now
		chosen.is("x")

		seen := p.query(`SELECT sum(seen) FROM users`).is("0")
		d.Exec(t, `ALTER TABLE users DROP COLUMN seen`, `ALTER TABLE users ADD COLUMN seen integer DEFAULT 4`)
		seen.becomes("8")

		if d.IsPostgres() {
			seen.is("8")
			d.Exec(t, `ALTER TABLE users ALTER COLUMN seen TYPE integer USING seen + 1`)
			seen.becomes("10")
			seen.is("10")
			d.Exec(t, `ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`)
			seen.becomes("")
			seen.isUntracked("row policy")
		}
	})
}

func TestATableThatIsMadeAgainIsNotCachedUntilInstall(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann := p.titlesOf(1).is("a b")
		// Tools for online migrations swap in a copy, and the triggers follow the old table.
		d.Exec(t, `CREATE TABLE copy (id integer PRIMARY KEY, user_id integer, title varchar(50))`, `INSERT INTO copy VALUES (10, 1, 'new')`)
		require.NoError(t, begin(t, d.DB, forEngine(d,
			[]string{`ALTER TABLE entries RENAME TO old`, `ALTER TABLE copy RENAME TO entries`},
			[]string{`RENAME TABLE entries TO old, copy TO entries`},
			[]string{`ALTER TABLE entries RENAME TO old`, `ALTER TABLE copy RENAME TO entries`})...).Commit())
		ann.becomes("new")
		ann.isUntracked("call Install")
		require.ErrorContains(t, p.log.Check(t.Context()), `table "entries"`)

		p.settle()
		ann.is("new")
		p.write(`UPDATE entries SET title = 'x'`)
		ann.is("x")
	})
}

func TestTriggersThatWereOffForAWhileAreNoticed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann := p.titlesOf(1).is("a b")
		var off, on []string
		for name := range strings.FieldsSeq(triggersOfEntries(t, d)) {
			off = append(off, forEngine(d, `ALTER TABLE entries DISABLE TRIGGER `, `DROP TRIGGER `, `DROP TRIGGER `)+name)
			on = append(on, `ALTER TABLE entries ENABLE ALWAYS TRIGGER `+name)
		}
		if !d.IsPostgres() {
			script, err := p.log.Script(t.Context())
			require.NoError(t, err)
			on = []string{script}
		}
		runScript(t, d, strings.Join(off, ";")+"; DELETE FROM entries WHERE id = 10;"+strings.Join(on, ";"))
		ann.becomes("b")
		require.NoError(t, p.log.Check(t.Context()))

		if d.IsPostgres() { // this leaves them off for a session in the replica role
			d.Exec(t, `ALTER TABLE entries ENABLE TRIGGER ALL`)
			require.ErrorContains(t, p.log.Check(t.Context()), "disabled")
			p.settle()
			ann.is("b")
		}
	})
}

func triggersOfEntries(t *testing.T, d *databases.Database) string {
	names, err := scanAll(d.DB.Query(forEngine(d,
		`SELECT tgname FROM pg_trigger WHERE tgrelid = 'entries'::regclass`,
		`SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE() AND event_object_table = 'entries'`,
		`SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'entries'`)))
	require.NoError(t, err)
	return names
}

func TestWritesGoOnAfterAMigrationOfColumnsThatTriggersName(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE posts (id integer PRIMARY KEY, author integer, title varchar(9), spare integer, views integer)`)
		p := start(t, d, watch(sqllog.Table{Name: "posts", By: []string{"id", "author"}, Ignore: []string{"views"}}))
		count := p.query(`SELECT count(*) FROM posts WHERE id = 1`)
		conn, err := d.DB.Conn(t.Context()) // a connection keeps its plans for the triggers
		require.NoError(t, err)
		defer conn.Close()
		run := func(statements ...string) {
			for _, statement := range statements {
				_, err := conn.ExecContext(t.Context(), statement)
				require.NoError(t, err, statement)
			}
			p.sync()
		}
		for _, migration := range []string{
			`SELECT 1`,
			`ALTER TABLE posts DROP COLUMN spare`,
			forEngine(d, `ALTER TABLE posts ALTER COLUMN id TYPE bigint`, `ALTER TABLE posts MODIFY id bigint`, `SELECT 1`),
			`ALTER TABLE posts RENAME COLUMN author TO author_id`,
			`ALTER TABLE posts DROP COLUMN views`,
		} {
			run(migration)
			require.Equal(t, "0", count.fetch().value, migration)
			run(`INSERT INTO posts (id) VALUES (2)`, `UPDATE posts SET id = 1, title = 'x'`)
			require.Equal(t, "1", count.fetch().value, migration)
			run(`DELETE FROM posts`)
		}
		next := start(t, d, watch(sqllog.Table{Name: "posts", By: []string{"author_id"}}))
		require.NoError(t, next.log.Prune(t.Context()))
	})
}

func TestDroppedAndExchangedPartitionsAreNoticed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, forEngine(d, []string{
			`CREATE TABLE events (day integer) PARTITION BY LIST (day)`,
			`CREATE TABLE p1 PARTITION OF events FOR VALUES IN (1)`, `CREATE TABLE p2 PARTITION OF events FOR VALUES IN (2)`,
		}, []string{
			`CREATE TABLE events (day integer) PARTITION BY LIST (day) (PARTITION p1 VALUES IN (1), PARTITION p2 VALUES IN (2))`,
			`CREATE TABLE empty_day (day integer)`,
		}, nil)...)
		p := start(t, d, watch(sqllog.Table{Name: "events", By: []string{"day"}}))
		days := p.query(`SELECT day FROM events WHERE day IN (1, 2) ORDER BY day`).is("")
		p.write(`INSERT INTO events VALUES (1), (2)`)
		days.is("1 2")
		d.Exec(t, forEngine(d, `DROP TABLE p1`, `ALTER TABLE events DROP PARTITION p1`, ``))
		days.becomes("2")
		if d.IsMySQL() {
			days.is("2")
			d.Exec(t, `ALTER TABLE events EXCHANGE PARTITION p2 WITH TABLE empty_day`)
			days.becomes("")
		}
	}, pg, mariaDB, mySQL)
}

func TestRoutineMaintenanceOutdatesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann := p.titlesOf(1).is("a b")
		d.Exec(t, forEngine(d, []string{`VACUUM (FREEZE, ANALYZE)`, `REINDEX TABLE entries`}, []string{`ANALYZE TABLE entries`},
			[]string{`PRAGMA wal_checkpoint`})...)
		d.Exec(t, `CREATE TEMPORARY TABLE scratch (n integer)`)
		p.settle()
		ann.hits()
	})
}

func TestWorkOnUnwatchedTablesOutdatesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann := p.titlesOf(1).is("a b")
		for _, statement := range []string{
			`CREATE TABLE scratch (n integer)`,
			forEngine(d, `TRUNCATE notes`, `TRUNCATE notes`, `DELETE FROM notes`),
			forEngine(d, `VACUUM FULL notes`, `OPTIMIZE TABLE notes`, `VACUUM`),
			`DROP TABLE scratch`,
		} {
			p.write(statement)
			ann.hits()
		}
	})
}

func TestAProcessSeesTheSchemaChangeWhicheverOthersStop(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		var fleet []*process
		for range 3 {
			fleet = append(fleet, start(t, d, watch(users, entries)))
		}
		last := fleet[2]
		for i, p := range fleet[:2] {
			d.Exec(t, fmt.Sprintf(`CREATE OR REPLACE VIEW answer AS SELECT %d AS n`, i))
			last.settle()
			answer := last.query(`SELECT n FROM answer`).is(fmt.Sprint(i))
			require.NoError(t, p.store.Close())
			d.Exec(t, `CREATE OR REPLACE VIEW answer AS SELECT 42 AS n`)
			answer.becomes("42")
		}
	}, pg, mariaDB)
}
