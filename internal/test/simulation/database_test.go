package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A site is the third kind of world: processes on a database whose triggers write the log. The database has one table of
// cells, and a value is the versions of the cells that its loaders read. Nobody calls Sync or Touch. The oracle, in
// database_reads_test.go, demands of each read every commit that its kind of check promises.

const (
	numRows      = 4
	numColumns   = 4
	siteCalls    = 250 // by one client
	siteMaxLag   = 5 * time.Second
	tableScope   = "sql:t"
	allRowsScope = "sql:t/*"
)

type siteSettings struct {
	Processes, Clients      int
	Remote                  bool
	Poll, LoadTimeout       time.Duration
	Latency                 time.Duration
	MaxUnnumbered, PageSize int
	Faults                  bool
	ReadsPerWrite           int
	MaxChecks               int
}

func newSiteSettings(rnd random) siteSettings {
	return siteSettings{
		Processes: oneOf(rnd, 1, 2, 3), Clients: 3 + rnd.IntN(6), Remote: rnd.oneIn(2),
		Poll: oneOf(rnd, 0, 0, 20*time.Millisecond), LoadTimeout: oneOf(rnd, 0, 0, time.Second),
		Latency: oneOf(rnd, 0, maxLatency, 10*maxLatency), MaxUnnumbered: oneOf(rnd, 3, 1000), PageSize: oneOf(rnd, 2, 1000),
		Faults: rnd.oneIn(2), ReadsPerWrite: oneOf(rnd, 2, 10, 40), MaxChecks: oneOf(rnd, 1, 4, 4),
	}
}

// An instant orders events, which the clock alone cannot do.
type instant struct {
	seq int
	at  time.Time
}

// A commit gave a cell, or the schema, its next version.
type commit struct {
	instant
	by       *server // nil for a writer that is not on a tracked pool
	reported int     // when the driver told that process, or 0
}

// A document is a row with a version column, for self-versioned entries. A rollback frees its version for other text.
type document struct {
	version, text int
	locked        bool
}

type site struct {
	siteSettings
	t      *testing.T
	seed   uint64
	began  time.Time
	db     *fakedb.Database
	remote *cachetest.Remote

	mu       sync.Mutex // guards all below, and each server's condition; never held in a call
	seq      int
	cells    [numRows][numColumns][]*commit // a cell's version is how many commits it has had
	schema   []*commit
	document document
	servers  []*server
	seen     tally
	failed   bool
}

// A server is one process.
type server struct {
	log       *fakedb.Log
	store     *gencache.Store
	cells     *gencache.Cache[answer]
	batcher   *gencache.Batcher[question, answer]
	documents *gencache.Cache[int]
	random    random // of its link
	condition condition
}

func runSite(t *testing.T, seed uint64, seen tally) {
	s := &site{
		siteSettings: newSiteSettings(newRandom(seed, 0)),
		t:            t, seed: seed, began: time.Now(), db: fakedb.New(), remote: cachetest.NewRemote(), seen: seen,
	}
	s.db.MaxUnnumbered = s.MaxUnnumbered
	s.db.PageSize = s.PageSize
	for i := range uint64(s.Processes) {
		s.servers = append(s.servers, s.startServer(newRandom(seed, 100+i)))
	}
	var clients, faults sync.WaitGroup
	for i := range uint64(s.Clients) {
		clients.Go(func() { s.runClient(newRandom(seed, 1000+i)) })
	}
	stop := make(chan struct{})
	faults.Go(func() { s.injectFaults(newRandom(seed, 2), stop) })
	defer time.AfterFunc(10*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d: a call never returned", seed))
	}).Stop()
	clients.Wait()
	close(stop)
	faults.Wait()
	s.recoverAndCheck()
	for _, n := range s.servers {
		for outcome, count := range outcomesOf(n.store.Stats().Caches["cells"]) {
			seen[outcome] += int(count)
		}
		_ = n.store.Close() // it reports only unsent touches, which a fault may have left
	}
}

