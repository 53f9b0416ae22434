package shapes

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABusyShapeOutlivesAnyNumberOfRareOnes(t *testing.T) {
	var table Table
	for i := range 10 * maxShapes {
		table.Get("busy").Call()
		table.Get(strconv.Itoa(i)).Call()
	}
	stats := table.Stats()
	require.LessOrEqual(t, len(stats), maxShapes)
	require.Equal(t, "busy", stats[0].Shape)
	require.EqualValues(t, 10*maxShapes, stats[0].Calls)
}

func TestTheFrequentCausesAreKeptWithoutTheirValues(t *testing.T) {
	var table Table
	s := table.Get("shape")
	for i := range 100 {
		s.Touched("sql:posts/id="+strconv.Itoa(i), 2)
		s.Touched("sql:posts/id="+strconv.Itoa(i), 2)
		s.Touched("sql:table"+strconv.Itoa(i), 0)
	}
	touches := table.Stats()[0].Touches
	require.Len(t, touches, maxCauses)
	require.EqualValues(t, 200, touches[Touch{"sql:posts/id=", 2}])
}

func TestOneHitInNineCallsKeepsAShapeCached(t *testing.T) {
	leftAlone := func(callsPerHit int) bool {
		var table Table
		s := table.Get("shape")
		for i := range 100 * firstCredit * callsPerHit {
			if i%callsPerHit == 0 {
				s.Hit(0)
			} else {
				s.Miss("absent", false)
			}
		}
		return table.Stats()[0].LeftAlone
	}
	require.False(t, leftAlone(9))
	require.True(t, leftAlone(10))
}

func TestAnOutageOfTheLogIsNotHeldAgainstAShape(t *testing.T) {
	var table Table
	for range 2 * firstCredit {
		table.Get("shape").Miss("log unheard", true)
	}
	require.False(t, table.Stats()[0].LeftAlone)
}
