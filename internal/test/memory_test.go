package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func rowKey(i int) gencache.Key { return gencache.RecordKey("row", i) }

// fillUp overfills the rig's store with values that are read often, which an admission policy is loath to give up.
func (r *rig) fillUp() {
	r.Helper()
	for i := 0; r.stats().Evictions < 500; i++ {
		for j := range 100 {
			k := gencache.NewKey("popular", i, j)
			r.set(k, "popular")
			for range 5 {
				r.cache.Get(r.ctx, k)
			}
		}
	}
}

func TestAWriteCanBeReadAtOnceEvenInAFullCache(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.fillUp()
		for i := range 5000 {
			v := fmt.Sprint(i)
			if i%250 == 0 {
				v = strings.Repeat("x", 120<<10) // near the limit
			}
			r.set(rowKey(i), v)
			r.wantHit(rowKey(i), v)
		}
		require.LessOrEqual(r, r.store.Stats().Bytes, int64(1<<20))
	})
}

func TestABatchOfAnEighthOfTheStoreCanBeReadAtOnce(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(rowKey(0).Version(0), "v")
		each := r.stats().Bytes
		r.fillUp()
		for round := range 20 {
			var items []gencache.Item[string]
			var keys []gencache.Key
			for i := range int(1 << 20 / 8 / each) {
				keys = append(keys, rowKey(round/2*1000+i).Version(round)) // new rows, then new versions of them
				items = append(items, gencache.Item[string]{Key: keys[i], Value: "v"})
			}
			require.NoError(r, r.cache.SetMulti(r.ctx, items))
			require.Empty(r, r.cache.GetMulti(r.ctx, keys).Missing())
		}
	})
}

func TestABurstOfWritesIsAllThereWhileThereIsRoom(t *testing.T) {
	onRigWith(t, gencache.Config{}, textOptions{}, func(r *rig) {
		keys := make([]gencache.Key, 100_000)
		for i := range keys {
			keys[i] = rowKey(i)
			r.set(keys[i], "v")
		}
		require.Empty(r, r.cache.GetMulti(r.ctx, keys).Missing())
	})
}

func TestNothingIsEvictedUntilTheStoreIsNearlyFull(t *testing.T) {
	for _, size := range []int{1, 1000, 20_000} {
		onRigWith(t, gencache.Config{MaxBytes: 2 << 20}, textOptions{}, func(r *rig) {
			var keys []gencache.Key
			for r.stats().Bytes < 2<<20*9/10 {
				require.Zero(r, r.stats().Evictions)
				keys = append(keys, rowKey(len(keys)))
				r.set(keys[len(keys)-1], strings.Repeat("x", size))
			}
			require.Empty(r, r.cache.GetMulti(r.ctx, keys).Missing())
		})
	}
}

func TestRoomThatDeleteFreesIsUsedAgain(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		for _, size := range []int{1, 8000, 1} {
			var keys []gencache.Key
			for r.stats().Bytes < 1<<20*3/4 {
				require.Zero(r, r.stats().Evictions, "at %d bytes of values of %d", r.stats().Bytes, size)
				keys = append(keys, rowKey(len(keys)))
				r.set(keys[len(keys)-1], strings.Repeat("x", size))
			}
			require.NoError(r, r.cache.Delete(r.ctx, keys...))
			require.Zero(r, r.store.Stats().Bytes)
		}
	})
}

func TestOldVersionsAreEvictedBeforeAnyCurrentEntry(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(keyQ, "never read")
		for version := range 10_000 {
			r.set(keyP.Version(version), "v")
			r.wantHit(keyP.Version(version), "v")
		}
		r.wantMiss(keyP.Version(0))
		r.wantHit(keyQ, "never read")
	})
}

func TestValuesThatGrowWithEachVersionStayInBounds(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		for _, size := range []int{10, 1000, 100_000} {
			v := strings.Repeat("x", size)
			for i := range 500 {
				r.set(rowKey(i).Version(size), v)
				r.set(gencache.RecordKey("unversioned", i), v)
				require.LessOrEqual(r, r.store.Stats().Bytes, int64(1<<20))
			}
		}
	})
}

