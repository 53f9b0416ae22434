package gencache_test

import (
	"context"
	"fmt"
	"log"
	"net/url"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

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
