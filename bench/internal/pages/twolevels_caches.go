package pages

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/go-redis/cache/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/rediscache"
)

const (
	localRoom  = 500 // entries, about; a hundredth of the records in a full run
	localBytes = localRoom * 800
)

type card struct {
	ID           int
	Title, Intro string
	Tags         []string
}

func cardOf(id int) card {
	return card{id, fmt.Sprint("Sample post ", id), sampleText, []string{"sample", "go", "caching"}}
}

// twoLevel is a cache in memory, in front of Redis.
type twoLevel struct {
	get      func(ctx context.Context, id int) bool
	getBatch func(ctx context.Context, ids []int) (missed int)
	fetch    func(ctx context.Context, id int) error
	close    func()
}

const (
	withDeadlines  = "with ContextTimeoutEnabled"
	withExactCodec = "and ExactCodec"
	goRedisCache   = "go-redis/cache"
)

// twoLevelCaches are the contenders. Each connects to addr through n.
var twoLevelCaches = []struct {
	name string
	open func(n *network, addr string) twoLevel
}{
	{peers.Gencache, func(n *network, addr string) twoLevel {
		return openGencache(&redis.Options{Addr: addr, Dialer: n.dial}, nil)
	}},
	{withDeadlines, func(n *network, addr string) twoLevel {
		return openGencache(&redis.Options{Addr: addr, Dialer: n.dial, ContextTimeoutEnabled: true}, nil)
	}},
	{withExactCodec, func(n *network, addr string) twoLevel {
		return openGencache(&redis.Options{Addr: addr, Dialer: n.dial, ContextTimeoutEnabled: true}, gencache.ExactCodec[card]())
	}},
	{goRedisCache, openGoRedisCache},
	{"rueidis", func(n *network, addr string) twoLevel { return openRueidis(n, addr, true) }},
	{"rueidis, no memory", func(n *network, addr string) twoLevel { return openRueidis(n, addr, false) }},
}

func openGencache(o *redis.Options, codec gencache.Codec[card]) twoLevel {
	client := redis.NewClient(o)
	logClient := redis.NewClient(&redis.Options{Addr: o.Addr}) // its round trips are not those of a call
	// No gencache may find what another has loaded. Their codecs keep some apart, and the prefix the rest.
	names := rediscache.Options{Prefix: fmt.Sprintf("gencache:%t:", o.ContextTimeoutEnabled)}
	store := newStore(gencache.Config{MaxBytes: localBytes, Log: rediscache.NewLog(logClient, names), RemoteTimeout: time.Minute})
	options := gencache.Options[card]{TTL: time.Hour, Remote: rediscache.NewRemote(client, names), Codec: codec}
	c := peers.Must(gencache.New(store, "cards", options))
	key := func(id int) gencache.Key { return gencache.RecordKey("card", id).At(peers.UpdatedAt(1)) }
	return twoLevel{
		get: func(ctx context.Context, id int) bool {
			_, ok := c.Get(ctx, key(id))
			return ok
		},
		getBatch: func(ctx context.Context, ids []int) int { return len(c.GetMulti(ctx, keysOf(ids, key)).Missing()) },
		fetch: func(ctx context.Context, id int) error {
			_, err := c.Fetch(ctx, key(id), func(context.Context) (card, error) { return cardOf(id), nil })
			return err
		},
		close: func() {
			_ = store.Close()
			_ = logClient.Close()
			_ = client.Close()
		},
	}
}

func openGoRedisCache(n *network, addr string) twoLevel {
	client := n.client(addr)
	c := cache.New(&cache.Options{Redis: client, LocalCache: cache.NewTinyLFU(localRoom, time.Hour)})
	key := textKey("card")
	get := func(ctx context.Context, id int) bool { return c.Get(ctx, key(id), new(card)) == nil }
	return twoLevel{
		get: get,
		getBatch: func(ctx context.Context, ids []int) int { // it has no batch call
			return len(slices.DeleteFunc(ids, func(id int) bool { return get(ctx, id) }))
		},
		fetch: func(ctx context.Context, id int) error {
			load := func(*cache.Item) (any, error) { return cardOf(id), nil }
			return c.Once(&cache.Item{Ctx: ctx, Key: key(id), Value: new(card), Do: load})
		},
		close: func() { _ = client.Close() },
	}
}

// openRueidis returns a client that pipelines concurrent calls by itself. Its memory is Redis's client-side caching.
// rueidis has no codec, so it gets that of go-redis/cache.
func openRueidis(n *network, addr string, withMemory bool) twoLevel {
	client := peers.Must(rueidis.NewClient(rueidis.ClientOption{
		InitAddress:       []string{addr},
		ForceSingleClient: true,
		PipelineMultiplex: -1, // one connection, which makes the longest pipelines
		DisableCache:      !withMemory,
		CacheSizeEachConn: localBytes,
		DialCtxFn: func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return n.dial(ctx, "tcp", addr)
		},
	}))
	key := textKey(fmt.Sprintf("rueidis:%t", withMemory))
	decodes := func(data []byte, err error) bool { return err == nil && msgpack.Unmarshal(data, new(card)) == nil }
	get := func(ctx context.Context, id int) bool {
		return decodes(client.DoCache(ctx, client.B().Get().Key(key(id)).Cache(), time.Hour).AsBytes())
	}
	return twoLevel{
		get: get,
		getBatch: func(ctx context.Context, ids []int) int {
			missed := len(ids)
			replies, _ := client.DoCache(ctx, client.B().Mget().Key(keysOf(ids, key)...).Cache(), time.Hour).ToArray()
			for _, reply := range replies { // there are none after an error
				if decodes(reply.AsBytes()) {
					missed--
				}
			}
			return missed
		},
		fetch: func(ctx context.Context, id int) error {
			if get(ctx, id) {
				return nil
			}
			value := rueidis.BinaryString(peers.Must(msgpack.Marshal(cardOf(id))))
			return client.Do(ctx, client.B().Set().Key(key(id)).Value(value).Ex(time.Hour).Build()).Error()
		},
		close: client.Close,
	}
}

func textKey(prefix string) func(id int) string {
	return func(id int) string { return fmt.Sprintf("%s/%d/%d", prefix, id, peers.UpdatedAt(1).UnixNano()) }
}

func keysOf[K any](ids []int, key func(id int) K) []K {
	keys := make([]K, len(ids))
	for i, id := range ids {
		keys[i] = key(id)
	}
	return keys
}
