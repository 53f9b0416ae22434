package sqllog_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// startVerifying starts a process of the feed reader that verifies every hit.
func startVerifying(t *testing.T, d *databases.Database, tables ...sqllog.Table) *process {
	createReader(t, d)
	log := newLog(t, d, watch(tables...))
	require.NoError(t, log.Install(t.Context()))
	return followWith(t, d, log, gencache.Config{VerifyRate: 1})
}

func (p *process) counts() gencache.CacheStats { return p.store.Stats().Caches["queries"] }

// whileWriting runs read on several goroutines until done. After every few reads, one of them runs the next statement on
// another pool. So the table is as busy for the readers on a slow machine as on a fast one.
func (p *process) whileWriting(statements []string, read func(user int), done func() bool) {
	const readsPerWrite = 16
	db := p.d.Open(p.t)
	deadline := time.Now().Add(4 * patience)
	var reads atomic.Int64
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			for !done() && time.Now().Before(deadline) && !p.t.Failed() {
				n := int(reads.Add(1))
				if n%readsPerWrite == 0 {
					_, err := db.Exec(statements[n/readsPerWrite%len(statements)])
					assert.NoError(p.t, err)
				}
				read(1 + n%2)
			}
		})
	}
	all.Wait()
	require.True(p.t, done(), "%+v", p.counts())
}

func (p *process) fetchRows(ctx context.Context, k gencache.Key, text string, args ...any) (string, error) {
	return p.cache.Fetch(ctx, k, func(ctx context.Context) (string, error) { return p.rowsOf(ctx, p.app, text, args...) })
}

func TestVerificationRaisesNoAlarmUnderConcurrentWrites(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startVerifying(t, d, sqllog.Table{Name: "users", Ignore: []string{"seen"}}, entries)
		p.whileWriting([]string{
			`UPDATE entries SET user_id = 3 - user_id WHERE id = 11`,
			`UPDATE users SET seen = seen + 1`,
		}, func(user int) {
			_, err := p.cache.Fetch(t.Context(), gencache.NewKey("page", user), func(ctx context.Context) (string, error) {
				return p.fetchRows(ctx, gencache.NewKey("entries", user), `SELECT count(*) FROM entries WHERE user_id = ?`, user)
			})
			assert.NoError(t, err)
			_, err = p.fetchRows(t.Context(), gencache.NewKey("seen", user), `SELECT seen FROM users WHERE id = ?`, user)
			assert.NoError(t, err)
		}, func() bool { return p.counts().Verified >= 300 && p.counts().Misses >= 100 })
		assert.Zero(t, p.counts().Mismatches)
	})
}

func TestVerificationFindsAKeyWithoutItsUserOnABusyTableAndHarmsNoOtherValue(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startVerifying(t, d, users, entries)
		innocent := p.query(`SELECT count(*) FROM entries`)
		isCached := func() bool {
			_, found := p.cache.Get(t.Context(), innocent.key)
			return found
		}
		require.Eventually(t, func() bool { return innocent.fetch().value == "3" && isCached() }, patience, 5*time.Millisecond)

		p.whileWriting([]string{`UPDATE users SET seen = seen + 1`}, func(user int) {
			_, err := p.fetchRows(t.Context(), gencache.NewKey("name"), `SELECT id * 1000000 + seen FROM users WHERE id = ?`, user)
			assert.NoError(t, err)
		}, func() bool { return p.counts().Mismatches > 0 })
		p.sync()
		assert.True(t, isCached())
	})
}

func TestAChangeThatFiresNoTriggerDuringTheReloadIsNoMismatch(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startVerifying(t, d, users, entries)
		outside := d.Open(t)
		count := p.query(`SELECT count(*) FROM entries`)
		require.Eventually(t, func() bool { return count.fetch().value == "3" && p.counts().Verified > 0 }, patience, time.Millisecond)

		value, err := p.cache.Fetch(t.Context(), count.key, func(ctx context.Context) (string, error) {
			_, err := outside.Exec(`TRUNCATE TABLE entries`)
			assert.NoError(t, err)
			return p.rowsOf(ctx, p.app, `SELECT count(*) FROM entries`)
		})
		require.NoError(t, err)
		assert.Equal(t, "0", value)
		assert.Zero(t, p.counts().Mismatches)
	}, mariaDB, mySQL)
}

func TestAnotherOrderOfRowsIsAMismatchOnlyWithOrderBy(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startVerifying(t, d, users, entries)
		titles, err := gencache.New(p.store, "titles", gencache.Options[[]string]{})
		require.NoError(t, err)
		mismatchesAfter := func(query string) uint64 {
			before := p.store.Stats().Caches["titles"].Verified
			var reversed bool
			require.Eventually(t, func() bool {
				_, err := titles.Fetch(t.Context(), gencache.NewKey(query), func(ctx context.Context) ([]string, error) {
					rows, err := p.rowsOf(ctx, p.app, query)
					list := strings.Fields(rows)
					if reversed = !reversed; reversed {
						slices.Reverse(list)
					}
					return list, err
				})
				return assert.NoError(t, err) && p.store.Stats().Caches["titles"].Verified > before
			}, patience, time.Millisecond)
			return p.store.Stats().Caches["titles"].Mismatches
		}
		assert.Zero(t, mismatchesAfter(`SELECT title FROM entries`))
		assert.EqualValues(t, 1, mismatchesAfter(`SELECT title FROM entries ORDER BY id`))
	})
}

func TestSetDoesNotReplaceATrackedValueByOneThatNoWriteReaches(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		name := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
		require.NoError(t, p.cache.Set(t.Context(), name.key, "ann"))
		p.write(`UPDATE users SET name = 'anna' WHERE id = 1`)
		name.is("anna")
	})
}
