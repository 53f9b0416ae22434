// Package mysql has all that is particular to MySQL and MariaDB.
package mysql

import (
	"context"
	"errors"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// Dialect is MySQL and MariaDB.
type Dialect struct{}

// Traits implements [catalog.Dialect].
func (Dialect) Traits() catalog.Traits {
	return catalog.Traits{
		Syntax:            sqltext.MySQL,
		NamesIgnoreCase:   true,
		ViewsUseOwnSchema: true,
		HiddenTable:       ", or the user has no privilege on it",
		HiddenTriggers:    " (without the TRIGGER privilege a user cannot see them)",
		LogPrivileges:     "the SELECT, INSERT, UPDATE and DELETE privileges on the gencache_ tables, and on MariaDB EXECUTE on " + writeProcedure,
		TriggerPrivileges: "the TRIGGER privilege, and with a binary log SUPER or log_bin_trust_function_creators",
	}
}

// Classify implements [sqlrun.Classifier].
func (Dialect) Classify(err error) sqlrun.Cause {
	switch {
	case sqlrun.Mentions(err, "Error 1205", "Error 1213"):
		return sqlrun.Busy
	case sqlrun.Mentions(err, "command denied", "Error 1044", "Error 1227", "Error 1370", "Error 1419"):
		return sqlrun.Denied
	case sqlrun.Mentions(err, "Error 1146"):
		return sqlrun.Missing
	case sqlrun.Mentions(err, "read-only", "read only"):
		return sqlrun.ReadOnly
	case sqlrun.Mentions(err, "syntax", "unrecognized token"):
		return sqlrun.Foreign
	}
	return sqlrun.Other
}

// CheckServer implements [journal.Dialect].
func (d Dialect) CheckServer(ctx context.Context, q sqlrun.Querier) error {
	s, err := catalog.ReadSettings(ctx, q, d)
	switch {
	case err != nil:
		return err
	case s.Unsafe != "":
		return errors.New("the log's pool must not have " + s.Unsafe)
	case s.Path[0] == "":
		return errors.New("the log's pool has no database; name one in its DSN")
	}
	if err := checkWholeResults(ctx, q); err != nil {
		return err
	}
	if err := checkPrimary(ctx, q); err != nil {
		return err
	}
	// Without the privilege, MariaDB may answer with no rows.
	var n int
	err = q.QueryRowContext(ctx, `SELECT COUNT(*) FROM (SELECT 1 FROM `+innodbTables+` LIMIT 1) t`).Scan(&n)
	if d.Classify(err) == sqlrun.Denied || err == nil && n == 0 {
		return errors.New("the user needs the PROCESS privilege, without which TRUNCATE cannot be seen")
	}
	return err
}

// checkWholeResults fails if the server cuts results short. It would do so silently, to the catalog and to checks too.
func checkWholeResults(ctx context.Context, q sqlrun.Querier) error {
	var isLimited bool
	err := q.QueryRowContext(ctx, `SELECT @@sql_select_limit < ~0 LIMIT 1`).Scan(&isLimited)
	if err == nil && isLimited {
		return errors.New("the log's pool must not have sql_select_limit set, which would hide changes from it")
	}
	return err
}

// isReplica is the condition that the server runs the threads of a replica, or of a cluster's member. Without the
// PROCESS privilege it is false.
const isReplica = `EXISTS (SELECT 1 FROM information_schema.processlist WHERE user = 'system user' /*M! AND command LIKE 'Slave%' */)`

// checkPrimary fails on a replica. The rows that it receives fire no trigger.
func checkPrimary(ctx context.Context, q sqlrun.Querier) error {
	var isReadOnly, follows bool
	if err := q.QueryRowContext(ctx, `SELECT CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF'), `+isReplica).Scan(&isReadOnly, &follows); err != nil {
		return err
	}
	if isReadOnly {
		return errors.New("the server has read_only set; the log needs a pool on the primary")
	}
	if !follows {
		return nil
	}
	if clustered, err := isCluster(ctx, q); clustered || err != nil {
		return err
	}
	return errors.New("the server is a replica, and the rows that it receives fire no trigger; the log needs a pool on the primary")
}

// isCluster reports whether the server is a member of Galera or of Group Replication. All members have the triggers, so
// the outbox receives rows whose ids come from other servers' counters.
func isCluster(ctx context.Context, q sqlrun.Querier) (found bool, err error) {
	var name, value string
	const query = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('wsrep_on', 'group_replication_group_name')`
	err = sqlrun.ForEachRow(ctx, q, query, nil, []any{&name, &value}, func() error {
		found = found || value != "" && value != "OFF"
		return nil
	})
	return found, err
}

// product names the server, by a comment that only MariaDB executes.
const product = `COALESCE(/*M! 'MariaDB', */ 'MySQL')`

// A flavor is one of the two servers.
type flavor struct{ isMariaDB bool }

func flavorOf(product string) flavor { return flavor{isMariaDB: product == "MariaDB"} }
