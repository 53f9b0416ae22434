package size_test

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
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/test/randvalue"
	"github.com/gencache/gencache/internal/value/compare"
	"github.com/gencache/gencache/internal/value/inspect"
	"github.com/gencache/gencache/internal/value/size"
)

const limit = 1 << 20

var sources = []size.Source{size.FromCaller, size.FromBatch, size.FromCodec}

func adopted[V any](v V, from size.Source) V {
	size.Adopt(&v, from, limit)
	return v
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
	for name, c := range map[string]struct {
		from  size.Source
		build func() any
	}{
		"the middle of some rows":   {size.FromBatch, func() any { return newRows(100)[40:50] }},
		"the end of some rows":      {size.FromCaller, func() any { return newRows(100)[90:] }},
		"the first of 100 pointers": {size.FromCaller, func() any { return pointersTo(newRows(100))[:10] }},
		"pointers into some rows":   {size.FromBatch, func() any { rows := newRows(100); return []*row{&rows[3], &rows[7]} }},
		"a piece of a long text":    {size.FromCaller, func() any { return strings.Repeat("x", 50_000)[:2000] }},
		"a page of 100 pointers":    {size.FromCaller, func() any { return []*page{{pointersTo(newRows(100))[:10]}} }},
		"a page behind two pointers": {size.FromCaller, func() any {
			return &struct{ Page *page }{&page{pointersTo(newRows(100))[:10]}}
		}},
		"a map of 1,790 ints": {size.FromCaller, func() any { return mapOf(1790, func(i int) int { return i }) }},
		"a map of 850 ints":   {size.FromCaller, func() any { return mapOf(850, func(i int) int { return i }) }},
		"a thinned map": {size.FromCaller, func() any {
			m := mapOf(1000, func(i int) int { return i })
			for i := range 900 {
				delete(m, i)
			}
			return m
		}},
	} {
		values, charged := make([]any, 200), int64(0)
		before := liveHeap()
		for i := range values {
			values[i] = c.build()
			charged += size.Adopt(&values[i], c.from, limit)
		}
		assert.InEpsilon(t, charged, liveHeap()-before, 0.2, name)
		runtime.KeepAlive(values)
	}
}

func TestAPointerIsReplacedOnlyWhereThatIsNeededAndSafe(t *testing.T) {
	type (
		user struct {
			Roles  []string
			Groups map[string][]int
		}
		counted struct{ _ atomic.Int64 }
		tree    struct{ Children []struct{ Parent any } }
	)
	for _, from := range sources {
		u := &user{Roles: make([]string, 1, 8)}
		got := adopted(u, from)
		assert.Equal(t, from == size.FromBatch, got != u)
		assert.Equal(t, 1, cap(got.Roles))

		u.Groups = map[string][]int{"a": make([]int, 1, 8)}
		assert.Equal(t, 1, cap(adopted(u, from).Groups["a"]))
		assert.Equal(t, 8, cap(u.Groups["a"]), "others may be reading the original")
		assert.True(t, adopted(map[*user]bool{u: true}, from)[u])
		u.Groups = nil

		c, root := &counted{}, &tree{Children: make([]struct{ Parent any }, 1)}
		root.Children[0].Parent = root
		assert.Same(t, c, adopted(c, from))
		assert.Same(t, root, adopted(root, from))
		assert.Same(t, time.UTC, adopted(time.UTC, from))
		assert.Same(t, u, adopted(struct{ Owner *user }{u}, from).Owner)
		assert.Same(t, sql.ErrNoRows, adopted(sql.ErrNoRows, from))
	}
}

func TestOnlyThePointersThatLeadToASliceInAMapAreReplaced(t *testing.T) {
	type (
		plan struct{ Name string }
		post struct {
			Plan   *plan
			Author *author
		}
	)
	free, a := &plan{"free"}, &author{Groups: map[string][]int{"a": make([]int, 1, 8)}}
	a.Mentor = a
	for _, from := range sources {
		got := adopted([]*post{{free, a}, {free, a}}, from)
		assert.Equal(t, 1, cap(got[1].Author.Groups["a"]))
		assert.Same(t, got[0].Author, got[1].Author.Mentor)
		assert.Same(t, free, got[0].Plan)
	}
}

type author struct {
	Mentor *author
	Groups map[string][]int
}

func TestAPointerIntoTheValueItselfStaysRight(t *testing.T) {
	type menu struct {
		Items    []row
		Selected *row
	}
	items := newRows(10)
	got := adopted(menu{items[:5], &items[2]}, size.FromCaller)
	assert.Same(t, &got.Items[2], got.Selected)
	assert.Equal(t, 5, cap(got.Items))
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
		gotText := adopted(text, size.FromCaller)
		got := adopted([]request{{name(text), buffer, map[string]any{text: text}}}, size.FromCaller)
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
	assert.Less(t, size.Adopt(&same, size.FromCaller, limit), int64(30_000))
	assert.Same(t, unsafe.StringData(text), unsafe.StringData(adopted(suffixes, size.FromCaller)[0]))

	cyclic := []any{nil}
	cyclic[0] = cyclic
	assert.Less(t, size.Adopt(&cyclic, size.FromCaller, limit), int64(100))
}

func TestThePrivateSlicesOfAnotherPackageAreLeftAlone(t *testing.T) {
	type report struct{ Text *bytes.Buffer }
	assert.Equal(t, 100, adopted(&report{bytes.NewBuffer(make([]byte, 1, 100))}, size.FromCaller).Text.Cap())
}

