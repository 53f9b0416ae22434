package wrap

import (
	"context"
	"database/sql/driver"
	"errors"
)

// WithBusyTimeout gives SQLite's connections a busy timeout, if they have none. The log uses the file too, and without a
// timeout a statement of the application's would fail whenever the two met.
func WithBusyTimeout(c driver.Connector) driver.Connector { return patientConnector{c} }

type patientConnector struct{ driver.Connector }

func (c patientConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	timeout, err := pragma(ctx, conn, `PRAGMA busy_timeout`)
	if err == nil && timeout == int64(0) {
		_, err = pragma(ctx, conn, `PRAGMA busy_timeout = 5000`)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (c patientConnector) Close() error { return Close(c.Connector) }

// pragma runs a pragma that gives one value. That is nil if the driver cannot run it unprepared.
func pragma(ctx context.Context, conn driver.Conn, text string) (driver.Value, error) {
	queryer, ok := conn.(driver.QueryerContext)
	if !ok {
		return nil, nil
	}
	rows, err := queryer.QueryContext(ctx, text, nil)
	if errors.Is(err, driver.ErrSkip) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	return row[0], errors.Join(err, rows.Close())
}
