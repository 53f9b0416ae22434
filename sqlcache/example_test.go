package sqlcache_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

// The program imports its driver as it did before, here github.com/jackc/pgx/v5/stdlib.
func Example() {
	ctx := context.Background()
	db := must(sqlcache.Open("pgx", os.Getenv("DATABASE_URL"), sqlcache.Options{}))
	defer db.Close()
	// Run the migrations here.
	if err := db.Install(ctx); err != nil {
		fmt.Println("going on without the cache:", err)
	}

	// The second call is a hit, unless a post of author 7 has come or gone in between.
	for range 2 {
		var posts int
		err := db.QueryRow(`SELECT count(*) FROM posts WHERE author_id = $1`, 7).Scan(&posts)
		fmt.Println(posts, err)
	}
	fmt.Println(db.Store().Stats().Caches["sql"].Hits)
}

// With Poll a hit waits for no check, and may be that much older than another process's write.
func ExampleOptions() {
	db := must(sqlcache.Open("pgx", os.Getenv("DATABASE_URL"), sqlcache.Options{
		Store:  gencache.Config{MaxBytes: 256 << 20},
		Log:    sqllog.Options{Poll: 20 * time.Millisecond},
		Except: []string{"jobs"},
	}))
	defer db.Close()
}

// Under the middleware, one check serves all the queries of a reading request. A value that is built from queries
// depends on what they have read.
func ExampleDB_Store() {
	db := must(sqlcache.Open("pgx", os.Getenv("DATABASE_URL"), sqlcache.Options{}))
	defer db.Close()
	banners := must(gencache.New(db.Store(), "banners", gencache.Options[string]{}))

	home := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		banner, err := banners.Fetch(r.Context(), gencache.NewKey("home"), func(ctx context.Context) (string, error) {
			var posts int
			err := db.QueryRowContext(ctx, `SELECT count(*) FROM posts`).Scan(&posts)
			return fmt.Sprint(posts, " posts so far"), err
		})
		if err != nil {
			http.Error(w, "the database is away", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, banner)
	})
	http.Handle("/", cachehttp.Middleware(db.Store(), cachehttp.Options{})(home))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
