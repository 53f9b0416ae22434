package catalog

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// catalogWait is how long queries wait for the catalog to be read, before they go on untracked.
	catalogWait = time.Second
	// catalogRetry is how long a failure to read it is remembered.
	catalogRetry = 250 * time.Millisecond
	// partialRetry is how long a partial catalog is used.
	partialRetry   = time.Second
	catalogTimeout = 30 * time.Second
)

var errCatalogSlow = errors.New("reading the catalog: it is taking too long")

// A cache holds the catalog from the first query that needs it until the schema changes.
type cache struct {
	mu      sync.Mutex
	current *catalogRead            // nil after forget
	ready   atomic.Pointer[Catalog] // the catalog of current once it is there; it is written under mu

	forgotten atomic.Uint64
}

type catalogRead struct {
	patience time.Time // nobody waits past this
	done     chan struct{}

	// These are set before done is closed, under the cache's lock.
	catalog *Catalog
	err     error
	ended   time.Time
}

// expired reports whether the catalog should be read again, although it has not been forgotten.
func (r *catalogRead) expired() bool {
	if r.err != nil {
		return time.Since(r.ended) >= catalogRetry
	}
	return r.catalog != nil && r.catalog.Partial && time.Since(r.ended) >= partialRetry
}

// Forget drops the cached catalog.
func (cc *cache) Forget() {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	cc.current = nil
	cc.ready.Store(nil)
	cc.forgotten.Add(1)
}

// TimesForgotten counts the calls of Forget.
func (cc *cache) TimesForgotten() uint64 { return cc.forgotten.Load() }

// get returns a catalog that was read after the last call of forget. The reading goes on in the background, so that
// a log that does not answer costs the caller only a part of its time, and only once.
func (cc *cache) get(ctx context.Context, read func(context.Context) (*Catalog, error)) (*Catalog, error) {
	r := cc.start(read)
	select {
	case <-r.done:
		return r.catalog, r.err
	default:
	}
	wait := time.Until(r.patience)
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/4)
	}
	select {
	case <-r.done:
		return r.catalog, r.err
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return nil, errCatalogSlow
}

func (cc *cache) start(read func(context.Context) (*Catalog, error)) *catalogRead {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	last := cc.current
	if last != nil && !last.expired() {
		return last
	}
	r := &catalogRead{patience: time.Now().Add(catalogWait), done: make(chan struct{})}
	if last != nil && last.ended.After(last.patience) {
		r.patience = last.patience // the last attempt failed slowly, and so may this one
	}
	cc.current = r
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), catalogTimeout)
		defer cancel()
		c, err := read(ctx)
		cc.mu.Lock()
		defer cc.mu.Unlock()
		r.catalog, r.err = c, err
		r.ended = time.Now()
		if err == nil && cc.current == r && !c.Partial {
			cc.ready.Store(c)
		}
		close(r.done)
	}()
	return r
}
