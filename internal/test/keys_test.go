package test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
)

var someNoon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func assertAllDiffer(t *testing.T, keys ...gencache.Key) {
	t.Helper()
	seen := map[gencache.Key]int{}
	for i, k := range keys {
		assert.NoError(t, k.Err())
		if j, taken := seen[k]; taken {
			t.Errorf("keys %d and %d are both %v", j, i, k)
		}
		seen[k] = i
	}
}

func keyOfEach(parts ...any) (keys []gencache.Key) {
	for _, part := range parts {
		keys = append(keys, gencache.NewKey(part))
	}
	return keys
}

func assertOneKey(t *testing.T, parts ...any) {
	t.Helper()
	for _, part := range parts {
		assert.NoError(t, gencache.NewKey(part).Err())
		assert.Equal(t, gencache.NewKey(parts[0]), gencache.NewKey(part), "%T", part)
		assert.Equal(t, gencache.NewKey("kind", parts[0]), gencache.NewKey("kind", part), "%T as an id", part)
		assert.Equal(t, keyP.Version(parts[0]), keyP.Version(part), "%T as a version", part)
	}
}

func TestTheBorderBetweenPartsIsPartOfTheKey(t *testing.T) {
	for _, sep := range []string{"", ":", "/", "-", "_", ".", ",", "|", " ", "\n", "\x00", "\xff", `", "`, "s\x01"} {
		left, right, whole := []any{"x" + sep + "y", "z"}, []any{"x", "y" + sep + "z"}, "x"+sep+"y"+sep+"z"
		assertAllDiffer(t,
			gencache.NewKey(left...), gencache.NewKey(right...), gencache.NewKey(whole), gencache.NewKey("x", "y", "z"),
			gencache.NewKey(left), gencache.NewKey(right),
			keyP.Version(left...), keyP.Version(right...), keyP.Version(whole),
		)
	}
	assertAllDiffer(t, gencache.NewKey(3, 45), gencache.NewKey(34, 5), gencache.NewKey(345), gencache.NewKey(45, 3))
	assertAllDiffer(t, keyOfEach([][]int{{1}, {2}}, [][]int{{1, 2}}, [][]int{{1, 2}, {}}, []int{1, 2}, map[int]int{1: 2})...)
}

func TestEmptyPartsOfDifferentKindsGiveDifferentKeys(t *testing.T) {
	keys := keyOfEach(nil, 0, 0.0, false, "", []byte{}, []byte(nil), []int{}, []int(nil), map[int]int{}, map[int]int(nil), time.Time{}, gencache.NewKey())
	assertAllDiffer(t, append(keys, gencache.NewKey(), gencache.NewKey(nil, nil))...)
}

func TestPartsThatPrintAlikeGiveDifferentKeys(t *testing.T) {
	assertAllDiffer(t, keyOfEach(
		1, "1", 1.0, 1+0i, []byte("1"), []byte{1}, []int{1}, []string{"1"}, gencache.NewKey(1),
		true, "true", -1, uint64(math.MaxUint64), math.MinInt64, uint64(1<<63),
	)...)
}

func TestEqualValuesGiveOneKey(t *testing.T) {
	type (
		id    int16
		name  string
		flag  bool
		uuid  [16]byte
		stamp time.Time
	)
	seven := 7
	assertOneKey(t, 7, int8(7), int64(7), uint(7), uint8(7), uint64(7), id(7), &seven, sql.NullInt32{Int32: 7, Valid: true})
	assertOneKey(t, -7, int8(-7), int64(-7))
	assertOneKey(t, 0.5, float32(0.5))
	assertOneKey(t, 0.0, math.Copysign(0, -1))
	assertOneKey(t, math.NaN(), -math.NaN())
	assertOneKey(t, true, flag(true))
	assertOneKey(t, "a", name("a"), sql.NullString{String: "a", Valid: true})
	assertOneKey(t, nil, (*int)(nil), (*time.Time)(nil), sql.NullString{}, (*sql.NullString)(nil))
	assertOneKey(t, uuid{1}, [16]byte{1}, append([]byte{1}, make([]byte, 15)...))
	assertOneKey(t, []int{1, 2}, [2]uint16{1, 2}, []any{int8(1), 2})
	assertOneKey(t, []int(nil), []string(nil))
	assertOneKey(t, []int{}, []string{})
	assertOneKey(t, someNoon, &someNoon, stamp(someNoon), sql.NullTime{Time: someNoon, Valid: true})
	assertOneKey(t, "192.0.2.1", netip.MustParseAddr("192.0.2.1"))
	assertOneKey(t, "12", big.NewInt(12), *big.NewInt(12))
	assertOneKey(t, articleKey("a"), article{name: "a"}, &article{name: "a"})
}

