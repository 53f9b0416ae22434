package sqlcache_test

import (
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/integration/orms/sqlcpgx"
	"github.com/gencache/gencache/sqlcache"
)

// often is enough calls for a cause to get advice.
const often = 12

// viaPgxcache stands for a native pgx pool, which is no driver of database/sql's.
var viaPgxcache = client{"pgxcache", databases.Postgres}

// everyFront has every database, and both ways to reach PostgreSQL.
var everyFront = []client{viaPgx, viaPgxcache, viaMariaDB, viaMySQL, viaModernc}

// A queryFunc runs a query, and reads all its rows.
type queryFunc func(ctx context.Context, text string, args ...any) error

// A view is a pool of sqlcache or pgxcache, with its statistics and its debug page.
type view struct {
	*app
	store   *gencache.Store
	debug   http.Handler
	install func(context.Context) error
	query   queryFunc
	// transaction begins one, which lasts until rollback is called.
	transaction func() (query queryFunc, rollback func() error)
}

// openView opens a pool that has not installed.
func (a *app) openView(o sqlcache.Options) *view {
	v := &view{app: a}
	if a.driver == viaPgxcache.driver {
		pool := a.openPgx(o)
		v.store = pool.Store()
		v.install = pool.Install
		v.query = pgxQueries(pool)
		v.transaction = func() (queryFunc, func() error) {
			tx, err := pool.Begin(a.t.Context())
			require.NoError(a.t, err)
			rollback := func() error { return tx.Rollback(context.Background()) }
			a.t.Cleanup(func() { _ = rollback() })
			return pgxQueries(tx), rollback
		}
	} else {
		db := a.open(o)
		v.store = db.Store()
		v.install = db.Install
		v.query = sqlQueries(db)
		v.transaction = func() (queryFunc, func() error) {
			tx := a.begin(db.DB, 0)
			return sqlQueries(tx), tx.Rollback
		}
	}
	v.debug = cachehttp.Debug(v.store)
	return v
}

// startView opens a pool, and returns when it caches.
func (a *app) startView(o sqlcache.Options) *view {
	v := a.openView(o)
	v.installAndWait()
	return v
}

func (v *view) installAndWait() {
	require.NoError(v.t, v.install(v.t.Context()))
	v.awaitHit(nameOf, 1)
}

func sqlQueries(q querier) queryFunc {
	return func(ctx context.Context, text string, args ...any) error {
		_, err := firstColumn(q.QueryContext(ctx, text, args...))
		return err
	}
}

func pgxQueries(q sqlcpgx.DBTX) queryFunc {
	return func(ctx context.Context, text string, args ...any) error {
		rows, _ := q.Query(ctx, text, args...) // the rows have the error too
		for rows.Next() {
			continue
		}
		return rows.Err()
	}
}

// call runs a query, and reports whether the cache has answered it.
func (v *view) call(text string, args ...any) (hit bool) {
	v.t.Helper()
	return traced(v.t.Context(), func(ctx context.Context) { require.NoError(v.t, v.query(ctx, v.Rebind(text), args...), text) })
}

func (v *view) awaitHit(text string, args ...any) {
	v.t.Helper()
	eventually(v.t, "a hit on "+text, func() bool { return v.call(text, args...) })
}

func (v *view) repeat(text string, args ...any) {
	v.t.Helper()
	for range often {
		v.call(text, args...)
	}
}

// load runs a query in the loader of a new cache, often.
func (v *view) load(cache, text string, args ...any) error {
	c, err := gencache.New(v.store, cache, gencache.Options[bool]{})
	for i := 0; i < often && err == nil; i++ {
		_, err = c.Fetch(v.t.Context(), gencache.NewKey(i), func(ctx context.Context) (bool, error) {
			return true, v.query(ctx, v.Rebind(text), args...)
		})
	}
	return err
}

func (v *view) shape(part string) gencache.QueryStats {
	v.t.Helper()
	return shapeOf(v.t, v.store, part)
}

// cost returns the cost of a shape whose reason contains why.
func (v *view) cost(shape, why string) gencache.QueryCost {
	v.t.Helper()
	costs := v.shape(shape).Costs
	i := slices.IndexFunc(costs, func(c gencache.QueryCost) bool { return strings.Contains(c.Why, why) })
	require.GreaterOrEqual(v.t, i, 0, "%q is not among %+v", why, costs)
	return costs[i]
}

var tags = regexp.MustCompile(`<[^>]*>`)

// page returns the text of the debug page, with its code between backticks.
func (v *view) page() string {
	response := httptest.NewRecorder()
	v.debug.ServeHTTP(response, httptest.NewRequestWithContext(v.t.Context(), http.MethodGet, "/?view=paused", nil))
	require.Equal(v.t, http.StatusOK, response.Code)
	body := strings.NewReplacer("<code>", "`", "</code>", "`").Replace(response.Body.String())
	return html.UnescapeString(tags.ReplaceAllString(body, ""))
}
