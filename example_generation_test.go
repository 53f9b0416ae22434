package gencache_test

import (
	"context"
	"fmt"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

func ExampleScopeOf() {
	fmt.Println(gencache.ScopeOf("building", 42), gencache.ScopeOf("building", "42"))
	// Output: building/42 building/42
}

func ExampleStore_Generation() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	tours := must(gencache.New(store, "tours", gencache.Options[string]{TTL: 24 * time.Hour}))
	firstTour := "9:00"
	askAPI := func(context.Context) (string, error) { return firstTour, nil }

	building := gencache.ScopeOf("building", 42)
	tourOn := func(date string) (string, error) {
		return tours.Fetch(ctx, gencache.NewKey(store.Generation(building), date), askAPI)
	}
	onWebhook := func() error {
		return store.Touch(ctx, building) // every date of this building
	}

	fmt.Println(tourOn("2026-01-05"))
	firstTour = "10:00"
	fmt.Println(tourOn("2026-01-05"))
	mustSucceed(onWebhook())
	fmt.Println(tourOn("2026-01-05"))
	// Output:
	// 9:00 <nil>
	// 9:00 <nil>
	// 10:00 <nil>
}

// A touch reaches the values that were built from the scope's values, too.
func ExampleStore_Touch() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	counts := must(gencache.New(store, "comment counts", gencache.Options[int]{}))
	pages := must(gencache.New(store, "pages", gencache.Options[string]{}))
	stored := 1
	countComments := func(context.Context) (int, error) { return stored, nil }
	commit := func() error {
		stored++
		return nil
	}

	comments := gencache.ScopeOf("comments of post", 7)
	page := func() (string, error) {
		return pages.Fetch(ctx, gencache.NewKey("post", 7), func(ctx context.Context) (string, error) {
			n, err := counts.Fetch(ctx, store.Generation(comments), countComments)
			return fmt.Sprint("comments: ", n), err
		})
	}
	addComment := func() error {
		if err := commit(); err != nil {
			return err
		}
		return store.Touch(ctx, comments) // after the commit, never before
	}

	fmt.Println(page())
	mustSucceed(addComment())
	fmt.Println(page())
	// Output:
	// comments: 1 <nil>
	// comments: 2 <nil>
}

// Two stores on one log stand for two processes.
func ExampleStore_Sync() {
	ctx, log := context.Background(), cachetest.NewLog()
	writer, reader := must(gencache.NewStore(gencache.Config{Log: log})), must(gencache.NewStore(gencache.Config{Log: log}))
	defer writer.Close()
	defer reader.Close()

	before := reader.Generation("settings")
	mustSucceed(writer.Touch(ctx, "settings"))
	mustSucceed(reader.Sync(ctx))
	fmt.Println(reader.Generation("settings") == before)
	// Output: false
}

func ExampleDependOn() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	bylines := must(gencache.New(store, "bylines", gencache.Options[string]{}))
	queryAuthor := func(context.Context) (id int, name string, err error) { return 3, "a sample author", nil }
	key := gencache.RecordKey("post", 7)

	byline, err := bylines.Fetch(ctx, key, func(ctx context.Context) (string, error) {
		id, name, err := queryAuthor(ctx)
		gencache.DependOn(ctx, gencache.ScopeOf("author", id))
		return "by " + name, err
	})
	fmt.Println(byline, err)

	mustSucceed(store.Touch(ctx, gencache.ScopeOf("author", 3)))
	_, found := bylines.Get(ctx, key)
	fmt.Println(found)
	// Output:
	// by a sample author <nil>
	// false
}

func ExampleExpireAt() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	offers := must(gencache.New(store, "offers", gencache.Options[string]{TTL: 24 * time.Hour}))

	for name, ends := range map[string]time.Time{"running": time.Now().Add(time.Hour), "over": time.Now().Add(-time.Hour)} {
		must(offers.Fetch(ctx, gencache.NewKey(name), func(ctx context.Context) (string, error) {
			gencache.ExpireAt(ctx, ends)
			return "half price", nil
		}))
		_, found := offers.Get(ctx, gencache.NewKey(name))
		fmt.Println(name, found)
	}
	// Unordered output:
	// running true
	// over false
}

func ExampleDontStore() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	searches := must(gencache.New(store, "searches", gencache.Options[[]string]{}))
	search := func(context.Context) (hits []string, partial bool) { return []string{"the first hit"}, true }
	key := gencache.NewKey("search", "cache")

	fmt.Println(searches.Fetch(ctx, key, func(ctx context.Context) ([]string, error) {
		hits, partial := search(ctx)
		if partial {
			gencache.DontStore(ctx)
		}
		return hits, nil
	}))
	fmt.Println(searches.Get(ctx, key))
	// Output:
	// [the first hit] <nil>
	// [] false
}
