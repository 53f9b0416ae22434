package engine

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/memory"
	"github.com/gencache/gencache/internal/validity"
)

// Result is the underlying type of the public Result, so that a batch can fill a slice of those without a copy.
type Result[V any] = struct {
	Value V
	Found bool
}

// holds reports whether h is this cache's entry for k's identity and version.
func (c *core) holds(h *header, k *key.Key) bool {
	num, text := k.ID()
	if h.Hash != c.slot(k) || h.Version != k.Version() || h.num != num || len(h.text) != len(text) {
		return false
	}
	return h.meta.cache == c && h.meta.prefix == *k.Prefix() && (text == "" || h.text == text)
}

// newest returns the entry that has the slot of k's identity, or nil.
func (c *core) newest(k *key.Key) *header { return headerOf(c.store.memory.Current(c.slot(k))) }

// find returns the entry for k, valid or not, and whether it is the newest of k's identity. h is from newest.
func (c *core) find(h *header, k *key.Key) (_ *header, newest bool) {
	if h != nil && c.holds(h, k) {
		return h, true
	}
	if h := headerOf(c.store.memory.Superseded(c.slot(k), k.Version())); h != nil && c.holds(h, k) {
		return h, false
	}
	return nil, false
}

// surelyAnswers is a quick form of validate, for an entry that holds k. False only means that validate must decide.
func (c *core) surelyAnswers(h *header, k *key.Key, now *clock.Reading) bool {
	meta := h.meta
	// Most keys have no generations. Comparing the lengths first spares them a call.
	sameGenerations := len(meta.generations) == len(k.Gens()) && (k.Gens() == "" || meta.generations == k.Gens())
	if meta.kind == tooLargeMarker || !sameGenerations {
		return false
	}
	return c.store.rules.SurelyValid(validity.Subject{Identity: h.Hash, Cache: c.scope, Scopes: meta.scopes}, &h.Entry, now)
}

// validate says whether h may answer k.
func (c *core) validate(h *header, newest bool, k *key.Key, now *clock.Reading) validity.Result {
	if h.meta.kind == tooLargeMarker {
		return validity.Result{Reason: event.TooLarge}
	}
	result := c.store.rules.Serve(h.subject(), &h.Entry, newest, now)
	// If k has the generations that the entry was stored under, the entry's check has covered k too.
	if h.meta.generations != k.Gens() && (result.Valid() || result.Reason == event.Expired) {
		if outdated := c.store.rules.Key(k); !outdated.Valid() {
			return outdated
		}
	}
	return result
}

// findValid returns the entry for k, if there is one, and why it cannot be served, if so.
func (c *core) findValid(k *key.Key, now *clock.Reading) (*header, validity.Result) {
	other := c.newest(k)
	if h, newest := c.find(other, k); h != nil {
		return h, c.validate(h, newest, k, now)
	}
	if other != nil {
		return nil, validity.Result{Reason: event.OtherVersion}
	}
	return nil, validity.Result{Reason: event.Absent}
}

// staleUntil is how long an expired entry may be served, given an extension of its TTL.
func (h *header) staleUntil(grace time.Duration) clock.Time {
	if !h.found() {
		return h.Expires
	}
	return validity.StaleUntil(h.Expires, h.meta.hardExpiry, grace)
}

// A Reader is one call's view of a cache. It serves hits from memory, and begins a Batch for the rest. A hit allocates
// nothing and takes no lock, unless a recent touch has to be looked up in the touch table.
type Reader[V any] struct {
	cache   *Cache[V]
	request *request
	now     clock.Reading
	verify  verifyMode
	loads   bool // the call has a loader

	// Async says that the caller must not be kept waiting, so that Begin waits for no check.
	Async bool

	// These are set only with a request, or a log in a database.
	checks bool // a value has to be confirmed before it is served
	ctx    context.Context
	call   validity.Call
}

// Open makes a zero Reader that of a call with a loader. Returning one instead would copy it, which slows every hit.
func (r *Reader[V]) Open(ctx context.Context, c *Cache[V]) {
	r.loads = true
	r.open(ctx, c)
	if r.request != nil || c.store.suspects != nil {
		r.verify = c.store.chooseVerification(r.request)
	}
}

func (r *Reader[V]) open(ctx context.Context, c *Cache[V]) {
	r.cache = c
	r.request = requestOf(ctx)
	if r.request != nil || c.store.rules.Writers != nil {
		r.openCall(ctx)
	}
}

// Hit answers k from memory, if ok is true.
func (r *Reader[V]) Hit(k *key.Key) (v V, found, ok bool) {
	c := r.cache
	if r.skipsMemory() {
		return v, false, false
	}
	h := r.serve(c.newest(k), k)
	if h == nil {
		return v, false, false
	}
	c.counters.Hits.Add(1)
	return c.hitForCaller(h), h.found(), true
}

// skipsMemory reports whether every key has to go through a Batch.
func (r *Reader[V]) skipsMemory() bool { return r.verify != verifyOff || r.cache.bypassed(r.request) }

// serve returns the entry that answers k, or nil, and records its use. It is given what newest has returned.
func (r *Reader[V]) serve(h *header, k *key.Key) *header {
	c := &r.cache.core
	if h == nil || !c.holds(h, k) || !c.surelyAnswers(h, k, &r.now) {
		var newest bool
		h, newest = c.find(h, k)
		if h == nil || !c.validate(h, newest, k, &r.now).Valid() {
			return nil
		}
	}
	if r.checks && !r.confirm(h, k) {
		return nil
	}
	if r.loads && c.store.suspects != nil && c.store.suspects.wanted(h, c.store) {
		r.verify = verifySampled
		return nil
	}
	h.Hit()
	if r.request != nil || r.checks {
		c.reportHit(r.request, h, k)
	}
	return h
}

// reportHit passes a hit on to the load around the call, and to its trace.
func (c *core) reportHit(r *request, h *header, k *key.Key) {
	c.propagate(r, k, h.deps())
	if r != nil && r.trace != nil {
		c.trace(r, event.Event{Kind: event.Hit, Key: *k})
	}
}

// ChunkSize is how many keys Hits takes at once: enough to keep the memory system busy, and few enough for the stack.
const ChunkSize = 32

// Hits is Hit for up to ChunkSize keys. It sets results[i] for keys[i], and returns the indexes that missed as bits.
//
// Most of a hit's time goes to two misses of the processor's cache, on the index and on the entry. Taking the keys
// through in passes lets those of different keys overlap.
func Hits[V any, R ~Result[V]](r *Reader[V], keys []key.Key, results []R) (missed uint64) {
	c := r.cache
	if r.skipsMemory() {
		return 1<<len(keys) - 1
	}
	var slots [ChunkSize]uint64
	var nodes [ChunkSize]*memory.Node
	for i := range keys {
		slots[i] = c.slot(&keys[i])
	}
	c.store.memory.Guess(slots[:len(keys)], nodes[:])
	for i := range keys {
		// Hash and meta lie at the two ends of the header, so this fetches all of it.
		if h := headerOf(nodes[i]); h != nil && (h.meta == nil || h.Hash != slots[i]) {
			nodes[i] = nil
		}
	}
	var count uint64
	for i := range keys {
		h := headerOf(nodes[i])
		if h == nil {
			h = c.newest(&keys[i])
		}
		if h = r.serve(h, &keys[i]); h == nil {
			missed |= 1 << i
			continue
		}
		results[i] = R(Result[V]{c.hitForCaller(h), h.found()})
		count++
	}
	c.counters.Hits.Add(count)
	return missed
}
