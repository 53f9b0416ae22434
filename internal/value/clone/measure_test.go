package clone_test

import (
	"bytes"
	"container/list"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/value/clone"
)

func of[V any](v V) int64 { return clone.New[V]().Measure(v) }

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestTheMeasureIsCloseToTheHeap(t *testing.T) {
	type row struct {
		id    int
		title string
		at    time.Time
		tags  [2]*string
	}
	newRow := func(i int) row {
		tag := strings.Repeat("t", 40)
		return row{i, strings.Repeat("x", 100+i), time.Now(), [2]*string{&tag}}
	}
	for name, build := range map[string]func() any{
		"a string":       func() any { return strings.Repeat("x", 3000) },
		"spare capacity": func() any { return make([]byte, 1, 5000) },
		"a pointer":      func() any { return &[]row{newRow(1), newRow(2)} },
		"a big number":   func() any { return new(big.Int).Lsh(big.NewInt(1), 9000) },
		"a buffer":       func() any { return bytes.NewBuffer(make([]byte, 2000)) },
		"a small map":    func() any { return map[string]row{strings.Repeat("k", 20): newRow(1)} },
		"a large map":    func() any { return mapOf(3000, func(i int) int { return i }) },
		"large elements": func() any { return mapOf(20, func(int) [100]int { return [100]int{} }) },
		"one large one":  func() any { return mapOf(1, func(int) [100]int { return [100]int{} }) },
		"a map of rows":  func() any { return mapOf(100, newRow) },
		"a matrix": func() any {
			cells, rows := make([]float64, 100*100), make([][]float64, 100)
			for i := range rows {
				rows[i], cells = cells[:100], cells[100:]
			}
			return rows
		},
		"a ring": func() any {
			l := list.New()
			for i := range 100 {
				l.PushBack(newRow(i))
			}
			return l
		},
		"decoded JSON": func() (v any) {
			item := `{"title": "` + strings.Repeat("x", 70) + `", "scores": [1.5, 2.5], "author": {"name": "a name of some length"}}`
			require.NoError(t, json.Unmarshal([]byte("["+strings.Repeat(item+",", 19)+item+"]"), &v))
			return v
		},
	} {
		measured := of(build())
		values := make([]any, max(4<<20/measured, 20))
		before := liveHeap()
		for i := range values {
			values[i] = build()
		}
		assert.InEpsilon(t, (liveHeap()-before)/int64(len(values)), measured, 0.2, name)
		runtime.KeepAlive(values)
	}
}

func mapOf[V any](n int, value func(int) V) map[int]V {
	m := map[int]V{}
	for i := range n {
		m[i] = value(i)
	}
	return m
}

func TestValuesThatReferToNothingTakeNothing(t *testing.T) {
	assert.Zero(t, of(1))
	assert.Zero(t, of(""))
	assert.Zero(t, of([]byte(nil)))
	assert.Zero(t, of(make([]struct{}, 1000)))
	assert.Zero(t, of(struct {
		P *int
		M map[int]int
		S []string
		E error
		F func()
		C chan int
	}{}))
}

func TestWhatIsReferredToTwiceCountsOnce(t *testing.T) {
	text, numbers := strings.Repeat("x", 10_000), make([]int, 10_000)
	m, texts := map[int]string{1: text}, append(make([]string, 0, 100), text, strings.Repeat("y", 10_000))
	assert.Equal(t, of(text), of([2]string{text, text}))
	assert.Equal(t, of(numbers), of([3][]int{numbers[5000:], numbers, numbers[:1]}))
	assert.Equal(t, of(texts), of([2][]string{texts[:1], texts}))
	assert.Equal(t, of(m), of([2]map[int]string{m, m}))
	assert.Equal(t, of(&text), of([2]*string{&text, &text}))
}

func TestCyclesAndLongChainsEnd(t *testing.T) {
	slice, m, pointer := []any{nil}, map[int]any{}, new(any)
	slice[0], m[0], *pointer = slice, m, pointer
	for _, cyclic := range []any{slice, m, pointer} {
		assert.InDelta(t, 250, of(cyclic), 249)
	}

	type link struct{ next, previous *link }
	var chain *link
	for range 100_000 {
		chain = &link{chain, chain}
	}
	assert.EqualValues(t, 100_000*16, of(chain))
}

func TestWhatAValuePointsToWithoutOwningIsLeftOut(t *testing.T) {
	assert.Zero(t, of(time.Now().In(time.FixedZone("east", 3600))))
	assert.Zero(t, of(struct {
		db *sql.DB
		tx *sql.Tx
	}{new(sql.DB), new(sql.Tx)}))
}

func TestValuesThatReachIntoTheRuntimeCanBeMeasured(t *testing.T) {
	for _, v := range []any{reflect.TypeFor[sql.DB](), reflect.ValueOf(1), netip.MustParseAddr("fe80::1%zone"), fmt.Errorf("%w", sql.ErrNoRows)} {
		assert.Less(t, of(v), int64(1000), "%T", v)
	}
}
