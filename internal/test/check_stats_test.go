package test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity/touch"
)

func TestStatsCountChecksAndTheCallersThatShareThem(t *testing.T) {
	onTracker(t, fakedb.Options{}, func(p *tracker) {
		const roundTrip = 100 * time.Microsecond
		require.True(p, p.loaded(keyP))
		require.False(p, p.loaded(keyP))
		p.delay.Store(int64(roundTrip))
		before := p.store.Stats().Checks
		checks := p.checksIn(func() {
			var callers sync.WaitGroup
			for range 100 {
				callers.Go(func() { p.loaded(keyP) })
			}
			callers.Wait()
		})
		after := p.store.Stats().Checks
		assert.EqualValues(p, checks, after.Count-before.Count)
		assert.Equal(p, time.Duration(checks)*roundTrip, after.Time-before.Time)
		assert.EqualValues(p, 100, after.Callers-before.Callers)
		assert.InDelta(p, 150*roundTrip, after.WaitTime-before.WaitTime, float64(50*roundTrip))
	})
}

func TestAChangeOfTheSchemaIsTheReasonForAMissWhateverComesWithIt(t *testing.T) {
	for _, with := range []string{fakedb.Schema, "sql:posts", touch.Everything, touch.Reset} {
		onTracker(t, fakedb.Options{}, func(p *tracker) {
			require.True(p, p.loaded(keyP))
			p.db.Commit(touch.NewScope(fakedb.Schema), touch.NewScope(with))
			var reason gencache.Reason
			p.cache.Get(gencache.WithTrace(p.Context(), func(e gencache.Event) { reason = e.Reason }), keyP)
			assert.Equal(p, gencache.ReasonSchemaChanged, reason, with)
		})
	}
}
