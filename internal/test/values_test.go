package test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// eachWayToShare gets a value of build twice, in each way that could give two callers one value, and calls check.
func eachWayToShare[V any](t *testing.T, o gencache.Options[V], build func() V, check func(t assert.TestingT, first, second V)) {
	type cache = gencache.Cache[V]
	type loader = func(context.Context) (V, error)
	load := func(context.Context) (V, error) { return build(), nil }
	bulk := func(_ context.Context, missing []int, put func(int, V)) error {
		v := build()
		for _, id := range missing {
			put(id, v)
		}
		return nil
	}
	fetch := func(r *rig, c *cache, load loader) V {
		v, err := c.Fetch(r.ctx, rowKey(1), load)
		assert.NoError(r, err)
		return v
	}
	fetchTwo := func(ctx context.Context, r *rig, c *cache, ids ...int) (V, V) {
		results, err := gencache.FetchMulti(ctx, c, ids, rowKey, bulk)
		require.NoError(r, err)
		return results[0].Value, results[1].Value
	}
	together := func(get func() V) (first, second V) {
		var wg sync.WaitGroup
		wg.Go(func() { first = get() })
		wg.Go(func() { second = get() })
		wg.Wait()
		return first, second
	}
	slow := func(declare func(context.Context)) loader {
		return func(ctx context.Context) (V, error) {
			time.Sleep(time.Second)
			declare(ctx)
			return build(), nil
		}
	}
	for name, getTwice := range map[string]func(*rig, *cache) (V, V){
		"a miss and a hit": func(r *rig, c *cache) (V, V) { return fetch(r, c, load), fetch(r, c, load) },
		"a loader and a hit": func(r *rig, c *cache) (V, V) {
			loaded := build()
			fetch(r, c, func(context.Context) (V, error) { return loaded, nil })
			return loaded, fetch(r, c, load)
		},
		"Set and Get": func(r *rig, c *cache) (V, V) {
			given := build()
			require.NoError(r, c.Set(r.ctx, keyP, given))
			got, _ := c.Get(r.ctx, keyP)
			return given, got
		},
		"SetMulti of one item": func(r *rig, c *cache) (V, V) {
			given := build()
			require.NoError(r, c.SetMulti(r.ctx, []gencache.Item[V]{{Key: rowKey(1), Value: given}}))
			return given, fetch(r, c, load)
		},
		"GetMulti": func(r *rig, c *cache) (V, V) {
			fetch(r, c, load)
			results := c.GetMulti(r.ctx, []gencache.Key{rowKey(1), rowKey(1)})
			return results[0].Value, results[1].Value
		},
		"one record twice in a batch": func(r *rig, c *cache) (V, V) { return fetchTwo(r.ctx, r, c, 1, 1) },
		"one answer for two records":  func(r *rig, c *cache) (V, V) { return fetchTwo(r.ctx, r, c, 1, 2) },
		"a batch under Bypass":        func(r *rig, c *cache) (V, V) { return fetchTwo(gencache.Bypass(r.ctx), r, c, 1, 1) },
		"a waiter": func(r *rig, c *cache) (V, V) {
			return together(func() V { return fetch(r, c, slow(func(context.Context) {})) })
		},
		"a waiter for a value that is not stored": func(r *rig, c *cache) (V, V) {
			return together(func() V { return fetch(r, c, slow(func(ctx context.Context) { gencache.ExpireAt(ctx, time.Now()) })) })
		},
		"FetchAsync": func(r *rig, c *cache) (V, V) {
			return together(func() V {
				done := make(chan V)
				c.FetchAsync(r.ctx, keyP, load, func(v V, _ error) { done <- v })
				return <-done
			})
		},
		"a Batcher": func(r *rig, c *cache) (V, V) {
			b, err := gencache.NewBatcher(c, rowKey, bulk, gencache.BatchOptions{})
			require.NoError(r, err)
			return together(func() V {
				v, _ := b.Fetch(r.ctx, 1)
				return v
			})
		},
		"two parents in a tree": func(r *rig, c *cache) (V, V) {
			var seen []V
			_, err := tree.Tree[int, V]{
				Key: rowKey,
				Children: func(_ context.Context, missed []int) ([][]int, error) {
					return [][][]int{1: {nil}, 2: {{0}, {0}}}[len(missed)], nil
				},
				Build: func(ctx context.Context, _ int, children []V) (V, error) {
					seen = append(seen, children...)
					return load(ctx)
				},
			}.Resolve(r.ctx, c, 1, 2)
			require.NoError(r, err)
			return seen[0], seen[1]
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, textOptions{}, func(r *rig) {
				first, second := getTwice(r, addCache(r, "values", o))
				check(r, first, second)
			})
		})
	}
}

