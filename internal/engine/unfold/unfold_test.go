package unfold_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/engine/unfold"
)

var errBroken = errors.New("broken")

func TestASiteCostsOneReadAndOneWritePerLevel(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s, remote := newBlog(20, 9), cachetest.NewRemote()
		otherRemote := remote.Link()
		p, other := f.start(t, s, setup{remote: remote}), f.start(t, s, setup{remote: otherRemote})

		assert.Equal(t, s.plain(nil, "site"), p.mustShow(t, "site"))
		assert.Equal(t, cachetest.Counts{Reads: 3, Writes: 3}, remote.Counts(), "cold")
		expanded, built := s.work()
		require.Len(t, expanded, 3)
		assert.Equal(t, s.children["site"], expanded[1], "a level keeps its order")
		assert.Len(t, built, 201)

		assert.Equal(t, s.plain(nil, "site"), p.mustShow(t, "site"))
		assert.Equal(t, cachetest.Counts{Reads: 3, Writes: 3}, remote.Counts(), "warm")
		assert.EqualValues(t, 1, p.store.Stats().Caches["nodes"].Hits, "nothing under a hit is read")

		assert.Equal(t, s.plain(nil, "site"), other.mustShow(t, "site"))
		assert.Equal(t, cachetest.Counts{Reads: 1}, otherRemote.Counts(), "from another process")
		expanded, built = s.work()
		assert.Empty(t, expanded)
		assert.Empty(t, built)

		s.edit("p7c3")
		assert.Equal(t, s.plain(nil, "site"), other.mustShow(t, "site"))
		assert.Equal(t, cachetest.Counts{Reads: 4, Writes: 3}, otherRemote.Counts(), "after an edit")
		expanded, built = s.work()
		assert.Equal(t, [][]string{{"site"}, {"p7"}, {"p7c3"}}, expanded)
		assert.ElementsMatch(t, []string{"site", "p7", "p7c3"}, built)
	})
}

func TestAnUnevenTreeCostsNoMoreThanItsDepth(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s, remote := newSite("a: b c d", "c: e f", "d: g", "f: h i", "x: y"), cachetest.NewRemote()
		p := f.start(t, s, setup{remote: remote})
		assert.Equal(t, s.plain(nil, "x", "a", "z"), p.mustShow(t, "x", "a", "z"))
		assert.Equal(t, cachetest.Counts{Reads: 4, Writes: 4}, remote.Counts())
	})
}

func TestNoRootsCostNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s, remote := newSite(), cachetest.NewRemote()
		assert.Empty(t, f.start(t, s, setup{remote: remote}).mustShow(t))
		assert.Zero(t, remote.Counts())
		assert.Empty(t, s.expanded)
	})
}

func TestARepeatedNodeIsBuiltOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: x b x c", "b: c x", "c: x")
		p := f.start(t, s, setup{})
		for _, ctx := range []context.Context{gencache.Bypass(t.Context()), t.Context()} {
			out, err := p.show(ctx, "a", "x", "a")
			require.NoError(t, err)
			assert.Equal(t, s.plain(nil, "a", "x", "a"), out)
			assert.ElementsMatch(t, []string{"a", "b", "c", "x"}, s.rebuilt())
		}
	})
}

func TestAFailingRemoteCostsOnlyMisses(t *testing.T) {
	faults := map[string]func(*cachetest.Remote){
		"down":   func(r *cachetest.Remote) { r.SetError(errBroken) },
		"silent": func(r *cachetest.Remote) { r.SetSilent(true) },
		"cut":    func(r *cachetest.Remote) { r.Corrupt(func(_ string, v []byte) []byte { return v[:len(v)-1] }) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, f front) {
				s, remote := newBlog(2, 2), cachetest.NewRemote()
				f.start(t, s, setup{remote: remote}).mustShow(t, "site")
				s.work()
				fault(remote)
				assert.Equal(t, s.plain(nil, "site"), f.start(t, s, setup{remote: remote}).mustShow(t, "site"))
				assert.Len(t, s.rebuilt(), 7)
			})
		})
	}
}

