package gencache_test

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
)

// Two lists of parts give one key exactly when they mean the same, however each is spelled in Go.
func FuzzKeysAreEqualOnlyForEqualParts(f *testing.F) {
	addScripts(f)
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		meanings := map[gencache.Key]string{}
		for one, other := newScript(data, seed), newScript(data, ^seed); len(one.data) > 0; {
			parts, meaning := one.parts(0)
			respelled, _ := other.parts(0)
			k := gencache.NewKey(parts...)
			require.NoError(t, k.Err(), meaning)
			require.Equal(t, k, gencache.NewKey(respelled...), meaning)
			if earlier, taken := meanings[k]; taken {
				require.Equal(t, earlier, meaning, "both give %v", k)
			}
			meanings[k] = meaning
		}
	})
}

// Each history of versions gives its own key, as it does to the keys built from it, and leaves the identity alone.
func FuzzAVersionChangesTheKeyButNotTheIdentity(f *testing.F) {
	addScripts(f)
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		s := newScript(data, seed)
		parts, _ := s.parts(0)
		base := gencache.NewKey(parts...)
		histories := map[gencache.Key]string{base: ""}
		for k, history := base, ""; len(s.data) > 0; {
			if s.byte()%2 == 0 {
				k, history = base, ""
			}
			next, step := s.version(k)
			history += step
			require.NoError(t, next.Err(), history)
			require.Equal(t, base.Identity(), next.Identity(), history)
			if earlier, taken := histories[next]; taken {
				require.Equal(t, earlier, history, "both give %v", next)
			}
			histories[next] = history

			before, after := gencache.NewKey("page", k), gencache.NewKey("page", next)
			require.NotEqual(t, before, after, history)
			require.Equal(t, before.Identity(), after.Identity(), history)
			require.NotEqual(t, gencache.CollectionKey(base, []gencache.Key{k}), gencache.CollectionKey(base, []gencache.Key{next}))
			k = next
		}
	})
}

// Whatever the parts, a key either holds a value or explains itself, and nothing panics.
func FuzzAKeyWorksOrSaysWhyNot(f *testing.F) {
	addScripts(f)
	store, err := gencache.NewStore(gencache.Config{MaxBytes: 4 << 20})
	require.NoError(f, err)
	defer store.Close()
	cache, err := gencache.New(store, "fuzz", gencache.Options[string]{})
	require.NoError(f, err)

	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		s := newScript(data, seed)
		s.hostile = true
		parts, meaning := s.parts(0)
		k, step := s.version(gencache.NewKey(parts...))
		require.NotEmpty(t, k.String())
		require.Equal(t, k.Err() == nil, k.Identity().Err() == nil)

		err := cache.Set(t.Context(), k, meaning+step)
		got, found := cache.Get(t.Context(), k)
		if strings.Contains(meaning+step, "\x00") {
			require.ErrorIs(t, k.Err(), gencache.ErrInvalidKey, "%q", meaning+step)
			require.ErrorIs(t, err, gencache.ErrInvalidKey)
			require.False(t, found)
		} else {
			require.NoError(t, err)
			require.Equal(t, meaning+step, got)
		}

		kind, id := string(data[:len(data)/2]), string(data[len(data)/2:])
		if record := gencache.RecordKey(kind, id); record.Err() == nil {
			require.Equal(t, gencache.NewKey(kind, id), record)
			require.Equal(t, gencache.NewKey(kind, int64(seed)), gencache.RecordKey(kind, int64(seed)))
		}
	})
}

// addScripts seeds f with random scripts. Their bytes are small, so that their parts often nearly agree.
func addScripts(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 24 {
		data := make([]byte, 20*i)
		for j := range data {
			data[j] = byte(r.IntN(1 + r.IntN(16)))
		}
		f.Add(data, r.Uint64())
	}
}

// A script turns a fuzzer's bytes into key parts, each with its meaning as text. The bytes decide the meaning, and
// the spelling decides which of the equivalent Go values stands for it.
type script struct {
	data     []byte
	spelling *rand.Rand
	hostile  bool // makes invalid parts too, whose meaning has a NUL
}

// newScript cuts data to a length at which no valid part can reach the limit of an identity.
func newScript(data []byte, seed uint64) *script {
	return &script{data: data[:min(len(data), 1024)], spelling: rand.New(rand.NewPCG(seed, 0))}
}

func (s *script) take(n int) []byte {
	b := make([]byte, n)
	s.data = s.data[copy(b, s.data):]
	return b
}

func (s *script) byte() byte { return s.take(1)[0] }

func (s *script) word() uint64 {
	return binary.LittleEndian.Uint64(append(s.take(int(s.byte()%9)), make([]byte, 8)...))
}

func (s *script) spell(equivalents ...any) any { return equivalents[s.spelling.IntN(len(equivalents))] }

func (s *script) instant() time.Time {
	zone := time.FixedZone("", (s.spelling.IntN(25)-12)*3600)
	return time.Unix(int64(s.word())>>28, int64(s.word()%1e9)).In(zone)
}

func (s *script) parts(depth int) (parts []any, meaning string) {
	for range s.byte() % 4 {
		part, m := s.part(depth)
		parts, meaning = append(parts, part), meaning+m+","
	}
	return parts, "(" + meaning + ")"
}

