package wrap

import (
	"context"
	"database/sql/driver"
	"reflect"

	"github.com/gencache/gencache/internal/sql/querycache"
	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A query is one call that returns rows. It is the cache's source of them.
type query struct {
	conn      *conn
	statement *session.Statement
	prepared  driver.Stmt // nil if the application has not prepared it
	args      []driver.NamedValue

	rows driver.Rows // set by Open
}

func (c *conn) newQuery(st *session.Statement, prepared driver.Stmt, args []driver.NamedValue) *query {
	return &query{conn: c, statement: st, prepared: prepared, args: args}
}

// run answers the query from the cache, or else from the database.
func (q *query) run(ctx context.Context) (driver.Rows, error) {
	c := q.conn
	c.before(ctx, q.statement)
	cache := c.connector.Cache
	if cache == nil {
		return q.send(ctx)
	}
	call := querycache.Query{Prepared: q.prepared != nil, Session: c.session}
	call.Statement, call.Options, call.Args = c.splitOptions(q.statement, q.args)
	answer, err := cache.Fetch(ctx, &call, q)
	switch {
	case err != nil:
		return nil, err
	case answer.Result == nil:
		defer answer.Sent()
		return q.send(ctx)
	case answer.Partial && answer.Result.Rows == 0 && answer.Err == nil: // nothing has been read ahead
		return q.rows, nil
	case answer.Partial:
		return c.withScanner(ctx, &partialRows{
			cachedRows: cachedRows{result: answer.Result},
			answer:     answer,
			rest:       rows{inner: q.rows},
			drains:     c.connector.Pool.Syntax() != sqltext.SQLite,
		}), nil
	case answer.Hit && c.connector.Pool.Syntax() == sqltext.MySQL:
		c.lastHit = q
	}
	return c.withScanner(ctx, &cachedRows{result: answer.Result, err: answer.Err}), nil
}

// ownsArgs reports whether the query may be kept after its call, because the caller can change none of its arguments.
func (q *query) ownsArgs() bool {
	for _, arg := range q.args {
		switch v := reflect.ValueOf(arg.Value); {
		case v.CanInt(), v.CanUint(), v.CanFloat(), v.Kind() == reflect.String:
		case v.Kind() == reflect.Slice, !driver.IsValue(arg.Value):
			return false
		}
	}
	return true
}

// send runs the query on the database.
func (q *query) send(ctx context.Context) (_ driver.Rows, err error) {
	c := q.conn
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	args := q.args
	if q.prepared == nil {
		if args, err = c.convert(args); err != nil {
			return nil, err
		}
	}
	st, _, _ := c.splitOptions(q.statement, args)
	c.session.Track(ctx, st, args)

	r := &rows{session: c.session, run: c.session.Start(st)}
	if q.prepared != nil {
		r.inner, err = queryStmt(ctx, q.prepared, args)
	} else {
		r.inner, r.temporary, err = queryOrPrepare(ctx, c.inner, q.statement.Text, args)
	}
	if err != nil {
		c.session.Finish(r.run, false)
		return nil, err
	}
	if r.temporary == nil && !c.session.Matters(r.run) {
		// The driver's own rows may have abilities that a wrapper would hide.
		c.session.Finish(r.run, true)
		return r.inner, nil
	}
	return r.withScanner(), nil
}

// Open implements [querycache.Source].
func (q *query) Open(ctx context.Context) (_ []Column, _ *session.Session, err error) {
	if q.rows, err = q.send(ctx); err != nil {
		return nil, nil, err
	}
	if !q.conn.canScanLike(q.rows) {
		return nil, q.conn.session, querycache.ErrUnshareable
	}
	columns, err := describe(q.rows)
	return columns, q.conn.session, err
}

// Next implements [querycache.Source].
func (q *query) Next(row []driver.Value) error { return q.rows.Next(row) }

// Close implements [querycache.Source].
func (q *query) Close() error { return q.rows.Close() }
