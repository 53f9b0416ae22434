package rediscache_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/servers"
	"github.com/gencache/gencache/internal/servers/drill"
	"github.com/gencache/gencache/rediscache"
)

// Throughout each of these tests, package drill checks that no read fails, is wrong, or is stale for over MaxLag.

func join(d *drill.Drill, c redis.UniversalClient) *drill.Process {
	return d.Join(newLog(c), newRemote(c))
}

// A pair is two warm processes on one server. The network of b can be cut.
type pair struct {
	*drill.Drill
	server *servers.Server
	admin  *redis.Client
	a, b   *drill.Process
	linkB  *servers.Proxy
}

func startPair(t *testing.T, p servers.Program, args ...string) *pair {
	d := &pair{Drill: drill.New(t), server: servers.Start(t, p, args...)}
	d.admin, d.linkB = connect(t, d.server.Addr), servers.StartProxy(t, d.server)
	d.a, d.b = join(d.Drill, connect(t, d.server.Addr)), join(d.Drill, connect(t, d.linkB.Addr))
	d.AwaitSharing()
	return d
}

// loseAChange has the log acknowledge a change that b does not hear and lose then destroys. No process that has
// written to the log is left by then, so only the log itself can tell that something is missing.
func (d *pair) loseAChange(t *testing.T, lose func()) {
	d.Leave(d.b)
	d.b = join(d.Drill, connect(t, d.linkB.Addr))
	d.linkB.SetSilent(true)
	d.MustChange(d.a)
	d.Leave(d.a)
	lose()
	d.linkB.SetSilent(false)
	d.a = join(d.Drill, connect(t, d.server.Addr))
}

func TestRedisIsKilledAndRestarted(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p)
		d.MustChange(d.a)

		d.server.Kill()
		require.Error(t, d.Change(d.a))
		require.Error(t, d.Change(d.b))
		d.Outlast()

		d.server.Restart(t)
		d.Recover()
	})
}

func TestRedisRestartsFromAnOlderSnapshot(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p)
		d.server.Do(t, "SAVE")
		d.loseAChange(t, func() {
			d.server.Restart(t)
			d.server.Await(t, "stream", "TYPE", logKey)
		})
		d.Recover()
	})
}

func TestRedisIsFlushed(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p)
		d.loseAChange(t, func() { d.server.Do(t, "FLUSHALL") })
		d.Recover()
	})
}

func TestRedisLosesTheLogAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p)
		d.loseAChange(t, func() { d.server.Do(t, "DEL", logKey) })
		d.Recover()
	})
}

func TestRedisEvictsValuesAndTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p, "--maxmemory", "8mb", "--maxmemory-policy", "allkeys-random")
		log := newLog(d.admin)
		before := read(t, log, gencache.Position{}).Head
		d.loseAChange(t, func() {
			for i := 0; read(t, log, before).Head.Epoch == before.Epoch; i++ {
				require.Less(t, i, 10_000, "the log was never evicted")
				require.NoError(t, d.admin.Set(t.Context(), fmt.Sprint("junk", i), make([]byte, 128<<10), 0).Err())
			}
		})
		d.MustChange(d.b)
		d.Recover()
	})
}

func TestAFullRedisStillCarriesTouches(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p, "--maxmemory-policy", "noeviction")

		d.server.Do(t, "CONFIG", "SET", "maxmemory", "1")
		require.ErrorContains(t, d.admin.Set(t.Context(), "k", "v", 0).Err(), "OOM")
		d.MustChange(d.a)
		d.server.Do(t, "DEL", logKey) // a new epoch needs memory too
		d.MustChange(d.b)
		d.Outlast()
		assert.Positive(t, d.a.Store.Stats().RemoteErrors)

		d.server.Do(t, "CONFIG", "SET", "maxmemory", "0")
		d.Recover()
	})
}

func TestALinkGoesSilent(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p)

		d.linkB.SetSilent(true)
		d.MustChange(d.a)
		require.ErrorIs(t, d.Change(d.b), context.DeadlineExceeded)
		d.Outlast()
		assert.Greater(t, d.b.Store.Stats().LogLag, drill.MaxLag)

		d.linkB.SetSilent(false)
		d.Recover()
	})
}

func TestATouchMadeWhileTheNetworkWasCutHoldsWithinMaxLagOfItsReturn(t *testing.T) {
	t.Parallel()
	const maxLag = 5 * time.Second // the default
	link := servers.StartProxy(t, servers.Start(t, servers.Redis))
	version := "old"
	var stores [2]*gencache.Store
	var fetch [2]func() string
	for i := range stores {
		c := connect(t, link.Addr)
		stores[i] = newStore(t, gencache.Config{Log: newLog(c), Logger: testLogger(t)})
		cache := newCache[string](t, stores[i], newRemote(c))
		fetch[i] = func() string {
			v, err := cache.Fetch(t.Context(), stores[i].Generation("a"), func(context.Context) (string, error) { return version, nil })
			require.NoError(t, err)
			return v
		}
		require.Equal(t, "old", fetch[i]())
	}

	link.SetSilent(true)
	version = "new"
	require.Error(t, stores[0].Touch(t.Context(), "a"))
	assert.Equal(t, "new", fetch[0]())
	time.Sleep(time.Second)
	link.SetSilent(false)
	time.Sleep(maxLag)

	assert.Equal(t, "new", fetch[0]())
	assert.Equal(t, "new", fetch[1]())
}

