package otelcache

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
)

// sdk is an instrumented store, with the SDK's readers.
type sdk struct {
	t      *testing.T
	store  *gencache.Store
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
	tracer trace.Tracer // the application's own
	stop   func() error
}

func newSDK(t *testing.T, o Options) *sdk {
	store, err := gencache.NewStore(gencache.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return instrument(t, store, o)
}

func instrument(t *testing.T, store *gencache.Store, o Options) *sdk {
	s := &sdk{t: t, store: store, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	o.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans))
	o.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader))
	s.tracer = o.TracerProvider.Tracer("application")
	var err error
	s.stop, err = Instrument(store, o)
	require.NoError(t, err)
	return s
}

func (s *sdk) cache(name string, o gencache.Options[string]) *gencache.Cache[string] {
	c, err := gencache.New(s.store, name, o)
	require.NoError(s.t, err)
	return c
}

// query is a loader that makes a span, as a database driver would.
func (s *sdk) query(ctx context.Context) (string, error) {
	_, span := s.tracer.Start(ctx, "SELECT")
	span.End()
	return "value", nil
}

// paths returns each span with its ancestors, in the order in which they began. All must have ended.
func (s *sdk) paths() (paths []string) {
	require.Len(s.t, s.spans.Ended(), len(s.spans.Started()))
	byID := map[trace.SpanID]string{}
	for _, span := range s.spans.Started() {
		path := strings.TrimPrefix(byID[span.Parent().SpanID()]+" > "+span.Name(), " > ")
		byID[span.SpanContext().SpanID()], paths = path, append(paths, path)
	}
	return paths
}

func (s *sdk) metrics() (all []metricdata.Metrics) {
	var data metricdata.ResourceMetrics
	require.NoError(s.t, s.reader.Collect(s.t.Context(), &data))
	for _, scope := range data.ScopeMetrics {
		all = append(all, scope.Metrics...)
	}
	return all
}

// points returns each measurement by its name and the values of its attributes. A histogram gives its sum.
func (s *sdk) points() map[string]float64 {
	points := map[string]float64{}
	add := func(name string, attributes attribute.Set, value float64) {
		for _, a := range attributes.ToSlice() {
			name += " " + a.Value.AsString()
		}
		points[strings.TrimPrefix(name, "gencache.")] = value
	}
	for _, m := range s.metrics() {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, float64(p.Value))
			}
		case metricdata.Sum[float64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Value)
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Sum)
			}
		}
	}
	return points
}

// tracedRemote makes a span for each call, as an instrumented Redis client would.
type tracedRemote struct {
	gencache.Remote
	tracer trace.Tracer
}

func (r tracedRemote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	ctx, span := r.tracer.Start(ctx, "MGET")
	defer span.End()
	return r.Remote.GetMulti(ctx, keys)
}

func (r tracedRemote) SetMulti(ctx context.Context, items []gencache.RemoteItem) error {
	ctx, span := r.tracer.Start(ctx, "SET")
	defer span.End()
	return r.Remote.SetMulti(ctx, items)
}

func TestSpansAreTheParentsOfTheLoadersAndTheRemotesOwn(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Minute} { // a timeout moves the loader to another goroutine
		synctest.Test(t, func(t *testing.T) {
			s := newSDK(t, Options{})
			users := s.cache("users", gencache.Options[string]{})
			posts := s.cache("posts", gencache.Options[string]{Remote: tracedRemote{cachetest.NewRemote(), s.tracer}, LoadTimeout: timeout})
			ctx, request := s.tracer.Start(t.Context(), "GET")
			for range 2 { // the hit makes no span
				_, err := posts.Fetch(ctx, gencache.NewKey(1), func(ctx context.Context) (string, error) {
					_, _ = users.Fetch(ctx, gencache.NewKey(1), s.query)
					return s.query(ctx)
				})
				require.NoError(t, err)
			}
			request.End()
			synctest.Wait()
			assert.Equal(t, []string{
				"GET",
				"GET > remote_read posts", "GET > remote_read posts > MGET",
				"GET > load posts", "GET > load posts > load users", "GET > load posts > load users > SELECT", "GET > load posts > SELECT",
				"GET > remote_write posts", "GET > remote_write posts > SET",
			}, s.paths())
			assert.Equal(t, trace.SpanKindClient, s.spans.Started()[1].SpanKind())
			assert.Equal(t, trace.SpanKindInternal, s.spans.Started()[3].SpanKind())
			assert.Equal(t, ScopeName, s.spans.Started()[3].InstrumentationScope().Name)
		})
	}
}

