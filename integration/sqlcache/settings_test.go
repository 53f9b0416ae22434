package sqlcache_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/sqlcache"
)

func TestALimitOnTheRowsOfEveryResultHidesNoChange(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		require.NoError(t, a.start(sqlcache.Options{}).Close())
		a.dsn += "&sql_select_limit=100"
		db := a.open(sqlcache.Options{})
		refusal := db.Install(t.Context())
		for round := range 3 {
			name := fmt.Sprint("ann", round)
			tx := a.begin(a.DB, 0)
			for range 50 {
				a.exec(tx, `UPDATE posts SET views = views + 1`)
			}
			a.exec(tx, renameTo, name)
			require.NoError(t, tx.Commit())
			for range 3 {
				got, _ := a.read(db, nameOf, 1)
				require.Equal(t, name, got)
			}
		}
		require.ErrorContains(t, refusal, "sql_select_limit")
	}, viaMariaDB, viaMySQL)
}

func TestTheOutboxIsEmptiedInSafeUpdateMode(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.dsn += "&sql_safe_updates=1"
		db := a.start(sqlcache.Options{})
		a.exec(db, renameTo, "anne")
		require.NoError(t, db.Store().Sync(t.Context()))
		eventually(t, "an empty outbox", func() bool {
			rows, _ := a.read(a.DB, `SELECT count(*) FROM gencache_outbox`)
			return rows == "0"
		})
	}, viaMariaDB, viaMySQL)
}
