package templ

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/a-h/templ"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
)

type userKey struct{}

type site struct {
	t      *testing.T
	store  *gencache.Store
	remote *cachetest.Remote
	pages  *fragment.Renderer
}

func newSite(t *testing.T) site {
	t.Helper()
	store, err := gencache.NewStore(gencache.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	remote := cachetest.NewRemote()
	pages, err := fragment.New(store, "pages", fragment.Options{
		Version: "1",
		Remote:  remote,
		Holes: map[string]func(context.Context, io.Writer, string) error{
			"reply": func(ctx context.Context, w io.Writer, quote string) error {
				return replyLink(ctx.Value(userKey{}).(string), quote).Render(ctx, w)
			},
		},
	})
	require.NoError(t, err)
	return site{t, store, remote, pages}
}

func (s site) show(user string, c templ.Component) string {
	s.t.Helper()
	var out strings.Builder
	require.NoError(s.t, s.pages.Render(context.WithValue(s.t.Context(), userKey{}, user), &out, c.Render))
	return out.String()
}

func (s site) misses() int { return int(s.store.Stats().Caches["pages"].Misses) }

func TestComponentsAreEscapedOnceAndHolesFilledForEachUser(t *testing.T) {
	s := newSite(t)
	posts := []post{{ID: 1, Title: `"Q&A"`, Comments: []comment{{ID: 1, Text: "<script>"}, {ID: 2}}}}
	for _, user := range []string{"user1", "user2"} {
		assert.Equal(t, `<main><article title="&#34;Q&amp;A&#34;"><h1>&#34;Q&amp;A&#34;</h1>`+
			`<p>&lt;script&gt;</p><a title="&lt;script&gt;">Reply as `+user+`</a></article></main>`, s.show(user, page(posts)))
	}
	assert.Equal(t, 2, s.misses())
}

func TestAPageCostsOneReadAndOneWritePerLevel(t *testing.T) {
	s, posts := newSite(t), make([]post, 20)
	for i := range posts {
		posts[i].ID = i
		for j := range 9 {
			posts[i].Comments = append(posts[i].Comments, comment{ID: 9*i + j, Text: fmt.Sprint("comment ", i, ".", j, ";")})
		}
		posts[i].Title = strings.Repeat("x", 2000+i) // a marker falls across the end of templ's 4 KiB buffer
	}
	cold := s.show("user1", page(posts))
	assert.Equal(t, 180, strings.Count(cold, "<p>comment"))
	assert.Equal(t, cold, s.show("user1", page(posts)))
	assert.Equal(t, cachetest.Counts{Reads: 2, Writes: 2}, s.remote.Counts())
	assert.Equal(t, 200, s.misses())

	posts[7].Comments[3].Version, posts[7].Comments[3].Text = 1, "edited"
	assert.Equal(t, strings.ReplaceAll(cold, "comment 7.3;", "edited"), s.show("user1", page(posts)))
	assert.Equal(t, 202, s.misses())
}

func TestAFragmentCarriesItsStyleToEveryPage(t *testing.T) {
	s, first, second := newSite(t), comment{ID: 1, Text: "a"}, comment{ID: 2, Text: "b"}
	s.show("", templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		return templ.Join(cachedBadge(first), cachedBadge(second)).Render(templ.InitializeContext(ctx), w)
	}))
	assert.Contains(t, s.show("", cachedBadge(second)), "font-weight:bold")
	assert.Equal(t, 2, s.misses())
}

func TestAHoleThatTemplEscapesIsAnError(t *testing.T) {
	for _, c := range []templ.Component{holeInAttribute(), holeAsText(), holeInScript()} {
		var out strings.Builder
		assert.ErrorContains(t, newSite(t).pages.Render(t.Context(), &out, c.Render), `hole "reply" was altered`)
		assert.Empty(t, out.String())
	}
}
