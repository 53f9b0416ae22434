package heap

import (
	"fmt"
	"slices"

	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
)

// Every entry shares this value, so all the heap that a cache holds is its own.
const value = "sixteen bytes..."

type structKey struct{ id, version int64 }

func keyOf(id int64) structKey { return structKey{id, peers.UpdatedAt(id).UnixNano()} }
func textOf(id int64) string   { return fmt.Sprintf("post/%d/%d", id, peers.UpdatedAt(id).UnixNano()) }

// A filler writes twice as many records as a cache has room for, and returns its heap per entry.
type filler struct {
	name string
	fill func(room int) float64
}

var fillers = []filler{
	{peers.Gencache, fillOurs},
	peer(peers.Otter, keyOf, func(room int) peers.Cache[structKey, string] {
		return peers.NewOtter[structKey, string](room, 0)
	}),
	peer(peers.Theine, keyOf, peers.NewTheine[structKey, string]),
	peer(peers.Sturdyc, textOf, peers.NewSturdyc[string]),
	peer(peers.LRU, keyOf, peers.NewLRU[structKey, string]),
	peer(peers.Ristretto, textOf, func(room int) peers.Cache[string, string] {
		return peers.NewRistretto[string, string](room, 0)
	}),
}

func fillOurs(room int) float64 {
	maxBytes := int64(room) * cost(len(value))
	before := live()
	c := newOurs(maxBytes)
	defer c.store.Close()
	for range 2 * room {
		c.write(value)
	}
	entries := c.stats().Entries
	return float64(live()-before) / float64(entries)
}

func peer[K comparable](name string, key func(int64) K, open func(room int) peers.Cache[K, string]) filler {
	return filler{name, func(room int) float64 {
		before := live()
		c := open(room)
		defer c.Close()
		for id := range int64(2 * room) {
			peers.Put(c, key(id), value)
		}
		c.Settle()
		held, entries := live()-before, 0
		for id := range int64(2 * room) {
			if _, ok := c.Get(key(id)); ok {
				entries++
			}
		}
		return float64(held) / float64(entries)
	}}
}

// perEntry tries several sizes, because tables grow in steps.
func perEntry(c run.Config, r *report.Report) {
	t := report.Table{Title: "Bytes of heap per entry beside the value, in a full cache:", Header: []string{"entry/room"}}
	for _, f := range fillers {
		t.Header = append(t.Header, f.name)
	}
	var ours []float64
	for _, room := range []int{c.Scaled(100_000), c.Scaled(300_000), c.Scaled(1_000_000)} {
		name := "entry/" + report.Count(room)
		if !c.Rows.MatchString(name) {
			continue
		}
		cells := []string{"`" + name + "`"}
		for _, f := range fillers {
			if !c.Caches.MatchString(f.name) {
				cells = append(cells, report.None)
				continue
			}
			c.Ready()
			bytes := f.fill(room)
			if f.name == peers.Gencache {
				ours = append(ours, bytes)
			}
			cells = append(cells, report.Flag(fmt.Sprintf("%.0f", bytes), f.name != peers.Gencache || bytes <= maxOverhead))
			c.Progress.Printf("%-24s %-12s %.0f B", name, f.name, bytes)
		}
		t.Add(cells...)
	}
	r.Tables = append(r.Tables, t)
	if len(ours) > 0 {
		r.Verdicts = append(r.Verdicts, report.Verdict{
			Target:   fmt.Sprintf("at most %d B of heap per entry beside the value", maxOverhead),
			Measured: fmt.Sprintf("%.0f to %.0f B", slices.Min(ours), slices.Max(ours)),
			Met:      slices.Max(ours) <= maxOverhead,
		})
	}
}
