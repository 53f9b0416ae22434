// Package sqldb is the blog's database plumbing: a pool whose queries can be counted, and an embedded SQLite.
package sqldb

import (
	"context"
	"database/sql"
	"sync/atomic"
)

// DB is a database whose queries are counted. See [WithCounter].
type DB struct{ *sql.DB }

// New limits pool to a few connections, and wraps it.
func New(pool *sql.DB) DB {
	pool.SetMaxOpenConns(4)
	pool.SetMaxIdleConns(4)
	return DB{pool}
}

// Transact runs f in a transaction, and commits unless f fails.
func (db DB) Transact(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

type counterKey struct{}

// WithCounter returns a context whose queries are added to n.
func WithCounter(ctx context.Context, n *atomic.Int64) context.Context {
	return context.WithValue(ctx, counterKey{}, n)
}

func count(ctx context.Context) {
	if n, ok := ctx.Value(counterKey{}).(*atomic.Int64); ok {
		n.Add(1)
	}
}

// QueryContext counts a query and runs it.
func (db DB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	count(ctx)
	return db.DB.QueryContext(ctx, query, args...)
}

// QueryRowContext counts a query and runs it.
func (db DB) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	count(ctx)
	return db.DB.QueryRowContext(ctx, query, args...)
}

// Select returns a T for each row of a query. fields says where in a T the columns go.
func Select[T any](ctx context.Context, db DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
