package sqllog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/touch"
)

// What needs a database is tested in integration/sqllog.

func TestNewNamesWhatIsWrong(t *testing.T) {
	db := sql.OpenDB(nameConnector{})
	defer db.Close()
	for message, o := range map[string]Options{
		"Poll is negative":   {Poll: -1},
		"Retain is negative": {Retain: -1},
		"has no name":        {Tables: []Table{{}}},
		"both By and Ignore": {Tables: []Table{{Name: "t", By: []string{"c"}, Ignore: []string{"c"}}}},
	} {
		_, err := New(db, SQLite, o)
		assert.ErrorContains(t, err, message)
	}
	_, err := New(db, 0, Options{})
	assert.ErrorContains(t, err, "unknown dialect")
	_, err = New(nil, SQLite, Options{})
	assert.ErrorContains(t, err, "nil")
}

type (
	arrayText string
	status    int
)

func (a arrayText) Value() (driver.Value, error) { return string(a), nil }
func (status) String() string                    { return "open" }

func TestAValueHasItsTriggersSpellingOrNone(t *testing.T) {
	const dashed = "ab000000-0000-0000-0000-000000000001"
	for _, c := range []struct {
		kind  valueKind
		value any
		want  []string
	}{
		{integer, uint64(math.MaxUint64), []string{"18446744073709551615"}},
		{integer, "+007", []string{"7"}},
		{integer, json.Number("7"), []string{"7"}},
		{integer, status(7), []string{"7"}},
		{integer, sql.Null[int32]{V: 7, Valid: true}, []string{"7"}},
		{integer, true, []string{"1"}},
		{uuid, "{AB000000-0000-0000-0000-000000000001}", []string{dashed}},
		{uuid, "AB000000000000000000000000000001", []string{dashed}},
		{text, "Zoë ", []string{"zoë"}},
		{looseText, "Zoe", []string{"zoe", otherValue}},

		{integer, "7.0", nil},
		{integer, "7 or 8", nil},
		{integer, 7.5, nil},
		{integer, float64(1 << 60), nil},
		{integer, time.Unix(7, 0), nil},
		{uuid, "ab", nil},
		{text, arrayText("{a,b}"), nil},
		{text, status(7), nil}, // a driver may send "7" or "open"
		{text, true, nil},
		{text, "\xff", nil},
		{looseText, "Zoë", nil},
	} {
		values := flatten(nil, c.value)
		require.Len(t, values, 1)
		assert.Equal(t, c.want, c.kind.spell(values[0]), "%#v", c.value)
	}
}

func TestABatchThatIsTooLargeKeepsItsNumbersAndOutdatesEverything(t *testing.T) {
	scopes, err := decodeScopes(encodeScopes([]gencache.Scope{"a", gencache.Scope(make([]byte, maxBatchBytes))}))
	require.NoError(t, err)
	assert.Equal(t, []gencache.Scope{"", touch.Everything}, scopes)
	_, err = decodeScopes([]byte{0, 0, 0, 2, 'a'})
	assert.ErrorContains(t, err, "damaged")
}

func TestACatalogThatHangsDelaysQueriesOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache catalogCache
		var healthy atomic.Bool
		read := func(ctx context.Context) (*catalog, error) {
			if healthy.Load() {
				return newCatalog(), nil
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