func TestATimeIsAnInstantToTheNanosecond(t *testing.T) {
	east := time.FixedZone("east", 5*3600)
	now := time.Now()
	assertOneKey(t, now, now.Round(0), now.UTC(), now.In(east))
	assert.Equal(t, keyP.At(now), keyP.At(now.Round(0).In(east)))

	sameDigits := time.Date(2026, 1, 2, 12, 0, 0, 0, east)
	var keys []gencache.Key
	for _, at := range []time.Time{
		someNoon, someNoon.Add(time.Nanosecond), someNoon.Add(time.Microsecond), sameDigits, time.Unix(0, 0),
		someNoon.Add(math.MaxInt64).Add(math.MaxInt64).Add(2), // where UnixNano has come full circle
	} {
		keys = append(keys, gencache.NewKey(at), keyP.At(at), keyP.Version(1).At(at))
	}
	assertAllDiffer(t, keys...)
}

func TestAMapGivesOneKeyInAnyOrder(t *testing.T) {
	var filled []any
	for range 20 {
		m := map[int]article{}
		for _, i := range rand.Perm(10) {
			m[i] = article{"a", i}
		}
		filled = append(filled, m)
	}
	assertOneKey(t, filled...)
	assertAllDiffer(t, keyOfEach(
		map[int]article{1: {"a", 1}, 2: {"a", 2}}, map[int]article{1: {"a", 2}, 2: {"a", 1}},
		map[int]int{1: 2}, map[int]int{2: 1},
	)...)
}

type (
	recordAndText    string
	textAndValuer    string
	valuerAndMarshal struct{ marshaled }
	listAndMarshal   []int
	pointerRecord    struct{ id int }
	endlessValuer    struct{}
)

func (recordAndText) CacheKey() gencache.Key          { return keyP }
func (textAndValuer) Value() (driver.Value, error)    { return "valued", nil }
func (valuerAndMarshal) Value() (driver.Value, error) { return "valued", nil }
func (listAndMarshal) MarshalText() ([]byte, error)   { return []byte("1"), nil }
func (l *listAndMarshal) UnmarshalText([]byte) error  { *l = listAndMarshal{1}; return nil }
func (r *pointerRecord) CacheKey() gencache.Key       { return gencache.RecordKey("row", r.id) }
func (v endlessValuer) Value() (driver.Value, error)  { return v, nil }

func TestTheFirstRuleThatAppliesDecidesWhatAPartIs(t *testing.T) {
	assertOneKey(t, keyP, recordAndText("text"))
	assertOneKey(t, "text", textAndValuer("text"))
	assertOneKey(t, "valued", valuerAndMarshal{marshaled{text: "marshaled"}})
	assertOneKey(t, "1", listAndMarshal{1})
}

func TestRecordKeyIsNewKeyOfAKindAndAnID(t *testing.T) {
	type uuid [16]byte
	type slug string
	for id, k := range map[any]gencache.Key{
		0:                      gencache.RecordKey("row", 0),
		-1:                     gencache.RecordKey("row", int8(-1)),
		int64(math.MinInt64):   gencache.RecordKey("row", int64(math.MinInt64)),
		uint64(math.MaxUint64): gencache.RecordKey("row", uint64(math.MaxUint64)),
		"":                     gencache.RecordKey("row", ""),
		"a":                    gencache.RecordKey("row", slug("a")),
		[16]byte{1, 15: 2}:     gencache.RecordKey("row", uuid{1, 15: 2}),
	} {
		assert.NoError(t, k.Err())
		assert.Equal(t, gencache.NewKey("row", id), k)
	}
}

func TestVersionsAddUpAndKeepTheIdentity(t *testing.T) {
	keys := []gencache.Key{
		keyP, keyP.Version(0), keyP.Version(1), keyP.Version(-1), keyP.Version("1"), keyP.Version(nil),
		keyP.Version(1, 2), keyP.Version(2, 1), keyP.Version(1).Version(1), keyP.Version(2).Version(1),
		keyP.At(time.Unix(1, 0)), keyP.At(someNoon), keyP.At(someNoon).At(someNoon), keyP.At(someNoon).Version(1),
		keyP.Version(article{"a", 1}), keyP.Version(article{"a", 2}), keyP.Version(article{"b", 1}),
		keyP.Version(strings.Repeat("x", 1<<20)),
	}
	assertAllDiffer(t, keys...)
	for _, k := range keys {
		assert.Equal(t, keyP, k.Identity())
	}
}

