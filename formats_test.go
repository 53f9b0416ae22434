package gencache_test

import (
	"fmt"
	"math/big"
	"net/netip"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
)

// The key of a struct holds the path of its package, so this test has to be in the package that its golden file names.
// The other formats are tested in internal/test.
func TestFormatOfStructsInKeys(t *testing.T) {
	type search struct {
		Words []string
		_     int
		page  struct{ Limit int } //nolint:unused // the key encoder reads it
	}
	type addressAndRoute struct {
		netip.Addr
		Route string
	}
	got := "# name\taddress\tidentity hash\n"
	add := func(name string, part any) {
		k := key.Key(gencache.NewKey(part))
		got += fmt.Sprintf("%s\t%x\t%016x\n", name, k.AppendAddress(nil), k.Hash())
	}
	add("URL", &url.URL{Scheme: "https", Host: "example.com"})
	add("big.Float", big.NewFloat(0.1).SetPrec(24))
	add("embedded", addressAndRoute{netip.MustParseAddr("192.0.2.1"), "/a"})
	add("location", time.FixedZone("east", 3600))
	add("struct", search{Words: []string{"a"}})

	golden, err := os.ReadFile("testdata/formats/struct-keys-v1.txt")
	require.NoError(t, err)
	assert.Equal(t, string(golden), got)
}
