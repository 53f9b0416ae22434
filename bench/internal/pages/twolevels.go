package pages

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/timing"
)

const (
	hotCards    = 50
	cardBatch   = 100
	manyCallers = 64
)

// A filledCache is a twoLevel whose Redis holds every record.
type filledCache struct {
	twoLevel
	name    string
	net     network
	records int

	calls atomic.Int64
	read  atomic.Int64 // records that nextStored has returned
	added atomic.Int64 // records that nextNew has returned
}

// nextStored goes round the records, so memory seldom has the next.
func (c *filledCache) nextStored() int { return int(c.read.Add(1)) % c.records }

func (c *filledCache) nextNew() int { return c.records + int(c.added.Add(1)) }

func (c *filledCache) fill() error {
	c.read.Store(int64(c.records / 4)) // memory may keep the first and the last that are written
	errs := make([]error, manyCallers)
	var callers sync.WaitGroup
	for caller := range manyCallers {
		callers.Go(func() {
			for id := caller; id < c.records && errs[caller] == nil; id += manyCallers {
				errs[caller] = c.fetch(ctx, id)
			}
		})
	}
	callers.Wait()
	for i := range 20 * hotCards {
		c.get(ctx, i%hotCards)
	}
	return errors.Join(errs...)
}

// A job is timed on every cache. Its call returns the keys that it failed to get.
type job struct {
	name    string
	callers int
	call    func(ctx context.Context, c *filledCache, i int) int
}

var jobs = []job{
	{"a hit in memory", 1, func(ctx context.Context, c *filledCache, i int) int { return failures(c.get(ctx, i%hotCards)) }},
	{"a hit in Redis", 1, hitInRedis},
	{fmt.Sprintf("the same, %d callers", manyCallers), manyCallers, hitInRedis},
	{fmt.Sprint(cardBatch, " hits in Redis"), 1, func(ctx context.Context, c *filledCache, _ int) int {
		ids := make([]int, cardBatch)
		for i := range ids {
			ids[i] = c.nextStored()
		}
		return c.getBatch(ctx, ids)
	}},
	{"a miss, loaded and written", 1, func(ctx context.Context, c *filledCache, _ int) int {
		return failures(c.fetch(ctx, c.nextNew()) == nil)
	}},
}

func hitInRedis(ctx context.Context, c *filledCache, _ int) int {
	return failures(c.get(ctx, c.nextStored()))
}

func failures(ok bool) int {
	if ok {
		return 0
	}
	return 1
}

func twoLevels(c run.Config, addr string, r *report.Report) error {
	t := report.Table{
		Title:  "Memory in front of Redis on loopback. Time per call, with round trips in brackets:",
		Header: []string{"two-levels"},
	}
	var caches []*filledCache
	for _, contender := range twoLevelCaches {
		if !c.Caches.MatchString(contender.name) {
			continue
		}
		cache := &filledCache{name: contender.name, records: c.Scaled(50_000)}
		cache.twoLevel = contender.open(&cache.net, addr)
		defer cache.close()
		if err := cache.fill(); err != nil {
			return fmt.Errorf("%s: %w", cache.name, err)
		}
		caches = append(caches, cache)
		t.Header = append(t.Header, cache.name)
	}
	for _, job := range jobs {
		cells, err := job.time(c, caches)
		if err != nil {
			return fmt.Errorf("%s: %w", job.name, err)
		}
		t.Add(append([]string{job.name}, cells...)...)
	}
	r.Tables = append(r.Tables, t)
	return nil
}

// time returns a cell for each cache. With several callers, the time per call is that of a round divided by the calls
// of all.
func (j job) time(c run.Config, caches []*filledCache) (cells []string, err error) {
	request, cancel := context.WithCancel(ctx) // as that of an HTTP request can be
	defer cancel()
	var contenders []timing.Contender
	for _, cache := range caches {
		cache.calls.Store(0)
		cache.net.trips.Store(0)
		contenders = append(contenders, timing.Shared(cache.name, func(i int) int {
			cache.calls.Add(1)
			return j.call(request, cache, i)
		}))
	}
	if j.callers > 1 {
		c.Round *= 10 // or much of a round would go to starting and ending the callers
	}
	results := timing.Compare(c, j.callers, contenders)
	for _, cache := range caches {
		if results[cache.name].Missed > 0 {
			return nil, fmt.Errorf("%s lost values", cache.name)
		}
		nanos := results[cache.name].Nanos / float64(j.callers)
		trips := float64(cache.net.trips.Load()) / float64(cache.calls.Load())
		cells = append(cells, fmt.Sprintf("%s (%.2f)", report.Time(nanos), trips))
	}
	return cells, nil
}