func TestARecordPartBringsItsIdentityAndItsVersion(t *testing.T) {
	page := func(a, b int) gencache.Key {
		return gencache.NewKey("page", article{"a", a}, []article{{"b", b}})
	}
	assertAllDiffer(t, page(1, 1), page(1, 2), page(2, 1), page(2, 2))
	assert.Equal(t, page(1, 1).Identity(), page(2, 2).Identity())
	assertAllDiffer(t, gencache.NewKey(article{"a", 1}).Identity(), gencache.NewKey(article{"b", 1}).Identity())
	assertAllDiffer(t, gencache.NewKey(keyP.Version(1), keyP), gencache.NewKey(keyP, keyP.Version(1)))
}

func TestACollectionKeyChangesWithAnyMember(t *testing.T) {
	a, b, c, d := article{"a", 4}, article{"b", 3}, article{"c", 2}, article{"d", 1}
	many := make([]article, 40_000)
	for i := range many {
		many[i].name = fmt.Sprint(i)
	}
	keys := []gencache.Key{keyP, gencache.CollectionKey(keyP, many)}
	many[len(many)-1].version++
	for _, members := range [][]article{nil, {a, b, c}, {a, c, d}, {a, c, b}, {a, b}, {a, b, {"c", 3}}, many} {
		k := gencache.CollectionKey(keyP, members)
		assert.Equal(t, keyP, k.Identity())
		keys = append(keys, k)
	}
	assertAllDiffer(t, keys...)
	assert.Equal(t, gencache.CollectionKey(keyP, []article{a, b}), gencache.CollectionKey(keyP, []*article{&a, &b}))
}

func nestedList(depth int) (part any) {
	for range depth {
		part = []any{part}
	}
	return part
}

func nestedKey(depth int) gencache.Key {
	k := keyP
	for range depth {
		k = gencache.NewKey(k)
	}
	return k
}

func TestKeysAtTheLimitsAreValid(t *testing.T) {
	assertAllDiffer(t,
		gencache.NewKey(nestedList(32)), nestedKey(32),
		gencache.NewKey(strings.Repeat("x", 64<<10-8)), gencache.RecordKey("", strings.Repeat("x", 64<<10)),
		gencache.NewKey("", strings.Repeat("y", 64<<10)),
	)
}

func TestAnInvalidKeySaysWhyAndIsRefusedEverywhere(t *testing.T) {
	long := strings.Repeat("x", 64<<10+1)
	for _, c := range []struct {
		key  gencache.Key
		says string
	}{
		{gencache.Key{}, "the zero Key"},
		{gencache.Key{}.At(someNoon).Version(1).Identity(), "the zero Key"},
		{gencache.NewKey("a", struct{ A struct{ F func() } }{}), "part 2: field A.F: func()"},
		{gencache.NewKey(&http.Client{Transport: &http.Transport{}}), "field Transport: http.Transport has a lock"},
		{gencache.NewKey(&struct{ N atomic.Int64 }{}), "field N: atomic.Int64 has a lock"},
		{gencache.NewKey([]any{1, func() {}}), "part 1: func()"},
		{gencache.NewKey(pointerRecord{1}), "pass a *test.pointerRecord"},
		{gencache.NewKey([]pointerRecord{{1}}), "pass a *test.pointerRecord"},
		{gencache.NewKey((*pointerRecord)(nil)), "nil *test.pointerRecord"},
		{gencache.NewKey((*article)(nil)), "nil *test.article"},
		{gencache.NewKey(panickingRecord{}), "panickingRecord panicked: no key today"},
		{gencache.NewKey(marshaled{err: errors.New("no text")}), "marshaled: no text"},
		{gencache.NewKey(endlessValuer{}), "cyclic"},
		{gencache.NewKey(nestedList(33)), "deeper than 32"},
		{nestedKey(33), "deeper than 32"},
		{gencache.NewKey(long), "over 65536 bytes"},
		{gencache.NewKey(make([]int, 1<<20)), "over 65536 bytes"},
		{gencache.NewKey("", long), "over 65536 bytes"},
		{gencache.RecordKey("", long), "over 65536 bytes"},
		{keyP.At(time.Time{}), "zero time"},
		{gencache.NewKey("page", keyP.At(time.Time{})), "part 2: At of the zero time"},
		{keyP.Version(1, make(chan int)), "version part 2: chan int"},
		{gencache.CollectionKey(keyP, []*pointerRecord{{1}, nil}), "member 2: a method of *test.pointerRecord"},
		{gencache.CollectionKey(keyP, []gencache.Record{nil}), "member 1"},
		{gencache.CollectionKey(gencache.Key{}, articles("a")), "the zero Key"},
	} {
		assert.ErrorIs(t, c.key.Err(), gencache.ErrInvalidKey, c.says)
		assert.ErrorContains(t, c.key.Err(), c.says)
		assert.Contains(t, c.key.String(), c.says)
		onRig(t, textOptions{}, func(r *rig) {
			require.ErrorIs(r, r.cache.Set(r.ctx, c.key, "v"), gencache.ErrInvalidKey)
			require.ErrorIs(r, r.cache.Delete(r.ctx, c.key), gencache.ErrInvalidKey)
			r.wantFetchError(c.key, returning("v"), gencache.ErrInvalidKey)
			r.wantMiss(c.key)
			require.Zero(r, r.stats().Loads)
		})
	}
}

