package sqllog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// formatVersion is the version of what is kept in the database: its tables, triggers and scopes (docs/sqllog.md).
const formatVersion = 1

// A dialect has the SQL of one kind of database, apart from that of its [journal]. It has no state.
type dialect interface {
	syntax() sqltext.Syntax
	// literal returns text as an SQL constant.
	literal(text string) string

	// readCatalog reads the schemas in the connection's search path, the given ones, and those that they lead to.
	readCatalog(ctx context.Context, q querier, schemas []string) (*catalog, error)
	// checkServer fails if the pool's settings or privileges would make the log miss changes.
	checkServer(ctx context.Context, q querier) error

	// createLog returns the statements that create the log's own tables. They can be run again.
	createLog(c *catalog) []string
	dropLog(c *catalog) []string
	// triggers returns what w needs in the database in order to touch the scopes of the given columns.
	triggers(w *watch, by []column) []trigger
	// exclusive runs change while no other process changes the installation. Waits for locks are short in it.
	exclusive(ctx context.Context, db *sql.DB, change func(querier) error) error

	// enqueue returns a statement that touches scopes when its transaction commits. The log's tables are in schema,
	// or in the search path if that is empty.
	enqueue(schema string, scopes []gencache.Scope) (statement string, args []any)
	// sessionQuery returns a query that gives a connection's [settings] as JSON.
	sessionQuery() string
	// headQuery returns a query that gives the epoch and the last number of the log, with a space between them.
	headQuery(schema string) string
}

// A querier is a pool, a connection or a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// errStop ends forEachRow early, and is not returned by it.
var errStop = errors.New("stop")

// forEachRow runs a query, and calls visit after it has scanned each row into dest.
func forEachRow(ctx context.Context, q querier, query string, args, dest []any, visit func() error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); errors.Is(err, errStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// affected returns how many rows a statement changed.
func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// readSettings runs a dialect's sessionQuery.
func readSettings(ctx context.Context, q querier, d dialect) (s settings, err error) {
	var answer []byte
	if err := q.QueryRowContext(ctx, d.sessionQuery()).Scan(&answer); err != nil {
		return s, err
	}
	err = json.Unmarshal(answer, &s)
	return s, err
}

// release runs a statement that undoes a connection's state, and gives the connection back to its pool. If the
// statement fails the connection is closed instead, so that nobody else gets that state.
func release(ctx context.Context, conn *sql.Conn, statement string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	defer conn.Close()
	_, err := conn.ExecContext(ctx, statement)
	if err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that same error
	}
	return err
}

// quote returns name between two marks, with each mark in it doubled.
func quote(mark, name string) string { return mark + strings.ReplaceAll(name, mark, mark+mark) + mark }

// qualify returns a quoted name, after its schema if that is not empty.
func qualify(mark, schema, name string) string {
	if schema == "" {
		return quote(mark, name)
	}
	return quote(mark, schema) + "." + quote(mark, name)
}

// fill replaces each {name} in an SQL template. It makes one pass, so braces in the values stay as they are.
func fill(template string, namesAndValues ...string) string {
	pairs := slices.Clone(namesAndValues)
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = "{" + pairs[i] + "}"
	}
	return strings.NewReplacer(pairs...).Replace(template)
}