func TestATinyStoreStillFetches(t *testing.T) {
	for _, maxBytes := range []int64{1, 100, 2000, 4000, 10_000} {
		onRigWith(t, gencache.Config{MaxBytes: maxBytes}, textOptions{}, func(r *rig) {
			for i := range 200 {
				k, v := rowKey(i%50).Version(i%3), fmt.Sprint(i)
				if err := r.cache.Set(r.ctx, k, v); err != nil {
					require.ErrorIs(r, err, gencache.ErrTooLarge)
					r.wantFetch(k, returning(v), v)
				} else {
					r.wantHit(k, v)
				}
				require.LessOrEqual(r, r.store.Stats().Bytes, maxBytes)
			}
		})
	}
}

func TestAReadReturnsOnlyTheLastWriteOfItsKeyUnderEviction(t *testing.T) {
	onRigWith(t, gencache.Config{MaxBytes: 256 << 10}, textOptions{}, func(r *rig) {
		random, model := rand.New(rand.NewPCG(1, 1)), map[gencache.Key]string{}
		for step := range 15_000 {
			row := rowKey(random.IntN(1 + random.IntN(2000)))
			k := row.Version(random.IntN(3))
			switch choice := random.IntN(20); {
			case choice == 0:
				require.NoError(r, r.cache.Delete(r.ctx, k))
				for version := range 3 {
					delete(model, row.Version(version))
				}
			case choice < 10:
				model[k] = fmt.Sprintf("%*d", 1<<random.IntN(12), step)
				r.set(k, model[k])
			default:
				if got, found := r.cache.Get(r.ctx, k); found {
					require.Equal(r, model[k], got, "step %d", step)
				}
			}
		}
		require.Greater(r, r.stats().Hits, uint64(500))
		require.Greater(r, r.stats().Evictions, uint64(500))
	})
}

func TestOptionsSizeDecidesWhatAValueCosts(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		sized := addCache(r, "sized", gencache.Options[int64]{Size: func(n int64) int64 { return n }})
		require.NoError(r, sized.Set(r.ctx, keyP, 100_000))
		assert.InDelta(r, 100_000, r.store.Stats().Bytes, 1000)
		assert.ErrorIs(r, sized.Set(r.ctx, keyP, 1<<63-1), gencache.ErrTooLarge)
		assert.ErrorContains(r, sized.Set(r.ctx, keyP, -1), "Options.Size: returned -1")

		_, err := sized.Fetch(r.ctx, keyQ, func(context.Context) (int64, error) { return -2, nil })
		require.NoError(r, err)
		assert.Contains(r, r.logged.String(), "Options.Size: returned -2")
	})
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// requireHeapInBounds overfills a store with each phase's entries in turn, and measures the heap after each.
func requireHeapInBounds[V any](t *testing.T, phases ...func(r *rig, i int) (gencache.Key, V)) {
	const maxBytes = 32 << 20
	before := liveHeap()
	r := newRig(t, gencache.Config{MaxBytes: maxBytes}, textOptions{})
	c := addCache(r, "measured", gencache.Options[V]{})
	for _, entry := range phases {
		for i, n := 0, 100; i < n; i++ {
			k, v := entry(r, i)
			if err := c.Set(r.ctx, k, v); err != nil {
				t.Fatal(err)
			}
			if i == n-1 {
				stats := r.store.Stats()
				if written := stats.Bytes / stats.Caches["measured"].Entries * int64(n); written < maxBytes*5/4 {
					n += n / 8
				}
			}
		}
		held := liveHeap() - before
		t.Logf("the heap is %.2f of MaxBytes", float64(held)/maxBytes)
		require.LessOrEqual(t, held, int64(maxBytes*5/4))
		require.Greater(t, held, int64(maxBytes/2), "the budget should be used")
	}
	require.NoError(t, r.store.Close())
	require.Less(t, liveHeap()-before, int64(1<<20), "after Close")
	runtime.KeepAlive(c)
}

