package pgxcache

import (
	"context"
	"database/sql/driver"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gencache/gencache/internal/sql/querycache"
	"github.com/gencache/gencache/internal/sql/session"
)

// A column is the server's description of one.
type column pgconn.FieldDescription

// Bytes implements [querycache.Column].
func (c column) Bytes() int { return len(c.Name) }

// A query is one call of Query. It is the cache's source of rows, which it gives as the server has sent them.
type query struct {
	pool *Pool
	text string
	args []any

	conn     *pgx.Conn     // nil until one is needed
	acquired *pgxpool.Conn // conn, if the query has to release it
	rows     pgx.Rows      // set by send
}

func (q *query) acquire(ctx context.Context) (err error) {
	if q.conn != nil {
		return nil
	}
	if q.acquired, err = q.pool.Acquire(ctx); err == nil {
		q.conn = q.acquired.Conn()
	}
	return err
}

func (q *query) release() {
	if q.acquired != nil {
		q.acquired.Release()
		q.acquired = nil
	}
}

// run answers the query from the cache, or else from the database.
func (q *query) run(ctx context.Context) (pgx.Rows, error) {
	answer, err := q.fetch(ctx)
	if err == nil && answer.Result == nil {
		defer answer.Sent()
		if err = q.send(ctx); err == nil {
			return &sentRows{Rows: q.rows, query: q}, nil
		}
	}
	if err != nil {
		q.release()
		return failedRows(err), err
	}
	return newCachedRows(q, answer), nil
}

func (q *query) fetch(ctx context.Context) (none querycache.Answer[column], _ error) {
	c := newCall(ctx, q.text, q.args)
	if c.rewriter != nil || q.conn != nil && q.conn.IsClosed() { // pgx has its own words for the second
		return none, nil
	}
	call := querycache.Query{Args: c.args, Options: c.options}
	if q.conn != nil {
		text := c.text
		c.resolveName(q.conn)
		call.Prepared = c.text != text
		call.Session = q.pool.tracer.session(q.conn)
		// In a pool without hooks, a load may begin before it has a connection.
		call.Alone = !q.pool.ownTypes && !q.pool.front.Pool.Hooks
	}
	call.Statement = q.pool.front.Pool.Statement(c.text)
	return q.pool.front.Cache.Fetch(ctx, &call, q)
}

// send runs the query on the database.
func (q *query) send(ctx context.Context) (err error) {
	if err := q.acquire(ctx); err != nil {
		return err
	}
	q.rows, err = q.conn.Query(ctx, q.text, q.args...)
	return err
}

// Open implements [querycache.Source].
func (q *query) Open(ctx context.Context) ([]column, *session.Session, error) {
	if err := q.send(ctx); err != nil {
		return nil, nil, err
	}
	fields := q.rows.FieldDescriptions()
	columns := make([]column, len(fields))
	for i, field := range fields {
		columns[i] = column(field)
	}
	return columns, connectionOf(q.conn).sessions[q.pool.tracer], nil
}

// Next implements [querycache.Source].
func (q *query) Next(row []driver.Value) error {
	if !q.rows.Next() {
		if err := q.rows.Err(); err != nil {
			return err
		}
		return io.EOF
	}
	for i, raw := range q.rows.RawValues() {
		row[i] = raw
	}
	return nil
}

// Close implements [querycache.Source].
func (q *query) Close() error {
	q.rows.Close()
	return q.rows.Err()
}

// sentRows are pgx's own rows, which give their connection back when they end.
type sentRows struct {
	pgx.Rows
	query *query
}

func (r *sentRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *sentRows) Scan(dest ...any) error {
	err := r.Rows.Scan(dest...)
	if err != nil {
		r.Close()
	}
	return err
}

func (r *sentRows) Values() ([]any, error) {
	values, err := r.Rows.Values()
	if err != nil {
		r.Close()
	}
	return values, err
}

func (r *sentRows) Close() {
	r.Rows.Close()
	r.query.release()
}
