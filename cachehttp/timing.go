package cachehttp

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gencache/gencache"
)

// timing gathers the Server-Timing header of one request. It holds only numbers, so no user's text can reach that.
type timing struct {
	mu           sync.Mutex // guards the fields below; events come from any goroutine
	finished     bool
	hits, misses int
	remote, load busyTime
}

func (t *timing) record(e gencache.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished { // a stream may go on reading for hours
		return
	}
	switch e.Kind {
	case gencache.EventHit, gencache.EventRemoteHit, gencache.EventStaleHit:
		t.hits++
	case gencache.EventMiss:
		t.misses++
	case gencache.EventRemoteRead, gencache.EventRemoteWrite:
		t.remote.add(e.Duration)
	case gencache.EventLoad:
		t.load.add(e.Duration)
	}
}

// finish returns the header's value, and ends the recording. checks is how long the request has waited for those.
func (t *timing) finish(checks time.Duration) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished = true
	var header strings.Builder
	fmt.Fprintf(&header, `cache;desc="hits=%d misses=%d"`, t.hits, t.misses)
	metric := func(name string, happened bool, d time.Duration) {
		if happened {
			fmt.Fprintf(&header, ", %s;dur=%.2f", name, d.Seconds()*1000)
		}
	}
	metric("cache-sync", checks > 0, checks)
	metric("cache-remote", len(t.remote) > 0, t.remote.total())
	metric("cache-load", len(t.load) > 0, t.load.total())
	return header.String()
}

// busyTime is the time during which at least one call was running, as disjoint periods in order. A sum of durations
// would count nested and concurrent loads twice.
type busyTime []period

type period struct{ start, end time.Time }

// add records a call that took d and has just ended.
func (b *busyTime) add(d time.Duration) {
	now := time.Now()
	start := now.Add(-d)
	periods := *b
	for len(periods) > 0 {
		last := periods[len(periods)-1]
		if last.end.Before(start) {
			break
		}
		if last.start.Before(start) {
			start = last.start
		}
		periods = periods[:len(periods)-1]
	}
	*b = append(periods, period{start, now})
}

func (b busyTime) total() (sum time.Duration) {
	for _, p := range b {
		sum += p.end.Sub(p.start)
	}
	return sum
}
