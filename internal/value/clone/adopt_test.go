package clone_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/test/randvalue"
	"github.com/gencache/gencache/internal/value/clone"
)

const limit = 1 << 20

func adopt[V any](v V) (kept V, bytes int64) {
	kept, _, bytes = clone.New[V]().Adopt(v, limit)
	return kept, bytes
}

func adopted[V any](v V) V {
	kept, _ := adopt(v)
	return kept
}

func charge[V any](v V) int64 {
	_, bytes := adopt(v)
	return bytes
}

type row struct {
	ID   int
	Body string
}

func newRows(n int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{i, strings.Repeat("x", 500)}
	}
	return rows
}

func pointersTo(rows []row) (pointers []*row) {
	for _, r := range rows {
		pointers = append(pointers, &r)
	}
	return pointers
}

func TestAnAdoptedValueIsChargedWhatItKeepsAlive(t *testing.T) {
	type page struct{ Rows []*row }
	for name, build := range map[string]func() any{
		"the middle of some rows":   func() any { return newRows(100)[40:50] },
		"the end of some rows":      func() any { return newRows(100)[90:] },
		"the first of 100 pointers": func() any { return pointersTo(newRows(100))[:10] },
		"pointers into some rows":   func() any { rows := newRows(100); return []*row{&rows[3], &rows[7]} },
		"a piece of a long text":    func() any { return strings.Repeat("x", 50_000)[:2000] },
		"a page of 100 pointers":    func() any { return []*page{{pointersTo(newRows(100))[:10]}} },
		"a page behind two pointers": func() any {
			return &struct{ Page *page }{&page{pointersTo(newRows(100))[:10]}}
		},
		"a map of 1,790 ints": func() any { return mapOf(1790, func(i int) int { return i }) },
		"a map of 850 ints":   func() any { return mapOf(850, func(i int) int { return i }) },
		"a thinned map": func() any {
			m := mapOf(1000, func(i int) int { return i })
			for i := range 900 {
				delete(m, i)
			}
			return m
		},
	} {
		values, charged := make([]any, 200), int64(0)
		before := liveHeap()
		for i := range values {
			kept, bytes := adopt(build())
			values[i] = kept
			charged += bytes
		}
		assert.InEpsilon(t, charged, liveHeap()-before, 0.2, name)
		runtime.KeepAlive(values)
	}
}

func TestReusingABufferDoesNotChangeAnAdoptedValue(t *testing.T) {
	type name string
	type request struct {
		user   name
		Body   []byte
		Params map[string]any
	}
	for _, length := range []int{3, 1000} {
		buffer := bytes.Repeat([]byte("a"), length)
		text, want := unsafe.String(&buffer[0], length), string(buffer)
		gotText := adopted(text)
		got := adopted([]request{{name(text), buffer, map[string]any{text: text}}})
		clear(buffer)
		assert.Equal(t, want, gotText)
		assert.Equal(t, []request{{name(want), []byte(want), map[string]any{want: want}}}, got)
	}
}

func TestAdoptingNeverTakesMoreThanTheLimit(t *testing.T) {
	text := strings.Repeat("x", 10_000)
	same, suffixes := make([]string, 1000), make([]string, 1000)
	for i := range same {
		same[i], suffixes[i] = text, text[i:]
	}
	assert.Less(t, charge(same), int64(30_000))
	assert.Same(t, unsafe.StringData(text), unsafe.StringData(adopted(suffixes)[0]))

	cyclic := []any{nil}
	cyclic[0] = cyclic
	assert.Less(t, charge(cyclic), int64(100))
}

func TestThePrivateSlicesOfAnotherPackageAreLeftAlone(t *testing.T) {
	type report struct{ Text *bytes.Buffer }
	assert.Equal(t, 100, adopted(&report{bytes.NewBuffer(make([]byte, 1, 100))}).Text.Cap())
}

func TestDetachReadsNoMapAndFollowsNoPointer(t *testing.T) {
	type record struct {
		Name     string
		Body     []byte
		Shared   *[]string
		Changing map[int]string
	}
	changing := map[int]string{}
	use(t, func(i int) { changing[i%100] = "busy" })
	buffer := []byte("before")
	shared := new([]string)
	r := record{unsafe.String(&buffer[0], len(buffer)), buffer, shared, changing}
	clone.Detach(&r)
	copy(buffer, "after!")
	assert.Equal(t, "before", r.Name)
	assert.Equal(t, "before", string(r.Body))
	assert.Same(t, shared, r.Shared)
}

// use keeps calling f on another goroutine, until the test ends.
func use(t *testing.T, f func(i int)) {
	var wg sync.WaitGroup
	var stop atomic.Bool
	wg.Go(func() {
		for i := 0; !stop.Load(); i++ {
			f(i)
			runtime.Gosched()
		}
	})
	t.Cleanup(func() {
		stop.Store(true)
		wg.Wait()
	})
}

