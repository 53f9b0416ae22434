package fragment_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
)

func TestAnIncompletePartialIsAnError(t *testing.T) {
	body := newLeaf("leaf").Body
	for _, p := range []*fragment.Partial[item]{
		nil, {Key: item.CacheKey, Body: body}, {Name: "a", Body: body}, {Name: "a", Key: item.CacheKey},
	} {
		html, err := p.HTML(t.Context(), item{})
		assert.ErrorContains(t, err, "needs a Name, a Key and a Body")
		assert.Empty(t, html)
	}
}

func TestTwoPartialsOfOneRecordHaveTheirOwnFragments(t *testing.T) {
	page := all(newLeaf("a").of(item{Text: "x"}), around("b", text("y")).of(item{Text: "x"}))
	assert.Equal(t, "[x]{y}", newSite(t, fragment.Options{}).show(page))
}

type templates struct{}

func (templates) long(_ context.Context, w io.Writer, _ item) error  { return write(w, "long") }
func (templates) short(_ context.Context, w io.Writer, _ item) error { return write(w, "short") }

func TestTwoPartialsWithOneNameAreAnError(t *testing.T) {
	named := func(body func(context.Context, io.Writer, item) error) pageFunc {
		p := &fragment.Partial[item]{Name: "card", Key: item.CacheKey, Body: body}
		return func(ctx context.Context, w io.Writer) error { return p.Render(ctx, w, item{}) }
	}
	s := newSite(t, fragment.Options{})
	assert.ErrorContains(t, s.failure(all(named(templates{}.long), named(templates{}.short))), "another partial has this name")
	assert.ErrorContains(t, s.failure(all(
		named(func(_ context.Context, w io.Writer, _ item) error { return write(w, "long") }),
		named(func(_ context.Context, w io.Writer, _ item) error { return write(w, "short") }),
	)), "another partial has this name")
}

// card is small enough to be inlined, which gives each caller its own copy of Body's code.
func card() *fragment.Partial[item] {
	return &fragment.Partial[item]{Name: "card", Key: item.CacheKey, Body: func(_ context.Context, w io.Writer, i item) error {
		return write(w, i.Text)
	}}
}

func TestAFunctionMayMakeItsPartialAfreshForEachCall(t *testing.T) {
	assert.Equal(t, "ab", newSite(t, fragment.Options{}).show(func(ctx context.Context, w io.Writer) error {
		return errors.Join(card().Render(ctx, w, item{ID: 1, Text: "a"}), card().Render(ctx, w, item{ID: 2, Text: "b"}))
	}))
}

func TestOneVariableScannedIntoInALoopShowsEachRow(t *testing.T) {
	leaf := newLeaf("row")
	assert.Equal(t, "[a][b][c]", newSite(t, fragment.Options{}).show(func(ctx context.Context, w io.Writer) error {
		var row item
		for row.ID, row.Text = range []string{"a", "b", "c"} {
			require.NoError(t, leaf.Render(ctx, w, row))
		}
		return nil
	}))
}

func TestAReusedPointerIsAnErrorAndStoresNothing(t *testing.T) {
	s := newSite(t, fragment.Options{})
	p := &fragment.Partial[*item]{Name: "row", Key: (*item).CacheKey, Body: func(_ context.Context, w io.Writer, i *item) error {
		return write(w, i.Text)
	}}
	err := s.failure(func(ctx context.Context, w io.Writer) error {
		var row item
		for row.ID, row.Text = range []string{"a", "b", "c"} {
			require.NoError(t, p.Render(ctx, w, &row))
		}
		return nil
	})
	assert.ErrorContains(t, err, "is a pointer reused?")
	assert.Zero(t, s.store.Stats().Caches["pages"].Entries)
}

