package engine

import (
	"sync/atomic"
	"weak"

	"github.com/gencache/gencache/internal/clock"
)

// suspects are the entries that have differed once, by the hash of their identity. A writer may have committed and not
// yet touched, so only a second difference, after MaxLag, is a mismatch.
type suspects [1024]atomic.Pointer[suspect]

type suspect struct {
	entry      weak.Pointer[header] // it must not keep an evicted value alive
	hash       uint64
	since      clock.Time
	agreements atomic.Int32 // since it became due
}

// maxAgreements is how often a suspect that is due may agree with its loader before its hits are sampled like any others.
// Under a wrong key, it agrees for the caller that loaded it.
const maxAgreements = 32

func (s *suspects) cell(h *header) *atomic.Pointer[suspect] { return &s[h.Hash%uint64(len(s))] }

func (s *suspect) is(h *header) bool { return s != nil && s.hash == h.Hash && s.entry.Value() == h }

// due reports whether h has been a suspect for MaxLag.
func (s *suspects) due(h *header, store *Store) bool {
	if s == nil {
		return false
	}
	known := s.cell(h).Load()
	return known.is(h) && store.clock.Now() >= known.since.Add(store.config.MaxLag)
}

// wanted reports whether a hit on h is to be verified, whatever the rate.
func (s *suspects) wanted(h *header, store *Store) bool {
	known := s.cell(h).Load()
	return known.is(h) && known.agreements.Load() < maxAgreements && s.due(h, store)
}

// differsTwice notes that h differed at the time seen, and reports whether it also did MaxLag before that.
func (s *suspects) differsTwice(h *header, store *Store, seen clock.Time) bool {
	if s == nil { // the mode was inherited from a load of another store
		return false
	}
	cell := s.cell(h)
	maxLag := store.config.MaxLag
	known := cell.Load()
	if known.is(h) {
		return seen >= known.since.Add(maxLag) && cell.CompareAndSwap(known, nil)
	}
	// Another suspect keeps the cell until it has had its chance, or many wrong entries would hide each other for ever.
	if known == nil || known.hash == h.Hash || seen >= known.since.Add(maxLag).Add(maxLag) {
		cell.Store(&suspect{entry: weak.Make(h), hash: h.Hash, since: store.clock.Now()})
	}
	return false
}

// agreed notes that h has been found right for one caller. It stays a suspect, since it may be wrong for another.
func (s *suspects) agreed(h *header, store *Store) {
	if s.due(h, store) {
		if known := s.cell(h).Load(); known.is(h) {
			known.agreements.Add(1)
		}
	}
}
