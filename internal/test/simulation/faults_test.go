package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gencache/gencache"
)

// injector injects one fault after another.
type injector struct {
	*world
	random
	snapshot map[string][]byte // of the remote, as a replica that lags has it
}

var faults = []weighted[func(*injector, *host)]{
	{3, func(t *injector, h *host) { t.setLog(h, t.badCondition()) }},
	{2, func(t *injector, h *host) { t.setRemote(h, t.badCondition()) }},
	{2, (*injector).partition},
	{2, (*injector).loseLog},
	{1, (*injector).flushRemote},
	{1, (*injector).rewindRemote},
	{1, (*injector).corruptRemote},
	{1, (*injector).restart},
	{1, (*injector).overflow},
}

func (w *world) injectFaults(stop <-chan struct{}) {
	t := &injector{world: w, random: newRandom(w.seed, 2)}
	mix, pace := weightedMix(t.random, faults), oneOf(t.random, maxLag/4, maxLag, 3*maxLag)
	// Without a log, nothing but remembered touches keeps a process from the remote's deleted values.
	flood := w.seed%floodEvery == 0 && (w.Log || !slices.ContainsFunc(w.Caches[:], func(c cacheSettings) bool { return c.Remote }))
	healOdds := oneOf(t.random, 2, 2, 10)
	if t.oneIn(4) { // MaxLag shows only in a partition that lasts, while the other processes go on
		healOdds = 20
		t.setLog(w.hosts[0], oneOf(t.random, refusing, silent))
	}
	for {
		select {
		case <-stop:
			return
		case <-time.After(t.upTo(pace)):
		}
		w.markResent()
		switch h := oneOf(t.random, w.hosts...); {
		case flood && t.oneIn(3):
			flood = false
			t.flood(h)
		case t.oneIn(healOdds):
			w.heal(h)
		default:
			oneOf(t.random, mix...)(t, h)
		}
	}
}

// quietOutage disconnects a process from the log around one slow load, after the clients have left. Their own touches would
// hide a mistake that shows only in a process that has applied no touch at all.
func (w *world) quietOutage() {
	if !w.Log || w.Processes == 1 {
		return
	}
	c := &client{w: w, random: newRandom(w.seed, 4)}
	q := c.newRequest()
	h, lasts := q.process.host, 2*maxLag-c.upTo(maxLag/2) // ends shortly before the load
	w.setLog(h, oneOf(c.random, refusing, silent))
	var outage sync.WaitGroup
	outage.Go(func() {
		time.Sleep(lasts)
		w.heal(h)
	})
	outage.Go(func() { // on its own goroutine, which a loader may end
		defer c.recoverOwnPanic()
		c.joinLate(context.Background(), q)
	})
	outage.Wait()
}

// note adds to the list of faults that a failure prints.
func (w *world) note(h *host, what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, fmt.Sprintf("%v, %s: %s", w.tick(), h.process.name, what))
}

func (t *injector) badCondition() condition {
	return oneOf(t.random, slow, refusing, silent, lossy, erratic)
}

func (t *injector) partition(h *host) {
	c := oneOf(t.random, refusing, silent)
	t.setLog(h, c)
	t.setRemote(h, c)
}

func (w *world) heal(h *host) {
	if h.log.condition != healthy {
		w.setLog(h, healthy)
	}
	if h.remote.condition != healthy {
		w.setRemote(h, healthy)
	}
}

func (w *world) setRemote(h *host, c condition) {
	w.note(h, fmt.Sprintf("the link to the remote is %s", c))
	h.remote.set(c, h.remote.server)
}

func (w *world) setLog(h *host, c condition) {
	w.note(h, fmt.Sprintf("the link to the log is %s", c))
	w.expectLag(h, true)
	h.log.set(c, h.log.server)
	w.expectLag(h, c != healthy)
}

// expectLag says whether h's process may from now on be slow to read the log.
func (w *world) expectLag(h *host, lag bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.clock()
	h.process.appliedUntil, h.healthySince = h.process.hasAppliedUntil(now), now
	if lag {
		h.healthySince = forever
	}
}

// hasAppliedUntil returns a time such that p has applied all that was in the log by then.
func (p *process) hasAppliedUntil(now time.Duration) time.Duration {
	if now >= p.host.healthySince+recoveryTime {
		return now - deliveryTime
	}
	return p.appliedUntil
}

