package test

import (
	"strconv"
	"testing"

	"github.com/gencache/gencache"
)

func BenchmarkKey(b *testing.B) {
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	record := func(id int) gencache.Key { return gencache.RecordKey("post", id).At(someNoon) }
	for _, c := range []struct {
		name  string
		build func(id int) gencache.Key
	}{
		{"record", record},
		{"plain parts", func(id int) gencache.Key { return gencache.NewKey("search", id, "en") }},
		{"record and text", func(id int) gencache.Key { return gencache.NewKey("teaser", record(id), "en") }},
		{"generation and time", func(int) gencache.Key { return gencache.NewKey(store.Generation("tenant/42"), someNoon) }},
		{"record and generation", func(id int) gencache.Key { return gencache.NewKey(record(id), store.Generation("tenant/42")) }},
		{"generation and id", func(id int) gencache.Key { return gencache.NewKey(store.Generation("tenant/42"), id) }},
		{"record, then generation", func(id int) gencache.Key { return record(id).Version(store.Generation("tenant/42")) }},
		{"ScopedKey", func(id int) gencache.Key { return gencache.ScopedKey(store.Generation("tenant/42"), record(id)) }},
		{"struct", func(id int) gencache.Key { return gencache.NewKey(struct{ Page, Limit int }{id, 20}) }},
		{"generation and record", func(id int) gencache.Key { return gencache.NewKey(store.Generation("tenant/42"), record(id)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for id := 100_000; b.Loop(); id++ {
				c.build(id)
			}
		})
	}
}

// The time per generation should not grow with their number.
func BenchmarkChainOfGenerations(b *testing.B) {
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	for _, n := range []int{10, 100, 1000, 10_000} {
		generations := make([]gencache.Key, n)
		for i := range generations {
			generations[i] = store.Generation(gencache.ScopeOf("tenant", i))
		}
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				k := gencache.NewKey("report")
				for _, g := range generations {
					k = k.Version(g)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/generation")
		})
	}
}
