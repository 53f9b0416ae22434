package clone_test

import (
	"database/sql"
	"fmt"
	"html/template"
	"maps"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/test/randvalue"
	"github.com/gencache/gencache/internal/value/clone"
	"github.com/gencache/gencache/internal/value/compare"
)

// forCaller returns what a caller gets after v has been stored.
func forCaller[V any](v V) V {
	c := clone.New[V]()
	kept, shape, _ := c.Adopt(v, limit)
	return c.Copy(kept, shape)
}

// eachCopy calls check with v as it is stored, as a caller gets it from there, and as one gets it if it is not stored.
func eachCopy[V any](v V, check func(V)) {
	check(adopted(v))
	check(forCaller(v))
	check(clone.New[V]().Copy(v, clone.Unknown))
}

func TestPlainDataBehindAFieldIsCopied(t *testing.T) {
	type (
		base   struct{ Tags []string }
		author struct {
			base
			Joined   *time.Time
			Settings *settings
		}
		post struct {
			Author *author
			Extra  map[string]any
		}
	)
	joined := time.Now()
	p := &post{&author{base{[]string{"a"}}, &joined, &settings{}}, map[string]any{"list": []any{map[string]int{"n": 1}}}}
	eachCopy(p, func(got *post) {
		require.Equal(t, p, got)
		assert.Same(t, p.Author.Settings, got.Author.Settings)
		got.Author.Tags[0] = "changed"
		*got.Author.Joined = time.Time{}
		got.Extra["list"].([]any)[0].(map[string]int)["n"] = 2

		assert.Equal(t, []string{"a"}, p.Author.Tags)
		assert.False(t, joined.IsZero())
		assert.Equal(t, []any{map[string]int{"n": 1}}, p.Extra["list"])
	})
}

type statusError struct{ Code int }

func (*statusError) Error() string { return "status" }

func TestWhatMayBeALiveObjectIsShared(t *testing.T) {
	type (
		locked struct {
			sync.Mutex
			N int
		}
		counted     struct{ N atomic.Int64 }
		withChannel struct{ Done chan int }
		withFunc    struct{ Run func() }
		withAny     struct{ Held []any }
	)
	everywhere := []any{&locked{}, &counted{}, big.NewInt(1), template.New("t"), time.UTC, sql.ErrNoRows, &statusError{}}
	for _, object := range everywhere {
		assert.Same(t, object, forCaller(object))
		assert.Same(t, object, forCaller([]any{object})[0])
		assert.Same(t, object, forCaller(struct{ Field any }{object}).Field)
	}
	for _, object := range []any{&settings{}, &withChannel{}, &withFunc{}, &withAny{}} {
		assert.NotSame(t, object, forCaller(object))
		assert.Same(t, object, forCaller(struct{ Field any }{object}).Field)
		assert.Same(t, object, forCaller(struct{ List []any }{[]any{object}}).List[0])
	}
	r := &row{}
	assert.Same(t, r, forCaller(struct{ hidden *row }{r}).hidden)
	assert.True(t, forCaller(map[*row]bool{r: true})[r])
}

func TestAnEmptyArrayOfLocksIsNoLock(t *testing.T) {
	type (
		state struct {
			_ [0]sync.Mutex
			_ [0]func()
		}
		message struct {
			_     state
			Names []string
			Inner *message
		}
	)
	m := &message{Inner: &message{Names: []string{"a"}}}
	forCaller(m).Inner.Names[0] = "changed"
	assert.Equal(t, "a", m.Inner.Names[0])
}

func TestTheSharedPartsOfATypeAreNamed(t *testing.T) {
	type page struct {
		Title    string
		Rows     []*row
		Edited   time.Time
		Settings *settings
		Prices   map[string]*big.Int
		DB       *sql.DB
		Next     *page
		index    map[string]int
	}
	assert.Equal(t, []string{
		"clone_test.page.Settings", "clone_test.page.Prices", "clone_test.page.DB", "clone_test.page.Next", "clone_test.page.index",
	}, clone.New[page]().Shared())
	assert.Equal(t, []string{"*big.Int"}, clone.New[*big.Int]().Shared())
	assert.Empty(t, clone.New[[]*model]().Shared())
	assert.Empty(t, clone.New[time.Time]().Shared())
	_ = page{}.index
}

