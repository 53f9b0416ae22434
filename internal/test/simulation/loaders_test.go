package simulation

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/gencache/gencache"
)

const maxDepth = 2 // of fetches within loaders

// failure is the error of a loader.
type failure struct{ *load }

func (failure) Error() string { return "the loader failed" }

// crash is the panic of a loader.
type crash struct{ client *client }

// newLoad starts a load for r. With a nil outermost it is the first of its call.
func (r *read) newLoad(outermost *moment) (*load, random) { return r.newLoadWithin(r.outer, outermost) }

func (r *read) newLoadWithin(outer *load, outermost *moment) (*load, random) {
	w := r.w
	w.mu.Lock()
	defer w.mu.Unlock()
	l := &load{by: r.process, read: r, began: w.tick(), ended: forever}
	switch {
	case outer != nil:
		l.outermost = outer.outermost
	case outermost != nil:
		l.outermost = *outermost
	default:
		l.outermost = l.began
	}
	l.oldestLoad, l.deadline = l.outermost.at, forever
	r.loads++
	return l, newRandom(r.seed, r.loads)
}

func (l *load) end() {
	r := l.read
	r.w.mu.Lock()
	defer r.w.mu.Unlock()
	l.ended = min(l.ended, r.w.clock())
	// Trees and verification run their loaders on the caller's goroutine, even with a LoadTimeout.
	if r.w.Caches[r.cache].LoadTimeout == 0 || r.kind == "Resolve" || r.mayVerify() {
		r.busyUntil = r.w.clock()
	}
	for _, part := range l.parts {
		part.ended = l.ended
	}
}

// newPart returns the part of l that is for one key, which r has asked for.
func (l *load) newPart(r *read) *load {
	r.w.mu.Lock()
	defer r.w.mu.Unlock()
	part := &load{by: l.by, read: r, began: l.began, outermost: l.outermost, ended: forever, whole: l}
	if r.outer != nil { // in a batcher, each record is as old as the load that it came from
		part.outermost = r.outer.outermost
	}
	part.oldestLoad, part.deadline = part.outermost.at, forever
	l.parts = append(l.parts, part)
	return part
}

// workForKey sometimes gives a part dependencies of its own.
func (l *load) workForKey(ctx context.Context, rnd random, k gencache.Key) {
	if rnd.oneIn(2) {
		return
	}
	ctx = gencache.ForKey(ctx, k)
	if l.read.depth < maxDepth && rnd.oneIn(12) {
		l.fetchWithin(ctx, rnd)
	}
	l.declare(ctx, rnd)
}

// answer makes a value, and returns it unless the database has no such row.
func (l *load) answer(a address, otherVersion bool) (ref, bool) {
	w := l.read.w
	w.mu.Lock()
	defer w.mu.Unlock()
	v := &value{address: a, load: l, keyBuilt: l.read.keyBuilt, ttl: w.Caches[a.cache].TTL, otherVersion: otherVersion}
	if w.rows[a.cache][a.id].gone {
		v.notFound, v.ttl, v.otherVersion = true, w.Caches[a.cache].NotFoundTTL, false
	}
	return w.add(v), !v.notFound
}

func (l *load) result(a address) (ref, error) {
	if v, found := l.answer(a, false); found {
		return v, nil
	}
	return 0, gencache.ErrNotFound
}

type loader = func(context.Context) (ref, error)

func (r *read) loader(a address) loader {
	return func(ctx context.Context) (ref, error) {
		l, rnd := r.newLoad(nil)
		defer l.end()
		if err := l.work(ctx, rnd, true); err != nil {
			return 0, err
		}
		return l.result(a)
	}
}

func (r *read) bulkLoader(asked []record) func(context.Context, []record, func(record, ref)) error {
	return func(ctx context.Context, missing []record, put func(record, ref)) error {
		l, rnd := r.newLoad(nil)
		defer l.end()
		r.w.expect(onceEachInOrder(missing, asked),
			"a bulk loader was not given missing keys, once each, in request order: %v of %v", missing, asked)
		return l.answerEach(ctx, rnd, missing, func(rec record) {
			part := l.newPart(r)
			part.workForKey(ctx, rnd, rec.key)
			other := rec.versioned() && rnd.oneIn(20) && !slices.ContainsFunc(asked, func(o record) bool {
				return o.id == rec.id && o.version != rec.version
			})
			v, found := part.answer(rec.address, other)
			if other {
				rec.version++
				rec = r.process.record(rec.address)
			}
			if found {
				put(rec, v)
			}
		})
	}
}

