package differential

import (
	"context"
	"database/sql"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqlcache"
)

// driverCache leaves the caching to the driver.
type driverCache struct{ db *sqlcache.DB }

func openDriverCache(t *testing.T, d *databases.Database) subject {
	db, err := sqlcache.Open(d.Driver(), d.DSN, sqlcache.Options{Store: storeConfig()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxIdleConns(4)
	return driverCache{db}
}

func (c driverCache) pool() *sql.DB                              { return c.db.DB }
func (c driverCache) install(ctx context.Context) error          { return c.db.Install(ctx) }
func (c driverCache) knowsConnections() bool                     { return true }
func (c driverCache) bypass(ctx context.Context) context.Context { return gencache.Bypass(ctx) }

func (c driverCache) cached(ctx context.Context, on querier, q *query) ([]string, bool, error) {
	var hit atomic.Bool
	ctx = gencache.WithTrace(ctx, func(e gencache.Event) {
		if e.Kind == gencache.EventHit {
			hit.Store(true)
		}
	})
	rows, err := rowsOf(ctx, on, q.statement)
	return rows, hit.Load(), err
}
