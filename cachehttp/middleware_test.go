package cachehttp_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/internal/validity/deps"
)

var errLogDown = errors.New("the log is down")

// longPoll is so long that a touch arrives promptly only if the middleware asks for it.
const longPoll = time.Second

func TestOnlyUnsafeMethodsRunTheLoaderOfAValueThatIsTouchedByHand(t *testing.T) {
	for method, loads := range map[string]int{
		"GET": 0, "HEAD": 0, "OPTIONS": 0, "TRACE": 0, "QUERY": 0, "POST": 1, "PUT": 1, "PATCH": 1, "DELETE": 1, "MKCOL": 1,
	} {
		synctest.Test(t, func(t *testing.T) {
			p := startProcess(t, newDatabase(), cachehttp.Options{})
			w := p.serve(method, "", p.showTitle)
			assert.EqualValues(t, loads, p.loads.Load(), method)
			assert.Empty(t, w.Header().Values("Set-Cookie"), method)
		})
	}
}

func TestARequestSeesEveryEarlierCommitWithAnyLogAndNoCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase()
		plain := startProcess(t, db, cachehttp.Options{})
		tracking := startTracking(t, db, 0, cachehttp.Options{})
		for _, title := range []string{"first", "second"} {
			db.write(title)
			assert.Equal(t, title, plain.get(""))
			assert.Equal(t, title, tracking.get(""))
		}
	})
}

func TestAReadingRequestMakesOneCheckASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startProcess(t, newDatabase(), cachehttp.Options{})
		p.serve("GET", "", func(http.ResponseWriter, *http.Request) {})
		assert.Zero(t, p.log.checks.Load(), "a request that reads nothing needs none")

		p.serve("GET", "", func(_ http.ResponseWriter, r *http.Request) {
			for range 10 {
				p.title(r.Context())
			}
			assert.EqualValues(t, 1, p.log.checks.Load())
			time.Sleep(time.Second + 1)
			p.title(r.Context())
			assert.EqualValues(t, 2, p.log.checks.Load())
		})
	})
}

func TestEachMessageOnAWebSocketSeesEveryEarlierCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase()
		for _, p := range []*process{startProcess(t, db, cachehttp.Options{}), startTracking(t, db, 0, cachehttp.Options{})} {
			upgrade := httptest.NewRequest(http.MethodGet, "/", nil)
			upgrade.Header.Set("Upgrade", "WebSocket")
			p.wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				for _, title := range []string{"first", "second"} {
					db.write(title)
					assert.Equal(t, title, p.title(r.Context()))
				}
				loads := p.loads.Load()
				p.title(r.Context())
				assert.Equal(t, loads, p.loads.Load(), "a message still hits")
			})).ServeHTTP(httptest.NewRecorder(), upgrade)
		}
	})
}

func TestWorkThatOutlivesItsRequestMakesItsOwnChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startTracking(t, newDatabase(), 0, cachehttp.Options{})
		var kept context.Context
		p.serve("GET", "", func(_ http.ResponseWriter, r *http.Request) {
			kept = r.Context()
			p.title(kept)
		})
		p.db.write("new")
		assert.Equal(t, "new", p.title(kept))
	})
}

func TestEachFetchOfAWritingRequestMakesItsOwnCheck(t *testing.T) {
	for _, poll := range []time.Duration{0, longPoll} {
		synctest.Test(t, func(t *testing.T) {
			p := startTracking(t, newDatabase(), poll, cachehttp.Options{})
			p.serve("POST", "", func(_ http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "old", p.title(r.Context()))
				assert.Zero(t, p.loads.Load(), "the check is proof for a tracked value")
				p.db.write("new")
				assert.Equal(t, "new", p.title(r.Context()))
			})
			assert.Equal(t, "new", p.get(""))
			assert.EqualValues(t, 1, p.loads.Load(), "a tracked value is stored in a write too")
		})
	}
}

