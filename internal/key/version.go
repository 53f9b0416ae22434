package key

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"
)

// versionKind says how to read a key's version. A single time or counter is held as it is. Anything more is
// digested with SHA-256, because users' text can be crafted to collide under a fast hash.
type versionKind uint8

const (
	versionNone        versionKind = iota
	versionGenerations             // a digest of where the key's generations stand among its parts
	versionTime
	versionCounter
	versionDigest
	versionScopedTime // of the record in a scoped key
	versionScopedCounter
)

func (k *Key) setVersion(kind versionKind, hi, lo uint64) {
	k.prefix.form = k.prefix.form&^0xff00 | uint64(kind)<<8
	k.version = [2]uint64{hi, lo}
}

// setDigest makes the version a digest of the identity and b.
func (k *Key) setDigest(kind versionKind, b []byte) {
	k.setSum(kind, append(k.appendIdentity(make([]byte, 0, 256)), b...))
}

// setSum makes the version a digest of b, which starts with the identity.
func (k *Key) setSum(kind versionKind, b []byte) {
	sum := sha256.Sum256(b)
	k.setVersion(kind, binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:]))
}

// digested reports whether setSum made the version.
func (k *Key) digested() bool {
	kind := k.prefix.versionKind()
	return kind == versionDigest || kind == versionGenerations && k.version != [2]uint64{}
}

// appendVersion appends the version of k.
func (k *Key) appendVersion(b []byte) []byte {
	b = append(b, byte(k.prefix.versionKind()))
	if k.prefix.versionKind() == versionNone {
		return b
	}
	return appendWords(b, k.version[0], k.version[1])
}

// At adds t to the version.
func (k *Key) At(t time.Time) {
	switch {
	case !k.Valid():
	case t.IsZero():
		*k = Invalid("At of the zero time; was the column selected?")
	case k.prefix.versionKind() == versionNone:
		k.setVersion(versionTime, uint64(t.Unix()), uint64(t.Nanosecond()))
	default:
		k.second = max(k.WholeSecond(), wholeSecond(t))
		var buf [48]byte
		k.setDigest(versionDigest, append(appendTime(k.appendVersion(buf[:0]), t), tagEnd))
	}
}

// addVersion adds the parts that e has encoded to the version.
func (k *Key) addVersion(e *encoder) {
	switch {
	case e.failure != "":
		*k = Key{text: e.failure}
	case e.parts == 1 && k.prefix.versionKind() == versionNone && e.identity[0] == tagTime:
		hi, lo, _ := cutWords(string(e.identity[1:]))
		k.setVersion(versionTime, hi, lo)
	case e.parts == 1 && k.prefix.versionKind() == versionNone && e.identity[0] == tagUint:
		n, _ := binary.Uvarint(e.identity[1:])
		k.setVersion(versionCounter, n, 0)
	default:
		k.second = max(k.WholeSecond(), e.keySecond, e.timeSecond)
		b := k.appendVersion(make([]byte, 0, 128))
		b = append(b, e.identity...)
		b = append(b, tagEnd)
		b = append(b, e.versions...)
		k.setDigest(versionDigest, b)
		k.gens = e.extendGenerations(k.gens)
	}
}

// WholeSecond returns the latest time in k's version that has no fraction of a second, as a Unix time, or 0 if there is
// none. A counter counts if it could be a Unix time.
func (k *Key) WholeSecond() int64 {
	switch k.prefix.versionKind() {
	case versionTime, versionScopedTime:
		return wholeSecond(time.Unix(int64(k.version[0]), int64(k.version[1])))
	case versionCounter, versionScopedCounter:
		if k.version[0] <= math.MaxUint32 {
			return int64(k.version[0])
		}
	}
	return k.second
}

// NoteTime tells k, whose version is a digest, of a time that went into that. The time is in Unix seconds.
func (k *Key) NoteTime(seconds float64) {
	if seconds == math.Trunc(seconds) && seconds <= math.MaxUint32 {
		k.second = max(k.second, int64(max(seconds, 0)))
	}
}

func wholeSecond(t time.Time) int64 {
	if t.Nanosecond() != 0 {
		return 0
	}
	return max(t.Unix(), 0)
}

// OtherVersion reports whether record is surely the record that asked names, at another version. Versions of different
// kinds cannot be compared, since asked may add to the record's version, or use another column.
func OtherVersion(asked, record *Key) bool {
	own := *asked
	switch asked.prefix.versionKind() {
	case versionScopedTime:
		own = asked.scopedRecord(versionTime)
	case versionScopedCounter:
		own = asked.scopedRecord(versionCounter)
	}
	sameRecord := own.prefix == record.prefix && own.num == record.num && own.text == record.text
	return sameRecord && own.gens == record.gens && own.prefix.Versioned() && own.version != record.version
}

// scopedRecord returns the record in a scoped key, without its hash.
func (k *Key) scopedRecord(kind versionKind) Key {
	record := Key{prefix: Prefix{k.prefix.Kind, formOf(k.prefix.shape(), 0)}, num: k.num}
	record.setVersion(kind, k.version[0], k.version[1])
	return record
}
