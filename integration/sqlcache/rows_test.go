package sqlcache_test

import (
	"context"
	"database/sql"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/sqlcache"
)

// dump returns all that a program can learn from a query.
func dump(rows *sql.Rows, err error) string {
	if err != nil {
		return fmt.Sprintf("query: %T %v", err, err)
	}
	defer rows.Close()
	var out strings.Builder
	types, err := rows.ColumnTypes()
	fmt.Fprintln(&out, err)
	for _, c := range types {
		fmt.Fprintln(&out, c.Name(), c.DatabaseTypeName(), c.ScanType(),
			fmt.Sprint(c.Length()), fmt.Sprint(c.Nullable()), fmt.Sprint(c.DecimalSize()))
	}
	for rows.Next() {
		values := make([]any, len(types))
		pointers := make([]any, len(types))
		for i := range values {
			pointers[i] = &values[i]
		}
		err := rows.Scan(pointers...)
		for _, v := range values {
			fmt.Fprintf(&out, "%T(%#[1]v) ", v)
		}
		fmt.Fprintln(&out, err)
	}
	fmt.Fprintf(&out, "end: %T %[1]v", rows.Err())
	return out.String()
}

func (a *app) createSamples() {
	switch {
	case a.IsPostgres():
		a.Exec(a.t, `CREATE TABLE samples (id integer PRIMARY KEY, small smallint, price numeric(8,2), ratio real, yes boolean,
				words varchar(20), data bytea, at timestamptz, day date, doc jsonb, list integer[], token uuid, span interval)`,
			`INSERT INTO samples VALUES (1, 2, 1.50, 0.1, true, 'é', '\x00ff', '2020-06-01 12:00:00.5+02', '2020-01-02', '{"a": 1}',
				'{1,NULL}', '00000000-0000-0000-0000-000000000001', '1 day')`)
	case a.IsMySQL():
		a.Exec(a.t, `CREATE TABLE samples (id integer PRIMARY KEY, big bigint unsigned, price decimal(8,2), ratio float, yes boolean,
				words varchar(20), data blob, at datetime(6), day date, doc json, bits bit(3))`,
			`INSERT INTO samples VALUES (1, 18446744073709551615, 1.50, 0.1, true, 'é', x'00ff', '2020-06-01 12:00:00.5',
				'2020-01-02', '{"a": 1}', 5)`)
	default:
		a.Exec(a.t, `CREATE TABLE samples (id integer PRIMARY KEY, ratio real, yes boolean, words text, data blob, at datetime, odd)`,
			`INSERT INTO samples VALUES (1, 0.1, 1, 'é', x'00ff', '2020-06-01 12:00:00.5+02:00', NULL)`)
	}
	empty := "x''"
	if a.IsPostgres() {
		empty = "''"
	}
	a.Exec(a.t, `INSERT INTO samples (id, words, data) VALUES (2, '', `+empty+`), (3, NULL, NULL)`)
}

func TestAHitLooksLikeTheDriversOwnRows(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.createSamples()
		db, plain := a.start(sqlcache.Options{}), a.plain()
		for query, args := range map[string][]any{
			`SELECT * FROM samples ORDER BY id`:                 nil,
			`SELECT * FROM samples WHERE id > ? ORDER BY id;`:   {0},
			`SELECT * FROM samples WHERE id = ?`:                {99},
			`SELECT count(*), max(words), NULL FROM samples`:    nil,
			`SELECT id, id FROM samples WHERE id = 1 -- a note`: nil,
		} {
			query = a.Rebind(query)
			want := dump(plain.Query(query, args...))
			require.Contains(t, want, "end: <nil>")
			eventually(t, "a hit on "+query, func() bool {
				return traced(t.Context(), func(ctx context.Context) {
					require.Equal(t, want, dump(db.QueryContext(ctx, query, args...)), query)
				})
			})

			// MySQL's prepared statements have a protocol of their own, and give other types.
			plainStmt, err := plain.Prepare(query)
			require.NoError(t, err)
			stmt, err := db.Prepare(query)
			require.NoError(t, err)
			for range 2 {
				require.Equal(t, dump(plainStmt.Query(args...)), dump(stmt.Query(args...)), query)
			}
			require.NoError(t, plainStmt.Close())
			require.NoError(t, stmt.Close())
		}
	})
}

