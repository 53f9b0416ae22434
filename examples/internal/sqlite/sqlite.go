// Package sqlite is the examples' database plumbing: an embedded SQLite file whose queries can be counted.
package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver
)

// DB is a database whose QueryContext is counted. See [WithCounter].
type DB struct{ *sql.DB }

// Open opens the file at path, which other processes may have open too. If it is new, Open runs schema in it.
func Open(ctx context.Context, path, schema string) (DB, error) {
	const settings = "?_time_format=sqlite&_txlock=immediate" +
		"&_pragma=busy_timeout(10000)&_pragma=foreign_keys(on)&_pragma=synchronous(off)"
	pool, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+settings)
	if err != nil {
		return DB{}, err
	}
	pool.SetMaxOpenConns(4)
	pool.SetMaxIdleConns(4)
	db := DB{pool}
	err = db.Transact(ctx, func(tx *sql.Tx) error {
		var tables int
		err := tx.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&tables)
		if err == nil && tables == 0 {
			_, err = tx.ExecContext(ctx, schema)
		}
		return err
	})
	if err != nil {
		return DB{}, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return db, nil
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

// QueryContext counts a query and runs it.
func (db DB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if n, ok := ctx.Value(counterKey{}).(*atomic.Int64); ok {
		n.Add(1)
	}
	return db.DB.QueryContext(ctx, query, args...)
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

// IDs returns the ids of records as one argument, for "IN (SELECT value FROM json_each(?))".
func IDs[R any](records []R, id func(R) int) string {
	ids := make([]int, len(records))
	for i, r := range records {
		ids[i] = id(r)
	}
	list, _ := json.Marshal(ids) // integers cannot fail
	return string(list)
}
