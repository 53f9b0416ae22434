// Blog serves a site of 20 posts with 9 comments each from SQLite or PostgreSQL, through nested cached fragments. Its
// x-ray switch shows what the cache did for each page.
//
// The code to copy is in blog.go (the cached pool and the middleware), models.go (keys and queries),
// fragments.go (partials, holes, a variant, attachments and a token) and tours.go (a slow API and its webhook).
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache/examples/internal/crm"
	"github.com/gencache/gencache/examples/internal/sqldb"
)

type settings struct {
	addr, db, postgres, redis string
	redisTimeout, apiDelay    time.Duration
	webhookSecret             string
	verifyRate                float64
	wrongKey                  bool
}

func main() {
	s := settings{webhookSecret: cmp.Or(os.Getenv("WEBHOOK_SECRET"), rand.Text())}
	flag.StringVar(&s.addr, "addr", "127.0.0.1:8080", "`address` to listen on; the blog has no login")
	flag.StringVar(&s.redis, "redis", "", "`address` of a Redis, to share the cache with other copies")
	flag.DurationVar(&s.redisTimeout, "redis-timeout", 250*time.Millisecond, "how long a call to Redis may take")
	flag.StringVar(&s.db, "db", "", "SQLite `file` (default: a temporary one, or with -redis one that all copies share)")
	flag.StringVar(&s.postgres, "postgres", "", "`DSN` of a PostgreSQL database to use instead of SQLite; the blog fills it")
	flag.DurationVar(&s.apiDelay, "api-delay", 2*time.Second, "how slow the booking service is")
	flag.Float64Var(&s.verifyRate, "verify-rate", 0, "the `share` of fetches, from 0 to 1, whose hits are built again and compared")
	flag.BoolVar(&s.wrongKey, "wrong-key", false, "leave a comment's text out of its key, for -verify-rate to find")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, func(_ *blog, url, db string) { fmt.Printf("Serving %s from %s\n", url, db) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "blog:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends. It calls ready once it accepts requests.
func run(ctx context.Context, s settings, ready func(b *blog, url, db string)) (err error) {
	if !(s.verifyRate >= 0 && s.verifyRate <= 1) {
		return fmt.Errorf("-verify-rate is not between 0 and 1: %v", s.verifyRate)
	}
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return fmt.Errorf("%w; choose another -addr", err)
	}
	defer listener.Close()
	url := "http://" + listener.Addr().String()

	src, err := s.openSource(ctx)
	if err != nil {
		return err
	}
	defer src.close()
	if err := crm.Migrate(ctx, src.plain); err != nil {
		return err
	}

	service := &crm.Service{DB: src.plain, Delay: s.apiDelay, Webhook: url + webhookPath, Secret: s.webhookSecret}
	api, stop := service.Start()
	defer stop()

	var client *redis.Client
	if s.redis != "" {
		client = redis.NewClient(&redis.Options{Addr: s.redis})
		defer client.Close()
	}
	cached, err := s.openCached(ctx, src)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cached.Close()) }() // which closes the store too

	b := &blog{settings: s, db: database{sqldb.New(cached.DB)}, store: cached.Store(), crm: api, service: service, shell: src.shell}
	if err := b.addCaches(ctx, client); err != nil {
		return err
	}
	ready(b, url, src.name)
	return serve(ctx, listener, b.routes())
}

// serve gives running requests a moment to finish once ctx has ended.
func serve(ctx context.Context, listener net.Listener, h http.Handler) error {
	server := &http.Server{Handler: h, ReadTimeout: 30 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
