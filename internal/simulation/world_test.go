package simulation

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
)

const (
	numCaches = 3
	numScopes = 6
	maxIDs    = 32
	callsEach = 400 // by one client

	maxLag        = 200 * time.Millisecond
	remoteTimeout = 20 * time.Millisecond
	loadTimeout   = 30 * time.Millisecond
	maxLatency    = 200 * time.Microsecond // of a link that is well, each way
	maxStall      = 100 * time.Microsecond // of Options.Size

	prompt = 5 * time.Millisecond   // a process whose link is well hears a touch within this
	settle = 250 * time.Millisecond // after a link heals, its calls in flight have ended and been tried again
	slack  = 32 * maxStall          // between the end of a loader and the end of its load
)

var scopes = [numScopes]gencache.Scope{"s0", "s1", "s2", "s3", "s4", ""}

// plan is the settings that a seed chooses.
type plan struct {
	Processes, Clients, IDs int
	Log                     bool
	MaxBytes                int64
	Latency                 time.Duration
	Stalls, SlowDatabase    bool
	Caches                  [numCaches]cachePlan
}

type cachePlan struct {
	Remote                                                bool
	TTL, NotFoundTTL, StaleFor, StaleIfError, LoadTimeout time.Duration
}

func newPlan(d dice) plan {
	p := plan{
		Processes: oneOf(d, 1, 2, 2, 3), Clients: 4 + d.IntN(9), IDs: oneOf(d, 4, 4, 8, 16, maxIDs),
		Log: !d.oneIn(4), MaxBytes: oneOf[int64](d, 8<<10, 32<<10, 256<<10),
		Latency: oneOf(d, 0, 0, maxLatency), Stalls: d.oneIn(3), SlowDatabase: d.oneIn(3),
	}
	remote := !d.oneIn(4)
	for i := range p.Caches {
		c := &p.Caches[i]
		c.Remote = remote && !d.oneIn(3)
		c.TTL = oneOf(d, 0, 0, 20*time.Millisecond, 150*time.Millisecond)
		c.NotFoundTTL = oneOf(d, 0, 40*time.Millisecond, time.Minute)
		c.LoadTimeout = oneOf(d, 0, loadTimeout)
		if c.TTL > 0 {
			c.StaleIfError = oneOf(d, 0, 0, 60*time.Millisecond, time.Second)
			if c.LoadTimeout > 0 {
				c.StaleFor = oneOf(d, 0, 40*time.Millisecond, time.Second)
			}
		}
	}
	return p
}

// world is one run.
type world struct {
	plan
	t      *testing.T
	seed   uint64
	began  time.Time
	log    *cachetest.Log
	remote *cachetest.Remote
	hosts  []*host
	calls  atomic.Int64
	sized  atomic.Uint64
	failed atomic.Bool

	mu sync.Mutex // guards all below, and what changes in hosts, processes, loads and changes; never held in a call
	history
	rows      [numCaches][maxIDs]row
	processes []*process // closed ones too
	faults    []string
}

// row is a record of the model database. What a scope covers needs no such state: its content is the moment at which
// it was read.
type row struct {
	version int
	gone    bool
}

// host is where one process after another runs, and its way to the servers.
type host struct {
	process   *process
	log       *logLink
	remote    *remoteLink
	wellSince time.Duration // when the link to the log last healed; forever while it is not well
}

// process is one store, from NewStore to Close.
type process struct {
	name   string
	host   *host
	store  *gencache.Store
	caches [numCaches]*gencache.Cache[ref]

	closing, closed bool
	synced          int64         // when the latest Sync that succeeded was called
	heardUntil      time.Duration // it had heard what arrived by then, before its link last failed
	owed            []*change     // that returned an error, and may not have reached the log
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		plan: newPlan(newDice(seed, 0)), t: t, seed: seed, began: time.Now(),
		log: cachetest.NewLog(), remote: cachetest.NewRemote(), history: newHistory(),
	}
	for i := range uint64(w.Processes) {
		h := &host{
			log:    &logLink{wire{w: w, dice: newDice(seed, 100+i), condition: well}, w.log.Link()},
			remote: &remoteLink{wire{w: w, dice: newDice(seed, 200+i), condition: well}, w.remote.Link()},
		}
		w.hosts = append(w.hosts, h)
		w.start(h)
	}
	return w
}