func outcomesOf(c gencache.CacheStats) map[string]uint64 {
	return map[string]uint64{"hits": c.Hits, "remote hits": c.RemoteHits, "shared loads": c.SharedLoads, "misses": c.Misses}
}

func (s *site) startServer(rnd random) *server {
	n := &server{random: rnd, condition: healthy}
	n.log = s.db.NewLog(fakedb.Options{
		Poll:      s.Poll,
		MaxChecks: s.MaxChecks,
		Link:      func(ctx context.Context, statement func()) error { return s.carry(ctx, n, statement) },
	})
	var err error
	n.store, err = gencache.NewStore(gencache.Config{
		MaxBytes: 256 << 10, Log: n.log, MaxLag: siteMaxLag, RemoteTimeout: remoteTimeout, Logger: slog.New(slog.DiscardHandler),
	})
	must(err)
	cells := gencache.Options[answer]{LoadTimeout: s.LoadTimeout}
	var documents gencache.Options[int]
	if s.Remote {
		cells.Remote = s.remote
		documents.Remote = s.remote
	}
	n.cells, err = gencache.New(n.store, "cells", cells)
	must(err)
	n.documents, err = gencache.New(n.store, "documents", documents)
	must(err)
	n.batcher, err = gencache.NewBatcher(n.cells, question.key, (&caller{site: s, server: n, isBatcher: true}).loadAll, gencache.BatchOptions{})
	must(err)
	return n
}

// carry takes a statement of the log to the database and back, over a server's link.
func (s *site) carry(ctx context.Context, n *server, statement func()) error {
	s.mu.Lock()
	condition := n.condition
	latency := s.Latency
	if condition == slow {
		latency = 2 * remoteTimeout
	}
	there := latency/4 + n.random.upTo(latency*3/4) // checks overlap only where none is quick
	back := n.random.upTo(latency)
	lost := condition == lossy && n.random.oneIn(2)
	s.mu.Unlock()

	switch condition {
	case refusing:
		return errNetwork
	case silent:
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(there)
	statement()
	time.Sleep(back)
	if lost {
		return errNetwork
	}
	return nil
}

func (s *site) injectFaults(rnd random, stop chan struct{}) {
	for s.Faults {
		select {
		case <-stop:
			return
		case <-time.After(rnd.upTo(200 * time.Millisecond)):
		}
		switch rnd.IntN(8) {
		case 0:
			s.db.Trim(rnd.IntN(5))
		case 1:
			s.db.Restart()
		default:
			s.mu.Lock()
			oneOf(rnd, s.servers...).condition = oneOf(rnd, healthy, healthy, healthy, healthy, slow, refusing, silent, lossy)
			s.mu.Unlock()
		}
	}
}

// recoverAndCheck shows that the cache works again once the faults have healed, since a miss is always allowed.
func (s *site) recoverAndCheck() {
	s.mu.Lock()
	for _, n := range s.servers {
		n.condition = healthy
	}
	s.mu.Unlock()
	time.Sleep(30 * time.Second)
	if n := s.db.Unnumbered(); n > 0 {
		s.fail("%d changes were never numbered", n)
	}
	for _, n := range s.servers {
		c := &caller{site: s, server: n}
		for range 2 { // the first may learn of a change to the schema
			c.fetch(context.Background(), question{})
			must(n.store.Sync(context.Background()))
		}
		if _, ok := n.cells.Get(context.Background(), question{}.key()); !ok {
			s.fail("a value is not kept after the faults have healed")
		}
	}
}

// now returns the next instant. s.mu is held.
func (s *site) now() instant {
	s.seq++
	return instant{s.seq, time.Now()}
}

func (s *site) stamp() instant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now()
}

func (s *site) fail(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failed {
		s.failed = true
		s.t.Errorf("at %v: %s\nsettings: %+v", time.Since(s.began), fmt.Sprintf(format, args...), s.siteSettings)
	}
}

