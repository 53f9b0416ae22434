// Package key encodes cache keys: an identity, a version and the generations that the key was built under.
//
// The encoding and the identity hash are stored formats (docs/formats.md): remote keys and the touch log are
// derived from them.
package key

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// Limits on a key. Past them it is invalid.
const (
	MaxIdentity = 64 << 10
	MaxDepth    = 32
)

// ErrInvalid is wrapped by the error of every invalid key.
var ErrInvalid = errors.New("gencache: invalid key")

// shape says which fields hold the identity. Every identity has exactly one shape, so that == compares keys.
type shape uint8

const (
	shapeInvalid  shape = iota // text says why
	shapeParts                 // text is the encoded parts
	shapeUint                  // kind and num[0]
	shapeNegative              // kind and num[0]
	shapeText                  // kind and text
	shapeUUID                  // kind and num
)

// numbered reports whether the id is a number or a UUID. That leaves text free for the scope of a scoped key.
func (s shape) numbered() bool { return s == shapeUint || s == shapeNegative || s == shapeUUID }

// Key is a comparable cache key. The common form, a kind and an id with one time or counter, needs no heap.
type Key struct {
	prefix  Prefix
	hash    uint64
	version [2]uint64
	num     [2]uint64
	text    string
	gens    string // see generations.go
	second  int64  // what WholeSecond returns, if the version is a digest
}

// Prefix is the kind and the layout of a key, which the records of one table have in common.
type Prefix struct {
	Kind string
	// form packs the shape, the versionKind and the nesting depth, a byte each. Written as one word, it is copied
	// without the stall that follows a partial write.
	form uint64
}

func formOf(s shape, depth int) uint64 { return uint64(s) | uint64(depth)<<16 }

func (s *Prefix) shape() shape             { return shape(s.form) }
func (s *Prefix) versionKind() versionKind { return versionKind(s.form >> 8) }
func (s *Prefix) depth() int               { return int(s.form >> 16) }

// Versioned reports whether the key has a record version. Generations alone are not one.
func (s *Prefix) Versioned() bool { return s.versionKind() > versionGenerations }

// Invalid returns a key that reports the given reason.
func Invalid(format string, args ...any) Key { return Key{text: fmt.Sprintf(format, args...)} }

func tooLong() Key { return Invalid("identity is over %d bytes", MaxIdentity) }

// SetRecord makes the zero key k the key of two parts, kind and id. T is an integer, a string or a [16]byte.
func SetRecord[T comparable](k *Key, kind string, id T) {
	p := unsafe.Pointer(&id)
	switch v := reflect.ValueOf(id); {
	case v.CanInt():
		k.setRecord(kind, shapeOfInt(v.Int()), uint64(v.Int()), 0, "")
	case v.CanUint():
		k.setRecord(kind, shapeUint, v.Uint(), 0, "")
	case v.Kind() == reflect.String:
		k.setRecord(kind, shapeText, 0, 0, *(*string)(p))
	default:
		b := (*[16]byte)(p)
		k.setRecord(kind, shapeUUID, binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:]), "")
	}
}

func shapeOfInt(n int64) shape {
	if n < 0 {
		return shapeNegative
	}
	return shapeUint
}

func (k *Key) setRecord(kind string, s shape, hi, lo uint64, text string) {
	if len(kind)+len(text) > MaxIdentity {
		*k = tooLong()
		return
	}
	k.prefix = Prefix{kind, uint64(s)}
	k.num = [2]uint64{hi, lo}
	k.text = text
	if s == shapeText {
		hi = xxhash.Sum64String(text)
	}
	k.hash = Mix(xxhash.Sum64String(kind) + uint64(s)*golden + hi)
	if s == shapeUUID {
		k.hash = Mix(k.hash + lo)
	}
}

const golden = 0x9e3779b97f4a7c15

// Mix is the SplitMix64 finalizer: a bijection that spreads every input bit over the output.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Valid reports whether Err is nil.
func (k *Key) Valid() bool { return k.prefix.shape() != shapeInvalid }

// Err says why k is invalid.
func (k *Key) Err() error {
	if k.Valid() {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, k.reason())
}

func (k *Key) reason() string {
	if k.text == "" {
		return "the zero Key"
	}
	return k.text
}

// Hash is the hash of the identity, the same in every process.
func (k *Key) Hash() uint64 { return k.hash }

// AddressHash is a hash of the identity and the version.
func (k *Key) AddressHash() uint64 { return k.hash ^ Mix(k.version[0]+Mix(k.version[1])) }

// Prefix returns the part of k that similar keys share.
func (k *Key) Prefix() *Prefix { return &k.prefix }

// ID returns what tells k's identity from the others of its Prefix, Hash and Version. The second half of a UUID is
// left out: with the first half fixed, Hash is a bijection of it. So is text that the version has digested, which
// spares a hit two reads of memory.
func (k *Key) ID() (uint64, string) {
	if k.digested() {
		return k.num[0], ""
	}
	return k.num[0], k.text
}

// HasTextID reports whether the text that ID returns is the caller's own string.
func (k *Key) HasTextID() bool { return k.prefix.shape() == shapeText }

// Version returns the version's 128 bits.
func (k *Key) Version() [2]uint64 { return k.version }

// Identity returns k without its version and generations.
func (k *Key) Identity() Key {
	id := k.Address()
	id.setVersion(versionNone, 0, 0)
	id.second = 0
	return id
}

// Address returns k without its generation counters: what selects an entry.
func (k *Key) Address() Key {
	a := *k
	a.gens = ""
	return a
}

// AppendAddress appends the canonical encoding of the identity and the version.
func (k *Key) AppendAddress(b []byte) []byte {
	return k.appendVersion(k.appendIdentity(b))
}

// appendIdentity appends the identity as a list of parts that ends in tagEnd.
func (k *Key) appendIdentity(b []byte) []byte {
	switch {
	case k.prefix.shape() == shapeParts:
		return append(append(b, k.text...), tagEnd)
	case k.scoped():
		b = append(b, tagKey)
		b = append(b, k.text...)
		b = append(b, tagEnd, tagKey)
		return append(k.appendRecord(b), tagEnd)
	}
	return k.appendRecord(b)
}

func (k *Key) appendRecord(b []byte) []byte {
	b = appendText(b, tagString, k.prefix.Kind)
	switch k.prefix.shape() {
	case shapeUint:
		b = appendUint(b, k.num[0])
	case shapeNegative:
		b = appendInt(b, int64(k.num[0]))
	case shapeUUID:
		b = appendWords(append(b, tagBytes, 16), k.num[0], k.num[1])
	default:
		b = appendText(b, tagString, k.text)
	}
	return append(b, tagEnd)
}

// SameAddress reports whether a and b have one identity and version.
func SameAddress(a, b *Key) bool {
	return a.hash == b.hash && a.version == b.version && a.num == b.num && a.prefix == b.prefix && a.text == b.text
}

// Clone returns a key that equals k and shares no string with the caller, whose strings may lie over a buffer that
// is about to be reused. It allocates once at most.
func (k *Key) Clone() Key {
	c := *k
	if !k.HasTextID() {
		c.prefix.Kind = strings.Clone(k.prefix.Kind) // any text was made by this package
		return c
	}
	var b strings.Builder
	b.Grow(len(k.prefix.Kind) + len(k.text))
	b.WriteString(k.prefix.Kind)
	b.WriteString(k.text)
	both := b.String()
	c.prefix.Kind = both[:len(k.prefix.Kind)]
	c.text = both[len(k.prefix.Kind):]
	return c
}
