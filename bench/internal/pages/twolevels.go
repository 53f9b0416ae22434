package pages

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-redis/cache/v9"
	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/timing"
	"github.com/gencache/gencache/rediscache"
)

const (
	localRoom = 500 // entries, about; a hundredth of the records in a full run
	hotCards  = 50
	cardBatch = 100
)

type card struct {
	ID           int
	Title, Intro string
	Tags         []string
}

func cardOf(id int) card {
	return card{id, fmt.Sprint("Sample post ", id), sampleText, []string{"sample", "go", "caching"}}
}

// twoLevel is a cache in memory, in front of Redis.
type twoLevel struct {
	name     string
	get      func(id int) bool
	getBatch func(ids []int) (missed int)
	fetch    func(id int) error
}

func oursInFront(store *gencache.Store, client *redis.Client) twoLevel {
	options := gencache.Options[card]{TTL: time.Hour, Remote: rediscache.NewRemote(client, rediscache.Options{})}
	c := peers.Must(gencache.New(store, "cards", options))
	key := func(id int) gencache.Key { return gencache.RecordKey("card", id).At(peers.UpdatedAt(1)) }
	return twoLevel{
		name: peers.Gencache,
		get:  func(id int) bool { _, ok := c.Get(ctx, key(id)); return ok },
		getBatch: func(ids []int) int {
			keys := make([]gencache.Key, len(ids))
			for i, id := range ids {
				keys[i] = key(id)
			}
			return len(c.GetMulti(ctx, keys).Missing())
		},
		fetch: func(id int) error {
			_, err := c.Fetch(ctx, key(id), func(context.Context) (card, error) { return cardOf(id), nil })
			return err
		},
	}
}

func theirsInFront(client *redis.Client) twoLevel {
	c := cache.New(&cache.Options{Redis: client, LocalCache: cache.NewTinyLFU(localRoom, time.Hour)})
	key := func(id int) string { return fmt.Sprintf("card/%d/%d", id, peers.UpdatedAt(1).UnixNano()) }
	get := func(id int) bool { return c.Get(ctx, key(id), new(card)) == nil }
	return twoLevel{
		name:     "go-redis/cache",
		get:      get,
		getBatch: func(ids []int) int { return len(slices.DeleteFunc(ids, get)) }, // it has no batch call
		fetch: func(id int) error {
			load := func(*cache.Item) (any, error) { return cardOf(id), nil }
			return c.Once(&cache.Item{Ctx: ctx, Key: key(id), Value: new(card), Do: load})
		},
	}
}

// A job is timed on both caches. Its op returns the keys that it failed to get.
type job struct {
	name string
	op   func(twoLevel) timing.Op
}

func jobs(records int) []job {
	failures := func(ok bool) int {
		if ok {
			return 0
		}
		return 1
	}
	return []job{
		{"a hit in memory", func(c twoLevel) timing.Op {
			for i := range 20 * hotCards {
				c.get(i % hotCards)
			}
			return func(i int) int { return failures(c.get(i % hotCards)) }
		}},
		{"a hit in Redis", func(c twoLevel) timing.Op {
			// Not the first or the last that were written, which memory may have kept.
			return func(i int) int { return failures(c.get((records/4 + i) % records)) }
		}},
		{fmt.Sprint(cardBatch, " hits in Redis"), func(c twoLevel) timing.Op {
			return func(i int) int {
				ids := make([]int, cardBatch)
				for j := range ids {
					ids[j] = (records/2 + i*cardBatch + j) % records
				}
				return c.getBatch(ids)
			}
		}},
		{"a miss, loaded and written", func(c twoLevel) timing.Op {
			return func(i int) int { return failures(c.fetch(records+i) == nil) }
		}},
	}
}

func twoLevels(c run.Config, addr string, r *report.Report) error {
	net := new(network)
	client, logClient := net.client(addr), redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	defer logClient.Close()
	store := newStore(gencache.Config{
		MaxBytes: localRoom * 800, Log: rediscache.NewLog(logClient, rediscache.Options{}), RemoteTimeout: time.Minute,
	})
	defer store.Close()

	records, caches := c.Scaled(50_000), []twoLevel{oursInFront(store, client), theirsInFront(client)}
	t := report.Table{Title: "Memory in front of Redis on loopback. Time per call, and round trips:", Header: []string{"two-levels"}}
	for _, cache := range caches {
		t.Header = append(t.Header, cache.name, "trips")
		for id := range records {
			if err := cache.fetch(id); err != nil {
				return err
			}
		}
	}
	for _, job := range jobs(records) {
		var contenders []timing.Contender
		tallies := make([]struct{ calls, trips int64 }, len(caches))
		for i, cache := range caches {
			op, tally := job.op(cache), &tallies[i]
			contenders = append(contenders, timing.Shared(cache.name, func(i int) int {
				before := net.trips.Load()
				failed := op(i)
				tally.calls, tally.trips = tally.calls+1, tally.trips+net.trips.Load()-before
				return failed
			}))
		}
		results, cells := timing.Compare(c, 1, contenders), []string{job.name}
		for i, cache := range caches {
			if results[cache.name].Missed > 0 {
				return fmt.Errorf("%s: %s lost values", job.name, cache.name)
			}
			trips := float64(tallies[i].trips) / float64(tallies[i].calls)
			cells = append(cells, report.Time(results[cache.name].Nanos), fmt.Sprintf("%.1f", trips))
		}
		t.Add(cells...)
	}
	r.Tables = append(r.Tables, t)
	return nil
}