func TestATouchRebuildsItsNodeAndTheAncestorsOnly(t *testing.T) {
	ways := map[string]func(s *site){
		"DependOn": func(s *site) {
			s.onBuild = func(ctx context.Context, _ *process, name string) (string, error) {
				gencache.DependOn(ctx, gencache.Scope(name))
				return "", nil
			}
		},
		"a generation in the key": func(s *site) {
			s.key = func(p *process, name string) gencache.Key { return p.store.Generation(gencache.Scope(name)) }
		},
		"a nested fetch": func(s *site) {
			s.onBuild = func(ctx context.Context, p *process, name string) (string, error) {
				return p.notes.Fetch(ctx, p.store.Generation(gencache.Scope(name)), func(context.Context) (string, error) { return "", nil })
			}
		},
	}
	for name, depend := range ways {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, f front) {
				s, remote, log := newBlog(3, 3), cachetest.NewRemote(), cachetest.NewLog()
				depend(s)
				o := setup{Config: gencache.Config{Log: log}, remote: remote}
				processes := []*process{f.start(t, s, o), f.start(t, s, o)}
				processes[0].mustShow(t, "site")
				s.work()
				// Later rounds show that a node inherits the scopes of children that hit, here or on the remote.
				for i, comment := range []string{"p1c1", "p1c2", "p2c0", "p1c1"} {
					p := processes[i%2]
					require.NoError(t, processes[0].store.Touch(t.Context(), gencache.Scope(comment)))
					require.NoError(t, p.store.Sync(t.Context()))
					assert.Equal(t, s.plain(nil, "site"), p.mustShow(t, "site"))
					assert.ElementsMatch(t, []string{"site", comment[:2], comment}, s.rebuilt())
				}
			})
		})
	}
}

func TestWhatALevelDependsOnAppliesToEachNodeOfThatCall(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(3, 1)
		p := f.start(t, s, setup{})
		p.mustShow(t, "p0")
		s.onChildren = func(ctx context.Context, _ *process, missed []string) error {
			if slices.Contains(missed, "p1") {
				gencache.DependOn(ctx, "posts")
			}
			return nil
		}
		p.mustShow(t, "site")
		s.work()

		require.NoError(t, p.store.Touch(t.Context(), "posts"))
		p.mustShow(t, "site")
		assert.ElementsMatch(t, []string{"site", "p1", "p2"}, s.rebuilt())
	})
}

func TestATouchDuringTheWalkIsNotLost(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(2, 1)
		p := f.start(t, s, setup{})
		// The top level reads data, which changes before the comment says that it depends on it.
		s.onChildren = func(ctx context.Context, p *process, _ []string) error {
			s.onChildren = nil
			return p.store.Touch(ctx, "author")
		}
		s.onBuild = at("p0c0", func(ctx context.Context, _ *process) error { gencache.DependOn(ctx, "author"); return nil })
		p.mustShow(t, "site")
		s.work()

		p.mustShow(t, "site")
		assert.ElementsMatch(t, []string{"site", "p0", "p0c0"}, s.rebuilt())
	})
}

func TestADeadlinePassesToTheAncestors(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(2, 2)
		s.onBuild = at("p0c1", func(ctx context.Context, _ *process) error {
			gencache.ExpireAt(ctx, time.Now().Add(time.Minute))
			return nil
		})
		p := f.start(t, s, setup{})
		p.mustShow(t, "site")
		s.work()

		time.Sleep(time.Minute - time.Nanosecond)
		p.mustShow(t, "site")
		assert.Empty(t, s.rebuilt())
		time.Sleep(time.Nanosecond)
		p.mustShow(t, "site")
		assert.ElementsMatch(t, []string{"site", "p0", "p0c1"}, s.rebuilt())
	})
}

func TestAParentExpiresWithItsOldestChild(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: old new")
		p := f.start(t, s, setup{ttl: time.Hour})
		p.mustShow(t, "old")
		time.Sleep(40 * time.Minute)
		p.mustShow(t, "a")
		s.work()

		time.Sleep(20 * time.Minute)
		p.mustShow(t, "a")
		assert.ElementsMatch(t, []string{"a", "old"}, s.rebuilt())
	})
}

