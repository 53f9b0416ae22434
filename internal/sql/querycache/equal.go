package querycache

import (
	"database/sql/driver"
	"math"
	"slices"
	"time"
)

// equal compares a cached result with the database's, for verification. A query without ORDER BY may give its rows in
// any order. The columns are left out, because some drivers describe them by the first row.
func (r *Result[C]) equal(other *Result[C]) bool {
	if r.Rows != other.Rows || len(r.Columns) != len(other.Columns) {
		return false
	}
	mine, theirs := r.encodeRows(), other.encodeRows()
	if !r.ordered || !other.ordered {
		slices.Sort(mine)
		slices.Sort(theirs)
	}
	return slices.Equal(mine, theirs)
}

func (r *Result[C]) encodeRows() []string {
	rows := make([]string, r.Rows)
	w := keyWriter{limit: math.MaxInt}
	for i := range rows {
		w.out = w.out[:0]
		for _, v := range r.Row(i) {
			w.cell(v)
		}
		rows[i] = string(w.out)
	}
	return rows
}

// cell writes a value of a result. A time from a remote may be in this process's zone or another's.
func (w *keyWriter) cell(v driver.Value) {
	if t, ok := v.(time.Time); ok {
		v = t.UTC()
	}
	w.value(v)
}
