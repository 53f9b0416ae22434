package sqllog_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// versioned returns a read that no touch outdates, because its key has a record's version and its query is not tracked.
func (p *process) versioned(text string) *read {
	r := p.loader("versioned "+text, func(ctx context.Context) (string, error) { return p.rowsOf(ctx, p.d.DB, text) })
	r.key = gencache.RecordKey("record", p.keys).Version(7)
	return r
}

// reconnect returns when the pools have replaced the connections that a dead server left in them.
func (p *process) reconnect() {
	p.t.Helper()
	p.app.SetMaxIdleConns(0)
	p.d.DB.SetMaxIdleConns(0)
	require.Eventually(p.t, func() bool { return p.store.Sync(p.t.Context()) == nil }, patience, 20*time.Millisecond)
}

func TestARestoreOutdatesEverything(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		restore := d.Backup(t)
		for _, name := range []string{"amy", "ada"} { // the second time, the log comes back with an epoch that has ended
			p.write(`UPDATE users SET name = '` + name + `' WHERE id = 1`)
			const query = `SELECT name FROM users WHERE id = 1`
			tracked, versioned := p.query(query).is(name), p.versioned(query).is(name)
			restore()
			p.reconnect()
			tracked.becomes("ann")
			versioned.becomes("ann")
			require.NoError(t, p.log.Check(t.Context()))
			p.sync()
			tracked.is("ann")
		}
	})
}

func TestARestoreFromBeforeTheLogOutdatesEverything(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		restore := d.Backup(t)
		p := start(t, d, watch(users))
		p.write(`UPDATE users SET name = 'amy' WHERE id = 1`)
		const query = `SELECT name FROM users WHERE id = 1`
		tracked, versioned := p.query(query).is("amy"), p.versioned(query).is("amy")
		restore()
		p.settle()
		tracked.becomes("ann")
		versioned.becomes("ann")
	})
}

// One server and one replica serve all steps, because they take long to start.
func TestReplicasCrashesAndFailovers(t *testing.T) {
	t.Parallel()
	for _, e := range []databases.Engine{pg, mariaDB, mySQL} {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			primary := databases.Start(t, e)
			p := startReader(t, primary.NewDatabase(t))
			replica := primary.StartReplica(t, 0)
			checkLaggingReplica(p, replica)
			checkCrash(p, primary)
			checkFailover(p, primary, replica)
		})
	}
}

func TestAPreparedTransactionIsATouchWhenItCommits(t *testing.T) {
	t.Parallel()
	p := startReader(t, databases.Start(t, pg, "-c", "max_prepared_transactions=2").NewDatabase(t))
	ann, bob := p.titlesOf(1).is("a b"), p.titlesOf(2).is("c")
	p.write(`BEGIN; DELETE FROM entries WHERE id = 10; PREPARE TRANSACTION 'later'`, `DELETE FROM entries WHERE id = 20`)
	ann.hits()
	bob.is("")
	p.write(`COMMIT PREPARED 'later'`)
	ann.is("b")
}

func checkLaggingReplica(p *process, replica *databases.Replica) {
	t, copied := p.t, p.open(replica.DSNOf(p.d))
	titlesOf := func(user int) *read {
		return p.loader("on the replica", func(ctx context.Context) (string, error) {
			return p.rowsOf(ctx, copied, titlesOf, user)
		})
	}
	replica.CatchUp(t)
	ann := titlesOf(1).is("a b")

	replica.Pause(t)
	p.write(`UPDATE entries SET title = 'x' WHERE id = 10`)
	for _, old := range []*read{ann, p.nested(ann)} {
		require.Equal(t, "a b", old.fetch().value)
		require.True(t, old.fetch().loaded, "an old value was stored")
	}
	titlesOf(2).is("c") // what the replica has not missed is cached

	replica.Resume(t)
	replica.CatchUp(t)
	ann.is("x b")

	log, err := sqllog.New(copied, dialectOf(p.d), watch(users, entries))
	require.NoError(t, err)
	require.ErrorContains(t, log.Install(t.Context()), "primary")

	replica.Kill()
	onPrimary := p.titlesOf(1).is("x b")
	p.write(`UPDATE entries SET title = 'a' WHERE id = 10`)
	onPrimary.is("a b")
	replica.Restart(t)
	if p.d.IsMySQL() {
		replica.Exec(t, "START REPLICA")
	}
}

func checkCrash(p *process, primary *databases.Server) {
	bob := p.titlesOf(2).is("c")
	p.d.Exec(p.t, `UPDATE entries SET title = 'd' WHERE id = 20`)
	primary.Restart(p.t)
	p.reconnect()
	require.Equal(p.t, "d", bob.fetch().value)
	p.settle()
	bob.is("d")
}

func checkFailover(p *process, primary *databases.Server, replica *databases.Replica) {
	t := p.t
	replica.CatchUp(t)
	replica.Disconnect(t)
	p.write(`UPDATE users SET name = 'lost' WHERE id = 1`)
	const query = `SELECT name FROM users WHERE id = 1`
	tracked, versioned := p.query(query).is("lost"), p.versioned(query).is("lost")
	primary.FailOver(t, replica)
	p.reconnect()
	require.Equal(t, "ann", tracked.fetch().value)
	require.Equal(t, "ann", versioned.fetch().value)

	p.settle()
	tracked.is("ann")
	p.write(`UPDATE users SET name = 'amy' WHERE id = 1`)
	tracked.is("amy")
}
