package test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// writesOfAPart are the ways in which the value of keyP, which has no version, changes to "new".
var writesOfAPart = map[string]func(context.Context, *gencache.Cache[string]) error{
	"Delete": func(ctx context.Context, c *gencache.Cache[string]) error { return c.Delete(ctx, keyP) },
	"Set":    func(ctx context.Context, c *gencache.Cache[string]) error { return c.Set(ctx, keyP, "new") },
	"Clear":  func(ctx context.Context, c *gencache.Cache[string]) error { return c.Clear(ctx) },
}

func TestAWriteOfAPartWithoutAVersionOutdatesWhatWasBuiltFromIt(t *testing.T) {
	reads := map[string]func(context.Context, *rig, string) (string, error){
		"Fetch": func(ctx context.Context, r *rig, v string) (string, error) {
			return r.cache.Fetch(ctx, keyP, returning(v))
		},
		"Get": func(ctx context.Context, r *rig, v string) (string, error) {
			cached, _ := r.cache.Get(ctx, keyP)
			return cmp.Or(cached, v), nil
		},
		"a Batcher": func(ctx context.Context, r *rig, v string) (string, error) {
			return r.batcher(func(_ context.Context, missing []article, put func(article, string)) error {
				put(missing[0], v)
				return nil
			}, gencache.BatchOptions{}, func(article) gencache.Key { return keyP }).Fetch(ctx, article{})
		},
	}
	for how, write := range writesOfAPart {
		for by, read := range reads {
			for _, state := range []string{"hit", "miss"} {
				t.Run(how+" after a "+state+" of "+by, func(t *testing.T) {
					onBothRigs(t, textOptions{}, func(r *rig) {
						if state == "hit" {
							r.set(keyP, "old")
						}
						cards, pages := addCache(r, "cards", textOptions{}), addCache(r, "pages", textOptions{})
						page := func(current string) string {
							v, err := pages.Fetch(r.ctx, keyR, func(ctx context.Context) (string, error) {
								return cards.Fetch(ctx, keyQ.Version(1), func(ctx context.Context) (string, error) { return read(ctx, r, current) })
							})
							require.NoError(r, err)
							return v
						}
						page("old")
						r.set(keyQ, "another key")
						require.Equal(r, "old", page("unseen"))
						require.EqualValues(r, 1, r.store.Stats().Caches["pages"].Loads)

						require.NoError(r, write(r.ctx, r.cache))
						assert.Equal(r, "new", page("new"))
					})
				})
			}
		}
	}
}

func TestAWriteOfAPartOutdatesTheWholeInEveryProcess(t *testing.T) {
	for how, write := range writesOfAPart {
		t.Run(how, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				page := func(p *peer, pages *gencache.Cache[string], current string) string {
					v, err := pages.Fetch(t.Context(), fleetRow(1), func(ctx context.Context) (string, error) {
						return p.cache.Fetch(ctx, keyP, returning(current))
					})
					require.NoError(t, err)
					return v
				}
				builder, reader := f.start(withoutRemote), f.start(withoutRemote)
				readersPages := peerCache(reader, "pages", textOptions{Remote: reader.remote})
				page(builder, peerCache(builder, "pages", textOptions{Remote: builder.remote}), "old")
				require.Equal(t, "old", page(reader, readersPages, "unseen"))

				require.NoError(t, write(t.Context(), f.start(withoutRemote).cache))
				letTouchesTravel()
				assert.Equal(t, "new", page(reader, readersPages, "new"))
			})
		})
	}
}

func TestASetDuringTheFirstReadOfAPartOutdatesTheWhole(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.set(keyP, "old")
		whole := r.begin(r.ctx, keyQ, thenPausing(time.Second, r.enclosing(keyP, panickingLoader)))
		r.set(keyP, "new")
		whole.want("[old]")
		r.wantFetch(keyQ, r.enclosing(keyP, panickingLoader), "[new]")
	})
}

func TestDeletingANodeWithoutAVersionRebuildsItsAncestorsOnly(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		var built []string
		spec := lettersTree(func(context.Context, string) {}, func(name string) string {
			built = append(built, name)
			return name
		})
		spec.Key = func(name string) gencache.Key { return gencache.NewKey(name) }
		_, err := spec.Resolve(r.ctx, r.cache, "x", "y")
		require.NoError(r, err)
		require.NoError(r, r.cache.Delete(r.ctx, gencache.NewKey("yb")))
		built = nil
		_, err = spec.Resolve(r.ctx, r.cache, "x", "y")
		require.NoError(r, err)
		assert.Equal(r, []string{"yb", "y"}, built)
	})
}

func TestAValueIsRememberedAsAbsentNoLongerThanThePartThatItLacked(t *testing.T) {
	for _, partTTL := range []time.Duration{0, time.Minute} {
		onBothRigs(t, textOptions{NotFoundTTL: partTTL}, func(r *rig) {
			cards := addCache(r, "cards", textOptions{NotFoundTTL: time.Hour})
			pages := addCache(r, "pages", textOptions{NotFoundTTL: time.Hour})
			page := func(part textLoader) (string, error) {
				return pages.Fetch(r.ctx, keyP, func(ctx context.Context) (string, error) {
					return cards.Fetch(ctx, keyP, func(ctx context.Context) (string, error) {
						v, err := r.cache.Fetch(ctx, keyP, part)
						if err != nil {
							return "", fmt.Errorf("the part: %w", err)
						}
						return v, nil
					})
				})
			}
			_, err := page(failingWith(gencache.ErrNotFound))
			require.ErrorIs(r, err, gencache.ErrNotFound)
			passTime(partTTL)
			v, err := page(returning("created"))
			require.NoError(r, err)
			assert.Equal(r, "created", v)
		})
	}
}

func TestAValueThatDoesWithoutAMissingPartIsStored(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		r.wantFetch(keyQ, func(ctx context.Context) (string, error) {
			_, _ = r.cache.Fetch(ctx, keyP, failingWith(gencache.ErrNotFound))
			return "no avatar", nil
		}, "no avatar")
		r.wantHit(keyQ, "no avatar")
	})
}
