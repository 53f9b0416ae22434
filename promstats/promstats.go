// Package promstats exports the statistics of a gencache store to Prometheus.
//
// The names of its metrics start with gencache_. Those that start with gencache_cache_ have the label "cache", with
// the name of the cache. No label holds a key or a scope, so the number of series follows the number of caches.
// For that reason the shapes in [gencache.Stats.Queries] are left out. The cache "sql" has their hits and misses.
package promstats

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gencache/gencache"
)

// NewCollector returns a collector that reads [gencache.Store.Stats] at each scrape, and costs nothing in between.
// It covers caches that are added later.
//
// To register several stores, give each a label with [prometheus.WrapRegistererWith].
func NewCollector(s *gencache.Store) prometheus.Collector {
	if s == nil {
		return collector(nil)
	}
	return collector(s.Stats)
}

type collector func() gencache.Stats

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	if c == nil {
		descs <- prometheus.NewInvalidDesc(errors.New("promstats: the store is nil"))
		return
	}
	// Every metric, though the store may have no cache yet.
	prometheus.DescribeByCollect(collector(func() gencache.Stats {
		return gencache.Stats{Caches: map[string]gencache.CacheStats{"any": {}}}
	}), descs)
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s := c()
	metrics <- gauge(memoryBytes, s.Bytes)
	metrics <- gauge(memoryLimit, s.MaxBytes)
	metrics <- counter(remoteErrors, s.RemoteErrors)
	metrics <- counter(logErrors, s.LogErrors)
	metrics <- gauge(logLag, s.LogLag.Seconds())
	metrics <- gauge(unsentTouches, s.UnsentTouches)
	metrics <- prometheus.MustNewConstSummary(checkDuration, s.Checks.Count, s.Checks.Time.Seconds(), nil)
	metrics <- prometheus.MustNewConstSummary(checkWait, s.Checks.Callers, s.Checks.WaitTime.Seconds(), nil)
	for name, cache := range s.Caches {
		if !utf8.ValidString(name) { // which a label value must be
			name = strconv.Quote(name)
		}
		metrics <- counter(hits, cache.Hits, name, "memory")
		metrics <- counter(hits, cache.RemoteHits, name, "remote")
		metrics <- counter(hits, cache.StaleHits, name, "stale")
		metrics <- counter(misses, cache.Misses, name)
		metrics <- prometheus.MustNewConstSummary(loadDuration, cache.Loads, cache.LoadTime.Seconds(), nil, name)
		metrics <- counter(loadErrors, cache.LoadErrors, name)
		metrics <- counter(sharedLoads, cache.SharedLoads, name)
		metrics <- counter(codecErrors, cache.CodecErrors, name)
		metrics <- counter(evictions, cache.Evictions, name)
		metrics <- counter(verified, cache.Verified, name)
		metrics <- counter(mismatches, cache.Mismatches, name)
		metrics <- gauge(entries, cache.Entries, name)
		metrics <- gauge(cacheBytes, cache.Bytes, name)
	}
}

func counter(d *prometheus.Desc, n uint64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
}

func gauge[N int | int64 | float64](d *prometheus.Desc, n N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n), labels...)
}

var (
	memoryBytes   = desc("memory_bytes", "Memory that the store's entries take, overhead included.")
	memoryLimit   = desc("memory_limit_bytes", "The store's MaxBytes.")
	remoteErrors  = desc("remote_errors_total", "Calls to a remote that failed or timed out.")
	logErrors     = desc("log_errors_total", "Calls to the touch log that failed or timed out.")
	logLag        = desc("log_lag_seconds", "Time since the last complete read of the touch log began.")
	checkDuration = desc("check_duration_seconds", "Checks of the touch log, and the time they took.")
	checkWait     = desc("check_wait_seconds", "Calls that needed a check, and the time they waited.")
	unsentTouches = desc("log_unsent_touches", "Scopes that are waiting to be sent to the touch log again.")

	hits         = desc("cache_hits_total", "Keys answered from memory, from the remote, or with a stale value.", "cache", "source")
	misses       = desc("cache_misses_total", "Keys that neither memory nor the remote answered.", "cache")
	loadDuration = desc("cache_load_duration_seconds", "Calls of a loader, and the time they took.", "cache")
	loadErrors   = desc("cache_load_errors_total", "Loads that failed, timed out or panicked.", "cache")
	sharedLoads  = desc("cache_shared_loads_total", "Misses that another caller's load answered.", "cache")
	codecErrors  = desc("cache_codec_errors_total", "Values that could not be encoded for the remote, or came back damaged.", "cache")
	evictions    = desc("cache_evictions_total", "Entries dropped from memory to make room.", "cache")
	verified     = desc("cache_verified_total", "Hits that were compared with what their loader gives.", "cache")
	mismatches   = desc("cache_mismatches_total", "Cached values that verification found to be wrong.", "cache")
	entries      = desc("cache_entries", "Entries in memory, outdated ones included.", "cache")
	cacheBytes   = desc("cache_memory_bytes", "Memory that the cache's entries take, overhead included.", "cache")
)

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("gencache_"+name, help, labels, nil)
}
