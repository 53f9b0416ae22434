package sqllog_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

func TestKeepsTheRulesOfALog(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		cachetest.TestLog(t, func(t *testing.T) (gencache.Log, func()) {
			log := newLog(t, d, sqllog.Options{})
			require.NoError(t, log.Install(t.Context()))
			db := d.Open(t)
			t.Cleanup(func() { require.NoError(t, log.Uninstall(context.Background())) })
			losses := 0
			return log, func() {
				statement := `DELETE FROM ` + own(d, "gencache_log")
				if losses++; losses > 2 { // only the latest touches
					statement += ` WHERE seq > 1`
				}
				_, err := db.Exec(statement)
				require.NoError(t, err)
			}
		})
	}, databases.All...)
}

func headOf(t *testing.T, log *sqllog.Log) gencache.Position {
	t.Helper()
	page, err := log.Read(t.Context(), gencache.Position{}, 0)
	require.NoError(t, err)
	return page.Head
}

// scopesAfter reads to the head, and fails at a gap.
func scopesAfter(t *testing.T, log *sqllog.Log, at gencache.Position) (scopes []gencache.Scope, head gencache.Position) {
	t.Helper()
	for {
		page, err := log.Read(t.Context(), at, 0)
		require.NoError(t, err)
		require.Equal(t, at, page.From)
		scopes = append(scopes, page.Scopes...)
		if at.Seq += uint64(len(page.Scopes)); at == page.Head {
			return scopes, at
		}
	}
}

func TestCompetingProcessesNumberEachCommitOnceAndInOneOrder(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		const processes, commits = 4, 30
		logs := make([]*sqllog.Log, processes)
		for i := range logs {
			logs[i] = newLog(t, d, sqllog.Options{})
			require.NoError(t, logs[i].Install(t.Context()))
		}
		start := headOf(t, logs[0])
		var wg sync.WaitGroup
		for i, log := range logs {
			wg.Go(func() {
				for n := range commits {
					scope := gencache.Scope(fmt.Sprint(i, "/", n))
					tx, err := d.DB.BeginTx(t.Context(), nil)
					if !assert.NoError(t, err) {
						return
					}
					assert.NoError(t, log.TouchTx(t.Context(), tx, scope))
					time.Sleep(time.Duration(n%3) * time.Millisecond) // so that commits overtake each other
					assert.NoError(t, tx.Commit())
					page, err := log.Read(t.Context(), start, 0)
					assert.NoError(t, err)
					assert.Contains(t, page.Scopes, scope)
				}
			})
		}
		wg.Wait()
		first, _ := scopesAfter(t, logs[0], start)
		last, _ := scopesAfter(t, logs[processes-1], start)
		require.Len(t, first, processes*commits)
		require.Equal(t, first, last)
	})
}

func TestOldTouchesAreTrimmed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		log := newLog(t, d, sqllog.Options{Retain: 100})
		require.NoError(t, log.Install(t.Context()))
		for range 20 {
			_, err := log.Append(t.Context(), make([]gencache.Scope, 50))
			require.NoError(t, err)
		}
		var page gencache.Page
		require.Eventually(t, func() bool {
			page, _ = log.Read(t.Context(), gencache.Position{}, 0)
			return page.From.Seq >= 700
		}, patience, 20*time.Millisecond)
		require.GreaterOrEqual(t, len(page.Scopes), 100)
		require.EqualValues(t, 1000, page.Head.Seq)
	})
}

func TestANewcomerLearnsOfARestoreWhoseTouchWasTrimmed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		log := newLog(t, d, sqllog.Options{Retain: 10})
		require.NoError(t, log.Install(t.Context()))
		d.Exec(t, `DELETE FROM `+own(d, "gencache_log"))
		for range 6 {
			_, err := log.Append(t.Context(), make([]gencache.Scope, 50))
			require.NoError(t, err)
		}
		var page gencache.Page
		require.Eventually(t, func() bool {
			page, _ = log.Read(t.Context(), gencache.Position{}, 0)
			return page.From.Seq > 0
		}, patience, 20*time.Millisecond)
		require.EqualValues(t, "gencache:all", page.Scopes[0])
		require.Equal(t, page.Head.Seq, page.From.Seq+uint64(len(page.Scopes)))
	})
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		log := newLog(t, d, sqllog.Options{})
		require.NoError(t, log.Install(t.Context()))
		start := headOf(t, log)
		batch := make([]gencache.Scope, 40)
		for i := range batch {
			batch[i] = gencache.Scope(strings.Repeat("x", 20_000))
		}
		for range 6 {
			_, err := log.Append(t.Context(), batch)
			require.NoError(t, err)
		}
		page, err := log.Read(t.Context(), start, 0)
		require.NoError(t, err)
		require.Less(t, len(page.Scopes), 200)
		all, _ := scopesAfter(t, log, start)
		require.Len(t, all, 240)
	}, pg, mariaDB, sqlite)
}

func TestABacklogIsNumberedInBoundedStepsAndLosesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		first := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
		tx := begin(t, d.DB)
		outbox := own(d, forEngine(d, "gencache_changes", "gencache_outbox", ""))
		backlog := `INSERT INTO gencache_outbox SELECT UUID(), FALSE, n FROM ` + series(21_000)
		if d.IsPostgres() {
			backlog = `INSERT INTO ` + outbox + ` (record) SELECT 'x' || encode(n::text::bytea, 'hex') FROM ` + series(21_000)
		}
		for _, statement := range []string{backlog, `UPDATE users SET name = 'amy' WHERE id = 1`} {
			_, err := tx.Exec(statement)
			require.NoError(t, err)
		}
		require.NoError(t, tx.Commit())
		require.Equal(t, "amy", first.fetch().value)
		require.Eventually(t, func() bool {
			left, _ := scanAll(d.DB.Query(`SELECT count(*) FROM ` + outbox))
			return left == "0"
		}, patience, 20*time.Millisecond)
	}, pg, mariaDB, mySQL)
}

func TestWorksUnderAStricterDefaultIsolation(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `ALTER DATABASE `+d.Name+` SET default_transaction_isolation = 'serializable'`)
		p := startReader(t, d)
		name := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
		p.write(`UPDATE users SET name = 'amy'`)
		name.is("amy")
	}, pg)
}

func TestWorksInAPublicationOfAllTables(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		_, err := d.Admin(t).Exec(`CREATE PUBLICATION everything FOR ALL TABLES`)
		require.NoError(t, err)
		p := startReader(t, d)
		name := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
		p.write(`UPDATE users SET name = 'amy'`)
		name.is("amy")
	}, pg)
}

func TestAFollowerOfABusyDatabaseAsksOncePerPoll(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		o := watch(users)
		o.Poll = 100 * time.Millisecond
		log := newLog(t, d, o)
		require.NoError(t, log.Install(t.Context()))
		began, at := time.Now(), headOf(t, log)
		for range 5 {
			d.Exec(t, `UPDATE users SET seen = seen + 1`)
			page, err := log.Read(t.Context(), at, patience)
			require.NoError(t, err)
			require.NotEmpty(t, page.Scopes)
			at = page.Head
		}
		require.GreaterOrEqual(t, time.Since(began), 5*o.Poll)
	}, sqlite)
}
