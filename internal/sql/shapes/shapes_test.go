package shapes

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/touch"
)

var absent = Cause{reason: event.Absent}

func touched(scope string) Cause {
	return CauseOf(&event.Event{Reason: event.Touched, Scope: scope})
}

func newTable() *Table {
	return &Table{Describe: func(scope string, _ touch.Columns) Write { return Write{Table: scope} }}
}

// repeat makes n calls of a shape.
func repeat(s *Shape, n int, call func()) {
	for range n {
		s.Call()
		call()
	}
}

func TestABusyShapeOutlivesAnyNumberOfRareOnes(t *testing.T) {
	var table Table
	for i := range 10 * maxShapes {
		table.Get("busy").Call()
		table.Get(strconv.Itoa(i)).Call()
	}
	stats := table.Stats(Conditions{})
	require.LessOrEqual(t, len(stats), maxShapes)
	require.Equal(t, "busy", stats[0].Shape)
	require.EqualValues(t, 10*maxShapes, stats[0].Calls)
}

func TestCountingAHitAllocatesNothingAndTakesNoLock(t *testing.T) {
	var table Table
	text := strings.Repeat("shape", 20)
	s := table.Get(text)
	table.mu.Lock()
	defer table.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	require.Zero(t, testing.AllocsPerRun(100, func() {
		s := table.Get(text)
		s.Call()
		s.Hit(1, 2)
	}))
}

func TestTheFrequentCausesAreKeptWithoutTheirValues(t *testing.T) {
	table := newTable()
	s := table.Get("shape")
	for i := range 100 {
		s.Miss(touched("sql:posts/id="+strconv.Itoa(i)), time.Second)
		s.Miss(touched("sql:posts/id="+strconv.Itoa(i)), time.Second)
		s.Miss(touched("sql:table"+strconv.Itoa(i)), time.Second)
	}
	stats := table.Stats(Conditions{})[0]
	require.Len(t, stats.Costs, maxCauses)
	require.Equal(t, "sql:posts/id=?", stats.Costs[0].Table)
	require.EqualValues(t, 200, stats.Costs[0].Calls)
	require.Equal(t, 300*time.Second, stats.MissTime)
}

func TestOneHitInNineCallsKeepsAShapeCached(t *testing.T) {
	leftAlone := func(callsPerHit int) bool {
		var table Table
		s := table.Get("shape")
		for i := range 100 * firstCredit * callsPerHit {
			if i%callsPerHit == 0 {
				s.Hit(0, 0)
			} else {
				s.Miss(absent, 0)
			}
		}
		return table.Stats(Conditions{})[0].LeftAlone
	}
	require.False(t, leftAlone(9))
	require.True(t, leftAlone(10))
}

func TestNeitherAnOutageOfTheLogNorVerificationIsHeldAgainstAShape(t *testing.T) {
	var table Table
	for range 2 * firstCredit {
		table.Get("shape").Miss(Cause{reason: event.LogUnheard}, 0)
		table.Get("shape").Miss(Verified, 0)
	}
	require.False(t, table.Stats(Conditions{})[0].LeftAlone)
}

func TestTheShapeWithTheMostAvoidableTimeComesFirst(t *testing.T) {
	table := newTable()
	locks := table.Get("slowest, and nothing helps")
	repeat(locks, 1000, func() { locks.Pass(Refusal(ErrLocks), time.Second) })
	healthy := table.Get("busiest, and seldom outdated")
	repeat(healthy, 10_000, func() { healthy.Hit(0, time.Second) })
	repeat(healthy, 500, func() { healthy.Miss(touched("sql:posts"), time.Second) })
	quick := table.Get("quick")
	repeat(quick, 200, func() { quick.Miss(touched("sql:posts"), time.Millisecond) })
	slow := table.Get("slow")
	repeat(slow, 20, func() { slow.Miss(touched("sql:posts"), time.Second) })

	var order []string
	for _, s := range table.Stats(Conditions{}) {
		order = append(order, fmt.Sprint(s.Shape, ": ", s.Avoidable))
	}
	require.Equal(t, []string{"slow: 20s", "quick: 200ms", "busiest, and seldom outdated: 0s", "slowest, and nothing helps: 0s"}, order)
}