func TestWhatOneCallerChangesNoOtherSees(t *testing.T) {
	type account struct {
		Greeting string
		Numbers  []int
		Rights   map[string]bool
		Self     *account
	}
	build := func() *account {
		a := &account{Numbers: []int{1, 2, 3}, Rights: map[string]bool{"read": true}}
		a.Self = a
		return a
	}
	for name, o := range map[string]gencache.Options[*account]{
		"by default": {},
		"with Size":  {Size: func(*account) int64 { return 100 }},
		"with Clone": {Clone: func(a *account) *account {
			c := &account{Greeting: a.Greeting, Numbers: slices.Clone(a.Numbers), Rights: maps.Clone(a.Rights)}
			c.Self = c
			return c
		}},
	} {
		t.Run(name, func(t *testing.T) {
			eachWayToShare(t, o, build, func(t assert.TestingT, first, second *account) {
				first.Self.Greeting = "for the first"
				first.Numbers = slices.DeleteFunc(first.Numbers, func(n int) bool { return n == 1 })
				first.Rights["admin"] = true
				assert.Equal(t, "for the first", first.Greeting)
				assert.Equal(t, build(), second)
			})
		})
	}
}

func TestCallersThatAppendToAnUnexportedSliceDoNotOverwriteEachOther(t *testing.T) {
	type user struct {
		Name  string
		roles []string
	}
	build := func() *user { return &user{roles: append(make([]string, 0, 8), "reader")} }
	eachWayToShare(t, gencache.Options[*user]{}, build, func(t assert.TestingT, first, second *user) {
		first.roles = append(first.roles, "guest")
		second.roles = append(second.roles, "admin")
		assert.Equal(t, []string{"reader", "guest"}, first.roles)
	})
}

func TestWaitersGetTheirOwnCopiesOfAValueThatIsTooLargeToStore(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		c := addCache(r, "lists", gencache.Options[[]int]{Size: func([]int) int64 { return 1 << 60 }})
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				list, err := c.Fetch(r.ctx, keyP, func(context.Context) ([]int, error) {
					time.Sleep(time.Second)
					return []int{0}, nil
				})
				assert.NoError(r, err)
				list[0]++
				assert.Equal(r, []int{1}, list)
			})
		}
		wg.Wait()
	})
}

type (
	siteSettings struct {
		Names  map[int]string
		Recent []int
	}
	themedPage struct {
		Title    string
		Settings *siteSettings
	}
)

func TestTheCallersObjectsAreNeverWrittenTo(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		settings := &siteSettings{Recent: make([]int, 0, 64)}
		require.NoError(r, addCache(r, "pages", gencache.Options[themedPage]{}).Set(r.ctx, keyP, themedPage{"t", settings}))
		require.NoError(r, addCache(r, "settings", gencache.Options[*siteSettings]{}).Set(r.ctx, keyP, settings))
		assert.Equal(r, 64, cap(settings.Recent))
	})
}

func TestNewLogsWhichFieldsAreShared(t *testing.T) {
	logOf := func(o gencache.Options[themedPage]) string {
		var logged strings.Builder
		store, err := gencache.NewStore(gencache.Config{Logger: slog.New(slog.NewTextHandler(&logged, nil))})
		require.NoError(t, err)
		_, err = gencache.New(store, "pages", o)
		require.NoError(t, err)
		require.NoError(t, store.Close())
		return logged.String()
	}
	assert.Contains(t, logOf(gencache.Options[themedPage]{}), "shared=[test.themedPage.Settings]")
	assert.Empty(t, logOf(gencache.Options[themedPage]{Shared: true}))
}

func TestSharedAndCloneContradictEachOther(t *testing.T) {
	_, err := gencache.New(newBareStore(t), "lists", gencache.Options[[]int]{Shared: true, Clone: slices.Clone[[]int]})
	assert.ErrorContains(t, err, "Options.Shared")
}

func TestAHitWithNothingToCopyAllocatesNothing(t *testing.T) {
	type flat struct {
		ID      int
		Title   string
		Updated time.Time
	}
	store := newBareStore(t)
	assert.Zero(t, testing.AllocsPerRun(100, hitOf(t, store, "text", gencache.Options[string]{}, "text")))
	assert.Zero(t, testing.AllocsPerRun(100, hitOf(t, store, "flat", gencache.Options[flat]{}, flat{1, "title", time.Now()})))
	assert.Zero(t, testing.AllocsPerRun(100, hitOf(t, store, "shared", gencache.Options[[]int]{Shared: true}, []int{1})))
}

// hitOf stores v in a new cache, and returns a function that reads it.
func hitOf[V any](t testing.TB, store *gencache.Store, name string, o gencache.Options[V], v V) func() {
	c, err := gencache.New(store, name, o)
	require.NoError(t, err)
	require.NoError(t, c.Set(t.Context(), keyP, v))
	return func() {
		if _, found := c.Get(context.Background(), keyP); !found {
			t.Fatal("a miss")
		}
	}
}

func BenchmarkHitByValueType(b *testing.B) {
	type post struct {
		ID          int
		Title, Body string
		Updated     time.Time
	}
	store, err := gencache.NewStore(gencache.Config{})
	require.NoError(b, err)
	defer store.Close()
	p := post{1, "title", "body", time.Now()}
	for name, hit := range map[string]func(){
		"string":         hitOf(b, store, "a", gencache.Options[string]{}, p.Body),
		"flat struct":    hitOf(b, store, "b", gencache.Options[post]{}, p),
		"pointer":        hitOf(b, store, "c", gencache.Options[*post]{}, &p),
		"shared pointer": hitOf(b, store, "d", gencache.Options[*post]{Shared: true}, &p),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				hit()
			}
		})
	}
}
