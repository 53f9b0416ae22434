package cachehttp_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity/touch"
)

func newStore(t *testing.T, c gencache.Config) *gencache.Store {
	t.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	store, err := gencache.NewStore(c)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newCache(t *testing.T, store *gencache.Store, name string, o gencache.Options[string]) *gencache.Cache[string] {
	t.Helper()
	cache, err := gencache.New(store, name, o)
	require.NoError(t, err)
	return cache
}

// database holds one title. Its writes append to the log as a trigger would, without telling any store.
type database struct {
	log     *cachetest.Log   // for the processes that follow a plain log
	tracked *fakedb.Database // for those that track their queries
	title   atomic.Value
}

func newDatabase() *database {
	db := &database{log: cachetest.NewLog(), tracked: fakedb.New()}
	db.title.Store("old")
	return db
}

func (db *database) write(title string) {
	db.title.Store(title)
	db.tracked.Commit(touch.NewScope("sql:titles"))
	_, _ = db.log.Append(context.Background(), []gencache.Scope{"titles"}) // no fault is set on this link
}

// polledLog is a log whose follower always sleeps for its whole wait, and then sees only what was there before. So a
// touch arrives promptly only through a check.
type polledLog struct {
	*cachetest.Log
	checks atomic.Int64
}

func (l *polledLog) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	page, err := l.Log.Read(ctx, after, 0)
	if wait == 0 {
		l.checks.Add(1)
		return page, err
	}
	select {
	case <-time.After(wait):
		return page, err
	case <-ctx.Done():
		return page, ctx.Err()
	}
}

// process is one copy of an application that caches the database's title.
type process struct {
	db      *database
	log     *polledLog
	tracker *fakedb.Log // in place of log
	store   *gencache.Store
	titles  *gencache.Cache[string]
	loads   atomic.Int64
	wrap    func(http.Handler) http.Handler
}

// startProcess must be called in a synctest bubble. The title is cached when it returns.
func startProcess(t *testing.T, db *database, o cachehttp.Options) *process {
	t.Helper()
	p := &process{db: db, log: &polledLog{Log: db.log.Link()}}
	return p.start(t, p.log, o)
}

// startTracking is startProcess for a log in the database, with the given Poll.
func startTracking(t *testing.T, db *database, poll time.Duration, o cachehttp.Options) *process {
	t.Helper()
	p := &process{db: db, log: &polledLog{}, tracker: db.tracked.NewLog(fakedb.Options{Poll: poll})}
	return p.start(t, p.tracker, o)
}

func (p *process) start(t *testing.T, log gencache.Log, o cachehttp.Options) *process {
	p.store = newStore(t, gencache.Config{Log: log})
	p.titles = newCache(t, p.store, "titles", gencache.Options[string]{})
	p.wrap = cachehttp.Middleware(p.store, o)
	time.Sleep(10 * time.Millisecond) // until the follower is in its first wait
	p.title(t.Context())
	p.title(t.Context()) // the first hit has the catalog compared
	p.log.checks.Store(0)
	p.loads.Store(0)
	return p
}

func (p *process) title(ctx context.Context) string {
	title, err := p.titles.Fetch(ctx, gencache.NewKey("title"), func(ctx context.Context) (string, error) {
		p.loads.Add(1)
		if p.tracker != nil {
			p.tracker.Track(ctx, touch.NewScope("sql:titles"))
		} else {
			gencache.DependOn(ctx, "titles")
		}
		return p.db.title.Load().(string), nil
	})
	if err != nil {
		return err.Error()
	}
	return title
}

// serve sends one request through the middleware to h.
func (p *process) serve(method, cookie string, h http.HandlerFunc) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "/", nil)
	if cookie != "" {
		r.Header.Set("Cookie", cookie)
	}
	p.wrap(h).ServeHTTP(w, r)
	return w
}

func (p *process) showTitle(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, p.title(r.Context()))
}

func (p *process) get(cookie string) string {
	return p.serve(http.MethodGet, cookie, p.showTitle).Body.String()
}

// post changes the title, and returns the cookie that a browser would send from then on.
func (p *process) post(title string) string {
	c := syncCookie(p.serve(http.MethodPost, "", func(http.ResponseWriter, *http.Request) { p.db.write(title) }))
	if c == nil {
		return ""
	}
	return c.Name + "=" + c.Value
}

// syncCookie returns the middleware's cookie as it was when the header was written, or nil.
func syncCookie(w *httptest.ResponseRecorder) *http.Cookie {
	for _, c := range w.Result().Cookies() {
		if c.Name == "gencache_sync" {
			return c
		}
	}
	return nil
}
