// Package track finds what a query depends on, and tells the running loader.
package track

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A Tracker tracks the queries on one database.
type Tracker struct {
	Catalogs *catalog.Source
	Journal  *journal.Journal
	allowed  map[string]bool // Options.Allow, in lower case
}

// New returns a tracker that takes the caller's word for the functions and row policies in allow.
func New(catalogs *catalog.Source, j *journal.Journal, allow []string) *Tracker {
	tr := &Tracker{Catalogs: catalogs, Journal: j, allowed: map[string]bool{}}
	for _, name := range allow {
		tr.allowed[strings.ToLower(strings.NewReplacer(`"`, "", "`", "", "()", "").Replace(name))] = true
	}
	return tr
}

// Track calls declare if ctx is a loader's, and keeps the value from being stored if that fails.
func (tr *Tracker) Track(ctx context.Context, declare func(*catalog.Catalog) error) {
	collector := deps.From(ctx)
	if collector == nil {
		return
	}
	c, err := tr.catalogFor(ctx, collector)
	if err == nil {
		gencache.DependOn(ctx, gencache.Scope(catalog.SchemaScope))
		err = declare(c)
	}
	if err != nil {
		collector.Untracked(fmt.Errorf("sqllog: a query cannot be tracked: %w", err))
	}
}

// catalogFor returns a catalog that is as new as every schema change that the load's store has applied. The changes
// that it has yet to apply will outdate the value.
func (tr *Tracker) catalogFor(ctx context.Context, collector *deps.Collector) (*catalog.Catalog, error) {
	if err := tr.Journal.CheckFollowed(collector.Began()); err != nil {
		return nil, err
	}
	return tr.Catalogs.Cached(ctx)
}

// DependOnQuery makes the value that is being loaded depend on every table that a query reads.
func (tr *Tracker) DependOnQuery(ctx context.Context, c *catalog.Catalog, text string, path []string) error {
	reads, err := tr.reads(c, text, path)
	if err != nil {
		return err
	}
	var scopes []gencache.Scope
	for w, direct := range reads {
		if !direct || !isNarrowed(ctx, w) {
			scopes = append(scopes, gencache.Scope(w.Scope()), gencache.Scope(w.AllRowsScope()))
		}
	}
	slices.Sort(scopes)
	gencache.DependOn(ctx, scopes...)
	return nil
}
