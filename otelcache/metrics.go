package otelcache

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/gencache/gencache"
)

// eventMetrics is what Stats does not have: the spread of durations, and reasons.
type eventMetrics struct {
	common           commonAttributes
	duration         metric.Float64Histogram
	misses, unstored metric.Int64Counter
}

// durationBuckets suits calls to a cache server as well as slow queries. The SDK's default is meant for milliseconds.
var durationBuckets = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

func newEventMetrics(meter metric.Meter, common commonAttributes) (*eventMetrics, error) {
	m := &eventMetrics{common: common}
	var errs [3]error
	m.duration, errs[0] = meter.Float64Histogram("gencache.operation.duration", metric.WithUnit("s"),
		metric.WithDescription("Duration of loads and of calls to a remote."), metric.WithExplicitBucketBoundaries(durationBuckets...))
	m.misses, errs[1] = meter.Int64Counter("gencache.cache.misses", metric.WithUnit("{miss}"),
		metric.WithDescription("Keys that neither memory nor the remote answered."))
	m.unstored, errs[2] = meter.Int64Counter("gencache.cache.unstored_values", metric.WithUnit("{value}"),
		metric.WithDescription("Loaded values that were kept out of the cache."))
	return m, errors.Join(errs[:]...)
}

func (m *eventMetrics) record(ctx context.Context, e gencache.Event) {
	if name, ok := operations[e.Kind]; ok {
		attributes := m.common.ofCache(e.Cache, operation.String(name))
		if e.Err != nil {
			attributes = append(attributes, errorTypeOf(e.Err))
		}
		m.duration.Record(ctx, e.Duration.Seconds(), metric.WithAttributes(attributes...))
		return
	}
	switch e.Kind {
	case gencache.EventMiss:
		m.misses.Add(ctx, 1, metric.WithAttributes(m.common.ofCache(e.Cache, reason.String(string(e.Reason)))...))
	case gencache.EventNotStored:
		m.unstored.Add(ctx, 1, metric.WithAttributes(m.common.ofCache(e.Cache, reason.String(string(e.Reason)))...))
	}
}

// observeStats reports a snapshot of stats at each collection.
func observeStats(meter metric.Meter, common commonAttributes, stats func() gencache.Stats) (metric.Registration, error) {
	in := &instruments{meter: meter}
	var (
		memoryUsage   = in.level("gencache.memory.usage", "By", "Memory that the store's entries take, overhead included.")
		memoryLimit   = in.level("gencache.memory.limit", "By", "The store's MaxBytes.")
		remoteErrors  = in.counter("gencache.remote.errors", "{error}", "Calls to a remote that failed or timed out.")
		logErrors     = in.counter("gencache.log.errors", "{error}", "Calls to the touch log that failed or timed out.")
		logLag        = in.gauge("gencache.log.lag", "s", "Time since the last complete read of the touch log began.")
		unsentTouches = in.level("gencache.log.unsent_touch.count", "{touch}", "Scopes that are waiting to be sent to the touch log again.")

		checks       = in.counter("gencache.log.checks", "{check}", "Checks of the touch log.")
		checkTime    = in.seconds("gencache.log.check.time", "Time that checks took.")
		checkCallers = in.counter("gencache.log.check.callers", "{call}", "Calls that needed a check.")
		checkWait    = in.seconds("gencache.log.check.wait_time", "Time that calls waited for checks.")

		hits          = in.counter("gencache.cache.hits", "{hit}", "Keys answered from memory, from the remote, or with a stale value.")
		sharedLoads   = in.counter("gencache.cache.shared_loads", "{load}", "Misses that another caller's load answered.")
		codecErrors   = in.counter("gencache.cache.codec_errors", "{error}", "Values that could not be encoded for the remote, or came back damaged.")
		evictions     = in.counter("gencache.cache.evictions", "{eviction}", "Entries dropped from memory to make room.")
		verifications = in.counter("gencache.cache.verifications", "{verification}", "Hits that were compared with what their loader gives.")
		mismatches    = in.counter("gencache.cache.mismatches", "{mismatch}", "Cached values that verification found to be wrong.")
		entries       = in.level("gencache.cache.entry.count", "{entry}", "Entries in memory, outdated ones included.")
		cacheUsage    = in.level("gencache.cache.memory.usage", "By", "Memory that the cache's entries take, overhead included.")
	)
	if in.err != nil {
		return nil, in.err
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		s := stats()
		ofStore := metric.WithAttributes(common...)
		o.ObserveInt64(memoryUsage, s.Bytes, ofStore)
		o.ObserveInt64(memoryLimit, s.MaxBytes, ofStore)
		o.ObserveInt64(remoteErrors, int64(s.RemoteErrors), ofStore)
		o.ObserveInt64(logErrors, int64(s.LogErrors), ofStore)
		o.ObserveFloat64(logLag, s.LogLag.Seconds(), ofStore)
		o.ObserveInt64(unsentTouches, int64(s.UnsentTouches), ofStore)
		o.ObserveInt64(checks, int64(s.Checks.Count), ofStore)
		o.ObserveFloat64(checkTime, s.Checks.Time.Seconds(), ofStore)
		o.ObserveInt64(checkCallers, int64(s.Checks.Callers), ofStore)
		o.ObserveFloat64(checkWait, s.Checks.WaitTime.Seconds(), ofStore)
		for name, c := range s.Caches {
			for source, n := range map[string]uint64{"memory": c.Hits, "remote": c.RemoteHits, "stale": c.StaleHits} {
				o.ObserveInt64(hits, int64(n), metric.WithAttributes(common.ofCache(name, hitSource.String(source))...))
			}
			ofCache := metric.WithAttributes(common.ofCache(name)...)
			o.ObserveInt64(sharedLoads, int64(c.SharedLoads), ofCache)
			o.ObserveInt64(codecErrors, int64(c.CodecErrors), ofCache)
			o.ObserveInt64(evictions, int64(c.Evictions), ofCache)
			o.ObserveInt64(verifications, int64(c.Verified), ofCache)
			o.ObserveInt64(mismatches, int64(c.Mismatches), ofCache)
			o.ObserveInt64(entries, c.Entries, ofCache)
			o.ObserveInt64(cacheUsage, c.Bytes, ofCache)
		}
		return nil
	}, in.all...)
}

// instruments makes observable instruments, and keeps them and their errors.
type instruments struct {
	meter metric.Meter
	all   []metric.Observable
	err   error
}

func (in *instruments) add(o metric.Observable, err error) {
	in.all = append(in.all, o)
	in.err = errors.Join(in.err, err)
}

func (in *instruments) counter(name, unit, description string) metric.Int64Observable {
	o, err := in.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	in.add(o, err)
	return o
}

// seconds is for a total of time.
func (in *instruments) seconds(name, description string) metric.Float64Observable {
	o, err := in.meter.Float64ObservableCounter(name, metric.WithUnit("s"), metric.WithDescription(description))
	in.add(o, err)
	return o
}

// level is for an amount that rises and falls, and that can be summed over caches or processes.
func (in *instruments) level(name, unit, description string) metric.Int64Observable {
	o, err := in.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	in.add(o, err)
	return o
}

func (in *instruments) gauge(name, unit, description string) metric.Float64Observable {
	o, err := in.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	in.add(o, err)
	return o
}
