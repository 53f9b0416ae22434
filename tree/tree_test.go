package tree_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// What trees have in common with fragments is tested in internal/engine/unfold.

func newCache(t *testing.T, o gencache.Options[int]) *gencache.Cache[int] {
	t.Helper()
	store, err := gencache.NewStore(gencache.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	cache, err := gencache.New(store, "numbers", o)
	require.NoError(t, err)
	return cache
}

// fibonacci is a graph whose paths grow exponentially, and whose nodes do not.
func fibonacci() tree.Tree[int, int] {
	return tree.Tree[int, int]{
		Key: func(n int) gencache.Key { return gencache.RecordKey("fibonacci", n) },
		Children: func(_ context.Context, missed []int) ([][]int, error) {
			lists := make([][]int, len(missed))
			for i, n := range missed {
				if n > 1 {
					lists[i] = []int{n - 1, n - 2}
				}
			}
			return lists, nil
		},
		Build: func(_ context.Context, n int, children []int) (int, error) {
			if len(children) == 0 {
				return n, nil
			}
			return children[0] + children[1], nil
		},
	}
}

func TestValuesComeInTheOrderOfTheRoots(t *testing.T) {
	cache := newCache(t, gencache.Options[int]{})
	for _, state := range []string{"cold", "warm"} {
		values, err := fibonacci().Resolve(t.Context(), cache, 10, 0, 45, 10)
		require.NoError(t, err)
		assert.Equal(t, []int{55, 0, 1134903170, 55}, values, state)
	}
}

func TestNoRootsGiveAnEmptyList(t *testing.T) {
	values, err := fibonacci().Resolve(t.Context(), newCache(t, gencache.Options[int]{}))
	require.NoError(t, err)
	assert.Equal(t, []int{}, values)
}

func TestNodesAreOrdinaryEntriesOfTheCache(t *testing.T) {
	cache, f := newCache(t, gencache.Options[int]{}), fibonacci()
	require.NoError(t, cache.Set(t.Context(), f.Key(2), 100))
	_, err := f.Resolve(t.Context(), cache, 4)
	require.NoError(t, err)
	value, _ := cache.Get(t.Context(), f.Key(3))
	assert.Equal(t, 101, value)
}

func TestANodeRememberedAsNotFoundIsAnError(t *testing.T) {
	cache, f := newCache(t, gencache.Options[int]{NotFoundTTL: 1 << 60}), fibonacci()
	_, err := cache.Fetch(t.Context(), f.Key(2), func(context.Context) (int, error) { return 0, gencache.ErrNotFound })
	require.ErrorIs(t, err, gencache.ErrNotFound)
	_, err = f.Resolve(t.Context(), cache, 4)
	assert.ErrorIs(t, err, gencache.ErrNotFound)
}

func TestWhatWasBuiltBeforeAnErrorIsKept(t *testing.T) {
	cache, f := newCache(t, gencache.Options[int]{}), fibonacci()
	f.Build = func(_ context.Context, n int, _ []int) (int, error) {
		if n == 0 {
			return 0, assert.AnError
		}
		return n, nil
	}
	values, err := f.Resolve(t.Context(), cache, 2)
	require.ErrorIs(t, err, assert.AnError)
	assert.Nil(t, values)
	assert.Equal(t, []int{0, 2}, cache.GetMulti(t.Context(), []gencache.Key{f.Key(0), f.Key(1), f.Key(2)}).Missing())
}

func TestChildrenMustReturnOneListPerNode(t *testing.T) {
	for _, lists := range [][][]int{nil, {nil}, {nil, nil, nil}} {
		f := fibonacci()
		f.Children = func(context.Context, []int) ([][]int, error) { return lists, nil }
		_, err := f.Resolve(t.Context(), newCache(t, gencache.Options[int]{}), 0, 1)
		assert.ErrorContains(t, err, "lists for 2 nodes")
	}
}

func TestAnIncompleteTreeIsAnError(t *testing.T) {
	f := fibonacci()
	for _, incomplete := range []tree.Tree[int, int]{
		{Children: f.Children, Build: f.Build}, {Key: f.Key, Build: f.Build}, {Key: f.Key, Children: f.Children},
	} {
		_, err := incomplete.Resolve(t.Context(), newCache(t, gencache.Options[int]{}), 1)
		assert.ErrorContains(t, err, "is nil")
	}
	_, err := f.Resolve(t.Context(), nil, 1)
	assert.ErrorContains(t, err, "is nil")
}
