package hitratio

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/workload"
)

func TestWithRoomEveryCacheMissesOnlyNewVersions(t *testing.T) {
	old, updated, another := workload.Read{ID: 1}, workload.Read{ID: 1, Version: 1}, workload.Read{ID: 2}
	reads := []workload.Read{old, old, old, updated, updated, another, updated}
	for _, c := range contenders {
		assert.Equal(t, 60.0, replay(c.open(1000), reads, 2), c.name)
	}
}

func TestNoCacheHoldsMoreThanItsRoom(t *testing.T) {
	reads := workload.Generate(workload.Loop(400), 1200, 0)
	for _, c := range contenders {
		if c.name != unlimited {
			assert.LessOrEqual(t, replay(c.open(100), reads, 400), 26.0, c.name)
		}
	}
}

func TestTheLeadIsOverTheBestPeerAlone(t *testing.T) {
	with := func(name string, ahead bool, ours float64) outcome {
		return outcome{scenario{name: name, ahead: ahead}, map[string]float64{
			peers.Gencache: ours, peers.Otter: 40, peers.LRU: 50.1, byIdentity: 70, unlimited: 90,
		}}
	}
	all := []outcome{with("a", true, 51.1), with("b", true, 51), with("c", false, 48.1)}
	assert.Equal(t, []report.Verdict{{Measured: "+0.9 to +1.0; not on b"}}, judge(all, true, ""))
	assert.Equal(t, []report.Verdict{{Measured: "-2.0 to -2.0", Met: true}}, judge(all, false, ""))
	assert.False(t, with("d", false, 48).met())
}
