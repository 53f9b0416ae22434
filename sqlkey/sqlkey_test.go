package sqlkey_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlkey"
)

const query = "SELECT id, version FROM posts"

var (
	dialects = []sqlkey.Dialect{sqlkey.Postgres, sqlkey.MySQL, sqlkey.Scan}
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	tokyo    = time.FixedZone("JST", 9*3600)
)

type rows = [][]driver.Value

func scan(t *testing.T, result rows, query string, args ...any) gencache.Key {
	t.Helper()
	key, err := sqlkey.Collection(t.Context(), (&fakeDB{rows: result}).open(t), sqlkey.Scan, query, args...)
	require.NoError(t, err)
	require.NoError(t, key.Err())
	return key
}

// An argument whose Value is not its underlying value.
type status int

func (s status) Value() (driver.Value, error) { return fmt.Sprint("status ", int(s)), nil }

// An argument whose CacheKey says less than the driver sends.
type shard int

func (shard) CacheKey() gencache.Key { return gencache.NewKey("shard") }

// An argument that has a value even as a nil pointer.
type fallback struct{}

func (*fallback) Value() (driver.Value, error) { return "default", nil }

type broken struct{ err error }

func (b broken) Value() (driver.Value, error) { return nil, b.err }

func TestTheIdentityIsTheQueryAndTheVersionIsTheRows(t *testing.T) {
	before, after := scan(t, rows{{1, 1}}, query, 7), scan(t, rows{{1, 2}}, query, 7)
	assert.NotEqual(t, before, after)
	assert.Equal(t, before.Identity(), after.Identity())
	assert.NotEqual(t, before.Identity(), scan(t, rows{{1, 1}}, query+" LIMIT 9", 7).Identity())
}

func TestAnEmptyResultHasAVersion(t *testing.T) {
	key := scan(t, nil, query)
	assert.NotEqual(t, key.Identity(), key)
}

func TestArgumentsThatADriverSendsDifferentlyGiveDifferentIdentities(t *testing.T) {
	seen := map[gencache.Key][]any{}
	for _, args := range [][]any{
		{}, {nil}, {nil, nil}, {0}, {false}, {""}, {[]byte{}}, {[]int{}}, {map[string]any{}},
		{1}, {"1"}, {1.0}, {[]byte("1")}, {[]int{1}}, {uint64(math.MaxUint64)}, {-1},
		{"a", "bc"}, {"ab", "c"}, {[]string{"a", "bc"}},
		{status(1)}, {[]status{1}}, {shard(2)}, {shard(3)}, {(*fallback)(nil)},
		{time.Duration(1)}, {time.January}, {noon}, {noon.Add(1)},
		{sql.Named("a", 1)}, {sql.Named("b", 1)}, {sql.Named("a", 2)}, {"a", 1}, {[]any{"a", 1}},
		{map[string]any{"a": 1}}, {map[string]any{"a": status(1)}},
		{[][]byte{nil}}, {[][]byte{{}}}, {struct{ A int }{1}}, {struct{ A int }{2}},
		{netip.MustParseAddr("::1")}, {netip.MustParseAddr("::2")},
	} {
		id := scan(t, nil, query, args...).Identity()
		assert.NotContains(t, seen, id, "%#v has the identity of %#v", args, seen[id])
		seen[id] = args
	}
}

func TestEqualArgumentsGiveOneKey(t *testing.T) {
	type userID int32
	seven := 7
	for _, equal := range [][]any{
		{7, int8(7), uint64(7), userID(7), &seven, sql.NullInt64{Int64: 7, Valid: true}},
		{noon, noon.In(tokyo), &noon, sql.NullTime{Time: noon, Valid: true}},
		{nil, (*int)(nil), (*status)(nil), (*time.Time)(nil), []byte(nil), []int(nil), sql.NullString{}},
		{status(1), "status 1"},
		{[]int{1, 2}, []int64{1, 2}, [2]uint16{1, 2}},
		{sql.Named("a", 7), sql.Named("a", int8(7))},
	} {
		for _, arg := range equal[1:] {
			assert.Equal(t, scan(t, nil, query, equal[0]), scan(t, nil, query, arg), "%#v", arg)
		}
	}
}

