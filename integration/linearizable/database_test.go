package linearizable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/integration/servers"
	"github.com/gencache/gencache/rediscache"
	"github.com/gencache/gencache/sqllog"
)

// row is the model of one row of a database. Unlike a cache it forgets nothing, and every read counts, whether it hit
// or loaded. So a history that it accepts is one that the database could have given by itself.
var row = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		s := input.(step)
		return s.kind == write || state == s.value, s.value
	},
}

// An application is a process that caches the rows of one table, with sqllog's default settings. It never calls Sync.
type application struct {
	t     *testing.T
	d     *databases.Database
	db    *sql.DB // tracked
	store *gencache.Store
	cache *gencache.Cache[int64]
}

func startApplication(t *testing.T, d *databases.Database, remote gencache.Remote) *application {
	// The log keeps little, so that a process that has not looked for a while finds a gap.
	log, err := sqllog.New(d.Open(t), d.Dialect(), sqllog.Options{Tables: []sqllog.Table{{Name: "registers"}}, Retain: 20})
	require.NoError(t, err)
	require.NoError(t, log.Install(t.Context()))
	a := &application{t: t, d: d}
	a.db, err = log.Open(d.Driver(), d.DSN)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, a.db.Close()) })
	// With short timeouts a busy machine would miss, and a miss proves nothing.
	a.store, err = gencache.NewStore(gencache.Config{Log: log, MaxLag: time.Minute, RemoteTimeout: time.Minute})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, a.store.Close()) })
	a.cache, err = gencache.New(a.store, "registers", gencache.Options[int64]{Remote: remote})
	require.NoError(t, err)
	return a
}

func (a *application) read(r *recorder, id int) {
	called := r.now()
	v, err := a.cache.Fetch(a.t.Context(), gencache.NewKey(id), func(ctx context.Context) (v int64, err error) {
		err = a.db.QueryRowContext(ctx, a.d.Rebind(`SELECT v FROM registers WHERE id = ?`), id).Scan(&v)
		runtime.Gosched() // between the query and the store
		return v, err
	})
	if assert.NoError(a.t, err) {
		r.add(called, step{read, v})
	}
}

// write gives the row a value that it has never had, in a statement or in a transaction.
func (a *application) write(r *recorder, id int, db *sql.DB) {
	called := r.now()
	update := fmt.Sprintf(`UPDATE registers SET v = %d WHERE id = %d`, called, id)
	if rand.IntN(2) == 0 {
		_, err := db.Exec(update)
		assert.NoError(a.t, err)
	} else if tx, err := db.Begin(); assert.NoError(a.t, err) {
		_, err = tx.Exec(update)
		time.Sleep(rand.N(2 * time.Millisecond)) // so that the other row's commits overtake this one
		assert.NoError(a.t, errors.Join(err, tx.Commit()))
	}
	r.add(called, step{write, called})
}

func (a *application) stats() gencache.CacheStats { return a.store.Stats().Caches["registers"] }

func TestReadsOfADatabaseAreLinearizableWithoutSync(t *testing.T) {
	const rounds, calls = 6, 50
	databases.Each(t, func(t *testing.T, d *databases.Database) {
		t.Parallel()
		d.Exec(t, `CREATE TABLE registers (id integer PRIMARY KEY, v bigint NOT NULL)`, `INSERT INTO registers VALUES (0, 0), (1, 0)`)
		client := redis.NewClient(&redis.Options{Addr: servers.Start(t, servers.Redis).Addr})
		t.Cleanup(func() { assert.NoError(t, client.Close()) })
		remote := rediscache.NewRemote(client, rediscache.Options{})
		busy := []*application{startApplication(t, d, nil), startApplication(t, d, remote), startApplication(t, d, remote)}
		idle := startApplication(t, d, remote)

		var histories [2]recorder // of each row
		readAll := func(a *application) {
			for id := range histories {
				a.read(&histories[id], id)
			}
		}
		for round := range rounds {
			if round%3 == 0 {
				readAll(idle)
			}
			var all sync.WaitGroup
			for g := range 2 * len(busy) {
				all.Go(func() {
					a := busy[g%len(busy)]
					for range calls {
						switch id, n := rand.IntN(len(histories)), rand.IntN(20); n {
						case 0:
							a.write(&histories[id], id, d.DB) // no process knows of this pool
						case 1:
							a.write(&histories[id], id, a.db)
						default:
							a.read(&histories[id], id)
						}
					}
				})
			}
			all.Wait()
		}
		readAll(idle)

		// A process that has long been idle has only its background checks behind it, and this write follows them.
		time.Sleep(2500 * time.Millisecond)
		idle.write(&histories[0], 0, d.DB)
		for _, a := range append(busy, idle) {
			readAll(a)
		}

		// The remote serves a value once its last change is numbered, and the next write still outdates it.
		deadline := time.Now().Add(time.Minute)
		for before := idle.stats().RemoteHits; idle.stats().RemoteHits == before; {
			require.True(t, time.Now().Before(deadline), "nothing came from the remote")
			idle.write(&histories[0], 0, d.DB)
			readAll(busy[0])
			time.Sleep(500 * time.Millisecond)
			readAll(busy[1]) // this may learn of the write only during its load, which it then does not store
			readAll(busy[1])
			time.Sleep(50 * time.Millisecond)
			readAll(idle)
		}
		idle.write(&histories[0], 0, d.DB)
		readAll(idle)

		for id := range histories {
			assert.True(t, porcupine.CheckOperations(row, histories[id].ops), "row %d: %v", id, histories[id].ops)
		}
		for _, a := range busy {
			assert.Greater(t, a.stats().Hits, uint64(rounds), "a history of misses proves nothing")
		}
	})
}

func TestTheModelOfARowRefusesAnOldValue(t *testing.T) {
	var r recorder
	for _, s := range []step{{write, 1}, {read, 1}, {write, 2}} {
		r.add(r.now(), s)
	}
	assert.True(t, porcupine.CheckOperations(row, r.ops))
	r.add(r.now(), step{read, 1})
	assert.False(t, porcupine.CheckOperations(row, r.ops))
}
