package simulation

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/internal/engine"
)

const (
	numCaches = 3
	numScopes = 6
	maxIDs    = 32
	callsEach = 400 // by one client

	maxLag        = 200 * time.Millisecond
	remoteTimeout = 20 * time.Millisecond
	loadTimeout   = 30 * time.Millisecond
	shortLease    = 10 * time.Millisecond // many loads outlast it
	longLease     = 100 * time.Millisecond
	maxLatency    = 200 * time.Microsecond // of a healthy link, each way
	maxStall      = 100 * time.Microsecond // of Options.Size

	deliveryTime = 5 * time.Millisecond   // a process with a healthy link applies a touch within this
	recoveryTime = 250 * time.Millisecond // after a link heals, its calls in flight have ended and been tried again
	commitTime   = 32 * maxStall          // between the end of a loader and the end of its load
)

var scopes = [numScopes]gencache.Scope{"s0", "s1", "s2", "s3", "s4", ""}

// settings is what a seed chooses for a world.
type settings struct {
	Processes, Clients, IDs int
	Log                     bool
	MaxBytes                int64
	Latency, MaxSkew        time.Duration
	Stalls, SlowDatabase    bool
	Batch                   gencache.BatchOptions
	VerifyRate              float64
	Caches                  [numCaches + 1]cacheSettings // the last is the renderer's
}

type cacheSettings struct {
	Remote                                                bool
	TTL, NotFoundTTL, StaleFor, StaleIfError, LoadTimeout time.Duration
	Jitter, Lease                                         time.Duration
}

func newSettings(rnd random) settings {
	p := settings{
		Processes: oneOf(rnd, 1, 2, 2, 3), Clients: 4 + rnd.IntN(9), IDs: oneOf(rnd, 4, 4, 8, 16, maxIDs),
		Log: !rnd.oneIn(4), MaxBytes: oneOf[int64](rnd, 8<<10, 32<<10, 256<<10),
		Latency: oneOf(rnd, 0, 0, maxLatency), Stalls: rnd.oneIn(3), SlowDatabase: rnd.oneIn(3),
		MaxSkew: oneOf(rnd, 0, 0, 5*time.Millisecond, 100*time.Millisecond), VerifyRate: oneOf(rnd, 0, 0, 0, 0, 0.1, 1),
		Batch: gencache.BatchOptions{Wait: oneOf(rnd, 0, 0, 10*time.Millisecond), MaxKeys: oneOf(rnd, 3, 8, 1000)},
	}
	remote := !rnd.oneIn(4)
	for i := range p.Caches {
		c := &p.Caches[i]
		c.Remote = remote && !rnd.oneIn(3)
		c.TTL = oneOf(rnd, 0, 0, 20*time.Millisecond, 150*time.Millisecond)
		if i == fragments {
			continue
		}
		c.NotFoundTTL = oneOf(rnd, 0, 40*time.Millisecond, time.Minute)
		c.LoadTimeout = oneOf(rnd, 0, loadTimeout)
		if c.Remote {
			c.Lease = oneOf(rnd, 0, 0, shortLease, longLease)
		}
		if c.TTL > 0 {
			c.Jitter = oneOf(rnd, 0, 0, c.TTL/4)
			c.StaleIfError = oneOf(rnd, 0, 0, 60*time.Millisecond, time.Second)
			if c.LoadTimeout > 0 {
				c.StaleFor = oneOf(rnd, 0, 40*time.Millisecond, time.Second)
			}
		}
	}
	return p
}

// world is one run.
type world struct {
	settings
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
	rows      [numCaches + 1][maxIDs]row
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
	process      *process
	log          *logLink
	remote       *remoteLink
	clocks       random        // chooses the skew of each process
	healthySince time.Duration // when the link to the log last healed; forever while it is faulty
}

