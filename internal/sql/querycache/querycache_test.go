package querycache

import (
	"database/sql"
	"database/sql/driver"
	"io"
	"math"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/shapes"
)

func keyOfArgs(lists [][2]int, values ...any) (key [16]byte, ok bool) {
	var q Query
	for i, v := range values {
		arg := driver.NamedValue{Ordinal: i + 1, Value: v}
		if named, ok := v.(sql.NamedArg); ok {
			arg.Name = named.Name
			arg.Value = named.Value
		}
		q.Args = append(q.Args, arg)
	}
	var digest [32]byte
	return keyOf(&digest, &digest, &q, lists)
}

func TestArgumentsThatDifferHaveDifferentKeys(t *testing.T) {
	type status string
	type point struct{ X, Y int }
	noon := time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC)
	one, two := 1, 2
	seen := map[[16]byte][]any{}
	for _, args := range [][]any{
		{}, {nil}, {nil, nil}, {1}, {int64(1)}, {int32(1)}, {uint8(1)}, {1.0}, {float32(1)}, {true}, {"1"}, {status("1")},
		{0.0}, {math.Copysign(0, -1)}, {&one}, {&two}, {(*int)(nil)},
		{[]byte("1")}, {[]byte{}}, {[]byte(nil)}, {""}, {"a", "b"}, {"ab", ""},
		{[]int(nil)}, {[]int{}}, {[]int{1, 2}}, {[]int{2, 1}}, {[2]int{1, 2}}, {[]any{1, 2}}, {[]int{1}, 2},
		{noon}, {noon.In(time.FixedZone("", 3600))}, {noon.In(time.FixedZone("", 3601))}, {noon.Add(1)},
		{sql.NullInt64{}}, {sql.NullInt64{Int64: 1, Valid: true}}, {(*sql.NullInt64)(nil)},
		{sql.Named("a", 1)}, {sql.Named("b", 1)},
		{map[string]any{"a": 1, "b": 2}}, {map[string]any{"a": 2, "b": 1}}, {point{1, 2}}, {point{2, 1}},
		{netip.MustParseAddr("192.0.2.1")}, {netip.MustParseAddr("192.0.2.2")},
	} {
		key, ok := keyOfArgs(nil, args...)
		require.True(t, ok, "%#v", args)
		require.NotContains(t, seen, key, "%#v and %#v", args, seen[key])
		seen[key] = args
		again, _ := keyOfArgs(nil, args...)
		require.Equal(t, key, again, "%#v", args)
	}
}

func TestOnlyAListMayComeInAnyOrder(t *testing.T) {
	key := func(values ...any) [16]byte {
		key, ok := keyOfArgs([][2]int{{1, 4}}, values...)
		require.True(t, ok)
		return key
	}
	require.Equal(t, key(0, "a", "bb", 3, 9), key(0, 3, "bb", "a", 9))
	require.NotEqual(t, key(0, 1, 2, 3, 9), key(1, 0, 2, 3, 9))
	require.NotEqual(t, key(0, 1, 2, 3, 9), key(0, 1, 2, 9, 3))
	require.NotEqual(t, key(0, 1, 2), key(0, 2, 1), "too few arguments form no list")
}

func TestAnArgumentThatIsNotUnderstoodHasNoKey(t *testing.T) {
	loop := []any{nil, nil}
	loop[0], loop[1] = loop, loop
	for i, arg := range []any{func() {}, make(chan int), &sync.Mutex{}, loop, make([]byte, maxKeyBytes), make([]int64, maxKeyBytes)} {
		_, ok := keyOfArgs(nil, arg)
		require.False(t, ok, i)
	}
}

type column struct{ Name string }

func (c column) Bytes() int { return len(c.Name) }

func resultOf(values ...driver.Value) *Result[column] {
	r := newResult([]column{{"v"}})
	for _, v := range values {
		r.add([]driver.Value{v})
	}
	return r
}

func TestAResultComesBackFromARemoteWithItsTypes(t *testing.T) {
	codec := resultCodec[column]{gencache.ExactCodec[sent[column]]()}
	r := resultOf(nil, true, false, int64(-1), uint64(math.MaxUint64), 0.1, float32(0.1), "", "\xff", []byte(nil), []byte{}, []byte{1},
		time.Date(2020, 6, 1, 12, 0, 0, 1, time.UTC))
	r.ordered = true
	r.took = time.Second
	data, err := codec.Marshal(r)
	require.NoError(t, err)
	got, err := codec.Unmarshal(data)
	require.NoError(t, err)
	require.Equal(t, r, got)

	data, err = codec.exact.Marshal(sent[column]{Columns: r.Columns, Rows: 1, Kinds: []byte{kindString}})
	require.NoError(t, err)
	_, err = codec.Unmarshal(data)
	require.ErrorIs(t, err, errDamaged)
}

func TestAResultKeepsNoneOfTheDriversBytes(t *testing.T) {
	buffer := []byte("row")
	r := resultOf(buffer)
	clear(buffer)
	require.Equal(t, []driver.Value{[]byte("row")}, r.Row(0))
	require.False(t, r.add([]driver.Value{[]int{1}}), "the caller could change it")
}

func TestVerificationMindsTheOrderOfRowsOnlyIfTheQueryDoes(t *testing.T) {
	a, b := resultOf("x", "y", "y"), resultOf("y", "x", "y")
	require.True(t, a.equal(b))
	require.False(t, a.equal(resultOf("x", "x", "y")))
	a.ordered = true
	b.ordered = true
	require.False(t, a.equal(b))
}

// A trickle is a source whose rows come ten to the second.
type trickle struct {
	Source[column]
	left int
}

func (s *trickle) Next([]driver.Value) error {
	time.Sleep(100 * time.Millisecond)
	if s.left--; s.left < 0 {
		return io.EOF
	}
	return nil
}

func TestSlowRowsAreReadAheadOnlyForCallersWhoWantThemAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := load[column]{cache: &Cache[column]{maxBytes: maxResultBytes}, source: &trickle{left: 20}, shape: new(shapes.Shape)}
		r := resultOf()
		require.ErrorIs(t, l.readAhead(r), shapes.ErrTooSlow)
		require.Equal(t, 4, r.Rows)

		answer := Answer[column]{shape: l.shape}
		answer.Ended()
		l.source = &trickle{left: 20}
		r = resultOf()
		require.NoError(t, l.readAhead(r))
		require.Equal(t, 20, r.Rows)
	})
}
