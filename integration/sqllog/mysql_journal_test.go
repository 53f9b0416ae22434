package sqllog_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/sqllog"
)

// mysqlFloor is the expression for the id below which checks do not scan the outbox.
const mysqlFloor = `(SELECT CONCAT('#', LPAD(SUBSTRING_INDEX(unnumbered, ' ', 1), 20, '0')) FROM gencache_log ORDER BY id DESC LIMIT 1)`

func TestMySQLACheckIsOneStatementThatWritesNothing(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		numberer := installAndRead(t, d, users)
		pool := mysqlSession(t, d)
		log, err := sqllog.New(pool, sqllog.MySQL, watch(users))
		require.NoError(t, err)
		r := &mysqlReader{t: t, journal: logparts.Of(log).Journal, seen: map[string]bool{}}
		r.compared()
		mysqlExec(t, pool, `SET SESSION TRANSACTION READ ONLY`)
		statements := func() (n int) {
			var name string
			require.NoError(t, pool.QueryRow(`SHOW SESSION STATUS LIKE 'Questions'`).Scan(&name, &n))
			return n
		}
		r.changes() // this prepares the statement

		before := statements()
		require.Empty(t, r.touched())
		d.Exec(t, `DELETE FROM users WHERE id = 1`)
		require.Equal(t, []string{"sql:users", "sql:users/id=1"}, r.touched())
		d.Exec(t, `DELETE FROM users WHERE id = 2`)
		numberer.number()
		require.Equal(t, []string{"sql:users", "sql:users/id=2"}, r.touched())
		require.Empty(t, r.seen, "a change did not keep its line when it was numbered")
		require.Equal(t, 3, statements()-before-1)
	})
}

func TestMySQLChecksDoNotScanTheRowsThatASnapshotKeeps(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, entries)
		d.Exec(t, `INSERT INTO entries SELECT n, 7, 'new' FROM `+series(900))
		backup := begin(t, d.DB, `SELECT count(*) FROM entries`)
		r.number()
		var kept, scanned int
		require.NoError(t, backup.QueryRow(`SELECT count(*), COALESCE(SUM(id >= ?), 0) FROM gencache_outbox`,
			mysqlValue(t, d.DB, `SELECT `+mysqlFloor)).Scan(&kept, &scanned))
		require.GreaterOrEqual(t, kept, 900)
		require.Zero(t, scanned)
	})
}

func TestMySQLChecksPassALongTransactionAndSeeAllOfItWhenItCommits(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users, entries)
		long := begin(t, d.DB, `DELETE FROM entries WHERE id = 10`)
		undone := begin(t, d.DB, `INSERT INTO entries VALUES (30, 3, '')`)
		for round, statement := range []string{`DELETE FROM entries WHERE id = 11`, `DELETE FROM entries WHERE id = 20`} {
			_, err := long.Exec(statement)
			require.NoError(t, err)
			d.Exec(t, fmt.Sprintf(`INSERT INTO users VALUES (%d, '', 0)`, 5+round), advanceCounter)
			r.number()
			require.Equal(t, []string{"sql:users", fmt.Sprint("sql:users/id=", 5+round)}, r.touched())
		}
		var scanned int
		require.NoError(t, long.QueryRow(`SELECT count(*) FROM gencache_outbox WHERE id >= ?`, mysqlValue(t, d.DB, `SELECT `+mysqlFloor)).Scan(&scanned))
		require.Zero(t, scanned)

		require.NoError(t, undone.Rollback())
		require.NoError(t, long.Commit())
		require.Equal(t, []string{
			"sql:entries", "sql:entries/id=10", "sql:entries/id=11", "sql:entries/id=20", "sql:entries/user_id=1", "sql:entries/user_id=2",
		}, r.touched())
		r.number()
		require.Empty(t, r.touched())
		require.Empty(t, r.seen)
		require.Equal(t, "0", mysqlValue(t, d.DB, `SELECT count(*) FROM gencache_outbox`))
	})
}

func TestMySQLAChangeThatWaitsBeforeItsInsertIsNotPassedOver(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users)
		lock := begin(t, d.DB, `SELECT * FROM gencache_outbox FOR UPDATE`) // the trigger takes its id, and waits for this
		var writer sync.WaitGroup
		writer.Go(func() {
			_, err := d.DB.Exec(`DELETE FROM users WHERE id = 1`)
			assert.NoError(t, err)
		})
		require.Eventually(t, func() bool {
			return mysqlValue(t, d.DB, `SELECT count(*) FROM information_schema.processlist
				WHERE db = DATABASE() AND info LIKE 'INSERT INTO gencache_outbox%' AND state LIKE 'update'`) == "1"
		}, patience, 5*time.Millisecond)
		d.Exec(t, advanceCounter)
		r.number()
		require.Empty(t, r.touched())

		require.NoError(t, lock.Rollback())
		writer.Wait()
		require.Equal(t, []string{"sql:users", "sql:users/id=1"}, r.touched())
		r.number()
		require.Equal(t, "0", mysqlValue(t, d.DB, `SELECT count(*) FROM gencache_outbox`))
	})
}

