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

// trouble makes one fault after another.
type trouble struct {
	*world
	dice
	snapshot map[string][]byte // of the remote, as a replica that lags has it
}

var faults = []weighted[func(*trouble, *host)]{
	{3, func(t *trouble, h *host) { t.setLog(h, t.sickness()) }},
	{2, func(t *trouble, h *host) { t.setRemote(h, t.sickness()) }},
	{2, (*trouble).partition},
	{2, (*trouble).loseLog},
	{1, (*trouble).flushRemote},
	{1, (*trouble).rewindRemote},
	{1, (*trouble).corruptRemote},
	{1, (*trouble).restart},
	{1, (*trouble).overflow},
}

func (w *world) makeTrouble(stop <-chan struct{}) {
	t := &trouble{world: w, dice: newDice(w.seed, 2)}
	cards, pace := deck(t.dice, faults), oneOf(t.dice, maxLag/4, maxLag, 3*maxLag)
	// Without a log, nothing but remembered touches keeps a process from the remote's deleted values.
	flood := w.seed%floodEvery == 0 && (w.Log || !slices.ContainsFunc(w.Caches[:], func(c cachePlan) bool { return c.Remote }))
	healOdds := oneOf(t.dice, 2, 2, 10)
	if t.oneIn(4) { // MaxLag shows only in a partition that lasts, while the other processes go on
		healOdds = 20
		t.setLog(w.hosts[0], oneOf(t.dice, refusing, silent))
	}
	for {
		select {
		case <-stop:
			return
		case <-time.After(t.upTo(pace)):
		}
		w.creditOwed()
		switch h := oneOf(t.dice, w.hosts...); {
		case flood && t.oneIn(3):
			flood = false
			t.flood(h)
		case t.oneIn(healOdds):
			w.heal(h)
		default:
			oneOf(t.dice, cards...)(t, h)
		}
	}
}

// quietOutage cuts a process off the log around one slow load, after the clients have left. Their own touches would
// hide a mistake that needs a process to have heard nothing at all.
func (w *world) quietOutage() {
	if !w.Log || w.Processes == 1 {
		return
	}
	c := &client{w: w, dice: newDice(w.seed, 4)}
	q := c.newRequest()
	h, lasts := q.process.host, 2*maxLag-c.upTo(maxLag/2) // ends shortly before the load
	w.setLog(h, oneOf(c.dice, refusing, silent))
	var outage sync.WaitGroup
	outage.Go(func() {
		time.Sleep(lasts)
		w.heal(h)
	})
	outage.Go(func() { // on its own goroutine, which a loader may end
		defer c.survive()
		c.joinLate(context.Background(), q)
	})
	outage.Wait()
}

// note adds to the story that a failure tells.
func (w *world) note(h *host, what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, fmt.Sprintf("%v, %s: %s", w.tick(), h.process.name, what))
}

func (t *trouble) sickness() condition { return oneOf(t.dice, slow, refusing, silent, lossy, erratic) }

func (t *trouble) partition(h *host) {
	c := oneOf(t.dice, refusing, silent)
	t.setLog(h, c)
	t.setRemote(h, c)
}

func (w *world) heal(h *host) {
	if h.log.condition != well {
		w.setLog(h, well)
	}
	if h.remote.condition != well {
		w.setRemote(h, well)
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
	w.expectLag(h, c != well)
}

// expectLag says whether h's process may from now on be slow to hear the log.
func (w *world) expectLag(h *host, lag bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.clock()
	h.process.heardUntil, h.wellSince = h.process.hasHeardUntil(now), now
	if lag {
		h.wellSince = forever
	}
}

// hasHeardUntil returns a time such that p has heard all that was in the log by then.
func (p *process) hasHeardUntil(now time.Duration) time.Duration {
	if now >= p.host.wellSince+settle {
		return now - prompt
	}
	return p.heardUntil
}

// creditOwed holds processes to sending their failed changes again, once their links have been well for a while.
func (w *world) creditOwed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.tick()
	for _, h := range w.hosts {
		h.process.owed = slices.DeleteFunc(h.process.owed, func(c *change) bool {
			if now.at >= max(h.wellSince, c.returned.at)+settle {
				c.arrived = now
			}
			return c.arrived != never
		})
	}
}

func (t *trouble) loseLog(h *host) {
	n := t.IntN(20)
	kind := oneOf(t.dice, "flushed", "trimmed", "failed over")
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

func (t *trouble) flushRemote(h *host) {
	t.note(h, "the remote is flushed")
	t.remote.Flush()
}

// rewindRemote brings back what the remote held at the last call.
func (t *trouble) rewindRemote(h *host) {
	t.note(h, "the remote fails over")
	var items []gencache.RemoteItem
	for key, value := range t.snapshot {
		items = append(items, gencache.RemoteItem{Key: key, Value: value, TTL: time.Hour})
	}
	t.snapshot = t.remote.Values()
	must(t.remote.SetMulti(context.Background(), items))
}

func (t *trouble) corruptRemote(h *host) {
	t.note(h, "the remote is corrupted")
	d, values := newDice(t.Uint64(), 0), t.remote.Values()
	keys := slices.Sorted(maps.Keys(values))
	for _, key := range keys {
		switch value := values[key]; d.IntN(4) {
		case 0:
			values[key] = slices.Clone(values[oneOf(d, keys...)])
		case 1:
			values[key] = value[:d.IntN(len(value)+1)]
		case 2:
			if len(value) > 0 {
				value[d.IntN(len(value))] ^= 1 << d.IntN(8)
			}
		}
	}
	t.remote.Corrupt(func(key string, _ []byte) []byte { return values[key] })
}

// restart closes a store in the middle of its calls, and starts another.
func (t *trouble) restart(h *host) {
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
		for _, c := range p.owed {
			c.arrived = w.tick()
		}
	}
	p.closed, p.owed = true, nil
}

// longScopes are more than a process keeps of its unsent touches.
var longScopes = sync.OnceValue(func() []gencache.Scope { return numberedScopes(strings.Repeat("x", 60<<10), 36) })

// manyScopes are more than a process remembers. Touching them costs as much as dozens of worlds, so few do.
var manyScopes = sync.OnceValue(func() []gencache.Scope { return numberedScopes("", 460_000) })

const floodEvery = 200

func numberedScopes(prefix string, n int) []gencache.Scope {
	scopes := make([]gencache.Scope, n)
	for i := range scopes {
		scopes[i] = gencache.Scope(prefix + strconv.Itoa(i))
	}
	return scopes
}

func (t *trouble) overflow(h *host) {
	if t.Log && h.log.condition == refusing {
		t.note(h, "the unsent touches overflow")
		_ = h.process.store.Touch(context.Background(), longScopes()...) // no value depends on them
	}
}

func (t *trouble) flood(h *host) {
	t.note(h, "a flood of touches")
	for _, h := range t.hosts {
		t.expectLag(h, true)
		defer t.expectLag(h, h.log.condition != well)
	}
	_ = h.process.store.Touch(context.Background(), manyScopes()...) // no value depends on them
}
