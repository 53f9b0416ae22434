package templ

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/a-h/templ"
	templruntime "github.com/a-h/templ/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/templcache"
)

type userKey struct{}

func userOf(ctx context.Context) string { return ctx.Value(userKey{}).(string) }

type site struct {
	t      *testing.T
	store  *gencache.Store
	remote *cachetest.Remote
	pages  *templcache.Renderer
}

func newSite(t *testing.T) site { return siteOn(t, cachetest.NewRemote()) }

func siteOn(t *testing.T, remote *cachetest.Remote) site {
	t.Helper()
	store, err := gencache.NewStore(gencache.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	pages, err := templcache.New(store, "pages", fragment.Options{
		Version: "1",
		Remote:  remote,
		Holes: map[string]func(context.Context, io.Writer, string) error{
			"reply": func(ctx context.Context, w io.Writer, quote string) error {
				return replyLink(userOf(ctx), quote).Render(ctx, w)
			},
			"widget": func(ctx context.Context, w io.Writer, kind string) error {
				n, err := strconv.Atoi(kind)
				return errors.Join(err, widget(n).Render(ctx, w))
			},
		},
		Variants: map[string]func(context.Context) string{
			"role": func(ctx context.Context) string { return strings.TrimRight(userOf(ctx), "0123456789") },
		},
		Tokens: map[string]func(context.Context) string{
			"csrf": func(ctx context.Context) string { return "+/" + userOf(ctx) + "=" },
		},
	})
	require.NoError(t, err)
	return site{t, store, remote, pages}
}

// as returns the context of a request by user, whose nonce holds the user's name.
func (s site) as(user string) context.Context {
	return templ.WithNonce(context.WithValue(s.t.Context(), userKey{}, user), "n+"+user)
}

func render(ctx context.Context, t *testing.T, c templ.Component) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, c.Render(ctx, &out))
	return out.String()
}

func (s site) show(user string, c templ.Component) string {
	s.t.Helper()
	return render(s.as(user), s.t, s.pages.Page(c))
}

// failure returns the error of a page that must fail, having written nothing.
func (s site) failure(c templ.Component) error {
	s.t.Helper()
	var out strings.Builder
	err := s.pages.Page(c).Render(s.as("user1"), &out)
	assert.Empty(s.t, out.String())
	return err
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
		posts[i].Title = strings.Repeat("x", 2000+i)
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

func TestVariantsAttachmentsAndTokensHoldOnHits(t *testing.T) {
	remote, cachedMap := cachetest.NewRemote(), templcache.Cached("map", mapView)
	here, there := siteOn(t, remote), siteOn(t, remote)
	maps := cached("maps", templ.Join(cachedMap(comment{ID: 1}), cachedMap(comment{ID: 2})))
	for _, s := range []site{here, there} {
		for user, role := range map[string]string{"admin1": "admin", "admin2": "admin", "guest1": "guest"} {
			form := `<form data-role="` + role + `"><input value="+/` + user + `="></form>`
			assert.Equal(t, `<script src="/map.js" nonce="n+`+user+`"></script><main>`+form+form+`</main>`,
				s.show(user, inside(layout(), maps)))
		}
	}
	assert.Equal(t, 6, here.misses())
	assert.Zero(t, there.misses())
}

// cached returns c as a cached component without a record.
func cached(name string, c templ.Component) templ.Component {
	return templcache.Cached(name, func(comment) templ.Component { return c })(comment{})
}

func TestAHoleThatTemplEscapesIsAnError(t *testing.T) {
	for _, c := range []templ.Component{holeInAttribute(), holeAsText(), holeInScript(), holeAsContentAndColor()} {
		assert.ErrorContains(t, newSite(t).failure(c), "was altered")
	}
}

func TestACachedComponentThatRendersChildrenIsAnError(t *testing.T) {
	s, box := newSite(t), templcache.Cached("box", boxView)(comment{})
	assert.Equal(t, "<div></div>", s.show("user1", box))
	assert.ErrorContains(t, s.failure(inside(box, templ.Raw("private"))), "rendered its children")
}

func TestAComponentInsideTemplsOwnBlocksIsCached(t *testing.T) {
	for _, block := range []templ.Component{templ.Flush(), templ.Fragment("id"), templ.NewOnceHandle().Once()} {
		s := newSite(t)
		for range 2 {
			assert.Equal(t, "text", s.show("user1", inside(block, cached("text", templ.Raw("text")))))
		}
		assert.Equal(t, 1, s.misses())
	}
}

func TestSelectedFragmentsAreServedAndLeaveTheCacheWhole(t *testing.T) {
	s := newSite(t)
	inner := cached("inner", templ.Join(widget(1), templcache.Hole("reply", "")))
	outer := cached("outer", templ.Join(templcache.Hole("reply", "x"), inside(templ.Fragment("part"), inner)))
	whole := inside(layout(), outer)
	serve := func(options ...func(*templ.ComponentHandler)) string {
		response := httptest.NewRecorder()
		templ.Handler(s.pages.Page(whole), options...).ServeHTTP(response, httptest.NewRequestWithContext(s.as("user1"), "GET", "/", nil))
		return response.Body.String()
	}
	part := render(s.as("user1"), t, templ.Join(widget(1), replyLink("user1", "")))
	for range 2 {
		assert.Equal(t, part, serve(templ.WithFragments("part")))
		assert.Equal(t, `<main><a title="x">Reply as user1</a>`+part+`</main>`, serve())
	}
	assert.Equal(t, 2, s.misses())
}

func TestOutsideAPageAComponentRendersUncached(t *testing.T) {
	s := newSite(t)
	assert.Equal(t, render(s.as("user1"), t, templ.Join(widget(1), widget(1))),
		render(s.as("user1"), t, templ.Join(cached("a", widget(1)), cached("b", widget(1)))))
}

func TestAPlainRendererIsRefused(t *testing.T) {
	plain, err := fragment.New(newSite(t).store, "plain", fragment.Options{Version: "1"})
	require.NoError(t, err)
	assert.ErrorContains(t, plain.Render(t.Context(), io.Discard, cached("a", widget(0)).Render), "templcache.New")
}

func TestTwoViewsUnderOneNameAreAnError(t *testing.T) {
	both := templ.Join(templcache.Cached("card", commentView)(comment{}), templcache.Cached("card", boxView)(comment{}))
	assert.ErrorContains(t, newSite(t).failure(both), "another partial has this name")
}

type audience struct{ _ int }

func (audience) staff(comment) templ.Component  { return templ.Raw("staff") }
func (audience) public(comment) templ.Component { return templ.Raw("public") }

func TestTwoMethodsUnderOneNameAreAnError(t *testing.T) {
	staff := templcache.Cached("card", audience{}.staff)(comment{})
	public := templcache.Cached("card", audience{}.public)(comment{})
	assert.ErrorContains(t, newSite(t).failure(templ.Join(staff, public)), "another partial has this name")

	s := newSite(t)
	s.show("user1", staff)
	assert.ErrorContains(t, s.failure(public), "another partial has this name", "in a later page")
}

func TestFieldsBesideAnEmbeddedRecordAreInTheKeyOfAComponent(t *testing.T) {
	type seenBy struct {
		comment
		Viewer string
	}
	greeting := templcache.Cached("greeting", func(v seenBy) templ.Component { return templ.Raw(v.Viewer) })
	assert.Equal(t, "adabob", newSite(t).show("user1", templ.Join(greeting(seenBy{Viewer: "ada"}), greeting(seenBy{Viewer: "bob"}))))
}

// inFrame returns the srcdoc attribute of an iframe that shows c.
func inFrame(c templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		return templruntime.RenderAttributes(ctx, w, w, "iframe", templ.Attributes{"srcdoc": c})
	})
}

