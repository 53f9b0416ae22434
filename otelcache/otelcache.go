// Package otelcache reports a gencache store to OpenTelemetry: its statistics as metrics, and a span for each load and
// each call to a remote. A hit in memory makes no span and costs nothing more.
//
// Names start with "gencache.". No metric holds a key or a scope, so the number of series follows the number of caches.
// For that reason the shapes in [gencache.Stats.Queries] are left out. The cache "sql" has their hits and misses.
package otelcache

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/gencache/gencache"
)

// ScopeName is the name of the instrumentation scope, for use in a view.
const ScopeName = "github.com/gencache/gencache/otelcache"

// Options is the settings of [Instrument]. The zero value uses the global providers.
type Options struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Attributes are added to every span and measurement. Give each store its own, if a process has several.
	Attributes []attribute.KeyValue
	// RecordKeys puts the key on each span that is for one key, and an error's message in its span's status. Both may
	// hold users' text.
	RecordKeys bool
}

// Instrument reports s, and the caches that are added to it later, until stop is called.
//
// A loader's context holds the span of its load, and a Remote's that of the call. So the spans of a database driver or
// a Redis client are their children.
func Instrument(s *gencache.Store, o Options) (stop func() error, err error) {
	if s == nil {
		return nil, errors.New("otelcache: the store is nil")
	}
	if o.TracerProvider == nil {
		o.TracerProvider = otel.GetTracerProvider()
	}
	if o.MeterProvider == nil {
		o.MeterProvider = otel.GetMeterProvider()
	}
	common := commonAttributes(slices.Clone(o.Attributes))
	meter := o.MeterProvider.Meter(ScopeName)
	events, err := newEventMetrics(meter, common)
	if err != nil {
		return nil, fmt.Errorf("otelcache: %w", err)
	}
	registration, err := observeStats(meter, common, s.Stats)
	if err != nil {
		return nil, fmt.Errorf("otelcache: %w", err)
	}
	spans := &spans{tracer: o.TracerProvider.Tracer(ScopeName), common: common, recordKeys: o.RecordKeys}
	stopObserving := s.Observe(gencache.Observer{
		Start: spans.start,
		Event: func(ctx context.Context, e gencache.Event) {
			events.record(ctx, e)
			spans.end(ctx, e)
		},
	})
	return sync.OnceValue(func() error {
		stopObserving()
		return registration.Unregister()
	}), nil
}

const (
	cacheName    = attribute.Key("gencache.cache.name")
	hitSource    = attribute.Key("gencache.hit.source")
	reason       = attribute.Key("gencache.reason")
	operation    = attribute.Key("gencache.operation.name")
	batchSize    = attribute.Key("gencache.operation.batch.size")
	keyAttribute = attribute.Key("gencache.key")
	errorType    = attribute.Key("error.type")
)

// operations names the events that are calls, and have a duration.
var operations = map[gencache.EventKind]string{
	gencache.EventLoad:        "load",
	gencache.EventRemoteRead:  "remote_read",
	gencache.EventRemoteWrite: "remote_write",
}

// commonAttributes is Options.Attributes.
type commonAttributes []attribute.KeyValue

// ofCache returns the common attributes, the cache's name and more.
func (c commonAttributes) ofCache(name string, more ...attribute.KeyValue) []attribute.KeyValue {
	return slices.Concat(c, []attribute.KeyValue{cacheName.String(validText(name))}, more)
}

// validText quotes a string that is not UTF-8, for one such string makes an exporter drop its whole batch.
func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strconv.Quote(s)
}

// errorTypeOf returns a class of errors that holds none of err's text: the type of its innermost cause.
func errorTypeOf(err error) attribute.KeyValue {
	switch {
	case errors.Is(err, context.Canceled):
		return errorType.String("canceled")
	case errors.Is(err, context.DeadlineExceeded):
		return errorType.String("timeout")
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errorType.String(reflect.TypeOf(err).String())
}