func (w *world) run(seen tally) {
	var clients, faults sync.WaitGroup
	d := newDice(w.seed, 1)
	moves := append(deck(d, reads), deck(d, writes)...)
	for range oneOf(d, 0, 2, 10) { // so that in some worlds values live long
		moves = append(moves, deck(d, reads)...)
	}
	for i := range uint64(w.Clients) {
		c := &client{w: w, dice: newDice(w.seed, 1000+i), moves: moves, left: callsEach, done: clients.Done}
		clients.Add(1)
		go c.run()
	}
	stop := make(chan struct{})
	faults.Go(func() { w.makeTrouble(stop) })
	hung := time.AfterFunc(10*time.Minute, func() {
		panic(fmt.Sprintf("seed %d: a call never returned", w.seed))
	})
	clients.Wait()
	close(stop)
	faults.Wait()
	w.quietOutage()
	w.recoverAndCheck()
	w.closeAndCheck(seen)
	hung.Stop()
}

// start runs a new process on h.
func (w *world) start(h *host) {
	config := gencache.Config{
		MaxBytes: w.MaxBytes, MaxLag: maxLag, RemoteTimeout: remoteTimeout, Logger: slog.New(slog.DiscardHandler),
	}
	if w.Log {
		config.Log = h.log
	}
	store, err := gencache.NewStore(config)
	must(err)
	p := &process{host: h, store: store, heardUntil: -1}
	for i, c := range w.Caches {
		o := gencache.Options[ref]{
			TTL: c.TTL, NotFoundTTL: c.NotFoundTTL, StaleFor: c.StaleFor, StaleIfError: c.StaleIfError,
			LoadTimeout: c.LoadTimeout, Size: w.size,
		}
		if c.Remote {
			o.Remote, o.Codec = h.remote, refCodec{}
		}
		p.caches[i], err = gencache.New(store, fmt.Sprint("cache", i), o)
		must(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p.name = fmt.Sprint("process ", len(w.processes))
	h.process, w.processes = p, append(w.processes, p)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// size makes one value in 50 too large. The store calls it between checking a value and storing it, so a stall here
// lets other calls into that gap.
func (w *world) size(v ref) int64 {
	if w.Stalls && w.sized.Add(1)%3 == 0 {
		time.Sleep(maxStall)
	}
	if v.tooLarge() {
		return w.MaxBytes
	}
	return int64(v % 5 * 64)
}

// ref is what the caches hold: an index into history.values.
type ref uint32

func (v ref) tooLarge() bool { return v%50 == 49 }

type refCodec struct{}

func (refCodec) Marshal(v ref) ([]byte, error) {
	return binary.BigEndian.AppendUint32(nil, uint32(v)), nil
}

func (refCodec) Unmarshal(b []byte) (ref, error) {
	if len(b) != 4 {
		return 0, errors.New("not four bytes")
	}
	return ref(binary.BigEndian.Uint32(b)), nil
}

// address is an identity and a version. The id decides which of the four kinds of key it has.
type address struct{ cache, id, version int }

func (a address) versioned() bool { return a.id&1 != 0 }

// scope returns the scope whose generation is in the key, if there is one.
func (a address) scope() (int, bool) { return (a.id/4 + a.cache) % numScopes, a.id&2 != 0 }

// record is an address with its key as a process built it.
type record struct {
	address
	key gencache.Key
}

func (r record) CacheKey() gencache.Key { return r.key }

func (r record) String() string { return r.key.String() }

func (p *process) record(a address) record {
	k := gencache.RecordKey("row", a.id)
	if a.versioned() {
		k = k.Version(a.version)
	}
	// The two orders give keys of different forms.
	if s, ok := a.scope(); ok && s%2 == 0 {
		k = gencache.NewKey(p.store.Generation(scopes[s]), k)
	} else if ok {
		k = gencache.NewKey(k, p.store.Generation(scopes[s]))
	}
	return record{a, k}
}

// records chooses n rows of a cache, some of them at the version before. It may repeat one.
func (w *world) records(d dice, p *process, cache, n int) []record {
	records := make([]record, n)
	for i := range records {
		records[i] = p.record(w.address(cache, d.IntN(w.IDs), d.oneIn(10)))
	}
	return records
}

func (w *world) address(cache, id int, behind bool) address {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := address{cache, id, w.rows[cache][id].version}
	if behind && a.version > 0 {
		a.version--
	}
	return a
}

func keysOf(records []record) []gencache.Key {
	keys := make([]gencache.Key, len(records))
	for i, r := range records {
		keys[i] = r.key
	}
	return keys
}

// fail reports the run's first broken promise. w.mu is held.
func (w *world) fail(format string, args ...any) {
	if !w.failed.Swap(true) {
		w.t.Errorf("at %v: %s\nplan: %+v\nfaults:\n\t%s",
			w.clock(), fmt.Sprintf(format, args...), w.plan, strings.Join(w.faults, "\n\t"))
	}
}

// expect is fail, unless ok, for those who do not hold w.mu.
func (w *world) expect(ok bool, format string, args ...any) {
	if !ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.fail(format, args...)
	}
}