// process is one store, from NewStore to Close.
type process struct {
	name     string
	host     *host
	store    *gencache.Store
	caches   [numCaches]*gencache.Cache[ref]
	batchers [numCaches]batchers
	renderer *fragment.Renderer
	skew     time.Duration // how far its wall clock is ahead

	closing, closed bool
	synced          int64         // when the latest Sync that succeeded was called
	appliedUntil    time.Duration // before its link last failed, it had applied all that was in the log by this time
	unsent          []*change     // their calls returned an error, so they may not have reached the log
}

func (p *process) String() string { return fmt.Sprintf("%s (skew %v)", p.name, p.skew) }

func newWorld(t *testing.T, seed uint64, s settings) *world {
	w := &world{
		settings: s, t: t, seed: seed, began: time.Now(),
		log: cachetest.NewLog(), remote: cachetest.NewRemote(), history: newHistory(),
	}
	for i := range uint64(w.Processes) {
		h := &host{
			log:    &logLink{link{w: w, random: newRandom(seed, 100+i), condition: healthy}, w.log.Link()},
			remote: &remoteLink{link{w: w, random: newRandom(seed, 200+i), condition: healthy}, w.remote.Link()},
			clocks: newRandom(seed, 300+i),
		}
		w.hosts = append(w.hosts, h)
		w.start(h)
	}
	return w
}

func (w *world) run(seen tally) {
	var clients, faults sync.WaitGroup
	rnd := newRandom(w.seed, 1)
	operations := append(weightedMix(rnd, reads), weightedMix(rnd, writes)...)
	for range oneOf(rnd, 0, 2, 10) { // so that in some worlds values live long
		operations = append(operations, weightedMix(rnd, reads)...)
	}
	for i := range uint64(w.Clients) {
		c := &client{w: w, random: newRandom(w.seed, 1000+i), operations: operations, left: callsEach, done: clients.Done}
		clients.Add(1)
		go c.run()
	}
	stop := make(chan struct{})
	faults.Go(func() { w.injectFaults(stop) })
	hung := time.AfterFunc(10*time.Minute, func() {
		debug.SetTraceback("all")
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
		VerifyRate: w.VerifyRate,
	}
	if w.Log {
		config.Log = h.log
	}
	store, err := gencache.NewStore(config)
	must(err)
	p := &process{host: h, store: store, appliedUntil: -1}
	p.skew = h.clocks.upTo(2*w.MaxSkew) - w.MaxSkew
	(*engine.Store)(store).Clock().SetSkew(p.skew)
	p.renderer = w.newRenderer(p)
	for i, c := range w.Caches[:numCaches] {
		o := gencache.Options[ref]{
			TTL: c.TTL, NotFoundTTL: c.NotFoundTTL, StaleFor: c.StaleFor, StaleIfError: c.StaleIfError,
			LoadTimeout: c.LoadTimeout, Jitter: c.Jitter, Lease: c.Lease, Size: w.size, Equal: sameParity,
		}
		if c.Remote {
			o.Remote, o.Codec = h.remote, refCodec{}
		}
		p.caches[i], err = gencache.New(store, fmt.Sprint("cache", i), o)
		must(err)
		p.batchers[i] = w.newBatchers(p.caches[i])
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

// sameParity makes half of all verifications find a difference. The promises must hold either way. Whether an alarm
// is deserved is the subject of verification_test.go.
func sameParity(a, b ref) bool { return a%2 == b%2 }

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
	key   gencache.Key
	asker *read // set for a batcher, whose loader serves many reads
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
	return record{address: a, key: k}
}

// records chooses n rows of a cache, some of them at the version before. It may repeat one.
func (w *world) records(rnd random, p *process, cache, n int) []record {
	records := make([]record, n)
	for i := range records {
		records[i] = p.record(w.address(cache, rnd.IntN(w.IDs), rnd.oneIn(10)))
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
		w.t.Errorf("at %v: %s\nsettings: %+v\nfaults:\n\t%s",
			w.clock(), fmt.Sprintf(format, args...), w.settings, strings.Join(w.faults, "\n\t"))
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
