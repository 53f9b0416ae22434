//go:build go1.27

package sqlcache_test

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/sqlcache"
)

// A tally can be scanned by pgx alone.
type tally struct{ N int64 }

func (n *tally) ScanInt64(v pgtype.Int8) error {
	n.N = v.Int64
	return nil
}

func TestPgxScansItsOwnDestinationsFromAHit(t *testing.T) {
	a := newApp(t, viaPgx)
	a.createSamples()
	db := a.start(sqlcache.Options{})
	db.SetMaxIdleConns(0)
	dirty := a.begin(db.DB, 0)
	a.exec(dirty, renameTo, "uncommitted")

	for _, c := range []struct {
		column string
		into   any
	}{
		{"list", []*int(nil)}, {"list", []int(nil)}, {"list", ""}, {"doc", map[string]int(nil)}, {"doc", struct{ A int }{}},
		{"token", [16]byte{}}, {"small", tally{}}, {"data", pgtype.PreallocBytes(nil)}, {"at", time.Time{}},
		{"int4range(id, 9)", pgtype.Range[int]{}}, {"price", 0.0}, {"words", []string(nil)},
	} {
		for _, id := range []int{1, 3} {
			scan := func(ctx context.Context, q querier) string {
				rows, err := q.QueryContext(ctx, `SELECT `+c.column+` FROM samples WHERE id = $1`, id)
				require.NoError(t, err)
				defer rows.Close()
				require.True(t, rows.Next())
				dest := reflect.New(reflect.TypeOf(c.into)).Interface()
				err = rows.Scan(dest)
				require.NoError(t, rows.Err())
				// pgx's errors name the format, which the cache does not record.
				return fmt.Sprint(string(must(json.Marshal(dest))), " failed: ", err != nil)
			}
			want := scan(t.Context(), a.DB)
			require.Equal(t, want, scan(t.Context(), dirty), c.column)
			eventually(t, "a hit", func() bool {
				return traced(t.Context(), func(ctx context.Context) { require.Equal(t, want, scan(ctx, db), c.column) })
			})
		}
	}
	var list []*int
	require.NoError(t, db.QueryRow(`SELECT list FROM samples WHERE id = $1`, 1).Scan(&list))
	require.Equal(t, []*int{new(1), nil}, list)
}

func TestAnUnknownDriverThatScansForItselfKeepsItsDestinations(t *testing.T) {
	a := newApp(t, viaPgx)
	a.createSamples()
	connector := must(stdlib.GetDefaultDriver().(driver.DriverContext).OpenConnector(a.dsn))
	db := must(sqlcache.OpenDB(disguised{connector}, a.options(sqlcache.Options{})))
	defer db.Close()
	require.NoError(t, db.Install(t.Context()))
	for range 3 {
		var list []*int
		require.NoError(t, db.QueryRow(`SELECT list FROM samples WHERE id = $1`, 1).Scan(&list))
		require.Equal(t, []*int{new(1), nil}, list)
	}
}
