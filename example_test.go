package gencache_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gencache/gencache"
)

// must keeps the examples short. An application would return the error.
func must[T any](v T, err error) T {
	mustSucceed(err)
	return v
}

func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

func ExampleNewStore() {
	store, err := gencache.NewStore(gencache.Config{MaxBytes: 256 << 20})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer store.Close()

	fmt.Println(store.Stats().MaxBytes>>20, "MiB")
	// Output: 256 MiB
}

func ExampleNew() {
	store := must(gencache.NewStore(gencache.Config{}))
	defer store.Close()

	// For an outside API that is slow, and sometimes away.
	options := gencache.Options[[]string]{
		TTL:          24 * time.Hour,
		NotFoundTTL:  time.Minute,
		StaleFor:     time.Hour,
		StaleIfError: 24 * time.Hour,
		LoadTimeout:  15 * time.Second,
	}
	_, err := gencache.New(store, "tour times", options)
	fmt.Println(err)
	_, err = gencache.New(store, "tour times", options)
	fmt.Println(err)
	// Output:
	// <nil>
	// gencache: the name "tour times" is in use; create each cache once and keep it
}

func ExampleCache_Set() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	titles := must(gencache.New(store, "titles", gencache.Options[string]{}))

	key := gencache.RecordKey("post", 7)
	mustSucceed(titles.Set(ctx, key, "Draft"))
	mustSucceed(titles.Set(ctx, key, "Final"))
	fmt.Println(titles.Get(ctx, key))
	// Output: Final true
}

func ExampleCache_Get() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	lengths := must(gencache.New(store, "lengths", gencache.Options[int]{}))

	post := gencache.RecordKey("post", 7)
	mustSucceed(lengths.Set(ctx, post.Version(1), 120))
	fmt.Println(lengths.Get(ctx, post.Version(1)))
	fmt.Println(lengths.Get(ctx, post.Version(2)))
	// Output:
	// 120 true
	// 0 false
}

func ExampleCache_Delete() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	lengths := must(gencache.New(store, "lengths", gencache.Options[int]{}))

	post := gencache.RecordKey("post", 7)
	mustSucceed(lengths.Set(ctx, post.Version(1), 120))
	mustSucceed(lengths.Delete(ctx, post)) // every version of it
	fmt.Println(lengths.Get(ctx, post.Version(1)))
	// Output: 0 false
}

func ExampleCache_Clear() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	rates := must(gencache.New(store, "rates", gencache.Options[float64]{}))

	mustSucceed(rates.Set(ctx, gencache.NewKey("EUR", "USD"), 1.1))
	mustSucceed(rates.Clear(ctx))
	fmt.Println(rates.Get(ctx, gencache.NewKey("EUR", "USD")))
	// Output: 0 false
}

func ExampleCache_Fetch() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	titles := must(gencache.New(store, "titles", gencache.Options[string]{TTL: time.Hour, NotFoundTTL: time.Minute}))
	table := map[int]string{7: "Hello"}

	for _, id := range []int{7, 7, 8, 8} {
		title, err := titles.Fetch(ctx, gencache.RecordKey("post", id), func(context.Context) (string, error) {
			fmt.Println("loading", id)
			title, ok := table[id]
			if !ok {
				return "", gencache.ErrNotFound
			}
			return title, nil
		})
		fmt.Printf("%q, not found: %t\n", title, errors.Is(err, gencache.ErrNotFound))
	}
	// Output:
	// loading 7
	// "Hello", not found: false
	// "Hello", not found: false
	// loading 8
	// "", not found: true
	// "", not found: true
}

func ExampleCache_FetchAsync() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	reports := must(gencache.New(store, "reports", gencache.Options[string]{}))
	build := func(context.Context) (string, error) {
		fmt.Println("building")
		return "the report", nil
	}

	replies := make(chan string)
	for caller := range 3 {
		reports.FetchAsync(ctx, gencache.NewKey("sales", 2026), build, func(report string, err error) {
			replies <- fmt.Sprintln(caller, report, err)
		})
	}
	fmt.Print(<-replies, <-replies, <-replies)
	// Output:
	// building
	// 0 the report <nil>
	// 1 the report <nil>
	// 2 the report <nil>
}

