package memcached_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/memcached"
)

// Each turn of the loop stands for a process. A key with a record's version needs no log: an edit changes the key.
func Example() {
	remote, err := memcached.New(strings.Split(os.Getenv("MEMCACHED_ADDRS"), ","), memcached.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer remote.Close()

	for _, version := range []int{1, 1, 2} {
		store, err := gencache.NewStore(gencache.Config{})
		if err != nil {
			log.Fatal(err)
		}
		posts, err := gencache.New(store, "posts", gencache.Options[string]{Remote: remote})
		if err != nil {
			log.Fatal(err)
		}
		key := gencache.RecordKey("post", 9).Version(version)
		fmt.Println(posts.Fetch(context.Background(), key, func(context.Context) (string, error) {
			fmt.Println("rendering")
			return fmt.Sprint("post 9, version ", version), nil
		}))
		store.Close()
	}
	// Output:
	// rendering
	// post 9, version 1 <nil>
	// post 9, version 1 <nil>
	// rendering
	// post 9, version 2 <nil>
}
