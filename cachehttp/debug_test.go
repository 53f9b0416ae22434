package cachehttp_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/cachetest"
)

// watched is a store with one cache and its page. A synctest bubble ends only when its goroutines have, so each test
// that runs in one also shows that Debug leaves none behind.
type watched struct {
	t     *testing.T
	store *gencache.Store
	cache *gencache.Cache[string]
	debug http.Handler
}

func watch(t *testing.T, c gencache.Config) watched {
	store := newStore(t, c)
	return watched{t, store, newCache(t, store, "users", gencache.Options[string]{}), cachehttp.Debug(store)}
}

// fetch reads a key whose load takes 20 ms and depends on scopes.
func (w watched) fetch(ctx context.Context, key, value string, scopes ...gencache.Scope) {
	_, err := w.cache.Fetch(ctx, gencache.NewKey(key), func(ctx context.Context) (string, error) {
		time.Sleep(20 * time.Millisecond)
		gencache.DependOn(ctx, scopes...)
		return value, nil
	})
	require.NoError(w.t, err)
}

// outdate causes one miss by a touch of scope.
func (w watched) outdate(scope gencache.Scope) {
	w.fetch(w.t.Context(), shortKey(scope), "", scope)
	require.NoError(w.t, w.store.Touch(w.t.Context(), scope))
	w.fetch(w.t.Context(), shortKey(scope), "", scope)
}

func shortKey(scope gencache.Scope) string { return string(scope[:min(len(scope), 20)]) }

func request(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func (w watched) html() string {
	r := request(w.debug, "GET", "/")
	require.Equal(w.t, http.StatusOK, r.Code, r.Body)
	return r.Body.String()
}

var tag = regexp.MustCompile(`<[^>]*>`)

// text returns what a reader sees, with single spaces.
func (w watched) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tag.ReplaceAllString(w.html(), " ")), " "))
}

func TestThePageShowsHitsLoadsAndReasons(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		assert.Contains(t, w.text(), "Hit ratio – of 0 reads")
		w.outdate("user/1")
		w.fetch(gencache.Bypass(t.Context()), "user/1", "")
		time.Sleep(time.Minute)
		for range 1997 {
			w.fetch(t.Context(), "user/1", "")
		}
		text := w.text()
		assert.Contains(t, text, "Entries 1 Load time saved 39.9 s Hit ratio 99.8% of 2,000 reads")
		assert.Contains(t, text, "Mean load time 20 ms over 3 loads")
		assert.Contains(t, text, "Misses by reason absent 1 bypassed 1 touched 1")
		assert.Contains(t, text, "lower bounds. user/1 1 Recent mismatches")
		assert.Contains(t, text, "of 64 MiB")
		assert.Contains(t, w.html(), `<ul id="alerts"></ul>`)
	})
}

func TestAPlotHasAGapWhereNothingWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		for _, keys := range []string{"a", "a b", "", "", "a", "", ""} {
			for key := range strings.FieldsSeq(keys) {
				w.fetch(t.Context(), key, "")
			}
			time.Sleep(10 * time.Second)
		}
		// Hit ratios of 0, 50% and 100%, in eight intervals.
		assert.Contains(t, w.html(), `class="line" d="M0.0 100.0L0.0 100.0L14.3 50.0M57.1 0.0L57.1 0.0"`)
	})
}

func TestThePageForgetsAfterTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		w.outdate("user/1")
		time.Sleep(10 * time.Minute)
		assert.Contains(t, w.text(), "user/1")
		time.Sleep(20 * time.Second)
		text := w.text()
		assert.NotContains(t, text, "user/1")
		assert.Contains(t, text, "The last 10 min")
		assert.Contains(t, text, "of 0 reads")
	})
}

