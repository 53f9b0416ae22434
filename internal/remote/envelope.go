package remote

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Keys and envelopes are stored formats (docs/formats.md).
const (
	keyPrefix = "gc1:"
	// An envelope has version 2 only if one of its scopes has a mask of columns, which then follows each name.
	plainVersion  = 1
	maskedVersion = 2

	headerSize   = 2 + 4*8
	checksumSize = 8

	flagNotFound   = 1 << 0
	flagNilPayload = 1 << 1
)

// Namespace keeps the remote keys of one cache, in one build, apart from all others.
type Namespace [sha256.Size]byte

// NewNamespace digests what must be equal for two caches to share values.
func NewNamespace(name, version, shape string) Namespace {
	return sha256.Sum256(appendText(appendText(appendText(nil, name), version), shape))
}

// Key returns the remote key for k's identity and version.
func (n *Namespace) Key(k *key.Key) string {
	sum := sha256.Sum256(k.AppendAddress(append(make([]byte, 0, 128), n[:]...)))
	return string(base64.RawURLEncoding.AppendEncode(append(make([]byte, 0, 64), keyPrefix...), sum[:24]))
}

// Envelope is a value with what another process needs to validate it.
type Envelope struct {
	AsOf     touch.Position // the log when the value's outermost load began
	Expires  time.Time      // zero: never
	Hard     time.Time      // the value is not served after this, not even as stale; zero: never
	Scopes   []touch.Scope
	NotFound bool
	Payload  []byte
}

// Seal encodes e for the given remote key.
func (e *Envelope) Seal(remoteKey string) []byte {
	var flags byte
	if e.NotFound {
		flags |= flagNotFound
	}
	if e.Payload == nil {
		flags |= flagNilPayload
	}
	version := byte(plainVersion)
	if slices.ContainsFunc(e.Scopes, func(s touch.Scope) bool { return s.Columns != 0 }) {
		version = maskedVersion
	}
	b := append(make([]byte, 0, headerSize+1+32*len(e.Scopes)+len(e.Payload)+checksumSize), version, flags)
	for _, n := range [...]uint64{e.AsOf.Epoch, e.AsOf.Seq, toNanos(e.Expires), toNanos(e.Hard)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	b = binary.AppendUvarint(b, uint64(len(e.Scopes)))
	for _, scope := range e.Scopes {
		b = appendText(b, scope.Name)
		if version == maskedVersion {
			b = binary.BigEndian.AppendUint64(b, uint64(scope.Columns))
		}
	}
	b = append(b, e.Payload...)
	return binary.BigEndian.AppendUint64(b, checksum(remoteKey, b))
}

// ErrDamaged is the error of bytes that are no envelope of this format for this key.
var ErrDamaged = errors.New("truncated, misplaced or foreign value")

// Open decodes what Seal made. The payload is part of b.
func Open(remoteKey string, b []byte) (Envelope, error) {
	end := len(b) - checksumSize
	if end <= headerSize || b[0] != plainVersion && b[0] != maskedVersion || b[1]&^(flagNotFound|flagNilPayload) != 0 ||
		binary.BigEndian.Uint64(b[end:]) != checksum(remoteKey, b[:end]) {
		return Envelope{}, ErrDamaged
	}
	word := func(i int) uint64 { return binary.BigEndian.Uint64(b[2+8*i:]) }
	e := Envelope{
		AsOf:     touch.Position{Epoch: word(0), Seq: word(1)},
		Expires:  fromNanos(word(2)),
		Hard:     fromNanos(word(3)),
		NotFound: b[1]&flagNotFound != 0,
	}
	count, rest, ok := cutLength(b[headerSize:end:end])
	for ; ok && count > 0; count-- {
		var scope touch.Scope
		scope, rest, ok = cutScope(rest, b[0])
		e.Scopes = append(e.Scopes, scope)
	}
	nilPayload := b[1]&flagNilPayload != 0
	if !ok || nilPayload && len(rest) > 0 {
		return Envelope{}, ErrDamaged
	}
	if !nilPayload {
		e.Payload = rest
	}
	return e, nil
}

func cutScope(b []byte, version byte) (scope touch.Scope, rest []byte, ok bool) {
	n, rest, ok := cutLength(b)
	scope = touch.NewScope(string(rest[:n]))
	rest = rest[n:]
	if version == plainVersion {
		return scope, rest, ok
	}
	if len(rest) < 8 {
		return scope, nil, false
	}
	scope.Columns = touch.Columns(binary.BigEndian.Uint64(rest))
	return scope, rest[8:], ok
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// cutLength reads a number that is at most the length of what follows it.
func cutLength(b []byte) (n int, rest []byte, ok bool) {
	length, size := binary.Uvarint(b)
	if size <= 0 || length > uint64(len(b)-size) {
		return 0, nil, false
	}
	return int(length), b[size:], true
}

func checksum(remoteKey string, b []byte) uint64 {
	var d xxhash.Digest
	d.Reset()
	_, _ = d.WriteString(remoteKey)
	_, _ = d.Write(b)
	return d.Sum64()
}

var lastNano = time.Unix(0, math.MaxInt64)

func toNanos(t time.Time) uint64 {
	if t.IsZero() || t.After(lastNano) {
		return 0
	}
	return uint64(t.UnixNano())
}

func fromNanos(n uint64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(n))
}
