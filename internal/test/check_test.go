package test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/touch"
)

// These tests are about a store on a database's log. The simulation shows that it serves nothing old. They show that it
// does not pay more for that than it should.

const (
	titleColumn touch.Columns = 2 << iota
	seenColumn
	statusColumn
)

// A tracker is one process on a fake database.
type tracker struct {
	*testing.T
	db     *fakedb.Database
	log    *fakedb.Log
	store  *gencache.Store
	cache  *gencache.Cache[string]
	logged syncedText
	loads  atomic.Int64
	delay  atomic.Int64 // of each of the log's statements
	down   atomic.Bool
}

func startTracker(t *testing.T, db *fakedb.Database, o fakedb.Options, remote gencache.Remote) *tracker {
	p := &tracker{T: t, db: db}
	o.Link = func(ctx context.Context, statement func()) error {
		if p.down.Load() {
			return errOutage
		}
		select {
		case <-time.After(time.Duration(p.delay.Load())):
			statement()
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.log = db.NewLog(o)
	var err error
	p.store, err = gencache.NewStore(gencache.Config{Log: p.log, Logger: slog.New(slog.NewTextHandler(&p.logged, nil))})
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.store.Close() })
	p.cache, err = gencache.New(p.store, "main", textOptions{Remote: remote})
	require.NoError(t, err)
	return p
}

func onTracker(t *testing.T, o fakedb.Options, test func(*tracker)) {
	synctest.Test(t, func(t *testing.T) { test(startTracker(t, fakedb.New(), o, nil)) })
}

func (p *tracker) selectTitle(ctx context.Context) (string, error) {
	p.loads.Add(1)
	p.log.Track(ctx, fakedb.Scope("sql:posts", touch.Rows|titleColumn), fakedb.Scope("sql:posts/*", touch.Rows|titleColumn))
	return "title", nil
}

// loaded fetches a tracked value, and reports whether that ran its loader.
func (p *tracker) loaded(k gencache.Key) bool {
	before := p.loads.Load()
	_, err := p.cache.Fetch(p.Context(), k, p.selectTitle)
	assert.NoError(p, err)
	return p.loads.Load() > before
}

// checksIn returns how many checks f makes.
func (p *tracker) checksIn(f func()) int64 {
	before := p.log.Checks.Load()
	f()
	return p.log.Checks.Load() - before
}

func (p *tracker) update(columns touch.Columns) { p.db.Commit(fakedb.Scope("sql:posts", columns)) }

func TestAHitCostsOneCheckAndAMissOrASelfVersionedHitNone(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		assert.Zero(p, p.checksIn(func() { p.loaded(keyP) }))
		assert.EqualValues(p, 1, p.checksIn(func() { assert.False(p, p.loaded(keyP)) }))

		versioned := gencache.RecordKey("post", 1).Version(1)
		_, err := p.cache.Fetch(p.Context(), versioned, func(context.Context) (string, error) { return "v", nil })
		require.NoError(p, err)
		assert.Zero(p, p.checksIn(func() {
			_, found := p.cache.Get(p.Context(), versioned)
			assert.True(p, found)
		}))
	})
}

func TestChecksOverlapOnlyWhereTheDatabaseIsDistant(t *testing.T) {
	// longestWait returns how long a hit waits at most, in round trips, while 200 arrive in the time of ten.
	longestWait := func(roundTrip time.Duration) (longest float64, checks int64) {
		synctest.Test(t, func(t *testing.T) {
			p := startTracker(t, fakedb.New(), fakedb.Options{MaxChecks: 4}, nil)
			p.delay.Store(int64(roundTrip))
			p.loaded(keyP)
			p.loaded(keyP)
			waits := make([]time.Duration, 200)
			checks = p.checksIn(func() {
				var readers sync.WaitGroup
				for i := range waits {
					time.Sleep(roundTrip / 20)
					readers.Go(func() {
						began := time.Now()
						assert.False(p, p.loaded(keyP))
						waits[i] = time.Since(began)
					})
				}
				readers.Wait()
			})
			longest = float64(slices.Max(waits)) / float64(roundTrip)
		})
		return longest, checks
	}
	wait, checks := longestWait(2 * time.Millisecond)
	assert.LessOrEqual(t, wait, 1.25)
	assert.LessOrEqual(t, checks, int64(42))

	_, checks = longestWait(200 * time.Microsecond)
	assert.LessOrEqual(t, checks, int64(12))
}

