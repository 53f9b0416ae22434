package pgxcache

import (
	"context"
	"database/sql/driver"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/sqllog"
)

// NewTracer returns a tracer for [pgx.ConnConfig.Tracer]. It makes a value depend on what its loader reads, and makes the
// process see the connection's writes at once. The connections may lead to the log's database or to a replica of it. To
// keep another tracer, combine the two with pgx's multitracer.New.
func NewTracer(log *sqllog.Log) pgx.QueryTracer {
	return &tracer{sessions: session.NewPool(logparts.Of(log).Tracker, session.Options{})}
}

type tracer struct {
	sessions *session.Pool
	noHooks  bool // the user vouches that the pool's hooks change no setting
}

// pgx finds these by type assertion.
var (
	_ pgx.BatchTracer       = (*tracer)(nil)
	_ pgx.CopyFromTracer    = (*tracer)(nil)
	_ pgx.PrepareTracer     = (*tracer)(nil)
	_ pgxpool.AcquireTracer = (*tracer)(nil)
	_ pgxpool.ReleaseTracer = (*tracer)(nil)
)

// A connection is what is known of one pgx connection. It needs no lock, because pgx uses a connection from one
// goroutine at a time.
type connection struct {
	sessions  map[*tracer]*session.Session
	prepared  map[string]string // the text of each named statement
	preparing pgx.TracePrepareStartData

	pool       *pgxpool.Pool // that it belongs to, once that is known
	reuseHooks bool          // the pool runs hooks between its uses
}

func connectionOf(conn *pgx.Conn) *connection {
	const key = "gencache"
	data := conn.PgConn().CustomData()
	c, ok := data[key].(*connection)
	if !ok {
		c = &connection{sessions: map[*tracer]*session.Session{}, prepared: map[string]string{}}
		data[key] = c
	}
	return c
}

// session returns the session of a connection, after it has given it the server's word on the transaction.
func (t *tracer) session(conn *pgx.Conn) *session.Session {
	c, pgConn := connectionOf(conn), conn.PgConn()
	s := c.sessions[t]
	if s == nil {
		s = t.sessions.NewSession(func(ctx context.Context, query string) (string, error) { return ask(ctx, pgConn, query) })
		c.sessions[t] = s
		go func() { // pgx tells no tracer when a connection is closed
			<-pgConn.CleanupDone()
			s.Close()
		}()
	}
	status := pgConn.TxStatus()
	s.SetInTransaction(status != 'I' && !pgConn.IsClosed())
	if status == 'E' {
		s.Fail()
	}
	return s
}

// ask runs one of the session's own queries, below the level at which pgx traces.
func ask(ctx context.Context, conn *pgconn.PgConn, query string) (string, error) {
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return "", result.Err
	}
	return string(result.Rows[0][0]), nil
}

// A call is a statement as the server gets it.
type call struct {
	text    string
	args    []driver.NamedValue
	options []any // those that choose the protocol and the formats
	// rewriter has yet to be applied. It is nil for pgx's named arguments, which have been.
	rewriter pgx.QueryRewriter
}

// newCall takes pgx's options from the front of args.
func newCall(ctx context.Context, text string, args []any) call {
	c := call{text: text}
options:
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0].(type) {
		case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
			c.options = append(c.options, option)
		case pgx.QueryRewriter:
			c.rewriter = option
		default:
			break options
		}
	}
	c.setArgs(args)
	switch c.rewriter.(type) {
	case pgx.NamedArgs, pgx.StrictNamedArgs: // these have no use for a connection
		c.rewrite(ctx, nil)
	}
	return c
}

