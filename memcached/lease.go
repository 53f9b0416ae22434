package memcached

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gencache/gencache"
)

// longAgo is an expiry time that memcached reads as a date in 1970. Some proxies refuse a negative one.
const longAgo = int64(maxTTL/time.Second) + 1

// AcquireMulti implements [gencache.Leaser]. A lease lives on its value's server, and its TTL is rounded up like a
// value's. A lease that a server cannot record, because it is full or away, is granted. AcquireMulti fails only if
// every server is away.
func (r *Remote) AcquireMulti(ctx context.Context, keys []string, holder string, ttl time.Duration) ([]gencache.Lease, error) {
	shares, err := r.split(keys)
	if err != nil {
		return nil, err
	}
	leases := make([]gencache.Lease, len(keys))
	for i := range leases {
		leases[i].Holder = holder
	}
	err = each(ctx, shares, func(c *conn, s share) error {
		names := r.leaseKeys(s.keys)
		lost := make([]bool, len(names)) // the lease was there before the attempt
		for i, name := range names {
			c.ask(fmt.Sprintf("add %s 0 %d %d", name, seconds(ttl), len(holder)), []byte(holder), func(reply string) bool {
				lost[i] = reply == "NOT_STORED"
				return lost[i] || reply == "STORED"
			})
		}
		holders := c.get("gets", names)
		values := c.get("get", s.keys)
		err := c.flush()
		if err != nil && !isRefusal(err) {
			return err
		}
		for i, position := range s.positions {
			leases[position].Value = values[s.keys[i]].value
			if current := holders[names[i]]; lost[i] || current.value != nil {
				leases[position].Holder = string(current.value)
			}
		}
		r.grants.remember(holder, holders, time.Duration(seconds(ttl))*time.Second)
		return err
	})
	if r.failsRead(ctx, err) {
		return nil, err
	}
	return leases, nil
}

// ReleaseMulti implements [gencache.Leaser].
func (r *Remote) ReleaseMulti(ctx context.Context, items []gencache.RemoteItem, keys []string, holder string) error {
	all := make([]string, 0, len(items)+len(keys))
	for _, item := range items {
		all = append(all, item.Key)
	}
	shares, err := r.split(append(all, keys...))
	if err != nil {
		return err
	}
	return each(ctx, shares, func(c *conn, s share) error {
		var rejected, unknown []string
		for i, key := range s.keys { // the items come first
			if position := s.positions[i]; position < len(items) {
				c.set(key, items[position], &rejected)
			} else if name := r.leaseKey(key); !c.expire(name, r.grants.take(holder, name)) {
				unknown = append(unknown, name)
			}
		}
		holders := c.get("gets", unknown)
		c.receiveAll()

		// The rest is rare, and takes a second round trip. A lease is unknown if the reply that granted it was lost.
		for name, current := range holders {
			if string(current.value) == holder {
				c.expire(name, current.cas)
			}
		}
		c.delete(rejected) // the protocol does not promise that a rejected value takes the previous one with it
		return c.flush()
	})
}

// expire removes a key unless it has been written since it had the given CAS value. It does nothing, and returns
// false, if that value is empty.
func (c *conn) expire(key, cas string) bool {
	if cas == "" {
		return false
	}
	c.ask(fmt.Sprintf("cas %s 0 %d 0 %s", key, longAgo, cas), []byte{}, func(reply string) bool {
		return reply == "STORED" || reply == "EXISTS" || reply == "NOT_FOUND"
	})
	return true
}

// leaseKey returns the key of the lease for a value's key, which may leave no room for an ending. Two keys whose
// hashes collide share a lease, which costs a wait at most.
func (r *Remote) leaseKey(key string) string {
	return fmt.Sprintf("%slease:%016x", r.prefix, xxhash.Sum64String(strings.TrimPrefix(key, r.prefix)))
}

func (r *Remote) leaseKeys(keys []string) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = r.leaseKey(key)
	}
	return names
}

// grants remembers the CAS value of each lease that was granted here. memcached cannot compare a value on its own, so
// without these a release would take one round trip to read its leases and another to end them.
type grants struct {
	mu      sync.Mutex // guards the fields below
	byID    map[grantID]grant
	sweepAt int // the size at which expired grants, which nobody released, are dropped
}

type grantID struct{ holder, name string }

type grant struct {
	cas     string
	expires time.Time
}

// remember records those of leases, by key, that holder has.
func (g *grants) remember(holder string, leases map[string]entry, ttl time.Duration) {
	now := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.byID) >= g.sweepAt {
		live := map[grantID]grant{}
		for id, grant := range g.byID {
			if grant.expires.After(now) {
				live[id] = grant
			}
		}
		g.byID = live
		g.sweepAt = 2*len(live) + 100
	}
	for name, lease := range leases {
		if string(lease.value) == holder {
			g.byID[grantID{holder, name}] = grant{lease.cas, now.Add(ttl)}
		}
	}
}

// take forgets a grant and returns its CAS value, or "" if there is none.
func (g *grants) take(holder, name string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	id := grantID{holder, name}
	defer delete(g.byID, id)
	return g.byID[id].cas
}
