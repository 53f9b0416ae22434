// Package sqlkey builds the cache key of a whole query result, without loading the records.
//
// Give [Collection] a query that returns two columns, an id and a version, for the rows that a cached value shows.
// The key's version changes when a row is added, removed, replaced or updated, so nothing has to be invalidated.
//
// Shorter recipes miss changes. COUNT(*) with MAX(updated_at) misses an update below the maximum, and an older row
// that slides into a page. A hash of the versions alone misses a row that is replaced by another of the same time.
//
// docs/sql.md in the repository covers row order, timestamp precision and cost.
package sqlkey

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"

	"github.com/gencache/gencache"
	innerkey "github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A Querier runs queries. [*sql.DB], [*sql.Tx] and [*sql.Conn] are Queriers.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Dialect says where and how the rows are hashed. The zero Dialect is invalid.
type Dialect int

const (
	// Postgres hashes in PostgreSQL, which returns one short row. The order of the rows counts.
	Postgres Dialect = iota + 1

	// MySQL hashes in MySQL or MariaDB, which return one short row. The order of the rows does not count, because
	// these engines may drop the order of a subquery: select each row's position as part of its id, or use [Scan].
	//
	// A TIMESTAMP or floating-point column costs a second query. To avoid it, select UNIX_TIMESTAMP(updated_at).
	MySQL

	// Scan reads the rows and hashes them in Go. It works with SQLite and any other database. The order of the
	// rows counts. A MySQL FLOAT column costs a second, prepared query.
	Scan
)

// Collection runs query and returns the key of its result. The identity is the query with its arguments; the version
// is a digest of the rows. The database is no part of the key: when one cache serves several, add its name with
// [gencache.NewKey].
//
// The query is one SELECT that returns exactly two columns, an id and a version, of any name and type; either may
// be NULL. It may have CTEs, comments and a closing semicolon.
//
// Where the order of the rows counts, give it an ORDER BY that leaves no ties, or the key can change when
// nothing did.
//
// An argument is anything that database/sql converts, a [sql.NamedArg], or a part that [gencache.NewKey] takes.
// Any other is an error that wraps [gencache.ErrInvalidKey]. Arguments reach the driver unchanged. 7 and int8(7) give
// one identity, as does one instant in two zones. With any error, the key is invalid.
func Collection(ctx context.Context, db Querier, d Dialect, query string, args ...any) (gencache.Key, error) {
	var withDigest func(context.Context, Querier, gencache.Key, string, []any) (gencache.Key, error)
	syntax := sqltext.SQLite // it knows the most kinds of quotes
	switch d {
	case Postgres:
		withDigest = withPostgresDigest
		syntax = sqltext.Postgres
	case MySQL:
		withDigest = withMySQLDigest
		syntax = sqltext.MySQL
	case Scan:
		withDigest = withScannedDigest
	default:
		return gencache.Key{}, fmt.Errorf("sqlkey: unknown Dialect %d; pass Postgres, MySQL or Scan", d)
	}
	if v := reflect.ValueOf(db); db == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return gencache.Key{}, errors.New("sqlkey: db is nil")
	}
	query = unterminated(query, syntax)
	if query == "" {
		return gencache.Key{}, errors.New("sqlkey: the query is empty")
	}
	key, err := identity(query, args)
	if err != nil {
		return gencache.Key{}, fmt.Errorf("sqlkey: %w", err)
	}
	key, err = withDigest(ctx, db, key, query, args)
	if err != nil {
		// Each engine has its own words for a wrong number of columns, so every failure states the rule.
		return gencache.Key{}, fmt.Errorf("sqlkey: hashing the query's two columns (id, version): %w", err)
	}
	return key, nil
}

// withLatest tells a key the Unix time of its latest row. While that is a whole second and recent, a second update could
// get the same version, so the cache stores nothing under the key.
func withLatest(k gencache.Key, seconds float64) gencache.Key {
	(*innerkey.Key)(&k).NoteTime(seconds)
	return k
}

// queryRow scans the first row of query into dest, and returns the types of its columns.
func queryRow(ctx context.Context, db Querier, query string, args []any, dest ...any) ([]*sql.ColumnType, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if !rows.Next() {
		if err := rows.Err(); err != nil {
			return nil, err
		}
		// Not sql.ErrNoRows, which a caller would take for an empty collection.
		return nil, errors.New("the database returned no digest")
	}
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	if err := rows.Scan(dest...); err != nil {
		return nil, err
	}
	return types, rows.Close()
}