func ExampleCache_GetMulti() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	titles := must(gencache.New(store, "titles", gencache.Options[string]{}))

	keys := []gencache.Key{gencache.RecordKey("post", 1), gencache.RecordKey("post", 2), gencache.RecordKey("post", 3)}
	mustSucceed(titles.Set(ctx, keys[1], "Second"))
	results := titles.GetMulti(ctx, keys)
	fmt.Println(results.Values(), results.Missing())
	// Output: [Second] [0 2]
}

func ExampleCache_SetMulti() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	titles := must(gencache.New(store, "titles", gencache.Options[string]{TTL: time.Hour}))

	mustSucceed(titles.SetMulti(ctx, []gencache.Item[string]{
		{Key: gencache.RecordKey("post", 1), Value: "For an hour"},
		{Key: gencache.RecordKey("post", 2), Value: "For a day", TTL: 24 * time.Hour},
	}))
	fmt.Println(titles.Get(ctx, gencache.RecordKey("post", 2)))
	// Output: For a day true
}

func ExampleFetchMulti() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	cards := must(gencache.New(store, "cards", gencache.Options[string]{}))
	table := map[int]Post{1: {1, newYear, "One"}, 2: {2, newYear, "Two"}, 3: {3, newYear, "Three"}}
	queryPosts := func(_ context.Context, wanted []Post) (rows []Post, err error) {
		fmt.Println("one query for", len(wanted))
		for _, p := range wanted {
			rows = append(rows, table[p.ID])
		}
		return rows, nil
	}

	list := func(posts ...Post) {
		results, err := gencache.FetchMulti(ctx, cards, posts, Post.CacheKey,
			func(ctx context.Context, missing []Post, put func(Post, string)) error {
				rows, err := queryPosts(ctx, missing)
				for _, row := range rows {
					put(row, strings.ToUpper(row.Title))
				}
				return err
			})
		fmt.Println(results.Values(), err)
	}
	list(table[3], table[1], table[2])
	table[1] = Post{1, newYear.Add(time.Second), "Edited"}
	list(table[3], table[1], table[2])
	// Output:
	// one query for 3
	// [THREE ONE TWO] <nil>
	// one query for 1
	// [THREE EDITED TWO] <nil>
}

func ExampleBypass() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	titles := must(gencache.New(store, "titles", gencache.Options[string]{}))
	key := gencache.RecordKey("post", 7)
	mustSucceed(titles.Set(ctx, key, "committed"))

	inTransaction := gencache.Bypass(ctx)
	fmt.Println(titles.Fetch(inTransaction, key, func(context.Context) (string, error) { return "uncommitted", nil }))
	fmt.Println(titles.Get(ctx, key))
	// Output:
	// uncommitted <nil>
	// committed true
}

func ExampleWithTrace() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	titles := must(gencache.New(store, "titles", gencache.Options[string]{}))
	post := gencache.RecordKey("post", 7)
	mustSucceed(titles.Set(ctx, post.Version(1), "Hello"))

	ctx = gencache.WithTrace(ctx, func(e gencache.Event) {
		if e.Kind == gencache.EventMiss {
			fmt.Printf("%s missed %v: %s\n", e.Cache, e.Key, e.Reason)
		}
	})
	titles.Get(ctx, post.Version(1))
	titles.Get(ctx, post.Version(2))
	titles.Get(ctx, gencache.RecordKey("post", 8))
	// Output:
	// titles missed ("post", 7)@2: another version
	// titles missed ("post", 8): absent
}

func ExampleStore_Stats() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	answers := must(gencache.New(store, "answers", gencache.Options[int]{}))
	for range 10 {
		must(answers.Fetch(ctx, gencache.NewKey("question"), func(context.Context) (int, error) { return 42, nil }))
	}

	stats := store.Stats().Caches["answers"]
	fmt.Println(stats.Hits, "hits,", stats.Misses, "miss,", stats.Loads, "load")
	// Output: 9 hits, 1 miss, 1 load
}
