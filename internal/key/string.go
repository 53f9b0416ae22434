package key

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// String renders k for people, as in ("post", 42)@2026-01-02T15:04:05Z.
func (k *Key) String() string {
	if !k.Valid() {
		return "invalid key: " + k.reason()
	}
	text, _ := show(string(k.appendIdentity([]byte{tagKey})))
	switch k.prefix.versionKind() {
	case versionTime, versionScopedTime:
		text += "@" + showTime(k.version[0], k.version[1])
	case versionCounter, versionScopedCounter:
		text += "@" + strconv.FormatUint(k.version[0], 10)
	case versionDigest:
		text += fmt.Sprintf("@%016x%016x", k.version[0], k.version[1])
	}
	for scope, counter := range Generations(k.gens) {
		text += fmt.Sprintf(" %q#%d", scope, counter)
	}
	return text
}

func showTime(seconds, nanos uint64) string {
	return time.Unix(int64(seconds), int64(nanos)).UTC().Format(time.RFC3339Nano)
}

// show renders the first part of s.
func show(s string) (text, rest string) {
	switch tag, s := s[0], s[1:]; tag {
	case tagNil:
		return "nil", s
	case tagNilBytes:
		return "nil bytes", s
	case tagNilList:
		return "nil list", s
	case tagNilMap:
		return "nil map", s
	case tagFalse, tagTrue:
		return strconv.FormatBool(tag == tagTrue), s
	case tagUint:
		n, s := cutUvarint(s)
		return strconv.FormatUint(n, 10), s
	case tagNegative:
		n, s := cutUvarint(s)
		return strconv.FormatInt(int64(^n), 10), s
	case tagFloat:
		bits, s := cutWord(s)
		return fmt.Sprintf("float(%v)", math.Float64frombits(bits)), s
	case tagComplex:
		re, s := show(s)
		im, s := show(s)
		return "complex(" + re + ", " + im + ")", s
	case tagString:
		text, s := cutText(s)
		return strconv.Quote(text), s
	case tagBytes:
		text, s := cutText(s)
		return fmt.Sprintf("0x%x", text), s
	case tagScope:
		text, s := cutText(s)
		return fmt.Sprintf("scope %q", text), s
	case tagTime:
		seconds, nanos, s := cutWords(s)
		return showTime(seconds, nanos), s
	case tagList:
		return showAll("[", s, "]")
	case tagMap:
		return showAll("{", s, "}")
	case tagStruct:
		return showStruct(s)
	default:
		return showAll("(", s, ")")
	}
}

func showStruct(s string) (text, rest string) {
	typeName, s := cutText(s)
	path, _, _ := strings.Cut(typeName, "[") // type arguments have paths too
	typeName = typeName[strings.LastIndexByte(path, '/')+1:]
	var fields []string
	for s[0] != tagEnd {
		var name string
		name, s = cutText(s[1:])
		text, s = show(s)
		fields = append(fields, name+": "+text)
	}
	return typeName + "{" + strings.Join(fields, ", ") + "}", s[1:]
}

func showAll(before, s, after string) (text, rest string) {
	var parts []string
	for s[0] != tagEnd {
		text, s = show(s)
		parts = append(parts, text)
	}
	return before + strings.Join(parts, ", ") + after, s[1:]
}
