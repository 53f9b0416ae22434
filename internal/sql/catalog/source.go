package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A Spec is one of Options.Tables.
type Spec struct {
	Name       string
	By, Ignore []string
}

// A Source reads the catalog of one database, and caches it.
type Source struct {
	DB      *sql.DB
	Dialect Dialect
	Specs   []Spec
	cache
}

// Cached returns a catalog that was read after the last call of Forget.
func (s *Source) Cached(ctx context.Context) (*Catalog, error) {
	return s.get(ctx, func(ctx context.Context) (*Catalog, error) { return s.ReadPatiently(ctx, nil) })
}

// NamedSchemas returns what may be a schema in the names of Options.Tables.
func (s *Source) NamedSchemas() (schemas []string) {
	for _, t := range s.Specs {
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
	if c.Table(c.Home, "gencache_version") != nil {
		if c.Version, err = ReadVersion(ctx, q); err != nil {
			return nil, Explain(s.Dialect, err)
		}
	}
	if c.Version > FormatVersion {
		return nil, CheckVersion(c.Version)
	}
	for _, t := range s.Specs {
		c.Watches = append(c.Watches, newWatch(c, s.Dialect, t))
	}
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
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	return c, nil
}
