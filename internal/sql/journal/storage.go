package journal

import (
	"context"
	"database/sql"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A Dialect has the SQL with which one kind of database keeps the log.
type Dialect interface {
	catalog.Dialect
	// NewStorage returns the log's tables in db. They keep at least retain touches.
	NewStorage(db *sql.DB, retain int) Storage
	// CheckServer fails if the pool's settings or privileges would make the log miss changes.
	CheckServer(ctx context.Context, q sqlrun.Querier) error
	// Enqueue returns a statement that touches scopes when its transaction commits. The log's tables are in schema,
	// or in the search path if that is empty.
	Enqueue(schema string, scopes []gencache.Scope) (statement string, args []any)
	// HeadQuery returns a query that gives the epoch and the last number of the log, with a space between them.
	HeadQuery(schema string) string
}

// A Storage has the numbered touches, as one kind of database keeps them.
type Storage interface {
	// Advance numbers every touch that was committed before the call, and then scopes. It returns the head. If it
	// finds that touches may have been lost, it numbers nothing and says so.
	Advance(ctx context.Context, scopes []gencache.Scope) (head Mark, lost bool, err error)
	// Restart begins an epoch with the given scopes, unless the current one is no longer old.
	Restart(ctx context.Context, old, epoch uint64, scopes []gencache.Scope) error
	// NonceAt returns the nonce of the last row up to id. It returns sql.ErrNoRows if all of those were trimmed.
	NonceAt(ctx context.Context, id int64) (int64, error)
	// StoreOptions tells the database of the options that its triggers need, if any.
	StoreOptions(ctx context.Context) error
	// Read returns the first touches that are kept after a number, and the number before the first of them.
	Read(ctx context.Context, after uint64, head gencache.Position) (from uint64, scopes []gencache.Scope, err error)
}

// A Mark is a row of the log. It is zero if the log has never begun an epoch.
type Mark struct {
	gencache.Position
	ID    int64 // grows with each row
	Nonce int64 // tells the row from one that took its place after a restore
}

// A page ends soon after either limit.
const (
	PageTouches = 10_000
	PageBytes   = 2 << 20
)