func TestPointersBackToAParentLeadToItsCopy(t *testing.T) {
	type post struct {
		Labels   map[string]string // so a pointer to a post is not followed for its own sake
		Comments []struct{ Post, post *post }
	}
	posts := make([]post, 3)
	for i := range posts {
		posts[i].Comments = []struct{ Post, post *post }{{&posts[i], &posts[i]}}
	}
	eachCopy(posts, func(got []post) {
		assert.NotSame(t, &posts[1], &got[1])
		assert.Same(t, &got[1], got[1].Comments[0].Post)
		assert.Same(t, &got[1], got[1].Comments[0].post)
	})
	eachCopy(&posts[2], func(got *post) {
		assert.NotSame(t, &posts[2], got)
		assert.Same(t, got, got.Comments[0].Post)
	})
}

func TestPartsThatShareMemoryStillDoInACopy(t *testing.T) {
	type menu struct {
		Selected    *row
		SelectedID  *int
		Front, Back []row
		Scores      map[*row]int
		A, B        map[int]int
	}
	rows := newRows(10)
	m := map[int]int{}
	eachCopy(menu{&rows[4], &rows[4].ID, rows[:6], rows[3:], map[*row]int{&rows[9]: 1}, m, m}, func(got menu) {
		assert.NotSame(t, &rows[4], got.Selected)
		assert.Same(t, &got.Front[4], got.Selected)
		assert.Same(t, &got.Back[1], got.Selected)
		assert.Same(t, &got.Selected.ID, got.SelectedID)
		assert.Equal(t, 1, got.Scores[&got.Back[6]])
		assert.Equal(t, rows[3:], got.Back)
		assert.Equal(t, 6, cap(got.Front))
		got.A[1] = 1
		assert.Len(t, got.B, 1)
		assert.Empty(t, m)
	})
}

func TestDeepAndManifoldValuesAreCopied(t *testing.T) {
	type link struct{ Left, Right *link }
	var chain *link // it has 2^100,000 paths
	var boxes any
	for range 100_000 {
		chain = &link{chain, chain}
		boxes = [2]any{boxes, boxes}
	}
	length := 0
	for got := forCaller(chain); got != nil; got = got.Left {
		require.True(t, got != chain && got.Left == got.Right)
		chain = chain.Left
		length++
	}
	assert.Equal(t, 100_000, length)
	assert.EqualValues(t, 100_000*32, charge(forCaller(boxes)))
}

func TestAppendingToAnUnexportedSliceIsSafe(t *testing.T) {
	type report struct{ lines []string }
	assert.Equal(t, 1, cap(forCaller(report{make([]string, 1, 8)}).lines))
}

// scribble changes all that a caller owns of v, as the documentation of Cache describes that.
func scribble(v reflect.Value, inField bool) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && isOwn(v.Type().Elem(), inField) {
			scribble(v.Elem(), inField)
		}
	case reflect.Interface:
		scribble(v.Elem(), inField)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			scribble(v.Index(i), inField)
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			scribble(it.Value(), inField)
		}
		v.Clear()
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				scribble(v.Field(i), true)
			}
		}
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func isOwn(target reflect.Type, inField bool) bool {
	opaque := target.Kind() == reflect.Struct && !slices.ContainsFunc(reflect.VisibleFields(target), reflect.StructField.IsExported)
	return !opaque && (!inField || !holdsMapOrInterface(target))
}

func holdsMapOrInterface(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return holdsMapOrInterface(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return holdsMapOrInterface(f.Type) })
	}
	return t.Kind() == reflect.Map || t.Kind() == reflect.Interface
}

func TestGeneratedCopiesEqualTheirValuesAndAreIndependent(t *testing.T) {
	// The generator uses its leaves again and again, so those that are references give aliasing.
	newGenerator := func() *randvalue.Generator {
		numbers := []int{1, 2, 3}
		g := randvalue.New([]int{1, 2}, []string{"a", "b"}, []time.Time{{}, time.Unix(1, 0)},
			[][]int{numbers, numbers[1:]}, []*int{&numbers[2], new(int)},
			[]any{nil, "a", []any{1}, row{1, "a"}, &row{2, "b"}, map[string]any{"a": []string{"b"}}})
		g.Unexported = true
		return g
	}
	c := clone.New[any]()
	for seed := range uint64(2000) {
		of := newGenerator().Type(seed)
		value := func() any { return newGenerator().Value(of, seed).Addr().Interface() }
		requireUnchanged := func(what string, v any) {
			path, differ := compare.Diff(value(), v)
			require.False(t, differ, "seed %d: %s differs at %s: %v", seed, what, path, of)
		}
		given := value()
		kept, shape, _ := c.Adopt(given, limit)
		for _, got := range []any{c.Copy(kept, shape), c.Copy(kept, clone.Unknown)} {
			requireUnchanged("a copy", got)
			scribble(reflect.ValueOf(got), false)
		}
		requireUnchanged("the stored value", kept)
		scribble(reflect.ValueOf(kept), false)
		requireUnchanged("the given value", given)
	}
}

