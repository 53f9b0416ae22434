package rediscache_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/rediscache"
)

// start is what every process of the application does once.
func start(client redis.UniversalClient) (*gencache.Store, *gencache.Cache[string]) {
	store, err := gencache.NewStore(gencache.Config{
		Log: rediscache.NewLog(client, rediscache.Options{}),
	})
	if err != nil {
		log.Fatal(err)
	}
	tours, err := gencache.New(store, "tours", gencache.Options[string]{
		Remote: rediscache.NewRemote(client, rediscache.Options{}),
	})
	if err != nil {
		log.Fatal(err)
	}
	return store, tours
}

// Two stores stand for two processes. What one loads, the other finds, until either touches the scope.
func Example() {
	ctx := context.Background()
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer client.Close()
	here, toursHere := start(client)
	defer here.Close()
	there, toursThere := start(client)
	defer there.Close()

	building := gencache.ScopeOf("building", 42)
	times := "10:00"
	askCRM := func(context.Context) (string, error) {
		fmt.Println("asking the CRM")
		return times, nil
	}
	fmt.Println(toursHere.Fetch(ctx, gencache.NewKey(here.Generation(building), "monday"), askCRM))
	fmt.Println(toursThere.Fetch(ctx, gencache.NewKey(there.Generation(building), "monday"), askCRM))

	times = "14:00"
	if err := here.Touch(ctx, building); err != nil {
		log.Print(err) // the touch holds here, and is sent again
	}
	// The touch arrives within milliseconds. Sync is for a reader that cannot wait even that long.
	if err := there.Sync(ctx); err != nil {
		log.Print(err)
	}
	fmt.Println(toursThere.Fetch(ctx, gencache.NewKey(there.Generation(building), "monday"), askCRM))
	// Output:
	// asking the CRM
	// 10:00 <nil>
	// 10:00 <nil>
	// asking the CRM
	// 14:00 <nil>
}
