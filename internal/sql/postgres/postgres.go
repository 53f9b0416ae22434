// Package postgres has all that is particular to PostgreSQL.
//
// The triggers' functions are in the home schema, beside the application's tables, so that a dump of that schema
// restores by itself. The log's tables and routines are in a schema of their own, where tools that walk the home do not
// meet them. No statement leaves state in its session, so all of them work behind PgBouncer in transaction mode.
package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// Dialect is PostgreSQL.
type Dialect struct{}

// Traits implements [catalog.Dialect].
func (Dialect) Traits() catalog.Traits {
	return catalog.Traits{
		Syntax:            sqltext.Postgres,
		BuiltinSchema:     "pg_catalog",
		LogHasOwnSchema:   true,
		LogPrivileges:     "the SELECT, INSERT, UPDATE and DELETE privileges on the gencache_ tables, and UPDATE on the sequences beside them",
		TriggerPrivileges: "the TRIGGER privilege, and to own the table",
	}
}

// Classify implements [sqlrun.Classifier].
func (Dialect) Classify(err error) sqlrun.Cause {
	switch {
	case sqlrun.Mentions(err, "55P03", "lock timeout", "40P01", "deadlock detected", sqlrun.ErrInstalling.Error()):
		return sqlrun.Busy
	case sqlrun.Mentions(err, "42501", "permission denied", "must be owner"):
		return sqlrun.Denied
	case sqlrun.Mentions(err, "42P01", "42883", "3F000"),
		sqlrun.Mentions(err, "does not exist") && sqlrun.Mentions(err, "."+catalog.ObjectPrefix, `schema "`+catalog.ObjectPrefix):
		return sqlrun.Missing
	case sqlrun.Mentions(err, "during recovery", "read-only"):
		return sqlrun.ReadOnly
	case sqlrun.Mentions(err, "syntax", "unrecognized token"):
		return sqlrun.Foreign
	}
	return sqlrun.Other
}

// CheckServer implements [journal.Dialect].
func (Dialect) CheckServer(ctx context.Context, q sqlrun.Querier) error {
	var version int
	var replica bool
	err := q.QueryRowContext(ctx, `SELECT current_setting('server_version_num')::integer, pg_is_in_recovery()`).Scan(&version, &replica)
	switch {
	case err != nil:
		return err
	case version < 14_0000:
		return fmt.Errorf("the server is PostgreSQL %d, and the log needs 14 or later", version/1_0000)
	case replica:
		return errors.New("the log's pool leads to a replica, and must lead to the primary")
	}
	return nil
}
