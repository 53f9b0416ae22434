package fragment_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
)

// BenchmarkRender shows that the cost of a fragment does not grow with the page. The page has one site, whose posts
// have nine comments each, and every comment has a scope of its own and a hole.
//
//   - cold: everything is rendered.
//   - touched: one comment was touched, so the site is put together again from all the posts.
//   - warm: the site hits, and its holes are filled.
func BenchmarkRender(b *testing.B) {
	for _, state := range []struct {
		name    string
		touched []gencache.Scope
	}{{"cold", []gencache.Scope{"all"}}, {"touched", []gencache.Scope{"1"}}, {"warm", nil}} {
		for _, n := range []int{1_000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", state.name, n), func(b *testing.B) { benchmarkRender(b, n, state.touched) })
		}
	}
}

func benchmarkRender(b *testing.B, n int, touched []gencache.Scope) {
	store, render := largeSite(b, n)
	render()
	held := store.Stats().Bytes
	allocated := allocatedBy(func() {
		for b.Loop() {
			require.NoError(b, store.Touch(b.Context(), touched...))
			render()
		}
	})
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/fragment")
	b.ReportMetric(allocated/float64(b.N*n), "alloc-B/fragment")
	b.ReportMetric(float64(held)/float64(n), "held-B/fragment")
}

func TestAColdPageAllocatesInProportionToItsFragments(t *testing.T) {
	each := func(n int) float64 {
		_, render := largeSite(t, n)
		return allocatedBy(render) / float64(n)
	}
	assert.Less(t, each(10_000), 1.5*each(1_000))
}

// largeSite returns a function that renders a page of n fragments.
func largeSite(t testing.TB, n int) (*gencache.Store, func()) {
	items := numbered(n)
	comment := newPartial("comment", func(ctx context.Context, w io.Writer, i item) error {
		gencache.DependOn(ctx, "all", gencache.Scope(i.Text))
		return write(w, "<p>", i.Text, string(fragment.Hole(ctx, "greet", "")), "</p>")
	})
	post := newPartial("post", func(ctx context.Context, w io.Writer, i item) error {
		return comment.of(items[i.ID+1:i.ID+10]...)(ctx, w)
	})
	var posts []item
	for chunk := range slices.Chunk(items, 10) {
		posts = append(posts, chunk[0])
	}
	site := around("site", post.of(posts...))

	store := newStore(t, gencache.Config{MaxBytes: 256 << 20})
	pages, err := fragment.New(store, "pages", fragment.Options{Version: "1", Holes: holes{"greet": greet}})
	require.NoError(t, err)
	return store, func() { require.NoError(t, pages.Render(t.Context(), io.Discard, site.of())) }
}

func allocatedBy(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}
