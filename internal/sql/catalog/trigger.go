package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// triggerPrefix starts the names of this format's triggers. Those of version 1 have their digest straight after
// [ObjectPrefix].
const triggerPrefix = ObjectPrefix + "v2_"

// IsTriggerName reports whether a name is that of a trigger, or of a trigger's helper, in any version of the format.
var IsTriggerName = regexp.MustCompile(`^` + ObjectPrefix + `(v2_)?[0-9a-f]{12}(_|$)`).MatchString

// A Trigger is one that is installed or wanted. So is a helper that triggers need, such as a function or a view. Its
// name starts with [Watch.Name].
type Trigger struct {
	Table *Table // nil for a helper that belongs to no table
	Name  string
	// Body is what must be equal for an installed trigger to be the wanted one. Among a watch's triggers, at least one
	// Body must have the [Layout.String] that they were made for.
	Body string

	// These describe a wanted trigger.
	Create   []string // the statements that make it, and replace any other of its name
	ByName   bool     // the name has a digest of the body, so the body is not compared
	Optional bool     // the fingerprint shows what it would, so queries are tracked without it

	// These describe an installed one.
	Drop     string // the statement that removes it; empty if it goes with another
	Obsolete bool   // no build can need it, as when its table was renamed; those of version 1 are so without this
}

// IsObsolete reports whether every installation should remove t.
func (t Trigger) IsObsolete() bool { return t.Obsolete || !strings.HasPrefix(t.Name, triggerPrefix) }

// owner returns the name of the watch that t belongs to.
func (t Trigger) owner() string { return t.Name[:min(len(t.Name), len(triggerPrefix)+digestLength)] }

// A TriggerKey identifies a trigger.
type TriggerKey struct {
	table *Table
	name  string
}

// Key returns what identifies t.
func (t Trigger) Key() TriggerKey { return TriggerKey{t.Table, t.Name} }

const digestLength = 12

// Digest returns 12 hexadecimal digits that stand for the texts.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:digestLength/2])
}