func TestASentinelFailoverLosesAcknowledgedWrites(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		s, d := servers.StartSentinel(t, p), drill.New(t)
		a, b := join(d, connectSentinel(t, s)), join(d, connectSentinel(t, s))
		d.AwaitSharing()
		s.Master.Do(t, "SET", "replicated", "yes")
		s.Replica.Await(t, "yes", "GET", "replicated")

		// The replica can no longer log in, and keeps the old values.
		s.Replica.Do(t, "CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
		s.Master.Do(t, "CLIENT", "KILL", "TYPE", "replica")
		d.MustChange(a)
		require.NotEqual(t, s.Master.Do(t, "XLEN", logKey), s.Replica.Do(t, "XLEN", logKey))
		s.Master.Kill()
		require.Error(t, d.Change(b))

		s.AwaitFailover(t)
		join(d, connectSentinel(t, s))
		d.Recover()
	})
}

// homeOfLog returns the node that has the log, and another.
func homeOfLog(t *testing.T, nodes servers.Cluster) (home, other *servers.Server) {
	for _, node := range nodes {
		if node.Do(t, "KEYS", logKey) == logKey {
			home = node
		} else {
			other = node
		}
	}
	require.NotNil(t, home)
	return home, other
}

func TestClusterNodesAreKilledAndRestarted(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		nodes, d := servers.StartCluster(t, p), drill.New(t)
		a, b := join(d, connectCluster(t, nodes)), join(d, connectCluster(t, nodes))
		d.AwaitSharing()
		home, other := homeOfLog(t, nodes)
		home.Do(t, "SAVE")
		other.Do(t, "SAVE")

		other.Kill()
		d.MustChange(a)
		home.Kill()
		require.Error(t, d.Change(b))
		d.Outlast()

		other.Restart(t)
		home.Restart(t)
		d.Recover()
	})
}

func TestTheLogMovesToAnotherClusterNode(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		nodes, d := servers.StartCluster(t, p), drill.New(t)
		a, b := join(d, connectCluster(t, nodes)), join(d, connectCluster(t, nodes))
		d.AwaitSharing()
		from, to := homeOfLog(t, nodes)
		slot, toID := from.Do(t, "CLUSTER", "KEYSLOT", logKey), to.Do(t, "CLUSTER", "MYID")
		host, port, _ := strings.Cut(to.Addr, ":")

		to.Do(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do(t, "CLUSTER", "MYID"))
		from.Do(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
		keys := strings.Fields(from.Do(t, "CLUSTER", "GETKEYSINSLOT", slot, "100"))
		from.Do(t, append([]string{"MIGRATE", host, port, "", "0", "60000", "KEYS"}, keys...)...)
		d.MustChange(a)
		d.Outlast()
		to.Do(t, "CLUSTER", "SETSLOT", slot, "NODE", toID)
		from.Do(t, "CLUSTER", "SETSLOT", slot, "NODE", toID)

		d.MustChange(b)
		d.Recover()
	})
}

func TestAStoreStartsWhileRedisIsDown(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		server, d := servers.Start(t, p), drill.New(t)
		server.Kill()

		a, _ := join(d, connect(t, server.Addr)), join(d, connect(t, server.Addr))
		require.Error(t, d.Change(a))

		server.Restart(t)
		d.Recover()
	})
}

func TestAFollowerFallsBehindTheTrimmedLog(t *testing.T) {
	onBoth(t, func(t *testing.T, p servers.Program) {
		d := startPair(t, p)
		short := rediscache.NewLog(d.admin, rediscache.Options{Retain: 100})
		before := read(t, short, gencache.Position{}).Head

		d.loseAChange(t, func() {
			fill(t, short, 1000)
			page := read(t, short, before)
			require.Equal(t, before.Epoch, page.From.Epoch)
			require.Greater(t, page.From.Seq, before.Seq+100)
		})
		d.Recover()
	})
}

func TestValuesAreDamaged(t *testing.T) {
	t.Parallel()
	// Each returns the command that damages a key, given its value and that of another key.
	for name, damage := range map[string]func(key, value, other string) []any{
		"truncated": func(key, value, _ string) []any { return []any{"SET", key, value[:len(value)-9]} },
		"emptied":   func(key, _, _ string) []any { return []any{"SET", key, ""} },
		"swapped":   func(key, _, other string) []any { return []any{"SET", key, other} },
		"foreign":   func(key, _, _ string) []any { return []any{"SET", key, `{"Record":99,"Version":0}`} },
		"of another type": func(key, _, _ string) []any {
			return []any{"EVAL", "redis.call('DEL', KEYS[1]) return redis.call('LPUSH', KEYS[1], 1)", 1, key}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startPair(t, servers.Redis)
			keys := d.admin.Keys(t.Context(), "gencache:gc1:*").Val()
			values := d.admin.MGet(t.Context(), keys...).Val()
			require.NotEmpty(t, values)
			for i, key := range keys {
				other := values[(i+1)%len(values)]
				require.NoError(t, d.admin.Do(t.Context(), damage(key, fmt.Sprint(values[i]), fmt.Sprint(other))...).Err())
			}

			late := join(d.Drill, connect(t, d.server.Addr))

			assert.Zero(t, late.Store.Stats().Caches["version"].RemoteHits)
			d.AwaitSharing()
			d.Eventually("read repaired values", func(context.Context) error {
				later := join(d.Drill, connect(t, d.server.Addr))
				defer d.Leave(later)
				if later.Store.Stats().Caches["version"].Misses > 0 {
					return errors.New("some still miss")
				}
				return nil
			})
		})
	}
}
