package engine

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/feed"
)

// This file is where a call waits for its check of the log. Package validity says which check that is. Memory, the
// remote and other callers' loads all pass their values through here, and a miss does not.

// Poll returns how old a check of the log may be, or 0 if every read needs a new one.
func (s *Store) Poll() time.Duration { return s.rules.Poll }

// NoteWrite makes the next reads wait for a check, whatever Poll is. The log is in a database.
func (s *Store) NoteWrite() { s.rules.Writers.Wrote() }

// CheckCost returns what checks have cost.
func (s *Store) CheckCost() *feed.Cost { return &s.feed.Cost }

// Log returns the store's log, or nil.
func (s *Store) Log() feed.Log { return s.config.Log }

// openCall places the reader's call in its request and in the load around it.
func (r *Reader[V]) openCall(ctx context.Context) {
	r.ctx = ctx
	r.call.SeesOwnWrites = r.cache.queries
	if r.request != nil {
		r.call.Join(r.request.http, r.loads)
		if outer := r.request.running(); outer != nil {
			r.call.Nest(&outer.load.batch.call)
			r.cache.NoteParts()
		}
	}
	r.checks = r.cache.store.rules.Checks(&r.call)
}

// confirm waits for the call's check, and then reports whether h, which looked valid for k, still is.
func (r *Reader[V]) confirm(h *header, k *key.Key) bool {
	c := &r.cache.core
	if !c.confirm(r.ctx, &r.call, h.subject(), h.Expires).Valid() {
		return false
	}
	return c.surelyAnswers(h, k, &r.now) || c.validate(h, h == c.newest(k), k, &r.now).Valid()
}

func (c *core) confirm(ctx context.Context, call *validity.Call, s validity.Subject, expires clock.Time) validity.Result {
	if !s.SelfVersioned() && !c.needsChecks.Load() {
		c.needsChecks.Store(true)
	}
	return c.store.rules.Confirm(ctx, call, s, expires)
}

// CheckEarly makes the call's check before its batch begins, if the cache's values have needed one so far. A tree would
// otherwise learn of touches only after it had begun, and could not store what it then built.
func (r *Reader[V]) CheckEarly() {
	if r.checks && r.cache.needsChecks.Load() && !r.cache.bypassed(r.request) {
		r.cache.store.rules.AwaitCheck(r.ctx, &r.call)
	}
}

// awaitOwnWrites is called before a load that no other encloses.
func (r *Reader[V]) awaitOwnWrites() {
	s := r.cache.store
	if s.rules.Writers != nil && r.loads && !r.Async && r.request.running() == nil && !r.cache.bypassed(r.request) {
		s.feed.AwaitOwnWrites(r.ctx)
	}
}

// Checks reports whether Claim may have to wait for a check.
func (b *batch) Checks() bool { return b.checks }

// CheckForRequest makes the check of the batch's request, if it is part of one. It is called before work is handed to a
// Background, which knows of no request. If it returns false, the check has failed and the work must stay with the caller.
func (b *batch) CheckForRequest() bool {
	rules := &b.cache.store.rules
	if !b.checks || !b.call.InRequest() || !b.cache.needsChecks.Load() || rules.Log == nil {
		return true
	}
	return rules.AwaitCheck(b.ctx, &b.call)
}

// findConfirmed is findValid after the call's check. It makes none for an entry that could not be served anyway.
func (b *batch) findConfirmed(k *key.Key, takesStale bool, now *clock.Reading) (*header, validity.Result) {
	c := b.cache
	h, result := c.findValid(k, now)
	for b.checks && (result.Valid() || takesStale && result.Reason == event.Expired) {
		if refusal := c.confirm(b.ctx, &b.call, h.subject(), h.Expires); !refusal.Valid() {
			return nil, refusal
		}
		confirmed := h
		if h, result = c.findValid(k, now); h == confirmed {
			break
		}
	}
	return h, result
}

// mayWaitForOthers is false where another caller's load may be waiting for this caller in a way that the graph of calls
// does not show: for a lock of its transaction, or for the loader whose context it has lost.
func (b *batch) mayWaitForOthers() bool {
	if b.call.MustProve || b.request != nil && b.request.withoutJoin {
		return false
	}
	w := b.cache.store.rules.Writers
	return w == nil || b.cache.queries || !w.HasLostContext(deps.From(b.ctx))
}

// mayTake reports whether the result of another caller's load answers an item.
func (b *Batch[V]) mayTake(it *Item[V], result *outcome[V]) bool {
	rules := &b.c.store.rules
	s := b.c.subject(&it.Key, result.Scopes)
	read := b.readStart
	if !b.checks || result.Private() {
		return rules.MayTake(s, &result.Loaded, read)
	}
	switch b.c.confirm(b.ctx, &b.call, s, result.Expires).Reason {
	case "":
		read.Tick = max(read.Tick, b.call.CheckedTick())
	case event.LogUnheard:
		// A load that read all its data after this call began needs no check. So callers share loads while the log is away.
		if result.ReadSince <= read.Time {
			return false
		}
	default:
		return false
	}
	return rules.MayTake(s, &result.Loaded, read)
}

// noteVersion tells the open transactions of a key whose record version may be one that they have not committed.
func (c *core) noteVersion(k *key.Key) {
	if w := c.store.rules.Writers; w != nil && k.Prefix().Versioned() {
		w.NoteVersion(c.store.touches, c.slot(k))
	}
}
