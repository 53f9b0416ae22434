package application

import (
	"context"
	"database/sql"
	"net/http"
	"strconv"
	"time"

	"github.com/go-redis/cache/v9"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/sqllog"
)

// The forum's contenders.
const (
	tracked = "gencache"
	polling = "gencache, `Poll` 20 ms"
	withTTL = "otter, 5 s TTL"
	inRedis = "go-redis/cache, deletes"
)

const ttl = 5 * time.Second

// A backend is what one process has for its contender.
type backend struct {
	contender string
	db        *sql.DB
	store     *gencache.Store
	redis     *cache.Cache
}

func newForumHandler(contender string, config pgx.ConnConfig, redisAddr string) (http.Handler, error) {
	b := &backend{contender: contender, db: keepConnections(stdlib.OpenDB(config))}
	if contender == inRedis {
		b.redis = cache.New(&cache.Options{Redis: redis.NewClient(&redis.Options{Addr: redisAddr})})
	}
	if contender != tracked && contender != polling {
		return newForum(b), nil
	}
	options := sqllog.Options{Tables: []sqllog.Table{{Name: "users"}, {Name: "posts"}, {Name: "comments"}}}
	if contender == polling {
		options.Poll = window
	}
	log, err := sqllog.New(b.db, sqllog.Postgres, options)
	if err != nil {
		return nil, err
	}
	if err := log.Install(context.Background()); err != nil {
		return nil, err
	}
	if b.store, err = gencache.NewStore(gencache.Config{Log: log}); err != nil {
		return nil, err
	}
	if b.db, err = log.Open("pgx", stdlib.RegisterConnConfig(&config)); err != nil {
		return nil, err
	}
	keepConnections(b.db)
	return cachehttp.Middleware(b.store, cachehttp.Options{})(newForum(b)), nil
}

// A source is one query behind the contender's cache. Every cache has room for the whole forum.
type source[V any] struct {
	get    func(ctx context.Context, id int64) (V, error)
	forget func(ctx context.Context, id int64) error // what a writer calls after its commit
}

func newSource[V any](b *backend, q query[V]) source[V] {
	s := source[V]{
		get:    func(ctx context.Context, id int64) (V, error) { return q.run(ctx, b.db, id) },
		forget: func(context.Context, int64) error { return nil },
	}
	load := s.get
	switch b.contender {
	case tracked, polling:
		c := peers.Must(gencache.New(b.store, q.name, gencache.Options[V]{}))
		s.get = func(ctx context.Context, id int64) (V, error) {
			return c.Fetch(ctx, gencache.RecordKey(q.name, id), func(ctx context.Context) (V, error) {
				return load(ctx, id)
			})
		}
	case withTTL:
		c := otter.Must(&otter.Options[int64, V]{MaximumSize: 100_000, ExpiryCalculator: otter.ExpiryWriting[int64, V](ttl)})
		loader := otter.LoaderFunc[int64, V](load)
		s.get = func(ctx context.Context, id int64) (V, error) { return c.Get(ctx, id, loader) }
		s.forget = func(_ context.Context, id int64) error { // reaches only the writer's own process
			c.Invalidate(id)
			return nil
		}
	case inRedis: // without its local cache, which another process's deletes would not reach
		key := func(id int64) string { return q.name + ":" + strconv.FormatInt(id, 10) }
		s.get = func(ctx context.Context, id int64) (v V, err error) {
			do := func(*cache.Item) (any, error) { return load(ctx, id) }
			err = b.redis.Once(&cache.Item{Ctx: ctx, Key: key(id), Value: &v, TTL: time.Hour, Do: do})
			return v, err
		}
		s.forget = func(ctx context.Context, id int64) error { return b.redis.Delete(ctx, key(id)) }
	}
	return s
}
