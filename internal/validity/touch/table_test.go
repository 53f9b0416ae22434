package touch

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/api"
)

// following returns a table that has read the empty log of epoch 1.
func following() *Table {
	t := NewTable(true, func(uint64) {})
	t.Apply(Position{}, Page{From: Position{Epoch: 1, Seq: 0}})
	return t
}

// apply gives t the next touches of its log.
func apply(t *Table, scopes ...string) Position {
	at := t.Now().Position
	return t.Apply(at, Page{From: at, Scopes: api.Scopes(scopes)})
}

func covers(t *Table, at Position, lenient bool, scope string) bool {
	_, ok := t.Covers(at, lenient, []Scope{NewScope(scope)})
	return ok
}

func TestTheTableAgreesWithAListOfTouches(t *testing.T) {
	table, last, random := NewTable(false, func(uint64) {}), map[uint64]uint64{}, rand.New(rand.NewPCG(1, 2))
	// Few cells of the filter, so that scopes share them.
	pick := func() uint64 { return random.Uint64N(4) + filterSize*random.Uint64N(50) }
	for tick := uint64(1); tick <= 2000; tick++ {
		hash := pick()
		table.Touch([]string{IdentityScope(hash)})
		last[hash] = tick

		hash, since := pick(), tick-random.Uint64N(min(tick, 300))
		at, forgotten := table.LastTouch(hash, since)
		touched := at > 0
		require.Equal(t, last[hash] > since, touched)
		require.False(t, forgotten)
		require.False(t, touched && table.Untouched(hash, since))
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
	first := apply(table, "first")
	generation := table.Generation(Hash("first"))
	for i := range pages*pageSize - 1 {
		apply(table, strconv.Itoa(i))
	}
	assert.Less(t, heap(), before+24<<20)
	assert.True(t, covers(table, start.Position, false, "never"))
	assert.True(t, table.Latest(Hash("first"), first))

	apply(table, "turns the page")
	at, forgotten := table.LastTouch(Hash("first"), start.Tick)
	assert.True(t, at > 0 && forgotten)
	assert.Greater(t, table.Generation(Hash("first")), generation)
	assert.False(t, covers(table, start.Position, false, "first"))
	assert.False(t, covers(table, Position{Epoch: 9}, true, "first"))
	assert.False(t, table.Latest(Hash("first"), first))

	// This is the moment at which the table knows least.
	now := table.Now()
	at, _ = table.LastTouch(Hash("never"), now.Tick-250_000)
	assert.Zero(t, at)
	assert.True(t, covers(table, Position{Epoch: 1, Seq: now.Position.Seq - 250_000}, false, "never"))
}

func TestPagesThatRepeatOrComeLateChangeNothing(t *testing.T) {
	table := following()
	apply(table, "a", "b")
	before := table.Now()
	for name, c := range map[string]struct {
		asked Position
		page  Page
	}{
		"known":                      {Position{Epoch: 1, Seq: 0}, Page{From: Position{Epoch: 1, Seq: 0}, Scopes: []api.Scope{"a"}}},
		"a gap, to an older request": {Position{Epoch: 1, Seq: 0}, Page{From: Position{Epoch: 1, Seq: 5}, Scopes: []api.Scope{"f"}}},
		"of an epoch that has ended": {Position{}, Page{From: Position{Epoch: 9, Seq: 0}, Scopes: []api.Scope{"x", "y", "z"}}},
		"an append that is ahead":    {Position{Epoch: 1, Seq: 3}, Page{From: Position{Epoch: 1, Seq: 3}, Scopes: []api.Scope{"d"}}},
	} {
		table.Apply(c.asked, c.page)
		assert.Equal(t, before, table.Now(), name)
	}

	table.Apply(Position{Epoch: 1, Seq: 0}, Page{From: Position{Epoch: 1, Seq: 0}, Scopes: []api.Scope{"a", "b", "c"}})
	assert.Equal(t, Stamp{before.Tick + 1, Position{Epoch: 1, Seq: 3}}, table.Now(), "only what is new counts")
}

func TestAGapOrANewEpochVoidsThePositionsBeforeIt(t *testing.T) {
	for name, from := range map[string]Position{"gap": {Epoch: 1, Seq: 7}, "epoch": {Epoch: 2, Seq: 1}} {
		t.Run(name, func(t *testing.T) {
			table := following()
			at := apply(table, "x", "y", "a")
			tick := table.Head()
			table.Apply(at, Page{From: from})
			assert.Greater(t, table.ResetAt(), tick)
			assert.False(t, covers(table, at, false, "never"))
			assert.False(t, covers(table, Position{Epoch: from.Epoch, Seq: from.Seq - 1}, false, "never"))
			assert.False(t, table.Latest(Hash("a"), at))
			assert.True(t, covers(table, from, false, "a"), "its old number means nothing here")
		})
	}
}

func TestAValueIsCoveredFromTheTouchOfItsScopeOn(t *testing.T) {
	table := following()
	apply(table, "x", "a", "y")
	for seq, want := range []bool{false, false, true, true, true} {
		assert.Equal(t, want, covers(table, Position{Epoch: 1, Seq: uint64(seq)}, false, "a"), "at %d", seq)
	}
	other := Position{Epoch: 9, Seq: 100}
	assert.False(t, covers(table, other, false, "never"))
	assert.True(t, covers(table, other, true, "never"))
	assert.False(t, covers(table, other, true, "a"))
}

func TestAScopeIsRefusedUntilEachTouchOfItIsSettled(t *testing.T) {
	table := following()
	table.Touch([]string{"a", "a"})
	at := apply(table, "a", "a")
	table.Settle("a")
	assert.False(t, covers(table, at, false, "a"))
	assert.True(t, covers(table, at, false, "b"))
	table.Settle("a")
	assert.True(t, covers(table, at, false, "a"))

	table.PendEverything()
	assert.False(t, covers(table, at, true, "b"))
	table.Settle(Everything)
	assert.True(t, covers(table, at, false, "b"))
	assert.Empty(t, table.pending)
}

func TestResetAndEverythingOutdateValuesButOrderNoWrites(t *testing.T) {
	for scope, wantTouched := range map[string]bool{Reset: false, Everything: true} {
		t.Run(scope, func(t *testing.T) {
			table := following()
			loser, winner := apply(table, "key"), apply(table, "key")
			tick, generation := table.Head(), table.Generation(Hash("never"))
			after := apply(table, scope)

			at, _ := table.LastTouch(Hash("never"), tick)
			assert.Equal(t, wantTouched, at > 0)
			assert.NotEqual(t, generation, table.Generation(Hash("never")))
			assert.False(t, covers(table, winner, false, "never"))
			assert.True(t, covers(table, after, false, "key"))
			assert.True(t, table.Latest(Hash("key"), winner))
			assert.False(t, table.Latest(Hash("key"), loser))
		})
	}
}

func TestReadersGetInDuringALargeTouch(t *testing.T) {
	scopes := make([]string, 20_000)
	for i := range scopes {
		scopes[i] = IdentityScope(uint64(i))
	}
	table := NewTable(false, func(uint64) { runtime.Gosched() })
	seen := make(chan uint64)
	go func() {
		for table.Head() == 0 {
			runtime.Gosched()
		}
		seen <- table.Now().Tick
	}()
	table.Touch(scopes)
	assert.Less(t, <-seen, table.Head())
}

func TestSpellingsOfAUUIDHashAlike(t *testing.T) {
	const usual = "0190b6f2-7c3a-7def-8abc-0123456789ab"
	for _, spelling := range []string{strings.ToUpper(usual), "{" + usual + "}", "urn:uuid:" + usual, strings.ReplaceAll(usual, "-", "")} {
		assert.Equal(t, Hash("user/"+usual+"/posts"), Hash("user/"+spelling+"/posts"), spelling)
	}
	assert.NotEqual(t, Hash("User/"+usual), Hash("user/"+usual))
}
