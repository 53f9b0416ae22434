package fragment_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
)

func TestHolesAreFilledForEachUserInsideCachedFragments(t *testing.T) {
	remote := cachetest.NewRemote()
	inner := newPartial("inner", func(ctx context.Context, w io.Writer, _ item) error {
		return all(hole("greet", "a:"), hole("greet", ",b:"), text("."))(ctx, w)
	})
	page := all(hole("greet", ""), around("outer", all(inner.of(), text("|"), inner.of(), hole("greet", "c:"))).of())
	here, there := newSite(t, fragment.Options{Remote: remote}), newSite(t, fragment.Options{Remote: remote})

	for user, s := range []site{here, here, there} {
		name := fmt.Sprint("user", user)
		assert.Equal(t, strings.ReplaceAll("U{a:U,b:U.|a:U,b:U.c:U}", "U", name), s.showTo(name, page))
	}
	assert.Equal(t, 1, inner.runs)
	require.Len(t, remote.Values(), 2)
	for _, value := range remote.Values() {
		assert.NotContains(t, string(value), "user0")
	}
}

func TestUsersWhoShareOneRenderGetTheirOwnHoles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, fragment.Options{})
		slow := around("slow", func(ctx context.Context, w io.Writer) error {
			time.Sleep(time.Second)
			return hole("greet", "")(ctx, w)
		})
		var wg sync.WaitGroup
		for _, user := range strings.Split("abcdefgh", "") {
			wg.Go(func() {
				var out strings.Builder
				assert.NoError(t, s.Render(as(t.Context(), user), &out, slow.of()))
				assert.Equal(t, "{"+user+"}", out.String())
			})
		}
		wg.Wait()
		assert.Equal(t, 1, slow.runs)
	})
}

func TestAFilledHoleIsNeverStored(t *testing.T) {
	greeting := around("greeting", hole("greet", "")).of()
	rendered := func(s site, page pageFunc) pageFunc {
		return func(ctx context.Context, w io.Writer) error { return s.Render(ctx, w, page) }
	}
	fetched := func(s site, page pageFunc) pageFunc {
		page, _ = s.fetched(page)
		return page
	}
	for name, enclose := range map[string]func(site) pageFunc{
		"a hole in a loader":        func(s site) pageFunc { return fetched(s, all(text("{"), hole("greet", ""), text("}"))) },
		"a fragment in a loader":    func(s site) pageFunc { return fetched(s, greeting) },
		"a render in a loader":      func(s site) pageFunc { return fetched(s, rendered(s, greeting)) },
		"a render in a body":        func(s site) pageFunc { return rendered(s, greeting) },
		"a render in another store": func(site) pageFunc { return rendered(newSite(t, fragment.Options{}), greeting) },
		"a fragment in Preload": func(site) pageFunc {
			p := newPartial("p", func(_ context.Context, w io.Writer, i item) error { return write(w, i.Text) })
			p.Preload = func(ctx context.Context, missed []item) (err error) {
				missed[0].Text, err = capture(ctx, greeting)
				return err
			}
			return p.of()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, fragment.Options{})
			page := around("outer", enclose(s)).of()
			assert.Equal(t, "{{one}}", s.showTo("one", page))
			assert.Equal(t, "{{two}}", s.showTo("two", page))
		})
	}
}

// A FuncMap that is bound once per request, or a view that carries a context, makes this mistake.
func TestABodyThatUsesAnEarlierTemplatesContextIsAnError(t *testing.T) {
	greeting := around("greeting", hole("greet", "")).of()
	for name, inner := range map[string]pageFunc{"hole": hole("greet", ""), "partial": greeting} {
		for _, source := range []string{"page", "Preload"} {
			t.Run(name+" with the context of "+source, func(t *testing.T) {
				s, contexts := newSite(t, fragment.Options{}), map[string]context.Context{}
				p := around("p", func(_ context.Context, w io.Writer) error {
					_ = inner(contexts[source], w) // ignoring the error does not help
					return nil
				})
				p.Preload = func(ctx context.Context, _ []item) error { contexts["Preload"] = ctx; return nil }
				err := s.failure(func(ctx context.Context, w io.Writer) error {
					contexts["page"] = ctx
					return p.of()(ctx, w)
				})
				assert.ErrorContains(t, err, "has returned")
				assert.Zero(t, s.store.Stats().Caches["pages"].Entries)
			})
		}
	}
}

func TestALoadThatOutlivesItsTemplateDoesNotFailThePage(t *testing.T) {
	s := newSite(t, fragment.Options{})
	_, cache := s.fetched(nil)
	returned, loaded := make(chan struct{}), make(chan string)
	waits := around("waits", func(_ context.Context, w io.Writer) error {
		close(returned)
		return write(w, <-loaded)
	})
	assert.Equal(t, "{[late]}", s.show(func(ctx context.Context, w io.Writer) error {
		cache.FetchAsync(ctx, gencache.NewKey(), func(ctx context.Context) (string, error) {
			<-returned
			return capture(ctx, newLeaf("leaf").of(item{Text: "late"}))
		}, func(html string, _ error) { loaded <- html })
		return waits.of()(ctx, w)
	}))
}

func TestAHoleMayRenderCachedPartials(t *testing.T) {
	menu := around("menu", hole("greet", "for "))
	s := newSite(t, fragment.Options{Holes: holes{
		"greet": greet,
		"admin": func(ctx context.Context, w io.Writer, _ string) error {
			if !strings.HasPrefix(userOf(ctx), "admin") {
				return nil
			}
			return menu.of()(ctx, w)
		},
	}})
	page := around("outer", hole("admin", "")).of()
	assert.Equal(t, "{{for admin1}}", s.showTo("admin1", page))
	assert.Equal(t, "{}", s.showTo("guest", page))
	assert.Equal(t, "{{for admin2}}", s.showTo("admin2", page))
	assert.Equal(t, 1, menu.runs)
}

func TestAHoleThatLeadsBackToItselfIsAnError(t *testing.T) {
	for name, loop := range map[string]pageFunc{
		"directly":          all(hole("loop", ""), hole("loop", "")),
		"through a partial": around("p", hole("loop", "")).of(),
	} {
		t.Run(name, func(t *testing.T) {
			fills := 0
			s := newSite(t, fragment.Options{Holes: holes{"loop": func(ctx context.Context, w io.Writer, _ string) error {
				fills++
				require.Less(t, fills, 5000, "on the way to a stack overflow")
				return loop(ctx, w)
			}}})
			assert.ErrorContains(t, s.failure(loop), "deep")
		})
	}
}

func TestAnUnknownHoleIsAnErrorAndItsFragmentIsNotStored(t *testing.T) {
	s := newSite(t, fragment.Options{})
	assert.ErrorContains(t, s.failure(around("p", hole("gret", "")).of()), `hole "gret" is not in Options.Holes`)
	assert.Zero(t, s.store.Stats().Caches["pages"].Entries)
}

func TestOutsideRenderAHoleFailsItsPartialAndIsNotStored(t *testing.T) {
	_, err := around("outer", around("inner", hole("greet", "")).of()).HTML(t.Context(), item{})
	assert.ErrorContains(t, err, `hole "greet" is outside Renderer.Render`)

	page, cache := newSite(t, fragment.Options{}).fetched(hole("greet", ""))
	out, err := capture(t.Context(), page)
	require.NoError(t, err)
	assert.Contains(t, out, "could not be filled")
	_, stored := cache.Get(t.Context(), gencache.NewKey())
	assert.False(t, stored)
}