func (c *call) setArgs(args []any) {
	c.args = make([]driver.NamedValue, len(args))
	for i, arg := range args {
		c.args[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
}

// rewrite applies the rewriter. pgx calls it again afterwards. If it fails, so does the query.
func (c *call) rewrite(ctx context.Context, conn *pgx.Conn) {
	args := make([]any, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Value
	}
	if text, args, err := c.rewriter.RewriteQuery(ctx, conn, c.text, args); err == nil {
		c.text = text
		c.setArgs(args)
		c.rewriter = nil
	}
}

// resolveName replaces the name of a prepared statement by its text.
func (c *call) resolveName(conn *pgx.Conn) {
	if text, ok := connectionOf(conn).prepared[c.text]; ok {
		c.text = text
	}
}

// track tells the running loaders of a statement, and returns what it does.
func (t *tracer) track(ctx context.Context, conn *pgx.Conn, s *session.Session, text string, args []any) *session.Statement {
	c := newCall(ctx, text, args)
	if c.rewriter != nil {
		c.rewrite(ctx, conn)
	}
	c.resolveName(conn)
	st := t.sessions.Statement(c.text)
	// The pool runs its hooks with the context of the query that needs the connection. Their statements are not the
	// loader's.
	if ctx.Value(inHookKey{}) == nil {
		s.Track(ctx, st, c.args)
	}
	return st
}

type inHookKey struct{}

// runningKey is the key under which a tracer finds, at the end of a call, the statements that it has started.
type runningKey struct{ tracer *tracer }

type running struct {
	session *session.Session
	runs    []session.Run
}

func (t *tracer) start(ctx context.Context, s *session.Session, statements ...*session.Statement) context.Context {
	r := &running{session: s}
	for _, st := range statements {
		r.runs = append(r.runs, s.Start(st))
	}
	return context.WithValue(ctx, runningKey{t}, r)
}

func (t *tracer) finish(ctx context.Context, conn *pgx.Conn, err error) {
	r, ok := ctx.Value(runningKey{t}).(*running)
	if !ok || r.session == nil { // pgx may report the end of a batch twice
		return
	}
	for _, run := range r.runs {
		r.session.Finish(run, err == nil)
	}
	r.session = nil
	t.session(conn)
}

func (t *tracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	s := t.session(conn)
	return t.start(ctx, s, t.track(ctx, conn, s, data.SQL, data.Args))
}

func (t *tracer) TraceQueryEnd(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryEndData) {
	t.finish(ctx, conn, data.Err)
}

// TraceBatchStart may track each query as if it came first. A statement that changes what a later one reads keeps the
// value from being stored by itself.
func (t *tracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	s := t.session(conn)
	var statements []*session.Statement
	for _, queued := range data.Batch.QueuedQueries {
		statements = append(statements, t.track(ctx, conn, s, queued.SQL, queued.Arguments))
	}
	return t.start(ctx, s, statements...)
}

func (*tracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (t *tracer) TraceBatchEnd(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchEndData) {
	t.finish(ctx, conn, data.Err)
}

func (t *tracer) TraceCopyFromStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceCopyFromStartData) context.Context {
	s := t.session(conn)
	st := t.sessions.Statement("COPY " + data.TableName.Sanitize() + " FROM STDIN")
	s.TrackExec(ctx, st, nil)
	return t.start(ctx, s, st)
}

func (t *tracer) TraceCopyFromEnd(ctx context.Context, conn *pgx.Conn, data pgx.TraceCopyFromEndData) {
	t.finish(ctx, conn, data.Err)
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

func (*tracer) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	return context.WithValue(ctx, inHookKey{}, true)
}

// TraceAcquireEnd allows for a hook that has changed the connection through Conn.PgConn.
func (t *tracer) TraceAcquireEnd(_ context.Context, pool *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	if data.Conn == nil || t.noHooks {
		return
	}
	c := connectionOf(data.Conn)
	if c.pool != pool {
		c.pool = pool
		c.reuseHooks = hasReuseHooks(pool.Config())
	}
	if c.reuseHooks {
		t.session(data.Conn).Forget()
	}
}

func hasReuseHooks(config *pgxpool.Config) bool {
	return config.PrepareConn != nil || config.AfterRelease != nil ||
		config.BeforeAcquire != nil //nolint:staticcheck // the pool still runs it
}

// TraceRelease ends a transaction that was left open. The pool closes such a connection, but in the background.
func (t *tracer) TraceRelease(_ *pgxpool.Pool, data pgxpool.TraceReleaseData) {
	if data.Conn.PgConn().TxStatus() != 'I' {
		t.session(data.Conn).SetInTransaction(false)
	}
}
