package wrap

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"io"
	"reflect"
	"time"

	"github.com/gencache/gencache/internal/sql/querycache"
)

// A Column is all that a driver says about a column. ORMs choose what to scan into by it.
type Column struct {
	Name         string
	DatabaseType string
	ScanType     string // a key of scanTypes

	Length           int64
	Precision, Scale int64
	Nullable         bool

	HasLength, HasPrecision, HasNullable bool
}

// Bytes implements [querycache.Column].
func (c Column) Bytes() int { return len(c.Name) + len(c.DatabaseType) }

// scanTypes has the types that drivers suggest, by a name that means the same in every process.
var scanTypes = byTypeName(
	nil, // modernc's for a NULL
	reflect.TypeFor[any](), reflect.TypeFor[*any](), reflect.TypeFor[bool](), reflect.TypeFor[string](),
	reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[[]byte](), reflect.TypeFor[time.Time](),
	reflect.TypeFor[sql.RawBytes](), reflect.TypeFor[sql.NullBool](), reflect.TypeFor[sql.NullByte](),
	reflect.TypeFor[sql.NullInt16](), reflect.TypeFor[sql.NullInt32](), reflect.TypeFor[sql.NullInt64](),
	reflect.TypeFor[sql.NullFloat64](), reflect.TypeFor[sql.NullString](), reflect.TypeFor[sql.NullTime](),
	reflect.TypeFor[sql.Null[uint64]](),
)

func byTypeName(types ...reflect.Type) map[string]reflect.Type {
	named := map[string]reflect.Type{}
	for _, t := range types {
		named[typeName(t)] = t
	}
	return named
}

func typeName(t reflect.Type) string {
	if t == nil {
		return ""
	}
	return t.String()
}

// describe records the columns of open rows. It does so before the first row is read, as ORMs do.
func describe(inner driver.Rows) (columns []Column, err error) {
	r := rows{inner: inner}
	names := r.Columns()
	columns = make([]Column, len(names))
	for i := range columns {
		c := &columns[i]
		c.Name = names[i]
		c.DatabaseType = r.ColumnTypeDatabaseTypeName(i)
		c.Length, c.HasLength = r.ColumnTypeLength(i)
		c.Precision, c.Scale, c.HasPrecision = r.ColumnTypePrecisionScale(i)
		c.Nullable, c.HasNullable = r.ColumnTypeNullable(i)
		t := r.ColumnTypeScanType(i)
		c.ScanType = typeName(t)
		if scanTypes[c.ScanType] != t {
			err = querycache.ErrUnshareable
		}
	}
	return columns, err
}

// describedRows are rows that can say all about their columns.
type describedRows interface {
	driver.RowsColumnTypeScanType
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeLength
	driver.RowsColumnTypeNullable
	driver.RowsColumnTypePrecisionScale
}

// cachedRows are one caller's view of a result.
type cachedRows struct {
	result *querycache.Result[Column]
	err    error // of closing the driver's rows, after they had all been read
	names  []string
	next   int
}

func (r *cachedRows) Columns() []string {
	if r.names == nil {
		r.names = make([]string, len(r.result.Columns))
		for i := range r.names {
			r.names[i] = r.result.Columns[i].Name
		}
	}
	return r.names
}

func (r *cachedRows) Next(dest []driver.Value) error {
	if r.next == r.result.Rows {
		return io.EOF
	}
	for i, v := range r.result.Row(r.next) {
		if b, ok := v.([]byte); ok { // sql.RawBytes and a Scanner get these very bytes
			v = bytes.Clone(b)
		}
		dest[i] = v
	}
	r.next++
	return nil
}

func (r *cachedRows) Close() error { return r.err }

func (r *cachedRows) ColumnTypeScanType(i int) reflect.Type {
	return scanTypes[r.result.Columns[i].ScanType]
}

func (r *cachedRows) ColumnTypeDatabaseTypeName(i int) string {
	return r.result.Columns[i].DatabaseType
}

func (r *cachedRows) ColumnTypeLength(i int) (length int64, ok bool) {
	c := &r.result.Columns[i]
	return c.Length, c.HasLength
}

func (r *cachedRows) ColumnTypeNullable(i int) (nullable, ok bool) {
	c := &r.result.Columns[i]
	return c.Nullable, c.HasNullable
}

func (r *cachedRows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	c := &r.result.Columns[i]
	return c.Precision, c.Scale, c.HasPrecision
}

// partialRows are the rows that were read ahead before the cache gave up, and then the rest from the driver.
type partialRows struct {
	cachedRows
	answer querycache.Answer[Column]
	rest   rows

	drains   bool // the driver's Close reads the rows that are left
	reported bool // Next has returned the answer's error
}

func (r *partialRows) Next(dest []driver.Value) error {
	if r.next < r.result.Rows {
		return r.cachedRows.Next(dest)
	}
	if r.answer.Err != nil {
		r.reported = true
		return r.answer.Err
	}
	err := r.rest.Next(dest)
	if err == io.EOF { //nolint:errorlint // database/sql compares it so
		r.answer.Ended()
	}
	return err
}

// Close reports an error that only the reading ahead has met if, and only if, the driver's Close would have met it too.
func (r *partialRows) Close() error {
	err := r.rest.Close()
	switch {
	case r.answer.Err == nil || r.reported:
		return err
	case r.drains:
		return r.answer.Err
	}
	return nil
}
