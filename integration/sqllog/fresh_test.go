package sqllog_test

import (
	"database/sql"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// These tests never call Sync.

func TestAReadStraightAfterACommitIsFresh(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		seen := p.query(`SELECT seen FROM users WHERE id = 1`).is("0")
		for n := 1; n <= 20; n++ {
			db := []*sql.DB{p.app, d.DB}[n%2]
			_, err := db.Exec(`UPDATE users SET seen = seen + 1 WHERE id = 1`)
			require.NoError(t, err)
			seen.is(strconv.Itoa(n))
		}
	}, databases.All...)
}

func TestAJobThatWritesBackWhatItReadLosesNoUpdate(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		for i, poll := range []time.Duration{0, time.Minute} { // a process's own writes hold at once in either case
			o := watch(users)
			o.Poll = poll
			p := start(t, d, o)
			seen := p.query(`SELECT seen FROM users WHERE id = 1`).is(strconv.Itoa(20 * i))
			for range 20 {
				_, err := p.app.Exec(`UPDATE users SET seen = 1 + ` + seen.fetch().value + ` WHERE id = 1`)
				require.NoError(t, err)
			}
			seen.is(strconv.Itoa(20 * (i + 1)))
		}
	})
}

func TestPollBoundsHowOldAValueIsAndSparesChecks(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		o := watch(users)
		o.Poll = 200 * time.Millisecond
		p, statements := startCounted(t, d, o)
		seen := p.query(`SELECT seen FROM users WHERE id = 1`).is("0")
		began, before := time.Now(), statements.Load()
		for range 500 {
			seen.hits()
		}
		require.Less(t, statements.Load()-before, 20+4*int64(time.Since(began)/o.Poll))

		for _, n := range []string{"1", "2", "3"} {
			d.Exec(t, `UPDATE users SET seen = `+n)
			time.Sleep(o.Poll)
			seen.is(n)
		}
	})
}

// wrapped hides the log's checks from a store, as a program's own decorator does.
type wrapped struct{ gencache.Log }

func TestAWrapperThatHidesTheLogKeepsTrackedValuesOut(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		log := newLog(t, d, watch(users, entries))
		require.NoError(t, log.Install(t.Context()))
		followWith(t, d, log, gencache.Config{Log: wrapped{log}}).titlesOf(1).isUntracked("embed the *sqllog.Log")

		type embedding struct{ *sqllog.Log }
		ann := followWith(t, d, log, gencache.Config{Log: embedding{log}}).titlesOf(1).is("a b")
		d.Exec(t, `DELETE FROM entries WHERE id = 10`)
		ann.is("b")
	})
}
