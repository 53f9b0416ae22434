package hitratio

import (
	"context"
	"fmt"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/workload"
)

const (
	valueBytes = 2048
	entryBytes = 2304 // of gencache's budget, for each entry that a peer has room for

	byIdentity = "otter, keyed by id"
	unlimited  = "unlimited memory"
)

// A player reads from a cache, and writes what missed.
type player struct {
	read  func(workload.Read) (hit bool)
	close func()
}

type contender struct {
	name string
	peer bool // counts as a peer in the targets
	open func(room int) player
}

var contenders = []contender{
	{peers.Gencache, false, openGencache},
	{peers.Otter, true, func(room int) player {
		return versioned(peers.NewInlineOtter[workload.Read, bool](room), structKey)
	}},
	{peers.Theine, true, func(room int) player {
		return versioned(peers.NewTheine[workload.Read, bool](room), structKey)
	}},
	{peers.Sturdyc, true, func(room int) player { return versioned(peers.NewSturdyc[bool](room), stringKey) }},
	{peers.LRU, true, func(room int) player { return versioned(peers.NewLRU[workload.Read, bool](room), structKey) }},
	{peers.Ristretto, true, func(room int) player {
		return versioned(peers.NewRistretto[string, bool](room, 0), stringKey)
	}},
	{byIdentity, false, openOtterByIdentity},
	{unlimited, false, func(int) player { return versioned(peers.NewMap[workload.Read, bool](), structKey) }},
}

func structKey(r workload.Read) workload.Read { return r }
func stringKey(r workload.Read) string        { return fmt.Sprintf("post/%d/%d", r.ID, r.Version) }

func openGencache(room int) player {
	ctx, value := context.Background(), strings.Repeat("v", valueBytes)
	store := peers.Must(gencache.NewStore(gencache.Config{MaxBytes: int64(room) * entryBytes}))
	cache := peers.Must(gencache.New(store, "posts", gencache.Options[string]{}))
	read := func(r workload.Read) bool {
		key := gencache.RecordKey("post", r.ID).At(peers.UpdatedAt(int64(r.Version)))
		_, hit := cache.Get(ctx, key)
		if !hit {
			peers.Check(cache.Set(ctx, key, value))
		}
		return hit
	}
	return player{read, func() { _ = store.Close() }}
}

// versioned has the version in the key. It waits for each write: reads come far faster here than in a service, and a
// peer that applies writes in the background would otherwise miss on them, or hold more than its room.
func versioned[K comparable](c peers.Cache[K, bool], key func(workload.Read) K) player {
	read := func(r workload.Read) bool {
		k := key(r)
		_, hit := c.Get(k)
		if !hit {
			peers.Put(c, k, true)
			c.Settle()
		}
		return hit
	}
	return player{read, c.Close}
}

// openOtterByIdentity keeps the version in the value, so that a new one overwrites the old.
func openOtterByIdentity(room int) player {
	c := peers.NewInlineOtter[uint32, uint32](room)
	read := func(r workload.Read) bool {
		if version, ok := c.Get(r.ID); ok && version == r.Version {
			return true
		}
		c.Set(r.ID, r.Version)
		c.Settle()
		return false
	}
	return player{read, c.Close}
}
