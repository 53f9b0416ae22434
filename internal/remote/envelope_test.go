package remote

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/validity/touch"
)

const someKey = keyPrefix + "some"

var envelopes = []Envelope{
	{},
	{Payload: []byte{}},
	{Scopes: []touch.Scope{touch.NewScope("sql:"), {Hash: touch.Hash("sql:posts"), Name: "sql:posts", Columns: 1<<63 | 5}}},
	{NotFound: true, Expires: time.Unix(1e9, 1)},
	{
		AsOf: touch.Position{Epoch: math.MaxUint64, Seq: 7}, Expires: time.Unix(1e9, 1), Hard: lastNano,
		Scopes:  []touch.Scope{touch.NewScope("tenant/1"), touch.NewScope(""), touch.NewScope(string(make([]byte, 130)))},
		Payload: []byte("payload"),
	},
}

// withChecksum makes any bytes pass the checksum, so that they reach the parser.
func withChecksum(body []byte) []byte {
	return binary.BigEndian.AppendUint64(slices.Clone(body), checksum(someKey, body))
}

func TestAnEnvelopeOpensAsItWasSealed(t *testing.T) {
	for _, want := range envelopes {
		got, err := Open(someKey, want.Seal(someKey))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestOnlyAnEnvelopeWithMasksHasVersion2(t *testing.T) {
	scope := touch.NewScope("sql:a")
	assert.EqualValues(t, 1, (&Envelope{Scopes: []touch.Scope{scope}}).Seal(someKey)[0])

	scope.Columns = 0x0105
	sealed := (&Envelope{Scopes: []touch.Scope{scope}, Payload: []byte("v")}).Seal(someKey)
	assert.EqualValues(t, 2, sealed[0])
	assert.Equal(t, "\x01\x05sql:a\x00\x00\x00\x00\x00\x00\x01\x05v", string(sealed[headerSize:len(sealed)-checksumSize]))
}

func TestADeadlineBeyondTheFormatIsNone(t *testing.T) {
	got, err := Open(someKey, (&Envelope{Expires: lastNano.Add(1)}).Seal(someKey))
	require.NoError(t, err)
	assert.Zero(t, got.Expires)
}

func TestEveryCutEveryChangedBitAndAnotherKeyAreNoticed(t *testing.T) {
	for _, e := range envelopes {
		sealed := e.Seal(someKey)
		_, err := Open(someKey+"x", sealed)
		require.ErrorIs(t, err, ErrDamaged)
		for i := range sealed {
			_, err := Open(someKey, sealed[:i])
			require.ErrorIs(t, err, ErrDamaged, "cut at %d", i)
			for bit := range 8 {
				changed := slices.Clone(sealed)
				changed[i] ^= 1 << bit
				_, err := Open(someKey, changed)
				require.ErrorIs(t, err, ErrDamaged, "bit %d of byte %d", bit, i)
			}
		}
	}
}

func TestAGoodChecksumDoesNotExcuseABadBody(t *testing.T) {
	body := func(version, flags byte, rest ...byte) []byte {
		return slices.Concat([]byte{version, flags}, make([]byte, headerSize-2), rest)
	}
	_, err := Open(someKey, withChecksum(body(1, 0, 0)))
	require.NoError(t, err)
	for name, b := range map[string][]byte{
		"a later version":          body(3, 0, 0),
		"a cut mask":               body(2, 0, 1, 1, 'a', 0, 0),
		"an unknown flag":          body(1, 4, 0),
		"no count of scopes":       body(1, 0),
		"too few scopes":           body(1, 0, 2, 1, 'a'),
		"a scope past the end":     body(1, 0, 1, 2, 'a'),
		"a huge count":             body(1, 0, binary.AppendUvarint(nil, math.MaxUint64)...),
		"an unfinished number":     body(1, 0, 1, 0x80),
		"bytes in the nil payload": body(1, flagNilPayload, 0, 'a'),
	} {
		_, err := Open(someKey, withChecksum(b))
		assert.ErrorIs(t, err, ErrDamaged, name)
	}
}

func TestAppendingToAPayloadLeavesTheBufferAlone(t *testing.T) {
	sealed := (&Envelope{Payload: []byte("a")}).Seal(someKey)
	before := slices.Clone(sealed)
	e, err := Open(someKey, sealed)
	require.NoError(t, err)
	_ = append(e.Payload, "a codec may keep its argument"[:checksumSize]...)
	assert.Equal(t, before, sealed)
}

func TestNamespacesTellWhereEachFieldEnds(t *testing.T) {
	assert.NotEqual(t, NewNamespace("ab", "", "c"), NewNamespace("a", "b", "c"))
	assert.NotEqual(t, NewNamespace("a", "b", "c"), NewNamespace("a", "", "bc"))
}

func FuzzOpen(f *testing.F) {
	for _, e := range envelopes {
		sealed := e.Seal(someKey)
		f.Add(sealed)
		f.Add(sealed[:len(sealed)-checksumSize])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, b := range [][]byte{data, withChecksum(data)} {
			e, err := Open(someKey, b)
			if err != nil {
				require.Zero(t, e)
				continue
			}
			sealed := e.Seal(someKey)
			require.LessOrEqual(t, len(sealed), len(b), "more came out than went in")
			again, err := Open(someKey, sealed)
			require.NoError(t, err)
			require.Equal(t, e, again)
		}
	})
}
