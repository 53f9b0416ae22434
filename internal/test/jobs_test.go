package test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// The tests in this file each follow one job from end to end, as an application would do it.

func TestUpdatingARecordMovesItsPagesToFreshKeys(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		post, author := article{"post", 1}, article{"author", 1}
		pages := func() []gencache.Key {
			return []gencache.Key{gencache.NewKey("teaser", post, "en"), gencache.NewKey("full", post, author, "en")}
		}
		old := pages()
		require.NoError(r, r.cache.SetMulti(r.ctx, []gencache.Item[string]{{Key: old[0], Value: "teaser"}, {Key: old[1], Value: "full"}}))

		author.version++
		require.Equal(r, []int{1}, r.cache.GetMulti(r.ctx, pages()).Missing())
		r.set(pages()[1], "edited")
		require.Equal(r, "teaser edited", spellResults(r.cache.GetMulti(r.ctx, pages())))
		r.wantHit(old[1], "full")

		for range 5000 {
			author.version++
			r.set(pages()[1], "edited")
		}
		require.Equal(r, "teaser -", spellResults(r.cache.GetMulti(r.ctx, old)))
	})
}

func TestAListOfFiftyLoadsOnlyWhatChangedInOneQuery(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		page := make([]article, 50)
		for i := range page {
			page[i].name = fmt.Sprint(100 - i)
		}
		var queries [][]article
		list := func() {
			results, err := gencache.FetchMulti(r.ctx, r.cache, page, article.CacheKey,
				func(_ context.Context, missing []article, put func(article, string)) error {
					queries = append(queries, missing)
					for i := range missing {
						row := missing[len(missing)-1-i]
						put(row, fmt.Sprint(row))
					}
					return nil
				})
			require.NoError(r, err)
			for i, row := range page {
				require.Equal(r, fmt.Sprint(row), results[i].Value)
			}
		}
		list()
		list()
		require.Equal(r, [][]article{page}, queries)
		page[7].version++
		page[30].version++
		list()
		require.Equal(r, [][]article{{page[7], page[30]}}, queries[1:])
	})
}

func TestAHundredCallersShareOneLoadAndCallbacksKeepTheirOrder(t *testing.T) {
	onBothRigs(t, textOptions{}, func(r *rig) {
		var loads atomic.Int32
		slow := taking(5*time.Second, func(context.Context) (string, error) { return fmt.Sprint("load", loads.Add(1)), nil })
		var callers sync.WaitGroup
		var notes syncedText
		var want string
		for i := range 100 {
			r.cache.FetchAsync(r.ctx, keyP, slow, noting(&notes, i))
			want += fmt.Sprintf("%d:load1:<nil> ", i)
			callers.Go(func() {
				got, err := r.cache.Fetch(r.ctx, keyP, slow)
				assert.NoError(r, err)
				assert.Equal(r, "load1", got)
			})
		}
		callers.Wait()
		passTime(0)
		require.Equal(r, want, notes.String())
		require.EqualValues(r, 1, loads.Load())
	})
}

func TestASlowAPIIsCachedForADayAndMadeFreshByOneTouch(t *testing.T) {
	const day, latency = 24 * time.Hour, 8 * time.Second
	o := textOptions{TTL: day, NotFoundTTL: time.Minute, StaleFor: time.Hour, StaleIfError: day, LoadTimeout: 15 * time.Second}
	onRig(t, o, func(r *rig) {
		building := gencache.ScopeOf("building", 42)
		ask := func(date string, api textLoader) *pendingFetch {
			return r.begin(r.ctx, r.under(building, date), taking(latency, api))
		}
		require.Equal(r, latency, ask("monday", returning("9:00")).want("9:00").took)
		require.Equal(r, latency, ask("sunday", failingWith(gencache.ErrNotFound)).wantError(gencache.ErrNotFound).took)
		require.Zero(r, ask("monday", returning("10:00")).want("9:00").took)
		require.Zero(r, ask("sunday", returning("10:00")).wantError(gencache.ErrNotFound).took)

		r.touch(gencache.ScopeOf("building", "42"))
		ask("monday", returning("10:00")).want("10:00")
		ask("sunday", returning("10:00")).want("10:00")

		passTime(day)
		require.Zero(r, ask("monday", returning("11:00")).want("10:00").took, "while it is refreshed")
		passTime(latency)
		require.Zero(r, ask("monday", returning("12:00")).want("11:00").took)

		passTime(day + 2*time.Hour)
		require.Equal(r, latency, ask("monday", failingWith(errOutage)).want("11:00").took, "while the API is away")
		r.touch(building)
		ask("monday", failingWith(errOutage)).wantError(errOutage)
	})
}