func TestDontStoreKeepsOutItsNodeAndTheAncestorsOnly(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s, remote := newBlog(2, 2), cachetest.NewRemote()
		s.onBuild = at("p1c0", func(ctx context.Context, _ *process) error { gencache.DontStore(ctx); return nil })
		p := f.start(t, s, setup{remote: remote})
		p.mustShow(t, "site")
		s.work()

		assert.Equal(t, s.plain(nil, "site"), p.mustShow(t, "site"))
		assert.ElementsMatch(t, []string{"site", "p1", "p1c0"}, s.rebuilt())
		assert.Len(t, remote.Values(), 4)
	})
}

func TestAnEnclosingLoadInheritsTheScopesOfTheWholeTree(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(2, 2)
		s.onBuild = at("p1c1", func(ctx context.Context, _ *process) error { gencache.DependOn(ctx, "author"); return nil })
		p := f.start(t, s, setup{})
		for _, state := range []string{"cold", "warm"} {
			k := gencache.NewKey(state)
			_, err := p.notes.Fetch(t.Context(), k, func(ctx context.Context) (string, error) { return p.show(ctx, "site") })
			require.NoError(t, err)
			_, hit := p.notes.Get(t.Context(), k)
			assert.True(t, hit, state)

			require.NoError(t, p.store.Touch(t.Context(), "author"))
			_, hit = p.notes.Get(t.Context(), k)
			assert.False(t, hit, state)
			p.mustShow(t, "site")
		}
	})
}

func TestAnEnclosingLoadThatSurvivesAnErrorStillDependsOnItsCause(t *testing.T) {
	fail := func(ctx context.Context, _ *process) error {
		gencache.DependOn(ctx, "author")
		return errBroken
	}
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(1, 1)
		s.onBuild = at("p0c0", fail)
		p, k := f.start(t, s, setup{}), gencache.NewKey("page")
		_, err := p.notes.Fetch(t.Context(), k, func(ctx context.Context) (string, error) {
			_, err := p.show(ctx, "site")
			return fmt.Sprint("sorry: ", err), nil
		})
		require.NoError(t, err)
		require.NoError(t, p.store.Touch(t.Context(), "author"))
		_, hit := p.notes.Get(t.Context(), k)
		assert.False(t, hit)
	})
}

func TestACycleIsAnErrorThatNamesOneOfItsNodes(t *testing.T) {
	for _, lines := range [][]string{
		{"top: loop", "loop: loop"},
		{"top: leaf loop1", "loop1: leaf loop2", "loop2: loop3", "loop3: leaf loop1"},
		{"top: loop1 loop2", "loop1: loop2", "loop2: loop1"},
	} {
		onBoth(t, func(t *testing.T, f front) {
			s := newSite(lines...)
			p := f.start(t, s, setup{})
			out, err := p.show(t.Context(), "top")
			require.ErrorContains(t, err, "cycle")
			assert.ErrorContains(t, err, "loop")
			assert.Empty(t, out)

			s.children = newSite("top: loop loop1 loop2").children
			assert.Equal(t, s.plain(nil, "top"), p.mustShow(t, "top"))
		})
	}
}

func TestACycleThroughNestedCallsIsAnError(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: b")
		s.onBuild = func(ctx context.Context, p *process, name string) (string, error) {
			if name == "b" {
				return p.show(ctx, "a")
			}
			return "", nil
		}
		_, err := f.start(t, s, setup{}).show(t.Context(), "a")
		assert.ErrorContains(t, err, "cycle")
	})
}

func TestANestedCallMayAskForANodeThatIsNotBuiltYet(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: b c", "c: d")
		s.onBuild = func(ctx context.Context, p *process, name string) (string, error) {
			if name == "b" {
				return p.show(ctx, "c")
			}
			return "", nil
		}
		assert.Equal(t, "a@0(b@0c@0(d@0())()c@0(d@0()))", f.start(t, s, setup{}).mustShow(t, "a"))
	})
}

