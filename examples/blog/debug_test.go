package main

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/cachetest"
)

func TestTheDebugPageInABrowser(t *testing.T) {
	c := start(t, settings{})
	b := startBrowser(t)
	b.do(chromedp.EmulateViewport(390, 500), chromedp.Navigate(c.url))
	b.follow("nav [href='/debug/cache']")
	b.await(`getComputedStyle(store).display == "grid"`)
	b.screenshot("debug-new")

	// The page refreshes itself, and stays where the reader has scrolled to.
	b.check(`scrollTo(0, 300), true`)
	c.submit("/authors", "id", "2", "name", "Sample Egret")
	c.get("/")
	b.await(`scopes.querySelector("th")?.innerText == "sql:authors/id=?" && scrollY == 300`)

	// It does so at an address with a fragment too.
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(c.url+"/debug/cache#mismatches"))
	for range 2 {
		b.check(`window.old = true`)
		b.await(`!window.old && mismatches.getBoundingClientRect().top < innerHeight`)
	}

	// A server under the strictest policy that the page allows shows it after ten busy minutes, wide and narrow.
	page, stylesheet := busyDebugPage(t, "nav\">\u202e<img src=x>"+strings.Repeat("w", 300))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'")
		if r.FormValue("view") == "stylesheet" {
			w.Header().Set("Content-Type", "text/css")
			_, _ = w.Write(stylesheet)
		} else {
			_, _ = w.Write(page)
		}
	}))
	defer server.Close()
	for name, width := range map[string]int64{"debug-phone": 320, "debug-tablet": 800, "debug-wide": 1200} {
		b.do(chromedp.EmulateViewport(width, 2000), chromedp.Navigate(server.URL))
		assert.True(t, b.check(`document.documentElement.scrollWidth <= innerWidth`), "%s scrolls sideways", name)
		assert.True(t, b.check(`document.querySelector(".cache .line").getBoundingClientRect().width > 100`), name)
		assert.Contains(t, b.text("#mismatches"), "<img src=x>")
		b.screenshot(name)
	}
}

// busyDebugPage simulates ten minutes of an application with three caches, of which one has a writer that forgets to
// touch. That cache's keys hold region. It returns the debug page as it is then.
func busyDebugPage(t *testing.T, region string) (page, stylesheet []byte) {
	type plan struct{ Seats int }
	synctest.Test(t, func(t *testing.T) {
		ctx, began := t.Context(), time.Now()
		store, err := gencache.NewStore(gencache.Config{Log: cachetest.NewLog(), MaxBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer store.Close()
		debug := cachehttp.Debug(store)
		inboxes, err1 := gencache.New(store, "inboxes", gencache.Options[string]{})
		rates, err2 := gencache.New(store, "exchange rates", gencache.Options[string]{TTL: 20 * time.Second})
		plans, err3 := gencache.New(store, "plans", gencache.Options[plan]{})
		require.NoError(t, errors.Join(err1, err2, err3))

		during := func(from, to time.Duration) bool { return time.Since(began) >= from && time.Since(began) < to }
		var traffic sync.WaitGroup
		every := func(pause time.Duration, step func(*rand.Rand)) {
			traffic.Go(func() {
				for random := rand.New(rand.NewPCG(1, uint64(pause))); during(0, 10*time.Minute); time.Sleep(pause) {
					step(random)
				}
			})
		}
		user := func(r *rand.Rand) gencache.Scope { return gencache.ScopeOf("user", int(r.ExpFloat64()*12)) }
		every(40*time.Millisecond, func(r *rand.Rand) {
			scope := user(r)
			_, _ = inboxes.Fetch(ctx, gencache.NewKey(scope), func(ctx context.Context) (string, error) {
				gencache.DependOn(ctx, scope, "folders")
				time.Sleep(time.Duration(8+r.IntN(8)) * time.Millisecond)
				return strings.Repeat("mail", 1000), nil
			})
		})
		every(time.Second, func(r *rand.Rand) {
			assert.NoError(t, store.Touch(ctx, user(r)))
			if during(6*time.Minute, 7*time.Minute) { // an import
				assert.NoError(t, store.Touch(ctx, "folders"))
			}
		})
		every(200*time.Millisecond, func(r *rand.Rand) {
			_, _ = rates.Fetch(ctx, gencache.NewKey(r.IntN(5)), func(context.Context) (string, error) {
				if during(3*time.Minute, 3*time.Minute+20*time.Second) {
					time.Sleep(time.Second)
					return "", errors.New("the service is down")
				}
				time.Sleep(time.Duration(100+r.IntN(100)) * time.Millisecond)
				return "1.08", nil
			})
		})
		every(300*time.Millisecond, func(r *rand.Rand) {
			tenant := r.IntN(20)
			_, _ = plans.Fetch(gencache.Verify(ctx), gencache.NewKey(region, tenant), func(ctx context.Context) (plan, error) {
				gencache.DependOn(ctx, gencache.ScopeOf("tenant", tenant))
				time.Sleep(time.Duration(2000+r.IntN(2000)) * time.Microsecond)
				if tenant == 7 && during(8*time.Minute, time.Hour) {
					return plan{Seats: 50}, nil
				}
				return plan{Seats: 10}, nil
			})
		})
		traffic.Wait()

		get := func(view string) []byte {
			w := httptest.NewRecorder()
			debug.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?view="+view, nil))
			return w.Body.Bytes()
		}
		page, stylesheet = get("paused"), get("stylesheet")
	})
	return page, stylesheet
}
