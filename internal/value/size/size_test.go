package size_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/value/size"
)

func TestAllocIsCloseToWhatTheAllocatorTakes(t *testing.T) {
	assert.Zero(t, size.Alloc(0))
	for n := 1; n < 1<<20; n += 1 + n/50 {
		taken := cap(append([]byte(nil), make([]byte, n)...))
		require.GreaterOrEqual(t, size.Alloc(int64(n)), int64(n))
		require.InEpsilon(t, taken, size.Alloc(int64(n)), 0.16, "%d bytes", n)
	}
}
