package touch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// The store's own scopes travel in the log beside the users'. They are a stored format (docs/formats.md).
const (
	identityPrefix = "gencache:key:"
	cachePrefix    = "gencache:cache:"

	// Everything outdates every entry. It stands in for touches that were too many to keep.
	Everything = "gencache:all"
	// Reset outdates what a new epoch does. It stands in for touches that a log may have lost.
	Reset = "gencache:reset"
)

var (
	everythingHash = Hash(Everything)
	resetHash      = Hash(Reset)
)

// IdentityScope is the scope that deleting the identity with this hash touches.
func IdentityScope(hash uint64) string { return fmt.Sprintf("%s%016x", identityPrefix, hash) }

// CacheScope is the scope that clearing the named cache touches.
func CacheScope(name string) string { return cachePrefix + name }

// Hash is what a Table knows a scope by. Two scopes with one hash only cost each other misses.
func Hash(scope string) uint64 {
	if digits, ok := strings.CutPrefix(scope, identityPrefix); ok {
		if hash, err := strconv.ParseUint(digits, 16, 64); err == nil {
			return hash
		}
	}
	return xxhash.Sum64String(scope)
}

// Scope is a scope with its hash.
type Scope struct {
	Hash uint64
	Name string
}

// NewScope hashes name.
func NewScope(name string) Scope { return Scope{Hash(name), name} }
