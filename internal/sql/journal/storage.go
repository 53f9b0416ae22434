package journal

import (
	"context"
	"database/sql"
	"math/rand/v2"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// A Dialect has the SQL with which one kind of database keeps the log.
type Dialect interface {
	catalog.Dialect

	// NewStorage returns the log of one database. It makes no query. A server returns [NewServer].
	NewStorage(env Env) Storage
	// CheckServer fails if the pool's settings or privileges would make the log miss changes.
	CheckServer(ctx context.Context, q sqlrun.Querier) error
	// ReadVersion returns the version of the installed format. Where there is none it returns zero, or an error of the
	// cause [sqlrun.Missing] that names one of the log's objects.
	ReadVersion(ctx context.Context, q sqlrun.Querier) (int, error)
	// Enqueue returns a statement for the application's own transaction, which touches 1 to 100 scopes when that
	// commits. c is the last catalog that was read. It may be nil, unless [catalog.Traits.LogHasOwnSchema] is set.
	Enqueue(c *catalog.Catalog, scopes []string) (statement string, args []any)
	// HeadQuery returns a query that gives the epoch and the last number of the log, with a space between them.
	HeadQuery(c *catalog.Catalog) string
}

// Env is what a [Storage] works with.
type Env struct {
	DB       *sql.DB
	Retain   int // how many records to keep, at least
	Catalogs *catalog.Source
	Writers  *writers.Registry
}

// A Storage is the log of one database. Its methods are those of [feed.Checker], and are called concurrently.
//
// The [Journal] above it verifies the format first, explains errors, and forgets the catalog before it returns a check
// that shows a change of the schema or a loss, numbered or not.
type Storage interface {
	// Check brings every change that was committed before it began. If after is not a position that the log still has,
	// it starts from the oldest change that it has.
	Check(ctx context.Context, after touch.Position, cursor string) (touch.Check, error)
	// Number gives a position to every change that was committed before it began, and trims the log.
	Number(ctx context.Context) error
	// Append gives the scopes consecutive positions, and returns the last. Calls do not overlap.
	Append(ctx context.Context, scopes []string) (touch.Position, error)
	// Compare looks for changes that fire no trigger. If it reports one, the next check shows its touches.
	Compare(ctx context.Context) (changed bool, err error)
}

// A page of a check ends soon after either limit.
const (
	PageRecords = 10_000
	PageBytes   = 2 << 20
)

// NewEpoch returns the number of an epoch. The first of a log is even, and one that follows a loss is odd.
//
// What was lost may have been a restore or a failover, after which the database gives out the same record versions
// again. So an epoch that follows a loss must begin with [touch.Everything], which outdates self-versioned entries too.
func NewEpoch(afterLoss bool) uint64 {
	epoch := 2 * (1 + rand.Uint64N(1<<61))
	if afterLoss {
		return epoch + 1
	}
	return epoch
}

// FollowsLoss reports whether an epoch replaced another.
func FollowsLoss(epoch uint64) bool { return epoch%2 == 1 }
