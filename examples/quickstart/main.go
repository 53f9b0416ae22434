// Quickstart runs an ordinary program on SQLite, without the cache and then with it, and prints what each round cost.
// Then it writes behind the cache's back.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	_ "modernc.org/sqlite"

	"github.com/gencache/gencache/sqlcache"
)

//go:embed schema.sql
var schema string

const (
	shops = 10
	views = 200 // of a dashboard, in each round
)

func main() {
	if err := run(context.Background(), os.Stdout, 5000); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, ordersPerShop int) error {
	dir, err := os.MkdirTemp("", "gencache-quickstart-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	dsn := dir + "/shops.db?_pragma=journal_mode(wal)&_pragma=busy_timeout(5000)"

	plain, err := sql.Open("sqlite", dsn)
	if err != nil {
		return err
	}
	defer plain.Close()
	if _, err := plain.ExecContext(ctx, schema, ordersPerShop); err != nil {
		return err
	}

	// These two calls are all that an application changes.
	cached, err := sqlcache.Open("sqlite", dsn, sqlcache.Options{})
	if err != nil {
		return err
	}
	defer cached.Close()
	if err := cached.Install(ctx); err != nil {
		return err
	}

	fmt.Fprintf(out, "Each round shows %d dashboards of %d shops.\n\n", views, shops)
	fmt.Fprintf(out, columns, "", "queries", "hits", "time", "the first dashboard")
	m := meter{out, cached}
	if err := m.round(ctx, "without the cache", plain); err != nil {
		return err
	}
	if err := m.round(ctx, "with it, cold", cached.DB); err != nil {
		return err
	}
	if err := m.round(ctx, "with it, warm", cached.DB); err != nil {
		return err
	}

	// This might as well be another process, or somebody in the sqlite3 shell.
	const edit = `INSERT INTO orders (shop_id, product, price) VALUES (1, 'cake', 9000)`
	fmt.Fprintf(out, "\nA connection without the cache runs: %s\n\n", edit)
	if _, err := plain.ExecContext(ctx, edit); err != nil {
		return err
	}
	return m.round(ctx, "straight after", cached.DB)
}

const columns = "%-17s %8v %5v %9v   %s\n"

// A meter prints what a round has cost.
type meter struct {
	out    io.Writer
	cached *sqlcache.DB
}

func (m meter) hits() uint64 { return m.cached.Store().Stats().Caches["sql"].Hits }

// round shows the shops' dashboards in turn. Its time includes the check for changes that precedes each hit.
func (m meter) round(ctx context.Context, name string, db *sql.DB) error {
	a := &app{db: db}
	hitsBefore := m.hits()
	began := time.Now()
	var first string
	for i := range views {
		dashboard, err := a.dashboard(ctx, i%shops+1)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if i == 0 {
			first = dashboard
		}
	}
	took := fmt.Sprintf("%.1f ms", time.Since(began).Seconds()*1000)
	fmt.Fprintf(m.out, columns, name, a.queries, m.hits()-hitsBefore, took, first)
	return nil
}
