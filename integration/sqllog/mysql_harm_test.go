package sqllog_test

import (
	"bytes"
	"context"
	"database/sql"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/sqllog"
)

func TestMySQLWritesUnderLockTablesAreTouches(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users, entries)
		job := mysqlSession(t, d)
		for _, lock := range []string{`LOCK TABLES users WRITE`, `LOCK TABLES entries WRITE, users WRITE`} {
			for _, write := range []string{`INSERT INTO users VALUES (9, '', 0)`, `UPDATE users SET id = 8 WHERE id = 9`, `DELETE FROM users WHERE id = 8`} {
				// This leaves every cached handle on the outbox used by a query.
				d.Exec(t, `SELECT count(*) FROM gencache_outbox a, gencache_outbox b, gencache_outbox c, gencache_outbox e`)
				mysqlExec(t, job, lock, write, `UNLOCK TABLES`)
				require.Len(t, r.changes(), 1, write)
				r.number()
			}
		}
	})
}

func TestMySQLWritesGoOnWithoutTheLogsOwnObjects(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		drops := []string{`DROP TABLE gencache_outbox`, `DROP TABLE gencache_outbox, gencache_log, gencache_state, gencache_version`}
		if d.Engine == mariaDB {
			drops = append(drops, `DROP PROCEDURE gencache_write`)
		}
		p := startReader(t, d)
		writer := mysqlSession(t, d)
		for _, drop := range drops {
			p.write(`UPDATE users SET seen = 0`)
			seen := p.query(`SELECT seen FROM users WHERE id = 1`).is("0")
			d.Exec(t, drop)
			mysqlExec(t, writer, `UPDATE users SET seen = 2`, `INSERT INTO entries VALUES (30, 3, '')`, `DELETE FROM entries WHERE id = 30`)
			seen.becomes("2")
			require.ErrorContains(t, p.log.Check(t.Context()), "call Install")
			p.settle()
			seen.is("2")
		}
	})
}

// The transaction's change has no row in the outbox, so no value may be stored before it has ended.
func TestMySQLInstallWaitsForAWriteThatFoundTheOutboxGone(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		drops := []string{`DROP TABLE gencache_outbox`}
		if d.Engine == mariaDB {
			drops = append(drops, `DROP PROCEDURE gencache_write`)
		}
		createReader(t, d)
		log := installAndRead(t, d, users).log
		for _, drop := range drops {
			d.Exec(t, drop)
			tx := begin(t, d.DB, `UPDATE users SET seen = seen + 1`)
			ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
			require.Error(t, log.Install(ctx), drop)
			cancel()
			require.NoError(t, tx.Commit())
			require.NoError(t, log.Install(t.Context()))
		}
	})
}

func TestMySQLCachingGoesOnAfterACleanUpHasEmptiedEveryTable(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		for _, empty := range []string{`TRUNCATE `, `DELETE FROM `} {
			names := p.query(`SELECT name FROM users ORDER BY id`).is("ann bob")
			for table := range strings.FieldsSeq(mysqlValue(t, d.DB, `SHOW TABLES`)) {
				d.Exec(t, empty+table)
			}
			names.becomes("")
			p.write(`INSERT INTO users VALUES (1, 'ann', 0), (2, 'bob', 0)`)
			names.is("ann bob")
			require.NoError(t, newLog(t, d, watch(users)).Check(t.Context()))
		}
	})
}

// A mysqlStallingConn stops sending, as a frozen process does, once it has sent a text.
type mysqlStallingConn struct {
	net.Conn
	after   []byte
	isNext  bool
	stalled func()
	thaw    <-chan struct{}
}

func (c *mysqlStallingConn) Write(b []byte) (int, error) {
	if c.isNext {
		c.stalled()
		<-c.thaw
	}
	c.isNext = bytes.Contains(b, c.after)
	return c.Conn.Write(b)
}

// mysqlFreezes runs work on a log whose process freezes after it has sent a text, and returns when it has.
func mysqlFreezes(t *testing.T, d *databases.Database, after string, work func(*sqllog.Log)) {
	config, err := mysql.ParseDSN(d.DSN)
	require.NoError(t, err)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	stalled := sync.OnceFunc(func() { close(frozen) })
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &mysqlStallingConn{Conn: conn, after: []byte(after), stalled: stalled, thaw: thaw}, err
	}
	connector, err := mysql.NewConnector(config)
	require.NoError(t, err)
	db := sql.OpenDB(connector)
	log, err := sqllog.New(db, sqllog.MySQL, watch(users, entries))
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() { work(log) })
	t.Cleanup(func() {
		close(thaw)
		wg.Wait()
		_ = db.Close()
	})
	select {
	case <-frozen:
	case <-time.After(patience):
		t.Fatalf("the process never sent %q", after)
	}
}