func TestDetachAndClipReadNoMapAndFollowNoField(t *testing.T) {
	type value struct {
		Name     string
		Roles    [1][]string
		Shared   *[]string
		Changing map[int]string
	}
	shared, changing, buffer := make([]string, 1, 8), map[int]string{}, []byte("before")
	use(t, func(i int) { changing[i%100] = "busy" })
	given := value{unsafe.String(&buffer[0], len(buffer)), [1][]string{shared}, &shared, changing}
	roomy, tight, behindPointer := given, given, &given
	size.Detach(&roomy, size.FromCaller, limit)
	size.Detach(&tight, size.FromCaller, 2)
	size.Detach(&behindPointer, size.FromCaller, limit)
	size.Clip(&tight)
	size.Clip(&behindPointer)
	copy(buffer, "after!")
	assert.Equal(t, []string{"before", "after!"}, []string{roomy.Name, tight.Name})
	assert.Equal(t, []int{1, 1, 1, 8}, []int{cap(roomy.Roles[0]), cap(tight.Roles[0]), cap(given.Roles[0]), cap(shared)})
	assert.Same(t, &given, behindPointer)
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
		mu     sync.Mutex
		Idle   map[int]string
		buffer []byte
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
	p := &pool{Idle: map[int]string{}, buffer: make([]byte, 100_000)}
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
		for i := range 500 {
			holder := struct{ Thing any }{thing}
			require.Less(t, size.Adopt(&holder, sources[i%3], limit), int64(200), "%T", thing)
			size.Adopt(&thing, sources[i%3], limit)
		}
	}
}

// A service is safe for concurrent use, but its lock is not where a walk could find it.
type service struct{ sessions map[int]string }

func (*service) String() string { return "service" }

func TestAMapThatALockElsewhereMayGuardIsOnlyCounted(t *testing.T) {
	s := &service{mapOf(100, func(int) string { return "" })}
	use(t, func(i int) { s.sessions[i%100] = "busy" })
	for i := range 2000 {
		holder := struct{ Service fmt.Stringer }{s}
		require.InDelta(t, 3500, size.Adopt(&holder, sources[i%3], limit), 500)
	}
}

func TestAValueWithItsOwnLockIsStillCharged(t *testing.T) {
	body := strings.Repeat("x", 100_000)
	assert.Greater(t, of(&pool{buffer: []byte(body)}), int64(100_000))
	assert.Greater(t, of([]*pool{{Idle: mapOf(10_000, func(int) string { return "" })}}), int64(200_000))
	assert.Greater(t, of(struct{ Post *lazy }{&lazy{Body: body, html: nil}}), int64(100_000))
}

// roomyPart returns the path of a slice in v that append would write into.
func roomyPart(v reflect.Value) string {
	within := func(step string, part reflect.Value) string {
		if path := roomyPart(part); path != "" {
			return step + path
		}
		return ""
	}
	path := ""
	switch v.Kind() {
	case reflect.Pointer:
		return within("*", v.Elem())
	case reflect.Slice, reflect.Array:
		if v.Cap() > v.Len() {
			return " has room"
		}
		for i := range v.Len() {
			path += within("[i]", v.Index(i))
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			path += within("[key]", it.Value())
		}
	case reflect.Struct:
		for _, f := range inspect.StructOf(v.Type()).Fields {
			if f.IsExported() {
				path += within("."+f.Name, v.Field(f.Index[0]))
			}
		}
	}
	return path
}

func TestGeneratedValuesAreMeasuredUnchangedAndSafeToAppendTo(t *testing.T) {
	g := randvalue.New([]int{0, 1}, []string{"", "a", strings.Repeat("b", 300)}, []time.Time{{}, time.Now()}, busyThings(t))
	g.Unexported = true
	for seed := range uint64(3000) {
		of, from := g.Type(seed), sources[seed%3]
		given, want := g.Value(of, seed).Interface(), g.Value(of, seed).Interface()
		got := given
		require.GreaterOrEqual(t, size.Adopt(&got, from, limit), int64(0))
		about := fmt.Sprintf("seed %d: %v", seed, of)
		for _, v := range []any{got, given} {
			path, differ := compare.Diff(want, v)
			require.False(t, differ, "%s at %s", about, path)
		}
		if of.Kind() != reflect.Interface {
			require.Empty(t, roomyPart(reflect.ValueOf(got)), about)
		}
	}
}

// textsOutsidePointers returns the strings that v holds without a pointer in between.
func textsOutsidePointers(v reflect.Value) (texts []string) {
	switch v.Kind() {
	case reflect.String:
		return []string{v.String()}
	case reflect.Interface:
		return textsOutsidePointers(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			texts = append(texts, textsOutsidePointers(v.Index(i))...)
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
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
		got := adopted(g.Value(g.Type(seed), seed).Interface(), sources[seed%2])
		copy(buffer, strings.Repeat("?", 300))
		for _, text := range textsOutsidePointers(reflect.ValueOf(got)) {
			require.NotContains(t, text, "?", "seed %d: %T", seed, got)
			checked++
		}
	}
	assert.Greater(t, checked, 2000)
}

func BenchmarkAdopt(b *testing.B) {
	type post struct {
		ID          int64
		Title, Body string
		Tags        []string
		Updated     time.Time
	}
	p := post{1, "A title", strings.Repeat("x", 200), []string{"go", "caching"}, time.Now()}
	benchmarkAdopt(b, "string", p.Body)
	benchmarkAdopt(b, "bytes", []byte(p.Body))
	benchmarkAdopt(b, "struct", p)
	benchmarkAdopt(b, "pointer", &p)
	benchmarkAdopt(b, "100 rows", newRows(100))
}

func benchmarkAdopt[V any](b *testing.B, name string, v V) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		kept := new(V)
		for b.Loop() {
			*kept = v
			size.Adopt(kept, size.FromCaller, limit)
		}
	})
}
