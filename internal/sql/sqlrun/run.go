// Package sqlrun builds and runs the log's own statements. It is what the packages beside it share of
// database/sql.
package sqlrun

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"
)

// A Querier is a pool, a connection or a transaction.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// ErrStop ends forEachRow early, and is not returned by it.
var ErrStop = errors.New("stop")

// ForEachRow runs a query, and calls visit after it has scanned each row into dest.
func ForEachRow(ctx context.Context, q Querier, query string, args, dest []any, visit func() error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// ExecAll runs statements in order, until one fails.
func ExecAll(ctx context.Context, q Querier, statements []string) error {
	for _, statement := range statements {
		if _, err := q.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Affected returns how many rows a statement changed.
func Affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Release runs a statement that undoes a connection's state, and gives the connection back to its pool. If the
// statement fails the connection is closed instead, so that nobody else gets that state.
func Release(ctx context.Context, conn *sql.Conn, statement string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	defer conn.Close()
	_, err := conn.ExecContext(ctx, statement)
	if err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that same error
	}
	return err
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
