package sqlcache_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/orms/sqlcpgx"
	"github.com/gencache/gencache/pgxcache"
	"github.com/gencache/gencache/sqlcache"
)

var _ sqlcpgx.DBTX = (*pgxcache.Pool)(nil)

// openPgx opens a native pool of one connection.
func (a *app) openPgx(o sqlcache.Options, configure ...func(*pgxpool.Config)) *pgxcache.Pool {
	config, err := pgxpool.ParseConfig(a.dsn)
	require.NoError(a.t, err)
	config.MaxConns = 1
	for _, f := range configure {
		f(config)
	}
	pool, err := pgxcache.NewWithConfig(a.t.Context(), config, a.options(o))
	require.NoError(a.t, err)
	a.t.Cleanup(pool.Close)
	return pool
}

// startPgx opens a native pool of one connection, and installs.
func (a *app) startPgx(o sqlcache.Options, configure ...func(*pgxpool.Config)) *pgxcache.Pool {
	pool := a.openPgx(o, configure...)
	require.NoError(a.t, pool.Install(a.t.Context()))
	return pool
}

func (a *app) readPgx(q sqlcpgx.DBTX, text string, args ...any) (value string, hit bool) {
	a.t.Helper()
	hit = traced(a.t.Context(), func(ctx context.Context) {
		rows, _ := q.Query(ctx, a.Rebind(text), args...)
		all, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(a.t, err, text)
		value = strings.Join(all, " ")
	})
	return value, hit
}

func (a *app) cachedPgx(want string, q sqlcpgx.DBTX, text string, args ...any) {
	a.t.Helper()
	eventually(a.t, "a hit on "+text, func() bool {
		got, hit := a.readPgx(q, text, args...)
		require.Equal(a.t, want, got, text)
		return hit
	})
}

func (a *app) execPgx(q sqlcpgx.DBTX, text string, args ...any) {
	a.t.Helper()
	_, err := q.Exec(a.t.Context(), a.Rebind(text), args...)
	require.NoError(a.t, err, text)
}

func TestPgxSeesAWriteFromOutsideAtOnce(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		pool := a.startPgx(sqlcache.Options{})
		for _, name := range []string{"anne", "annie"} {
			a.exec(a.DB, renameTo, name)
			a.cachedPgx(name, pool, nameOf, 1)
			a.cachedPgx(name, pool, `SELECT name FROM authors WHERE id = @id`, pgx.NamedArgs{"id": 1})
			a.cachedPgx("bob", pool, `SELECT name FROM authors WHERE id = @id`, pgx.NamedArgs{"id": 2})
			got, _ := a.readPgx(pool, `SELECT 'rewritten'`, replaceText(`SELECT name FROM authors WHERE id = 1`))
			require.Equal(t, name, got)
		}
	}, viaPgx, viaBouncer)
}

func TestPgxSeesEveryKindOfOwnWriteAtOnce(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	pool := a.startPgx(neverPolls)
	a.cachedPgx("c", pool, titlesOf, 2)
	a.execPgx(pool, `UPDATE posts SET title = 'exec' WHERE id = 20`)
	a.cachedPgx("exec", pool, titlesOf, 2)

	var batch pgx.Batch
	batch.Queue(`UPDATE posts SET title = 'batch' WHERE id = 20`)
	require.NoError(t, pool.SendBatch(t.Context(), &batch).Close())
	a.cachedPgx("batch", pool, titlesOf, 2)

	_, err := pool.CopyFrom(t.Context(), pgx.Identifier{"posts"}, []string{"id", "author_id", "title"},
		pgx.CopyFromRows([][]any{{21, 2, "copy"}}))
	require.NoError(t, err)
	a.cachedPgx("batch copy", pool, titlesOf, 2)

	require.NoError(t, pool.QueryRow(t.Context(), `DELETE FROM posts WHERE id = 20 RETURNING id`).Scan(new(int)))
	a.cachedPgx("copy", pool, titlesOf, 2)
}

// dumpPgx returns all that a program can learn from a query.
func dumpPgx(rows pgx.Rows, err error) string {
	defer rows.Close()
	var out strings.Builder
	fmt.Fprintln(&out, err, rows.Err())
	for rows.Next() {
		fmt.Fprintf(&out, "%v %#v\n", rows.FieldDescriptions(), rows.RawValues())
		values, err := rows.Values()
		fmt.Fprintln(&out, values, err)
		for _, raw := range rows.RawValues() {
			clear(raw)
		}
	}
	fmt.Fprintln(&out, rows.Err(), rows.CommandTag())
	return out.String()
}

