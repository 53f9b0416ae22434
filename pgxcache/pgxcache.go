// Package pgxcache tracks the queries of a pgx connection or pool, as [sqllog.Log.Open] does for database/sql. A value
// then depends on the tables that its loader read.
//
// Queries, batches and named prepared statements are tracked. What is sent through Conn.PgConn, such as COPY TO, is
// not: pgx shows it to no tracer.
package pgxcache

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/sqllog"
)

// NewTracer returns a tracer for [pgx.ConnConfig.Tracer]. The connections may lead to the log's database or to a
// replica of it. To keep another tracer, combine the two with pgx's multitracer.New.
func NewTracer(log *sqllog.Log) pgx.QueryTracer { return &tracer{log} }

type tracer struct{ log *sqllog.Log }

// pgx finds these by type assertion.
var (
	_ pgx.BatchTracer   = (*tracer)(nil)
	_ pgx.PrepareTracer = (*tracer)(nil)
)

// A connection is what is known of one pgx connection. It needs no lock, because pgx uses a connection from one
// goroutine at a time.
type connection struct {
	sessions  map[*sqllog.Log]*session.Session
	prepared  map[string]string // the text of each named statement
	preparing pgx.TracePrepareStartData
}

func connectionOf(conn *pgx.Conn) *connection {
	const key = "gencache"
	data := conn.PgConn().CustomData()
	c, ok := data[key].(*connection)
	if !ok {
		c = &connection{sessions: map[*sqllog.Log]*session.Session{}, prepared: map[string]string{}}
		data[key] = c
	}
	return c
}

func (t *tracer) session(conn *pgx.Conn) *session.Session {
	c := connectionOf(conn)
	if c.sessions[t.log] == nil {
		c.sessions[t.log] = session.New(logparts.Of(t.log).Tracker, func(ctx context.Context, query string) (string, error) {
			return ask(ctx, conn.PgConn(), query)
		})
	}
	return c.sessions[t.log]
}

// ask runs one of sqllog's own queries, below the level at which pgx traces.
func ask(ctx context.Context, conn *pgconn.PgConn, query string) (string, error) {
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return "", result.Err
	}
	if len(result.Rows) == 0 {
		return "", errors.New("pgxcache: the server returned no row")
	}
	return string(result.Rows[0][0]), nil
}

// text returns the SQL that pgx will run for a query, which may be rewritten by an argument, or be the name of a
// prepared statement.
func text(ctx context.Context, conn *pgx.Conn, query string, args []any) string {
	var rewriter pgx.QueryRewriter
options:
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0].(type) {
		case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
		case pgx.QueryRewriter:
			rewriter = option
		default:
			break options
		}
	}
	switch rewriter.(type) {
	case nil, pgx.NamedArgs, pgx.StrictNamedArgs: // these change only placeholders
	default:
		// pgx calls the rewriter again after this. If it fails, so does the query.
		query, _, _ = rewriter.RewriteQuery(ctx, conn, query, args)
	}
	if prepared, ok := connectionOf(conn).prepared[query]; ok {
		return prepared
	}
	return query
}

func inTransaction(conn *pgx.Conn) bool { return conn.PgConn().TxStatus() != 'I' }

func (t *tracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	t.session(conn).Track(ctx, text(ctx, conn, data.SQL, data.Args), inTransaction(conn))
	return ctx
}

// TraceBatchStart need not look for a BEGIN in the batch: any statement but a query keeps the value from being stored.
func (t *tracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	s := t.session(conn)
	inTx := inTransaction(conn)
	for _, queued := range data.Batch.QueuedQueries {
		s.Track(ctx, text(ctx, conn, queued.SQL, queued.Arguments), inTx)
	}
	return ctx
}

func (*tracer) TracePrepareStart(ctx context.Context, conn *pgx.Conn, data pgx.TracePrepareStartData) context.Context {
	connectionOf(conn).preparing = data
	return ctx
}

func (*tracer) TracePrepareEnd(_ context.Context, conn *pgx.Conn, data pgx.TracePrepareEndData) {
	c := connectionOf(conn)
	name, query := c.preparing.Name, c.preparing.SQL
	// pgx's statement cache prepares every query under a name that callers never use. Those would pile up here.
	if data.Err == nil && name != "" && name != query && !strings.HasPrefix(name, "stmtcache_") {
		c.prepared[name] = query
	}
}

func (*tracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*tracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*tracer) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}