func cachedAs(name string, c templ.Component) templ.Component {
	return templcache.Cached(name, func(gencache.Key) templ.Component { return c })(gencache.NewKey())
}

func TestADocumentInASrcdocIsAsWithoutTheCache(t *testing.T) {
	widgets := templ.Join(templ.JSFuncCall("resize"), widget(0), widget(1), widget(2), widget(3), widget(6))
	for name, page := range map[string]templ.Component{
		"plain":                 templ.Join(widgets, inFrame(widgets), widgets),
		"a cached one inside":   templ.Join(widgets, inFrame(templ.Join(cachedAs("inner", widgets), widgets))),
		"inside a cached one":   templ.Join(cachedAs("outer", inFrame(cachedAs("inner", widgets))), widgets),
		"inside another srcdoc": inFrame(inFrame(cachedAs("inner", widgets))),
	} {
		s := newSite(t)
		for _, nonce := range []string{"", "n+1", `"&`, ""} {
			request := func() context.Context {
				return templ.WithNonce(context.WithValue(t.Context(), userKey{}, "user1"), nonce)
			}
			assert.Equal(t, render(request(), t, page), render(request(), t, s.pages.Page(page)), "%s, with the nonce %q", name, nonce)
		}
	}
}

func TestAHoleInASrcdocIsFilledForEachUser(t *testing.T) {
	s := newSite(t)
	page := cachedAs("outer", inFrame(templcache.Hole("reply", "quote")))
	for _, user := range []string{"user1", "user2"} {
		assert.Equal(t, render(s.as(user), t, inFrame(replyLink(user, "quote"))), s.show(user, page))
	}
}

func TestAnotherCacheNeverKeepsTheStandInForANonce(t *testing.T) {
	s := newSite(t)
	boxes, err := gencache.New(s.store, "boxes", gencache.Options[string]{})
	require.NoError(t, err)
	script := templ.JSFuncCall("resize")
	page := templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		html, err := boxes.Fetch(ctx, gencache.NewKey(), func(ctx context.Context) (string, error) { return render(ctx, t, script), nil })
		return errors.Join(err, templ.Raw(html).Render(ctx, w))
	})
	for _, user := range []string{"user1", "user2"} {
		assert.Equal(t, render(s.as(user), t, script), s.show(user, page))
	}
}
