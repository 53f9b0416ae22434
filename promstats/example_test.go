package promstats_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/promstats"
)

func ExampleNewCollector() {
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	mux := http.NewServeMux()

	registry := prometheus.NewRegistry()
	registry.MustRegister(promstats.NewCollector(store))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	titles, err := gencache.New(store, "titles", gencache.Options[string]{})
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		_, err := titles.Fetch(context.Background(), gencache.RecordKey("post", 1), func(context.Context) (string, error) {
			return "Hello", nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}

	scrape := httptest.NewRecorder()
	mux.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "gencache_cache_hits") || strings.HasPrefix(line, "gencache_cache_misses") {
			fmt.Print(line)
		}
	}
	// Output:
	// gencache_cache_hits_total{cache="titles",source="memory"} 2
	// gencache_cache_hits_total{cache="titles",source="remote"} 0
	// gencache_cache_hits_total{cache="titles",source="stale"} 0
	// gencache_cache_misses_total{cache="titles"} 1
}
