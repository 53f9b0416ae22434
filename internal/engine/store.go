package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/memory"
	"github.com/gencache/gencache/internal/remote"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/feed"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Config is a store's settings, checked and with the defaults filled in.
type Config struct {
	MaxBytes      int64
	Log           feed.Log
	MaxLag        time.Duration
	RemoteTimeout time.Duration
	Logger        *slog.Logger
	VerifyRate    float64
}

// Store is what the caches of a process share. Its fields are unexported because the public Store has the same ones.
type Store struct {
	config  Config
	rules   validity.Rules
	memory  *memory.Memory
	touches *touch.Table
	feed    *feed.Feed
	clock   *clock.Clock
	tasks   *task.Group

	bypass    atomic.Bool
	closed    atomic.Bool
	close     func() error
	observers event.Observers
	suspects  *suspects // nil unless VerifyRate is set

	otherProcesses flight.Caller // stands for the holders of their leases, in the graph of who waits for whom

	remoteErrors atomic.Uint64
	warned       event.Seen // the causes that have been logged

	// The store remembers what it made lately, so that keys and entries can share it.
	sets        deps.Pool
	generations [recentCells]atomic.Pointer[generation]
	metadata    [recentCells]atomic.Pointer[metadata]

	mu       sync.Mutex                     // guards all below
	counters map[string]*event.Counters     // of each cache, by its name
	links    map[remote.Server]*remote.Link // those that caches can share
	allLinks []*remote.Link
}

const (
	recentCells = 2048
	recentBytes = 128 // longer names are not remembered, because no budget counts them
)

// NewStore starts a store.
func NewStore(c Config) *Store {
	s := &Store{
		config:   c,
		clock:    clock.New(),
		tasks:    task.NewGroup(),
		counters: map[string]*event.Counters{},
		links:    map[remote.Server]*remote.Link{},
	}
	s.memory = memory.New(c.MaxBytes, memory.Hooks{OnExit: onExit, Obsolete: s.obsolete})
	s.touches = touch.NewTable(c.Log != nil, s.markDeleted)
	s.close = sync.OnceValue(s.shutDown)
	if c.VerifyRate > 0 {
		s.suspects = new(suspects)
	}
	s.feed = feed.Start(feed.Config{
		Log: c.Log, Table: s.touches, Group: s.tasks, Clock: s.clock,
		MaxLag: c.MaxLag, Timeout: c.RemoteTimeout, Logger: c.Logger,
		Checker: feed.CheckerOf(c.Log), Reads: s.hits,
	})
	s.rules = validity.Rules{Touches: s.touches, Clock: s.clock, MaxLag: c.MaxLag}
	if c.Log != nil {
		s.rules.Log = s.feed
	}
	if checker := s.feed.Checker; checker != nil {
		s.rules.Writers = checker.Writers()
		s.rules.Poll = checker.Poll()
	}
	return s
}

// hits returns how many reads memory has answered.
func (s *Store) hits() (hits uint64) {
	for _, counters := range s.Counters() {
		hits += counters.Hits.Load()
	}
	return hits
}

const closeWait = time.Second

// Close ends the store, once.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.closed.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	flushing, cancelFlush := context.WithTimeout(ctx, closeWait*3/4)
	defer cancelFlush()
	s.memory.Close()
	s.feed.Flush(flushing)
	s.mu.Lock()
	links := s.allLinks
	s.mu.Unlock()
	var errs errorList
	for _, link := range links {
		errs.add(link.Flush(flushing))
	}
	s.tasks.Stop()
	s.tasks.Wait(ctx)
	errs.add(s.feed.Unsent())
	return errs.join()
}

// Err returns an error once the store is closed.
func (s *Store) Err() error {
	if s.closed.Load() {
		return task.ErrClosed
	}
	return nil
}

// Done is closed when the store is.
func (s *Store) Done() <-chan struct{} { return s.tasks.Context().Done() }

// Tasks runs the goroutines that Close waits for.
func (s *Store) Tasks() *task.Group { return s.tasks }

// Clock returns the store's clock.
func (s *Store) Clock() *clock.Clock { return s.clock }

// MaxLag returns Config.MaxLag.
func (s *Store) MaxLag() time.Duration { return s.config.MaxLag }

// SetBypass makes every context count as bypassed, or stops that.
func (s *Store) SetBypass(on bool) { s.bypass.Store(on) }

// Bypassed reports whether SetBypass is on.
func (s *Store) Bypassed() bool { return s.bypass.Load() }

// Observe tells o of the store's events, until stop is called.
func (s *Store) Observe(o event.Observer) (stop func()) { return s.observers.Add(o) }

// Touch outdates everything that depends on scopes.
func (s *Store) Touch(ctx context.Context, scopes []api.Scope) error {
	if err := s.Err(); err != nil {
		return err
	}
	var errs errorList
	valid := make([]string, 0, len(scopes))
	for i, scope := range scopes {
		if len(scope) > key.MaxIdentity {
			errs.add(fmt.Errorf("%w: scope %d is over %d bytes", key.ErrInvalid, i+1, key.MaxIdentity))
		} else {
			valid = append(valid, string(scope))
		}
	}
	_, err := s.feed.Touch(ctx, valid)
	errs.add(err)
	return errs.join()
}

// Sync waits until every touch made anywhere before the call holds here.
func (s *Store) Sync(ctx context.Context) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.feed.Sync(ctx)
}

// generation is a scope's key and counter, which were current at the tick asOf.
type generation struct {
	hash    uint64 // of the scope, as the touch table knows it
	counter uint64
	asOf    atomic.Uint64
	key     key.Key
}

// Generation returns the key of scope as it is now, which the caller must not change.
func (s *Store) Generation(scope string) *key.Key {
	head := s.touches.Head()
	cell := &s.generations[xxhash.Sum64String(scope)%recentCells]
	g := cell.Load()
	known := g != nil && g.key.IsGenerationOf(scope)
	if known && g.asOf.Load() == head {
		return &g.key
	}
	var hash uint64
	if known {
		hash = g.hash
	} else {
		hash = touch.Hash(scope)
	}
	if counter := s.touches.Generation(hash); !known || g.counter != counter {
		g = &generation{hash: hash, counter: counter, key: key.Generation(scope, counter)}
	}
	g.asOf.Store(head)
	if len(scope) <= recentBytes {
		cell.Store(g)
	}
	return &g.key
}

// Bytes returns the memory that is in use, and its limit.
func (s *Store) Bytes() (used, limit int64) { return s.memory.Bytes(), s.config.MaxBytes }

// RemoteErrors returns how many calls to a remote have failed.
func (s *Store) RemoteErrors() uint64 { return s.remoteErrors.Load() }

// LogStats returns how far behind the log the store can be, how many calls failed, and how many touches are unsent.
func (s *Store) LogStats() (lag time.Duration, failures uint64, unsent int) { return s.feed.Stats() }

// Counters returns the counters of each cache, by its name.
func (s *Store) Counters() map[string]*event.Counters {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.counters)
}
