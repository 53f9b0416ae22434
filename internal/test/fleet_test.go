package test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/engine"
)

// The defaults of Config, which a fleet runs with.
const (
	fleetMaxLag  = 5 * time.Second
	fleetTimeout = 250 * time.Millisecond
)

// A fleet is several stores that stand for processes, around one remote and one log.
type fleet struct {
	t      *testing.T
	remote *cachetest.Remote
	log    *cachetest.Log
}

// inFleet runs test in a synctest bubble.
func inFleet(t *testing.T, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) { test(t, &fleet{t, cachetest.NewRemote(), cachetest.NewLog()}) })
}

// A peer is one process of a fleet, with its own links and one cache of strings.
type peer struct {
	t      *testing.T
	remote *cachetest.Remote
	log    *cachetest.Log
	logged syncedText

	config  gencache.Config
	options gencache.Options[string]
	store   *gencache.Store
	cache   *gencache.Cache[string]
}

// start adds a peer. Each of setup may change its settings and its links first.
func (f *fleet) start(setup ...func(*peer)) *peer {
	p := &peer{t: f.t, remote: f.remote.Link(), log: f.log.Link()}
	p.config = gencache.Config{Log: p.log, Logger: slog.New(slog.NewTextHandler(&p.logged, nil))}
	p.options.Remote = p.remote
	for _, change := range setup {
		change(p)
	}
	var err error
	p.store, err = gencache.NewStore(p.config)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = p.store.Close() })
	p.cache = peerCache(p, "words", p.options)
	return p
}

func withoutLog(p *peer)    { p.config.Log = nil }
func withoutRemote(p *peer) { p.options.Remote = nil }

func peerCache[V any](p *peer, name string, o gencache.Options[V]) *gencache.Cache[V] {
	c, err := gencache.New(p.store, name, o)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, (*engine.Cache[V])(c).Check()) })
	return c
}

// fetch returns the cached value of k, or else loads current.
func (p *peer) fetch(k gencache.Key, current string) string {
	p.t.Helper()
	v, err := p.cache.Fetch(p.t.Context(), k, returning(current))
	require.NoError(p.t, err)
	return v
}

// fetchRows fetches the rows with these ids, and returns the ids that had to be loaded.
func (p *peer) fetchRows(ids []int) (loaded []int) {
	p.t.Helper()
	results, err := gencache.FetchMulti(p.t.Context(), p.cache, ids, fleetRow, func(_ context.Context, missing []int, put func(int, string)) error {
		require.Empty(p.t, loaded, "a second call of the loader")
		loaded = missing
		for _, id := range missing {
			put(id, fmt.Sprint("row ", id))
		}
		return nil
	})
	require.NoError(p.t, err)
	for i, id := range ids {
		require.Equal(p.t, fmt.Sprint("row ", id), results[i].Value)
	}
	return loaded
}

// get returns "" for a miss.
func (p *peer) get(k gencache.Key) string {
	v, _ := p.cache.Get(p.t.Context(), k)
	return v
}

func (p *peer) set(k gencache.Key, v string) {
	p.t.Helper()
	require.NoError(p.t, p.cache.Set(p.t.Context(), k, v))
}

func (p *peer) touch(scopes ...gencache.Scope) {
	p.t.Helper()
	require.NoError(p.t, p.store.Touch(p.t.Context(), scopes...))
}

// under returns a key that holds the present generation of scope.
func (p *peer) under(scope gencache.Scope) gencache.Key {
	return gencache.NewKey(p.store.Generation(scope))
}

func (p *peer) stats() gencache.CacheStats { return p.store.Stats().Caches["words"] }

// said returns the lines of the store's slog output that contain text.
func (p *peer) said(text string) (lines []string) {
	for line := range strings.Lines(p.logged.String()) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// cost returns the calls to the remote that f leads to.
func (p *peer) cost(f func()) cachetest.Counts {
	before := p.remote.Counts()
	f()
	synctest.Wait()
	after := p.remote.Counts()
	return cachetest.Counts{Reads: after.Reads - before.Reads, Writes: after.Writes - before.Writes, Deletes: after.Deletes - before.Deletes}
}

// fleetRow is a key with a record version and no generation.
func fleetRow(id int) gencache.Key { return gencache.RecordKey("row", id).Version(1) }

func idsUpTo(n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = i
	}
	return ids
}

func timeTaken(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// letTouchesTravel is the "milliseconds" within which a touch holds everywhere.
func letTouchesTravel() { time.Sleep(5 * time.Millisecond) }

// An outage is one way for a link to fail.
type outage struct {
	name string
	set  func(l faultyLink, down bool)
}

type faultyLink interface {
	SetError(error)
	SetSilent(bool)
	SetDelay(time.Duration)
}

var outages = []outage{
	{"refused", func(l faultyLink, down bool) { l.SetError(map[bool]error{true: errOutage}[down]) }},
	{"silent", func(l faultyLink, down bool) { l.SetSilent(down) }},
	{"slow", func(l faultyLink, down bool) { l.SetDelay(map[bool]time.Duration{true: time.Minute}[down]) }},
}

func inEachOutage(t *testing.T, test func(*testing.T, *fleet, outage)) {
	for _, o := range outages {
		t.Run(o.name, func(t *testing.T) { inFleet(t, func(t *testing.T, f *fleet) { test(t, f, o) }) })
	}
}
