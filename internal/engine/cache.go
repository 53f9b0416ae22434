package engine

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/codec"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/remote"
	"github.com/gencache/gencache/internal/touch"
)

// Lifetimes are a cache's durations, as the public Options describe them.
type Lifetimes struct{ TTL, NotFoundTTL, StaleFor, StaleIfError, LoadTimeout time.Duration }

// Options are a cache's settings, checked.
type Options[V any] struct {
	Lifetimes
	Size    func(V) int64
	Remote  remote.Server
	Codec   codec.Codec[V]
	Version string
}

// core is the part of a cache that does not depend on its value type.
type core struct {
	store *Store
	scope uint64 // the hash of the scope that Clear touches; also sets this cache's identities apart
	name  string
	life  Lifetimes // not embedded, or the public Cache would have its fields

	link      *remote.Link // nil without a Remote
	namespace remote.Namespace

	families [32]atomic.Pointer[family]
	counters counters
}

// Cache is a typed view of a store.
type Cache[V any] struct {
	core
	size  func(V) int64
	codec codec.Codec[V]

	// mu guards flights and each Item's landing. It is held while a value is put in memory, which makes storing a
	// load and ending it one step, and orders both against a Set.
	mu      sync.Mutex
	flights map[uint64]*Item[V] // by addressHash

	callbacks callbackOrder
}

// New adds a cache to s.
func New[V any](s *Store, name string, o Options[V]) (*Cache[V], error) {
	c := &Cache[V]{size: o.Size, codec: o.Codec, flights: map[uint64]*Item[V]{}}
	c.store, c.name, c.scope, c.life = s, name, touch.Hash(touch.CacheScope(name)), o.Lifetimes
	if o.Remote != nil {
		shape := codec.Shape(reflect.TypeFor[V]())
		if c.codec != nil {
			shape += " custom"
		} else if def, err := codec.Default[V](); err != nil {
			return nil, fmt.Errorf("gencache: cache %q: %w", name, err)
		} else {
			c.codec = def
		}
		c.namespace = remote.NewNamespace(name, o.Version, shape)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.err(); err != nil {
		return nil, err
	}
	if s.caches[name] != nil {
		return nil, fmt.Errorf("gencache: the name %q is in use; create each cache once and keep it", name)
	}
	s.caches[name] = &c.core
	if o.Remote != nil {
		c.link = s.link(o.Remote)
	}
	return c, nil
}

// link returns the link to server. Caches with equal Remotes share one, and so pay one timeout between them.
func (s *Store) link(server remote.Server) *remote.Link {
	canShare := reflect.ValueOf(server).Comparable()
	if canShare && s.links[server] != nil {
		return s.links[server]
	}
	l := remote.NewLink(server, s.group, s.config.RemoteTimeout, s.config.Logger, &s.remoteErrors)
	if canShare {
		s.links[server] = l
	}
	return l
}

// slot is the hash of k's identity in this cache: its place in memory, and the scope that Delete touches.
func (c *core) slot(k *key.Key) uint64 { return k.Hash() ^ c.scope }

func addressHash(k *key.Key) uint64 {
	v := k.Version()
	return k.Hash() ^ key.Mix(v[0]+key.Mix(v[1]))
}
