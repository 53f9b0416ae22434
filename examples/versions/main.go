// Versions is the smallest program without a database: a key holds its record's version, and the misses load together.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gencache/gencache"
)

type Post struct {
	ID, Version int
	Title       string
}

func (p Post) CacheKey() gencache.Key { return gencache.RecordKey("post", p.ID).Version(p.Version) }

func render(_ context.Context, missing []Post, put func(Post, string)) error {
	fmt.Println("loading", len(missing)) // your one query for all the misses goes here
	for _, p := range missing {
		put(p, "["+p.Title+"]")
	}
	return nil
}

func main() {
	store, err := gencache.NewStore(gencache.Config{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	cards, err := gencache.New(store, "cards", gencache.Options[string]{})
	if err != nil {
		log.Fatal(err)
	}

	posts := []Post{{1, 1, "Hello"}, {2, 1, "Draft"}}
	list := func() {
		found, err := gencache.FetchMulti(context.Background(), cards, posts, Post.CacheKey, render)
		fmt.Println(found.Values(), err)
	}
	list()                         // loads 2
	list()                         // loads nothing
	posts[1] = Post{2, 2, "Final"} // a new version is a new key
	list()                         // loads 1
}
