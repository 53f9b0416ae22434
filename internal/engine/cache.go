package engine

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/engine/flight"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/remote"
	"github.com/gencache/gencache/internal/task"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/value/clone"
	"github.com/gencache/gencache/internal/value/codec"
)

// Durations are a cache's durations, as the public Options describe them.
type Durations struct{ TTL, NotFoundTTL, StaleFor, StaleIfError, LoadTimeout, Lease, Jitter time.Duration }

// Options are a cache's settings, checked.
type Options[V any] struct {
	Durations
	Size    func(V) int64
	Clone   func(V) V
	Shared  bool
	Equal   func(a, b V) bool
	Remote  remote.Server // a remote.Leaser if Lease is set
	Codec   codec.Codec[V]
	Version string

	// Queries says that the cache holds the results of single queries, for a driver. The driver knows of its caller's
	// transaction, and its loads are not the user's loaders.
	Queries bool
	// Local, if set, reports whether a value is not worth writing to Remote.
	Local func(V) bool
	// KeyOf, if set, returns the key of a value that is a record, and otherwise the zero key. It may panic.
	KeyOf func(V) key.Key
}

// core is the part of a cache that does not depend on its value type. It exports no method, because the public Cache
// would get it too.
type core struct {
	store     *Store
	scope     uint64 // the hash of the scope that Clear touches; also sets this cache's identities apart
	scopeName string
	name      string
	durations Durations
	link      *remote.Link // nil without a Remote
	queries   bool         // Options.Queries

	loadsOnly bool // nobody calls Delete, Set or Clear

	needsChecks atomic.Bool // it has held a value that is not self-versioned
	readAsParts atomic.Bool // its values have been read as parts of others
	tracked     atomic.Bool // one of its values has rested on a tracked query

	keyGroups      [16]atomic.Pointer[keyGroup]
	counters       event.Counters
	mismatchLogged atomic.Bool
}

// Cache is a typed view of a store. Its fields are unexported because the public Cache has the same ones.
type Cache[V any] struct {
	core
	size   func(V) int64
	clone  func(V) V
	cloner *clone.Cloner[V]
	shared bool
	copies bool // callers get copies, by clone or by cloner
	equal  func(a, b V) bool
	local  func(V) bool
	keyOf  func(V) key.Key
	format *remote.Format[V] // nil without a Remote

	// The lock of calls is also held while values are put in memory. That makes storing a value and ending its call one
	// step, and orders both against a Set.
	calls flight.Group[*progress, outcome[V]]

	callbacks flight.Queue // of FetchAsync
}

// New adds a cache to s.
func New[V any](s *Store, name string, o Options[V]) (*Cache[V], error) {
	c := &Cache[V]{size: o.Size, clone: o.Clone, equal: o.Equal, cloner: clone.New[V](), shared: o.Shared}
	if o.Clone != nil {
		c.cloner = clone.NewShallow[V]()
	}
	c.copies = c.clone != nil || !c.shared && c.cloner.Copies()
	c.core = core{store: s, name: strings.Clone(name), scope: touch.Hash(touch.CacheScope(name)), durations: o.Durations}
	c.scopeName = touch.CacheScope(name)
	c.queries = o.Queries
	c.loadsOnly = o.Queries
	c.keyOf = o.KeyOf
	c.local = o.Local
	if o.Remote != nil {
		if err := c.setFormat(&o); err != nil {
			return nil, c.wrap(err)
		}
	}
	c.logSharedParts()

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Err(); err != nil {
		return nil, err
	}
	if s.counters[name] != nil {
		return nil, fmt.Errorf("gencache: the name %q is in use; create each cache once and keep it", name)
	}
	s.counters[c.name] = &c.counters
	if o.Remote != nil {
		c.link = s.link(o.Remote)
		s.rules.Unheard.Store(s.feed.Log == nil)
	}
	return c, nil
}

// PinnedShape is what one of this module's own codecs gives in place of the shape of its type, so that the type can
// change while the remote keys stay.
type PinnedShape string

