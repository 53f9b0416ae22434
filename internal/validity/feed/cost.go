package feed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/event"
)

// Cost counts what checks have cost.
type Cost struct {
	Checks, Time atomic.Int64
	// Callers is how many calls have needed a check, whether or not one had already ended.
	Callers event.Striped
	// Waited is how long they have waited, for comparisons of the catalog too.
	Waited atomic.Int64
}

func (c *Cost) countCheck(began time.Time) {
	c.Checks.Add(1)
	c.Time.Add(int64(time.Since(began)))
}

// awaitCounted is s.await for a reader, whose wait counts.
func (f *Feed) awaitCounted(ctx context.Context, s *sharedCall, n Need) (waited time.Duration, err error) {
	waited, err = s.await(ctx, n)
	if waited > 0 {
		f.Cost.Waited.Add(int64(waited))
	}
	return waited, err
}