func TestPreloadGetsEachMissOncePerPartialAndLevel(t *testing.T) {
	var queries []string
	preloading := func(p *counted) *counted {
		p.Preload = func(_ context.Context, missed []item) error {
			query := p.Name
			for i := range missed {
				query += fmt.Sprint(" ", missed[i].ID)
				missed[i].Text = fmt.Sprint(p.Name[:1], missed[i].ID)
			}
			queries = append(queries, query)
			return nil
		}
		return p
	}
	author, comment := preloading(newLeaf("author")), preloading(newLeaf("comment"))
	post := preloading(newPartial("post", func(ctx context.Context, w io.Writer, p item) error {
		return all(text(p.Text), author.of(item{ID: 1}), comment.of(item{ID: 10 * p.ID}, item{ID: 10*p.ID + 1}))(ctx, w)
	}))
	s := newSite(t, fragment.Options{})
	s.show(comment.of(item{ID: 20}))
	queries = nil

	assert.Equal(t, "p2[a1][c20][c21]p1[a1][c10][c11]p2[a1][c20][c21]", s.show(post.of(item{ID: 2}, item{ID: 1}, item{ID: 2})))
	assert.Equal(t, []string{"post 2 1", "author 1", "comment 21 10 11"}, queries)
}

func TestWhatPreloadDependsOnDoesNotReachOtherPartials(t *testing.T) {
	s, a, b := newSite(t, fragment.Options{}), newLeaf("a"), newLeaf("b")
	a.Preload = func(ctx context.Context, _ []item) error { gencache.DependOn(ctx, "prices"); return nil }
	page := all(a.of(item{ID: 1}, item{ID: 2}), b.of())
	s.show(page)
	require.NoError(t, s.store.Touch(t.Context(), "prices"))
	s.show(page)
	assert.Equal(t, []int{4, 1}, []int{a.runs, b.runs})
}

func TestANewerVersionFromPreloadIsRenderedButNotStored(t *testing.T) {
	s, leaf := newSite(t, fragment.Options{}), newLeaf("leaf")
	leaf.Preload = func(_ context.Context, missed []item) error {
		missed[0] = item{ID: 1, Version: 2, Text: "newer"}
		return nil
	}
	page := around("outer", leaf.of(item{ID: 1, Text: "asked"}, item{ID: 2, Text: "sibling"})).of()
	assert.Equal(t, "{[newer][sibling]}", s.show(page))

	leaf.Preload = nil
	assert.Equal(t, "{[asked][sibling]}", s.show(page))
	assert.Equal(t, 3, leaf.runs)
}

func TestAnotherRecordFromPreloadIsAnError(t *testing.T) {
	leaf := newLeaf("leaf")
	leaf.Preload = func(_ context.Context, missed []item) error { slices.Reverse(missed); return nil }
	assert.ErrorContains(t, newSite(t, fragment.Options{}).failure(leaf.of(item{ID: 1}, item{ID: 2})), "was replaced")
}

func TestABodyHasItsCallersValuesAndTheRendersDeadline(t *testing.T) {
	deadline := time.Now().Add(time.Hour)
	ctx, cancel := context.WithDeadline(t.Context(), deadline)
	defer cancel()
	p := newPartial("p", func(ctx context.Context, _ io.Writer, _ item) error {
		assert.Equal(t, "inner", userOf(ctx))
		got, _ := ctx.Deadline()
		assert.Equal(t, deadline, got)
		return ctx.Err()
	})
	require.NoError(t, newSite(t, fragment.Options{}).Render(ctx, io.Discard, func(ctx context.Context, w io.Writer) error {
		ctx, cancel := context.WithCancel(as(ctx, "inner"))
		defer cancel()
		return p.of()(ctx, w)
	}))
	assert.Equal(t, 1, p.runs)
}

func TestOutsideRenderAPartialRunsUncached(t *testing.T) {
	leaf := newLeaf("leaf")
	leaf.Preload = func(_ context.Context, missed []item) error { missed[0].Text = "loaded"; return nil }
	outer := around("outer", leaf.of())
	for range 2 {
		html, err := outer.HTML(t.Context(), item{})
		require.NoError(t, err)
		assert.EqualValues(t, "{[loaded]}", html)
	}
	assert.Equal(t, 2, leaf.runs)

	leaf.Preload = func(context.Context, []item) error { return errBroken }
	_, err := outer.HTML(t.Context(), item{})
	assert.ErrorIs(t, err, errBroken)
}

