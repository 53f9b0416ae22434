package wrap

import (
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/gencache/gencache/internal/sql/session"
)

// rows are a driver's rows, whose session has to know when they end. They have every optional method, and answer as
// database/sql would where the driver lacks one.
type rows struct {
	inner     driver.Rows
	temporary driver.Stmt // that was prepared for these rows alone, or nil

	session *session.Session // nil once it has been told
	run     session.Run
	failed  bool
}

func (r *rows) Columns() []string { return r.inner.Columns() }

func (r *rows) Next(dest []driver.Value) error { return r.note(r.inner.Next(dest)) }

func (r *rows) note(err error) error {
	r.failed = r.failed || err != nil && err != io.EOF //nolint:errorlint // database/sql compares it so
	return err
}

func (r *rows) Close() error {
	err := r.note(r.inner.Close())
	if r.temporary != nil {
		_ = r.temporary.Close() // database/sql ignores this error too
		r.temporary = nil
	}
	if r.session != nil {
		r.session.Finish(r.run, !r.failed)
		r.session = nil
	}
	return err
}

func (r *rows) HasNextResultSet() bool {
	inner, ok := r.inner.(driver.RowsNextResultSet)
	return ok && inner.HasNextResultSet()
}

func (r *rows) NextResultSet() error {
	if inner, ok := r.inner.(driver.RowsNextResultSet); ok {
		return r.note(inner.NextResultSet())
	}
	return io.EOF
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	if inner, ok := r.inner.(driver.RowsColumnTypeScanType); ok {
		return inner.ColumnTypeScanType(i)
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if inner, ok := r.inner.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return inner.ColumnTypeDatabaseTypeName(i)
	}
	return ""
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if inner, ok := r.inner.(driver.RowsColumnTypeLength); ok {
		return inner.ColumnTypeLength(i)
	}
	return 0, false
}

func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	if inner, ok := r.inner.(driver.RowsColumnTypeNullable); ok {
		return inner.ColumnTypeNullable(i)
	}
	return false, false
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	if inner, ok := r.inner.(driver.RowsColumnTypePrecisionScale); ok {
		return inner.ColumnTypePrecisionScale(i)
	}
	return 0, 0, false
}
