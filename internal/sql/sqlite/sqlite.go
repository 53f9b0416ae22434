// Package sqlite has all that is particular to SQLite.
package sqlite

import (
	"context"
	"errors"
	"fmt"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// Dialect is SQLite.
type Dialect struct{}

// Traits implements [catalog.Dialect].
func (Dialect) Traits() catalog.Traits {
	return catalog.Traits{
		Syntax:            sqltext.SQLite,
		NamesIgnoreCase:   true,
		ViewsUseOwnSchema: true,
		SingleWriter:      true,
		SavepointBegins:   true,
	}
}

// Classify implements [sqlrun.Classifier].
func (Dialect) Classify(err error) sqlrun.Cause {
	switch {
	case sqlrun.Mentions(err, "database is locked", "table is locked"):
		return sqlrun.Busy
	case sqlrun.Mentions(err, "no such table"):
		return sqlrun.Missing
	case sqlrun.Mentions(err, "readonly"):
		return sqlrun.ReadOnly
	case sqlrun.Mentions(err, "syntax", "sqlite_version"):
		return sqlrun.Foreign
	}
	return sqlrun.Other
}

// CheckServer implements [journal.Dialect].
func (Dialect) CheckServer(ctx context.Context, q sqlrun.Querier) error {
	var version string
	if err := q.QueryRowContext(ctx, `SELECT sqlite_version()`).Scan(&version); err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major == 3 && minor < 38 {
		return fmt.Errorf("the driver has SQLite %s, and the log needs 3.38 or later", version)
	}
	var file string
	if err := q.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&file); err != nil {
		return err
	}
	if file == "" {
		return errInMemory
	}
	return nil
}

var errInMemory = errors.New("the SQLite database is in memory or temporary, so the log's connections cannot follow it; " +
	"put it in a file (in a test, under t.TempDir())")
