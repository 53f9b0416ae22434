package memory

const (
	// The sweep visits some nodes for each write, a batch at a time. Few are enough to notice obsolete ones. It takes
	// more the more nodes Ristretto holds, to keep it informed of their uses.
	minVisitsPerWrite = 0.5
	maxVisitsPerWrite = 4
	sweepBatch        = 32

	// The sweep goes on for as long as room is needed, until it has seen this many live nodes in a row. So obsolete
	// nodes go before live ones until they are about one in fifty, and the rest go within one round of the sweep.
	obsoleteGap = 128

	// Ristretto evicts the least used of this many entries.
	victimSample = 5

	// A node is large if it costs this many times the mean.
	largeFactor = 4
)

// sweeper is the state of the sweep, which goes round the current nodes a few at a time.
type sweeper struct {
	cursor        cursor
	batch         [sweepBatch + bucketSlots]*Node
	visitsDue     float64 // negative while the sweep is ahead
	sinceObsolete int     // live nodes seen since the last obsolete one

	victimScore score // what Ristretto's next victim is likely to score: the least of the last full sample
	sampleLeast score
	sampled     int
}

// sweep does the share of a write as large as so many typical nodes.
func (m *Memory) sweep(size int) {
	protectedShare := float64(m.protected.count) / float64(m.current.count+1)
	m.visitsDue += float64(size) * max(maxVisitsPerWrite*protectedShare, minVisitsPerWrite)
	for left := m.current.count; left > 0 && m.current.count > 0; {
		searching := m.sinceObsolete < obsoleteGap && m.full()
		if m.visitsDue <= 0 && !searching {
			return
		}
		batch := m.current.next(&m.cursor, min(sweepBatch, left), m.batch[:0])
		obsolete := m.hooks.Obsolete(batch)
		for i, n := range batch {
			if n.region != nowhere { // a batch may go round a very small index twice
				m.visit(n, obsolete>>i&1 != 0)
			}
		}
		clear(batch)
		left -= len(batch)
		m.visitsDue = max(m.visitsDue-float64(len(batch)), -sweepBatch)
	}
	m.visitsDue = 0
}

func (m *Memory) visit(n *Node, obsolete bool) {
	if obsolete {
		m.sinceObsolete = 0
		makesRoom := m.full() // a change of tables also sweeps
		m.detach(n)
		m.drop(n, makesRoom)
		return
	}
	m.sinceObsolete = min(m.sinceObsolete+1, obsoleteGap)
	if !n.region.protected() {
		return
	}
	m.update(n)
	if m.wastesRoom(n) {
		m.detach(n)
		m.evict(n)
		return
	}
	if n.region != m.protected.region {
		n.reported = 0
		m.protected.moveIn(n)
	}
	m.report(n)
	m.sample(n)
}

// wastesRoom reports whether n is a large node that is worth less than Ristretto's usual victim. Ristretto samples
// entries and not bytes, so it would evict many small nodes before it found a few large ones.
func (m *Memory) wastesRoom(n *Node) bool {
	large := float64(n.Cost) > largeFactor*m.meanCost
	return large && m.full() && m.score(n) < min(m.victimScore, 1)
}

func (m *Memory) sample(n *Node) {
	if s := m.score(n); m.sampled == 0 || s < m.sampleLeast {
		m.sampleLeast = s
	}
	m.sampled++
	if m.sampled == victimSample {
		m.victimScore = m.sampleLeast
		m.sampled = 0
	}
}

// sampleVictim returns the worst of a few protected nodes, of which there must be one.
func (m *Memory) sampleVictim() (victim *Node) {
	defer clear(m.batch[:])
	for victim == nil {
		batch := m.current.next(&m.cursor, victimSample, m.batch[:0])
		obsolete := m.hooks.Obsolete(batch)
		for i, n := range batch {
			if !n.region.protected() {
				continue
			}
			m.update(n)
			if obsolete>>i&1 != 0 {
				return n
			}
			if victim == nil || m.score(n) < m.score(victim) {
				victim = n
			}
		}
	}
	return victim
}
