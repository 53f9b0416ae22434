package touch

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// The store's own scopes travel in the log beside the users'. They are a stored format (docs/formats.md).
const (
	ownPrefix      = "gencache:"
	identityPrefix = ownPrefix + "key:"
	cachePrefix    = ownPrefix + "cache:"

	// Everything outdates every entry. It stands in for touches that were too many to keep.
	Everything = ownPrefix + "all"
	// Reset outdates what a new epoch does. It stands in for touches that a log may have lost.
	Reset = ownPrefix + "reset"
)

var everythingHash = Hash(Everything)

// IdentityScope is the scope that deleting the identity with this hash touches.
func IdentityScope(hash uint64) string { return fmt.Sprintf("%s%016x", identityPrefix, hash) }

// IsIdentityScope reports whether scope came from IdentityScope.
func IsIdentityScope(scope string) bool { return strings.HasPrefix(scope, identityPrefix) }

// CacheScope is the scope that clearing the named cache touches.
func CacheScope(name string) string { return cachePrefix + name }

// Hash is what a Table knows a scope by. Two scopes with one hash only cost each other misses.
//
// All spellings of a UUID hash alike, so a touch reaches values that spelled it another way.
func Hash(scope string) uint64 {
	if digits, ok := strings.CutPrefix(scope, identityPrefix); ok {
		if hash, err := strconv.ParseUint(digits, 16, 64); err == nil {
			return hash
		}
	}
	if !strings.HasPrefix(scope, cachePrefix) && mayHaveUnusualUUID(scope) {
		scope = uuid.ReplaceAllStringFunc(strings.Clone(scope), usualSpelling) // the copy lets scope stay on the stack
	}
	return xxhash.Sum64String(scope)
}

var uuid = regexp.MustCompile(`(?i)(?:urn:uuid:|\{)?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?`)

func usualSpelling(match string) string {
	return strings.ToLower(strings.Join(uuid.FindStringSubmatch(match)[1:], "-"))
}

// mayHaveUnusualUUID spares the regular expression all scopes without a UUID, and those that spell it in lower case
// with dashes.
func mayHaveUnusualUUID(scope string) bool {
	if len(scope) < 32 {
		return false
	}
	var digits, dashes int // in the present run of hexadecimal digits and dashes
	var upper bool
	for i := 0; i <= len(scope); i++ {
		var c byte
		if i < len(scope) {
			c = scope[i]
		}
		switch {
		case '0' <= c && c <= '9', 'a' <= c && c <= 'f':
			digits++
		case 'A' <= c && c <= 'F':
			digits = digits+1
			upper = true
		case c == '-':
			dashes++
		case digits < 32:
			digits, dashes, upper = 0, 0, false
		case upper || digits != 32 || dashes != 4 || c == '}':
			return true
		default:
			digits, dashes = 0, 0
		}
	}
	return strings.Contains(scope, "urn:")
}

// Scope is a scope with its hash.
type Scope struct {
	Hash uint64
	Name string
}

// NewScope hashes name.
func NewScope(name string) Scope { return Scope{Hash(name), name} }
