package gencache_test

import (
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