func TestTheHeapStaysWithinAQuarterOverMaxBytes(t *testing.T) {
	bytesOf := func(size int) func(*rig, int) (gencache.Key, []byte) {
		return func(_ *rig, i int) (gencache.Key, []byte) { return rowKey(i).Version(size), make([]byte, size) }
	}
	t.Run("tiny values, then large ones", func(t *testing.T) { requireHeapInBounds(t, bytesOf(1), bytesOf(33<<10)) })
	t.Run("long keys with generations", func(t *testing.T) {
		requireHeapInBounds(t, func(r *rig, i int) (gencache.Key, bool) {
			return r.under(gencache.Scope(fmt.Sprintf("%500d", i)), fmt.Sprintf("%500d", i)), true
		})
	})
	t.Run("models", func(t *testing.T) {
		type model struct {
			Tags   []string
			Fields map[string]any
			Author *struct{ Name string }
		}
		requireHeapInBounds(t, func(_ *rig, i int) (gencache.Key, []*model) {
			models := make([]*model, 5, 50)
			for j := range models {
				text := strings.Repeat("x", 2000)
				models[j] = &model{[]string{text[:10]}, map[string]any{"body": text[:400*j]}, &struct{ Name string }{text[:20]}}
			}
			return rowKey(i), models
		})
	})
	t.Run("graphs that are shared", func(t *testing.T) {
		type node struct {
			parent   *node
			children []*node
			fields   map[string]any
		}
		requireHeapInBounds(t, func(_ *rig, i int) (gencache.Key, *node) {
			root := &node{}
			for j := range 5 {
				fields := map[string]any{"id": i + 1000, "body": strings.Repeat("x", 400*j), "tags": make([]int, 30)}
				root.children = append(root.children, &node{parent: root, fields: fields})
			}
			return rowKey(i), root
		})
	})
}

func TestABatchKeepsAliveOnlyTheRowsThatStay(t *testing.T) {
	type row struct{ Body string }
	query := func() []row {
		rows := make([]row, 200)
		for i := range rows {
			rows[i].Body = strings.Repeat("x", 1000)
		}
		return rows
	}
	t.Run("&rows[i]", func(t *testing.T) {
		requireChargedWhatIsHeld(t, query, func(rows []row, i int) *row { return &rows[i] })
	})
	t.Run("rows[i:j]", func(t *testing.T) {
		requireChargedWhatIsHeld(t, query, func(rows []row, i int) []row { return rows[i : i+2] })
	})
}

// requireChargedWhatIsHeld stores two values from each of many queries, by a bulk loader and by SetMulti in turn.
func requireChargedWhatIsHeld[Rows, V any](t *testing.T, query func() Rows, pick func(Rows, int) V) {
	r := newRig(t, gencache.Config{}, textOptions{})
	c, before := addCache(r, "rows", gencache.Options[V]{}), liveHeap()
	for id := 0; id < 2000; id += 4 {
		rows := query()
		require.NoError(t, c.SetMulti(r.ctx, []gencache.Item[V]{{Key: rowKey(id), Value: pick(rows, 0)}, {Key: rowKey(id + 1), Value: pick(rows, 9)}}))
		_, err := gencache.FetchMulti(r.ctx, c, []int{id + 2, id + 3}, rowKey, func(_ context.Context, missing []int, put func(int, V)) error {
			for i, id := range missing {
				put(id, pick(rows, 100+i))
			}
			return nil
		})
		require.NoError(t, err)
	}
	assert.InEpsilon(t, r.store.Stats().Bytes, liveHeap()-before, 0.25)
}

func TestRememberedTouchesTakeBoundedMemoryAndNoneUntilTheyAreMade(t *testing.T) {
	before := liveHeap()
	r := newRig(t, gencache.Config{MaxBytes: 1 << 20}, textOptions{})
	require.Less(t, liveHeap()-before, int64(1<<20))
	for i := 0; i < 600_000; i += 50_000 {
		r.touchOthers(i, i+50_000)
		require.Less(t, liveHeap()-before, int64(24<<20))
	}
}
