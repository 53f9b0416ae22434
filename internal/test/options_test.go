package test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

func TestJitterSpreadsExpiriesAndNeverLengthensATTL(t *testing.T) {
	onRig(t, textOptions{TTL: time.Minute, Jitter: 20 * time.Second}, func(r *rig) {
		var keys []gencache.Key
		for i := range 400 {
			if keys = append(keys, rowKey(i)); i%2 == 0 {
				r.set(keys[i], "v")
			} else {
				r.wantFetch(keys[i], returning("v"), "v")
			}
		}
		fresh := func(after time.Duration) int {
			passTime(after)
			return len(r.cache.GetMulti(r.ctx, keys).Values())
		}
		assert.Equal(r, 400, fresh(40*time.Second))
		assert.InDelta(r, 200, fresh(10*time.Second), 70)
		assert.Zero(r, fresh(10*time.Second))
	})
}

func TestJitterLeavesSomeOfAShorterTTL(t *testing.T) {
	onRig(t, textOptions{TTL: time.Hour, Jitter: time.Hour}, func(r *rig) {
		require.NoError(r, r.cache.SetMulti(r.ctx, []gencache.Item[string]{{Key: keyP, Value: "v", TTL: time.Second}}))
		r.wantHit(keyP, "v")
		passTime(time.Second)
		r.wantMiss(keyP)
	})
}

func TestWithCloneEveryCallerMayChangeWhatItGets(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		c := addCache(r, "lists", gencache.Options[[]int]{Clone: slices.Clone[[]int]})
		load := func(context.Context) ([]int, error) {
			time.Sleep(time.Second)
			return []int{1}, nil
		}
		loadAll := func(_ context.Context, missing []int, put func(int, []int)) error {
			put(missing[0], []int{1})
			return nil
		}
		batcher, err := gencache.NewBatcher(c, rowKey, loadAll, gencache.BatchOptions{})
		require.NoError(r, err)
		leaves := tree.Tree[int, []int]{
			Key:      rowKey,
			Children: func(_ context.Context, missed []int) ([][]int, error) { return make([][]int, len(missed)), nil },
			Build:    func(context.Context, int, [][]int) ([]int, error) { return []int{1}, nil },
		}
		one := func(v []int, _ error) [][]int { return [][]int{v} }
		all := func(results gencache.Results[[]int], _ error) [][]int { return results.Values() }

		for name, read := range map[string]func() [][]int{
			"Fetch":      func() [][]int { return one(c.Fetch(r.ctx, rowKey(1), load)) },
			"FetchMulti": func() [][]int { return all(gencache.FetchMulti(r.ctx, c, []int{1, 1}, rowKey, loadAll)) },
			"Batcher":    func() [][]int { return one(batcher.Fetch(r.ctx, 1)) },
			"a tree": func() [][]int {
				values, _ := leaves.Resolve(r.ctx, c, 1, 1)
				return values
			},
			"FetchAsync and a waiter": func() [][]int {
				got := make(chan []int)
				c.FetchAsync(r.ctx, rowKey(1), load, func(v []int, _ error) { got <- v })
				return append(one(c.Fetch(r.ctx, rowKey(1), load)), <-got)
			},
			"Set, Get and GetMulti": func() [][]int {
				own := []int{1}
				require.NoError(r, c.Set(r.ctx, rowKey(1), own))
				got, _ := c.Get(r.ctx, rowKey(1))
				return append(c.GetMulti(r.ctx, []gencache.Key{rowKey(1)}).Values(), got, own)
			},
		} {
			require.NoError(r, c.Clear(r.ctx))
			for range 3 { // a miss, and then hits
				values := read()
				require.NotEmpty(r, values, name)
				for _, v := range values {
					require.Equal(r, []int{1}, v, name)
					v[0] = 2
				}
			}
		}
	})
}
