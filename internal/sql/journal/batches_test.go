package journal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/touch"
)

func TestABatchThatIsTooLargeKeepsItsNumbersAndOutdatesEverything(t *testing.T) {
	scopes, err := decodeScopes(EncodeScopes([]gencache.Scope{"a", gencache.Scope(make([]byte, MaxBatchBytes))}))
	require.NoError(t, err)
	assert.Equal(t, []gencache.Scope{"", touch.Everything}, scopes)
	_, err = decodeScopes([]byte{0, 0, 0, 2, 'a'})
	assert.ErrorContains(t, err, "damaged")
}
