package gencache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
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

type Post struct {
	ID        int
	UpdatedAt time.Time
	Title     string
}

func (p Post) CacheKey() gencache.Key { return gencache.RecordKey("post", p.ID).At(p.UpdatedAt) }

var newYear = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func ExampleRecordKey() {
	fmt.Println(gencache.RecordKey("post", 7).At(newYear))
	fmt.Println(gencache.RecordKey("page", "about").Version(3))
	// Output:
	// ("post", 7)@2026-01-01T00:00:00Z
	// ("page", "about")@3
}

func ExampleNewKey() {
	post := Post{ID: 7, UpdatedAt: newYear}

	before := gencache.NewKey("teaser", post, "en")
	post.UpdatedAt = post.UpdatedAt.Add(time.Second)
	after := gencache.NewKey("teaser", post, "en")

	fmt.Println(before == after)                       // false
	fmt.Println(before.Identity() == after.Identity()) // true
	fmt.Println(after.Identity())                      // ("teaser", ("post", 7), "en")
	// Output:
	// false
	// true
	// ("teaser", ("post", 7), "en")
}

func ExampleCollectionKey() {
	first, second := Post{ID: 1, UpdatedAt: newYear}, Post{ID: 2, UpdatedAt: newYear}

	frontPage := gencache.NewKey("front page")
	key := gencache.CollectionKey(frontPage, []Post{first, second})

	fmt.Println(key == gencache.CollectionKey(frontPage, []Post{first, second}))
	fmt.Println(key == gencache.CollectionKey(frontPage, []Post{second, first}))
	fmt.Println(key == gencache.CollectionKey(frontPage, []Post{first}))
	// Output:
	// true
	// false
	// false
}

func ExampleKey_Version() {
	feed := gencache.NewKey("feed", "news")
	fmt.Println(feed.Version(`W/"etag-1"`) == feed.Version(`W/"etag-2"`))
	fmt.Println(feed.Version(`W/"etag-1"`).Identity() == feed)
	// Output:
	// false
	// true
}

func ExampleKey_Err() {
	unselected := Post{ID: 7}
	fmt.Println(gencache.NewKey("teaser", unselected).Err())
	// Output: gencache: invalid key: part 2: At of the zero time; was the column selected?
}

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

func userKey(id int) gencache.Key { return gencache.RecordKey("user", id) }

func ExampleNewBatcher() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	names := must(gencache.New(store, "names", gencache.Options[string]{TTL: time.Minute}))
	loadNames := func(_ context.Context, ids []int, put func(int, string)) error {
		fmt.Println("one query for", len(ids))
		for _, id := range ids {
			put(id, fmt.Sprint("user ", id))
		}
		return nil
	}
	options := gencache.BatchOptions{Wait: time.Minute, MaxKeys: 3} // so that this example always has one batch

	batcher, err := gencache.NewBatcher(names, userKey, loadNames, options) // once for the process
	resolve := func(ctx context.Context, id int) (string, error) { return batcher.Fetch(ctx, id) }

	mustSucceed(err)
	var resolvers sync.WaitGroup
	for id := range 3 {
		resolvers.Go(func() { must(resolve(ctx, id)) })
	}
	resolvers.Wait()
	fmt.Println(resolve(ctx, 2))
	// Output:
	// one query for 3
	// user 2 <nil>
}

func ExampleForKey() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	names := must(gencache.New(store, "names", gencache.Options[string]{}))
	load := func(ctx context.Context, ids []int, put func(int, string)) error {
		fmt.Println("loading", ids)
		for _, id := range ids {
			gencache.DependOn(gencache.ForKey(ctx, userKey(id)), gencache.ScopeOf("user", id))
			put(id, fmt.Sprint("user ", id))
		}
		return nil
	}

	must(gencache.FetchMulti(ctx, names, []int{1, 2, 3}, userKey, load))
	mustSucceed(store.Touch(ctx, gencache.ScopeOf("user", 2)))
	must(gencache.FetchMulti(ctx, names, []int{1, 2, 3}, userKey, load))
	// Output:
	// loading [1 2 3]
	// loading [2]
}

func ExampleVerify() {
	ctx, store := context.Background(), must(gencache.NewStore(gencache.Config{Logger: slog.New(slog.DiscardHandler)}))
	defer store.Close()
	type user struct{ Name string }
	users, row := must(gencache.New(store, "users", gencache.Options[user]{})), user{"before"}
	load := func(context.Context) (user, error) { return row, nil }
	must(users.Fetch(ctx, userKey(1), load))

	row.Name = "after" // a write that nobody tells the cache of
	ctx = gencache.WithTrace(gencache.Verify(ctx), func(e gencache.Event) {
		if e.Kind == gencache.EventMismatch {
			fmt.Println(e.Cache, "is wrong at", e.Mismatch.Path)
		}
	})
	fmt.Println(users.Fetch(ctx, userKey(1), load))
	// Output:
	// users is wrong at .Name
	// {after} <nil>
}

// urlCodec stores a URL as its text.
type urlCodec struct{}

func (urlCodec) Marshal(u *url.URL) ([]byte, error)   { return u.MarshalBinary() }
func (urlCodec) Unmarshal(b []byte) (*url.URL, error) { return url.Parse(string(b)) }

func ExampleCodec() {
	remote := cachetest.NewRemote() // stands for Redis or memcached
	for _, process := range []string{"first", "second"} {
		store, err := gencache.NewStore(gencache.Config{})
		if err != nil {
			log.Fatal(err)
		}
		links, err := gencache.New(store, "links", gencache.Options[*url.URL]{Remote: remote, Codec: urlCodec{}})
		if err != nil {
			log.Fatal(err)
		}
		link, err := links.Fetch(context.Background(), gencache.RecordKey("link", 7).Version(1),
			func(context.Context) (*url.URL, error) {
				fmt.Println(process, "loads")
				return url.Parse("https://example.com/docs?page=2")
			})
		fmt.Println(process, link, err)
		_ = store.Close() // waits for the write to the remote
	}
	// Output:
	// first loads
	// first https://example.com/docs?page=2 <nil>
	// second https://example.com/docs?page=2 <nil>
}

// A test as a user of the library would write it, for docs/operating.md.
func TestAPriceChangeShowsThoughTheLogIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, touches, price := t.Context(), cachetest.NewLog(), 10
		store, err := gencache.NewStore(gencache.Config{Log: touches, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer store.Close()
		prices, err := gencache.New(store, "prices", gencache.Options[int]{Remote: cachetest.NewRemote()})
		require.NoError(t, err)
		shown := func() int {
			v, err := prices.Fetch(ctx, store.Generation("prices"), func(context.Context) (int, error) { return price, nil })
			require.NoError(t, err)
			return v
		}
		require.Equal(t, 10, shown())

		touches.SetError(errors.New("connection refused"))
		price = 12 // in another process, whose touch cannot be heard
		require.Equal(t, 10, shown())

		time.Sleep(5 * time.Second) // MaxLag, which takes no real time
		require.Equal(t, 12, shown())
	})
}
