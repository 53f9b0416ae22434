package touch

// A page holds the touches of one stretch of time. A table forgets touches a page at a time.
type page struct {
	whole   map[uint64]record  // the last touch of each scope that concerned all columns
	updates map[uint64]updates // the touches of each scope that concerned only some
	end     Stamp              // when it filled
}

const (
	// Forgetting drops the oldest of three pages, so 300,000 touches are always known. A full page takes 7 MiB.
	pages    = 3
	pageSize = 150_000
	// updateWeight is for how many touches the updates of one scope count, since they take that much more memory.
	updateWeight = 3
)

func (p *page) full() bool { return len(p.whole)+updateWeight*len(p.updates) >= pageSize }

// record is the latest of some touches. seq is the latest position in the log, and is void if tick is before a jump.
type record struct{ tick, seq uint64 }

func (r record) latest(other record) record {
	return record{tick: max(r.tick, other.tick), seq: max(r.seq, other.seq)}
}

// since returns r without a position from before the tick at which the table last jumped.
func (r record) since(jumped uint64) record {
	if r.tick < jumped {
		r.seq = 0
	}
	return r
}

// An update is the last touch of some columns. It is empty if its tick is zero.
type update struct {
	columns Columns
	record
}

// updates is what is known of one scope's columns. Two masks are told apart. When a third comes, the two become one,
// which can only cause misses.
type updates [2]update

func (u *updates) add(next update, jumped uint64) {
	for i := range u {
		u[i].record = u[i].since(jumped)
	}
	for i := range u {
		if u[i].columns == next.columns || u[i].tick == 0 {
			u[i] = update{next.columns, u[i].latest(next.record)}
			return
		}
	}
	u[1] = update{u[0].columns | u[1].columns, u[0].latest(u[1].record)}
	u[0] = next
}

// find returns the last known touch of a scope's columns. The table is locked.
func (t *Table) find(hash uint64, columns Columns) record {
	last := t.findWhole(hash)
	for i := range t.pages {
		for _, u := range t.pages[i].updates[hash] {
			if u.tick > 0 && u.columns.Overlaps(columns) {
				last = last.latest(u.since(t.jumped))
			}
		}
	}
	return last
}

// findWhole returns the last known touch of all of a scope's columns. The table is locked.
func (t *Table) findWhole(hash uint64) record {
	for i := range t.pages {
		if r, ok := t.pages[i].whole[hash]; ok {
			return r.since(t.jumped)
		}
	}
	return record{}
}

// remember adds a touch to the newest page. What r lacks, or has at an earlier value, stays as it was.
func (t *Table) remember(scope Scope, r record) {
	if t.pages[0].full() {
		t.turnPage()
	}
	p := &t.pages[0]
	if p.whole == nil {
		p.whole = map[uint64]record{}
		p.updates = map[uint64]updates{}
	}
	if !scope.Columns.All() {
		u := p.updates[scope.Hash]
		u.add(update{scope.Columns, r}, t.jumped)
		p.updates[scope.Hash] = u
		return
	}
	if isLatest := r.seq > 0 && r.tick > t.head.Load(); !isLatest {
		r = r.latest(t.findWhole(scope.Hash))
	}
	p.whole[scope.Hash] = r
}

func (t *Table) turnPage() {
	forgotten := t.pages[pages-1].end
	t.horizon = max(t.horizon, forgotten.Tick)
	if forgotten.Position.Epoch == t.position.Epoch {
		t.knownAfter = max(t.knownAfter, forgotten.Position.Seq)
		t.logHorizon = max(t.logHorizon, t.knownAfter)
	}
	t.pages[0].end = Stamp{t.head.Load(), t.position}
	copy(t.pages[1:], t.pages[:])
	t.pages[0] = page{}
}

// LastColumns explains a miss of a value that read some columns of a scope. It returns those of them that their last
// known touch concerned, or zero if that concerned whole rows.
func (t *Table) LastColumns(hash uint64, read Columns) Columns {
	t.mu.RLock()
	defer t.mu.RUnlock()
	last := update{record: t.findWhole(hash)}
	for i := range t.pages {
		for _, u := range t.pages[i].updates[hash] {
			if u.tick > last.tick && u.columns.Overlaps(read) {
				last = u
			}
		}
	}
	if read.All() {
		return last.columns
	}
	return last.columns & read
}
