package querycache

import (
	"bytes"
	"database/sql/driver"
	"errors"
	"time"
	"unsafe"

	"github.com/gencache/gencache"
)

// A Column is a driver's description of one column of a result. It is plain data.
type Column interface {
	comparable
	// Bytes returns the length of its texts.
	Bytes() int
}

// A Result is the rows that a query gave. Many callers share it, so nobody changes it or hands out its slices.
type Result[C Column] struct {
	Columns []C
	Rows    int

	values  []driver.Value // row after row
	ordered bool           // its query has an ORDER BY
	took    time.Duration  // to load it
	bytes   int64
}

// Row returns the values of one row.
func (r *Result[C]) Row(i int) []driver.Value {
	width := len(r.Columns)
	return r.values[i*width : (i+1)*width]
}

func newResult[C Column](columns []C) *Result[C] {
	r := &Result[C]{Columns: columns}
	r.bytes = int64(unsafe.Sizeof(*r))
	for _, c := range columns {
		r.bytes += int64(unsafe.Sizeof(c)) + int64(c.Bytes())
	}
	return r
}

// add appends a row, with a copy of its bytes. It is false if the row has a value whose type is not known to be safe to
// share. That value is then good only until the driver's next row.
func (r *Result[C]) add(row []driver.Value) (shareable bool) {
	shareable = true
	for _, v := range row {
		if b, ok := v.([]byte); ok {
			v = bytes.Clone(b)
		}
		size, known := sizeOf(v)
		shareable = shareable && known
		r.bytes += int64(unsafe.Sizeof(v)) + int64(size)
		r.values = append(r.values, v)
	}
	r.Rows++
	r.bytes++ // a row may have no columns
	return shareable
}

// size returns the memory that the result holds.
func (r *Result[C]) size() int64 {
	spare := cap(r.values) - len(r.values)
	return r.bytes + int64(spare)*int64(unsafe.Sizeof(driver.Value(nil)))
}

// sizeOf returns the memory behind a value.
func sizeOf(v driver.Value) (size int, known bool) {
	switch v := v.(type) {
	case nil, bool:
		return 0, true
	case int64, uint64, float64, float32:
		return 8, true
	case string:
		return int(unsafe.Sizeof(v)) + len(v), true
	case []byte:
		return int(unsafe.Sizeof(v)) + cap(v), true
	case time.Time:
		return int(unsafe.Sizeof(v)), true
	}
	return 0, false
}

// A sent is a Result as it goes to a remote. Each value is the next one in the list for its kind.
type sent[C Column] struct {
	Columns []C
	Rows    int
	Ordered bool
	Took    time.Duration

	Kinds   []byte
	Ints    []int64
	Floats  []float64
	Strings []string
	Bytes   [][]byte
	Times   []time.Time
}

// The kinds of value.
const (
	kindNull byte = iota
	kindFalse
	kindTrue
	kindInt64
	kindUint64
	kindFloat64
	kindFloat32
	kindString
	kindBytes
	kindTime
)

// A resultCodec carries each value with its type.
type resultCodec[C Column] struct{ exact gencache.Codec[sent[C]] }

func (c resultCodec[C]) Marshal(r *Result[C]) ([]byte, error) {
	s := sent[C]{Columns: r.Columns, Rows: r.Rows, Ordered: r.ordered, Took: r.took}
	for _, v := range r.values {
		s.Kinds = append(s.Kinds, s.push(v))
	}
	return c.exact.Marshal(s)
}

func (s *sent[C]) push(v driver.Value) (kind byte) {
	switch v := v.(type) {
	case bool:
		if v {
			return kindTrue
		}
		return kindFalse
	case int64:
		s.Ints = append(s.Ints, v)
		return kindInt64
	case uint64:
		s.Ints = append(s.Ints, int64(v))
		return kindUint64
	case float64:
		s.Floats = append(s.Floats, v)
		return kindFloat64
	case float32:
		s.Floats = append(s.Floats, float64(v))
		return kindFloat32
	case string:
		s.Strings = append(s.Strings, v)
		return kindString
	case []byte:
		s.Bytes = append(s.Bytes, v)
		return kindBytes
	case time.Time:
		s.Times = append(s.Times, v)
		return kindTime
	}
	return kindNull
}

var errDamaged = errors.New("the result's values do not fill its rows")

func (c resultCodec[C]) Unmarshal(data []byte) (*Result[C], error) {
	s, err := c.exact.Unmarshal(data)
	if err != nil {
		return nil, err
	}
	if s.Rows < 0 || s.Rows > maxResultBytes || len(s.Kinds) != s.Rows*len(s.Columns) {
		return nil, errDamaged
	}
	r := newResult(s.Columns)
	r.ordered = s.Ordered
	r.took = s.Took
	row := make([]driver.Value, len(s.Columns))
	ok := true
	for range s.Rows {
		for i := range row {
			row[i] = s.pop(&ok)
		}
		r.add(row)
	}
	if !ok {
		return nil, errDamaged
	}
	return r, nil
}

// pop takes the next value. It sets ok to false if there is none.
func (s *sent[C]) pop(ok *bool) driver.Value {
	switch kind := takeFirst(&s.Kinds, ok); kind {
	case kindNull:
		return nil
	case kindFalse, kindTrue:
		return kind == kindTrue
	case kindInt64:
		return takeFirst(&s.Ints, ok)
	case kindUint64:
		return uint64(takeFirst(&s.Ints, ok))
	case kindFloat64:
		return takeFirst(&s.Floats, ok)
	case kindFloat32:
		return float32(takeFirst(&s.Floats, ok))
	case kindString:
		return takeFirst(&s.Strings, ok)
	case kindBytes:
		return takeFirst(&s.Bytes, ok)
	case kindTime:
		return takeFirst(&s.Times, ok)
	}
	*ok = false
	return nil
}

func takeFirst[T any](list *[]T, ok *bool) (first T) {
	if len(*list) == 0 {
		*ok = false
		return first
	}
	first = (*list)[0]
	*list = (*list)[1:]
	return first
}