func TestAKeyPrintsItsPartsWithTextQuoted(t *testing.T) {
	assert.Equal(t, `("post", 42)@2026-01-02T12:00:00Z`, gencache.RecordKey("post", 42).At(someNoon).String())
	assert.Equal(t, `("a\nb", -1, nil, true, [0x01], {"k", float(0.5)}, ("p"))@7`,
		gencache.NewKey("a\nb", -1, nil, true, [][]byte{{1}}, map[string]float64{"k": 0.5}, keyP).Version(7).String())
}

func TestAKeyKeepsNoReferenceToItsParts(t *testing.T) {
	b, list := []byte("abc"), []int{1}
	k := gencache.NewKey(b, list)
	b[0], list[0] = 'x', 2
	assert.Equal(t, gencache.NewKey([]byte("abc"), []int{1}), k)
}

// collidingTexts returns two strings with one xxhash. The hash takes a short input eight bytes at a time through
// steps that can be inverted, so the second word can undo a difference in the first.
func collidingTexts(t *testing.T) (a, b string) {
	const p1, p2, p4, p5 uint64 = 11400714785074694791, 14029467366897019727, 9650029242287828579, 2870177450012600261
	inverse := func(odd uint64) uint64 {
		return new(big.Int).ModInverse(new(big.Int).SetUint64(odd), new(big.Int).Lsh(big.NewInt(1), 64)).Uint64()
	}
	text := func(first uint64) string {
		state := bits.RotateLeft64((p5+16)^bits.RotateLeft64(first*p2, 31)*p1, 27)*p1 + p4
		second := bits.RotateLeft64(state*inverse(p1), -31) * inverse(p2)
		return string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, first), second))
	}
	a, b = text(1), text(2)
	require.Equal(t, xxhash.Sum64String(a), xxhash.Sum64String(b))
	return a, b
}

func TestIdentitiesWithOneHashNeverShareAValue(t *testing.T) {
	textA, textB := collidingTexts(t)
	for name, keyOf := range map[string]func(string) gencache.Key{
		"in the id":   func(text string) gencache.Key { return gencache.RecordKey("user", text) },
		"in the kind": func(text string) gencache.Key { return gencache.RecordKey(text, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := keyOf(textA), keyOf(textB)
			require.Equal(t, (*key.Key)(&a).Hash(), (*key.Key)(&b).Hash())
			onRig(t, textOptions{}, func(r *rig) {
				r.set(a, "A")
				r.wantMiss(b)
				require.Equal(r, "A -", spellResults(r.cache.GetMulti(r.ctx, []gencache.Key{a, b})))
				r.set(a.Version(1), "A1")
				r.wantMiss(b) // now that a is superseded

				require.NoError(r, r.cache.Clear(r.ctx))
				loading := r.begin(r.ctx, a, taking(time.Second, returning("A")))
				r.wantFetch(b, returning("B"), "B")
				loading.want("A")

				require.NoError(r, r.cache.Clear(r.ctx))
				texts := append(strings.Split("abcdefghijklmnopqrst", ""), textA, textB)
				results, err := gencache.FetchMulti(r.ctx, r.cache, texts, keyOf,
					func(_ context.Context, missing []string, put func(string, string)) error {
						for _, text := range slices.Backward(missing) {
							put(text, text)
						}
						return nil
					})
				require.NoError(r, err)
				require.Equal(r, texts, results.Values())
			})
		})
	}
	assertAllDiffer(t, keyP.Version(textA), keyP.Version(textB))
}

func TestUUIDsThatDifferInOneByteHaveTheirOwnEntries(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(gencache.RecordKey("user", [16]byte{}), "zero")
		for i := range 16 {
			var id [16]byte
			id[i] = 1
			r.wantMiss(gencache.RecordKey("user", id))
		}
		r.wantHit(gencache.RecordKey("user", [16]byte{}), "zero")
	})
}

// keyed is a Record with a given key.
type keyed struct{ key gencache.Key }

func (r keyed) CacheKey() gencache.Key { return r.key }

// marshaled is an encoding.TextMarshaler.
type marshaled struct {
	text string
	err  error
}

func (m marshaled) MarshalText() ([]byte, error) { return []byte(m.text), m.err }

type panickingRecord struct{}

func (panickingRecord) CacheKey() gencache.Key { panic("no key today") }
