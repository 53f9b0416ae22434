package cachetest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

// Two stores stand for two processes. Each has its own link to the shared data, which can fail alone.
func Example() {
	ctx := context.Background()
	start := func(touches *cachetest.Log, values *cachetest.Remote) (*gencache.Store, *gencache.Cache[int]) {
		store, err := gencache.NewStore(gencache.Config{Log: touches, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			log.Fatal(err)
		}
		prices, err := gencache.New(store, "prices", gencache.Options[int]{Remote: values})
		if err != nil {
			log.Fatal(err)
		}
		return store, prices
	}
	touches, values := cachetest.NewLog(), cachetest.NewRemote()
	here, pricesHere := start(touches, values)
	defer here.Close()
	there, pricesThere := start(touches.Link(), values.Link())
	defer there.Close()

	price := 10
	load := func(context.Context) (int, error) { return price, nil }
	fmt.Println(pricesHere.Fetch(ctx, here.Generation("prices"), load))
	fmt.Println(pricesThere.Get(ctx, there.Generation("prices")))
	fmt.Printf("%+v\n", values.Counts())

	values.SetError(errors.New("connection refused"))
	price = 12
	if err := errors.Join(there.Touch(ctx, "prices"), here.Sync(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(pricesHere.Fetch(ctx, here.Generation("prices"), load))
	// Output:
	// 10 <nil>
	// 10 true
	// {Reads:1 Writes:1 Deletes:0}
	// 12 <nil>
}
