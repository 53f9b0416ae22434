package deps

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/touch"
)

func setOf(p *Pool, names ...string) *Set {
	var scopes []touch.Scope
	for _, name := range names {
		scopes = append(scopes, touch.NewScope(name))
	}
	return p.Of(scopes)
}

func numbered(from, to int) (names []string) {
	for i := from; i < to; i++ {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

func rowKey(id int) *key.Key {
	var k key.Key
	key.SetRecord(&k, "row", id)
	return &k
}

func open() *Collector {
	var c Collector
	c.Open(&Pool{}, touch.Position{})
	return &c
}

func TestEqualScopesShareOneSet(t *testing.T) {
	var p Pool
	assert.Nil(t, setOf(&p))
	assert.Same(t, setOf(&p, "a", "b"), setOf(&p, "b", "a", "b"))
	assert.Same(t, setOf(&p, "a", "b"), p.Union(setOf(&p, "a"), nil, setOf(&p, "b")))
	large := setOf(&p, numbered(0, 1000)...)
	assert.Same(t, large, setOf(&p, numbered(0, 1000)...))
	assert.Same(t, large, p.Union(nil, large, large))
}

func TestUnionsAgreeWithListsOfScopes(t *testing.T) {
	var p Pool
	random, table := rand.New(rand.NewPCG(1, 2)), touch.NewTable(false, nil)
	sets, members, lastTouch := []*Set{nil}, []map[string]bool{{}}, map[string]uint64{}
	for range 1000 {
		from := random.IntN(500)
		names := numbered(from, from+random.IntN(12))
		parts, all := []*Set{setOf(&p, names...)}, map[string]bool{}
		for range random.IntN(3) {
			i := random.IntN(len(sets))
			parts = append(parts, sets[i])
			for name := range members[i] {
				names = append(names, name)
			}
		}
		for _, name := range names {
			all[name] = true
		}
		sets, members = append(sets, p.Union(parts...)), append(members, all)
		require.Len(t, sets[len(sets)-1].AllNames(), len(all))

		name := strconv.Itoa(random.IntN(500))
		table.Touch([]string{name})
		lastTouch[name] = table.Head()

		i, since, want := random.IntN(len(sets)), table.Head()-random.Uint64N(min(table.Head(), 30)), false
		for name := range members[i] {
			want = want || lastTouch[name] > since
		}
		scope, touched := sets[i].TouchedAfter(table, since, table.Head())
		require.Equal(t, want, touched)
		require.False(t, touched && (sets[i].Untouched(table, since) || !members[i][scope.Name]))
	}
}

func TestASharedSetIsChargedOnceAndUntilItsLastHolderGoes(t *testing.T) {
	var p Pool
	var firstCache, secondCache atomic.Int64
	menu := setOf(&p, numbered(0, 1000)...)
	a, b := p.Union(menu, setOf(&p, "a")), p.Union(menu, setOf(&p, "b"))
	paidByA, paidByB := a.Retain(&firstCache), b.Retain(&secondCache)
	assert.Greater(t, paidByA, int64(24*1000))
	assert.Less(t, paidByB, int64(500))
	assert.Equal(t, paidByB, a.Release())
	assert.Equal(t, paidByA, b.Release())
	assert.Equal(t, [2]int64{}, [2]int64{firstCache.Load(), secondCache.Load()})
}

func TestListGivesUpAtItsLimit(t *testing.T) {
	set := setOf(&Pool{}, numbered(0, 100)...)
	_, visited, ok := set.List(99)
	assert.False(t, ok)
	assert.Equal(t, 99, visited)
	scopes, _, _ := set.List(100)
	assert.Len(t, scopes, 100)
	assert.ElementsMatch(t, numbered(0, 100), set.AllNames())
}

func TestACollectorKeepsTheStrictestOfAll(t *testing.T) {
	c := open()
	var loaders sync.WaitGroup
	for i := range 20 {
		loaders.Go(func() {
			c.DependOn(strconv.Itoa(i % 10))
			c.ExpireAt(clock.Time(100 + i))
			c.ReadAt(touch.Position{Epoch: 1, Seq: uint64(5 + i)})
		})
	}
	loaders.Wait()
	inner := None
	inner.Restrict(&Restriction{Reason: event.EnclosesStale})
	c.Add(inner)
	c.MakePrivate(event.DontStore)
	c.Add(inner)

	d := c.Close()
	assert.True(t, c.Closed())
	assert.ElementsMatch(t, numbered(0, 10), d.Scopes.AllNames())
	assert.Equal(t, clock.Time(100), d.Expires)
	assert.Equal(t, &touch.Position{Epoch: 1, Seq: 5}, d.Replica)
	assert.Equal(t, &Restriction{Reason: event.DontStore, Private: true}, d.Restriction)
}

func TestReplicasOfTwoEpochsMakeAValuePrivate(t *testing.T) {
	c := open()
	c.ReadAt(touch.Position{Epoch: 1, Seq: 5})
	c.ReadAt(touch.Position{Epoch: 2, Seq: 9})
	assert.Equal(t, event.ReplicaBehind, c.Close().Restriction.Reason)
}

func TestEachKeyOfABatchGetsItsOwnAndWhatIsCommon(t *testing.T) {
	c := open()
	c.DependOn("common")
	c.ForKey(rowKey(0)).DependOn("own")
	c.ForKey(rowKey(9)).DependOn("unmatched")
	got := make([][]string, 2)
	c.CloseBatch(2, rowKey, func(i int, d Deps) { got[i] = d.Scopes.AllNames() })
	assert.ElementsMatch(t, []string{"common", "unmatched", "own"}, got[0])
	assert.ElementsMatch(t, []string{"common", "unmatched"}, got[1])
}