func TestMySQLAProcessThatFreezesInInstallHoldsUpNobodyForLong(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		mysqlFreezes(t, d, "CREATE TRIGGER", func(log *sqllog.Log) { _ = log.Install(t.Context()) })
		d.Exec(t, `UPDATE users SET seen = 1`)
		log := newLog(t, d, watch(users, entries))
		require.Eventually(t, func() bool { return log.Install(t.Context()) == nil }, patience, time.Millisecond)
	})
}

func TestMySQLAProcessThatFreezesWhileItNumbersHoldsUpNobody(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users, entries)
		for _, after := range []string{"BENCHMARK", "INSERT INTO gencache_log"} {
			d.Exec(t, `UPDATE users SET seen = seen + 1 WHERE id = 1`, advanceCounter)
			mysqlFreezes(t, d, after, func(log *sqllog.Log) { _, _ = log.Read(t.Context(), touch.Position{}, 0) })
			mysqlExec(t, mysqlSession(t, d), `LOCK TABLES users WRITE`, `UPDATE users SET seen = seen + 1 WHERE id = 2`, `UNLOCK TABLES`)
			require.Len(t, r.changes(), 2, after)
			r.number()
			require.Empty(t, r.changes(), after)
		}
	})
}

// One server and one replica serve all steps, because they take long to start.
func TestMySQLReplicationGoesOnOrInstallRefuses(t *testing.T) {
	t.Parallel()
	for _, e := range []databases.Engine{mariaDB, mySQL} {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			primary := databases.Start(t, e)
			d := primary.NewDatabase(t)
			createReader(t, d)
			replica := primary.StartReplica(t, 0)
			copied := openPlain(t, d, replica.DSNOf(d))

			replica.Exec(t, `SET GLOBAL read_only = 0`)
			onReplica, err := sqllog.New(copied, sqllog.MySQL, watch(users))
			require.NoError(t, err)
			require.ErrorContains(t, onReplica.Install(t.Context()), "is a replica")

			primary.Exec(t, `SET GLOBAL binlog_format = 'STATEMENT'`)
			require.ErrorContains(t, newLog(t, d, watch(users)).Install(t.Context()), "binlog_format is STATEMENT")
			require.Empty(t, installed(t, d))

			primary.Exec(t, `SET GLOBAL binlog_format = 'MIXED'`)
			r := installAndRead(t, d, users, entries)
			mysqlExec(t, d.Open(t), `UPDATE users SET seen = 1`, `INSERT INTO entries SELECT n, 7, '' FROM `+series(2500))
			require.NotEmpty(t, r.changes())
			r.number()
			replica.CatchUp(t)
			const state = `SELECT CONCAT((SELECT count(*) FROM gencache_outbox), ' ', epoch, ' ', seq) FROM gencache_log ORDER BY id`
			require.Equal(t, mysqlValue(t, d.DB, state), mysqlValue(t, copied, state))
			require.Equal(t, "0", mysqlValue(t, copied, `SELECT count(*) FROM gencache_outbox`))

			if e == mySQL {
				checkDetachedXA(t, d, r)
			}
		})
	}
}

// checkDetachedXA has one connection leave a prepared transaction behind, and commit a later one first. It needs a server
// of its own, because checks on a server that has used XA no longer pass long transactions.
func checkDetachedXA(t *testing.T, d *databases.Database, r *mysqlReader) {
	r.changes()
	session := mysqlSession(t, d)
	mysqlExec(t, session, `XA START 'first'`, `DELETE FROM users WHERE id = 1`, `XA END 'first'`, `XA PREPARE 'first'`,
		`BEGIN`, `DELETE FROM users WHERE id = 2`, advanceCounter)
	r.number()
	require.Empty(t, r.touched())
	mysqlExec(t, session, `COMMIT`)
	require.Equal(t, []string{"sql:users", "sql:users/id=2"}, r.touched())
	mysqlExec(t, session, `XA COMMIT 'first'`)
	require.Equal(t, []string{"sql:users", "sql:users/id=1"}, r.touched())
}
