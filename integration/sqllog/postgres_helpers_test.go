package sqllog_test

import (
	"bytes"
	"context"
	"database/sql"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

func newPostgres(t *testing.T) *databases.Database {
	t.Parallel()
	return databases.New(t, pg)
}

// watchNamed returns options that name tables, and leave their keys to the default.
func watchNamed(names ...string) (o sqllog.Options) {
	for _, name := range names {
		o.Tables = append(o.Tables, sqllog.Table{Name: name})
	}
	return o
}

func installOnPostgres(t testing.TB, db *sql.DB, o sqllog.Options) *sqllog.Log {
	t.Helper()
	log, err := sqllog.New(db, sqllog.Postgres, o)
	require.NoError(t, err)
	require.NoError(t, log.Install(t.Context()))
	return log
}

func postgresValue(t testing.TB, db querier, query string, args ...any) string {
	t.Helper()
	value, err := scanAll(db.QueryContext(t.Context(), query, args...))
	require.NoError(t, err, query)
	return value
}

func postgresExec(t testing.TB, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

// postgresRecords commits statements in one transaction, and returns the records that its triggers wrote.
func postgresRecords(t *testing.T, d *databases.Database, statements ...string) []string {
	t.Helper()
	tx := begin(t, d.DB, statements...)
	lines := postgresValue(t, tx, `SELECT string_agg(record, chr(10) ORDER BY ctid) FROM gencache_public.gencache_changes
		WHERE xid = pg_current_xact_id()::text::bigint`)
	require.NoError(t, tx.Commit())
	return slices.Collect(strings.FieldsFuncSeq(lines, func(r rune) bool { return r == '\n' }))
}

// A postgresFreezer stops a pool as a paused process would be stopped. Once a connection has sent a certain text, it
// neither sends nor closes until the test ends.
type postgresFreezer struct {
	db     *sql.DB
	text   atomic.Pointer[string]
	frozen chan struct{}
	freeze func()
	thawed <-chan struct{}
}

func newPostgresFreezer(t *testing.T, d *databases.Database) *postgresFreezer {
	f := &postgresFreezer{frozen: make(chan struct{}), thawed: t.Context().Done()}
	f.freeze = sync.OnceFunc(func() { close(f.frozen) })
	config, err := pgx.ParseConfig(d.DSN)
	require.NoError(t, err)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // every statement is sent with its text
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &postgresFreezingConn{Conn: conn, freezer: f}, err
	}
	f.db = stdlib.OpenDB(*config)
	t.Cleanup(func() { _ = f.db.Close() })
	return f
}

// during returns when work has sent the text, and is frozen.
func (f *postgresFreezer) during(t *testing.T, text string, work func()) {
	f.text.Store(&text)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	t.Cleanup(func() { <-done })
	select {
	case <-f.frozen:
	case <-done:
		t.Fatalf("no statement had %q in it", text)
	}
}

type postgresFreezingConn struct {
	net.Conn
	freezer *postgresFreezer
}

func (c *postgresFreezingConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	if text := c.freezer.text.Load(); text != nil && bytes.Contains(b, []byte(*text)) {
		c.freezer.freeze()
		<-c.freezer.thawed
	}
	return n, err
}