func TestArgumentsReachTheDriverUnchanged(t *testing.T) {
	fake := &fakeDB{}
	_, err := sqlkey.Collection(t.Context(), fake.open(t), sqlkey.Scan, query, status(1), sql.Named("at", noon.In(tokyo)))
	require.NoError(t, err)
	assert.Equal(t, []driver.NamedValue{
		{Ordinal: 1, Value: status(1)},
		{Ordinal: 2, Name: "at", Value: noon.In(tokyo)},
	}, fake.args)
}

func TestScanTellsEveryResultApart(t *testing.T) {
	seen := map[gencache.Key]rows{}
	for _, result := range []rows{
		{}, {{nil, nil}}, {{nil, nil}, {nil, nil}}, {{1, nil}}, {{nil, 1}},
		{{1, ""}}, {{1, []byte{}}}, {{1, 0}}, {{1, 0.0}}, {{1, false}}, {{1, "0"}}, {{1, time.Time{}}},
		{{1, 23}}, {{12, 3}}, {{"a", "bc"}}, {{"ab", "c"}},
		{{1, noon}}, {{1, noon.Add(1)}},
		{{1, 1}, {2, 2}}, {{2, 2}, {1, 1}}, {{1, 2}, {2, 1}},
	} {
		key := scan(t, result, query)
		assert.NotContains(t, seen, key, "%v has the key of %v", result, seen[key])
		seen[key] = result
	}
}

func TestScanIgnoresTheZoneOfATime(t *testing.T) {
	assert.Equal(t, scan(t, rows{{1, noon}}, query), scan(t, rows{{1, noon.In(tokyo)}}, query))
}

func TestScanSeesEveryRowOfALongResult(t *testing.T) {
	result := make(rows, 520) // over two batches
	for i := range result {
		result[i] = []driver.Value{i, 0}
	}
	seen := map[gencache.Key]bool{scan(t, result, query): true}
	for i := range result {
		result[i][1] = 1
		seen[scan(t, result, query)] = true
		result[i][1] = 0
		seen[scan(t, result[:i], query)] = true
	}
	assert.Len(t, seen, 1+2*len(result))
}

func TestOnlyTheSemicolonThatEndsTheQueryIsDropped(t *testing.T) {
	for _, c := range []struct {
		dialect    sqlkey.Dialect
		kept, tail string
	}{
		{sqlkey.Scan, "SELECT 1, 2", " ; ;\n"},
		{sqlkey.Scan, "SELECT 1, 2", "; -- don't; ever"},
		{sqlkey.Scan, "SELECT 1, 2", "; /* a\nb */ ; -- c\n"},
		{sqlkey.Scan, "SELECT 1, 2 -- it's; last", "\n; -- a"},
		{sqlkey.Scan, "SELECT 1, '; -- a'", ""},
		{sqlkey.Scan, "SELECT 1, 'it''s; -- a'", "; -- b"},
		{sqlkey.Scan, `SELECT 1, 2 AS "; -- a"`, ""},
		{sqlkey.Scan, "SELECT 1, 2 /* ; -- a */", ""},
		{sqlkey.Scan, "SELECT 1, 2; SELECT 3", ""},
		{sqlkey.Postgres, "SELECT 1, $$; -- a$$", ""},
		{sqlkey.Postgres, `SELECT 1 # 2, '\'`, "; -- a"},
		{sqlkey.MySQL, `SELECT 1, 'it\'s; -- a'`, "; # b"},
		{sqlkey.MySQL, "SELECT 1, 2 AS `; # a`", ""},
	} {
		sent := func(query string) []string {
			fake := &fakeDB{queryErr: errors.New("recorded")}
			_, err := sqlkey.Collection(t.Context(), fake.open(t), c.dialect, query)
			require.ErrorIs(t, err, fake.queryErr)
			return fake.queries
		}
		assert.Equal(t, sent(c.kept), sent(c.kept+c.tail))
		assert.Contains(t, sent(c.kept + c.tail)[0], c.kept)
	}
}

