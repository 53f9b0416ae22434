package test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
)

func storedForms(keys map[string]gencache.Key) map[string][]string {
	forms := map[string][]string{}
	for name, k := range keys {
		inner := key.Key(k)
		forms[name] = []string{hex.EncodeToString(inner.AppendAddress(nil)), fmt.Sprintf("%016x", inner.Hash())}
	}
	return forms
}

func newBareStore(t *testing.T) *gencache.Store {
	s, err := gencache.NewStore(gencache.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestFormatOfKeysWithAGeneration(t *testing.T) {
	s := newBareStore(t)
	tenant, other, post := s.Generation("tenant/1"), s.Generation("other"), gencache.RecordKey("post", 42)
	chain := post
	for i := range 40 {
		chain = chain.Version(s.Generation(gencache.ScopeOf("tenant", i)))
	}
	assert.Equal(t, golden(t, "generation-keys-v1.txt"), storedForms(map[string]gencache.Key{
		"id":                 gencache.NewKey(tenant, 300),
		"narrow id":          gencache.NewKey(&tenant, uint16(300)),
		"id, long scope":     gencache.NewKey(s.Generation(gencache.Scope(strings.Repeat("s", 150))), 1),
		"id, identity":       gencache.NewKey(tenant, 300).Identity(),
		"id, then time":      gencache.NewKey(tenant, 300).At(someNoon),
		"id, then text":      gencache.NewKey(tenant, 300).Version("etag"),
		"id, nested":         gencache.NewKey(gencache.NewKey(tenant, 300), "en"),
		"id, versioned":      gencache.NewKey(tenant.At(someNoon), 300),
		"version":            post.Version(tenant),
		"version of a UUID":  gencache.RecordKey("post", [16]byte{0: 1, 15: 4}).Version(tenant),
		"version, identity":  post.Version(tenant).Identity(),
		"version after time": post.At(someNoon.Add(999_999_999)).Version(tenant),
		"version after 7":    post.Version(7).Version(tenant),
		"version, then time": post.Version(tenant).At(someNoon),
		"version, scoped":    gencache.NewKey(other, post.Version(tenant)),
		"version, member":    gencache.CollectionKey(post.Version(other), []gencache.Key{post.Version(tenant)}),
		"40 versions":        chain,
	}))
}

// randomKey builds a key from records, generations and plain parts, in every way that has a form of its own.
func randomKey(r *rand.Rand, s *gencache.Store, depth int) gencache.Key {
	part := func() any {
		if depth > 0 && r.IntN(3) > 0 {
			return randomKey(r, s, r.IntN(depth))
		}
		return []any{0, 300, -1, "a", someNoon, []int{1}, strings.Repeat("x", 120)}[r.IntN(7)]
	}
	var k gencache.Key
	switch n := r.IntN(8); {
	case depth > 0 && n > 1:
		parts := make([]any, []int{1, 2, 2, 2, 3, 16}[n-2])
		for i := range parts {
			parts[i] = part()
		}
		k = gencache.NewKey(parts...)
	case n%2 == 0:
		k = s.Generation(gencache.ScopeOf("tenant", r.IntN(2)))
	default:
		k = gencache.NewKey("post", []any{1, -1, "a", [16]byte{1}}[r.IntN(4)])
	}
	for r.IntN(3) == 0 {
		k = []gencache.Key{k.At(someNoon.Add(999_999_999)), k.Version(7), k.Version(part()), k.Identity()}[r.IntN(4)]
	}
	return k
}

// The sum pins the stored form of these keys, as a golden file would.
func TestFormatOfGeneratedKeys(t *testing.T) {
	s, r, sum := newBareStore(t), rand.New(rand.NewPCG(1, 2)), sha256.New()
	byAddress := map[string]key.Key{}
	for range 20_000 {
		k := key.Key(randomKey(r, s, 2))
		address := string(k.AppendAddress(nil))
		fmt.Fprintln(sum, address, k.Hash(), k.Prefix().Versioned())
		if earlier, ok := byAddress[address]; ok {
			require.Equal(t, earlier, k, "one stored key has one form in memory")
		}
		byAddress[address] = k
	}
	assert.Equal(t, "ebbd703f8462a923ac97785fe81ed74b", hex.EncodeToString(sum.Sum(nil)[:16]))
}
