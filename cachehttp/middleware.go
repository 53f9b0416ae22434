package cachehttp

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/validity"
)

// Options is the settings of [Middleware]. The zero value works.
type Options struct {
	// IsWrite reports whether a request may change data. The default is true for every method but GET, HEAD, OPTIONS,
	// TRACE and QUERY. Set it where reads arrive by POST, as in GraphQL, or they will use the cache less.
	IsWrite func(*http.Request) bool
	// AlwaysSync gives every reading request a check, even if the log has a Poll. If that check fails, only
	// self-versioned values are served. By default those that are touched by hand are too, for MaxLag.
	AlwaysSync bool
	// ServerTiming adds a Server-Timing header, which a browser's developer tools show. It has the hits, the misses
	// and the time spent on checks, the remote and loaders before the response began. It names no key or cache, but
	// it does tell any client whether its answer was cached.
	ServerTiming bool
}

// cookieName marks a browser that wrote a moment ago. The value means nothing, so that the clocks of the processes
// need not agree and a forged cookie can only cause a check.
const cookieName = "gencache_sync"

// Middleware makes every request see all that was committed before it began, on any process and with any
// [gencache.Log], for one look at that log. Call it once for a store, and put the result outside everything that reads
// the cache, such as the lookup of a session.
//
// In a reading request, the first hit that is not self-versioned waits for a check of the log, which concurrent requests
// share. Later hits use that check for up to a second. So what others commit while the request runs may show in a miss
// and not in a hit.
//
// A writing request must not read an old value and write that back. Each of its fetches makes a check of its own, and
// takes only values that rest on nothing but tracked queries. For any other it runs the loader, and stores nothing. Get
// and Set work as they do anywhere.
//
// If the log has a Poll, reading requests accept a check that is so old. The response to a write then sets the cookie
// gencache_sync, and requests with that cookie get a new check. So a browser still reads its own writes.
//
// In a request that opens a WebSocket, each call makes its own check, so a message sees what was committed before it. The
// middleware cannot tell which messages write. Use [gencache.Bypass] for those, if the log has a Poll or they read
// values that are touched by hand.
func Middleware(store *gencache.Store, o Options) func(http.Handler) http.Handler {
	if o.IsWrite == nil {
		o.IsWrite = hasUnsafeMethod
	}
	m := &middleware{Options: o, store: (*engine.Store)(store)}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { m.serve(next, w, r) })
	}
}

func hasUnsafeMethod(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY":
		return false
	}
	return true
}

type middleware struct {
	Options
	store *engine.Store
}

func (m *middleware) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	polls := m.store.Poll() > 0
	request := &validity.Request{Writing: m.IsWrite(r), IgnoresPoll: m.AlwaysSync || polls && hasCookie(r)}
	request.Socket = strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	request.Begin()
	defer request.End()
	ctx := engine.WithRequest(r.Context(), request)

	var t *timing
	if m.ServerTiming {
		t = new(timing)
		ctx = gencache.WithTrace(ctx, t.record)
	}
	// The server's own ResponseWriter is passed on where it can be, because a wrapper cannot do all that it does.
	if setsCookie := request.Writing && polls; setsCookie || t != nil {
		res := &response{ResponseWriter: w, ctx: ctx}
		res.beforeHeader = func() {
			if setsCookie {
				http.SetCookie(res, m.cookie(r))
			}
			if t != nil {
				res.Header().Add("Server-Timing", t.finish(request.Waited()))
			}
		}
		if setsCookie {
			// Any part of the response may tell the client of a commit, which may not have gone through a tracked pool.
			res.beforeSend = m.store.NoteWrite
		}
		defer res.prepare() // a handler that panics may have committed too
		w = res
	}

	inner := r.WithContext(ctx)
	defer func() {
		// The server removes uploaded files only through its own request, and outer middleware reads the route there.
		r.MultipartForm = inner.MultipartForm
		r.Pattern = inner.Pattern
	}()
	next.ServeHTTP(w, inner)
}

func hasCookie(r *http.Request) bool {
	_, err := r.Cookie(cookieName)
	return err == nil
}

// cookie outlasts Poll from the moment that the header arrives. MaxLag more allows for a commit that follows the header.
func (m *middleware) cookie(r *http.Request) *http.Cookie {
	const browsersLimit = 400 * 24 * time.Hour
	lifetime := min(m.store.Poll().Seconds()+m.store.MaxLag().Seconds(), browsersLimit.Seconds())
	return &http.Cookie{
		Name: cookieName, Value: "1", Path: "/", MaxAge: int(math.Ceil(lifetime)),
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	}
}
