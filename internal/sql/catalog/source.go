package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A Spec is one of Options.Tables.
type Spec struct {
	Name       string
	By, Ignore []string
}

// Options say which tables to watch.
type Options struct {
	Tables []Spec
	// All adds every table of the search path that can be watched, apart from those in Except.
	All    bool
	Except []string
}

// A Source reads the catalog of one database, and caches it. Its exported fields must not change after its first use.
type Source struct {
	DB      *sql.DB
	Dialect Dialect
	Options Options
	cache
	last atomic.Pointer[Catalog]
}

// Cached returns a catalog that was read after the last call of Forget. If it has one, it takes no lock.
func (s *Source) Cached(ctx context.Context) (*Catalog, error) {
	if c := s.ready.Load(); c != nil {
		return c, nil
	}
	return s.get(ctx, s.readForCache)
}

// Ready is Cached for a caller that must not wait. If there is no catalog, it has one read and returns nil.
func (s *Source) Ready() *Catalog {
	if c := s.ready.Load(); c != nil {
		return c
	}
	r := s.start(s.readForCache)
	select {
	case <-r.done:
		return r.catalog
	default:
		return nil
	}
}

// Prefetch has the catalog read before a query needs it. Unlike Cached, it waits until the read or ctx ends.
func (s *Source) Prefetch(ctx context.Context) {
	select {
	case <-s.start(s.readForCache).done:
	case <-ctx.Done():
	}
}

func (s *Source) readForCache(ctx context.Context) (*Catalog, error) {
	return s.ReadPatiently(ctx, nil)
}

// Last returns the catalog that was read last, however old it is, or nil.
func (s *Source) Last() *Catalog { return s.last.Load() }

// NamedSchemas returns what may be a schema in the names of Options.Tables.
func (s *Source) NamedSchemas() (schemas []string) {
	for _, t := range s.Options.Tables {
		for _, reading := range readings(t.Name, s.Dialect.Traits().Syntax) {
			if reading.Schema != "" && !slices.Contains(schemas, reading.Schema) {
				schemas = append(schemas, reading.Schema)
			}
		}
	}
	return schemas
}

// Read reads the catalog, and finds Options.Tables in it.
func (s *Source) Read(ctx context.Context, q sqlrun.Querier, moreSchemas ...string) (*Catalog, error) {
	c, err := s.Dialect.ReadCatalog(ctx, q, append(s.NamedSchemas(), moreSchemas...))
	if err != nil {
		return nil, err
	}
	c.Traits = s.Dialect.Traits()
	c.LogSchema = cmp.Or(c.LogSchema, c.Home)
	if c.Version > FormatVersion {
		return nil, CheckVersion(c.Version)
	}
	for _, tables := range c.Tables {
		for _, t := range tables {
			t.findInputs(c.Syntax)
		}
	}
	c.watch(s.Options)
	s.last.Store(c)
	return c, nil
}

// ReadPatiently gives up on a catalog that a migration has locked.
func (s *Source) ReadPatiently(ctx context.Context, schemas []string) (c *Catalog, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = sqlrun.RetryWhileBusy(ctx, s.Dialect, func() error {
		c, err = s.Read(ctx, s.DB, schemas...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", shapes.Hide(err))
	}
	return c, nil
}