// markResent counts a process's failed changes as logged, once its link has been healthy long enough to send them again.
func (w *world) markResent() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.tick()
	for _, h := range w.hosts {
		h.process.unsent = slices.DeleteFunc(h.process.unsent, func(c *change) bool {
			if now.at >= max(h.healthySince, c.returned.at)+recoveryTime {
				c.logged = now
			}
			return c.logged != never
		})
	}
}

func (t *injector) loseLog(h *host) {
	n := t.IntN(20)
	kind := oneOf(t.random, "flushed", "trimmed", "failed over")
	t.note(h, fmt.Sprintf("the log is %s (%d)", kind, n))
	t.mu.Lock()
	defer t.mu.Unlock()
	switch kind {
	case "flushed":
		t.log.Flush()
	case "trimmed":
		t.log.Trim(n)
	default:
		t.log.Failover(n)
	}
	t.lastLoss = t.tick().seq
}

func (t *injector) flushRemote(h *host) {
	t.note(h, "the remote is flushed")
	t.remote.Flush()
}

// rewindRemote brings back what the remote held at the last call.
func (t *injector) rewindRemote(h *host) {
	t.note(h, "the remote fails over")
	var items []gencache.RemoteItem
	for key, value := range t.snapshot {
		items = append(items, gencache.RemoteItem{Key: key, Value: value, TTL: time.Hour})
	}
	t.snapshot = t.remote.Values()
	must(t.remote.SetMulti(context.Background(), items))
}

func (t *injector) corruptRemote(h *host) {
	t.note(h, "the remote is corrupted")
	rnd, values := newRandom(t.Uint64(), 0), t.remote.Values()
	keys := slices.Sorted(maps.Keys(values))
	for _, key := range keys {
		switch value := values[key]; rnd.IntN(4) {
		case 0:
			values[key] = slices.Clone(values[oneOf(rnd, keys...)])
		case 1:
			values[key] = value[:rnd.IntN(len(value)+1)]
		case 2:
			if len(value) > 0 {
				value[rnd.IntN(len(value))] ^= 1 << rnd.IntN(8)
			}
		}
	}
	t.remote.Corrupt(func(key string, _ []byte) []byte { return values[key] })
}

// restart closes a store in the middle of its calls, and starts another.
func (t *injector) restart(h *host) {
	t.note(h, "restart")
	t.close(h.process)
	t.start(h)
}

func (w *world) close(p *process) {
	w.mu.Lock()
	p.closing = true
	began := w.clock()
	w.mu.Unlock()
	err := p.store.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.clock() > began+time.Second {
		w.fail("Close took %v", w.clock()-began)
	}
	if err == nil { // it reports what never reached the log
		for _, c := range p.unsent {
			c.logged = w.tick()
		}
	}
	p.closed, p.unsent = true, nil
}

// longScopes are more than a process keeps of its unsent touches.
var longScopes = sync.OnceValue(func() []gencache.Scope { return numberedScopes(strings.Repeat("x", 60<<10), 36) })

// manyScopes are more than a process remembers. Touching them costs as much as dozens of worlds, so few do.
var manyScopes = sync.OnceValue(func() []gencache.Scope { return numberedScopes("", 460_000) })

const floodEvery = 50

func numberedScopes(prefix string, n int) []gencache.Scope {
	scopes := make([]gencache.Scope, n)
	for i := range scopes {
		scopes[i] = gencache.Scope(prefix + strconv.Itoa(i))
	}
	return scopes
}

func (t *injector) overflow(h *host) {
	if t.Log && h.log.condition == refusing {
		t.note(h, "the unsent touches overflow")
		_ = h.process.store.Touch(context.Background(), longScopes()...) // no value depends on them
	}
}

func (t *injector) flood(h *host) {
	t.note(h, "a flood of touches")
	for _, h := range t.hosts {
		t.expectLag(h, true)
		defer t.expectLag(h, h.log.condition != healthy)
	}
	// The flood makes the process forget a touch that it has had no time to act on.
	p := h.process
	t.touch(context.Background(), p, 0, 1)
	_ = p.store.Touch(context.Background(), manyScopes()...) // no value depends on them
	t.readEverything(p)
}
