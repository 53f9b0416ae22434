package sqlcache_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/orms/sqlcpgx"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

// A workload is one query. arg gives the argument of the i-th call.
type workload struct {
	name, query string
	arg         func(i int) int
}

var workloads = []workload{
	{"aggregate", `SELECT sum(views), count(DISTINCT title) FROM posts WHERE author_id = $1`, func(int) int { return 1 }},
	{"row", `SELECT views, title FROM posts WHERE id = $1`, func(int) int { return 10 }},
	{"never repeats", `SELECT views, title FROM posts WHERE id = 10 AND views < $1`, func(i int) int { return i + 1 }},
}

var polling = sqlcache.Options{Log: sqllog.Options{Poll: 20 * time.Millisecond}}

func newBenchApp(b *testing.B) *app {
	a := newApp(b, viaPgx)
	a.Exec(b, `INSERT INTO posts SELECT n, 1, 'post ' || n, n FROM generate_series(100, 5097) n`, `VACUUM ANALYZE posts`)
	return a
}

// A queryRow runs a query that gives one row of two columns.
type queryRow func(query string, arg int) error

// compare times a workload with the cache, and reports that as a share of the time without. The two take turns, in
// short stretches, so that a change in the machine's load falls on both.
func compare(b *testing.B, w workload, plain, cached queryRow) {
	const stretch = 200
	var calls, plainCalls int
	var plainTime time.Duration
	call := func(f queryRow) {
		calls++
		if err := f(w.query, w.arg(calls)); err != nil {
			b.Fatal(err)
		}
	}
	for range 500 {
		call(cached)
	}
	b.ReportAllocs()
	nextTurn := time.Now()
	for i := 0; b.Loop(); i++ {
		if i%stretch == 0 && time.Now().After(nextTurn) {
			b.StopTimer()
			start := time.Now()
			for ; time.Since(start) < 20*time.Millisecond; plainCalls++ {
				call(plain)
			}
			plainTime += time.Since(start)
			nextTurn = time.Now().Add(20 * time.Millisecond)
			b.StartTimer()
		}
		call(cached)
	}
	plainNanos := float64(plainTime) / float64(plainCalls)
	b.ReportMetric(plainNanos, "uncached-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/plainNanos, "of-uncached")
}

func BenchmarkQuery(b *testing.B) {
	a := newBenchApp(b)
	on := func(db *sql.DB) queryRow {
		return func(query string, arg int) error {
			var number int64
			var text string
			return db.QueryRow(query, arg).Scan(&number, &text)
		}
	}
	for _, w := range workloads {
		for name, o := range map[string]sqlcache.Options{"default": {}, "Poll": polling} {
			b.Run(w.name+"/"+name, func(b *testing.B) {
				db := a.start(o)
				defer db.Close()
				compare(b, w, on(a.DB), on(db.DB))
			})
		}
	}
}

func BenchmarkPgxQuery(b *testing.B) {
	a := newBenchApp(b)
	plain, err := pgxpool.New(b.Context(), a.dsn)
	require.NoError(b, err)
	defer plain.Close()
	on := func(db sqlcpgx.DBTX) queryRow {
		return func(query string, arg int) error {
			return db.QueryRow(context.Background(), query, arg).Scan(new(int64), new(any))
		}
	}
	for _, w := range workloads {
		for name, o := range map[string]sqlcache.Options{"default": {}, "Poll": polling} {
			b.Run(w.name+"/"+name, func(b *testing.B) {
				pool := a.startPgx(o)
				defer pool.Close()
				compare(b, w, on(plain), on(pool))
			})
		}
	}
}

// BenchmarkScanOfAMillionRows reports the most that the live heap grows by during the scan.
func BenchmarkScanOfAMillionRows(b *testing.B) {
	a := newApp(b, viaPgx)
	a.createDigits()
	for name, db := range map[string]*sql.DB{"uncached": a.DB, "sqlcache": a.start(sqlcache.Options{}).DB} {
		b.Run(name, func(b *testing.B) {
			before := liveHeap()
			peak := before
			for b.Loop() {
				rows, err := db.Query(numbers(6))
				require.NoError(b, err)
				for i := 0; rows.Next(); i++ {
					if i%250_000 == 0 {
						peak = max(peak, liveHeap())
					}
				}
				require.NoError(b, rows.Err())
			}
			b.ReportMetric(float64(peak-before)/(1<<20), "peak-MiB")
		})
	}
}