func TestMySQLAsksTwiceOnlyForAColumnWhoseTextIsUnfit(t *testing.T) {
	for version, queries := range map[string]int{"BIGINT": 1, "DATETIME": 1, "VARCHAR": 1, "TIMESTAMP": 2, "FLOAT": 2} {
		fake := &fakeDB{
			columns: []string{"count", "sum", "id", "version", "latest"},
			types:   []string{"BIGINT", "DECIMAL", "BIGINT", version, "DOUBLE"},
			rows:    rows{{1, "42", nil, nil, nil}},
		}
		_, err := sqlkey.Collection(t.Context(), fake.open(t), sqlkey.MySQL, query)
		require.NoError(t, err)
		assert.Len(t, fake.queries, queries, version)
	}
}

func TestBadInputIsAnErrorThatNamesItAndRunsNoQuery(t *testing.T) {
	fake := &fakeDB{}
	db := fake.open(t)
	cyclic := make([]any, 2)
	cyclic[0], cyclic[1] = cyclic, cyclic
	noValue := errors.New("no value")
	for _, c := range []struct {
		db      sqlkey.Querier
		dialect sqlkey.Dialect
		query   string
		arg     any
		says    string
		wraps   error
	}{
		{nil, sqlkey.Scan, query, 1, "db is nil", nil},
		{(*sql.DB)(nil), sqlkey.Scan, query, 1, "db is nil", nil},
		{(*sql.Tx)(nil), sqlkey.Postgres, query, 1, "db is nil", nil},
		{db, 0, query, 1, "unknown Dialect 0", nil},
		{db, 99, query, 1, "unknown Dialect 99", nil},
		{db, sqlkey.Scan, " ;\n", 1, "query is empty", nil},
		{db, sqlkey.Scan, query, func() {}, "argument 2", gencache.ErrInvalidKey},
		{db, sqlkey.Scan, query, cyclic, "argument 2", gencache.ErrInvalidKey},
		{db, sqlkey.Scan, query, strings.Repeat("x", 1<<17), "argument 2", gencache.ErrInvalidKey},
		{db, sqlkey.Scan, query, broken{noValue}, "argument 2", noValue},
		{db, sqlkey.Scan, query + strings.Repeat(" /**/", 1<<14), 1, "identity is over", gencache.ErrInvalidKey},
	} {
		key, err := sqlkey.Collection(t.Context(), c.db, c.dialect, c.query, "fine", c.arg)
		assert.ErrorContains(t, err, c.says)
		if c.wraps != nil {
			assert.ErrorIs(t, err, c.wraps)
		}
		assert.Error(t, key.Err())
	}
	assert.Empty(t, fake.queries)
}

func TestScanNamesTheColumnsWhenThereAreNotTwo(t *testing.T) {
	fake := &fakeDB{columns: []string{"id", "title", "version"}}
	_, err := sqlkey.Collection(t.Context(), fake.open(t), sqlkey.Scan, query)
	assert.ErrorContains(t, err, `two columns (id, version): it returns 3: ["id" "title" "version"]`)
}

func TestAFailedQueryGivesItsErrorAndNoKey(t *testing.T) {
	lost := errors.New("connection lost")
	for _, d := range dialects {
		for _, fake := range []*fakeDB{{queryErr: lost}, {rowsErr: lost}} {
			key, err := sqlkey.Collection(t.Context(), fake.open(t), d, query)
			assert.ErrorIs(t, err, lost)
			assert.Error(t, key.Err())
		}
	}
}

func TestAResultThatBreaksOffGivesNoKey(t *testing.T) {
	fake := &fakeDB{rows: rows{{1, 1}}, rowsErr: errors.New("connection lost")}
	key, err := sqlkey.Collection(t.Context(), fake.open(t), sqlkey.Scan, query)
	assert.ErrorIs(t, err, fake.rowsErr)
	assert.Error(t, key.Err())
}

func TestAValueThatCannotBeHashedIsAnError(t *testing.T) {
	fake := &fakeDB{rows: rows{{1, func() {}}}}
	_, err := sqlkey.Collection(t.Context(), fake.open(t), sqlkey.Scan, query)
	assert.ErrorIs(t, err, gencache.ErrInvalidKey)
}

func TestACancelledContextGivesItsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, d := range dialects {
		_, err := sqlkey.Collection(ctx, (&fakeDB{}).open(t), d, query)
		assert.ErrorIs(t, err, context.Canceled)
	}
}
