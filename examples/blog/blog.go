package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/examples/internal/crm"
	"github.com/gencache/gencache/rediscache"
	"github.com/gencache/gencache/sqlcache"
)

type blog struct {
	settings
	db        database
	store     *gencache.Store
	remote    gencache.Remote // nil without Redis
	fragments *fragments
	tours     *gencache.Cache[[]crm.Slot]
	crm       crm.Client
	service   *crm.Service // behind crm; only tests use it, to make it fail
	shell     string       // see source
}

// openCached opens the blog's pool. Its queries are cached, and a fragment that makes one depends on the rows and
// columns that it reads. Triggers report every write to those, whoever makes it.
func (s settings) openCached(ctx context.Context, src source) (*sqlcache.DB, error) {
	db, err := sqlcache.Open(src.driver, src.dsn, sqlcache.Options{
		Store:  gencache.Config{VerifyRate: s.verifyRate, RemoteTimeout: s.redisTimeout},
		Except: []string{"crm_bookings"}, // the booking service only pretends to have a database of its own
	})
	if err != nil {
		return nil, err
	}
	if err := db.Install(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// addCaches makes the caches of fragments and tours. Redis is optional, and only shares values. Touches reach other
// copies through the database.
func (b *blog) addCaches(ctx context.Context, client *redis.Client) (err error) {
	if client != nil {
		// With the database's id in the prefix, a new database never meets what was cached from an earlier one.
		var id string
		if err := b.db.QueryRowContext(ctx, `SELECT id FROM site`).Scan(&id); err != nil {
			return err
		}
		b.remote = rediscache.NewRemote(client, rediscache.Options{Prefix: "blog:" + id + ":"})
	}
	if b.fragments, err = newFragments(b.store, b.remote, b.db, b.wrongKey); err != nil {
		return err
	}
	b.tours, err = newTourCache(b.store, b.remote)
	return err
}

const webhookPath = "/webhook"

func (b *blog) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", b.handle(b.showSite))
	mux.Handle("GET /comments/{id}", b.handle(b.showComment))
	mux.Handle("POST /comments/{id}", b.handle(b.editComment))
	mux.Handle("GET /authors", b.handle(b.showAuthors))
	mux.Handle("POST /authors", b.handle(b.renameAuthor))
	mux.Handle("GET /tours/{building}", b.handle(b.showTours))
	mux.Handle("POST /tours/{building}", b.handle(b.bookTour))
	mux.Handle("POST /settings", b.handle(b.changeSetting))
	mux.Handle("GET /", b.handle(func(http.ResponseWriter, *http.Request) error { return errNoSuchPage }))
	mux.HandleFunc("POST "+webhookPath, b.receiveWebhook)
	mux.Handle("GET /debug/cache", cachehttp.Debug(b.store)) // a real application puts this behind its login
	for _, asset := range []string{"style.css", "page.js", "toolbar.css", "toolbar.js"} {
		mux.HandleFunc("GET /"+asset, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/"+asset) })
	}
	// With the middleware, one check of the database serves all the hits of a reading request.
	consistent := cachehttp.Middleware(b.store, cachehttp.Options{ServerTiming: true})
	return http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(consistent(mux)), 64<<10)
}
