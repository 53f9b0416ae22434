package catalog

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAValueHasItsTriggersSpellingOrNone(t *testing.T) {
	const dashed = "ab000000-0000-0000-0000-000000000001"
	for _, c := range []struct {
		kind  Kind
		value any
		want  []string
	}{
		{Integer, "18446744073709551615", []string{"18446744073709551615"}},
		{Integer, "+007", []string{"7"}},
		{UUID, "{AB000000-0000-0000-0000-000000000001}", []string{dashed}},
		{UUID, "AB000000000000000000000000000001", []string{dashed}},
		{Text, "Zoë ", []string{"2752b88686847fa5"}},
		{LooseText, "Zoe", []string{"9d017e2681b7f317"}},

		{Integer, "7.0", nil},
		{Integer, "7 or 8", nil},
		{UUID, "ab", nil},
		{Text, "\xff", nil},
		{LooseText, "Zoë", nil},
	} {
		assert.Equal(t, c.want, c.kind.Spell(c.value), "%#v", c.value)
	}
}

func TestACatalogThatHangsDelaysQueriesOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache cache
		var healthy atomic.Bool
		read := func(ctx context.Context) (*Catalog, error) {
			if healthy.Load() {
				return New(), nil
			}
			<-ctx.Done()
			return nil, errors.New("no answer")
		}
		waited := func(ctx context.Context) time.Duration {
			began := time.Now()
			_, err := cache.get(ctx, read)
			require.Error(t, err)
			return time.Since(began)
		}
		hurried, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		assert.Equal(t, 25*time.Millisecond, waited(hurried))
		assert.Equal(t, catalogWait-25*time.Millisecond, waited(t.Context()))
		for range 100 {
			assert.Zero(t, waited(t.Context()))
			time.Sleep(time.Second)
		}

		healthy.Store(true)
		time.Sleep(catalogTimeout)
		cache.start(read)
		synctest.Wait()
		_, err := cache.get(t.Context(), read)
		assert.NoError(t, err)
	})
}
