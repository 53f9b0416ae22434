package wrap

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/gencache/gencache/internal/sql/session"
)

// conn has every optional method of a connection. database/sql calls one method at a time, its rows' and its
// statements' included.
type conn struct {
	connector *Connector
	inner     driver.Conn // nil until something has to be sent
	session   *session.Session

	unwrapped *session.Run // stands for whatever the caller of Unwrap is doing
	lastHit   *query       // the last statement, if the cache has answered it
	// connectErr is why a question of the session's could not be sent. The statement that follows reports it, and does
	// not wait for the same timeout again.
	connectErr error
}

func (c *conn) connect(ctx context.Context) (err error) {
	if c.inner != nil {
		return nil
	}
	if c.connectErr != nil {
		err, c.connectErr = c.connectErr, nil
		return err
	}
	inner, err := c.connector.Connector.Connect(ctx)
	if err == nil {
		c.inner = inner
		c.session.Connected()
	}
	return err
}

// Unwrap returns the driver's own connection, or nil if none can be made. What is done with it counts as having done
// anything, and its queries are not tracked.
func (c *conn) Unwrap() driver.Conn {
	if c.connect(context.Background()) != nil {
		return nil
	}
	if c.unwrapped == nil {
		run := c.session.Start(c.connector.Pool.Unknown())
		c.unwrapped = &run
	}
	return c.inner
}

// resume is called when the wrapper is used again, which ends the use of what Unwrap has returned.
func (c *conn) resume() {
	if c.unwrapped != nil {
		c.session.Finish(*c.unwrapped, true)
		c.unwrapped = nil
	}
}

// before is called before each of the application's statements.
func (c *conn) before(ctx context.Context, st *session.Statement) {
	c.resume()
	c.connectErr = nil
	last := c.lastHit
	c.lastHit = nil
	if last != nil && st.ReadsLast() {
		// FOUND_ROWS and SHOW WARNINGS are about the last query, so the server has to see that after all. If it fails,
		// they tell of the failure.
		if rows, err := last.send(ctx); err == nil {
			_ = rows.Close()
		}
	}
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.newQuery(c.connector.Pool.Statement(text), nil, args).run(ctx)
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	st := c.connector.Pool.Statement(text)
	c.before(ctx, st)
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	args, err := c.convert(args)
	if err != nil {
		return nil, err
	}
	return c.exec(ctx, st, args, func() (driver.Result, error) { return execConn(ctx, c.inner, text, args) })
}

func (c *conn) exec(ctx context.Context, st *session.Statement, args []driver.NamedValue, send func() (driver.Result, error)) (driver.Result, error) {
	st, _, _ = c.splitOptions(st, args)
	c.session.TrackExec(ctx, st, args)
	run := c.session.Start(st)
	result, err := send()
	c.finish(run, err)
	return result, err
}

func (c *conn) finish(run session.Run, err error) {
	if errors.Is(err, driver.ErrSkip) { // it comes again as a prepared statement
		c.session.Skip(run)
	} else {
		c.session.Finish(run, err == nil)
	}
}

// ask runs one of the session's own statements.
func (c *conn) ask(ctx context.Context, text string) (string, error) {
	if c.connectErr = c.connect(ctx); c.connectErr != nil {
		return "", c.connectErr
	}
	inner, temporary, err := queryOrPrepare(ctx, c.inner, text, nil)
	if err != nil {
		return "", err
	}
	r := rows{inner: inner, temporary: temporary}
	row := make([]driver.Value, len(r.Columns()))
	var answer sql.NullString
	if err = r.Next(row); err == nil && len(row) > 0 {
		err = answer.Scan(row[0])
	} else if err == io.EOF { //nolint:errorlint // database/sql compares it so
		err = nil
	}
	return answer.String, errors.Join(err, r.Close())
}

func (c *conn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

func (c *conn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	st := c.connector.Pool.Statement(text)
	c.resume()
	c.connectErr = nil
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	inner, err := prepare(ctx, c.inner, text)
	if err != nil {
		c.session.Fail()
		return nil, err
	}
	return &stmt{Stmt: inner, conn: c, statement: st, uses: c.session.Uses()}, nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	text := "START TRANSACTION ISOLATION LEVEL SERIALIZABLE" // as far as the session is concerned
	switch sql.IsolationLevel(options.Isolation) {
	case sql.LevelDefault:
		text = "BEGIN"
	case sql.LevelReadCommitted, sql.LevelReadUncommitted:
		text = "START TRANSACTION ISOLATION LEVEL READ COMMITTED"
	}
	st := c.connector.Pool.Statement(text)
	c.before(ctx, st)
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	c.session.TrackExec(ctx, st, nil)
	run := c.session.Start(st)
	inner, err := begin(ctx, c.inner, options)
	c.session.Finish(run, err == nil)
	if err != nil {
		return nil, err
	}
	return tx{inner, c}, nil
}

func (c *conn) Ping(ctx context.Context) error {
	c.connectErr = nil
	if err := c.connect(ctx); err != nil {
		return err
	}
	if inner, ok := c.inner.(driver.Pinger); ok {
		return inner.Ping(ctx)
	}
	return nil
}

// ResetSession is called before a connection is handed out again. A connector's hooks run here.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.connector.Pool.Hooks {
		c.session.Forget()
	}
	if inner, ok := c.inner.(driver.SessionResetter); ok {
		return inner.ResetSession(ctx)
	}
	return nil
}

// IsValid is called when a connection goes back to the pool.
func (c *conn) IsValid() bool {
	c.resume()
	if c.lastHit != nil && !c.lastHit.ownsArgs() {
		c.lastHit = nil
	}
	if inner, ok := c.inner.(driver.Validator); ok && !inner.IsValid() {
		return false
	}
	return c.session.Release() == nil
}

func (c *conn) Close() error {
	c.resume()
	defer c.session.Close()
	if c.inner == nil {
		return nil
	}
	return c.inner.Close()
}

type tx struct {
	inner driver.Tx
	conn  *conn
}

func (t tx) Commit() error   { return t.end("COMMIT", t.inner.Commit) }
func (t tx) Rollback() error { return t.end("ROLLBACK", t.inner.Rollback) }

func (t tx) end(text string, send func() error) error {
	c := t.conn
	c.resume()
	c.lastHit = nil
	run := c.session.Start(c.connector.Pool.Statement(text))
	err := send()
	c.session.Finish(run, err == nil)
	return err
}

// stmt is tracked each time that it runs, with that call's context.
type stmt struct {
	driver.Stmt
	conn      *conn
	statement *session.Statement
	uses      int // [session.Session.Uses] when it was prepared
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	st := s.statement
	if s.uses != s.conn.session.Uses() {
		st = st.Elsewhere()
	}
	return s.conn.newQuery(st, s.Stmt, args).run(ctx)
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.conn.before(ctx, s.statement)
	return s.conn.exec(ctx, s.statement, args, func() (driver.Result, error) { return execStmt(ctx, s.Stmt, args) })
}

// Close can fail a transaction: lib/pq ends a COPY here.
func (s *stmt) Close() error {
	if last := s.conn.lastHit; last != nil && last.statement == s.statement {
		last.prepared = nil // it may have to be sent after all
	}
	err := s.Stmt.Close()
	if err != nil {
		s.conn.session.Fail()
	}
	return err
}