// answerEach is the body of a bulk loader. Some answers come before it has said what they all depend on.
func (l *load) answerEach(ctx context.Context, rnd random, missing []record, answer func(record)) error {
	early := rnd.IntN(len(missing) + 1)
	for _, rec := range slices.Backward(missing[:early]) {
		answer(rec)
	}
	if err := l.work(ctx, rnd, true); err != nil {
		if ctx.Err() != nil && rnd.oneIn(2) {
			return nil // like a loop over rows that forgets to ask why it ended
		}
		l.read.w.mu.Lock()
		defer l.read.w.mu.Unlock()
		l.private = true // the answers of a load that fails go to its own callers only
		return err
	}
	for _, rec := range missing[early:] {
		answer(rec)
	}
	return nil
}

// onceEachInOrder lets a repeated key stand at any of its places, for it may hit at one and miss at the next.
func onceEachInOrder(missing, asked []record) bool {
	for n, m := range missing {
		same := func(r record) bool { return r.address == m.address }
		i := slices.IndexFunc(asked, same)
		if i < 0 || slices.ContainsFunc(missing[:n], same) {
			return false
		}
		asked = asked[i+1:]
	}
	return len(missing) > 0
}

// work is what any loader may do besides answering. Unless it is slow, no time passes.
func (l *load) work(ctx context.Context, rnd random, slow bool) error {
	if slow {
		for l.read.depth < maxDepth && rnd.oneIn(5) {
			l.fetchWithin(ctx, rnd)
		}
		if err := l.read.w.query(ctx, rnd); err != nil {
			return err
		}
		// The older the data that it hands down, the more there is to go wrong.
		odds := 6
		if l.read.w.clock() > l.began.at+loadTimeout {
			odds = 1
		}
		for ; l.read.depth < maxDepth && rnd.oneIn(odds); odds++ {
			l.fetchWithin(ctx, rnd)
		}
	}
	l.declare(ctx, rnd)
	switch w := l.read.w; rnd.IntN(200) {
	case 0:
		defer w.noteCrash()
		panic(crash{l.read.client})
	case 1:
		defer w.noteCrash()
		runtime.Goexit()
	case 2, 3, 4, 5, 6, 7, 8, 9:
		return failure{l}
	}
	return nil
}

func (w *world) noteCrash() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastCrash = w.clock()
}

// query takes as long as a database may, and sometimes ignores its context.
func (w *world) query(ctx context.Context, rnd random) error {
	var took time.Duration
	switch n := rnd.IntN(200); {
	case n == 0, n < 6 && w.SlowDatabase:
		took = rnd.upTo(2 * maxLag)
	case n < 10:
		took = rnd.upTo(2 * loadTimeout)
	case n < 120:
		took = rnd.upTo(4 * time.Millisecond)
	default:
		return nil
	}
	if rnd.oneIn(3) || ctx.Done() == nil {
		time.Sleep(took)
		return nil
	}
	select {
	case <-time.After(took):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *load) dependOn(ctx context.Context, scope int) {
	gencache.DependOn(ctx, scopes[scope])
	l.read.w.mu.Lock()
	defer l.read.w.mu.Unlock()
	l.noteRead(scope, l.outermost.seq)
}

func (l *load) declare(ctx context.Context, rnd random) {
	w := l.read.w
	b := dependencies{oldestLoad: forever, deadline: forever}
	for rnd.oneIn(4) {
		l.dependOn(ctx, rnd.IntN(numScopes))
	}
	if rnd.oneIn(12) {
		left := rnd.upTo(100*time.Millisecond) - 10*time.Millisecond
		b.deadline = l.by.wall(w.clock()) + left
		gencache.ExpireAt(ctx, time.Now().Add(left))
	}
	if b.private = rnd.oneIn(30); b.private {
		gencache.DontStore(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	l.join(&b)
}

// fetchWithin reads other keys, or by chance its own, with the loader's context. It goes on after an error.
func (l *load) fetchWithin(ctx context.Context, rnd random) {
	o := l.read
	r := &read{
		w: o.w, client: o.client, process: o.process, cache: rnd.IntN(numCaches), bypass: o.bypass, verify: o.verify,
		outer: l, depth: o.depth + 1, seed: rnd.Uint64(),
	}
	records := r.w.records(rnd, r.process, r.cache, 1+rnd.IntN(3))
	r.keyBuilt = r.w.now().seq
	oneOf(rnd, (*read).fetch, (*read).fetch, (*read).fetch, (*read).fetchMulti, (*read).fetchMulti,
		(*read).get, (*read).getMulti, (*read).resolve, (*read).render, (*read).fetchBatched, (*read).fetchBatched)(r, ctx, records)
}