func TestTheScopeThatOutdatesMostStandsOutAmongThousands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		for i := range 3000 {
			w.outdate(gencache.ScopeOf("rare", i))
			if i > 100 && i%20 == 0 {
				w.outdate("tenant/7")
			}
		}
		text := w.text()
		assert.Contains(t, text, "lower bounds. tenant/7 ")
		assert.LessOrEqual(t, strings.Count(text, "rare/"), 9)
	})
}

func TestWhatThePageKeepsDoesNotGrowWithScopes(t *testing.T) {
	store := newStore(t, gencache.Config{})
	cache := newCache(t, store, "users", gencache.Options[string]{})
	keys := make([]gencache.Key, 20_000)
	for i := range keys {
		scope := gencache.Scope(fmt.Sprint(i, strings.Repeat("s", 300)))
		keys[i] = gencache.NewKey(store.Generation(scope))
		require.NoError(t, store.Touch(t.Context(), scope))
	}
	heap := func() int64 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	w := watched{t, store, cache, cachehttp.Debug(store)}
	before := heap()
	for _, key := range keys {
		cache.Get(t.Context(), key)
	}
	assert.Less(t, heap()-before, int64(1<<20), "all the scopes would take 5 MB")
	assert.Contains(t, w.text(), "outdated key 20,000")
	runtime.KeepAlive(keys)
}

func TestOnlyTheBusiestCachesAreShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		for i := range 200 {
			newCache(t, w.store, fmt.Sprint("idle ", i), gencache.Options[string]{})
		}
		w.fetch(t.Context(), "a", "")
		assert.Equal(t, 50, strings.Count(w.html(), `class="cache"`))
		assert.Contains(t, w.html(), "<h2>users</h2>")
		assert.Contains(t, w.text(), "not shown: 151")
	})
}

func TestThePageShowsTheLatestMismatchesAndNoValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		assert.Contains(t, w.text(), "No hit was verified")
		for i := range 30 {
			key := fmt.Sprint("key-", i)
			w.fetch(t.Context(), key, "secret before", "tenant/7")
			time.Sleep(3 * time.Second)
			w.fetch(gencache.Verify(t.Context()), key, "secret after", "tenant/7")
		}
		_, err := w.cache.Fetch(t.Context(), gencache.NewKey("failing"), func(context.Context) (string, error) {
			return "", errors.New("secret in an error")
		})
		require.Error(t, err)
		text := w.text()
		assert.Contains(t, text, "wrong values: 30")
		assert.Contains(t, text, "Failed loads: 1")
		assert.Regexp(t, `without a touch\. Jan 1 [\d:]+ users \S*key-29\S* Differs as a whole, 3 s after it was loaded\. Depends on tenant/7`, text)
		assert.Equal(t, 20, strings.Count(w.html(), "<article>"))
		assert.NotContains(t, w.html(), "secret")
	})
}

func TestADatabasesScopesAreShownWithoutTheirValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, gencache.Config{})
		w.outdate("sql:users/id=4711")
		w.fetch(t.Context(), "a", "before", "sql:users/id=4712", "sql:users/id=4713")
		w.fetch(gencache.Verify(t.Context()), "a", "after")
		assert.Contains(t, w.text(), "lower bounds. sql:users/id=? 1")
		assert.Contains(t, w.text(), "Depends on sql:users/id=? This")
		assert.NotContains(t, w.html(), "=471")
	})
}

func TestNamesKeysAndScopesStayText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const markup = `"><i>{{.}}&lt;`
		w := watch(t, gencache.Config{})
		w.cache = newCache(t, w.store, markup, gencache.Options[string]{})
		w.outdate(markup)
		w.outdate("a\x00\xff\u202e")
		w.outdate(gencache.Scope(strings.Repeat("é", 30_000)))
		w.fetch(gencache.Verify(t.Context()), markup, "another value", markup)
		assert.NotContains(t, w.html(), "<i>")
		assert.NotContains(t, request(w.debug, "GET", "/?"+url.Values{markup: {markup}}.Encode()).Body.String(), "<i>")
		text := w.text()
		assert.Contains(t, text, markup+" Memory")
		assert.Contains(t, text, "Depends on "+markup)
		assert.Contains(t, text, `"a\x00\xff\u202e" 1`)
		assert.Contains(t, text, " "+strings.Repeat("é", 100)+"… 1")
	})
}