func TestABatcherMissesForARequestWhoseCheckHasFailed(t *testing.T) {
	onTracker(t, fakedb.Options{Poll: time.Second}, func(p *tracker) {
		load := func(ctx context.Context, missing []gencache.Key, put func(gencache.Key, string)) error {
			title, err := p.selectTitle(ctx)
			put(missing[0], title)
			return err
		}
		batcher, err := gencache.NewBatcher(p.cache, func(k gencache.Key) gencache.Key { return k }, load, gencache.BatchOptions{})
		require.NoError(p, err)
		p.loaded(keyP)
		p.loaded(keyP)

		p.update(titleColumn)
		p.down.Store(true)
		request := &validity.Request{IgnoresPoll: true}
		request.Begin()
		_, err = batcher.Fetch(engine.WithRequest(p.Context(), request), keyP)
		require.NoError(p, err)
		assert.EqualValues(p, 2, p.loads.Load())
	})
}

func TestOneCheckServesAllKeysAndNestedFetchesOfACall(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.loaded(keyP)
		p.loaded(keyQ)
		assert.EqualValues(p, 1, p.checksIn(func() {
			assert.Len(p, p.cache.GetMulti(p.Context(), []gencache.Key{keyP, keyQ}).Values(), 2)
		}))
		assert.EqualValues(p, 1, p.checksIn(func() {
			_, err := p.cache.Fetch(p.Context(), keyR, func(ctx context.Context) (string, error) {
				_, _ = p.cache.Fetch(ctx, keyP, p.selectTitle)
				return p.cache.Fetch(ctx, keyQ, p.selectTitle)
			})
			assert.NoError(p, err)
		}))
		assert.EqualValues(p, 2, p.loads.Load())
	})
}

func TestAThousandCallersShareTwoChecks(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.loaded(keyP)
		p.loaded(keyP)
		p.delay.Store(int64(time.Millisecond))
		assert.LessOrEqual(p, p.checksIn(func() {
			var callers sync.WaitGroup
			for range 1000 {
				callers.Go(func() { p.loaded(keyP) })
			}
			callers.Wait()
		}), int64(2))
		assert.EqualValues(p, 1, p.loads.Load())
	})
}

func TestAnUpdateOutdatesOnlyTheReadersOfItsColumns(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.update(0)
		require.NoError(p, p.store.Sync(p.Context()))
		p.loaded(keyP)
		for range 3 {
			p.update(seenColumn)
			p.update(statusColumn)
		}
		assert.False(p, p.loaded(keyP))
		p.update(titleColumn | seenColumn)
		assert.True(p, p.loaded(keyP))
	})
}

func TestAChangeOutdatesOnceAlthoughItIsReadAgainWithItsNumber(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.loaded(keyP)
		p.update(titleColumn)
		require.True(p, p.loaded(keyP))
		require.Equal(p, 1, p.db.Unnumbered(), "a check writes nothing")
		time.Sleep(time.Second)
		require.Zero(p, p.db.Unnumbered())
		assert.False(p, p.loaded(keyP))
	})
}

func TestAValueThatIsLoadedAfterAnOwnWriteIsKept(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.update(0)
		p.log.Registry.Wrote()
		require.True(p, p.loaded(keyP))
		assert.False(p, p.loaded(keyP))
	})
}

func TestUnderPollChecksRunAheadOfTheReads(t *testing.T) {
	onTracker(t, fakedb.Options{Poll: 20 * time.Millisecond}, func(p *tracker) {
		p.loaded(keyP)
		p.loaded(keyP)
		p.delay.Store(int64(time.Millisecond))
		began := time.Now()
		checks := p.checksIn(func() {
			for range 3000 {
				require.False(p, p.loaded(keyP))
				time.Sleep(time.Millisecond)
			}
		})
		assert.Equal(p, 3*time.Second, time.Since(began), "no read waits")
		assert.LessOrEqual(p, checks, int64(200))
	})
}

func TestAnIdleProcessChecksEveryTwoSecondsAndSoLearnsOfADelete(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		versioned := gencache.RecordKey("post", 1).Version(1)
		require.NoError(p, p.cache.Set(p.Context(), versioned, "v"))
		others := p.log.Comparisons.Load() + p.log.Numberings.Load()
		assert.InDelta(p, 30, p.checksIn(func() { time.Sleep(time.Minute) }), 1)
		assert.Equal(p, others, p.log.Comparisons.Load()+p.log.Numberings.Load())

		require.NoError(p, startTracker(p.T, p.db, fakedb.Options{}, nil).cache.Delete(p.Context(), versioned))
		time.Sleep(2*time.Second + 1)
		_, found := p.cache.Get(p.Context(), versioned)
		assert.False(p, found)
	})
}

