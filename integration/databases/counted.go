package databases

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"
)

// OpenCounted is [Database.Open] for a pool that counts the statements that are run on it.
func (d *Database) OpenCounted(t testing.TB) (*sql.DB, *atomic.Int64) {
	c := &countingConnector{driver: d.DB.Driver(), dsn: d.DSN}
	db := sql.OpenDB(c)
	t.Cleanup(func() { _ = db.Close() }) // fails if the test has killed the server
	return db, &c.statements
}

type countingConnector struct {
	driver     driver.Driver
	dsn        string
	statements atomic.Int64
}

func (c *countingConnector) Driver() driver.Driver { return c.driver }

func (c *countingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return countingConn{conn.(fullConn), &c.statements}, nil
}

// fullConn is what the connections of all three drivers have.
type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

// A countingConn also counts a statement that the driver wants prepared, because database/sql offers it here first.
type countingConn struct {
	fullConn
	statements *atomic.Int64
}

func (c countingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.statements.Add(1)
	return c.fullConn.ExecContext(ctx, query, args)
}

func (c countingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.statements.Add(1)
	return c.fullConn.QueryContext(ctx, query, args)
}

func (c countingConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	c.statements.Add(2) // with its end
	return c.fullConn.BeginTx(ctx, options)
}
