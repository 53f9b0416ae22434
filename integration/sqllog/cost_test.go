package sqllog_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/sqllog"
)

// These tests count what the log asks of the database.

func startCounted(t *testing.T, d *databases.Database, o sqllog.Options) (*process, *atomic.Int64) {
	db, statements := d.OpenCounted(t)
	log, err := sqllog.New(db, dialectOf(d), o)
	require.NoError(t, err)
	require.NoError(t, log.Install(t.Context()))
	return follow(t, d, log), statements
}

func TestAnIdleProcessMakesAtMostOneStatementASecond(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		p, statements := startCounted(t, d, watch(users, entries))
		ann := p.titlesOf(1).is("a b")
		p.write(`DELETE FROM entries WHERE id = 10`)
		ann.is("b")
		time.Sleep(3 * time.Second) // for the numbering that the write has started

		began, before := time.Now(), statements.Load()
		time.Sleep(4 * time.Second)
		require.LessOrEqual(t, float64(statements.Load()-before), time.Since(began).Seconds())
		ann.hits()
	})
}

func TestConcurrentDeletesShareAFewConnections(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		db := d.Open(t)
		db.SetMaxIdleConns(100) // so that every connection that was opened can be counted
		log, err := sqllog.New(db, dialectOf(d), watch(users))
		require.NoError(t, err)
		require.NoError(t, log.Install(t.Context()))
		p, other := follow(t, d, log), start(t, d, watch(users))
		var reads []*read
		for range 60 {
			reads = append(reads, other.query(`SELECT name FROM users WHERE id = 1`).is("ann"))
		}

		var wg sync.WaitGroup
		for _, r := range reads {
			wg.Go(func() { assert.NoError(t, p.cache.Delete(t.Context(), r.key)) })
		}
		wg.Wait()
		require.LessOrEqual(t, db.Stats().OpenConnections, 5)
		for _, r := range reads {
			require.True(t, r.fetch().loaded)
		}
	})
}

func TestInstallIsLinearInTheNumberOfTables(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		// Each read of the catalog takes time in the number of tables, so there must be no more of them for more tables.
		install := func(tables int) int64 {
			var o sqllog.Options
			for i := range tables {
				o.Tables = append(o.Tables, sqllog.Table{Name: fmt.Sprint("t", i)})
				d.Exec(t, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS t%d (id integer PRIMARY KEY)`, i))
			}
			log := newLog(t, d, o)
			catalogs := logparts.Of(log).Catalogs
			reader := &countingReader{Dialect: catalogs.Dialect}
			catalogs.Dialect = reader
			require.NoError(t, log.Install(t.Context()))
			return reader.reads.Load()
		}
		install(0)
		few := install(2)
		require.LessOrEqual(t, install(20), few+2) // a busy server may make it try again
	})
}

type countingReader struct {
	catalog.Dialect
	reads atomic.Int64
}

func (r *countingReader) ReadCatalog(ctx context.Context, q sqlrun.Querier, schemas []string) (*catalog.Catalog, error) {
	r.reads.Add(1)
	return r.Dialect.ReadCatalog(ctx, q, schemas)
}
