package gencache_test

import (
	"fmt"
	"time"

	"github.com/gencache/gencache"
)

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
