package unfold_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

var seeds = flag.Uint64("seeds", 20, "how many random histories to run")

// world is a random site whose nodes also show outside facts, which change with no new version. Each node depends
// on its fact in one of the ways that there are.
type world struct {
	*site
	names []string
	ways  map[string]way
	facts map[string]int // by node
}

type way int

const (
	byNothing way = iota // the node shows no fact
	byDependOn
	byKey
	byNestedFetch
	byLevel
	byDeadline // the fact is the time, in minutes
	ways
)

func newWorld(random *rand.Rand) *world {
	w := &world{ways: map[string]way{}, facts: map[string]int{}}
	w.site, w.names = randomSite(random, 5+random.IntN(30))
	for _, name := range w.names {
		w.ways[name] = way(random.IntN(int(ways)))
	}
	w.key = func(p *process, name string) gencache.Key {
		if w.ways[name] == byKey {
			return gencache.NewKey(p.recordKey(name), p.store.Generation(gencache.Scope(name)))
		}
		return p.recordKey(name)
	}
	w.onChildren = func(ctx context.Context, _ *process, missed []string) error {
		time.Sleep(time.Microsecond) // lets concurrent calls meet
		for _, name := range missed {
			if w.ways[name] == byLevel {
				gencache.DependOn(ctx, gencache.Scope(name))
			}
		}
		return nil
	}
	w.onBuild = func(ctx context.Context, p *process, name string) (string, error) {
		switch scope := gencache.Scope(name); w.ways[name] {
		case byDependOn:
			gencache.DependOn(ctx, scope)
		case byDeadline:
			gencache.ExpireAt(ctx, time.Now().Truncate(time.Minute).Add(time.Minute))
		case byNestedFetch:
			return p.notes.Fetch(ctx, p.store.Generation(scope), func(context.Context) (string, error) { return w.fact(name), nil })
		}
		return w.fact(name), nil
	}
	return w
}

func (w *world) fact(name string) string {
	switch w.ways[name] {
	case byNothing:
		return ""
	case byDeadline:
		return time.Now().Format("/15:04")
	}
	return fmt.Sprint("/", w.facts[name])
}

// A failure names its seed, which -run repeats.
func TestRandomTreesAlwaysEqualTheUncachedRender(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onBoth(t, func(t *testing.T, f front) { runHistory(t, f, seed) })
		})
	}
}

func runHistory(t *testing.T, f front, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	w, remote, log := newWorld(random), cachetest.NewRemote(), cachetest.NewLog()
	var o setup
	if seed%4 == 3 {
		o.MaxBytes = 16 << 10 // evicts all the time
	}
	if seed%3 > 0 {
		o.Log, o.remote = log, remote
	}
	processes := []*process{f.start(t, w.site, o)}
	if o.Log != nil {
		processes = append(processes, f.start(t, w.site, o))
	}

	for step := range 100 {
		i := random.IntN(len(w.names))
		name, p := w.names[i], processes[random.IntN(len(processes))]
		flushed := false
		switch n := random.IntN(20); {
		case n < 4:
			w.edit(name)
		case n < 7:
			w.children[name] = pick(random, w.names[i+1:], random.IntN(4))
			w.edit(name)
		case n < 17:
			w.facts[name]++
			require.NoError(t, p.store.Touch(t.Context(), gencache.Scope(name)))
		case n < 18:
			time.Sleep(20 * time.Second)
		case n < 19:
			remote.Flush()
		default:
			log.Flush()
			flushed = true
		}

		var wg sync.WaitGroup
		var roots []string
		for range 1 + random.IntN(3) {
			p, roots = processes[random.IntN(len(processes))], pick(random, w.names, 1+random.IntN(3))
			require.NoError(t, p.store.Sync(t.Context()))
			p, roots := p, roots
			wg.Go(func() {
				out, err := p.show(t.Context(), roots...)
				assert.NoError(t, err)
				assert.Equal(t, w.plain(w.fact, roots...), out, "step %d", step)
			})
		}
		wg.Wait()
		if w.work(); flushed {
			time.Sleep(5 * time.Second) // the processes tell each other of the loss, which costs misses
		} else if o.MaxBytes == 0 {
			p.mustShow(t, roots...)
			assert.Empty(t, w.rebuilt(), "step %d: what was just shown is cached", step)
		}
		if t.Failed() {
			return
		}
	}
}
