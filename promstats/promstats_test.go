package promstats

import (
	"context"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

var sample = gencache.Stats{
	Bytes: 1, MaxBytes: 2, RemoteErrors: 3, LogErrors: 4, LogLag: 5 * time.Millisecond, UnsentTouches: 6,
	Checks:  gencache.CheckStats{Count: 21, Time: 22 * time.Millisecond, Callers: 23, WaitTime: 24 * time.Millisecond},
	Queries: []gencache.QueryStats{{Shape: "is no label", Calls: 99}},
	Caches: map[string]gencache.CacheStats{"posts": {
		Hits: 7, RemoteHits: 8, StaleHits: 9, Misses: 10,
		Loads: 11, LoadErrors: 12, LoadTime: 13 * time.Millisecond, SharedLoads: 14,
		CodecErrors: 15, Evictions: 16, Entries: 17, Bytes: 18, Verified: 19, Mismatches: 20,
	}},
}

var sampleCollector = collector(func() gencache.Stats { return sample })

func newStore(t *testing.T, caches ...string) *gencache.Store {
	store, err := gencache.NewStore(gencache.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	for _, name := range caches {
		_, err := gencache.New(store, name, gencache.Options[string]{})
		require.NoError(t, err)
	}
	return store
}

func TestEveryStatisticHasItsMetric(t *testing.T) {
	for _, v := range []reflect.Value{reflect.ValueOf(sample), reflect.ValueOf(sample.Checks), reflect.ValueOf(sample.Caches["posts"])} {
		for i := range v.NumField() {
			assert.False(t, v.Field(i).IsZero(), "%s is new: export it, and add it to the sample", v.Type().Field(i).Name)
		}
	}
	want, err := os.Open("testdata/sample.prom")
	require.NoError(t, err)
	defer want.Close()
	assert.NoError(t, testutil.CollectAndCompare(sampleCollector, want))
}

func TestMetricsFollowTheConventions(t *testing.T) {
	problems, err := testutil.CollectAndLint(sampleCollector)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestAScrapeSeesThePresentAndCachesAddedLater(t *testing.T) {
	store, registry := newStore(t), prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(NewCollector(store)))
	posts, err := gencache.New(store, "posts", gencache.Options[string]{})
	require.NoError(t, err)
	for i, want := range []string{"1", "2"} {
		_, err := posts.Fetch(t.Context(), gencache.NewKey(i), func(context.Context) (string, error) { return "v", nil })
		require.NoError(t, err)
		assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP gencache_cache_misses_total Keys that neither memory nor the remote answered.
# TYPE gencache_cache_misses_total counter
gencache_cache_misses_total{cache="posts"} `+want+"\n"), "gencache_cache_misses_total"))
	}

	require.NoError(t, store.Close())
	_, err = registry.Gather()
	assert.NoError(t, err, "a scrape during shutdown")
}

func TestAnyCacheNameIsALabel(t *testing.T) {
	names := []string{"a\"b\\c\n", "ключ", "\xff", "\xfe"}
	assert.Equal(t, len(names), testutil.CollectAndCount(NewCollector(newStore(t, names...)), "gencache_cache_entries"))
}

func TestSeveralStoresNeedALabelEach(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, name := range []string{"a", "b"} {
		labelled := prometheus.WrapRegistererWith(prometheus.Labels{"store": name}, registry)
		require.NoError(t, labelled.Register(NewCollector(newStore(t, "posts"))))
		assert.Error(t, labelled.Register(NewCollector(newStore(t))))
	}
	series, err := testutil.GatherAndCount(registry, "gencache_cache_entries")
	require.NoError(t, err)
	assert.Equal(t, 2, series)
}

func TestANilStoreIsRefusedAtRegistration(t *testing.T) {
	assert.ErrorContains(t, prometheus.NewRegistry().Register(NewCollector(nil)), "the store is nil")
}
