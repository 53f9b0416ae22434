package journal

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A record is what a trigger writes for one change. It is ASCII text, in one of two forms:
//
//	sql:entries 6 id=7 user_id=42 user_id=43   a table's scope, a mask as a signed decimal number, and items
//	x73716c3a                                  one scope of any bytes, in hexadecimal
//
// An item is c=value, c=* or *. A database that has no hash function writes a text as c=' and its bytes in hexadecimal.
// A line is a change's id, a space and its record.

// ScopeRecord returns the record that touches one scope.
func ScopeRecord(scope string) string { return "x" + hex.EncodeToString([]byte(scope)) }

// ScopeRecords returns the record of each scope.
func ScopeRecords(scopes []string) []string {
	records := make([]string, len(scopes))
	for i, scope := range scopes {
		records[i] = ScopeRecord(scope)
	}
	return records
}

// Lines returns the part of a batch that touches scopes, one line for each. They were never in the outbox, so they have
// a dash for an id. Scopes that are too large for one batch keep their numbers, and give way to one that outdates
// everything.
func Lines(scopes ...string) string {
	var lines strings.Builder
	for _, scope := range scopes {
		lines.WriteString("- " + ScopeRecord(scope) + "\n")
	}
	if lines.Len() > MaxBatchBytes {
		return strings.Repeat(Lines(""), len(scopes)-1) + Lines(touch.Everything)
	}
	return lines.String()
}

// ParseLines returns the change of each line. The whole line is its ID.
func ParseLines(lines string) (changes []touch.Change) {
	for line := range strings.Lines(lines) {
		line = strings.TrimSuffix(line, "\n")
		_, record, _ := strings.Cut(line, " ")
		changes = append(changes, touch.Change{ID: line, Scopes: ParseRecord(record)})
	}
	return changes
}

// ParseRecord returns the scopes that a record touches. A damaged one could have named anything, so it is [touch.Reset].
func ParseRecord(record string) []touch.Scope {
	scopes, ok := parseRecord(record)
	if !ok {
		return []touch.Scope{touch.NewScope(touch.Reset)}
	}
	return scopes
}

func parseRecord(record string) (scopes []touch.Scope, ok bool) {
	if digits, ok := strings.CutPrefix(record, "x"); ok {
		scope, err := hex.DecodeString(digits)
		return []touch.Scope{touch.NewScope(string(scope))}, err == nil
	}
	fields := strings.Fields(record)
	if len(fields) < 2 || !strings.HasPrefix(fields[0], catalog.SchemaScope) {
		return nil, false
	}
	mask, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil {
		return nil, false
	}
	table := strings.Clone(fields[0]) // a remembered scope must not keep its whole batch alive
	items := fields[2:]
	slices.Sort(items)
	scopes = append(make([]touch.Scope, 0, 1+len(items)), touch.NewScope(table))
	for _, item := range slices.Compact(items) {
		if prefix, digits, isText := strings.Cut(item, "'"); isText {
			text, err := hex.DecodeString(digits)
			if err != nil {
				return nil, false
			}
			item = prefix + catalog.SpellText(string(text))
		}
		scopes = append(scopes, touch.NewScope(table+"/"+item))
	}
	for i := range scopes {
		scopes[i].Columns = touch.Columns(mask)
	}
	return scopes, true
}

// oneScope returns a scope that outdates all that a change does, for a reader that takes one scope for each position.
func oneScope(change touch.Change) string {
	first := change.Scopes[0]
	if !isTableScope(first.Name) {
		return first.Name
	}
	return first.Name + "/" + catalog.Any
}

func isTableScope(scope string) bool {
	table, ok := strings.CutPrefix(scope, catalog.SchemaScope)
	return ok && table != "" && !strings.Contains(table, "/")
}
