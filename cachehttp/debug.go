package cachehttp

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

var (
	//go:embed debug.html
	debugHTML string
	//go:embed debug.css
	debugCSS string
)

// Debug returns a page that shows the last ten minutes of store, and refreshes itself. For each cache it has the hit
// ratio, the load time, the memory and the reasons for misses. For the store it has the cost of checks, the scopes that
// outdate most, and recent mismatches. With package sqlcache or pgxcache it also has [gencache.Stats.Queries]: which
// queries are worth mending, why they miss, and what would help.
//
// The page changes nothing. It shows no cached value, and no argument or literal of a query. It does show the rest of
// the SQL, and the keys and scopes that you make yourself. Mount it behind your own login, as you would net/http/pprof,
// at any path. It has no scripts and loads only its own stylesheet, so it works under the Content-Security-Policy
// "default-src 'none'; style-src 'self'".
//
// Call Debug once, when the program starts. It records from then until the store is closed, in memory that does not
// grow with the number of keys, scopes or queries.
func Debug(store *gencache.Store) http.Handler {
	inner := (*engine.Store)(store)
	host, _ := os.Hostname() // without it, the page shows only the process id
	return &debugHandler{
		monitor: startMonitor(store), store: inner, host: host,
		page: template.Must(template.New("debug").Funcs(template.FuncMap{
			"count": formatCount, "percent": formatPercent, "seconds": formatSeconds, "duration": formatDuration,
			"bytes": func(n int64) string { return formatBytes(float64(n)) }, "text": printable,
			"number": formatNumber, "phrases": phrases,
		}).Parse(debugHTML)),
	}
}

type debugHandler struct {
	monitor *monitor
	store   *engine.Store
	host    string
	page    *template.Template
}

// debugPage is the data of debug.html.
type debugPage struct {
	Report                   report
	Queries                  queriesReport
	Poll                     time.Duration
	Host                     string
	PID                      int
	Closed, Bypassed, Paused bool
	// Links are only a query, so that they lead to this handler wherever it is mounted, and behind any proxy.
	Stylesheet, Toggle, Self string
}

func (h *debugHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page changes nothing.", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	query := r.URL.Query()
	view := query.Get("view")
	if view == "stylesheet" {
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		_, _ = io.WriteString(w, debugCSS) // it fails if the client has left
		return
	}
	// A refresh has to name its address, or at one with a fragment a browser only scrolls there. It keeps the reader's
	// place if it names the page's own. That takes a query, so a browser that comes without one is given one.
	if r.URL.RawQuery == "" && strings.Contains(r.Header.Get("Accept"), "text/html") {
		w.Header().Set("Location", withView(query, "live"))
		w.WriteHeader(http.StatusFound)
		return
	}

	page := debugPage{
		Report: h.monitor.report(), Host: h.host, PID: os.Getpid(), Bypassed: h.store.Bypassed(), Paused: view == "paused",
		Stylesheet: withView(query, "stylesheet"), Toggle: withView(query, "paused"), Self: "?" + r.URL.RawQuery,
		Poll: h.store.Poll(),
	}
	page.Queries = reportQueries(page.Report.Stats.Queries, page.Paused)
	if page.Paused {
		page.Toggle = withView(query, "live")
	}
	select {
	case <-h.store.Done():
		page.Closed = true
	default:
	}
	var out bytes.Buffer
	if err := h.page.Execute(&out, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; frame-ancestors 'self'")
	_, _ = out.WriteTo(w)
}

// withView keeps the other parameters, which the user's router or login may need.
func withView(query url.Values, view string) string {
	query.Set("view", view)
	return "?" + query.Encode()
}
