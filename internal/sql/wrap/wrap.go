// Package wrap puts a database/sql driver behind one that shows every statement to a session.
package wrap

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/internal/sql/track"
)

// NamedConnector returns the connector that [sql.Open] would use.
func NamedConnector(driverName, dataSourceName string) (driver.Connector, error) {
	// database/sql gives out a registered driver only through a pool. Opening one makes no connection.
	plain, err := sql.Open(driverName, dataSourceName)
	if err != nil {
		return nil, err
	}
	d := plain.Driver()
	if err := plain.Close(); err != nil {
		return nil, err
	}
	opener, ok := d.(driver.DriverContext)
	if !ok {
		return nameConnector{d, dataSourceName}, nil
	}
	return opener.OpenConnector(dataSourceName)
}

type nameConnector struct {
	driver driver.Driver
	name   string
}

func (c nameConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c nameConnector) Driver() driver.Driver                        { return c.driver }

// Tracked returns a connector whose connections tell tracker of their queries.
func Tracked(c driver.Connector, tracker *track.Tracker) driver.Connector {
	return connector{c, tracker}
}

type connector struct {
	driver.Connector
	tracker *track.Tracker
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	wrapped := &conn{Conn: inner}
	wrapped.session = session.New(c.tracker, wrapped.ask)
	return wrapped, nil
}

func (c connector) Close() error {
	if closer, ok := c.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// conn has every optional method of a connection. Where the driver lacks one, it does what database/sql would.
type conn struct {
	driver.Conn
	session *session.Session
	inTx    bool // between BeginTx and its end; the session knows of transactions that statements began
}

// Unwrap returns the driver's own connection, whose queries are not tracked.
func (c *conn) Unwrap() driver.Conn { return c.Conn }

// run tracks a statement and then executes it.
func run[T any](ctx context.Context, c *conn, text string, execute func() (T, error)) (T, error) {
	c.session.Before(ctx, text, c.inTx || c.session.Transaction)
	result, err := execute()
	if !errors.Is(err, driver.ErrSkip) { // it comes again as a prepared statement
		c.session.After(text, err == nil)
	}
	return result, err
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	inner, ok := c.Conn.(driver.QueryerContext)
	if !ok {
		return nil, driver.ErrSkip
	}
	return run(ctx, c, query, func() (driver.Rows, error) { return inner.QueryContext(ctx, query, args) })
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	inner, ok := c.Conn.(driver.ExecerContext)
	if !ok {
		return nil, driver.ErrSkip
	}
	return run(ctx, c, query, func() (driver.Result, error) { return inner.ExecContext(ctx, query, args) })
}

// ask runs one of the session's own queries.
func (c *conn) ask(ctx context.Context, query string) (string, error) {
	inner, ok := c.Conn.(driver.QueryerContext)
	if !ok {
		return "", errors.New("the driver has no QueryContext")
	}
	rows, err := inner.QueryContext(ctx, query, nil)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return "", err
	}
	var answer sql.NullString
	err = answer.Scan(row[0])
	return answer.String, err
}

func (c *conn) PrepareContext(ctx context.Context, query string) (s driver.Stmt, err error) {
	if inner, ok := c.Conn.(driver.ConnPrepareContext); ok {
		s, err = inner.PrepareContext(ctx, query)
	} else {
		s, err = c.Prepare(query)
	}
	if err != nil {
		return nil, err
	}
	return &stmt{s, c, query}, nil
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	inner, ok := c.Conn.(driver.ConnBeginTx)
	if !ok {
		return nil, errors.New("sqllog: the driver has no BeginTx")
	}
	// The transaction's queries may come without a context.
	c.session.Before(ctx, "", true)
	t, err := inner.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	c.inTx = true
	return tx{t, c}, nil
}

func (c *conn) Ping(ctx context.Context) error {
	if inner, ok := c.Conn.(driver.Pinger); ok {
		return inner.Ping(ctx)
	}
	return nil
}

func (c *conn) ResetSession(ctx context.Context) error {
	if inner, ok := c.Conn.(driver.SessionResetter); ok {
		return inner.ResetSession(ctx)
	}
	return nil
}

func (c *conn) IsValid() bool {
	inner, ok := c.Conn.(driver.Validator)
	return !ok || inner.IsValid()
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if inner, ok := c.Conn.(driver.NamedValueChecker); ok {
		return inner.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

type tx struct {
	inner driver.Tx
	conn  *conn
}

func (t tx) Commit() error   { return t.end(t.inner.Commit) }
func (t tx) Rollback() error { return t.end(t.inner.Rollback) }

func (t tx) end(end func() error) error {
	t.conn.inTx = false
	t.conn.session.Transaction = false
	return end()
}

// stmt is tracked each time that it runs, with that call's context.
type stmt struct {
	driver.Stmt
	conn *conn
	text string
}

var errOldStatement = errors.New("sqllog: the driver's statements take no context")

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	inner, ok := s.Stmt.(driver.StmtQueryContext)
	if !ok {
		return nil, errOldStatement
	}
	return run(ctx, s.conn, s.text, func() (driver.Rows, error) { return inner.QueryContext(ctx, args) })
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	inner, ok := s.Stmt.(driver.StmtExecContext)
	if !ok {
		return nil, errOldStatement
	}
	return run(ctx, s.conn, s.text, func() (driver.Result, error) { return inner.ExecContext(ctx, args) })
}

func (s *stmt) CheckNamedValue(value *driver.NamedValue) error {
	if inner, ok := s.Stmt.(driver.NamedValueChecker); ok {
		return inner.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}
