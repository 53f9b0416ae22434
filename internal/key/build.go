package key

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// Builder makes keys from users' parts.
type Builder struct {
	record *method
	keyOf  func(part any, k *Key) bool
}

// NewBuilder returns a Builder, given the public Record interface, which this package cannot name. keyOf sets k to the
// result of a part's CacheKey, and reports whether it has that method.
func NewBuilder(record reflect.Type, keyOf func(part any, k *Key) bool) *Builder {
	find := func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("CacheKey") }
	return &Builder{&method{of: record, find: find}, keyOf}
}

// HidesFields reports whether t is a Record only by embedding one, beside other fields. Those count in its key.
func (b *Builder) HidesFields(t reflect.Type) bool {
	return t != nil && b.record.covers(t) == someFields
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func (b *Builder) encoder(limit int) *encoder {
	e := encoders.Get().(*encoder)
	e.builder = b
	e.limit = limit
	e.progress = progress{}
	e.identity = e.identity[:0]
	e.versions = e.versions[:0]
	e.gens = e.gens[:0]
	return e
}

func (e *encoder) release() {
	if cap(e.identity) <= MaxIdentity {
		clear(e.gens)
		encoders.Put(e)
	}
}

// SetParts makes the zero key k the key of parts.
func (b *Builder) SetParts(k *Key, parts []any) {
	// The margin is for tags and lengths, which do not count against a kind and an id.
	e := b.encoder(MaxIdentity + 32)
	defer e.release()
	e.each("part", len(parts), func(i int) { e.part(parts[i], 0) })
	if e.failure != "" {
		k.text = e.failure
		return
	}

	first, second := &e.records[0], &e.records[1]
	if e.parts == 2 && e.keys == 2 && scopedPair(first, second) {
		if k.SetScoped(first, second) {
			return
		}
		k.setScopedIdentity(first, second)
	} else {
		k.setEncoded(e)
	}
	if !k.Valid() || e.kind == versionNone {
		return
	}

	// The versions of the keys among the parts add up to one digest.
	e.identity = append(e.identity, tagEnd)
	e.identity = append(e.identity, e.versions...)
	k.setSum(e.kind, e.identity)
	k.second = e.keySecond
	k.gens = joinGenerations(e.gens)
}

// setEncoded gives k the identity that e has encoded.
func (k *Key) setEncoded(e *encoder) {
	identity := string(e.identity)
	if e.parts == 2 && k.setEncodedRecord(identity) {
		return
	}
	if len(identity) > MaxIdentity {
		*k = tooLong()
		return
	}
	k.prefix.form = formOf(shapeParts, e.depth)
	k.text = identity
	k.hash = xxhash.Sum64(e.identity)
}

// setEncodedRecord reports whether the two parts in s are a kind and an id, and if so does what SetRecord does.
func (k *Key) setEncodedRecord(s string) bool {
	if s[0] != tagString {
		return false
	}
	kind, id := cutText(s[1:])
	switch tag, body := id[0], id[1:]; {
	case tag == tagUint:
		n, _ := cutUvarint(body)
		k.setRecord(kind, shapeUint, n, 0, "")
	case tag == tagNegative:
		n, _ := cutUvarint(body)
		k.setRecord(kind, shapeNegative, ^n, 0, "")
	case tag == tagString:
		text, _ := cutText(body)
		k.setRecord(kind, shapeText, 0, 0, text)
	case tag == tagBytes && body[0] == 16:
		hi, lo, _ := cutWords(body[1:])
		k.setRecord(kind, shapeUUID, hi, lo, "")
	default:
		return false
	}
	return true
}

// AddVersion adds parts to k's version.
func (b *Builder) AddVersion(k *Key, parts []any) {
	if !k.Valid() {
		return
	}
	if len(parts) == 1 && k.prefix.versionKind() == versionNone {
		if n, ok := counter(parts[0]); ok {
			k.setVersion(versionCounter, n, 0)
			return
		}
	}
	e := b.encoder(noLimit)
	defer e.release()
	e.each("version part", len(parts), func(i int) { e.part(parts[i], 0) })
	k.addVersion(e)
}

// counter recognizes the usual version, a column of type int or int64, which is not worth an encoder.
func counter(part any) (uint64, bool) {
	switch n := part.(type) {
	case int:
		return uint64(n), n >= 0
	case int64:
		return uint64(n), n >= 0
	}
	return 0, false
}

// AddMembers adds a list of n keys to k's version.
func (b *Builder) AddMembers(k *Key, n int, of reflect.Type, member func(int) Key) {
	if !k.Valid() {
		return
	}
	e := b.encoder(noLimit)
	defer e.release()
	e.identity = append(e.identity, tagList)
	e.each("member", n, func(i int) {
		e.calling = of
		m := member(i)
		e.key(&m, 0)
	})
	e.identity = append(e.identity, tagEnd)
	k.addVersion(e)
}

// each encodes n parts, and stops at the first that fails or panics.
func (e *encoder) each(noun string, n int, encode func(int)) {
	defer func() {
		if p := recover(); p != nil {
			e.fail("a method of %v panicked: %v", e.calling, p)
		}
		if e.field != "" {
			e.failure = "field " + e.field[1:] + ": " + e.failure
		}
		if e.failure != "" {
			e.failure = fmt.Sprintf("%s %d: %s", noun, e.parts, e.failure)
		}
	}()
	for e.parts < n && e.failure == "" {
		e.parts++
		encode(e.parts - 1)
	}
}
