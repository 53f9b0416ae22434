package test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// The tests here show in bytes that cost grows with the work, and the benchmarks show it in time.

// scopePerRow is a bulk loader that makes its whole batch depend on a scope for each row.
func scopePerRow(ctx context.Context, missing []int, put func(int, string)) error {
	for _, id := range missing {
		gencache.DependOn(ctx, gencache.ScopeOf("row", id))
		put(id, "v")
	}
	return nil
}

func allocatedBy(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestTenTimesTheBatchCostsAboutTenTimesInMemoryAndInTheRemote(t *testing.T) {
	type cost struct{ charged, allocated, remote float64 }
	costOf := func(n int) (c cost) {
		inFleet(t, func(t *testing.T, f *fleet) {
			p := f.start()
			c.allocated = allocatedBy(func() {
				_, err := gencache.FetchMulti(t.Context(), p.cache, idsUpTo(n), rowKey, scopePerRow)
				require.NoError(t, err)
			})
			require.EqualValues(t, n, p.stats().Entries)
			c.charged = float64(p.stats().Bytes)
			for _, value := range f.remote.Values() {
				c.remote += float64(len(value))
			}
			p.touch(gencache.ScopeOf("row", n-1))
			require.Empty(t, p.get(rowKey(0)))
		})
		return c
	}
	small, large := costOf(100), costOf(1000)
	assert.Less(t, large.charged, 12*small.charged)
	assert.Less(t, large.allocated, 15*small.allocated)
	assert.Less(t, large.remote, 12*small.remote)
}

func TestScopesThatManyValuesInheritAreChargedOnceAndGivenBack(t *testing.T) {
	onRigWith(t, gencache.Config{}, textOptions{}, func(r *rig) {
		menu := func(ctx context.Context) (string, error) {
			return "menu", scopePerRow(ctx, idsUpTo(1000), func(int, string) {})
		}
		keys := []gencache.Key{keyP.Version(1)}
		for i := range 20_000 {
			keys = append(keys, rowKey(i))
			_, _ = r.cache.Fetch(r.ctx, rowKey(i), func(ctx context.Context) (string, error) {
				gencache.DependOn(ctx, gencache.ScopeOf("page", i))
				return r.cache.Fetch(ctx, keys[0], menu)
			})
		}
		assert.EqualValues(r, len(keys), r.stats().Entries)
		assert.Less(r, r.stats().Bytes, int64(600*len(keys)))

		r.wantHit(rowKey(7), "menu")
		r.touch(gencache.ScopeOf("row", 999))
		r.wantMiss(rowKey(7))
		require.NoError(r, r.cache.Delete(r.ctx, keys...))
		assert.Zero(r, r.store.Stats().Bytes)
	})
}

func TestMemoryThatABurstNeededIsGivenBack(t *testing.T) {
	const maxBytes = 4 << 20
	for name, burst := range map[string]func(r *rig){
		"large batches": func(r *rig) {
			for i := range 3 {
				c := addCache(r, fmt.Sprint(i), textOptions{})
				_, err := gencache.FetchMulti(r.ctx, c, idsUpTo(60_000), rowKey, func(_ context.Context, missing []int, put func(int, string)) error {
					for _, id := range missing {
						put(id, "v")
					}
					return nil
				})
				require.NoError(r, err)
			}
		},
		"FetchAsync": func(r *rig) {
			var done sync.WaitGroup
			start := make(chan struct{})
			for i := range 4000 { // the runtime keeps a few hundred bytes of each goroutine
				done.Add(1)
				r.cache.FetchAsync(r.ctx, rowKey(i), func(context.Context) (string, error) {
					<-start
					return "", errOutage
				}, func(string, error) { done.Done() })
			}
			close(start)
			done.Wait()
		},
		"empty caches": func(r *rig) {
			for i := range 4000 {
				addCache(r, fmt.Sprint(i), textOptions{})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := liveHeap()
			r := newRig(t, gencache.Config{MaxBytes: maxBytes}, textOptions{})
			burst(r)
			held := liveHeap() - before
			t.Logf("the heap is %.2f of MaxBytes", float64(held)/maxBytes)
			assert.Less(t, held, int64(maxBytes*5/4))
			runtime.KeepAlive(r)
		})
	}
}

func TestAnIdleVersionedEntryOutlastsAnyNumberOfUnrelatedTouches(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(articleKey("idle"), "kept")
		r.set(articleKey("deleted"), "gone")
		require.NoError(r, r.cache.Delete(r.ctx, articleKey("deleted")))
		r.touchOthers(0, 460_000)
		r.wantHit(articleKey("idle"), "kept")
		r.wantMiss(articleKey("deleted"))
	})
}

func TestATreeThatBranchesWithoutEndIsAnError(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	_, err := tree.Tree[int, string]{
		Key: rowKey,
		Children: func(_ context.Context, missed []int) (lists [][]int, err error) {
			for _, parent := range missed {
				lists = append(lists, idsUpTo(100))
				for i := range 100 {
					lists[len(lists)-1][i] += 100*parent + 1
				}
			}
			return lists, nil
		},
		Build: func(context.Context, int, []string) (string, error) { return "", nil },
	}.Resolve(r.ctx, r.cache, 0)
	assert.ErrorContains(t, err, "over 500000 nodes")
	assert.NoError(t, r.checks[0]())
}

// benchmarkGrowth runs a job at two sizes, and reports its time for each unit of size. The two should be alike.
func benchmarkGrowth(b *testing.B, small int, job func(s *gencache.Store, c *gencache.Cache[string], n int)) {
	for _, n := range []int{small, 10 * small} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s, err := gencache.NewStore(gencache.Config{})
			require.NoError(b, err)
			defer s.Close()
			c, err := gencache.New(s, "c", textOptions{})
			require.NoError(b, err)
			for b.Loop() {
				job(s, c, n)
				require.NoError(b, c.Clear(b.Context()))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/unit")
		})
	}
}

func BenchmarkNestedFetches(b *testing.B) {
	benchmarkGrowth(b, 300, func(_ *gencache.Store, c *gencache.Cache[string], n int) {
		var fetch func(ctx context.Context, depth int) (string, error)
		fetch = func(ctx context.Context, depth int) (string, error) {
			return c.Fetch(ctx, rowKey(depth), func(ctx context.Context) (string, error) {
				if gencache.DependOn(ctx, gencache.ScopeOf("row", depth)); depth == n {
					return "v", nil
				}
				return fetch(ctx, depth+1)
			})
		}
		_, _ = fetch(b.Context(), 1)
	})
}

func BenchmarkJoiningABatchAfterATouch(b *testing.B) {
	benchmarkGrowth(b, 1000, func(s *gencache.Store, c *gencache.Cache[string], n int) {
		var joiner sync.WaitGroup
		defer joiner.Wait()
		_, _ = gencache.FetchMulti(b.Context(), c, idsUpTo(n), rowKey, func(ctx context.Context, missing []int, put func(int, string)) error {
			_ = scopePerRow(ctx, missing, put)
			_ = s.Touch(ctx, "unrelated")
			joined := make(chan struct{})
			last := gencache.WithTrace(b.Context(), func(e gencache.Event) {
				if e.Kind == gencache.EventMiss && e.Key == rowKey(n-1) {
					close(joined)
				}
			})
			joiner.Go(func() { _, _ = gencache.FetchMulti(last, c, idsUpTo(n), rowKey, scopePerRow) })
			<-joined
			return nil
		})
	})
}