func TestOutsideRenderACycleIsAnErrorToo(t *testing.T) {
	var p *counted
	p = newPartial("loop", func(ctx context.Context, w io.Writer, i item) error {
		require.Less(t, p.runs, 5000, "on the way to a stack overflow")
		return p.Render(ctx, w, i)
	})
	assert.ErrorContains(t, p.Render(t.Context(), io.Discard, item{}), "over 1000 deep")
	assert.Equal(t, 1000, p.runs)
}

func TestALoaderInheritsThePartialsGenerationsOutsideRenderToo(t *testing.T) {
	s, leaf := newSite(t, fragment.Options{}), newLeaf("leaf")
	leaf.Key = func(item) gencache.Key { return s.store.Generation("prices") }
	page, _ := s.fetched(leaf.of())
	require.NoError(t, all(page, page)(t.Context(), io.Discard))
	assert.Equal(t, 1, leaf.runs)

	require.NoError(t, s.store.Touch(t.Context(), "prices"))
	require.NoError(t, page(t.Context(), io.Discard))
	assert.Equal(t, 2, leaf.runs)
}

func TestInAnotherCachesLoaderAPartialRendersAtOnceAndIsCached(t *testing.T) {
	s := newSite(t, fragment.Options{})
	price := newPartial("price", func(ctx context.Context, w io.Writer, _ item) error {
		gencache.DependOn(ctx, "prices")
		return write(w, "9")
	})
	widget, widgets := s.fetched(around("inner", price.of()).of())
	page := around("outer", widget).of()
	assert.Equal(t, "{{9}}", s.show(page))
	stored, _ := widgets.Get(t.Context(), gencache.NewKey())
	assert.Equal(t, "{9}", stored)
	assert.Equal(t, "9", s.show(price.of()))
	assert.Equal(t, 1, price.runs)

	require.NoError(t, s.store.Touch(t.Context(), "prices"))
	s.show(page)
	assert.Equal(t, 2, price.runs, "the scope passes through both caches")
}

func TestInPreloadAPartialRendersAtOnce(t *testing.T) {
	inner, outer := newLeaf("inner"), newLeaf("outer")
	outer.Preload = func(ctx context.Context, missed []item) (err error) {
		missed[0].Text, err = capture(ctx, inner.of(item{Text: "x"}))
		assert.Equal(t, "[x]", missed[0].Text)
		return err
	}
	assert.Equal(t, "[[x]]", newSite(t, fragment.Options{}).show(outer.of()))
}

func TestAContextThatOutlivesItsRenderStillRenders(t *testing.T) {
	var kept context.Context
	newSite(t, fragment.Options{}).showTo("you", func(ctx context.Context, _ io.Writer) error { kept = ctx; return nil })
	out, err := capture(kept, all(newLeaf("leaf").of(item{Text: "x"}), hole("greet", "hi ")))
	require.NoError(t, err)
	assert.Equal(t, "[x]hi you", out)
}

func TestANameBelongsToOneBodyInEveryRender(t *testing.T) {
	s := newSite(t, fragment.Options{})
	staff := &fragment.Partial[item]{Name: "row", Key: item.CacheKey, Body: templates{}.long}
	public := &fragment.Partial[item]{Name: "row", Key: item.CacheKey, Body: templates{}.short}
	s.show(func(ctx context.Context, w io.Writer) error { return staff.Render(ctx, w, item{}) })
	err := s.failure(func(ctx context.Context, w io.Writer) error { return public.Render(ctx, w, item{}) })
	assert.ErrorContains(t, err, "another partial has this name")
}

