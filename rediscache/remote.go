package rediscache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
)

// maxMGet is the most keys in one MGET. The server does nothing else while it copies that command's values, whereas
// it serves other clients between the parts of a long pipeline.
const maxMGet = 500

// NewRemote returns a second level that keeps each value in a string key with a TTL. A batch takes one round trip
// to each server that holds some of its keys. The remote is a [gencache.Leaser].
//
// While several reads of a few keys are running, further ones share a round trip. They wait at most a millisecond
// for that, and the client's hooks get the context of the first.
//
// If c is a [redis.Client] with ContextTimeoutEnabled, such a read runs on its caller's goroutine, which is quicker.
// The store's timeout then rests on the client and its hooks, and a caller that is canceled waits for the read to end.
//
// The server must allow GET, MGET, SET and DEL, and for leases EVAL.
func NewRemote(c redis.UniversalClient, o Options) gencache.Remote {
	r := &remote{client: c, prefix: o.prefix()}
	_, single := c.(*redis.Client)
	r.sharded.Store(!single)
	return r
}

type remote struct {
	client redis.UniversalClient
	prefix string

	// sharded rules out MGET: a cluster refuses keys from several slots, and a ring would ask one shard for all.
	sharded atomic.Bool
}

// AllowsSharedReads tells the store whether one call may read for several callers. It may not with a client of the
// user's own, which might choose a server by the context.
func (r *remote) AllowsSharedReads() bool {
	switch r.client.(type) {
	case *redis.Client, *redis.ClusterClient, *redis.Ring:
		return true
	}
	return false
}

// HonorsDeadlines tells the store whether a small read returns by its context's deadline.
//
// go-redis always ends its waits for a connection and for a retry then. It gives the deadline to the socket only with
// ContextTimeoutEnabled, and only if socket deadlines are not turned off. A cluster client also waits for calls that
// have other contexts.
func (r *remote) HonorsDeadlines() bool {
	c, single := r.client.(*redis.Client)
	if !single {
		return false
	}
	o := c.Options()
	callsOutWithoutContext := o.Limiter != nil || o.CredentialsProvider != nil || o.StreamingCredentialsProvider != nil
	return o.ContextTimeoutEnabled && o.ReadTimeout >= 0 && o.WriteTimeout >= 0 && !callsOutWithoutContext
}

func (r *remote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	values, err := r.get(ctx, keys)
	return values, r.failed("get", err)
}

func (r *remote) get(ctx context.Context, keys []string) ([][]byte, error) {
	switch {
	case len(keys) == 0:
		return nil, nil
	case len(keys) == 1:
		value, err := valueOf(r.client.Get(ctx, r.prefix+keys[0]))
		return [][]byte{value}, err
	case len(keys) > maxMGet || r.sharded.Load():
		return r.getEach(ctx, keys)
	}
	values, err := r.getAll(ctx, keys)
	if redis.HasErrorPrefix(err, "CROSSSLOT") {
		// The client's one address is a whole cluster, as that of ElastiCache Serverless is.
		r.sharded.Store(true)
		return r.getEach(ctx, keys)
	}
	return values, err
}

func (r *remote) getAll(ctx context.Context, keys []string) ([][]byte, error) {
	prefixed := make([]string, len(keys))
	for i, key := range keys {
		prefixed[i] = r.prefix + key
	}
	replies, err := r.client.MGet(ctx, prefixed...).Result()
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(replies))
	for i, reply := range replies {
		if s, ok := reply.(string); ok {
			values[i] = []byte(s)
		}
	}
	return values, nil
}

func (r *remote) getEach(ctx context.Context, keys []string) ([][]byte, error) {
	pipe := r.client.Pipeline()
	gets := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		gets[i] = pipe.Get(ctx, r.prefix+key)
	}
	// Exec reports only the first error, and a miss is one, so each command is checked as well.
	_, err := pipe.Exec(ctx)
	if err != nil && !isMiss(err) {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, get := range gets {
		if values[i], err = valueOf(get); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// valueOf returns the reply to a GET, which is nil for a miss.
func valueOf(get *redis.StringCmd) ([]byte, error) {
	switch value, err := get.Result(); {
	case err == nil:
		return []byte(value), nil
	case isMiss(err):
		return nil, nil
	default:
		return nil, err
	}
}

// isMiss counts a key of another type as a miss, as MGET does. The next write replaces it.
func isMiss(err error) bool {
	return errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE")
}

func (r *remote) SetMulti(ctx context.Context, items []gencache.RemoteItem) error {
	if len(items) == 1 { // spares a cluster client the goroutine that it starts for a pipeline
		return r.failed("set", r.set(ctx, r.client, items[0]).Err())
	}
	return r.ReleaseMulti(ctx, items, nil, "")
}

func (r *remote) set(ctx context.Context, c redis.Cmdable, item gencache.RemoteItem) *redis.StatusCmd {
	return c.Set(ctx, r.prefix+item.Key, item.Value, expiry(item.TTL))
}

// expiry keeps a TTL from being rounded down to zero.
func expiry(ttl time.Duration) time.Duration { return max(ttl, time.Millisecond) }

func (r *remote) DeleteMulti(ctx context.Context, keys []string) error {
	pipe := r.client.Pipeline()
	for _, key := range keys {
		pipe.Del(ctx, r.prefix+key)
	}
	_, err := pipe.Exec(ctx)
	return r.failed("delete", err)
}

// failed says which operation an error belongs to. It returns nil for nil.
func (r *remote) failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rediscache: %s: %w%s", operation, err, clusterHint(r.client, err))
}

// clusterHint explains a redirection that reached a client which cannot follow it.
func clusterHint(c redis.UniversalClient, err error) string {
	if _, single := c.(*redis.Client); single && redis.HasErrorPrefix(err, "MOVED") {
		return " (the server is one node of a cluster; connect with redis.NewClusterClient)"
	}
	return ""
}