func TestALevelOfFragmentsIsOneSpanAroundItsPreloadAndBodies(t *testing.T) {
	s := newSDK(t, Options{})
	pages, err := fragment.New(s.store, "pages", fragment.Options{Version: "1"})
	require.NoError(t, err)
	card := fragment.Partial[int]{
		Name: "card", Key: func(id int) gencache.Key { return gencache.NewKey(id) },
		Preload: func(ctx context.Context, _ []int) error { _, err := s.query(ctx); return err },
		Body:    func(ctx context.Context, _ io.Writer, _ int) error { _, err := s.query(ctx); return err },
	}
	require.NoError(t, pages.Render(t.Context(), io.Discard, func(ctx context.Context, w io.Writer) error {
		require.NoError(t, card.Render(ctx, w, 1))
		return card.Render(ctx, w, 2)
	}))
	assert.Equal(t, []string{"load pages", "load pages > SELECT", "load pages > SELECT", "load pages > SELECT"}, s.paths())
	assert.Contains(t, s.spans.Ended()[3].Attributes(), batchSize.Int(2))
}

func TestAFailedLoadIsAnErrorOfItsSpanAndItsDuration(t *testing.T) {
	for name, c := range map[string]struct {
		load func() error
		want string
	}{
		"an error":  {func() error { return fmt.Errorf("query: %w", &fs.PathError{Op: "open"}) }, "*fs.PathError"},
		"a timeout": {func() error { return fmt.Errorf("query: %w", context.DeadlineExceeded) }, "timeout"},
		"not found": {func() error { return gencache.ErrNotFound }, ""},
		"no error":  {func() error { return nil }, ""},
		"cancelled": {func() error { return context.Canceled }, "canceled"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSDK(t, Options{})
			_, _ = s.cache("posts", gencache.Options[string]{}).Fetch(t.Context(), gencache.NewKey(1), func(context.Context) (string, error) { return "", c.load() })
			require.Equal(t, []string{"load posts"}, s.paths())
			span := s.spans.Ended()[0]
			assert.Contains(t, s.points(), strings.Join(strings.Fields("operation.duration "+c.want+" posts load"), " "))
			if c.want == "" {
				assert.Equal(t, codes.Unset, span.Status().Code)
				return
			}
			assert.Equal(t, codes.Error, span.Status().Code)
			assert.Contains(t, span.Attributes(), errorType.String(c.want))
		})
	}
}

func TestALoaderThatPanicsEndsItsSpan(t *testing.T) {
	s := newSDK(t, Options{})
	assert.Panics(t, func() {
		_, _ = s.cache("posts", gencache.Options[string]{}).Fetch(t.Context(), gencache.NewKey(1), func(context.Context) (string, error) { panic("broken") })
	})
	require.Equal(t, []string{"load posts"}, s.paths())
	assert.Equal(t, codes.Error, s.spans.Ended()[0].Status().Code)
}

func TestKeysAreRecordedOnlyWhenAskedForAndNeverInMetrics(t *testing.T) {
	for _, asked := range []bool{false, true} {
		s := newSDK(t, Options{RecordKeys: asked})
		posts, key := s.cache("posts", gencache.Options[string]{Remote: cachetest.NewRemote()}), gencache.NewKey("private")
		_, _ = posts.Fetch(t.Context(), key, func(context.Context) (string, error) { return "", fmt.Errorf("cannot load %v", key) })
		_, _ = posts.Fetch(t.Context(), s.store.Generation("private"), func(ctx context.Context) (string, error) {
			return "", s.store.Touch(ctx, "private")
		})
		load := s.spans.Ended()[1]
		assert.Equal(t, asked, slices.Contains(load.Attributes(), keyAttribute.String(key.String())))
		assert.Equal(t, asked, strings.Contains(load.Status().Description, "private"))
		var all strings.Builder
		for _, span := range s.spans.Ended() {
			fmt.Fprint(&all, span.Name(), span.Attributes(), span.Status(), span.Events())
		}
		assert.Equal(t, asked, strings.Contains(all.String(), "private"))
		assert.NotContains(t, fmt.Sprint(s.points()), "private")
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t, Options{Attributes: []attribute.KeyValue{attribute.String("store", "main")}})
		posts := s.cache("posts", gencache.Options[string]{TTL: time.Minute})
		for _, wait := range []time.Duration{0, 0, 0, time.Hour} {
			time.Sleep(wait)
			_, err := posts.Fetch(t.Context(), gencache.NewKey(1), func(ctx context.Context) (string, error) {
				time.Sleep(250 * time.Millisecond)
				if wait > 0 {
					gencache.DontStore(ctx)
				}
				return "v", nil
			})
			require.NoError(t, err)
		}
		assert.Subset(t, s.points(), map[string]float64{
			"cache.hits posts memory main":               2,
			"cache.misses posts absent main":             1,
			"cache.misses posts expired main":            1,
			"cache.unstored_values posts DontStore main": 1,
			"operation.duration posts load main":         0.5,
			"memory.limit main":                          64 << 20,
		})
		assert.Contains(t, s.spans.Ended()[0].Attributes(), attribute.String("store", "main"))
	})
}