func (s *script) part(depth int) (part any, meaning string) {
	switch choice := s.byte() % 13; {
	case choice == 12 && s.hostile:
		return s.spell(invalidParts()...), "\x00"
	case choice < 8 || depth == 6:
		return s.plain(choice % 8)
	case choice == 8:
		return s.dictionary(depth + 1)
	case choice == 11:
		return s.scoped()
	case choice == 9:
		parts, meaning := s.parts(depth + 1)
		k := gencache.NewKey(parts...)
		if s.byte()%2 == 1 {
			n := s.word()
			k, meaning = k.Version(n), fmt.Sprint(meaning, "@", n)
		}
		return s.spell(k, &k, keyed{k}), "key" + meaning
	default:
		parts, meaning := s.parts(depth + 1)
		return s.spell(parts, &parts), "list" + meaning
	}
}

// scoped makes the key of a generation and a record, which has a form of its own.
func (s *script) scoped() (part any, meaning string) {
	scope, kind, id := string(s.take(int(s.byte()%3))), string(s.take(int(s.byte()%3))), int64(s.word())
	generation, record, version := gencache.Key(key.Generation(scope, 0)), gencache.RecordKey(kind, id), ""
	if s.byte()%2 == 1 {
		at := s.instant()
		record, version = record.At(at), timeMeaning(at)
	}
	k := gencache.NewKey(s.spell(generation, &generation), s.spell(record, keyed{record}))
	return k, fmt.Sprintf("scoped(%q,%q,%d,%s)", scope, kind, id, version)
}

func (s *script) plain(choice byte) (part any, meaning string) {
	type (
		label string
		count uint64
		stamp time.Time
	)
	switch choice {
	case 0:
		text := string(s.take(int(s.byte() % 20)))
		return s.spell(text, label(text), &text, sql.NullString{String: text, Valid: true}, marshaled{text: text}), fmt.Sprintf("%q", text)
	case 1:
		n := s.word()
		if n <= math.MaxInt8 {
			return s.spell(n, int8(n), uint8(n), int(n), int32(n), uintptr(n)), fmt.Sprint(n)
		}
		return s.spell(n, count(n), &n), fmt.Sprint(n)
	case 2:
		n := int64(^s.word())
		return s.spell(n, time.Duration(n), sql.NullInt64{Int64: n, Valid: true}), fmt.Sprint(n)
	case 3:
		return s.spell(nil, (*int)(nil), sql.NullString{}), "nil"
	case 4:
		b := s.byte()%2 == 1
		return s.spell(b, &b), fmt.Sprint(b)
	case 5:
		b := s.take(int(s.byte() % 20))
		if len(b) == 16 {
			return s.spell(b, [16]byte(b)), fmt.Sprintf("bytes %x", b)
		}
		return s.spell(b, sql.RawBytes(b)), fmt.Sprintf("bytes %x", b)
	case 6:
		x := math.Float32frombits(uint32(s.word()))
		return s.spell(x, float64(x)), strings.Replace(fmt.Sprintf("float %v;", float64(x)), " -0;", " 0;", 1)
	default:
		at := s.instant()
		return s.spell(at, &at, stamp(at), sql.NullTime{Time: at, Valid: true}), timeMeaning(at)
	}
}

func timeMeaning(at time.Time) string { return fmt.Sprintf("time %d.%d", at.Unix(), at.Nanosecond()) }

func (s *script) dictionary(depth int) (part any, meaning string) {
	m, meanings := map[any]any{}, map[string]string{}
	for range s.byte() % 4 {
		name := string(s.take(int(s.byte() % 3)))
		m[name], meanings[name] = s.part(depth)
	}
	for _, name := range slices.Sorted(maps.Keys(meanings)) {
		meaning += fmt.Sprintf("%q:%s,", name, meanings[name])
	}
	return m, "{" + meaning + "}"
}

// version adds to k's version. At(t) means Version(t), and members mean one list of keys.
func (s *script) version(k gencache.Key) (next gencache.Key, meaning string) {
	switch s.byte() % 3 {
	case 0:
		at := s.instant()
		return k.At(at), "(" + timeMeaning(at) + ",)"
	case 1:
		var members []gencache.Key
		for range s.byte() % 2 * 2 {
			parts, m := s.parts(1)
			members, meaning = append(members, gencache.NewKey(parts...)), meaning+"key"+m+","
		}
		// A collection and a list of the same keys may or may not differ, so the owner is marked.
		return gencache.CollectionKey(k.Version(1i), members), "members(" + meaning + ")"
	default:
		parts, meaning := s.parts(0)
		return k.Version(parts...), meaning
	}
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

func (m *marshaled) UnmarshalText(text []byte) error {
	m.text = string(text)
	return nil
}

type panickingRecord struct{}

func (panickingRecord) CacheKey() gencache.Key { panic("no key today") }

// invalidParts returns parts that make an identity or a version invalid.
func invalidParts() []any {
	list, dictionary, pointer := []any{nil}, map[string]any{}, new(any)
	list[0], dictionary["self"], *pointer = list, dictionary, pointer
	return []any{
		struct{ Load func() }{func() {}}, make(chan int), func() {}, list, dictionary, pointer,
		gencache.Key{}, (*keyed)(nil), panickingRecord{}, marshaled{err: errors.New("no text")},
		gencache.NewKey().At(time.Time{}), gencache.NewKey(strings.Repeat("x", 65<<10)),
	}
}
