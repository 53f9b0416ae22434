package test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// forEachArticle is a bulk loader that calls declare with each article's own context. It notes each batch in calls.
func forEachArticle(calls *syncedText, declare func(context.Context, article)) articleLoader {
	return func(ctx context.Context, missing []article, put func(article, string)) error {
		for _, a := range missing {
			declare(gencache.ForKey(ctx, a.CacheKey()), a)
		}
		return batchTaking(0, calls)(ctx, missing, put)
	}
}

func onItsName(ctx context.Context, a article) { gencache.DependOn(ctx, gencache.Scope(a.name)) }

func TestForKeyGivesEachRecordItsOwnDependencies(t *testing.T) {
	for name, c := range map[string]struct {
		declare func(*rig, context.Context)
		outdate func(*rig)
	}{
		"a scope":    {func(_ *rig, ctx context.Context) { gencache.DependOn(ctx, "s") }, func(r *rig) { r.touch("s") }},
		"a deadline": {func(_ *rig, ctx context.Context) { gencache.ExpireAt(ctx, time.Now().Add(time.Second)) }, func(*rig) { passTime(time.Second) }},
		"DontStore":  {func(_ *rig, ctx context.Context) { gencache.DontStore(ctx) }, func(*rig) {}},
		"a nested fetch": {
			func(r *rig, ctx context.Context) { _, _ = r.cache.Fetch(ctx, keyP, dependingOn("s", "inner")) },
			func(r *rig) { r.touch("s") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothRigs(t, textOptions{}, func(r *rig) {
				var calls syncedText
				load := forEachArticle(&calls, func(ctx context.Context, a article) {
					if a.name == "b" {
						c.declare(r, ctx)
					}
				})
				r.wantAll(articles("a b c"), load, "A B C")
				c.outdate(r)
				r.wantAll(articles("a b c"), load, "A B C")
				assert.Equal(r, "(abc)(b)", calls.String())
			})
		})
	}
}

func TestWhatIsDeclaredWithoutForKeyStillCountsForAll(t *testing.T) {
	for name, contextFor := range map[string]func(context.Context) context.Context{
		"the batch's context": func(ctx context.Context) context.Context { return ctx },
		"a key not loaded":    func(ctx context.Context) context.Context { return gencache.ForKey(ctx, articleKey("z")) },
		"an invalid key":      func(ctx context.Context) context.Context { return gencache.ForKey(ctx, gencache.Key{}) },
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, textOptions{}, func(r *rig) {
				r.wantAll(articles("a b"), func(ctx context.Context, missing []article, put func(article, string)) error {
					gencache.DependOn(contextFor(ctx), "all")
					return forEachArticle(&syncedText{}, onItsName)(ctx, missing, put)
				}, "A B")
				r.wantHit(articleKey("a"), "A")
				r.touch("all")
				r.wantMiss(articleKey("a"))
				r.wantMiss(articleKey("b"))
			})
		})
	}
}

func TestForKeyTakesAKeyAtAnyVersion(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.wantAll(articles("a b"), func(ctx context.Context, missing []article, put func(article, string)) error {
			gencache.DependOn(gencache.ForKey(ctx, article{"a", 7}.CacheKey()), "s")
			return inCapitals(ctx, missing, put)
		}, "A B")
		r.touch("s")
		r.wantMiss(articleKey("a"))
		r.wantHit(articleKey("b"), "B")
	})
}

func TestForKeyOutsideALoaderDoesNothing(t *testing.T) {
	assert.Equal(t, t.Context(), gencache.ForKey(t.Context(), keyP))
}

func TestATouchDuringABatchCostsOnlyItsOwnKey(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.wantAll(articles("a b"), forEachArticle(&syncedText{}, func(ctx context.Context, a article) {
			r.touch("a")
			onItsName(ctx, a)
		}), "A B")
		r.wantMiss(articleKey("a"))
		r.wantHit(articleKey("b"), "B")
	})
}

func TestAPageInheritsOnlyWhatItsOwnRecordsDependOn(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		load := forEachArticle(&syncedText{}, onItsName)
		r.wantAll(articles("a b"), load, "A B")
		r.wantFetch(keyP, func(ctx context.Context) (string, error) { return r.fetchAll(ctx, articles("a"), load) }, "A")
		r.touch("b")
		r.wantHit(keyP, "A")
		r.touch("a")
		r.wantMiss(keyP)
	})
}

func TestARememberedNotFoundHasItsOwnDependencies(t *testing.T) {
	onRig(t, textOptions{NotFoundTTL: time.Hour}, func(r *rig) {
		r.wantAll(articles("a b"), func(ctx context.Context, missing []article, _ func(article, string)) error {
			return forEachArticle(&syncedText{}, onItsName)(ctx, missing, func(article, string) {})
		}, "- -")
		r.touch("a")
		r.wantAll(articles("a b"), inCapitals, "A -")
	})
}

// lettersTree has the children "xa" and "xb" under each name of one letter. Its values spell the subtree.
func lettersTree(children func(ctx context.Context, name string), value func(name string) string) tree.Tree[string, string] {
	return tree.Tree[string, string]{
		Key: articleKey,
		Children: func(ctx context.Context, missed []string) ([][]string, error) {
			lists := make([][]string, len(missed))
			for i, name := range missed {
				if children(ctx, name); len(name) == 1 {
					lists[i] = []string{name + "a", name + "b"}
				}
			}
			return lists, nil
		},
		Build: func(_ context.Context, name string, children []string) (string, error) {
			return strings.Join(append([]string{value(name)}, children...), " "), nil
		},
	}
}

func TestForKeyInChildrenOutdatesOneBranch(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var expanded []string
		spec := lettersTree(func(ctx context.Context, name string) {
			expanded = append(expanded, name)
			gencache.DependOn(gencache.ForKey(ctx, articleKey(name)), gencache.Scope(name))
		}, strings.ToUpper)
		_, err := spec.Resolve(r.ctx, r.cache, "x", "y")
		require.NoError(r, err)

		expanded = nil
		r.touch("yb")
		values, err := spec.Resolve(r.ctx, r.cache, "x", "y")
		require.NoError(r, err)
		assert.Equal(r, []string{"X XA XB", "Y YA YB"}, values)
		assert.Equal(r, []string{"y", "yb"}, expanded)
	})
}
