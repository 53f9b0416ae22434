// Package linearizable checks histories of real goroutines on one key with porcupine.
//
// The model is a register that may forget: a miss is always allowed, but a value that has been replaced or deleted
// never comes back. With a database as the log, the model is the database's own row.
package linearizable

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// step is an operation on the register. Values are unique, and not 0.
type step struct {
	kind  string
	value int64
}

const (
	write = "write" // Set
	erase = "erase" // Delete, Clear or Touch
	read  = "read"  // a Get that hit, or a Fetch that did not load

	// A load takes effect in one step between the call of its Fetch and the start of its loader: whatever erases or
	// writes after that beats it. It may also have no effect at all.
	load = "load"
)

var register = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{int64(0)} },
	Step: func(state, input, _ any) []any {
		switch s := input.(step); {
		case s.kind == load:
			return []any{state, s.value}
		case s.kind != read:
			return []any{s.value}
		case state == s.value:
			return []any{state}
		}
		return nil
	},
	Equal: func(a, b any) bool { return a == b },
}).ToModel()

// recorder collects a history. Its clock is a counter, so no two events are simultaneous.
type recorder struct {
	clock atomic.Int64
	mu    sync.Mutex
	ops   []porcupine.Operation
}

func (r *recorder) now() int64 { return r.clock.Add(1) }

func (r *recorder) add(called int64, s step) {
	op := porcupine.Operation{Input: s, Call: called, Return: r.now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = append(r.ops, op)
}

// setup is a way to arrange caches and a key.
type setup struct {
	name       string
	processes  int // with a log and a remote; 0 is one store that has neither
	generation bool
	options    gencache.Options[int64]
}

var setups = []setup{
	{name: "memory"},
	{name: "a key with a generation", generation: true},
	{name: "loads on their own goroutines", options: gencache.Options[int64]{LoadTimeout: time.Hour}},
	{name: "a remote and a log", processes: 1, generation: true},
	{name: "two processes that Sync before they read", processes: 2, generation: true},
}

const scope = gencache.Scope("data")

// process is a store and its cache.
type process struct {
	setup
	t     *testing.T
	store *gencache.Store
	cache *gencache.Cache[int64]
}

func (s setup) start(t *testing.T) []process {
	// The timeouts are long, because a busy machine is not the fault under test.
	config := gencache.Config{MaxBytes: 8 << 10, MaxLag: time.Hour, RemoteTimeout: time.Hour}
	if s.processes > 0 {
		config.Log, s.options.Remote = cachetest.NewLog(), cachetest.NewRemote()
	}
	s.options.Size = func(int64) int64 {
		runtime.Gosched() // between the store's checks and its write
		return 8
	}
	processes := make([]process, max(s.processes, 1))
	for i := range processes {
		store, err := gencache.NewStore(config)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, store.Close()) })
		cache, err := gencache.New(store, "register", s.options)
		require.NoError(t, err)
		processes[i] = process{s, t, store, cache}
	}
	return processes
}

// act makes one random call on the key of the given round.
func (p process) act(r *recorder, round int) {
	ctx, called := p.t.Context(), r.now() // called is also a value that nobody else has
	n := rand.IntN(20)
	if p.processes > 1 && n < 12 {
		assert.NoError(p.t, p.store.Sync(ctx))
	}
	key := gencache.RecordKey("register", round)
	if p.generation {
		key = gencache.NewKey(key, p.store.Generation(scope))
	}
	done := func(err error, s step) {
		assert.NoError(p.t, err)
		r.add(called, s)
	}
	switch {
	// A remote does not order two loads with no change between them, so there the values come from Set alone.
	case n < 5 && p.processes == 0:
		v, err := p.cache.Fetch(ctx, key, func(context.Context) (int64, error) {
			r.add(called, step{load, called})
			runtime.Gosched()
			return called, nil
		})
		if v != called {
			done(err, step{read, v})
		}
	case n < 12:
		if v, ok := p.cache.Get(ctx, key); ok {
			done(nil, step{read, v})
		}
	case n < 15:
		done(p.cache.Set(ctx, key, called), step{write, called})
	case n == 15:
		done(p.cache.Delete(ctx, key), step{kind: erase})
	case n == 16:
		done(p.cache.Clear(ctx), step{kind: erase})
	case n == 17 && p.generation:
		done(p.store.Touch(ctx, scope), step{kind: erase})
	default: // pushes the key towards eviction
		assert.NoError(p.t, p.cache.Set(ctx, gencache.RecordKey("other", rand.Int()).Version(1), called))
	}
}

func TestHistoriesOfOneKeyAreLinearizable(t *testing.T) {
	const rounds, goroutines, calls = 60, 4, 40
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			processes, hits := s.start(t), 0
			for round := range rounds {
				var r recorder
				var all sync.WaitGroup
				for g := range goroutines {
					all.Go(func() {
						for range calls {
							processes[g%len(processes)].act(&r, round)
						}
					})
				}
				all.Wait()
				require.True(t, porcupine.CheckOperations(register, r.ops), "round %d: %v", round, r.ops)
				for _, op := range r.ops {
					if op.Input.(step).kind == read {
						hits++
					}
				}
			}
			assert.Greater(t, hits, rounds, "a history of misses proves nothing")
		})
	}
}

func TestTheModelRefusesAValueThatComesBack(t *testing.T) {
	inTurn := func(steps ...step) bool {
		var r recorder
		for _, s := range steps {
			r.add(r.now(), s)
		}
		return porcupine.CheckOperations(register, r.ops)
	}
	assert.True(t, inTurn(step{write, 1}, step{read, 1}, step{load, 2}, step{read, 2}))
	assert.False(t, inTurn(step{write, 1}, step{write, 2}, step{read, 1}))
	assert.False(t, inTurn(step{write, 1}, step{kind: erase}, step{read, 1}))
	assert.False(t, inTurn(step{load, 1}, step{write, 2}, step{read, 1}))
}
