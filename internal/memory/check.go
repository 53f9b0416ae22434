package memory

import "fmt"

// Check returns an error if the indexes, the queues, Ristretto and the byte counts disagree. It is for tests.
func (m *Memory) Check() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.settle()
	var bytes, weight [inProtectedB + 1]int64
	var nodes, protectedNodes, inRistretto int64
	for _, x := range []*index{&m.current, &m.previous} {
		for i := range x.shards {
			for n := range x.shards[i].Load().all() {
				if m.Current(n.Hash) != n && m.Superseded(n.Hash, n.Version) != n {
					return fmt.Errorf("node %x cannot be found", n.Hash)
				}
				nodes++
				bytes[n.region] += int64(n.Cost)
				weight[n.region] += weightOf(n)
				if n.region.protected() {
					protectedNodes++
				}
			}
		}
	}
	p := &m.protected
	p.cache.IterValues(func(n *Node) bool {
		inRistretto += weightOf(n)
		return false
	})
	for _, c := range []struct {
		what      string
		got, want int64
	}{
		{"nodes counted", int64(m.current.count + m.previous.count), nodes},
		{"bytes in no region", bytes[nowhere], 0},
		{"bytes of the window", m.window.bytes, bytes[inWindow]},
		{"bytes of probation", m.probation.bytes, bytes[inProbation]},
		{"bytes of superseded nodes", m.superseded.bytes, bytes[inSuperseded]},
		{"protected nodes", int64(p.count), protectedNodes},
		{"bytes of protected nodes", p.bytes, bytes[inProtectedA] + bytes[inProtectedB]},
		{"weight of protected nodes", p.weight, weight[inProtectedA] + weight[inProtectedB]},
		{"weight that has moved in", p.weight - p.stranded, weight[p.region]},
		{"weight that Ristretto holds", inRistretto, weight[p.region]},
		{"weight that Ristretto charges", p.cache.MaxCost() - p.cache.RemainingCost(), weight[p.region]},
		{"bytes of nodes over the budget", max(m.currentBytes()+m.superseded.bytes-m.maxBytes, 0), 0},
	} {
		if c.got != c.want {
			return fmt.Errorf("%s: %d, want %d", c.what, c.got, c.want)
		}
	}
	return nil
}
