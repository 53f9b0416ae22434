package key

import (
	"encoding/binary"
	"math"
	"time"
)

// Each part is a tag and a body whose end is known from its start, so no two lists of parts encode alike.
const (
	tagNil      = 'n'
	tagNilBytes = 'B'
	tagNilList  = 'L'
	tagNilMap   = 'M'
	tagFalse    = 'f'
	tagTrue     = 't'
	tagUint     = 'u' // uvarint
	tagNegative = 'i' // uvarint of the complement
	tagFloat    = 'd' // 8 bytes
	tagComplex  = 'c' // two floats
	tagString   = 's' // uvarint length, bytes
	tagBytes    = 'b' // uvarint length, bytes
	tagScope    = 'g' // uvarint length, bytes
	tagTime     = 'T' // 8 bytes of Unix seconds, 8 of nanoseconds
	tagList     = 'l' // parts, tagEnd
	tagMap      = 'm' // sorted pairs of parts, tagEnd
	tagStruct   = 'r' // the type's name as text; a string and a part for each field; tagEnd
	tagKey      = 'k' // parts, tagEnd
	tagEnd      = 'e'
)

func appendUint(b []byte, n uint64) []byte { return binary.AppendUvarint(append(b, tagUint), n) }

func appendInt(b []byte, n int64) []byte {
	if n >= 0 {
		return appendUint(b, uint64(n))
	}
	return binary.AppendUvarint(append(b, tagNegative), uint64(^n))
}

func appendFloat(b []byte, f float64) []byte {
	switch {
	case f == 0:
		f = 0 // not -0
	case math.IsNaN(f):
		f = math.NaN()
	}
	return binary.BigEndian.AppendUint64(append(b, tagFloat), math.Float64bits(f))
}

func appendText[T string | []byte](b []byte, tag byte, s T) []byte {
	return append(binary.AppendUvarint(append(b, tag), uint64(len(s))), s...)
}

func appendTime(b []byte, t time.Time) []byte {
	return appendWords(append(b, tagTime), uint64(t.Unix()), uint64(t.Nanosecond()))
}

func appendWords(b []byte, hi, lo uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, hi), lo)
}

// The cut functions read what this package wrote, and so do not check lengths.

func cutUvarint(s string) (n uint64, rest string) {
	n, size := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
	return n, s[size:]
}

func cutText(s string) (text, rest string) {
	n, s := cutUvarint(s)
	return s[:n], s[n:]
}

func cutWord(s string) (n uint64, rest string) { return binary.BigEndian.Uint64([]byte(s[:8])), s[8:] }

func cutWords(s string) (hi, lo uint64, rest string) {
	hi, s = cutWord(s)
	lo, s = cutWord(s)
	return hi, lo, s
}
