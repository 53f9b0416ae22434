// Package wrap puts a database/sql driver behind one that shows every statement to a session, and that can answer
// queries from a cache. Whatever the driver lacks, the wrapper does as database/sql would, and it adds no error of its
// own to a statement.
package wrap

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/gencache/gencache/internal/sql/querycache"
	"github.com/gencache/gencache/internal/sql/session"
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

// A Connector makes connections that show their statements to the sessions of Pool.
type Connector struct {
	driver.Connector
	Pool *session.Pool
	// Cache answers queries, unless it is nil.
	Cache *querycache.Cache[Column]
	// OnClose is called when the pool is closed, unless it is nil.
	OnClose func() error
}

// Connect implements [driver.Connector].
//
// database/sql takes a connection before it shows the query. So that a hit needs no server, a connection that may be
// answered from the cache is made only when something has to be sent. With hooks it has to be asked for its settings
// anyway, and they expect this call's context.
func (c *Connector) Connect(ctx context.Context) (driver.Conn, error) {
	wrapped := &conn{connector: c}
	wrapped.session = c.Pool.NewSession(wrapped.ask)
	if c.Cache == nil || c.Pool.Hooks {
		if err := wrapped.connect(ctx); err != nil {
			return nil, err
		}
	}
	return wrapped, nil
}

// Close is called by [sql.DB.Close].
func (c *Connector) Close() (err error) {
	if c.OnClose != nil {
		err = c.OnClose()
	}
	return errors.Join(err, Close(c.Connector))
}

// Close closes a connector, if it is one that can be closed.
func Close(c driver.Connector) error {
	if closer, ok := c.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