func TestDepthPastTheLimitIsAnError(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite()
		for i := range unfold.MaxDepth {
			s.children[fmt.Sprint(i)] = []string{fmt.Sprint(i + 1)}
		}
		p := f.start(t, s, setup{})
		_, err := p.show(t.Context(), "0")
		require.ErrorContains(t, err, "depth over 1000")
		assert.Equal(t, s.plain(nil, "1"), p.mustShow(t, "1"))
	})
}

func TestAnInvalidKeyIsAnError(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(2, 2)
		s.key = func(p *process, name string) gencache.Key {
			if name == "p1c0" {
				return p.recordKey(name).At(time.Time{})
			}
			return p.recordKey(name)
		}
		_, err := f.start(t, s, setup{}).show(t.Context(), "site")
		assert.ErrorIs(t, err, gencache.ErrInvalidKey)
	})
}

// failures are the places where a user's code can fail.
var failures = map[string]func(s *site, fail func() error){
	"listing a level": func(s *site, fail func() error) {
		s.onChildren = func(_ context.Context, _ *process, missed []string) error {
			if slices.Contains(missed, "p1c0") {
				return fail()
			}
			return nil
		}
	},
	"building a leaf": func(s *site, fail func() error) {
		s.onBuild = at("p1c0", func(context.Context, *process) error { return fail() })
	},
	"building a parent": func(s *site, fail func() error) {
		s.onBuild = at("p1", func(context.Context, *process) error { return fail() })
	},
}

func TestAFailureReachesTheCallerAndIsCountedButNotCached(t *testing.T) {
	for name, plant := range failures {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, f front) {
				s := newBlog(2, 2)
				p := f.start(t, s, setup{})

				plant(s, func() error { return errBroken })
				out, err := p.show(t.Context(), "site")
				require.ErrorIs(t, err, errBroken)
				assert.Empty(t, out)
				assert.EqualValues(t, 1, p.store.Stats().Caches["nodes"].LoadErrors)

				plant(s, func() error { panic(errBroken) })
				assert.PanicsWithValue(t, errBroken, func() { _, _ = p.show(t.Context(), "site") })
				assert.EqualValues(t, 2, p.store.Stats().Caches["nodes"].LoadErrors)

				plant(s, func() error { return nil })
				assert.Equal(t, s.plain(nil, "site"), p.mustShow(t, "site"))
			})
		})
	}
}

func TestCancellingStopsTheWalkAtTheNextNode(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newSite("a: b c d")
		ctx, cancel := context.WithCancel(t.Context())
		s.onBuild = at("b", func(ctx context.Context, _ *process) error {
			cancel()
			assert.ErrorIs(t, ctx.Err(), context.Canceled)
			return nil
		})
		p := f.start(t, s, setup{})
		out, err := p.show(ctx, "a")
		require.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, out)
		assert.NotContains(t, s.rebuilt(), "c")

		s.onBuild = nil
		assert.Equal(t, s.plain(nil, "a"), p.mustShow(t, "a"))
	})
}

func TestAClosedStoreIsAnError(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(2, 2)
		s.onBuild = at("p0c0", func(_ context.Context, p *process) error { return p.store.Close() })
		p := f.start(t, s, setup{})
		for _, when := range []string{"during the walk", "before it"} {
			_, err := p.show(t.Context(), "site")
			assert.ErrorIs(t, err, gencache.ErrClosed, when)
		}
	})
}

func TestATreeTooLargeToStoreIsStillReturned(t *testing.T) {
	onBoth(t, func(t *testing.T, f front) {
		s := newBlog(4, 4)
		padding := func(string) string { return string(make([]byte, 10<<10)) }
		s.onBuild = func(_ context.Context, _ *process, name string) (string, error) { return padding(name), nil }
		p := f.start(t, s, setup{Config: gencache.Config{MaxBytes: 1 << 20}})
		p.mustShow(t, "site")
		s.work()

		assert.True(t, s.plain(padding, "site") == p.mustShow(t, "site"))
		assert.Equal(t, []string{"site"}, s.rebuilt())
	})
}