func TestOnlyTheFirstFewReadsWaitForASlowLog(t *testing.T) {
	for _, delay := range []time.Duration{300 * time.Millisecond, time.Hour} {
		onTracker(t, fakedb.Options{}, func(p *tracker) {
			p.loaded(keyP)
			p.delay.Store(int64(delay))
			var waits int
			for range 3000 {
				began := time.Now()
				require.True(p, p.loaded(keyP))
				require.LessOrEqual(p, time.Since(began), 500*time.Millisecond)
				if time.Since(began) > 0 {
					waits++
				}
				time.Sleep(20 * time.Millisecond)
			}
			assert.LessOrEqual(p, waits, 6)

			p.delay.Store(0)
			time.Sleep(15 * time.Second)
			assert.False(p, p.loaded(keyP))
		})
	}
}

func TestCallersShareLoadsWhileTheLogIsDown(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.down.Store(true)
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				_, err := p.cache.Fetch(p.Context(), keyP, func(ctx context.Context) (string, error) {
					time.Sleep(time.Second)
					return p.selectTitle(ctx)
				})
				assert.NoError(p, err)
			})
			time.Sleep(time.Millisecond)
		}
		callers.Wait()
		assert.EqualValues(p, 2, p.loads.Load(), "the first load began too early for all but its own caller")
	})
}

func TestAChangeThatIsDeletedFromTheOutboxStillReachesOtherProcesses(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		other := startTracker(p.T, p.db, fakedb.Options{}, nil)
		p.loaded(keyP)
		other.loaded(keyP)
		p.update(titleColumn)
		require.True(p, p.loaded(keyP))
		p.db.EmptyOutbox()
		time.Sleep(5 * time.Second)
		assert.True(p, other.loaded(keyP))

		numberings := p.log.Numberings.Load()
		time.Sleep(time.Minute)
		assert.Equal(p, numberings, p.log.Numberings.Load())
	})
}

func TestAnOpenTransactionMakesOnlyTheReadersOfItsTablesMiss(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		p.loaded(keyP)
		tx := p.log.Registry.Begin()
		tx.Write([]uint64{touch.Hash("sql:users/*")})
		assert.False(p, p.loaded(keyP))
		tx.Write([]uint64{touch.Hash("sql:posts/*")})
		assert.True(p, p.loaded(keyP))
		tx.End(false)
		assert.False(p, p.loaded(keyP))
	})
}

func TestAVersionThatIsSetInATransactionIsSharedOnlyAfterItsCommit(t *testing.T) {
	for _, committed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			remote := cachetest.NewRemote()
			p := startTracker(t, fakedb.New(), fakedb.Options{}, remote)
			versioned := gencache.RecordKey("post", 1).Version(2)
			tx := p.log.Registry.Begin()
			tx.WriteAll()
			require.NoError(t, p.cache.Set(t.Context(), versioned, "draft"))
			synctest.Wait()
			require.Empty(t, remote.Values())

			tx.End(committed)
			synctest.Wait()
			_, found := p.cache.Get(t.Context(), versioned)
			assert.Equal(t, committed, found)
			assert.Equal(t, committed, len(remote.Values()) == 1)
		})
	}
}

func TestALostContextIsTrackedAndNamedInOneWarning(t *testing.T) {
	for name, read := range map[string]func(*tracker){
		"a query": func(p *tracker) { _, _ = p.selectTitle(context.Background()) },
		"a hit":   func(p *tracker) { p.cache.Get(context.Background(), keyQ) },
	} {
		onTracker(t, fakedb.Options{}, func(p *tracker) {
			var loads int
			for range 2 {
				p.loaded(keyQ)
				for range 2 {
					_, err := p.cache.Fetch(p.Context(), keyP, func(context.Context) (string, error) {
						loads++
						read(p)
						return "", nil
					})
					require.NoError(p, err)
				}
				p.update(titleColumn)
			}
			assert.Equal(p, 2, loads, name)
			assert.Equal(p, 1, strings.Count(p.logged.String(), "without the context"), name)
			assert.Contains(p, p.logged.String(), "check_test.go:", name)
		})
	}
}