func (s *site) runClient(rnd random) {
	for range siteCalls {
		time.Sleep(rnd.upTo(oneOf(rnd, 0, time.Millisecond, 10*time.Millisecond)))
		if rnd.oneIn(200) {
			time.Sleep(rnd.upTo(3 * time.Second))
		}
		c := &caller{site: s, server: oneOf(rnd, s.servers...)}
		if rnd.oneIn(s.ReadsPerWrite + 1) {
			c.write(rnd)
		} else {
			c.visit(rnd)
		}
		s.mu.Lock()
		s.seen["operations"]++
		s.mu.Unlock()
	}
}

func columnBit(column int) touch.Columns { return 2 << column }

func rowScope(row int) string { return fmt.Sprint("sql:t/id=", row) }

func (c *caller) write(rnd random) {
	switch rnd.IntN(12) {
	case 0:
		c.changeSchema(rnd)
	case 1, 2:
		c.updateInTransaction(rnd)
	case 3, 4:
		c.editDocument(rnd)
	case 5, 6, 7:
		done := c.update(rnd.IntN(numRows), rnd.IntN(numColumns), c.server)
		c.log.Registry.Wrote()
		c.report(done)
	default:
		c.update(rnd.IntN(numRows), rnd.IntN(numColumns), nil)
	}
}

// update commits a change to one cell, with its touches.
func (s *site) update(row, column int, by *server) *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := &commit{instant: s.now(), by: by}
	s.cells[row][column] = append(s.cells[row][column], done)
	s.db.Commit(fakedb.Scope(tableScope, columnBit(column)), fakedb.Scope(rowScope(row), columnBit(column)))
	return done
}

// report notes that a write through a tracked pool has returned to its caller.
func (s *site) report(c *commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.reported = s.now().seq
}

func (c *caller) changeSchema(rnd random) {
	c.mu.Lock()
	done := &commit{instant: c.now()}
	c.schema = append(c.schema, done)
	c.db.ChangeSchema()
	own := rnd.oneIn(2)
	if own {
		done.by = c.server
	}
	c.mu.Unlock()
	if own {
		c.log.Registry.ChangedSchema()
		c.report(done)
	}
}

// updateInTransaction reads through the cache after its write, and must then get what its own loader reads.
func (c *caller) updateInTransaction(rnd random) {
	tx := c.log.Registry.Begin()
	tx.Write([]uint64{touch.Hash(allRowsScope)})
	c.inTransaction = true
	q := randomQuestion(rnd)
	if got := c.fetch(context.Background(), q); !got.Uncommitted {
		c.fail("a transaction does not see its own write in %+v", q)
	}
	if rnd.oneIn(3) {
		tx.End(false)
		return
	}
	done := c.update(rnd.IntN(numRows), rnd.IntN(numColumns), c.server)
	tx.End(true)
	c.report(done)
}

// editDocument caches the document at a version that is not committed yet, and may then roll it back.
func (c *caller) editDocument(rnd random) {
	c.mu.Lock()
	before := c.document
	draft := document{version: before.version + 1, text: c.now().seq}
	c.document.locked = true
	c.mu.Unlock()
	if before.locked {
		return
	}
	tx := c.log.Registry.Begin()
	tx.Write(nil)
	c.showDocument(draft)
	time.Sleep(rnd.upTo(5 * time.Millisecond))
	committed := rnd.oneIn(2)
	tx.End(committed)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.document = before
	if committed {
		c.document = draft
	}
}

func (c *caller) showDocument(d document) {
	text, err := c.documents.Fetch(context.Background(), gencache.RecordKey("document", 1).Version(d.version),
		func(context.Context) (int, error) { return d.text, nil })
	if err != nil || text != d.text {
		c.fail("version %d of the document is a text that was rolled back: %d and not %d (%v)", d.version, text, d.text, err)
	}
}