type (
	pool struct {
		mu   sync.Mutex
		Idle map[int]string
	}
	registry struct {
		mu    *sync.RWMutex
		names map[int]string
	}
	worker struct {
		jobs chan int
		done map[int]string
	}
	lazy struct {
		Body string
		_    sync.Once
		html []string
	}
)

// busyThings returns things that guard their own state, while other goroutines change that.
func busyThings(t *testing.T) []any {
	p := &pool{Idle: map[int]string{}}
	r, w := registry{new(sync.RWMutex), map[int]string{}}, &worker{make(chan int), map[int]string{}}
	text := new(bytes.Buffer)
	logger, client := slog.New(slog.NewTextHandler(text, nil)), &http.Client{Transport: &http.Transport{}}
	var latest atomic.Value
	var table sync.Map
	use(t, func(i int) {
		p.mu.Lock()
		p.Idle[i%100] = "connection"
		p.mu.Unlock()
		r.mu.Lock()
		r.names[i%100] = "name"
		r.mu.Unlock()
		w.done[i%100] = "job"
		text.Reset()
		logger.Info("used")
		client.CloseIdleConnections()
		latest.Store([]int{i})
		table.Store(i%100, i)
		_, cancel := context.WithCancel(t.Context())
		cancel()
	})
	return []any{p, &r, w, logger, client, &latest, &table, t.Context(), new(sql.DB)}
}

func TestWhatHasItsOwnLockIsNotWalked(t *testing.T) {
	for _, thing := range busyThings(t) {
		for range 200 {
			require.Less(t, charge(struct{ Thing any }{thing}), int64(200), "%T", thing)
			require.Same(t, thing, forCaller(struct{ Thing any }{thing}).Thing)
		}
	}
}

type settings struct{ Names map[int]string }

func TestASharedMapIsChargedByItsLength(t *testing.T) {
	long := strings.Repeat("x", 1000)
	shared := &settings{mapOf(100, func(i int) string { return long + fmt.Sprint(i) })}
	assert.InDelta(t, 6700, charge(struct{ Settings *settings }{shared}), 500)
	assert.InDelta(t, 6700, charge(struct{ names map[int]string }{shared.Names}), 500)
	assert.Greater(t, charge(shared), int64(100_000), "a map that is copied counts whole")
}

func TestNothingSharedIsReadForAValueThatIsNotMeasured(t *testing.T) {
	type page struct{ Settings *settings }
	shared := &settings{map[int]string{}}
	use(t, func(i int) { shared.Names[i%100] = "busy" })
	for range 1000 {
		kept, _ := clone.New[page]().AdoptUnmeasured(page{shared}, limit)
		require.Same(t, shared, kept.Settings)
	}
}

func TestTheExportedFieldsBesideAOnceAreCharged(t *testing.T) {
	assert.Greater(t, charge(struct{ Post *lazy }{&lazy{Body: strings.Repeat("x", 100_000), html: nil}}), int64(100_000))
}

// textsOutsidePointers returns the strings that v holds without a pointer, or an unexported slice or map, in between.
func textsOutsidePointers(v reflect.Value) (texts []string) {
	switch v.Kind() {
	case reflect.String:
		return []string{v.String()}
	case reflect.Interface:
		return textsOutsidePointers(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && (v.CanInterface() || v.Kind() == reflect.Array); i++ {
			texts = append(texts, textsOutsidePointers(v.Index(i))...)
		}
	case reflect.Map:
		for it := v.MapRange(); v.CanInterface() && it.Next(); {
			texts = append(append(texts, textsOutsidePointers(it.Key())...), textsOutsidePointers(it.Value())...)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			texts = append(texts, textsOutsidePointers(v.Field(i))...)
		}
	}
	return texts
}

func TestGeneratedValuesKeepTheirTextWhenItsBufferIsReused(t *testing.T) {
	buffer := make([]byte, 300)
	short, long := unsafe.String(&buffer[0], 3), unsafe.String(&buffer[0], 300)
	g := randvalue.New([]int{0, 1}, []string{short, long}, []sql.NullString{{}, {String: short}}, []any{
		nil, short, []string{long}, row{1, short}, map[string]any{"a": []any{short}}, [1]map[int]string{{1: long}},
		struct{ Labels map[int]string }{map[int]string{1: short}}, struct{ Row *row }{&row{}},
	})
	g.Unexported = true
	checked := 0
	for seed := range uint64(2000) {
		copy(buffer, strings.Repeat("a", 300))
		got := adopted(g.Value(g.Type(seed), seed).Interface())
		copy(buffer, strings.Repeat("?", 300))
		for _, text := range textsOutsidePointers(reflect.ValueOf(got)) {
			require.NotContains(t, text, "?", "seed %d: %T", seed, got)
			checked++
		}
	}
	assert.Greater(t, checked, 1500)
}