func TestRandomGraphsKeepTheirEdges(t *testing.T) {
	type node struct {
		Next  *node
		Range []node
	}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		nodes := make([]node, 1+r.IntN(8))
		edges := make([][2]int, len(nodes))
		for i := range nodes {
			edges[i] = [2]int{r.IntN(len(nodes)), r.IntN(len(nodes))}
			nodes[i] = node{&nodes[edges[i][0]], nodes[edges[i][1]:]}
		}
		eachCopy(nodes, func(got []node) {
			for i, to := range edges {
				require.True(t, &got[i] != &nodes[i] && got[i].Next == &got[to[0]] && &got[i].Range[0] == &got[to[1]], "seed %d", seed)
			}
		})
	}
}

type (
	model struct {
		ID          int64
		Title, Body string
		Tags        []string
		Updated     time.Time
		Author      *user
	}
	user struct {
		ID   int64
		Name string
	}
	labelled struct {
		Model  model
		Labels map[string]string
	}
)

func (m model) copyByHand() model {
	author := *m.Author
	m.Author = &author
	m.Tags = slices.Clone(m.Tags)
	return m
}

func hundred[T any](f func(i int) T) []T {
	list := make([]T, 100)
	for i := range list {
		list[i] = f(i)
	}
	return list
}

// Each copy should take at most twice as long as the one written by hand.
func BenchmarkCopyOf100Models(b *testing.B) {
	newModel := func(i int) model {
		return model{int64(i), "A title", "A body", []string{"go", "caching"}, time.Now(), &user{int64(i), fmt.Sprint("user ", i)}}
	}
	benchmarkCopy(b, "flat", newRows(100), slices.Clone)
	benchmarkCopy(b, "values", hundred(newModel), func(list []model) []model {
		return hundred(func(i int) model { return list[i].copyByHand() })
	})
	pointers := func(list []*model) []*model {
		return hundred(func(i int) *model {
			m := list[i].copyByHand()
			return &m
		})
	}
	authors := hundred(func(i int) *user { return &user{ID: int64(i)} })
	for name, distinct := range map[string]int{"pointers": 100, "ten authors": 10} {
		benchmarkCopy(b, name, hundred(func(i int) *model {
			m := newModel(i)
			m.Author = authors[i%distinct]
			return &m
		}), pointers)
	}
	benchmarkCopy(b, "with maps", hundred(func(i int) labelled { return labelled{newModel(i), map[string]string{"a": "b"}} }),
		func(list []labelled) []labelled {
			return hundred(func(i int) labelled { return labelled{list[i].Model.copyByHand(), maps.Clone(list[i].Labels)} })
		})
}

func benchmarkCopy[V any](b *testing.B, name string, v V, byHand func(V) V) {
	c := clone.New[V]()
	kept, shape, _ := c.Adopt(v, limit)
	b.Run(name+"/by hand", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			byHand(kept)
		}
	})
	b.Run(name+"/Copy", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			c.Copy(kept, shape)
		}
	})
}

func BenchmarkAdopt(b *testing.B) {
	m := model{1, "A title", "A body", []string{"go", "caching"}, time.Now(), nil}
	benchmarkAdopt(b, "string", m.Body)
	benchmarkAdopt(b, "bytes", []byte(m.Body))
	benchmarkAdopt(b, "struct", m)
	benchmarkAdopt(b, "pointer", &m)
	benchmarkAdopt(b, "100 rows", newRows(100))
}

func benchmarkAdopt[V any](b *testing.B, name string, v V) {
	c := clone.New[V]()
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			c.Adopt(v, limit)
		}
	})
}
