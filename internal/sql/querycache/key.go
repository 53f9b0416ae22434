package querycache

import (
	"bytes"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/binary"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"
)

// A keyWriter encodes a query for its key. Two arguments get the same bytes only if no driver can tell them apart, so
// the type of a number counts, and the zone of a time. Each value's encoding says where it ends.
type keyWriter struct {
	out    []byte
	limit  int // on the length of out
	depth  int
	failed bool // a value is not understood
}

// Limits on the arguments of a query that is cached. They also end a value that contains itself.
const (
	maxKeyBytes = 1 << 20
	maxKeyDepth = 16
)

var keyWriters = sync.Pool{New: func() any { return new(keyWriter) }}

// keyOf returns the key of a query, and false if one of its arguments is not understood. Each of lists is a run of
// arguments whose order does not matter.
func keyOf(text, session *[sha256.Size]byte, q *Query, lists [][2]int) (key [16]byte, ok bool) {
	w := keyWriters.Get().(*keyWriter)
	defer keyWriters.Put(w)
	*w = keyWriter{out: w.out[:0], limit: maxKeyBytes}

	w.out = append(append(w.out, text[:]...), session[:]...)
	w.value(q.Prepared)
	w.number(uint64(len(q.Options)))
	for _, option := range q.Options {
		w.value(option)
	}
	w.arguments(q.Args, lists)
	sum := sha256.Sum256(w.out)
	return [16]byte(sum[:]), !w.failed
}

func (w *keyWriter) arguments(args []driver.NamedValue, lists [][2]int) {
	if slices.ContainsFunc(args, func(arg driver.NamedValue) bool { return arg.Name != "" }) {
		lists = nil // their places in the text are not those in args
	}
	for i := 0; i < len(args); {
		if at := slices.IndexFunc(lists, func(list [2]int) bool { return list[0] == i }); at >= 0 {
			if end := lists[at][1]; end > i+1 && end <= len(args) {
				list := args[i:end]
				w.sorted(len(list), func(j int) { w.value(list[j].Value) })
				i = end
				continue
			}
		}
		w.text(args[i].Name)
		w.value(args[i].Value)
		i++
	}
}

// sorted writes n items in an order that does not depend on the one in which they come.
func (w *keyWriter) sorted(n int, write func(i int)) {
	w.number(uint64(n))
	start := len(w.out)
	ends := make([]int, n)
	for i := range n {
		write(i)
		ends[i] = len(w.out) - start
	}
	written := bytes.Clone(w.out[start:])
	items := make([][]byte, n)
	from := 0
	for i, end := range ends {
		items[i] = written[from:end]
		from = end
	}
	slices.SortFunc(items, bytes.Compare)
	w.out = w.out[:start]
	for _, item := range items {
		w.out = append(w.out, item...)
	}
}

func (w *keyWriter) tag(t byte)      { w.out = append(w.out, t) }
func (w *keyWriter) number(n uint64) { w.out = binary.AppendUvarint(w.out, n) }

func (w *keyWriter) text(s string) {
	if w.fits(len(s)) {
		w.number(uint64(len(s)))
		w.out = append(w.out, s...)
	}
}

// bytes tells nil from empty, as drivers do.
func (w *keyWriter) bytes(b []byte) {
	w.truth(b == nil)
	if w.fits(len(b)) {
		w.number(uint64(len(b)))
		w.out = append(w.out, b...)
	}
}

func (w *keyWriter) truth(b bool) {
	if b {
		w.tag(1)
	} else {
		w.tag(0)
	}
}

func (w *keyWriter) fits(n int) bool {
	w.failed = w.failed || len(w.out)+n > w.limit
	return !w.failed
}

// value writes v with its type. The common types need no reflection.
func (w *keyWriter) value(v any) {
	switch v := v.(type) {
	case nil:
		w.tag('0')
	case int:
		w.tag('i')
		w.number(uint64(v))
	case int64:
		w.tag('l')
		w.number(uint64(v))
	case string:
		w.tag('s')
		w.text(v)
	case bool:
		w.tag('b')
		w.truth(v)
	case []byte:
		w.tag('x')
		w.bytes(v)
	case time.Time:
		// Some drivers send what String gives, which has the zone's name and the reading of the monotonic clock.
		w.tag('t')
		w.text(v.String())
		w.number(uint64(v.Unix()))
	case netip.Addr:
		w.tag('a')
		w.text(v.String())
	case netip.Prefix:
		w.tag('p')
		w.text(v.String())
	default:
		w.tag('r')
		w.other(v)
	}
}

func (w *keyWriter) other(v any) {
	w.depth++
	defer func() { w.depth-- }()
	w.failed = w.failed || w.depth > maxKeyDepth
	if !w.fits(0) {
		return
	}
	r := reflect.ValueOf(v)
	w.text(r.Type().PkgPath())
	w.text(r.Type().String())
	if r.Kind() == reflect.Pointer {
		w.truth(r.IsNil())
		if r.IsNil() {
			return
		}
	}
	if valuer, ok := v.(driver.Valuer); ok {
		value, err := valuer.Value()
		w.failed = w.failed || err != nil
		w.value(value)
		return
	}
	w.contents(r)
}

func (w *keyWriter) contents(r reflect.Value) {
	switch kind := r.Kind(); {
	case r.CanInt():
		w.number(uint64(r.Int()))
	case r.CanUint():
		w.number(r.Uint())
	case r.CanFloat():
		w.number(math.Float64bits(r.Float()))
	case kind == reflect.Bool:
		w.truth(r.Bool())
	case kind == reflect.String:
		w.text(r.String())
	case kind == reflect.Pointer:
		w.value(r.Elem().Interface())
	case kind == reflect.Slice && r.Type().Elem().Kind() == reflect.Uint8:
		w.bytes(r.Bytes())
	case kind == reflect.Slice, kind == reflect.Array:
		w.truth(kind == reflect.Slice && r.IsNil())
		w.number(uint64(r.Len()))
		for i := 0; i < r.Len() && w.fits(0); i++ {
			w.value(r.Index(i).Interface())
		}
	case kind == reflect.Map:
		w.truth(r.IsNil())
		entries := r.MapRange()
		w.sorted(r.Len(), func(int) {
			entries.Next()
			w.value(entries.Key().Interface())
			w.value(entries.Value().Interface())
		})
	case kind == reflect.Struct:
		for i := range r.NumField() {
			if !r.Type().Field(i).IsExported() { // it may be anything, such as a lock
				w.failed = true
				return
			}
			w.value(r.Field(i).Interface())
		}
	default:
		w.failed = true
	}
}
