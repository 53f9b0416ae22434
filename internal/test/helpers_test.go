package test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

type (
	textOptions = gencache.Options[string]
	textLoader  = func(context.Context) (string, error)
)

var (
	keyP, keyQ, keyR = gencache.NewKey("p"), gencache.NewKey("q"), gencache.NewKey("r")

	errOutage = errors.New("the source is away")
)

// A rig is one store with a cache of strings, named "main".
type rig struct {
	*testing.T
	ctx    context.Context
	store  *gencache.Store
	cache  *gencache.Cache[string]
	logged *syncedText
	checks []func() error
}

// onRig runs test in a synctest bubble, and then checks the invariants of every cache. The bubble fails the test if
// a goroutine outlives the store.
func onRig(t *testing.T, o textOptions, test func(*rig)) {
	t.Helper()
	onRigWith(t, gencache.Config{MaxBytes: 1 << 20}, o, test)
}

func onRigWith(t *testing.T, config gencache.Config, o textOptions, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// Ristretto's ticker keeps the clock moving, so the bubble would not notice a deadlock by itself.
		defer time.AfterFunc(100*24*time.Hour, func() { panic(t.Name() + " hangs") }).Stop()
		r := newRig(t, config, o)
		test(r)
		synctest.Wait()
		for _, check := range r.checks {
			require.NoError(t, check())
		}
	})
}

// onBothRigs runs test with loaders on their callers' goroutines, and again with loaders on their own.
func onBothRigs(t *testing.T, o textOptions, test func(*rig)) {
	t.Helper()
	t.Run("inline", func(t *testing.T) { onRig(t, o, test) })
	o.LoadTimeout = time.Hour
	t.Run("LoadTimeout", func(t *testing.T) { onRig(t, o, test) })
}

// newRig is for the tests that need real time or real parallelism.
func newRig(t *testing.T, config gencache.Config, o textOptions) *rig {
	t.Helper()
	r := &rig{T: t, ctx: t.Context(), logged: &syncedText{}}
	config.Logger = slog.New(slog.NewTextHandler(r.logged, nil))
	var err error
	r.store, err = gencache.NewStore(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.store.Close()) })
	r.cache = addCache(r, "main", o)
	return r
}

func addCache[V any](r *rig, name string, o gencache.Options[V]) *gencache.Cache[V] {
	r.Helper()
	c, err := gencache.New(r.store, name, o)
	require.NoError(r, err)
	r.checks = append(r.checks, (*engine.Cache[V])(c).Check)
	return c
}

func (r *rig) set(k gencache.Key, v string) {
	if err := r.cache.Set(r.ctx, k, v); err != nil { // Helper and require would take most of a long loop's time
		r.Helper()
		r.Fatalf("setting %v: %v", k, err)
	}
}

func (r *rig) touch(scopes ...gencache.Scope) {
	r.Helper()
	require.NoError(r, r.store.Touch(r.ctx, scopes...))
}

// under returns a key of name at the current generation of scope.
func (r *rig) under(scope gencache.Scope, name string) gencache.Key {
	return gencache.NewKey(r.store.Generation(scope), name)
}

func (r *rig) wantHit(k gencache.Key, want string) {
	r.Helper()
	got, found := r.cache.Get(r.ctx, k)
	require.True(r, found, "%v misses", k)
	require.Equal(r, want, got)
}

func (r *rig) wantMiss(k gencache.Key) {
	r.Helper()
	got, found := r.cache.Get(r.ctx, k)
	require.False(r, found, "%v holds %.40q", k, got)
	require.Empty(r, got)
}

func (r *rig) wantFetch(k gencache.Key, load textLoader, want string) {
	r.Helper()
	got, err := r.cache.Fetch(r.ctx, k, load)
	require.NoError(r, err)
	require.Equal(r, want, got)
}

func (r *rig) wantFetchError(k gencache.Key, load textLoader, want error) {
	r.Helper()
	got, err := r.cache.Fetch(r.ctx, k, load)
	require.ErrorIs(r, err, want)
	require.Empty(r, got)
}

func (r *rig) stats() gencache.CacheStats { return r.store.Stats().Caches["main"] }

func returning(v string) textLoader { return func(context.Context) (string, error) { return v, nil } }

func failingWith(err error) textLoader {
	return func(context.Context) (string, error) { return "", err }
}

// dependingOn loads v, which depends on scope.
func dependingOn(scope gencache.Scope, v string) textLoader {
	return func(ctx context.Context) (string, error) {
		gencache.DependOn(ctx, scope)
		return v, nil
	}
}

func expiringAt(t time.Time, v string) textLoader {
	return func(ctx context.Context) (string, error) {
		gencache.ExpireAt(ctx, t)
		return v, nil
	}
}

// withholding loads v for its own caller only.
func withholding(v string) textLoader {
	return func(ctx context.Context) (string, error) {
		gencache.DontStore(ctx)
		return v, nil
	}
}

