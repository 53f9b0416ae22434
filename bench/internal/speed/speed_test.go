package speed

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/timing"
)

func measured(ours timing.Result) measurement {
	return measurement{
		row:     &row{baseline: peers.Otter, target: 0.5, noAlloc: true},
		names:   []string{peers.Gencache, peers.Otter},
		results: map[string]timing.Result{peers.Gencache: ours, peers.Otter: {Nanos: 100}},
	}
}

func TestARowIsJudgedByItsWorstSetting(t *testing.T) {
	fast, slow := measured(timing.Result{Nanos: 50}), measured(timing.Result{Nanos: 51})
	allocating := measured(timing.Result{Nanos: 20, Allocs: 1})
	assert.True(t, verdict([]measurement{fast}).Met)

	v := verdict([]measurement{fast, slow, allocating})
	assert.False(t, v.Met)
	assert.Equal(t, "0.20 to 0.51; allocates in 1; met in 1 of 3 settings", v.Measured)
}

func TestARowOfHitsThatMissedGetsANote(t *testing.T) {
	assert.Empty(t, measured(timing.Result{}).strays())
	assert.Equal(t, []string{"In `/0//0`, gencache missed 0.001 keys per call, not 0."}, measured(timing.Result{Missed: 0.001}).strays())
}
