package key

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"database/sql/driver"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/value/inspect"
)

const noLimit = math.MaxInt

var timeType = reflect.TypeFor[time.Time]()

// encoder turns parts into bytes. The identities of keys among the parts go in place; their versions and
// generations are collected apart.
type encoder struct {
	builder *Builder
	limit   int // on len(identity)

	identity []byte
	versions []byte // of each key among the parts, in order
	gens     []string
	records  [2]Key // the keys of the first two parts, which may make a scoped key
	longGens []byte // see extendGenerations
	progress
}

type progress struct {
	kind       versionKind // what versions adds up to
	keySecond  int64       // the latest WholeSecond of the keys among the parts
	timeSecond int64       // the latest of the times among the parts that is a whole second
	parts      int
	keys       int          // among the parts, outside any list or map
	depth      int          // of lists, maps and keys
	hops       int          // pointers and Valuers being followed, which can form a cycle without nesting
	calling    reflect.Type // whose method runs, in case it panics
	failure    string
	field      string // the path from the part to where it failed
}

func (e *encoder) fail(format string, args ...any) {
	if e.failure == "" {
		e.failure = fmt.Sprintf(format, args...)
	}
}

// room reports whether n more bytes may be written.
func (e *encoder) room(n int) bool {
	if n > e.limit-len(e.identity) {
		e.fail("%s", tooLong().text)
	}
	return e.failure == ""
}

// nest reports whether a part may stand at depth.
func (e *encoder) nest(depth int) bool {
	e.depth = max(e.depth, depth)
	if depth > MaxDepth || e.hops > 4*MaxDepth {
		e.fail("nested deeper than %d, or cyclic", MaxDepth)
	}
	return e.room(1)
}

func (e *encoder) part(p any, depth int) {
	if !e.nest(depth) {
		return
	}
	if p == nil {
		e.identity = append(e.identity, tagNil)
		return
	}
	v := reflect.ValueOf(p)
	t := v.Type()
	e.calling = t
	asRecord := noMethod
	if t.PkgPath() != "" || t.Kind() == reflect.Pointer || t.Kind() == reflect.Struct { // no other type has methods
		asRecord = e.builder.record.covers(t)
	}
	if t.Kind() == reflect.Pointer && v.IsNil() {
		if asRecord != noMethod {
			e.fail("nil %v", t)
		}
		e.identity = append(e.identity, tagNil)
		return
	}
	switch asRecord {
	case allFields:
		e.record(p, depth)
		return
	case someFields:
		e.container(v, depth)
		return
	case noMethod:
	}
	// A pointer to a plain value stands for that value, whatever its methods: *time.Time is no text.
	if e.plain(reflect.Indirect(v)) || e.standard(p, depth) || e.converted(v, depth) {
		return
	}
	e.container(v, depth)
}

func (e *encoder) record(p any, depth int) {
	k := &e.records[min(e.parts-1, 1)]
	if !e.builder.keyOf(p, k) {
		e.fail("%T has CacheKey on its pointer; pass a *%[1]T", p)
		return
	}
	e.key(k, depth)
}

func (e *encoder) key(k *Key, depth int) {
	if !k.Valid() {
		e.fail("%s", k.reason())
	}
	if !e.nest(depth+1+k.prefix.depth()) || !e.room(len(k.prefix.Kind)+len(k.text)) {
		return
	}
	if depth == 0 {
		e.keys++
	}
	e.identity = k.appendIdentity(append(e.identity, tagKey))
	e.versions = k.appendVersion(e.versions)
	e.keySecond = max(e.keySecond, k.WholeSecond())
	if k.prefix.Versioned() {
		e.kind = versionDigest
	} else {
		e.kind = max(e.kind, k.prefix.versionKind())
	}
	e.addGenerations(k.gens)
}

func (e *encoder) addGenerations(gens string) {
	if gens != "" && (len(e.gens) == 0 || e.gens[len(e.gens)-1] != gens) {
		e.gens = append(e.gens, gens)
	}
}

