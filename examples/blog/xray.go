package main

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/examples/internal/sqldb"
)

// xray records what the cache did for one request. The page shows it through holes, which are filled last. So the
// same cached fragments serve with the x-ray on and off.
type xray struct {
	began   time.Time
	redis   bool
	queries atomic.Int64

	mu     sync.Mutex // events may come from several goroutines
	labels map[string]xrayLabel
	totals xrayTotals
}

type xrayLabel struct{ Class, Name, Text string }

type xrayTotals struct {
	Hits, Rebuilt, Mismatches int // of fragments and tours
	Queries, QueryHits        int
	Reads, Writes             int // of Redis
	Redis                     bool
	Milliseconds              float64
}

type xrayKey struct{}

func withXray(ctx context.Context, redis bool) context.Context {
	x := &xray{began: time.Now(), redis: redis, labels: map[string]xrayLabel{}}
	ctx = sqldb.WithCounter(ctx, &x.queries)
	ctx = gencache.WithTrace(ctx, x.record)
	return context.WithValue(ctx, xrayKey{}, x)
}

func identity(k gencache.Key) string { return k.Identity().String() }

func (x *xray) record(e gencache.Event) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e.Cache == "sql" { // sqlcache's results, which have no place on the page
		if e.Kind == gencache.EventHit {
			x.totals.QueryHits++
		}
		return
	}
	label := func(class, text string) {
		x.labels[identity(e.Key)] = xrayLabel{class, cmp.Or(e.Partial, e.Cache), text}
	}
	switch e.Kind {
	case gencache.EventHit, gencache.EventRemoteHit, gencache.EventStaleHit, gencache.EventShared:
		label("hit", string(e.Kind))
	case gencache.EventMiss:
		label("rebuilt", "rebuilt: "+x.cause(e))
	case gencache.EventNotStored:
		label("rebuilt", "rebuilt, not stored: "+string(e.Reason))
	case gencache.EventMismatch:
		label("mismatch", string(e.Kind))
	case gencache.EventRemoteRead:
		x.totals.Reads++
	case gencache.EventRemoteWrite:
		x.totals.Writes++
	}
}

// cause says why a key missed.
func (x *xray) cause(e gencache.Event) string {
	if e.Reason == gencache.ReasonAbsent && x.redis {
		// Each version has a key of its own in Redis, so one read cannot tell whether another version is there.
		return "no copy of this version"
	}
	return strings.TrimSpace(string(e.Reason) + " " + string(e.Scope))
}

func fillXrayLabel(ctx context.Context, w io.Writer, identity string) error {
	x, on := ctx.Value(xrayKey{}).(*xray)
	if !on {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	label, read := x.labels[identity]
	if !read {
		label = xrayLabel{Class: "inside", Text: "inside a hit"}
	}
	return templates.ExecuteTemplate(w, "x-ray label", label)
}

func fillXrayPanel(ctx context.Context, w io.Writer, _ string) error {
	x, on := ctx.Value(xrayKey{}).(*xray)
	if !on {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	totals := x.totals
	for _, label := range x.labels {
		switch label.Class {
		case "hit":
			totals.Hits++
		case "mismatch":
			totals.Mismatches++
		default:
			totals.Rebuilt++
		}
	}
	totals.Queries = int(x.queries.Load())
	totals.Redis = x.redis
	totals.Milliseconds = time.Since(x.began).Seconds() * 1000
	return templates.ExecuteTemplate(w, "x-ray panel", totals)
}
