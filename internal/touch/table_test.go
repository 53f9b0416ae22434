package touch

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// following returns a table that has heard the empty log of epoch 1.
func following() *Table {
	t := NewTable(true)
	t.Hear(Position{}, Page{From: Position{1, 0}})
	return t
}

// hear gives t the next touches of its log.
func hear(t *Table, scopes ...string) Position {
	at := t.Now().Position
	return t.Hear(at, Page{From: at, Scopes: scopes})
}

func admits(t *Table, at Position, lenient bool, scope string) bool {
	_, ok := t.Admit(at, lenient, Hash(scope))
	return ok
}

func TestTheTableAgreesWithAListOfTouches(t *testing.T) {
	table, last, random := NewTable(false), map[uint64]uint64{}, rand.New(rand.NewPCG(1, 2))
	// Few cells of the filter, so that scopes share them.
	pick := func() uint64 { return random.Uint64N(4) + filterSize*random.Uint64N(50) }
	for tick := uint64(1); tick <= 2000; tick++ {
		hash := pick()
		table.Touch([]string{IdentityScope(hash)})
		last[hash] = tick

		hash, since := pick(), tick-random.Uint64N(min(tick, 300))
		touched, forgotten := table.Touched(hash, since)
		require.Equal(t, last[hash] > since, touched)
		require.False(t, forgotten)
		require.False(t, touched && table.Quiet(hash, since))
		require.Equal(t, last[hash], table.Generation(hash))
	}
}

func TestOldTouchesAreForgottenSafelyAndMemoryIsBounded(t *testing.T) {
	heap := func() uint64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return m.HeapAlloc
	}
	before, table := heap(), following()
	start := table.Now()
	first := hear(table, "first")
	generation := table.Generation(Hash("first"))
	for i := range pages*pageSize - 1 {
		hear(table, strconv.Itoa(i))
	}
	assert.Less(t, heap(), before+24<<20)
	assert.True(t, admits(table, start.Position, false, "never"))
	assert.True(t, table.Latest(Hash("first"), first))

	hear(table, "turns the page")
	touched, forgotten := table.Touched(Hash("first"), start.Tick)
	assert.True(t, touched && forgotten)
	assert.Greater(t, table.Generation(Hash("first")), generation)
	assert.False(t, admits(table, start.Position, false, "first"))
	assert.False(t, admits(table, Position{Epoch: 9}, true, "first"))
	assert.False(t, table.Latest(Hash("first"), first))

	// This is the moment at which the table knows least.
	now := table.Now()
	touched, _ = table.Touched(Hash("never"), now.Tick-250_000)
	assert.False(t, touched)
	assert.True(t, admits(table, Position{1, now.Position.Seq - 250_000}, false, "never"))
}

func TestPagesThatRepeatOrComeLateChangeNothing(t *testing.T) {
	table := following()
	hear(table, "a", "b")
	before := table.Now()
	for name, c := range map[string]struct {
		asked Position
		page  Page
	}{
		"known":                      {Position{1, 0}, Page{From: Position{1, 0}, Scopes: []string{"a"}}},
		"a gap, to an older request": {Position{1, 0}, Page{From: Position{1, 5}, Scopes: []string{"f"}}},
		"of an epoch that has ended": {Position{}, Page{From: Position{9, 0}, Scopes: []string{"x", "y", "z"}}},
		"an append that is ahead":    {Position{1, 3}, Page{From: Position{1, 3}, Scopes: []string{"d"}}},
	} {
		table.Hear(c.asked, c.page)
		assert.Equal(t, before, table.Now(), name)
	}

	table.Hear(Position{1, 0}, Page{From: Position{1, 0}, Scopes: []string{"a", "b", "c"}})
	assert.Equal(t, Stamp{before.Tick + 1, Position{1, 3}}, table.Now(), "only what is new counts")
}

func TestAGapOrANewEpochVoidsThePositionsBeforeIt(t *testing.T) {
	for name, from := range map[string]Position{"gap": {1, 7}, "epoch": {2, 1}} {
		t.Run(name, func(t *testing.T) {
			table := following()
			at := hear(table, "x", "y", "a")
			tick := table.Head()
			table.Hear(at, Page{From: from})
			assert.Greater(t, table.ResetAt(), tick)
			assert.False(t, admits(table, at, false, "never"))
			assert.False(t, admits(table, Position{from.Epoch, from.Seq - 1}, false, "never"))
			assert.False(t, table.Latest(Hash("a"), at))
			assert.True(t, admits(table, from, false, "a"), "its old number means nothing here")
		})
	}
}

func TestAValueIsAdmittedFromTheTouchOfItsScopeOn(t *testing.T) {
	table := following()
	hear(table, "x", "a", "y")
	for seq, want := range []bool{false, false, true, true, true} {
		assert.Equal(t, want, admits(table, Position{1, uint64(seq)}, false, "a"), "at %d", seq)
	}
	other := Position{9, 100}
	assert.False(t, admits(table, other, false, "never"))
	assert.True(t, admits(table, other, true, "never"))
	assert.False(t, admits(table, other, true, "a"))
}

func TestAScopeIsRefusedUntilEachTouchOfItIsHeard(t *testing.T) {
	table := following()
	table.Touch([]string{"a", "a"})
	at := hear(table, "a", "a")
	table.Heard("a")
	assert.False(t, admits(table, at, false, "a"))
	assert.True(t, admits(table, at, false, "b"))
	table.Heard("a")
	assert.True(t, admits(table, at, false, "a"))

	table.Doubt()
	assert.False(t, admits(table, at, true, "b"))
	table.Heard(Everything)
	assert.True(t, admits(table, at, false, "b"))
	assert.Empty(t, table.unheard)
}

func TestResetAndEverythingOutdateValuesButOrderNoWrites(t *testing.T) {
	for scope, wantTouched := range map[string]bool{Reset: false, Everything: true} {
		t.Run(scope, func(t *testing.T) {
			table := following()
			loser, winner := hear(table, "key"), hear(table, "key")
			tick, generation := table.Head(), table.Generation(Hash("never"))
			after := hear(table, scope)

			touched, _ := table.Touched(Hash("never"), tick)
			assert.Equal(t, wantTouched, touched)
			assert.NotEqual(t, generation, table.Generation(Hash("never")))
			assert.False(t, admits(table, winner, false, "never"))
			assert.True(t, admits(table, after, false, "key"))
			assert.True(t, table.Latest(Hash("key"), winner))
			assert.False(t, table.Latest(Hash("key"), loser))
		})
	}
}
