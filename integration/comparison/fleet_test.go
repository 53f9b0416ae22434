package comparison

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/integration/servers"
	"github.com/gencache/gencache/memcached"
	"github.com/gencache/gencache/rediscache"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the writes; 0 takes a new seed")
	rounds = flag.Int("rounds", 1, "how often each kind of write is made")
)

// A fleet is the processes of one application, and a writer that none of them knows of.
type fleet struct {
	*writer
	processes []*process
	logger    *slog.Logger
}

// newFleet fills a database with sample rows. It starts no process.
func newFleet(t *testing.T, db *databases.Database) *fleet {
	t.Helper()
	chosen := *seed
	if chosen == 0 {
		chosen = rand.Uint64()
	}
	t.Log("seed", chosen)
	f := &fleet{
		writer: &writer{db: db, random: rand.New(rand.NewPCG(chosen, 0)), open: map[int]*sql.Tx{}},
		logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	db.Exec(t, schema...)
	f.refill(t)
	t.Cleanup(func() {
		for _, tx := range f.open {
			_ = tx.Rollback() // one is open only if the test has failed
		}
		for _, p := range f.processes {
			_ = p.stop() // a test may end with its server away
		}
	})
	return f
}

func newRedis(t *testing.T) gencache.Remote {
	client := redis.NewClient(&redis.Options{Addr: servers.Start(t, servers.Redis).Addr})
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return rediscache.NewRemote(client, rediscache.Options{})
}

func newMemcached(t *testing.T) gencache.Remote {
	remote, err := memcached.New([]string{servers.Start(t, servers.Memcached).Addr}, memcached.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, remote.Close()) })
	return remote
}

// join starts a process that reads its data from readDSN.
func (f *fleet) join(t *testing.T, readDSN string, remote gencache.Remote) *process {
	t.Helper()
	p, err := settings{f.db.Engine, f.db.DSN, readDSN, remote, f.logger.With("process", len(f.processes))}.start(t.Context())
	require.NoError(t, err)
	f.processes = append(f.processes, p)
	return p
}

// replace stops a process and starts it again, with nothing in memory.
func (f *fleet) replace(t *testing.T, i int) {
	t.Helper()
	require.NoError(t, f.processes[i].stop())
	p, err := f.processes[i].start(t.Context())
	require.NoError(t, err)
	f.processes[i] = p
}

// whileReading runs change while every process loads answers, so that loads overlap its commit.
func (f *fleet) whileReading(change func()) {
	var readers sync.WaitGroup
	done := make(chan struct{})
	for _, p := range f.processes {
		readers.Go(func() {
			for {
				// A read may fail while a server is away. What it leaves in the cache is compared afterwards.
				q := questions[rand.N(len(questions))]
				_, _ = p.fetch(context.Background(), q)
				select {
				case <-done:
					return
				case <-time.After(rand.N(2 * time.Millisecond)):
				}
			}
		})
	}
	defer readers.Wait()
	defer close(done)
	change()
}

// compare asks the database every question, and then every process. They take turns to go first, and so to be the one
// that loads for a remote.
func (f *fleet) compare(ctx context.Context) error {
	truth := map[question]string{}
	for _, q := range questions {
		answer, err := q.ask(ctx, f.db.Engine, f.db.DB)
		if err != nil {
			return err
		}
		truth[q] = answer
	}
	for _, i := range rand.Perm(len(f.processes)) {
		if err := f.processes[i].compare(ctx, truth); err != nil {
			return fmt.Errorf("process %d: %w", i, err)
		}
	}
	return nil
}

// agree requires that every answer is right at once, without a Sync.
func (f *fleet) agree(t *testing.T, after string) {
	t.Helper()
	require.NoError(t, f.compare(t.Context()), "after %s", after)
}

// recover waits until every answer is right and comes from the cache. Nothing is written meanwhile, so an answer that
// a lost touch has left stale stays so, and fails the test.
func (f *fleet) recover(t *testing.T, after string) {
	t.Helper()
	loads := func() (n uint64) {
		for _, p := range f.processes {
			n += p.stats().Loads
		}
		return n
	}
	eventually(t, "recover after "+after, func() error {
		before := loads()
		if err := f.compare(t.Context()); err != nil {
			return err
		}
		if n := loads() - before; n > 0 {
			return fmt.Errorf("%d answers were loaded again", n)
		}
		return nil
	})
}

// check requires that every answer shows a write, as soon as that is promised for its kind.
func (f *fleet) check(t *testing.T, made write) {
	t.Helper()
	if made.delayed {
		for _, p := range f.processes {
			eventually(t, "sync after "+made.sql, func() error { return p.store.Sync(t.Context()) })
		}
	}
	f.agree(t, made.sql)
}

// step makes one random write among reads, and compares.
func (f *fleet) step(t *testing.T) {
	t.Helper()
	var made write
	f.whileReading(func() { made = f.next(t) })
	f.check(t, made)
	if f.random.IntN(3) == 0 {
		f.whileReading(func() { f.refill(t) })
		f.agree(t, "a refill that followed "+made.sql)
	}
}

func eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			t.Fatalf("could not %s: %v", what, err)
		}
	}
}