func panickingLoader(context.Context) (string, error) { panic("the loader broke") }

func (r *rig) cancelledAfter(d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(r.ctx)
	time.AfterFunc(d, cancel)
	return ctx
}

func (r *rig) deadlineIn(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	r.Cleanup(cancel)
	return ctx
}

// taking is load after a delay, unless its context ends first.
func taking(d time.Duration, load textLoader) textLoader {
	return func(ctx context.Context) (string, error) {
		select {
		case <-time.After(d):
			return load(ctx)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// thenPausing is load, followed by a delay: it has read its data, and not yet returned.
func thenPausing(d time.Duration, load textLoader) textLoader {
	return func(ctx context.Context) (string, error) {
		defer time.Sleep(d)
		return load(ctx)
	}
}

// enclosing loads a value that is built from the fetch of k.
func (r *rig) enclosing(k gencache.Key, load textLoader) textLoader {
	return func(ctx context.Context) (string, error) {
		inner, err := r.cache.Fetch(ctx, k, load)
		return "[" + inner + "]", err
	}
}

// A pendingFetch is a call on its own goroutine. Its fields may be read after wait.
type pendingFetch struct {
	rig  *rig
	done chan struct{}

	value    string
	err      error
	panicked any
	took     time.Duration
}

// begin starts a Fetch, and returns once that has finished or is blocked.
func (r *rig) begin(ctx context.Context, k gencache.Key, load textLoader) *pendingFetch {
	return r.beginCall(func() (string, error) { return r.cache.Fetch(ctx, k, load) })
}

func (r *rig) beginCall(call func() (string, error)) *pendingFetch {
	p := &pendingFetch{rig: r, done: make(chan struct{})}
	go func(began time.Time) {
		defer func() {
			p.panicked, p.took = recover(), time.Since(began)
			close(p.done)
		}()
		p.value, p.err = call()
	}(time.Now())
	synctest.Wait()
	return p
}

func (p *pendingFetch) wait() *pendingFetch {
	<-p.done
	return p
}

func (p *pendingFetch) want(v string) *pendingFetch {
	p.rig.Helper()
	require.Nil(p.rig, p.wait().panicked)
	require.NoError(p.rig, p.err)
	require.Equal(p.rig, v, p.value)
	return p
}

func (p *pendingFetch) wantError(err error) *pendingFetch {
	p.rig.Helper()
	require.ErrorIs(p.rig, p.wait().err, err)
	return p
}

// passTime advances the bubble's clock, and lets everything run that was waiting for it.
func passTime(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// An article is a record with a version column.
type article struct {
	name    string
	version int
}

func (a article) CacheKey() gencache.Key {
	return gencache.RecordKey("article", a.name).Version(a.version)
}

// articles returns version 0 of each of the space-separated names.
func articles(names string) (list []article) {
	for name := range strings.FieldsSeq(names) {
		list = append(list, article{name: name})
	}
	return list
}

func articleKey(name string) gencache.Key { return article{name: name}.CacheKey() }

type articleLoader = func(ctx context.Context, missing []article, put func(article, string)) error

// inCapitals answers each article with its name in capitals.
func inCapitals(_ context.Context, missing []article, put func(article, string)) error {
	for _, a := range missing {
		put(a, strings.ToUpper(a.name))
	}
	return nil
}

// batchTaking is inCapitals after a delay, unless its context ends first. It notes each batch in calls.
func batchTaking(d time.Duration, calls *syncedText) articleLoader {
	return func(ctx context.Context, missing []article, put func(article, string)) error {
		var names string
		for _, a := range missing {
			names += a.name
		}
		fmt.Fprintf(calls, "(%s)", names)
		if _, err := taking(d, returning(""))(ctx); err != nil {
			return err
		}
		return inCapitals(ctx, missing, put)
	}
}

// fetchAll is FetchMulti, with its results spelled out.
func (r *rig) fetchAll(ctx context.Context, list []article, load articleLoader) (string, error) {
	results, err := gencache.FetchMulti(ctx, r.cache, list, article.CacheKey, load)
	return spellResults(results), err
}

func (r *rig) wantAll(list []article, load articleLoader, want string) {
	r.Helper()
	got, err := r.fetchAll(r.ctx, list, load)
	require.NoError(r, err)
	require.Equal(r, want, got)
}

func (r *rig) beginAll(ctx context.Context, list []article, load articleLoader) *pendingFetch {
	return r.beginCall(func() (string, error) { return r.fetchAll(ctx, list, load) })
}

// spellResults joins the values with spaces, with a dash for each that was not found.
func spellResults(results gencache.Results[string]) string {
	words := make([]string, len(results))
	for i, result := range results {
		if words[i] = result.Value; !result.Found {
			words[i] += "-"
		}
	}
	return strings.Join(words, " ")
}

// syncedText collects text from many goroutines.
type syncedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *syncedText) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(b)
}

func (s *syncedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
