package rediscache

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
)

// NewRemote returns a second level that keeps each value in a string key with a TTL. A batch takes one round trip
// to each server that holds some of its keys.
func NewRemote(c redis.UniversalClient, o Options) gencache.Remote {
	return &remote{client: c, prefix: o.prefix()}
}

type remote struct {
	client redis.UniversalClient
	prefix string
}

func (r *remote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	// Only one server can answer MGET: a cluster refuses keys from several slots, and a ring asks one shard.
	get := r.getEach
	if _, single := r.client.(*redis.Client); single {
		get = r.getAll
	}
	values, err := get(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("rediscache: get: %w", err)
	}
	return values, nil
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
	if _, err := pipe.Exec(ctx); err != nil && !isMiss(err) {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, get := range gets {
		switch value, err := get.Result(); {
		case err == nil:
			values[i] = []byte(value)
		case !isMiss(err):
			return nil, err
		}
	}
	return values, nil
}

// isMiss counts a key of another type as a miss, as MGET does. The next write replaces it.
func isMiss(err error) bool {
	return errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE")
}

func (r *remote) SetMulti(ctx context.Context, items []gencache.RemoteItem) error {
	pipe := r.client.Pipeline()
	for _, item := range items {
		pipe.Set(ctx, r.prefix+item.Key, item.Value, max(item.TTL, time.Millisecond))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("rediscache: set: %w", err)
	}
	return nil
}

func (r *remote) DeleteMulti(ctx context.Context, keys []string) error {
	pipe := r.client.Pipeline()
	for _, key := range keys {
		pipe.Del(ctx, r.prefix+key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("rediscache: delete: %w", err)
	}
	return nil
}