func TestAFetchWithoutItsLoadersContextPassesOnAllThatOutdatesItsValue(t *testing.T) {
	versioned := gencache.RecordKey("post", 1).Version(1)
	for name, part := range map[string]struct {
		key     gencache.Key
		declare func(context.Context)
		outdate func(*tracker)
	}{
		"a scope": {
			key:     versioned,
			declare: func(ctx context.Context) { gencache.DependOn(ctx, "prices") },
			outdate: func(p *tracker) { require.NoError(p, p.store.Touch(p.Context(), "prices")) },
		},
		"a deadline": {
			key:     versioned,
			declare: func(ctx context.Context) { gencache.ExpireAt(ctx, time.Now().Add(time.Minute)) },
			outdate: func(*tracker) { time.Sleep(2 * time.Minute) },
		},
		"a Delete": {
			key:     keyQ,
			declare: func(context.Context) {},
			outdate: func(p *tracker) { require.NoError(p, p.cache.Delete(p.Context(), keyQ)) },
		},
	} {
		for _, partIsCached := range []bool{false, true} {
			onTracker(t, fakedb.Options{}, func(p *tracker) {
				source := "old"
				fetchPart := func(context.Context) (string, error) {
					return p.cache.Fetch(context.Background(), part.key, func(ctx context.Context) (string, error) {
						part.declare(ctx)
						return source, nil
					})
				}
				fetchWhole := func() string {
					whole, err := p.cache.Fetch(p.Context(), keyP, fetchPart)
					require.NoError(p, err)
					return whole
				}
				if partIsCached {
					_, err := fetchPart(p.Context())
					require.NoError(p, err)
				}
				fetchWhole()
				_, found := p.cache.Get(p.Context(), keyP)
				require.True(p, found, name)

				source = "new"
				part.outdate(p)
				assert.Equal(p, "new", fetchWhole(), "%s; the part was cached: %v", name, partIsCached)
			})
		}
	}
}

func TestAQueryWithTheContextOfAnOuterLoaderCountsForTheInnerOne(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		_, err := p.cache.Fetch(p.Context(), keyP, func(outer context.Context) (string, error) {
			return p.cache.Fetch(outer, keyQ, func(context.Context) (string, error) { return p.selectTitle(outer) })
		})
		require.NoError(p, err)
		p.update(titleColumn)
		assert.True(p, p.loaded(keyQ))
	})
}

func TestAQueryOutsideAnyLoaderCountsForNone(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		_, err := p.cache.Fetch(p.Context(), keyP, func(context.Context) (string, error) {
			var elsewhere sync.WaitGroup
			elsewhere.Go(func() { _, _ = p.selectTitle(context.Background()) })
			elsewhere.Wait()
			return "", nil
		})
		require.NoError(p, err)
		p.update(titleColumn)
		assert.False(p, p.loaded(keyP))
		assert.Empty(p, p.logged.String())
	})
}

func TestASingleWritersLogWaitsForOpenTransactionsAndItsCallersDoNot(t *testing.T) {
	onTracker(t, fakedb.Options{SingleWriter: true}, func(p *tracker) {
		tx := p.log.Registry.Begin()
		began := time.Now()
		require.NoError(p, errors.Join(p.store.Touch(p.Context(), "prices"), p.store.Sync(p.Context())))
		assert.Zero(p, time.Since(began))
		time.Sleep(time.Second)
		require.Zero(p, p.log.Appends.Load())
		tx.End(true)
		synctest.Wait()
		require.EqualValues(p, 1, p.log.Appends.Load())

		defer p.log.Registry.Begin().End(true)
		require.NoError(p, p.store.Touch(p.Context(), "prices"))
		time.Sleep(p.store.MaxLag() + time.Second)
		assert.EqualValues(p, 2, p.log.Appends.Load(), "it waits for MaxLag at most")
	})
}

func TestAStatementThatCloseInterruptsIsNoOutage(t *testing.T) {
	for _, name := range []string{"check", "comparison", "numbering"} {
		t.Run(name, func(t *testing.T) {
			onTracker(t, fakedb.Options{}, func(p *tracker) {
				calls := map[string]*atomic.Int64{"check": &p.log.Checks, "comparison": &p.log.Comparisons, "numbering": &p.log.Numberings}[name]
				p.delay.Store(int64(10 * time.Millisecond))
				p.update(titleColumn)
				before := calls.Load()
				go func() { _ = p.store.Sync(p.Context()) }()
				require.Eventually(p, func() bool { return calls.Load() > before }, time.Minute, time.Millisecond)
				require.NoError(p, p.store.Close())
				assert.Empty(p, p.logged.String())
				assert.Zero(p, p.store.Stats().LogErrors)
			})
		})
	}
}
