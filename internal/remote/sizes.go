package remote

import (
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/event/outage"
)

const (
	// sampleKeys fit in maxBytes even if each value has 1 MiB, which is the most that memcached takes by default.
	sampleKeys = 8
	// blindKeys is the longest batch that is read in one call while nothing is known of its values.
	blindKeys = 1000
	// history is how many values the mean so far counts for, when more are added to it.
	history = 16
)

// Sizes keeps the reads of one cache to about maxBytes. No server can be asked for "as many values as fit", so it goes
// by the values that the cache has read and written lately. The zero value knows nothing.
//
// It is safe for concurrent use. Of two updates at once one may be lost, which does no harm to an estimate.
type Sizes struct {
	mean  atomic.Int64 // in bytes; 0 while unknown
	limit atomic.Pointer[keyLimit]
}

// A keyLimit holds for a while after a read has timed out, whatever the sizes say.
type keyLimit struct {
	keys  int
	until time.Time
}

// note adds values that have the given number of bytes between them.
func (s *Sizes) note(values, bytes int) {
	if values == 0 {
		return
	}
	mean := s.mean.Load()
	weight := int64(history)
	if mean == 0 {
		weight = 0
	}
	s.mean.Store(max((mean*weight+int64(bytes))/(weight+int64(values)), 1))
}

// small reports whether a read of so many keys is known to be small.
func (s *Sizes) small(keys int) bool {
	bytes := int64(keys) * s.mean.Load()
	return keys <= sampleKeys && bytes > 0 && bytes <= smallBytes
}

// timedOut records that a read of so many keys took too long. Whatever the estimate was, it may be wrong.
func (s *Sizes) timedOut(keys int) {
	s.mean.Store(0)
	s.limit.Store(&keyLimit{max(keys/4, sampleKeys), time.Now().Add(outage.Stable)})
}

// nextRead returns how many of a batch's remaining keys to read in one call. sampled says that the batch has read some
// already. If it found none of those, it would gain nothing by another sample.
func (s *Sizes) nextRead(remaining int, sampled bool) int {
	keys := maxKeys
	suspect := remaining > blindKeys
	if limit := s.limit.Load(); limit != nil && time.Now().Before(limit.until) {
		keys = limit.keys
		suspect = true
	}
	if mean := s.mean.Load(); mean > 0 {
		keys = min(keys, max(int(maxBytes/mean), 1))
	} else if suspect && !sampled {
		keys = sampleKeys
	}
	return min(keys, remaining)
}
