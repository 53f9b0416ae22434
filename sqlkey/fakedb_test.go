package sqlkey_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

// fakeDB is a driver that gives one answer to every query, and records the queries.
type fakeDB struct {
	columns  []string // default: id, version
	types    []string
	rows     [][]driver.Value
	queryErr error
	rowsErr  error // after the rows

	queries []string
	args    []driver.NamedValue // of the last query
}

// open also checks that the test leaves no result open.
func (f *fakeDB) open(t *testing.T) *sql.DB {
	db := sql.OpenDB(f)
	t.Cleanup(func() {
		assert.Zero(t, db.Stats().InUse, "connections in use")
		assert.NoError(t, db.Close())
	})
	return db
}

func (f *fakeDB) Connect(context.Context) (driver.Conn, error) { return f, nil }
func (f *fakeDB) Driver() driver.Driver                        { return nil }
func (f *fakeDB) Prepare(string) (driver.Stmt, error)          { return nil, errors.ErrUnsupported }
func (f *fakeDB) Begin() (driver.Tx, error)                    { return nil, errors.ErrUnsupported }
func (f *fakeDB) Close() error                                 { return nil }

// CheckNamedValue takes every argument as it is, as pgx does.
func (f *fakeDB) CheckNamedValue(*driver.NamedValue) error { return nil }

func (f *fakeDB) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	f.queries, f.args = append(f.queries, query), args
	return &fakeRows{db: f}, f.queryErr
}

type fakeRows struct {
	db   *fakeDB
	next int
}

func (r *fakeRows) Close() error { return nil }

func (r *fakeRows) Columns() []string {
	if r.db.columns == nil {
		return []string{"id", "version"}
	}
	return r.db.columns
}

func (r *fakeRows) ColumnTypeDatabaseTypeName(i int) string {
	if r.db.types == nil {
		return ""
	}
	return r.db.types[i]
}

func (r *fakeRows) Next(dest []driver.Value) error {
	switch {
	case r.next < len(r.db.rows):
		copy(dest, r.db.rows[r.next])
		r.next++
		return nil
	case r.db.rowsErr != nil:
		return r.db.rowsErr
	default:
		return io.EOF
	}
}
