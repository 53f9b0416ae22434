package sqlite

import (
	"context"
	"errors"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/install"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(journal.Env) journal.Storage { return nil }

// ReadVersion implements [journal.Dialect].
func (Dialect) ReadVersion(context.Context, sqlrun.Querier) (int, error) {
	return 0, errors.ErrUnsupported
}

// Enqueue implements [journal.Dialect].
func (Dialect) Enqueue(*catalog.Catalog, []string) (string, []any) { return "", nil }

// CheckInstall implements [install.Dialect].
func (Dialect) CheckInstall(context.Context, sqlrun.Querier, *catalog.Catalog) error {
	return errors.ErrUnsupported
}

// CreateLog implements [install.Dialect].
func (Dialect) CreateLog(*catalog.Catalog) []string { return nil }

// DropLog implements [install.Dialect].
func (Dialect) DropLog(*catalog.Catalog) []string { return nil }

// TouchSchema implements [install.Dialect].
func (Dialect) TouchSchema(*catalog.Catalog) string { return "" }

// CreateTriggers implements [install.Dialect].
func (Dialect) CreateTriggers(_, missing []catalog.Trigger) []string {
	return install.Statements(missing)
}

// Run implements [install.Dialect].
func (Dialect) Run(ctx context.Context, q sqlrun.Querier, statements []string) error {
	return sqlrun.ExecAll(ctx, q, statements)
}