func TestAWritingRequestNeitherTakesNorStoresWhatACheckCannotProve(t *testing.T) {
	for name, declare := range map[string]func(context.Context, *process){
		"no scope":        func(context.Context, *process) {},
		"a scope by hand": func(ctx context.Context, p *process) { p.tracker.Track(ctx); gencache.DependOn(ctx, "prices") },
		"a deadline": func(ctx context.Context, p *process) {
			p.tracker.Track(ctx)
			gencache.ExpireAt(ctx, time.Now().Add(time.Hour))
		},
		"an ignored column": func(ctx context.Context, p *process) { p.tracker.Track(ctx); deps.From(ctx).Unproven() },
	} {
		synctest.Test(t, func(t *testing.T) {
			p := startTracking(t, newDatabase(), 0, cachehttp.Options{})
			read := func(method, loaded string) (got string) {
				p.serve(method, "", func(_ http.ResponseWriter, r *http.Request) {
					got, _ = p.titles.Fetch(r.Context(), gencache.NewKey(name), func(ctx context.Context) (string, error) {
						declare(ctx, p)
						return loaded, nil
					})
				})
				return got
			}
			assert.Equal(t, "uncommitted", read("POST", "uncommitted"), name)
			assert.Equal(t, "cached", read("GET", "cached"), name)
			assert.Equal(t, "loaded", read("POST", "loaded"), name)
			assert.Equal(t, "cached", read("GET", "loaded"), name)
		})
	}
}

func TestGetAndSetWorkInAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startProcess(t, newDatabase(), cachehttp.Options{})
		codes := newCache(t, p.store, "login codes", gencache.Options[string]{})
		p.serve("POST", "", func(_ http.ResponseWriter, r *http.Request) {
			assert.NoError(t, codes.Set(r.Context(), gencache.NewKey("ann"), "1234"))
		})
		p.serve("POST", "", func(_ http.ResponseWriter, r *http.Request) {
			code, _ := codes.Get(r.Context(), gencache.NewKey("ann"))
			assert.Equal(t, "1234", code)
		})
	})
}

func TestUnderPollAnyClientReadsAFinishedWriteOnThisProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startTracking(t, newDatabase(), longPoll, cachehttp.Options{})
		p.post("new")
		assert.Equal(t, "new", p.title(t.Context()), "code outside the middleware")
		assert.Equal(t, "new", p.get(""))
		assert.EqualValues(t, 1, p.loads.Load())
	})
}

func TestAnyClientReadsWhatAStreamingWriteHasReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startTracking(t, newDatabase(), longPoll, cachehttp.Options{})
		p.serve("POST", "", func(w http.ResponseWriter, _ *http.Request) {
			for _, title := range []string{"first", "second"} {
				p.db.write(title)
				_, _ = io.WriteString(w, "saved\n")
				assert.Equal(t, title, p.get(""))
			}
			p.db.write("third")
		})
		assert.Equal(t, "third", p.get(""))
	})
}

func TestAWriteThatPanicsIsReadToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startTracking(t, newDatabase(), longPoll, cachehttp.Options{})
		w := httptest.NewRecorder()
		assert.PanicsWithValue(t, "after the commit", func() {
			p.wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				p.db.write("new")
				panic("after the commit")
			})).ServeHTTP(w, httptest.NewRequest("POST", "/", nil))
		})
		w.WriteHeader(http.StatusInternalServerError) // as middleware that recovers would
		assert.NotNil(t, syncCookie(w))
		assert.Equal(t, "new", p.get(""))
	})
}

func TestABrowserReadsItsWriteOnAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase()
		a, b := startTracking(t, db, longPoll, cachehttp.Options{}), startTracking(t, db, longPoll, cachehttp.Options{})
		cookie := a.post("new")
		require.Equal(t, "old", b.get(""), "the touch is still on its way")
		assert.Equal(t, "new", b.get("theme=dark; "+cookie))
		assert.Equal(t, "new", b.get(cookie))
		assert.EqualValues(t, 1, b.loads.Load(), "the cookie does not turn the cache off")
	})
}

func TestAlwaysSyncNeedsNoCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startTracking(t, newDatabase(), longPoll, cachehttp.Options{AlwaysSync: true})
		p.db.write("new")
		assert.Equal(t, "new", p.get(""))
		assert.Equal(t, "new", p.get(""))
		assert.EqualValues(t, 1, p.loads.Load())
	})
}

func TestIsWriteDecidesWhichRequestsWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startTracking(t, newDatabase(), longPoll, cachehttp.Options{
			IsWrite: func(r *http.Request) bool { return r.Method == "GET" },
		})
		p.db.write("new")
		read := p.serve("POST", "", p.showTitle)
		assert.Equal(t, "old", read.Body.String())
		assert.Nil(t, syncCookie(read))
		write := p.serve("GET", "", p.showTitle)
		assert.Equal(t, "new", write.Body.String())
		assert.NotNil(t, syncCookie(write))
	})
}

func TestUnderAlwaysSyncARequestWhoseCheckFailsMisses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startProcess(t, newDatabase(), cachehttp.Options{AlwaysSync: true})
		p.log.SetError(errLogDown)
		p.db.write("new")
		assert.Equal(t, "new", p.get(""))
	})
}

func TestAWriteDoesNotTurnTheCacheOffWhileTheLogIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startProcess(t, newDatabase(), cachehttp.Options{})
		p.log.SetError(errLogDown)
		p.post("new")
		p.get("")
		assert.Zero(t, p.loads.Load())
		time.Sleep(p.store.MaxLag())
		assert.Equal(t, "new", p.get(""))
	})
}

func TestTooLargeABodyClosesTheConnectionAsWithoutTheMiddleware(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 10)); err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	for _, o := range []cachehttp.Options{{}, {ServerTiming: true}} {
		server := httptest.NewServer(cachehttp.Middleware(newStore(t, gencache.Config{}), o)(handler))
		t.Cleanup(server.Close)
		res, err := server.Client().Post(server.URL, "text/plain", strings.NewReader(strings.Repeat("x", 100)))
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.True(t, res.Close, "%+v", o)
	}
}

func TestAForgedOrOddCookieCostsAtMostOneCheck(t *testing.T) {
	for _, cookie := range []string{
		"gencache_sync=", "gencache_sync=-1", "gencache_sync=99999999999999999999999", `gencache_sync="`, "gencache_sync",
		"gencache_sync=\xff\x00", "gencache_sync=" + strings.Repeat("9", 100_000), strings.Repeat("gencache_sync=1; ", 500), ";;==",
	} {
		synctest.Test(t, func(t *testing.T) {
			p := startTracking(t, newDatabase(), longPoll, cachehttp.Options{})
			before := p.tracker.Checks.Load()
			w := p.serve("GET", cookie, p.showTitle)
			assert.Equal(t, "old", w.Body.String())
			assert.Empty(t, w.Header().Values("Set-Cookie"))
			assert.Zero(t, p.loads.Load())
			assert.LessOrEqual(t, p.tracker.Checks.Load(), before+1)
		})
	}
}

func TestTheCookieIsSetHoweverTheHandlerAnswers(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{
		"nothing":    func(http.ResponseWriter, *http.Request) {},
		"status":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) },
		"body":       func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "saved") },
		"flush":      func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() },
		"error":      func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "half done", http.StatusBadGateway) },
		"own cookie": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Set-Cookie", "session=1") },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := startTracking(t, newDatabase(), longPoll, cachehttp.Options{}).serve("POST", "", h)
			if c := syncCookie(w); assert.NotNil(t, c, name) {
				assert.Equal(t, "gencache_sync=1; Path=/; Max-Age=6; HttpOnly; SameSite=Lax", c.Raw, name)
			}
		})
	}
}

func TestTheCookieOutlastsPollHoweverSlowTheWriteIs(t *testing.T) {
	for poll, want := range map[time.Duration]int{time.Millisecond: 6, time.Minute: 65, math.MaxInt64: 400 * 24 * 3600} {
		synctest.Test(t, func(t *testing.T) {
			p := startTracking(t, newDatabase(), poll, cachehttp.Options{})
			c := syncCookie(p.serve("POST", "", func(http.ResponseWriter, *http.Request) { time.Sleep(time.Hour) }))
			assert.Equal(t, want, c.MaxAge)
			assert.Zero(t, c.Expires, "a date would depend on the browser's clock")
		})
	}
}
