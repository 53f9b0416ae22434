package gencache

import (
	"reflect"
	"time"

	"github.com/gencache/gencache/internal/key"
)

// A Key is an identity (what a value is) and a version (which state of it). Keys are comparable with ==.
//
// Building a key never fails or panics. A bad part gives an invalid key, as is the zero Key: reads miss on it,
// and writes and fetches return its [Key.Err].
type Key key.Key

// A Record is anything that knows its own key, typically RecordKey(table, id).At(updatedAt).
type Record interface{ CacheKey() Key }

// ID is the type of a record's id: an integer, a string or a UUID.
type ID interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~string | ~[16]byte
}

var keyBuilder = key.NewBuilder(reflect.TypeFor[Record](), func(part any, k *key.Key) bool {
	switch r := part.(type) {
	case Key:
		*k = key.Key(r)
	case Record:
		*k = key.Key(r.CacheKey())
	default:
		return false
	}
	return true
})

// NewKey returns the key whose identity is parts. Each part is, by the first rule that applies:
//
//   - a [Record] or a Key, which brings its identity, its version and its generations;
//   - nil, a bool, number, string, bytes or [time.Time], or a named type of those;
//   - a [net/url.URL], which stands for its text, or a [*time.Location];
//   - a [database/sql/driver.Valuer], which stands for its value;
//   - an [encoding.TextMarshaler], which stands for its text if UnmarshalText gives it back from that;
//   - a pointer, slice, array, map or struct of all these. A struct stands for its type's name and all its fields,
//     unexported ones included.
//
// A method that a struct has only from an embedded field does not count if there are other fields.
//
// Equal values give equal keys, whatever their integer width, map order or time zone. Different values give
// different keys: 1, 1.0 and "1" are three, and a nil slice and an empty one are two. A function, a channel, a struct
// with a lock, an identity over 64 KiB, or nesting deeper than 32 makes the key invalid.
func NewKey(parts ...any) (k Key) {
	if len(parts) == 2 {
		first, _ := parts[0].(Key)
		second, _ := parts[1].(Key)
		if k.inner().SetScoped(first.inner(), second.inner()) {
			return k
		}
	}
	keyBuilder.SetParts(k.inner(), parts)
	return k
}

// RecordKey returns NewKey(kind, id) without allocating.
func RecordKey[T ID](kind string, id T) (k Key) {
	key.SetRecord(k.inner(), kind, id)
	return k
}

// ScopedKey returns NewKey(generation, record). It does not allocate if generation is from [Store.Generation], and
// record is a [RecordKey] of a number or a UUID with one time or counter at most.
func ScopedKey(generation, record Key) (k Key) {
	if k.inner().SetScoped(generation.inner(), record.inner()) {
		return k
	}
	return NewKey(generation, record)
}

// CollectionKey returns owner with members, in order, added to its version. The key changes when a member is
// added, removed, moved or updated.
func CollectionKey[R Record](owner Key, members []R) Key {
	t := reflect.TypeFor[R]()
	hidesFields := t.Kind() != reflect.Interface && keyBuilder.HidesFields(t)
	keyBuilder.AddMembers(owner.inner(), len(members), t, func(i int) key.Key {
		if hidesFields || t.Kind() == reflect.Interface && keyBuilder.HidesFields(reflect.TypeOf(members[i])) {
			return key.Key(NewKey(members[i]))
		}
		return key.Key(members[i].CacheKey())
	})
	return owner
}

// At returns k with updatedAt added to its version, to the nanosecond. The zero time, which is what a column that
// was not selected looks like, makes the key invalid.
//
// Two edits within a second may share a time of whole seconds. So while such a time is within 2 s of now, nothing is
// stored under the key, or under one that is built from it.
func (k Key) At(updatedAt time.Time) Key {
	k.inner().At(updatedAt)
	return k
}

// Version returns k with parts added to its version: a counter, an ETag, anything that [NewKey] takes.
func (k Key) Version(parts ...any) Key {
	keyBuilder.AddVersion(k.inner(), parts)
	return k
}

// Identity returns k without its version and generations.
func (k Key) Identity() Key { return Key(k.inner().Identity()) }

// CacheKey returns k, which makes a Key a [Record].
func (k Key) CacheKey() Key { return k }

// String renders k for logs. The form may change between releases.
func (k Key) String() string { return k.inner().String() }

// Err returns nil for a valid key. Otherwise it names the bad part and wraps [ErrInvalidKey].
func (k Key) Err() error { return k.inner().Err() }

func (k *Key) inner() *key.Key { return (*key.Key)(k) }