func TestPgxHitsLookLikeItsOwnRows(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	a.createSamples()
	a.createDigits()
	o := sqlcache.Options{}
	o.Store.MaxBytes = 1 << 20
	pool := a.startPgx(o)
	const all = `SELECT * FROM samples WHERE id > $1 ORDER BY id`
	for _, args := range [][]any{{0}, {9}, {pgx.QueryExecModeSimpleProtocol, 0}, {pgx.QueryResultFormats{pgx.TextFormatCode}, 0}} {
		want := dumpPgx(pool.Pool.Query(t.Context(), all, args...))
		eventually(t, "a hit", func() bool {
			return traced(t.Context(), func(ctx context.Context) { require.Equal(t, want, dumpPgx(pool.Query(ctx, all, args...))) })
		})
	}
	for _, query := range []string{
		`SELECT FROM samples`, `SELECT missing FROM samples`, `SELECT 1 / (2 - id) FROM samples`, all, numbers(4) + ` ORDER BY n`,
	} {
		want := dumpPgx(pool.Pool.Query(t.Context(), query))
		for range 2 {
			require.Equal(t, want, dumpPgx(pool.Query(t.Context(), query)), query)
		}
	}
	for _, dest := range [][]any{{new(string)}, {new(int)}, {nil}, {new(string), new(string)}} {
		for _, id := range []int{1, 99} {
			want := pool.Pool.QueryRow(t.Context(), a.Rebind(nameOf), id).Scan(dest...)
			for range 2 {
				require.Equal(t, want, pool.QueryRow(t.Context(), a.Rebind(nameOf), id).Scan(dest...))
			}
		}
	}
	require.Zero(t, pool.Stat().AcquiredConns())
}

func TestAPgxHitTakesAConnectionOnlyIfConnectionsDiffer(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	o := a.createTenants()
	pool := a.startPgx(o, func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["search_path"] = "north, public" })
	const plan = `SELECT name FROM plans`
	a.cachedPgx("n", pool, plan)
	requireHitWithoutAConnection := func() {
		before := pool.Stat().AcquireCount()
		a.cachedPgx("n", pool, plan)
		require.Equal(t, before, pool.Stat().AcquireCount())
	}
	requireHitWithoutAConnection()
	a.execPgx(pool, `SET search_path = south`)
	a.cachedPgx("s", pool, plan)
	a.execPgx(pool, `RESET search_path`)
	a.cachedPgx("n", pool, plan)
	requireHitWithoutAConnection()
}

func TestASearchPathThatAPgxHookSetsIsInTheKey(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	pool := a.startPgx(a.createTenants(), func(c *pgxpool.Config) {
		c.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (bool, error) { return true, useTenant(ctx, conn) }
	})
	a.requireTenantsApart(func(ctx context.Context) (name string) {
		require.NoError(t, pool.QueryRow(ctx, `SELECT name FROM plans`).Scan(&name))
		return name
	})
}

func TestPgxHitsUseTheTypesAndStatementsOfAHook(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	a.Exec(t, `CREATE TYPE pair AS (a integer, b text)`, `CREATE TABLE pairs AS SELECT (1, 'x')::pair AS p`)
	pool := a.startPgx(sqlcache.Options{}, func(c *pgxpool.Config) {
		c.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			pair, err := conn.LoadType(ctx, "pair")
			if err == nil {
				conn.TypeMap().RegisterType(pair)
				_, err = conn.Prepare(ctx, "first", `SELECT p FROM pairs`)
			}
			return err
		}
	})
	type pair struct {
		A int
		B string
	}
	eventually(t, "a hit", func() bool {
		return traced(t.Context(), func(ctx context.Context) {
			var got pair
			require.NoError(t, pool.QueryRow(ctx, "first").Scan(&got))
			require.Equal(t, pair{1, "x"}, got)
		})
	})
}

func TestAPgxTransactionIsCachedUntilItWrites(t *testing.T) {
	t.Parallel()
	a := newApp(t, viaPgx)
	pool := a.startPgx(sqlcache.Options{})
	goesToTheDatabase := func(want string, tx pgx.Tx) {
		for range 2 {
			got, hit := a.readPgx(tx, nameOf, 1)
			require.Equal(t, want, got)
			require.False(t, hit)
		}
	}
	tx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	a.cachedPgx("ann", tx, nameOf, 1)
	nested, err := tx.Begin(t.Context())
	require.NoError(t, err)
	a.cachedPgx("ann", nested, nameOf, 1)
	a.execPgx(nested, renameTo, "undone")
	goesToTheDatabase("undone", tx)
	require.NoError(t, nested.Rollback(t.Context()))
	goesToTheDatabase("ann", tx)
	require.NoError(t, tx.Commit(t.Context()))
	require.ErrorIs(t, tx.QueryRow(t.Context(), a.Rebind(nameOf), 1).Scan(new(string)), pgx.ErrTxClosed)

	tx, err = pool.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	require.NoError(t, err)
	goesToTheDatabase("ann", tx)
	a.exec(a.DB, renameTo, "anne")
	goesToTheDatabase("ann", tx)
	require.NoError(t, tx.Rollback(t.Context()))
	a.cachedPgx("anne", pool, nameOf, 1)
}