func TestEveryStatisticHasItsMetric(t *testing.T) {
	sample := gencache.Stats{
		Bytes: 1, MaxBytes: 2, RemoteErrors: 3, LogErrors: 4, LogLag: 5 * time.Second, UnsentTouches: 6,
		Checks:  gencache.CheckStats{Count: 17, Time: 18 * time.Second, Callers: 19, WaitTime: 20 * time.Second},
		Queries: []gencache.QueryStats{{Shape: "is no attribute", Calls: 99}},
		Caches: map[string]gencache.CacheStats{"posts": {
			Hits: 7, RemoteHits: 8, StaleHits: 9, SharedLoads: 10, CodecErrors: 11, Evictions: 12, Verified: 13, Mismatches: 14, Entries: 15, Bytes: 16,
			Misses: 99, Loads: 99, LoadErrors: 99, LoadTime: 99, // these come from events
		}},
	}
	for _, v := range []reflect.Value{reflect.ValueOf(sample), reflect.ValueOf(sample.Checks), reflect.ValueOf(sample.Caches["posts"])} {
		for i := range v.NumField() {
			assert.False(t, v.Field(i).IsZero(), "%s is new: export it, and add it to the sample", v.Type().Field(i).Name)
		}
	}
	s := &sdk{t: t, reader: sdkmetric.NewManualReader()}
	_, err := observeStats(sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader)).Meter(ScopeName), nil, func() gencache.Stats { return sample })
	require.NoError(t, err)
	assert.Equal(t, map[string]float64{
		"memory.usage": 1, "memory.limit": 2, "remote.errors": 3, "log.errors": 4, "log.lag": 5, "log.unsent_touch.count": 6,
		"log.checks": 17, "log.check.time": 18, "log.check.callers": 19, "log.check.wait_time": 20,
		"cache.hits posts memory": 7, "cache.hits posts remote": 8, "cache.hits posts stale": 9,
		"cache.shared_loads posts": 10, "cache.codec_errors posts": 11, "cache.evictions posts": 12,
		"cache.verifications posts": 13, "cache.mismatches posts": 14, "cache.entry.count posts": 15, "cache.memory.usage posts": 16,
	}, s.points())
}

func TestMetricsFollowTheNamingConventions(t *testing.T) {
	s := newSDK(t, Options{})
	_, err := s.cache("posts", gencache.Options[string]{}).Fetch(gencache.Bypass(t.Context()), gencache.NewKey(1), s.query)
	require.NoError(t, err)
	require.NotEmpty(t, s.metrics())
	for _, m := range s.metrics() {
		assert.Regexp(t, `^gencache(\.[a-z]+(_[a-z]+)*)+$`, m.Name)
		assert.NotRegexp(t, `total|seconds|bytes`, m.Name)
		assert.Regexp(t, `^(s|By|\{[a-z]+\})$`, m.Unit, m.Name)
		assert.NotEmpty(t, m.Description, m.Name)
		if sum, ok := m.Data.(metricdata.Sum[int64]); ok {
			assert.Equal(t, sum.IsMonotonic, regexp.MustCompile(`s$`).MatchString(m.Name), "only a counter is plural: %s", m.Name)
		}
	}
}

func TestStopEndsSpansAndMetrics(t *testing.T) {
	s := newSDK(t, Options{})
	posts := s.cache("posts", gencache.Options[string]{})
	_, err := posts.Fetch(t.Context(), gencache.NewKey(1), func(context.Context) (string, error) { return "", s.stop() })
	require.NoError(t, err)
	require.NoError(t, s.stop())
	_, err = posts.Fetch(t.Context(), gencache.NewKey(2), s.query)
	require.NoError(t, err)
	assert.Equal(t, []string{"load posts", "SELECT"}, s.paths(), "the load that was running is ended")
	assert.NotContains(t, s.points(), "memory.limit")
}

func TestALoadThatBeganEarlierLeavesTheApplicationsSpanOpen(t *testing.T) {
	first := newSDK(t, Options{})
	var second *sdk
	ctx, request := first.tracer.Start(t.Context(), "GET")
	_, err := first.cache("posts", gencache.Options[string]{}).Fetch(ctx, gencache.NewKey(1), func(context.Context) (string, error) {
		second = instrument(t, first.store, Options{})
		return "", nil
	})
	require.NoError(t, err)
	assert.True(t, request.IsRecording())
	assert.Empty(t, second.paths())
}

func TestANameThatIsNotTextIsQuoted(t *testing.T) {
	s := newSDK(t, Options{RecordKeys: true})
	_, _ = s.cache("\xff", gencache.Options[string]{}).Fetch(t.Context(), gencache.NewKey("\xfe"), func(context.Context) (string, error) {
		return "", fmt.Errorf("%s", "\xfd")
	})
	span := s.spans.Ended()[0]
	assert.True(t, utf8.ValidString(fmt.Sprint(span.Name(), span.Attributes(), span.Status(), s.points())))
}

func TestANilStoreIsAnError(t *testing.T) {
	_, err := Instrument(nil, Options{})
	assert.ErrorContains(t, err, "the store is nil")
}