func (c *Cache[V]) setFormat(o *Options[V]) (err error) {
	shape := codec.Shape(reflect.TypeFor[V]())
	if pinned, ok := o.Codec.(interface{ PinnedShape() PinnedShape }); ok {
		shape = string(pinned.PinnedShape())
	}
	if o.Codec != nil {
		shape += " custom"
	} else if o.Codec, err = codec.Default[V](); err != nil {
		return err
	}
	c.format = &remote.Format[V]{
		Namespace: remote.NewNamespace(c.name, o.Version, shape), Codec: o.Codec, Clock: c.store.clock,
		TTL: o.TTL, NotFoundTTL: o.NotFoundTTL, Grace: c.grace(),
		Errors: &c.counters.CodecErrors, Logger: c.store.config.Logger.With("cache", c.name),
	}
	return nil
}

// link returns the link to server. Caches with equal Remotes share one, and so pay one timeout between them.
func (s *Store) link(server remote.Server) *remote.Link {
	canShare := reflect.ValueOf(server).Comparable()
	if canShare && s.links[server] != nil {
		return s.links[server]
	}
	l := remote.NewLink(server, s.tasks, s.config.RemoteTimeout, s.config.Logger, &s.remoteErrors)
	s.allLinks = append(s.allLinks, l)
	if canShare {
		s.links[server] = l
	}
	return l
}

// Name returns the cache's name.
func (c *Cache[V]) Name() string { return c.name }

// Store returns the cache's store.
func (c *Cache[V]) Store() *Store { return c.store }

// Durations returns the cache's durations, which the caller must not change.
func (c *Cache[V]) Durations() *Durations { return &c.durations }

// Callbacks orders the callbacks of each key.
func (c *Cache[V]) Callbacks() *flight.Queue { return &c.callbacks }

// slot is the hash of k's identity in this cache: its place in memory, and the scope that Delete touches.
func (c *core) slot(k *key.Key) uint64 { return k.Hash() ^ c.scope }

// subject describes, for the validity rules, a value under k that depends on scopes.
func (c *core) subject(k *key.Key, scopes *deps.Set) validity.Subject {
	return validity.Subject{Identity: c.slot(k), Cache: c.scope, Scopes: scopes, Versioned: k.Prefix().Versioned()}
}

// grace is the longest that a value may be served after its TTL.
func (c *core) grace() time.Duration { return max(c.durations.StaleFor, c.durations.StaleIfError) }

// jittered shortens a positive ttl by a random part of Jitter.
func (c *core) jittered(ttl time.Duration) time.Duration {
	if c.durations.Jitter == 0 {
		return ttl
	}
	return ttl - rand.N(min(c.durations.Jitter, ttl))
}

func (c *core) wrap(err error) error { return fmt.Errorf("gencache: cache %q: %w", c.name, err) }

// guard calls one of the user's functions, whose panic no caller can be given. It logs the panic and returns it.
func (c *core) guard(what string, f func()) *task.Panic {
	p := task.Catch(f)
	if p != nil {
		c.logPanic(what, p)
	}
	return p
}

func (c *core) logPanic(where string, p *task.Panic) {
	c.store.config.Logger.Error("gencache: panic in "+where, "cache", c.name, "panic", p.Value, "stack", string(p.Stack))
}

// LogPanic logs a panic with its stack.
func (c *Cache[V]) LogPanic(where string, p *task.Panic) { c.logPanic(where, p) }

// Guard calls f, logs its panic if it has one, and returns that.
func (c *Cache[V]) Guard(what string, f func()) *task.Panic { return c.guard(what, f) }

// Wrap adds the cache's name to err.
func (c *Cache[V]) Wrap(err error) error { return c.wrap(err) }

// Check returns an error if the cache or its store is inconsistent. It is for tests, when no call is running.
func (c *Cache[V]) Check() error {
	if err := c.store.memory.Check(); err != nil {
		return err
	}
	used, _ := c.store.Bytes()
	var counted int64
	for _, counters := range c.store.Counters() {
		counted += counters.Bytes.Load()
	}
	if counted != used && c.store.Err() == nil {
		return fmt.Errorf("the caches count %d bytes, and memory %d", counted, used)
	}
	callbacks := c.callbacks.Len()
	c.calls.Lock()
	defer c.calls.Unlock()
	if c.calls.Len() > 0 || callbacks > 0 {
		return fmt.Errorf("cache %q has %d loads and %d callbacks left", c.name, c.calls.Len(), callbacks)
	}
	return nil
}
