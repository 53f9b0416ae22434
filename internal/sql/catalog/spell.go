package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A Kind is how the values of a column are spelled in scopes. A trigger and [Kind.Spell] must agree on it,
// and values that the database takes for equal must be spelled alike. Unequal values may be too, which costs misses.
type Kind int

// The kinds.
const (
	Unusable  Kind = iota
	Integer        // in decimal
	UUID           // in lower case, with dashes
	UUIDBytes      // a UUID that may be kept as 16 bytes: 32 hexadecimal digits
	Text           // 16 digits of the SHA-256 of its first characters, in ASCII lower case and without trailing spaces
	LooseText      // as Text if it is printable ASCII; any other may equal any text, so it is Any
)

// Spell returns the spellings under which triggers touch the rows that equal value, which is nil, a string, a []byte
// or a [16]byte. It returns none if it cannot tell which rows the database would match.
func (k Kind) Spell(value any) []string {
	switch v := value.(type) {
	case nil:
		return []string{NullValue}
	case [16]byte:
		return k.spellUUID(v)
	case []byte:
		if len(v) == 16 && k == UUID {
			return k.spellUUID([16]byte(v))
		}
		return k.Spell(string(v))
	case string:
		return k.spellText(v)
	}
	return nil
}

func (k Kind) spellText(v string) []string {
	switch k {
	case Integer:
		if n, ok := new(big.Int).SetString(strings.Trim(v, " "), 10); ok && n.BitLen() <= 64 {
			return []string{n.String()}
		}
	case UUID, UUIDBytes:
		if b, err := hex.DecodeString(strings.ReplaceAll(strings.Trim(v, "{}"), "-", "")); err == nil && len(b) == 16 {
			return k.spellUUID([16]byte(b))
		}
		if len(v) == 16 && k == UUIDBytes {
			return k.spellUUID([16]byte([]byte(v)))
		}
	case Text:
		if utf8.ValidString(v) && !strings.Contains(v, "\x00") {
			return []string{SpellText(v)}
		}
	case LooseText:
		if IsPrintableASCII(v) {
			return []string{SpellText(v)}
		}
	}
	return nil
}

func (k Kind) spellUUID(b [16]byte) []string {
	dashed := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	switch k {
	case UUID:
		return []string{dashed}
	case UUIDBytes: // the second is the order of MySQL's UUID_TO_BIN(v, 1)
		return []string{hex.EncodeToString(b[:]), fmt.Sprintf("%x%x%x%x", b[6:8], b[4:6], b[:4], b[8:])}
	case Text, LooseText:
		return []string{SpellText(dashed), SpellText(hex.EncodeToString(b[:]))}
	}
	return nil
}

// SpellText returns the spelling of a text. It may be a secret, so a scope has only the start of its hash.
func SpellText(v string) string {
	if runes := []rune(v); len(runes) > MaxValueLength {
		v = string(runes[:MaxValueLength])
	}
	sum := sha256.Sum256([]byte(strings.TrimRight(sqltext.Lower(v), " ")))
	return hex.EncodeToString(sum[:8])
}

// IsPrintableASCII reports whether v has only the characters from the space to the tilde.
func IsPrintableASCII(v string) bool {
	return !strings.ContainsFunc(v, func(r rune) bool { return r < ' ' || r > '~' })
}
