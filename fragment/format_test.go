package fragment_test

import (
	"context"
	"encoding/hex"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/internal/remote"
)

// Nothing regenerates the file. If this fails, the change needs a new version of the format (docs/formats.md).
func TestFormatOfFragmentsInVersion2(t *testing.T) {
	inScript := func(ctx context.Context, w io.Writer) error {
		return write(w, strings.ReplaceAll(fragment.Token(ctx, "nonce"), "+", `\u002b`))
	}
	inQuery := func(ctx context.Context, w io.Writer) error {
		return write(w, strings.NewReplacer("+", "%2B", "=", "%3D").Replace(fragment.Token(ctx, "nonce")))
	}
	card := around("card", all(
		variant("user"), variant("role"), hole("greet", "hi "), attach("head", "<link>"), token("nonce"), inScript, inQuery, attached("head"),
	))
	const want = "{a+1a+hi a+1a+1a\\u002b1a%2B1<link>}"

	written, pinned := cachetest.NewRemote(), cachetest.NewRemote()
	require.Equal(t, want, newSite(t, fragment.Options{Remote: written}).showTo("a+1", card.of()))
	file, err := os.ReadFile("../testdata/formats/fragments-v2.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(file)) {
		if fields := strings.Fields(line); fields[0] != "#" {
			value, err := hex.DecodeString(fields[2])
			require.NoError(t, err)
			require.NoError(t, pinned.SetMulti(t.Context(), []gencache.RemoteItem{{Key: fields[1], Value: value, TTL: time.Hour}}))
		}
	}
	assert.Equal(t, payloadsIn(t, pinned), payloadsIn(t, written), "as written")
	assert.Equal(t, want, newSite(t, fragment.Options{Remote: pinned}).showTo("a+1", card.of()))
	assert.Equal(t, 1, card.runs, "as read")
}

// payloadsIn leaves out the envelopes, which hold each store's random epoch.
func payloadsIn(t *testing.T, server *cachetest.Remote) map[string][]byte {
	values := server.Values()
	for key, value := range values {
		envelope, err := remote.Open(key, value)
		require.NoError(t, err)
		values[key] = envelope.Payload
	}
	return values
}

// Builds with one Version may have different variants, if the Version covers only the templates' files.
func TestABuildWithoutAVariantMissesOnFragmentsThatShowIt(t *testing.T) {
	for _, variants := range []functions{{}, {"theme": userOf}} {
		remote := cachetest.NewRemote()
		newSite(t, fragment.Options{Remote: remote}).showTo("admin", around("menu", variant("role")).of())
		other := newSite(t, fragment.Options{Remote: remote, Variants: variants})
		assert.Equal(t, "{plain}", other.showTo("admin", around("menu", text("plain")).of()))
	}
}