func TestACallerMayOverwriteWhatItIsGiven(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.createSamples()
		db := a.start(sqlcache.Options{})
		const query = `SELECT data FROM samples WHERE id = 1`
		for range 3 {
			rows, err := db.Query(query)
			require.NoError(t, err)
			names, err := rows.Columns()
			require.NoError(t, err)
			require.Equal(t, []string{"data"}, names)
			names[0] = "changed"
			var raw sql.RawBytes
			require.True(t, rows.Next())
			require.NoError(t, rows.Scan(&raw))
			require.Equal(t, sql.RawBytes{0, 255}, raw)
			clear(raw)
			require.NoError(t, rows.Err())
			require.NoError(t, rows.Close())
		}
		a.cached("\x00\xff", db, query)
	}, viaPq, viaMariaDB, viaMattn)
}

func TestErrorsAreTheDriversOwn(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db, plain := a.start(sqlcache.Options{}), a.plain()
		a.cached("ann", db, nameOf, 1)
		// This one fails at its second row.
		late := `SELECT abs(-9223372036854775806 - id) FROM authors ORDER BY id`
		for _, c := range []struct {
			query string
			args  []any
		}{
			{`SELEC 1`, nil},
			{`SELECT 'unclosed`, nil},
			{`SELECT missing FROM authors`, nil},
			{`SELECT * FROM missing`, nil},
			{nameOf, nil},
			{nameOf, []any{make(chan int)}},
			{nameOf, []any{sql.Named("n", struct{ A int }{})}},
			{late, nil},
			{`INSERT INTO authors VALUES (1, 'twice')`, nil},
		} {
			query := a.Rebind(c.query)
			want := dump(plain.Query(query, c.args...))
			require.NotContains(t, want, "end: <nil>", query)
			for range 2 {
				require.Equal(t, want, dump(db.Query(query, c.args...)), query)
				first := func(db *sql.DB) string { return fmt.Sprint(db.QueryRow(query, c.args...).Scan(new(any))) }
				require.Equal(t, first(plain), first(db.DB), query)
				_, wantErr := plain.Exec(query, c.args...)
				_, err := db.Exec(query, c.args...)
				require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err), query)
			}
		}
	})
}

func TestArgumentsThatADriverTellsApartHaveTheirOwnResults(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db, plain := a.start(sqlcache.Options{}), a.plain()
		noon := time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC)
		query, args := `SELECT quote(?) FROM authors WHERE id = 1`, []any{1, 1.0, "1", []byte("1"), nil, []byte{}, ""}
		if a.IsPostgres() {
			query, args = `SELECT ?::timestamp::text FROM authors WHERE id = 1`, nil
		}
		for _, arg := range append(args, noon, noon.In(time.FixedZone("east", 3600))) {
			want, _ := a.read(plain, query, arg)
			a.cached(want, db, query, arg)
		}
	}, viaPgx, viaPq, viaModernc, viaMattn)
}

func TestTheOrderOfAnInListDoesNotCount(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		const query = `SELECT title FROM posts WHERE id IN (?, ?) AND author_id = ? ORDER BY id`
		a.cached("a b", db, query, 10, 11, 1)
		a.hits("a b", db, query, 11, 10, 1)
		a.cached("", db, query, 1, 10, 11)
		if a.IsPostgres() {
			const twice = `SELECT title FROM posts WHERE id IN ($1, $2) AND id <> $1`
			a.cached("b", db, twice, 10, 11)
			a.cached("a", db, twice, 11, 10)
		}
	}, viaPgx, viaMariaDB, viaModernc)
}

