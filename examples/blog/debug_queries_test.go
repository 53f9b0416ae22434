package main

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/sqlcache"
)

const shopSchema = `
CREATE TABLE products (id integer PRIMARY KEY, category_id integer, name text, price integer, views integer);
CREATE INDEX ON products (category_id);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id integer, product_id integer, total integer, placed_at timestamptz);
CREATE TABLE offers (id integer PRIMARY KEY, title text, ends_at timestamptz);
CREATE TABLE customers (id integer PRIMARY KEY, name text, token text UNIQUE);
INSERT INTO products SELECT n, n % 4, 'product ' || n, n % 90, 0 FROM generate_series(1, 4000) n;
INSERT INTO orders (customer_id, product_id, total, placed_at)
	SELECT n % 500, n % 4000, n % 200, now() - n * interval '1 minute' FROM generate_series(1, 150000) n;
CREATE INDEX ON orders (placed_at);
INSERT INTO offers SELECT n, 'offer ' || n, now() + n * interval '1 day' FROM generate_series(1, 20) n;
INSERT INTO customers SELECT n, 'customer ' || n, 'secret-' || n FROM generate_series(0, 499) n;
ANALYZE`

// A shop is an application on sqlcache. Some of its queries cache well, and each of the others has a common fault.
type shop struct {
	t      *testing.T
	db     *sqlcache.DB
	prices *gencache.Cache[int]
}

func openShop(t *testing.T) *shop {
	config := gencache.Config{RemoteTimeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)}
	db, err := sqlcache.Open("pgx", newPostgres(t), sqlcache.Options{Store: config})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	s := &shop{t: t, db: db}
	s.exec(shopSchema)
	require.NoError(t, db.Install(t.Context()))
	s.prices, err = gencache.New(db.Store(), "price lists", gencache.Options[int]{})
	require.NoError(t, err)
	return s
}

func (s *shop) exec(text string, args ...any) {
	_, err := s.db.Exec(text, args...)
	require.NoError(s.t, err)
}

// query returns the number of rows.
func (s *shop) query(ctx context.Context, text string, args ...any) (n int) {
	rows, err := s.db.QueryContext(ctx, text, args...)
	require.NoError(s.t, err)
	defer rows.Close()
	for rows.Next() {
		n++
	}
	require.NoError(s.t, rows.Err())
	return n
}

// visit makes the reads of one request, and then its writes.
func (s *shop) visit(i int) {
	page := cachehttp.Middleware(s.db.Store(), cachehttp.Options{})(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		s.query(ctx, `SELECT id, name FROM customers WHERE token = 'secret-7' /* secret */`)
		s.query(ctx, `SELECT name, price FROM products WHERE category_id = $1 ORDER BY price, name LIMIT 20`, i%2)
		s.query(ctx, `SELECT category_id, count(*), min(price) FROM products GROUP BY 1`)
		s.query(ctx, `SELECT count(*), sum(total) FROM orders WHERE customer_id = $1`, i%3)
		s.query(ctx, `SELECT * FROM products WHERE id = $1`, 1+i%2)
		s.query(ctx, `SELECT title FROM offers WHERE ends_at > now() AND title <> $tag$secret$tag$`)
		s.query(ctx, `SELECT count(*) FROM orders WHERE placed_at > $1`, time.Now().Add(-24*time.Hour))
		_, err := s.prices.Fetch(ctx, gencache.NewKey("all"), func(ctx context.Context) (int, error) {
			return s.query(ctx, `SELECT name, price FROM products WHERE category_id = $1`, 3), nil
		})
		require.NoError(s.t, err)
	}))
	page.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))

	s.exec(`UPDATE products SET views = views + 1 WHERE id = $1`, 1+i%2)
	s.exec(`INSERT INTO orders (customer_id, product_id, total, placed_at) VALUES ($1, 1, 10, now())`, 100+i%400)
	if i%20 == 19 {
		s.exec(`UPDATE products SET price = price + 1 WHERE id = 3`)
	}
}

func TestTheDebugPageShowsWhichQueryToMendAndHow(t *testing.T) {
	b := startBrowser(t)
	s := openShop(t)
	server := httptest.NewServer(cachehttp.Debug(s.db.Store()))
	defer server.Close()
	visits, pause := 40, time.Duration(0)
	if *screenshots != "" { // long enough to fill the plots
		visits, pause = 240, 220*time.Millisecond
	}
	for i := range visits {
		s.visit(i)
		time.Sleep(pause)
	}

	paused := server.URL + "/?view=paused"
	for name, size := range map[string][2]int64{"queries-phone": {390, 1500}, "queries-desktop": {1200, 1600}, "debug": {1200, 1060}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]), chromedp.Navigate(paused))
		assert.True(t, b.check(`document.documentElement.scrollWidth <= innerWidth`), "%s scrolls sideways", name)
		b.screenshot(name)
	}
	first := b.text("#mend .query")
	assert.Contains(t, first, "Mend this first")
	assert.Contains(t, first, "SELECT count(*), sum(total) FROM orders WHERE customer_id = ?")
	assert.Contains(t, first, "Inserts or deletes in orders outdate it, whichever row")
	assert.Contains(t, first, "Create an index on orders (customer_id), and call Install")
	for _, sentence := range []string{"Updates of products.views outdate it", "it reads the clock", "A timestamp is among its arguments"} {
		assert.Contains(t, b.text("main"), sentence)
	}
	assert.Contains(t, b.text(".cache"), "Updates of products.price outdate it")
	assert.Regexp(t, `Checks\s+[1-9]`, b.text("#checks"))
	assert.NotContains(t, b.eval("html", ".outerHTML"), "secret")
	assert.Contains(t, b.text("#scopes"), "sql:products/id=?")

	// SQL stays text, and a long query fits a small phone.
	s.query(t.Context(), `SELECT id AS "<img src=x>wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww" FROM offers`)
	b.do(chromedp.EmulateViewport(320, 600), chromedp.Navigate(paused))
	assert.Contains(t, b.text("#queries"), "<img src=x>")
	assert.True(t, b.check(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector("img")`))
}