// plain encodes v if it is a bool, a number, a string, bytes or a time.
func (e *encoder) plain(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		if e.room(v.Len()) {
			e.identity = appendText(e.identity, tagString, v.String())
		}
	case v.CanInt():
		e.identity = appendInt(e.identity, v.Int())
	case v.CanUint():
		e.identity = appendUint(e.identity, v.Uint())
	case v.CanFloat():
		e.identity = appendFloat(e.identity, v.Float())
	case v.CanComplex():
		e.identity = appendFloat(appendFloat(append(e.identity, tagComplex), real(v.Complex())), imag(v.Complex()))
	case kind == reflect.Bool && v.Bool():
		e.identity = append(e.identity, tagTrue)
	case kind == reflect.Bool:
		e.identity = append(e.identity, tagFalse)
	case kind == reflect.Slice && v.IsNil() && v.Type().Elem() == reflect.TypeFor[byte]():
		e.identity = append(e.identity, tagNilBytes)
	case (kind == reflect.Slice || kind == reflect.Array) && v.Type().Elem() == reflect.TypeFor[byte]():
		if kind == reflect.Array {
			v = addressOf(v).Elem()
		}
		if e.room(v.Len()) {
			e.identity = appendText(e.identity, tagBytes, v.Bytes())
		}
	case kind == reflect.Struct && (v.Type() == timeType || v.CanConvert(timeType)):
		t, ok := reflect.TypeAssert[time.Time](v)
		if !ok {
			t, _ = reflect.TypeAssert[time.Time](v.Convert(timeType))
		}
		e.identity = appendTime(e.identity, t)
		e.timeSecond = max(e.timeSecond, wholeSecond(t))
	default:
		return false
	}
	return true
}

// converted encodes v if it, or a pointer to it, is a driver.Valuer or an encoding.TextMarshaler for all its fields.
func (e *encoder) converted(v reflect.Value, depth int) bool {
	asValuer := valuer.covers(v.Type())
	if asValuer == someFields || asValuer == noMethod && textMarshaler.covers(v.Type()) != allFields {
		return false
	}
	if v.Kind() != reflect.Pointer {
		v = addressOf(v)
	}
	if asValuer == noMethod {
		e.text(v, depth)
		return true
	}
	result, err := v.Interface().(driver.Valuer).Value()
	if err != nil {
		e.fail("%v: %v", e.calling, err)
	}
	e.follow(result, depth)
	return true
}

// text encodes the encoding.TextMarshaler at pointer as its text, if the value can be read back from that. Otherwise the
// value's own contents count. They may be secret, and keys appear in logs, so they are digested.
func (e *encoder) text(pointer reflect.Value, depth int) {
	text, err := pointer.Interface().(encoding.TextMarshaler).MarshalText()
	if err != nil {
		e.fail("%v: %v", e.calling, err)
		return
	}
	if readsBack(pointer, text) {
		e.part(string(text), depth)
		return
	}
	start := len(e.identity)
	e.container(pointer.Elem(), depth)
	sum := sha256.Sum256(e.identity[start:])
	e.identity = e.identity[:start]
	e.standIn("hidden", depth, "Digest", sum[:16])
}

func (e *encoder) follow(p any, depth int) {
	e.hops++
	e.part(p, depth)
	e.hops--
}

func addressOf(v reflect.Value) reflect.Value { return inspect.Copy(v).Addr() }

func (e *encoder) container(v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		if v.Elem().Kind() == reflect.Struct {
			e.fields(v.Elem(), depth+1) // in place, since copying a struct with a lock would read what that guards
		} else {
			e.follow(v.Elem().Interface(), depth)
		}
	case kind == reflect.Struct:
		e.fields(inspect.Addressable(v), depth+1)
	case kind == reflect.Slice && v.IsNil():
		e.identity = append(e.identity, tagNilList)
	case kind == reflect.Map && v.IsNil():
		e.identity = append(e.identity, tagNilMap)
	case kind == reflect.Slice, kind == reflect.Array:
		e.identity = append(e.identity, tagList)
		for i := 0; e.nest(depth+1) && i < v.Len(); i++ {
			e.part(v.Index(i).Interface(), depth+1)
		}
		e.identity = append(e.identity, tagEnd)
	case kind == reflect.Map:
		e.identity = append(e.identity, tagMap)
		e.pairs(v, depth+1)
		e.identity = append(e.identity, tagEnd)
	default:
		e.fail("%v is no key part", v.Type())
	}
}

// pairs encodes a map's entries as they come, then sorts them in place.
func (e *encoder) pairs(m reflect.Value, depth int) {
	type pair struct{ identity, versions []byte }
	var pairs []pair
	start, versionStart := len(e.identity), len(e.versions)
	for it := m.MapRange(); e.nest(depth) && it.Next(); {
		i, v := len(e.identity), len(e.versions)
		e.part(it.Key().Interface(), depth)
		e.part(it.Value().Interface(), depth)
		pairs = append(pairs, pair{bytes.Clone(e.identity[i:]), bytes.Clone(e.versions[v:])})
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(bytes.Compare(a.identity, b.identity), bytes.Compare(a.versions, b.versions))
	})
	e.identity = e.identity[:start]
	e.versions = e.versions[:versionStart]
	for _, p := range pairs {
		e.identity = append(e.identity, p.identity...)
		e.versions = append(e.versions, p.versions...)
	}
}
