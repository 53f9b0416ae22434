package fragment_test

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
)

// What fragments have in common with trees is tested in internal/engine/unfold.

func TestNewRefusesBadOptions(t *testing.T) {
	s := newSite(t, fragment.Options{})
	for want, o := range map[string]fragment.Options{
		"Version is required":  {},
		`Holes["x"] is nil`:    {Version: "1", Holes: holes{"x": nil}},
		`Tokens["x"] is nil`:   {Version: "1", Tokens: functions{"x": nil}},
		`Variants["x"] is nil`: {Version: "1", Variants: functions{"x": nil}},
		"TTL is negative":      {Version: "1", TTL: -1},
		"in use":               {Version: "1"},
	} {
		_, err := fragment.New(s.store, "pages", o)
		assert.ErrorContains(t, err, want)
	}
	_, err := fragment.New(nil, "pages", fragment.Options{Version: "1"})
	assert.ErrorContains(t, err, "store is nil")
}

func TestRenderRefusesANilPageOrWriter(t *testing.T) {
	s := newSite(t, fragment.Options{})
	assert.ErrorContains(t, s.Render(t.Context(), io.Discard, nil), "nil")
	assert.ErrorContains(t, s.Render(t.Context(), nil, text("")), "nil")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestThePageIsWrittenInOneCallWhoseErrorIsReturned(t *testing.T) {
	var writes []string
	w := writerFunc(func(b []byte) (int, error) {
		writes = append(writes, string(b))
		return 0, errBroken
	})
	page := all(text("a"), newLeaf("leaf").of(item{Text: "b"}), hole("greet", "c"))
	assert.ErrorIs(t, newSite(t, fragment.Options{}).Render(t.Context(), w, page), errBroken)
	assert.Equal(t, []string{"a[b]c"}, writes)
}

func TestAnErrorWritesNothingAndNamesItsPlace(t *testing.T) {
	fail := func(context.Context, io.Writer) error { return errBroken }
	s := newSite(t, fragment.Options{Holes: holes{
		"bad": func(context.Context, io.Writer, string) error { return errBroken },
	}})
	preloaded := newLeaf("preloaded")
	preloaded.Preload = func(context.Context, []item) error { return errBroken }
	for want, page := range map[string]pageFunc{
		"broken":                      fail,
		`partial "inner": broken`:     around("outer", around("inner", fail).of()).of(),
		`partial "preloaded": broken`: preloaded.of(),
		`hole "bad": broken`:          around("holed", hole("bad", "")).of(),
	} {
		err := s.failure(page)
		assert.ErrorIs(t, err, errBroken)
		assert.ErrorContains(t, err, want)
	}
}

func TestThePageItselfRunsEveryTime(t *testing.T) {
	s, leaf := newSite(t, fragment.Options{}), newLeaf("leaf")
	page := all(func(ctx context.Context, w io.Writer) error { return write(w, userOf(ctx)) }, leaf.of())
	assert.Equal(t, "one[]", s.showTo("one", page))
	assert.Equal(t, "two[]", s.showTo("two", page))
	assert.Equal(t, 1, leaf.runs)
}

func TestAnEmptyFragmentIsAHit(t *testing.T) {
	remote, empty := cachetest.NewRemote(), newPartial("empty", func(context.Context, io.Writer, item) error { return nil })
	for range 2 {
		s := newSite(t, fragment.Options{Remote: remote})
		assert.Equal(t, "ab", s.show(all(text("a"), empty.of(), text("b"))))
		assert.Empty(t, s.show(empty.of()))
	}
	assert.Equal(t, 1, empty.runs)
}

func TestVaryKeepsLocalesApartAtEveryDepth(t *testing.T) {
	s := newSite(t, fragment.Options{Vary: userOf})
	word := newPartial("word", func(ctx context.Context, w io.Writer, _ item) error { return write(w, userOf(ctx)) })
	page := around("outer", around("inner", word.of()).of()).of()
	for range 2 {
		for _, locale := range []string{"en", "fr", ""} {
			assert.Equal(t, "{{"+locale+"}}", s.showTo(locale, page))
			assert.Equal(t, locale, s.showTo(locale, word.of()))
		}
	}
	assert.Equal(t, 3, word.runs)
}

func TestOnePageMayMixLocales(t *testing.T) {
	s := newSite(t, fragment.Options{Vary: userOf})
	word := newPartial("word", func(ctx context.Context, w io.Writer, i item) error { return write(w, userOf(ctx), "=", i.Text, " ") })
	word.Preload = func(ctx context.Context, missed []item) error {
		for i := range missed {
			missed[i].Text = userOf(ctx)
		}
		return nil
	}
	inFrench := func(ctx context.Context, w io.Writer) error { return word.of()(as(ctx, "fr"), w) }
	assert.Equal(t, "{en=en fr=fr }", s.showTo("en", around("both", all(word.of(), inFrench)).of()))
}

func TestNameAndVaryDoNotRunTogether(t *testing.T) {
	s := newSite(t, fragment.Options{Vary: userOf})
	assert.Equal(t, "[1]", s.showTo("bc", newLeaf("a").of(item{Text: "1"})))
	assert.Equal(t, "[2]", s.showTo("c", newLeaf("ab").of(item{Text: "2"})))
}

func TestATemplateMayCallPartialsFromSeveralGoroutines(t *testing.T) {
	leaf := newLeaf("leaf")
	out := newSite(t, fragment.Options{}).show(func(ctx context.Context, w io.Writer) error {
		parts := make([]string, 26)
		var wg sync.WaitGroup
		for i := range parts {
			wg.Go(func() {
				var err error
				parts[i], err = capture(ctx, leaf.of(item{ID: i, Text: string(rune('a' + i))}))
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		return write(w, parts...)
	})
	assert.Equal(t, "[abcdefghijklmnopqrstuvwxyz]", strings.ReplaceAll(out, "][", ""))
}

func TestATraceNamesThePartialAndItsOwnKey(t *testing.T) {
	s, i := newSite(t, fragment.Options{}), item{ID: 7}
	var events []gencache.Event
	ctx := gencache.WithTrace(t.Context(), func(e gencache.Event) {
		if e.Kind != gencache.EventLoad {
			events = append(events, e)
		}
	})
	for range 2 {
		require.NoError(t, s.Render(ctx, io.Discard, newLeaf("leaf").of(i)))
	}
	assert.Equal(t, []gencache.Event{
		{Kind: gencache.EventMiss, Cache: "pages", Partial: "leaf", Key: i.CacheKey(), Reason: gencache.ReasonAbsent},
		{Kind: gencache.EventHit, Cache: "pages", Partial: "leaf", Key: i.CacheKey()},
	}, events)
}

func TestBypassNeitherReadsNorStores(t *testing.T) {
	s, leaf := newSite(t, fragment.Options{}), newLeaf("leaf")
	s.show(leaf.of(item{Text: "stored"}))

	var out strings.Builder
	require.NoError(t, s.Render(gencache.Bypass(t.Context()), &out, leaf.of(item{Text: "whole page"})))
	assert.Equal(t, "[whole page]", out.String())
	assert.Equal(t, "[one call][stored]", s.show(all(
		func(ctx context.Context, w io.Writer) error {
			return leaf.Render(gencache.Bypass(ctx), w, item{Text: "one call"})
		},
		leaf.of(item{Text: "new"}),
	)))
}
