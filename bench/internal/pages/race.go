package pages

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/timing"
)

// A way is one way to serve a page.
type way struct {
	name    string
	prepare func() error // optional; before each request, and not timed
	serve   func(request int) (page string, err error)

	nanos []float64
	calls int64 // to the server, in all timed requests
}

func (w *way) quantile(q float64) float64 { return timing.Quantile(w.nanos, q) }
func (w *way) callsPerRequest() string {
	return fmt.Sprintf("%.4g", float64(w.calls)/float64(len(w.nanos)))
}

// race serves each request in every way, in turns, and fails unless all give the same page. One more request comes
// first, to open connections and fill caches.
func race(c run.Config, requests int, calls *atomic.Int64, ways ...*way) error {
	c.Ready()
	for request := range requests + 1 {
		var first string
		for i, turn := range rand.Perm(len(ways)) {
			w := ways[turn]
			page, err := w.time(request, calls)
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			if i == 0 {
				first = page
			}
			if page != first || page == "" {
				return fmt.Errorf("%s: the page is empty, or differs from that of the other ways", w.name)
			}
		}
	}
	return nil
}

func (w *way) time(request int, calls *atomic.Int64) (string, error) {
	if w.prepare != nil {
		if err := w.prepare(); err != nil {
			return "", err
		}
	}
	before, start := calls.Load(), time.Now()
	page, err := w.serve(request)
	if request > 0 {
		w.nanos = append(w.nanos, float64(time.Since(start)))
		w.calls += calls.Load() - before
	}
	return page, err
}
