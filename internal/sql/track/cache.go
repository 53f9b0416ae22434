package track

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/gencache/gencache/internal/sql/catalog"
)

const (
	// planBytes is about the most memory that a tracker's plans take.
	planBytes = 16 << 20
	// A plan that takes more than this is made again each time.
	maxPlanBytes = planBytes / 16
)

// A planCache keeps the plans of one catalog. When the newer half is full it becomes the older half, whose plans are
// dropped. So a text that is still in use survives any flood of texts that come once.
type planCache struct {
	mu           sync.RWMutex // guards all below
	catalog      *catalog.Catalog
	newer, older map[planKey]*Plan
	bytes        int // of the newer half
}

type planKey struct {
	text string
	path uint64 // a hash, so the plan's own path has to be compared too
}

var seed = maphash.MakeSeed()

func keyOf(text string, path []string) planKey {
	key := planKey{text: text}
	for _, schema := range path {
		key.path = 31*key.path + maphash.String(seed, schema)
	}
	return key
}

// get returns the plan that was kept for the text, or nil.
func (pc *planCache) get(c *catalog.Catalog, text string, path []string) *Plan {
	key := keyOf(text, path)
	pc.mu.RLock()
	p, isNew := pc.newer[key]
	if !isNew {
		p = pc.older[key]
	}
	current := pc.catalog == c
	pc.mu.RUnlock()
	if p == nil || !current || !slices.Equal(p.path, path) {
		return nil
	}
	if !isNew {
		pc.put(c, p)
	}
	return p
}

func (pc *planCache) put(c *catalog.Catalog, p *Plan) {
	bytes := p.bytes()
	if bytes > maxPlanBytes {
		return
	}
	pc.mu.Lock()
	defer pc.mu.Unlock()
	if pc.catalog != c {
		pc.catalog = c
		pc.newer = nil
	}
	if pc.newer == nil || pc.bytes+bytes > planBytes/2 {
		pc.older = pc.newer
		pc.newer = map[planKey]*Plan{}
		pc.bytes = 0
	}
	pc.newer[keyOf(p.text, p.path)] = p
	pc.bytes += bytes
}

// bytes estimates the memory that p keeps alive, apart from the catalog.
func (p *Plan) bytes() int {
	bytes := 512 + 2*len(p.text) + 32*len(p.Tables) + 64*len(p.Unkeyed) + 16*len(p.Lists) + 80*len(p.scopes)
	counted := map[*valueList]bool{}
	for _, n := range p.narrowed {
		bytes += 160
		for _, proof := range n.proofs {
			bytes += 192
			if !counted[proof.list] {
				counted[proof.list] = true
				bytes += 80 * cap(proof.list.values)
			}
		}
	}
	return bytes
}
