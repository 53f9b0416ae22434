package pgxcache_test

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/pgxcache"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

func ExampleNew() {
	ctx := context.Background()
	pool := must(pgxcache.New(ctx, os.Getenv("DATABASE_URL"), sqlcache.Options{}))
	defer pool.Close()
	// Run the migrations here.
	if err := pool.Install(ctx); err != nil {
		fmt.Println("going on without the cache:", err)
	}

	var posts int
	err := pool.QueryRow(ctx, "SELECT count(*) FROM posts WHERE author_id = $1", 7).Scan(&posts)
	fmt.Println(posts, err)
}

func ExampleNewTracer() {
	ctx := context.Background()
	config := must(pgxpool.ParseConfig(os.Getenv("DATABASE_URL")))

	// The log has connections of its own, so that a busy pool cannot delay touches.
	db := stdlib.OpenDB(*config.ConnConfig.Copy())
	defer db.Close()
	log := must(sqllog.New(db, sqllog.Postgres, sqllog.Options{Tables: []sqllog.Table{{Name: "posts"}}}))
	if err := log.Install(ctx); err != nil {
		panic(err)
	}
	store := must(gencache.NewStore(gencache.Config{Log: log}))
	defer store.Close()

	config.ConnConfig.Tracer = pgxcache.NewTracer(log)
	pool := must(pgxpool.NewWithConfig(ctx, config))
	defer pool.Close()

	counts := must(gencache.New(store, "counts", gencache.Options[int]{}))
	fmt.Println(counts.Fetch(ctx, gencache.NewKey("posts"), func(ctx context.Context) (n int, err error) {
		err = pool.QueryRow(ctx, "SELECT count(*) FROM posts").Scan(&n)
		return n, err
	}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