func TestMySQLsQuestionsAboutTheLastQueryAreAnsweredAfterAHit(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		db := a.start(sqlcache.Options{})
		db.SetMaxOpenConns(1)
		a.cached("a b", db, titlesOf, 1)
		a.cached("ann", db, nameOf, 1)
		a.hits("a b", db, titlesOf, 1)
		got, _ := a.read(db, `SELECT FOUND_ROWS()`)
		require.Equal(t, "2", got)
	}, viaMariaDB, viaMySQL)
}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// It is not parallel, because it measures the heap.
func TestALargeResultStreamsInConstantMemory(t *testing.T) {
	a := newApp(t, viaPgx)
	a.createDigits()
	db := a.start(sqlcache.Options{})
	a.cached("ann", db, nameOf, 1)

	query := `SELECT n, repeat('x', 500) FROM (` + numbers(5) + `) s`
	before := liveHeap()
	rows, err := db.Query(query)
	require.NoError(t, err)
	defer rows.Close()
	var count, sum int
	for rows.Next() {
		var n int
		var text sql.RawBytes
		require.NoError(t, rows.Scan(&n, &text))
		sum += n
		if count++; count%25_000 == 1 {
			require.Less(t, liveHeap(), before+8<<20, "the result has 50 MB")
		}
	}
	require.NoError(t, rows.Err())
	require.Equal(t, 100_000, count)
	require.Equal(t, 99_999*100_000/2, sum)

	// On a busy machine the first call may run out of time before it runs out of room. The second has no time limit,
	// because the first read all rows.
	again, err := db.Query(query)
	require.NoError(t, err)
	require.NoError(t, again.Err())
	require.NoError(t, again.Close())
	var reasons []string
	for _, cost := range shapeOf(t, db.Store(), "repeat").Costs {
		reasons = append(reasons, cost.Why)
	}
	require.Contains(t, reasons, "Its result is too large to keep.")
}

func TestRowsThatAreClosedEarlyLeaveNoPartOfAResult(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.createDigits()
		o := sqlcache.Options{}
		o.Store.MaxBytes = 1 << 20
		db := a.start(o)
		db.SetMaxOpenConns(1)
		var first string
		require.NoError(t, db.QueryRow(a.Rebind(titlesOf), 1).Scan(&first))
		require.Equal(t, "a", first)
		a.cached("a b", db, titlesOf, 1)

		large := numbers(4) + ` ORDER BY n`
		require.NoError(t, db.QueryRow(large).Scan(&first))
		require.Equal(t, "0", first)
		want, _ := a.read(a.DB, large)
		got, hit := a.read(db, large)
		require.Equal(t, want, got)
		require.False(t, hit)
	})
}

func TestResultsCountAgainstMaxBytes(t *testing.T) {
	a := newApp(t, viaModernc)
	o := sqlcache.Options{}
	o.Store.MaxBytes = 1 << 20
	db := a.start(o)
	const query = `SELECT length(name) || hex(zeroblob(10000)) FROM authors WHERE id = 1 AND ? >= 0`
	a.cached("3"+strings.Repeat("0", 20_000), db, query, 0)
	require.Greater(t, db.Store().Stats().Bytes, int64(20_000))
	for i := range 100 {
		a.read(db, query, i)
	}
	require.LessOrEqual(t, db.Store().Stats().Bytes, o.Store.MaxBytes)
}

func TestACostlyResultReachesAnotherProcessUnchanged(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.createSamples()
		a.createDigits()
		o := sqlcache.Options{Remote: cachetest.NewRemote()}
		first, second := a.start(o), a.start(o)
		costly := `SELECT samples.*, (SELECT count(*) FROM (` + numbers(5) + `) s WHERE n > 5) FROM samples ORDER BY id`
		want := dump(a.plain().Query(costly))
		a.cached("ann", second, nameOf, 1)
		eventually(t, "a remote hit", func() bool {
			require.NoError(t, first.Store().Sync(t.Context()))
			require.Equal(t, want, dump(first.Query(costly)))
			return traced(t.Context(), func(ctx context.Context) { require.Equal(t, want, dump(second.QueryContext(ctx, costly))) })
		})
		require.EqualValues(t, 1, second.Store().Stats().Caches["sql"].RemoteHits)

		a.Exec(t, `UPDATE samples SET words = 'new' WHERE id = 1`)
		require.Equal(t, dump(a.plain().Query(costly)), dump(second.Query(costly)))
	}, viaPgx, viaPq, viaMySQL, viaModernc, viaMattn)
}

// A distantRemote takes far longer than a simple query.
type distantRemote struct{ *cachetest.Remote }

func (r distantRemote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	time.Sleep(500 * time.Millisecond)
	return r.Remote.GetMulti(ctx, keys)
}

func TestAResultThatIsCheaperThanTheRemoteStaysOutOfIt(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaModernc)
	remote := cachetest.NewRemote()
	db := a.start(sqlcache.Options{Remote: distantRemote{remote}})
	a.cached("ann", db, nameOf, 1)
	require.Empty(t, remote.Values())

	ctx := gencache.WithTrace(t.Context(), func(e gencache.Event) { assert.NotEqual(t, gencache.EventRemoteRead, e.Kind) })
	require.NoError(t, db.QueryRowContext(ctx, nameOf, 2).Scan(new(string)))
}
