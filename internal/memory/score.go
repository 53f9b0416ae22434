package memory

// score is what a node is worth per byte: its recent uses, weighed by its load time and its size. A node of typical
// load time and size scores 1 for each use. Uses halve with each aging period.
type score float64

const (
	maxScore score = 15 // Ristretto counts no further

	// A node with this score has proved useful: it was used twice, or is small or slow to load.
	provenScore score = 1.5

	// The most that one use can score. It is well below maxScore, so that a node that is read constantly beats any
	// that was used once.
	maxUseScore score = 8
)

// clearlyAbove reports whether s exceeds other by more than one use. A smaller lead is often chance.
func (s score) clearlyAbove(other score) bool { return s > other+1.05 }

func (s score) rounded() uint8 { return uint8(s + 0.5) }

// useCount counts uses in sixteenths, so that halving keeps the fractions.
type useCount uint16

const (
	oneUse  = 16
	maxUses = 4095
)

// scoring is the state behind the scores.
type scoring struct {
	meanCost  float64 // of the current nodes, as of the latest write
	loadTimes loadTimes
	period    uint8 // counts aging periods
}

// useScore returns what one use of n scores.
func (m *Memory) useScore(n *Node) score {
	return min(score(m.meanCost/float64(n.Cost)*m.loadTimes.weight(n.trustedLoad)), maxUseScore)
}

func (m *Memory) score(n *Node) score { return min(score(n.uses)/oneUse*m.useScore(n), maxScore) }

// addUses counts uses of n, up to those that give it maxScore.
func (m *Memory) addUses(n *Node, uses float64) {
	limit := min(float64(maxScore/m.useScore(n)), maxUses)
	n.uses = useCount(oneUse * min(float64(n.uses)/oneUse+uses, limit))
}

// countWrite gives a new node the uses that its identity has earned, and one more. The identity's node so far is old,
// or nil.
func (m *Memory) countWrite(n, old *Node) {
	m.meanCost = float64(m.currentBytes()+int64(n.Cost)) / float64(m.current.count+1)
	n.period = m.period
	if old != nil {
		m.update(old)
		m.loadTimes.observe(n, old.lastLoad)
		n.uses, n.reported = old.uses, old.reported
	} else {
		earned, previousLoad := m.history.take(n.Hash)
		m.loadTimes.observe(n, previousLoad)
		m.addUses(n, float64(earned/m.useScore(n)))
		// A first use is never reported. The many identities that come only once would blur Ristretto's sketch.
		n.reported = max(earned.rounded(), 1)
		m.adapt(n)
	}
	returning := n.uses > 0
	m.addUses(n, 1)
	if returning {
		m.report(n)
	}
}

// update brings the uses of n up to date, and reports whether n was read since the last time.
func (m *Memory) update(n *Node) (read bool) {
	if periods := m.period - n.period; periods > 0 {
		n.uses >>= periods
		n.reported >>= periods
		n.period = m.period
	}
	if n.hits.Load() == 0 {
		return false
	}
	m.addUses(n, float64(n.hits.Swap(0)))
	n.retried = false
	return true
}

// report brings Ristretto's count for n up to its score. This is how Ristretto, which knows only how often a key
// was read, comes to weigh sizes and load times.
func (m *Memory) report(n *Node) {
	if s := m.score(n).rounded(); s > n.reported {
		m.protected.report(n.Hash, s-n.reported)
		n.reported = s
	}
}

// age lets the time of one eviction pass. A period ends when every cell of the history has been halved, which takes
// eight evictions for each entry that fits.
func (m *Memory) age() {
	if m.history.halveNext() {
		m.period++
	}
}
