package differential

import (
	"context"
	"database/sql"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// loaders caches each query with Fetch, and each batch with FetchMulti and RowsFor.
type loaders struct {
	log   *sqllog.Log
	app   *sql.DB
	cache *gencache.Cache[[]string]
}

// storeConfig has timeouts that a busy machine does not reach, so that a miss is always the rules' doing.
func storeConfig() gencache.Config {
	return gencache.Config{MaxLag: time.Minute, RemoteTimeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}
}

func openLoaders(t *testing.T, d *databases.Database) subject {
	var options sqllog.Options
	for _, name := range tableNames {
		options.Tables = append(options.Tables, sqllog.Table{Name: name})
	}
	log, err := sqllog.New(d.Open(t), d.Dialect(), options)
	require.NoError(t, err)
	require.NoError(t, log.Install(t.Context()))
	config := storeConfig()
	config.Log = log
	store, err := gencache.NewStore(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	cache, err := gencache.New(store, "queries", gencache.Options[[]string]{})
	require.NoError(t, err)
	app, err := log.Open(d.Driver(), d.DSN)
	require.NoError(t, err)
	t.Cleanup(func() { _ = app.Close() })
	app.SetMaxIdleConns(4)
	return &loaders{log, app, cache}
}

func (l *loaders) pool() *sql.DB                              { return l.app }
func (l *loaders) install(ctx context.Context) error          { return l.log.Install(ctx) }
func (l *loaders) knowsConnections() bool                     { return false }
func (l *loaders) bypass(ctx context.Context) context.Context { return ctx }

func (l *loaders) cached(ctx context.Context, on querier, q *query) (rows []string, hit bool, err error) {
	if q.isBatch {
		return l.cachedBatch(ctx, on, q)
	}
	hit = true
	rows, err = l.cache.Fetch(ctx, gencache.NewKey(q.id), func(loading context.Context) ([]string, error) {
		hit = false
		switch q.id % 20 {
		case 7: // a claim that is mostly false
			loading = l.log.Rows(loading, "t0", "x", 1)
		case 13: // a loader that has lost its context
			loading = context.Background()
		}
		return rowsOf(loading, on, q.statement)
	})
	return rows, hit, err
}

var batchValues = []int{0, 1, 2, 3}

func (l *loaders) cachedBatch(ctx context.Context, on querier, q *query) (rows []string, hit bool, err error) {
	keyOf := func(value int) gencache.Key { return gencache.NewKey(q.id, value) }
	table, column := batchedBy(q)
	hit = true
	results, err := gencache.FetchMulti(ctx, l.cache, batchValues, keyOf,
		func(ctx context.Context, missing []int, put func(int, []string)) error {
			hit = false
			ctx = sqllog.RowsFor(ctx, l.log, table, column, missing, func(value int) (gencache.Key, any) { return keyOf(value), value })
			all, err := rowsOf(ctx, on, q.statement)
			if err != nil {
				return err
			}
			for _, value := range missing {
				put(value, slices.DeleteFunc(slices.Clone(all), func(row string) bool {
					return !strings.HasPrefix(strings.TrimLeft(row, "'"), strconv.Itoa(value))
				}))
			}
			return nil
		})
	if err != nil {
		return nil, false, err
	}
	rows = slices.Concat(results.Values()...)
	slices.Sort(rows)
	return rows, hit, nil
}

// batchedBy returns the table and the column of "SELECT a.column, ... FROM table a".
func batchedBy(q *query) (table, column string) {
	words := strings.Fields(q.text)
	return words[slices.Index(words, "a")-1], strings.TrimSuffix(strings.TrimPrefix(words[1], "a."), ",")
}
