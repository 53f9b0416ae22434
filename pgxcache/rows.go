package pgxcache

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gencache/gencache/internal/sql/querycache"
)

// defaultTypes has maps for the hits that take no connection. A map is not safe for concurrent use.
var defaultTypes = sync.Pool{New: func() any { return pgtype.NewMap() }}

// cachedRows are one caller's view of a result. If the cache has given the result up, the rest comes from pgx's rows.
// They decode as those do, and give the same errors.
type cachedRows struct {
	query  *query // nil if it has failed to start
	answer querycache.Answer[column]
	fields []pgconn.FieldDescription
	types  *pgtype.Map

	next   int
	values [][]byte // the present row
	buffer []byte   // behind values, so that the caller may overwrite them
	plans  []scanPlan

	closed bool
	err    error
}

// A scanPlan is the way from one column into one type of destination.
type scanPlan struct {
	pgtype.ScanPlan
	into reflect.Type
}

func newCachedRows(q *query, answer querycache.Answer[column]) *cachedRows {
	r := &cachedRows{query: q, answer: answer}
	r.fields = make([]pgconn.FieldDescription, len(answer.Result.Columns))
	for i, c := range answer.Result.Columns {
		r.fields[i] = pgconn.FieldDescription(c)
	}
	if q.conn != nil {
		r.types = q.conn.TypeMap()
	} else {
		r.types = defaultTypes.Get().(*pgtype.Map)
	}
	return r
}

func failedRows(err error) pgx.Rows { return &cachedRows{closed: true, err: err} }

func (r *cachedRows) Err() error                                   { return r.err }
func (r *cachedRows) FieldDescriptions() []pgconn.FieldDescription { return r.fields }
func (r *cachedRows) RawValues() [][]byte                          { return r.values }
func (r *cachedRows) TypeMap() *pgtype.Map                         { return r.types }

func (r *cachedRows) Conn() *pgx.Conn {
	if r.query == nil {
		return nil
	}
	return r.query.conn
}

func (r *cachedRows) CommandTag() pgconn.CommandTag {
	switch {
	case r.query == nil || !r.closed:
		return pgconn.CommandTag{}
	case r.query.rows != nil:
		return r.query.rows.CommandTag()
	}
	return pgconn.NewCommandTag("SELECT " + strconv.Itoa(r.answer.Result.Rows))
}

func (r *cachedRows) Next() bool {
	switch {
	case r.closed:
		return false
	case r.next < r.answer.Result.Rows:
		r.copyRow()
		return true
	case r.answer.Partial && r.query.rows.Next():
		r.values = r.query.rows.RawValues()
		return true
	case r.answer.Partial:
		r.answer.Ended()
	}
	r.Close()
	return false
}

func (r *cachedRows) copyRow() {
	row := r.answer.Result.Row(r.next)
	r.next++
	size := 0
	for _, v := range row {
		size += len(v.([]byte))
	}
	if r.buffer == nil || cap(r.buffer) < size {
		r.buffer = make([]byte, 0, size)
	}
	if r.values == nil {
		r.values = make([][]byte, len(row))
	}
	free := r.buffer[:size]
	for i, v := range row {
		r.values[i] = nil
		if raw := v.([]byte); raw != nil {
			n := copy(free, raw)
			r.values[i] = free[:n:n]
			free = free[n:]
		}
	}
}

func (r *cachedRows) Close() {
	if r.closed {
		return
	}
	r.closed = true
	r.values = nil
	q := r.query
	if q.rows != nil {
		if err := q.Close(); r.err == nil {
			r.err = err
		}
	}
	if q.conn == nil {
		defaultTypes.Put(r.types)
	}
	q.release()
}

// fail ends the rows with an error, unless they have one, and returns it.
func (r *cachedRows) fail(err error) error {
	if r.err == nil {
		r.err = err
		r.Close()
	}
	return err
}

func (r *cachedRows) checkRow() error {
	if len(r.fields) != len(r.values) {
		return r.fail(fmt.Errorf("number of field descriptions must equal number of values, got %d and %d", len(r.fields), len(r.values)))
	}
	return nil
}

func (r *cachedRows) Scan(dest ...any) error {
	if r.query == nil {
		return r.err
	}
	if err := r.checkRow(); err != nil {
		return err
	}
	if len(dest) == 1 {
		if scanner, ok := dest[0].(pgx.RowScanner); ok {
			if err := scanner.ScanRow(r); err != nil {
				return r.fail(err)
			}
			return nil
		}
	}
	if len(r.fields) != len(dest) {
		return r.fail(fmt.Errorf("number of field descriptions must equal number of destinations, got %d and %d", len(r.fields), len(dest)))
	}
	if r.plans == nil {
		r.plans = make([]scanPlan, len(dest))
	}
	for i, d := range dest {
		if d == nil {
			continue
		}
		field, plan := &r.fields[i], &r.plans[i]
		if t := reflect.TypeOf(d); plan.into != t {
			*plan = scanPlan{r.types.PlanScan(field.DataTypeOID, field.Format, d), t}
		}
		if err := plan.Scan(r.values[i], d); err != nil {
			return r.fail(pgx.ScanArgError{ColumnIndex: i, FieldName: field.Name, Err: err})
		}
	}
	return nil
}

func (r *cachedRows) Values() ([]any, error) {
	switch {
	case r.query == nil:
		return nil, r.err
	case r.closed:
		return nil, errors.New("rows is closed")
	}
	if err := r.checkRow(); err != nil {
		return nil, err
	}
	values := make([]any, len(r.values))
	for i, raw := range r.values {
		field := &r.fields[i]
		known, ok := r.types.TypeForOID(field.DataTypeOID)
		switch {
		case raw == nil:
		case ok:
			var err error
			if values[i], err = known.Codec.DecodeValue(r.types, field.DataTypeOID, field.Format, raw); err != nil {
				return nil, r.fail(err)
			}
		case field.Format == pgx.TextFormatCode:
			values[i] = string(raw)
		default:
			values[i] = bytes.Clone(raw)
		}
	}
	return values, nil
}

// A row is the first of some rows.
type row struct{ rows pgx.Rows }

func (r row) Scan(dest ...any) error {
	defer r.rows.Close() // a destination may panic
	if err := r.rows.Err(); err != nil {
		return err
	}
	for _, d := range dest {
		if _, ok := d.(*pgtype.DriverBytes); ok {
			return errors.New("cannot scan into *pgtype.DriverBytes from QueryRow")
		}
	}
	if !r.rows.Next() {
		if err := r.rows.Err(); err != nil {
			return err
		}
		return pgx.ErrNoRows
	}
	_ = r.rows.Scan(dest...) // the rows keep its error
	r.rows.Close()
	return r.rows.Err()
}
