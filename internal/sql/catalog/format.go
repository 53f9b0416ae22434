package catalog

import (
	"fmt"

	"github.com/gencache/gencache/internal/event/outage"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// FormatVersion is the version of what is kept in the database: its tables, triggers and scopes (docs/formats.md).
const FormatVersion = 2

// ObjectPrefix starts the name of everything that the log creates.
const ObjectPrefix = "gencache_"

// ErrNotInstalled says that the log's tables are missing.
var ErrNotInstalled error = outage.NotSetUp("the log's tables are not in this database; call Install, or run the Script")

// CheckVersion fails unless this build can use a format.
func CheckVersion(version int) error {
	switch version {
	case FormatVersion:
		return nil
	case 0:
		return ErrNotInstalled
	case 1:
		return fmt.Errorf("the database has format version 1: %w", ErrNotInstalled)
	}
	return fmt.Errorf("the database has format version %d, and this build knows only version %d", version, FormatVersion)
}

// Explain adds what to do about an error that the log's own tables gave.
func Explain(d Dialect, err error) error {
	switch cause := d.Classify(err); {
	case cause == sqlrun.Denied && sqlrun.Mentions(err, ObjectPrefix):
		return fmt.Errorf("the role needs %s: %w", d.Traits().LogPrivileges, err)
	case cause == sqlrun.Missing && sqlrun.Mentions(err, ObjectPrefix):
		return fmt.Errorf("%w: %w", ErrNotInstalled, err)
	case cause == sqlrun.ReadOnly:
		return fmt.Errorf("the log needs a pool that can write to the primary: %w", err)
	}
	return err
}
