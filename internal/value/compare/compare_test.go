package compare_test

import (
	"errors"
	"log/slog"
	"math"
	"math/big"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/value/compare"
)

type (
	author struct{ Name, secret string }
	post   struct {
		Title  string
		Author *author
		edited time.Time
		extra  map[string]any
	}
	node struct {
		next  *node
		edges map[*node]bool
		n     int
	}
)

func berlin(t *testing.T) *time.Location {
	l, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	return l
}

func TestThePathLeadsToTheFirstDifferenceAndShowsNoValue(t *testing.T) {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	type job struct {
		Name string
		done chan struct{}
	}
	for _, c := range []struct {
		a, b any
		path string
	}{
		{1, 2, ""},
		{1, int64(1), ""},
		{nil, 0, ""},
		{[]int{}, []int(nil), ""},
		{[]int{1}, []int{1, 2}, ""},
		{[]byte("a"), []byte("b"), ""},
		{post{Author: &author{Name: "a"}}, post{Author: &author{Name: "b"}}, ".Author.Name"},
		{post{Author: &author{secret: "a"}}, post{Author: &author{}}, ".Author.secret"},
		{post{Author: &author{}}, post{}, ".Author"},
		{[]post{{}, {Title: "a"}, {Title: "a"}}, []post{{}, {}, {}}, "[1].Title"},
		{post{edited: noon}, post{edited: noon.Add(1)}, ".edited"},
		{post{extra: map[string]any{"password": author{Name: "a"}}}, post{extra: map[string]any{"password": author{}}}, ".extra[key].Name"},
		{map[string]int{"a": 0}, map[string]int{"b": 0}, "[key]"},
		{map[time.Time]author{noon: {Name: "a"}}, map[time.Time]author{noon: {}}, "[key].Name"},
		{big.NewInt(1), big.NewInt(2), ""},
		{time.FixedZone("", 1), time.FixedZone("", 2), ""},
		{errors.New("a"), errors.New("b"), ".s"},
		{&job{"a", make(chan struct{})}, &job{"b", make(chan struct{})}, ".Name"},
	} {
		path, differ := compare.Diff(c.a, c.b)
		assert.True(t, differ, "%v and %v", c.a, c.b)
		assert.Equal(t, c.path, path, "%v and %v", c.a, c.b)
	}
}

func TestValuesThatMeanTheSameAreEqual(t *testing.T) {
	type stamp time.Time
	now := time.Now()
	for _, pair := range [][2]any{
		{nil, nil},
		{math.NaN(), math.NaN()},
		{0.0, math.Copysign(0, -1)},
		{post{edited: now}, post{edited: now.In(berlin(t))}},
		{stamp(now), stamp(now.UTC())},
		{map[time.Time]int{now: 1}, map[time.Time]int{now.UTC(): 1}},
		{map[float64]int{math.NaN(): 1, -math.NaN(): 2}, map[float64]int{math.NaN(): 2, -math.NaN(): 1}},
		{map[*author]int{{Name: "a"}: 1, {Name: "b"}: 2}, map[*author]int{{Name: "a"}: 1, {Name: "b"}: 2}},
		{new(big.Int), new(big.Int).Sub(big.NewInt(1), big.NewInt(1))},
		{berlin(t), berlin(t)},
		{func() {}, func() {}},
	} {
		path, differ := compare.Diff(pair[0], pair[1])
		assert.False(t, differ, "%T at %q", pair[0], path)
	}
}

func TestCyclesAndLongChainsEnd(t *testing.T) {
	ring := func(length, last int) *node {
		end := &node{n: last}
		first := end
		for range length {
			first = &node{next: first}
		}
		end.next, end.edges = first, map[*node]bool{first: true, end: true}
		return first
	}
	for _, length := range []int{1, 50_000} {
		_, differ := compare.Diff(ring(length, 1), ring(length, 1))
		assert.False(t, differ)
		_, differ = compare.Diff(ring(length, 1), ring(length, 2))
		assert.True(t, differ)
	}
}

func TestWhatHasItsOwnLockIsNotRead(t *testing.T) {
	type client struct {
		sync.Mutex
		Idle map[int]int
	}
	type account struct {
		client *client
		logger *slog.Logger
		web    *http.Client
		uses   atomic.Int64
		Name   string
	}
	var wg sync.WaitGroup
	var stop atomic.Bool
	defer wg.Wait()
	defer stop.Store(true)
	busy := func(name string) *account {
		a := &account{
			client: &client{Idle: map[int]int{}}, web: &http.Client{Transport: &http.Transport{}}, Name: name,
			logger: slog.New(slog.NewTextHandler(&strings.Builder{}, nil)),
		}
		wg.Go(func() {
			for i := 0; i < 10_000 && !stop.Load(); i++ {
				a.client.Lock()
				a.client.Idle[i%100] = i
				a.client.Unlock()
				a.logger.Info("used", "times", a.uses.Add(1))
				a.web.CloseIdleConnections()
			}
		})
		return a
	}
	a, b := busy("a"), busy("b")
	for range 2000 {
		path, _ := compare.Diff(a, b)
		require.Equal(t, ".Name", path)
	}
	path, _ := compare.DiffCopy(reflect.ValueOf(a), reflect.ValueOf(b))
	assert.Equal(t, ".client.Mutex", path, "a copy that cannot be checked is not trusted")
}

func TestACopyMustKeepTheZoneOfATime(t *testing.T) {
	now := time.Now()
	_, offset := now.Zone()
	_, inBerlin := now.In(berlin(t)).Zone()
	for _, c := range []struct {
		original, copied *time.Location
		differ           bool
	}{
		{time.Local, time.FixedZone("", offset), false},
		{time.FixedZone("", 0), time.UTC, false},
		{berlin(t), berlin(t), false},
		{berlin(t), time.FixedZone("", inBerlin), true},
		{time.FixedZone("", inBerlin), berlin(t), true},
		{time.FixedZone("east", 3600), time.FixedZone("", 3600), true},
		{time.FixedZone("", 3601), time.FixedZone("", 3600), true},
	} {
		_, differ := compare.DiffCopy(reflect.ValueOf(now.In(c.original)), reflect.ValueOf(now.In(c.copied)))
		assert.Equal(t, c.differ, differ, "%q and %q", c.original, c.copied)
	}
}

func TestUnorderedSlicesAreEqualOnlyWithTheSameElementsAsOften(t *testing.T) {
	type row struct {
		ID   int
		Tags []string
	}
	rows := []*row{{1, []string{"a", "b"}}, {2, nil}, {2, nil}}
	_, differ := compare.DiffUnordered(rows, []*row{{2, nil}, {1, []string{"b", "a"}}, {2, nil}})
	assert.False(t, differ)
	path, differ := compare.DiffUnordered(rows, []*row{rows[0], rows[1], rows[0]})
	assert.True(t, differ)
	assert.Equal(t, "[2].ID", path)
	_, differ = compare.DiffUnordered([]byte("ab"), []byte("ba"))
	assert.True(t, differ, "bytes are no list of rows")
}