func TestCallsThatWereLeftAloneCountForTheCausesOfTheMisses(t *testing.T) {
	table := newTable()
	s := table.Get("shape")
	repeat(s, 300, func() { s.Miss(touched("sql:posts"), time.Second) })
	repeat(s, 100, func() { s.Miss(absent, time.Second) })
	repeat(s, 50, func() { s.Pass(Refusal(ErrBypassed), time.Second) })
	repeat(s, 4000, func() { s.Pass(Refusal(ErrLeftAlone), time.Second) })
	stats := table.Stats(Conditions{})[0]
	var calls []uint64
	for _, cost := range stats.Costs {
		calls = append(calls, cost.Calls)
	}
	assert.Equal(t, []uint64{3300, 1100, 50}, calls)
	assert.Equal(t, 3300*time.Second, stats.Avoidable)
	assert.EqualValues(t, 4050, stats.Passed)
}

func TestHitsThatSaveLittleSuggestPollUnlessItIsSet(t *testing.T) {
	var table Table
	s := table.Get("shape")
	repeat(s, 100, func() { s.Hit(90*time.Microsecond, 100*time.Microsecond) })
	stats := table.Stats(Conditions{})[0]
	assert.Equal(t, time.Millisecond, stats.Saved)
	assert.Equal(t, 9*time.Millisecond, stats.Avoidable)
	assert.Contains(t, stats.Costs[0].Help, "`Options.Log.Poll`")
	assert.Empty(t, table.Stats(Conditions{Polls: true})[0].Costs)
}

func TestAdviceEndsWhenItsCauseDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		s := table.Get("shape")
		advised := func() bool { return table.Stats(Conditions{})[0].Avoidable > 0 }
		call := func() { s.Pass(Refusal(ErrNotInstalled), time.Second) }
		repeat(s, 100, call)
		time.Sleep(time.Second)
		assert.True(t, advised())
		table.Installed()
		assert.False(t, advised())
		call()
		assert.True(t, advised())
		time.Sleep(adviceLasts + time.Second)
		assert.False(t, advised())
	})
}

func TestMoreMemoryIsSuggestedOnlyAfterEvictions(t *testing.T) {
	var table Table
	s := table.Get("shape")
	repeat(s, 100, func() { s.Miss(absent, time.Second) })
	assert.Empty(t, table.Stats(Conditions{})[0].Costs[0].Help)
	assert.Contains(t, table.Stats(Conditions{Evicts: true})[0].Costs[0].Help, "`MaxBytes`")
}

func TestATimestampIsRecognisedInItsUsualFormsUnlessItIsRounded(t *testing.T) {
	rounded := time.Now().Truncate(time.Minute)
	forms := func(at time.Time) []any {
		return []any{
			at, &at, sql.NullTime{Time: at, Valid: true}, at.Format(time.RFC3339), at.Format(time.DateTime),
			at.Unix(), int(at.UnixMilli()), at.UnixNano(),
		}
	}
	found := func(text string, arg any) bool {
		return absent.Refine(text, []driver.NamedValue{{Value: arg}}) != absent
	}
	for _, arg := range forms(rounded.Add(7 * time.Second)) {
		assert.True(t, found("", arg), "%T", arg)
	}
	others := []any{nil, 7, "a:b", (*time.Time)(nil), (*sql.NullTime)(nil), sql.NullTime{}, []byte("x"), struct{}{}}
	for _, arg := range append(forms(rounded), others...) {
		assert.False(t, found("SELECT a::text", arg), "%T", arg)
	}
	assert.True(t, found(`SELECT 1 WHERE at > '2026-01-02 15:04:05.123+00:00'`, nil))
	assert.False(t, found(`SELECT 1 WHERE at > '2026-01-02 15:04:00+05:30'`, nil))
}

func TestSlowRowsAreAdvisedALimit(t *testing.T) {
	assert.Equal(t, "Add a `LIMIT`.", newTable().explain(Refusal(ErrTooSlow), subject{}).Help)
}

func TestADriversErrorIsLeftOutOfACause(t *testing.T) {
	driverErr := Hide(errors.New("user=secret"))
	for _, err := range []error{
		fmt.Errorf("reading its connection's settings: %w", driverErr),
		fmt.Errorf("asking whether its connection is in a transaction: %w", driverErr),
		fmt.Errorf(untrackedPrefix+"reading the catalog: %w", Hide(fmt.Errorf("%w: %w", driverErr, context.Canceled))),
		fmt.Errorf("its connection is not to the log's primary, and gencache_log cannot be read there: %w", driverErr),
	} {
		why := newTable().ExplainForLoader(map[Cause]uint64{Refusal(err): 1}, 1)[0].Why
		assert.NotContains(t, why, "secret")
		assert.Regexp(t, `^(The cache failed while|Its connection) .*\w\.$`, why)
	}
}
