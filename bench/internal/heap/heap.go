// Package heap measures the memory that full caches hold.
package heap

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
)

const (
	maxOverhead = 384  // bytes of heap per entry, beside the value
	maxHeap     = 1.25 // as a multiple of MaxBytes
)

// Run measures the rows, whose names are entry/ENTRIES and budget/MAXBYTES/VALUE.
func Run(c run.Config) (report.Report, error) {
	var r report.Report
	perEntry(c, &r)
	if c.Caches.MatchString(peers.Gencache) {
		budgets(c, &r)
	}
	return r, nil
}

// live returns the bytes of heap that are reachable. The second collection empties sync.Pools.
func live() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// ours is a store with one cache, which is given a new record by each write.
type ours struct {
	store   *gencache.Store
	cache   *gencache.Cache[string]
	written int64
}

func newOurs(maxBytes int64) *ours {
	store := peers.Must(gencache.NewStore(gencache.Config{MaxBytes: maxBytes}))
	return &ours{store: store, cache: peers.Must(gencache.New(store, "posts", gencache.Options[string]{}))}
}

func (c *ours) write(value string) {
	c.written++
	key := gencache.RecordKey("post", c.written).At(peers.UpdatedAt(c.written))
	peers.Check(c.cache.Set(context.Background(), key, value))
}

func (c *ours) stats() gencache.CacheStats { return c.store.Stats().Caches["posts"] }

// budgets watches the heap while stores are filled several times over with values of one size.
func budgets(c run.Config, r *report.Report) {
	sizes := []struct {
		name  string
		bytes int
	}{{"16B", 16}, {"2KiB", 2 << 10}, {"200KiB", 200 << 10}}
	t := report.Table{
		Title:  "The largest live heap seen while a store is filled three times over, values included:",
		Header: []string{"budget/MaxBytes/value", "entries", "heap / `MaxBytes`"},
	}
	var ratios []float64
	mibs := []int{32, 64, 200}
	if c.Shrink > 1 {
		mibs = []int{2} // the least that takes the largest value
	}
	for _, mib := range mibs {
		for _, size := range sizes {
			name := fmt.Sprintf("budget/%dMiB/%s", mib, size.name)
			if !c.Rows.MatchString(name) {
				continue
			}
			c.Ready()
			peak, entries := peakHeap(int64(mib)<<20, size.bytes)
			ratio := float64(peak) / float64(mib<<20)
			ratios = append(ratios, ratio)
			t.Add("`"+name+"`", fmt.Sprint(entries), report.Flag(fmt.Sprintf("%.2f", ratio), ratio <= maxHeap))
			c.Progress.Printf("%-24s %.2f", name, ratio)
		}
	}
	if len(ratios) > 0 {
		r.Tables = append(r.Tables, t)
		r.Verdicts = append(r.Verdicts, report.Verdict{
			Target:   fmt.Sprintf("the heap stays within %g × `MaxBytes`", maxHeap),
			Measured: fmt.Sprintf("%.2f to %.2f", slices.Min(ratios), slices.Max(ratios)),
			Met:      slices.Max(ratios) <= maxHeap,
		})
	}
}

func peakHeap(maxBytes int64, valueBytes int) (peak, entries int64) {
	const looks = 9
	writes := 3 * maxBytes / cost(valueBytes)
	before := live()
	c := newOurs(maxBytes)
	defer c.store.Close()
	for range looks {
		for range writes / looks {
			c.write(strings.Repeat("v", valueBytes))
		}
		entries = c.stats().Entries
		peak = max(peak, live()-before)
	}
	return peak, entries
}

// cost returns what a store charges for an entry with a value of the given size.
func cost(valueBytes int) int64 {
	c := newOurs(8 << 20)
	defer c.store.Close()
	c.write(strings.Repeat("v", valueBytes))
	return c.stats().Bytes
}