func TestMySQLEachCommitIsSeenAtOnceAndNumberedOnceUnderLoad(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		const writers, commits = 4, 40
		d.Exec(t, `CREATE TABLE events (id integer PRIMARY KEY)`)
		var readers []*mysqlReader
		for range writers + 1 {
			readers = append(readers, installAndRead(t, d, sqllog.Table{Name: "events"}))
		}
		var wg sync.WaitGroup
		for w, r := range readers[:writers] {
			wg.Go(func() {
				for n := range commits {
					id := 2 * (w*commits + n)
					tx := begin(t, d.DB, fmt.Sprintf(`INSERT INTO events VALUES (%d)`, id), fmt.Sprintf(`DO BENCHMARK(%d, UUID_SHORT())`, n%3*3000))
					r.number() // so that each window is made while transactions are open
					_, err := tx.Exec(fmt.Sprintf(`INSERT INTO events VALUES (%d)`, id+1))
					assert.NoError(t, err)
					assert.NoError(t, tx.Commit())
					assert.Subset(t, r.touched(), []string{fmt.Sprint("sql:events/id=", id), fmt.Sprint("sql:events/id=", id+1)})
				}
			})
		}
		wg.Wait()
		last := readers[writers]
		epoch := last.at.Epoch
		last.number()
		require.Len(t, last.changes(), 2*writers*commits)
		require.Equal(t, epoch, last.at.Epoch)
		for _, r := range readers {
			r.changes()
			require.Empty(t, r.seen)
		}
	})
}

func TestMySQLRowsThatADeadProcessLeftInTheOutboxCountOnce(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		r := installAndRead(t, d)
		const row = `INSERT INTO gencache_outbox VALUES ('00000000-0000-0000-0000-000000000001', FALSE, 'once')`
		d.Exec(t, row)
		r.number()
		d.Exec(t, row, `INSERT INTO gencache_outbox VALUES (UUID(), FALSE, 'next')`)
		require.Len(t, r.changes(), 2)
		require.Empty(t, r.changes())
		r.number()
		require.Empty(t, r.changes())
		require.Empty(t, r.seen)
	})
}

func TestMySQLABacklogIsNumberedInStepsAndKeepsItsChanges(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users)
		d.Exec(t, `INSERT INTO gencache_outbox
			SELECT CONCAT('#', LPAD(UUID_SHORT(), 20, '0'), LPAD(1, 15, '0')), TRUE, CONCAT('sql:users 0 id=', n) FROM `+series(12_000))
		c, err := r.journal.Check(t.Context(), r.at, r.cursor)
		require.NoError(t, err)
		require.True(t, c.Incomplete)
		r.number()
		require.Len(t, r.touched(), 1+12_000)
		require.Equal(t, "0", mysqlValue(t, d.DB, `SELECT count(*) FROM gencache_outbox`))
	})
}

func TestMySQLAChangeThatVanishesUnnumberedEndsTheEpoch(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users)
		d.Exec(t, `DELETE FROM users`)
		require.NotEmpty(t, r.touched())
		d.Exec(t, `DELETE FROM gencache_outbox`) // as a restore of the moment before would
		require.Equal(t, []string{touch.Everything}, r.touched())
	})
}

func TestMySQLTheFingerprintSeesATriggerWhoseDropHadToWait(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users)
		name := mysqlValue(t, d.DB, `SELECT MIN(trigger_name) FROM information_schema.triggers WHERE trigger_schema = DATABASE()`)
		writing := begin(t, d.DB, `UPDATE users SET seen = 1 WHERE id = 9`)
		var migration sync.WaitGroup
		migration.Go(func() {
			_, err := d.DB.Exec(`DROP TRIGGER ` + name)
			assert.NoError(t, err)
		})
		require.Eventually(t, func() bool {
			return mysqlValue(t, d.DB, `SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'`) == "1"
		}, patience, 5*time.Millisecond)
		require.Empty(t, r.compared())
		require.NoError(t, writing.Commit())
		migration.Wait()
		require.Equal(t, []string{"sql:"}, r.compared())
	})
}

func TestMySQLTheFingerprintSeesWhatFiresNoTrigger(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE VIEW chosen AS SELECT 1 AS n`, `CREATE FUNCTION answer() RETURNS integer DETERMINISTIC RETURN 1`,
			`CREATE TABLE scratch (n integer) ENGINE = MEMORY`)
		admin := d.Admin(t)
		role := d.Name + "_role"
		mysqlExec(t, admin, `CREATE ROLE `+role, `GRANT `+role+` TO `+d.Name, `GRANT SELECT ON entries TO `+d.Name)
		t.Cleanup(func() { _, _ = admin.Exec(`DROP ROLE ` + role) })
		r := installAndRead(t, d, users, entries)
		for _, step := range []struct{ statements, touched string }{
			{`TRUNCATE entries`, `sql:entries/*`},
			{`CREATE OR REPLACE VIEW chosen AS SELECT 2 AS n`, `sql:`},
			{`DROP FUNCTION answer; CREATE FUNCTION answer() RETURNS integer DETERMINISTIC RETURN 2`, `sql:`},
			{`REVOKE SELECT ON entries FROM ` + d.Name, `sql:`},
			{`REVOKE EVENT ON ` + d.Name + `.* FROM ` + d.Name, `sql:`},
			{`REVOKE ` + role + ` FROM ` + d.Name, `sql:`},
			{`CREATE TRIGGER audit AFTER DELETE ON users FOR EACH ROW DELETE FROM notes`, `sql:`},
			{`ANALYZE TABLE entries`, ``},
			{`CREATE TABLE later (n integer); TRUNCATE notes; TRUNCATE scratch; OPTIMIZE TABLE notes`, ``},
			{`ALTER TABLE notes ADD n integer; GRANT SELECT ON notes TO ` + d.Name + `; DROP TABLE later`, ``},
			{`CREATE TRIGGER audit2 AFTER DELETE ON notes FOR EACH ROW DELETE FROM users`, ``},
		} {
			mysqlExec(t, admin, strings.Split(step.statements, "; ")...)
			assert.Equal(t, step.touched, strings.Join(r.compared(), " "), step.statements)
		}
	})
}