// rowShowing is small enough to be inlined.
func rowShowing(text string) *fragment.Partial[item] {
	return &fragment.Partial[item]{Name: "row", Key: item.CacheKey, Body: func(_ context.Context, w io.Writer, _ item) error {
		return write(w, text)
	}}
}

func TestPartialsThatOneFunctionMakesUnderOneNameDoNotGoUnnoticed(t *testing.T) {
	try := func(s site, p *fragment.Partial[item]) (string, error) {
		var out strings.Builder
		err := s.Render(t.Context(), &out, func(ctx context.Context, w io.Writer) error { return p.Render(ctx, w, item{}) })
		return out.String(), err
	}
	t.Run("copies of the function have fragments of their own", func(t *testing.T) {
		staff, public := rowShowing("staff"), rowShowing("public")
		if reflect.ValueOf(staff.Body).Pointer() == reflect.ValueOf(public.Body).Pointer() {
			t.Skip("this build does not inline")
		}
		s := newSite(t, fragment.Options{})
		for range 2 {
			for want, p := range map[string]*fragment.Partial[item]{"staff": staff, "public": public} {
				got, err := try(s, p)
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
		}
	})
	t.Run("closures that are used side by side are an error", func(t *testing.T) {
		var rows []*fragment.Partial[item]
		for _, text := range []string{"staff", "public"} {
			rows = append(rows, rowShowing(text))
		}
		s := newSite(t, fragment.Options{})
		_, _ = try(s, rows[0])
		_, _ = try(s, rows[1])
		_, err := try(s, rows[0])
		assert.ErrorContains(t, err, "another partial has this name")
	})
}

func TestAPartialThatIsMadeForEachRequestIsCached(t *testing.T) {
	s := newSite(t, fragment.Options{})
	runs := 0
	for range 3 {
		p := &fragment.Partial[item]{Name: "row", Key: item.CacheKey, Body: func(_ context.Context, w io.Writer, _ item) error {
			runs++
			return write(w, "row")
		}}
		assert.Equal(t, "row", s.show(func(ctx context.Context, w io.Writer) error { return p.Render(ctx, w, item{}) }))
	}
	assert.Equal(t, 1, runs)
}

func TestAnotherCacheNeverKeepsAMarker(t *testing.T) {
	type box struct{ Parts [][]byte }
	for name, inner := range map[string]pageFunc{"[card]": newLeaf("card").of(item{Text: "card"}), "hi ada": hole("greet", "hi "), "ada": token("nonce")} {
		s := newSite(t, fragment.Options{})
		boxes, err := gencache.New(s.store, "boxes", gencache.Options[*box]{})
		require.NoError(t, err)
		page := func(pageCtx context.Context, w io.Writer) error {
			b, err := boxes.Fetch(pageCtx, gencache.NewKey(), func(context.Context) (*box, error) {
				html, err := capture(pageCtx, inner) // not the loader's context
				return &box{[][]byte{[]byte(html)}}, err
			})
			require.NoError(t, err)
			assert.ErrorContains(t, boxes.Set(pageCtx, gencache.NewKey(), b), "marker")
			return write(w, string(b.Parts[0]))
		}
		assert.Equal(t, name, s.showTo("ada", page))
		assert.Equal(t, name, s.showTo("ada", page))
	}
}

func TestRawBytesThatTheNextRowOverwritesShowTheirOwnRow(t *testing.T) {
	type row struct {
		ID   int
		Text sql.RawBytes
	}
	p := &fragment.Partial[row]{
		Name: "row",
		Key:  func(r row) gencache.Key { return gencache.RecordKey("row", r.ID) },
		Body: func(_ context.Context, w io.Writer, r row) error { return write(w, string(r.Text)) },
	}
	assert.Equal(t, "abc", newSite(t, fragment.Options{}).show(func(ctx context.Context, w io.Writer) error {
		buffer := make([]byte, 1)
		for id := range 3 {
			buffer[0] = "abc"[id]
			require.NoError(t, p.Render(ctx, w, row{id, buffer}))
		}
		return nil
	}))
}