func TestThePageWarnsOfALogThatIsDownAndOfAClosedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := cachetest.NewLog()
		w := watch(t, gencache.Config{Log: log})
		time.Sleep(time.Minute)
		assert.Contains(t, w.html(), `<ul id="alerts"></ul>`)
		log.SetError(errLogDown)
		require.Error(t, w.store.Touch(t.Context(), "user/1"))
		time.Sleep(time.Minute)
		assert.Regexp(t, `not been read for 6[\d.]+ s .* do not have yet: 1 Failed calls to the log: \d`, w.text())
		require.Error(t, w.store.Close())
		assert.Contains(t, w.text(), "The store is closed.")
	})
}

func TestTheFigureForTheLagIsTheTopOfItsPlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := cachetest.NewLog()
		w := watch(t, gencache.Config{Log: log})
		log.SetError(errLogDown)
		time.Sleep(35 * time.Second)
		log.SetError(nil)
		time.Sleep(time.Minute)
		assert.Contains(t, w.text(), "Highest log lag 30 s MaxLag is 5 s 90 s ago 0 to 30 s now")
	})
}

func TestARefreshNamesThePagesOwnAddress(t *testing.T) {
	debug := watch(t, gencache.Config{}).debug
	assert.Contains(t, request(debug, "GET", "/?z=1&a=2").Body.String(), `content="5; url=?z=1&amp;a=2"`)

	browser := httptest.NewRequest("GET", "/behind/a/proxy", nil)
	browser.Header.Set("Accept", "text/html,*/*")
	w := httptest.NewRecorder()
	debug.ServeHTTP(w, browser)
	assert.Equal(t, http.StatusFound, w.Code)
	assert.Equal(t, "?view=live", w.Header().Get("Location"))
}

func TestThePageSaysWhileTheCacheIsTurnedOff(t *testing.T) {
	w := watch(t, gencache.Config{})
	w.store.SetBypass(true)
	assert.Contains(t, w.text(), "SetBypass has turned the cache off.")
	w.store.SetBypass(false)
	assert.NotContains(t, w.text(), "SetBypass")
}

func TestThePageWorksUnderAnyPath(t *testing.T) {
	debug := watch(t, gencache.Config{}).debug
	mux := http.NewServeMux()
	mux.Handle("GET /debug/cache", debug)
	mux.Handle("/admin/", http.StripPrefix("/admin/", debug))
	link := regexp.MustCompile(`(?:rel="stylesheet"|id="toggle") href="([^"]*)"`)
	for _, path := range []string{"/debug/cache", "/admin/", "/admin/a/b?tenant=7"} {
		page, err := url.Parse(path)
		require.NoError(t, err)
		live := request(mux, "GET", path).Body.String()
		var linked []*httptest.ResponseRecorder
		for _, m := range link.FindAllStringSubmatch(live, -1) {
			target, err := page.Parse(html.UnescapeString(m[1]))
			require.NoError(t, err)
			assert.Equal(t, page.Query().Get("tenant"), target.Query().Get("tenant"))
			linked = append(linked, request(mux, "GET", target.String()))
		}
		require.Len(t, linked, 2, path)
		assert.Equal(t, "text/css; charset=utf-8", linked[0].Header().Get("Content-Type"), path)
		assert.Contains(t, live, `http-equiv="refresh"`, path)
		assert.Contains(t, linked[1].Body.String(), "Resume", path)
		assert.NotContains(t, linked[1].Body.String(), `http-equiv="refresh"`, path)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, request(debug, "POST", "/").Code)
}
