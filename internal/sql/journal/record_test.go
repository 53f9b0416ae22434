package journal

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/validity/touch"
)

func names(scopes []touch.Scope) (all []string) {
	for _, scope := range scopes {
		all = append(all, scope.Name)
	}
	return all
}

func TestARecordTouchesItsTableAndEachItemOnceWithItsMask(t *testing.T) {
	scopes := ParseRecord("sql:entries -9223372036854775802 user_id=42 id=7 user_id=42 tag=* *")
	assert.ElementsMatch(t,
		[]string{"sql:entries", "sql:entries/id=7", "sql:entries/user_id=42", "sql:entries/tag=*", "sql:entries/*"}, names(scopes))
	for _, scope := range scopes {
		assert.Equal(t, touch.Columns(1<<63|6), scope.Columns)
		assert.Equal(t, touch.Hash(scope.Name), scope.Hash)
	}
}

func TestATextInARecordIsFoldedAndHashed(t *testing.T) {
	record := "sql:users 0 email='" + hex.EncodeToString([]byte("TEST  "))
	assert.Equal(t, []string{"sql:users", "sql:users/email=9f86d081884c7d65"}, names(ParseRecord(record)))
}

func TestAScopeOfAnyBytesSurvivesABatch(t *testing.T) {
	scopes := []string{"", "a b\n", "\x00\xff", "a b\n"}
	var read []string
	for _, change := range ParseLines(Lines(scopes...)) {
		read = append(read, oneScope(change))
	}
	assert.Equal(t, scopes, read)
}

func TestADamagedRecordCountsAsLostTouches(t *testing.T) {
	for _, record := range []string{"", "x1", "sql:t", "sql:t one", "t 0", "sql:t 0 c='zz"} {
		assert.Equal(t, []string{touch.Reset}, names(ParseRecord(record)), record)
	}
}

func TestABatchThatIsTooLargeKeepsItsNumbersAndOutdatesEverything(t *testing.T) {
	changes := ParseLines(Lines("a", strings.Repeat("b", MaxBatchBytes)))
	require.Len(t, changes, 2)
	assert.Equal(t, touch.Everything, oneScope(changes[1]))
}

func TestAReaderOfSingleScopesSeesAllRowsOfAChangedTable(t *testing.T) {
	for record, want := range map[string]string{
		"sql:entries 6 id=7":            "sql:entries/*",
		"sql:entries 6":                 "sql:entries/*",
		ScopeRecord("sql:"):             "sql:",
		ScopeRecord("sql:entries/id=7"): "sql:entries/id=7",
	} {
		assert.Equal(t, want, oneScope(touch.Change{Scopes: ParseRecord(record)}))
	}
}
