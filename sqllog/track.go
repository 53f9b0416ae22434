package sqllog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/deps"
)

var (
	errInTransaction = errors.New("it runs in a transaction, whose snapshot may be old or may never commit")
	errNotFollowed   = errors.New("the store has not read this Log; it must be the store's Config.Log, and be installed")
)

// DependOnQuery makes the value that is being loaded depend on every table that the query reads. If that is not
// enough, the value is not stored, and the store's logger and the trace say why. Outside a loader it does nothing.
//
// Call it before the query runs. The caller vouches that the query runs on the primary, outside a transaction, and
// with the same search path as the log's own pool. [Log.Open] and [Session] check all that themselves.
func (l *Log) DependOnQuery(ctx context.Context, text string) {
	l.track(ctx, func(c *catalog) error { return l.dependOnQuery(ctx, c, text, c.Path) })
}

// track calls declare if ctx is a loader's, and keeps the value from being stored if that fails.
func (l *Log) track(ctx context.Context, declare func(*catalog) error) {
	collector := deps.From(ctx)
	if collector == nil {
		return
	}
	c, err := l.catalogFor(ctx, collector)
	if err == nil {
		gencache.DependOn(ctx, schemaScope)
		err = declare(c)
	}
	if err != nil {
		collector.Untracked(fmt.Errorf("sqllog: a query cannot be tracked: %w", err))
	}
}

// catalogFor returns a catalog that is as new as every schema change that the load's store has applied. The changes
// that it has yet to apply will outdate the value.
func (l *Log) catalogFor(ctx context.Context, collector *deps.Collector) (*catalog, error) {
	began := collector.Began()
	l.mu.Lock()
	delivered, ended := l.delivered, l.ended[began.Epoch]
	l.mu.Unlock()
	switch {
	case began.Epoch != delivered.Epoch && ended:
		return nil, errors.New("the database was restarted or restored during the load")
	case began.Epoch == 0, began.Epoch != delivered.Epoch, began.Seq > delivered.Seq:
		return nil, errNotFollowed
	}
	c, err := l.catalogs.get(ctx, func(ctx context.Context) (*catalog, error) { return l.readCatalogPatiently(ctx, nil) })
	if errors.Is(err, errCatalogSlow) {
		err = fmt.Errorf("reading the catalog: %w", err)
	}
	return c, err
}

func (l *Log) dependOnQuery(ctx context.Context, c *catalog, text string, path []string) error {
	reads, err := l.reads(c, text, path)
	if err != nil {
		return err
	}
	var scopes []gencache.Scope
	for w, direct := range reads {
		if !direct || !isNarrowed(ctx, w) {
			scopes = append(scopes, gencache.Scope(w.scope()), gencache.Scope(w.allRowsScope()))
		}
	}
	slices.Sort(scopes)
	gencache.DependOn(ctx, scopes...)
	return nil
}
