package touch

import (
	"encoding/binary"
	"encoding/hex"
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
	// Unproven is never touched. A tracked value depends on it to show that the database's touches may not be all that
	// could change it, as when its query read an ignored column.
	Unproven = ownPrefix + "unproven"
	// ByHand is never touched either. A value depends on it if it was built from one that only Delete and Set keep fresh.
	ByHand = ownPrefix + "by-hand"

	// trackedPrefix starts the scopes that a database's triggers touch.
	trackedPrefix = "sql:"
	// allRowsSuffix ends the scope that every reader of a table depends on.
	allRowsSuffix = "/*"
)

var (
	everythingHash = Hash(Everything)
	resetHash      = Hash(Reset)

	// SchemaHash is the hash of the scope that a change to a database's definitions touches.
	SchemaHash = Hash(trackedPrefix)
)

// IdentityScope is the scope that deleting the identity with this hash touches.
func IdentityScope(hash uint64) string {
	name := append(make([]byte, 0, 32), identityPrefix...)
	return string(hex.AppendEncode(name, binary.BigEndian.AppendUint64(make([]byte, 0, 8), hash)))
}

// IsIdentityScope reports whether scope came from IdentityScope.
func IsIdentityScope(scope string) bool { return strings.HasPrefix(scope, identityPrefix) }

// IsOwn reports whether scope is one of the store's own, which stand for no data.
func IsOwn(scope string) bool { return strings.HasPrefix(scope, ownPrefix) }

// IsCacheScope reports whether scope came from CacheScope.
func IsCacheScope(scope string) bool { return strings.HasPrefix(scope, cachePrefix) }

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
			digits = digits + 1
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

// Columns is a mask of a table's columns: those that a change wrote, or those that a query read. Zero means all.
type Columns uint64

// Rows is the bit that stands for which rows exist. Every reader has it, and an update does not.
const Rows Columns = 1

// All reports whether c leaves out no column.
func (c Columns) All() bool { return c == 0 || c == ^Columns(0) }

// Overlaps reports whether the two masks have a column in common.
func (c Columns) Overlaps(other Columns) bool { return c == 0 || other == 0 || c&other != 0 }

// Union returns the columns of both masks.
func (c Columns) Union(other Columns) Columns {
	if c == 0 || other == 0 {
		return 0
	}
	return c | other
}

// Scope is a scope with its hash. A touch outdates only the values whose Columns overlap its own.
type Scope struct {
	Hash    uint64
	Name    string
	Columns Columns
}

// NewScope hashes name.
func NewScope(name string) Scope { return Scope{Hash: Hash(name), Name: name} }

// Tracked reports whether a database's triggers touch the scope.
func (s *Scope) Tracked() bool { return strings.HasPrefix(s.Name, trackedPrefix) }

// IsTable reports whether the scope stands for all rows of a table.
func (s *Scope) IsTable() bool { return s.Tracked() && strings.HasSuffix(s.Name, allRowsSuffix) }
