package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/tree"
)

// tappedRemote shows each call to a function first, whose error fails it.
type tappedRemote struct {
	gencache.Remote
	onGet func(ctx context.Context, keys []string) error
	onSet func(ctx context.Context, items []gencache.RemoteItem) error
}

func (r *tappedRemote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	if r.onGet != nil {
		if err := r.onGet(ctx, keys); err != nil {
			return nil, err
		}
	}
	return r.Remote.GetMulti(ctx, keys)
}

func (r *tappedRemote) SetMulti(ctx context.Context, items []gencache.RemoteItem) error {
	if r.onSet != nil {
		if err := r.onSet(ctx, items); err != nil {
			return err
		}
	}
	return r.Remote.SetMulti(ctx, items)
}

// install is a setup for fleet.start.
func (r *tappedRemote) install(p *peer) { r.Remote, p.options.Remote = p.remote, r }

func TestRemoteIsReadOnceAndWrittenOnceByEachFetch(t *testing.T) {
	paths := map[string]func(*peer){
		"Fetch":      func(p *peer) { require.Equal(p.t, "row 1", p.fetch(fleetRow(1), "row 1")) },
		"FetchMulti": func(p *peer) { p.fetchRows(idsUpTo(100)) },
		"FetchAsync": func(p *peer) {
			got := make(chan string)
			load := returning("row 1")
			p.cache.FetchAsync(p.t.Context(), fleetRow(1), load, func(v string, _ error) { got <- v })
			require.Equal(p.t, "row 1", <-got)
		},
	}
	setups := map[string]func(*peer){
		"with a log":  func(*peer) {},
		"without one": withoutLog,
		"LoadTimeout": func(p *peer) { p.options.LoadTimeout = time.Second },
	}
	for pathName, read := range paths {
		for setupName, setup := range setups {
			t.Run(pathName+"/"+setupName, func(t *testing.T) {
				inFleet(t, func(t *testing.T, f *fleet) {
					a, b := f.start(setup), f.start(setup)
					assert.Equal(t, cachetest.Counts{Reads: 1, Writes: 1}, a.cost(func() { read(a) }), "cold")
					assert.Zero(t, a.cost(func() { read(a) }), "in memory")
					assert.Equal(t, cachetest.Counts{Reads: 1}, b.cost(func() { read(b) }), "in the remote")
					assert.Zero(t, b.cost(func() { read(b) }), "copied to memory")
					assert.EqualValues(t, 1, a.stats().Loads)
					assert.Zero(t, b.stats().Loads)
					assert.Equal(t, a.stats().Misses, b.stats().RemoteHits)
					assert.Zero(t, a.log.Counts().Writes+b.log.Counts().Writes, "a read touches nothing")
				})
			})
		}
	}
}

func TestRemoteIsReadOnceByGetAndWrittenOnceBySet(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start()
		items := []gencache.Item[string]{{Key: fleetRow(1), Value: "one"}, {Key: gencache.NewKey("two"), Value: "two"}, {Key: fleetRow(3), Value: "three"}}
		assert.Equal(t, cachetest.Counts{Writes: 1}, a.cost(func() { require.NoError(t, a.cache.SetMulti(t.Context(), items)) }))
		letTouchesTravel()

		assert.Equal(t, cachetest.Counts{Reads: 1}, b.cost(func() { assert.Equal(t, "three", b.get(fleetRow(3))) }))
		keys := []gencache.Key{items[1].Key, fleetRow(9), fleetRow(3), fleetRow(1), items[1].Key}
		assert.Equal(t, cachetest.Counts{Reads: 1}, b.cost(func() {
			results := b.cache.GetMulti(t.Context(), keys)
			assert.Equal(t, []string{"two", "three", "one", "two"}, results.Values())
			assert.Equal(t, []int{1}, results.Missing())
		}))
		assert.Zero(t, b.cost(func() { assert.Len(t, b.cache.GetMulti(t.Context(), keys[2:]).Values(), 3) }))
	})
}

func TestRemoteIsAskedOnlyForWhatMemoryLacksAndTheLoaderForTheRest(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		var asked, written []int
		tap := &tappedRemote{
			onGet: func(_ context.Context, keys []string) error { asked = append(asked, len(keys)); return nil },
			onSet: func(_ context.Context, items []gencache.RemoteItem) error {
				written = append(written, len(items))
				return nil
			},
		}
		a, b := f.start(), f.start(tap.install)
		a.fetchRows([]int{4})
		b.fetchRows([]int{2})
		asked, written = nil, nil

		assert.Equal(t, []int{1, 3, 5}, b.fetchRows([]int{1, 2, 3, 4, 5, 1, 4}))
		assert.Equal(t, []int{4}, asked)
		assert.Equal(t, []int{3}, written)
	})
}

func TestRemoteIsLeftAloneWhenThereIsNothingToAsk(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p, ctx := f.start(), t.Context()
		outdated := p.under("tenant")
		p.touch("tenant")
		assert.Zero(t, p.cost(func() {
			p.fetchRows(nil)
			assert.Empty(t, p.cache.GetMulti(ctx, nil))
			assert.NoError(t, p.cache.SetMulti(ctx, nil))
			assert.NoError(t, p.cache.Delete(ctx))
			assert.Empty(t, p.get(gencache.Key{}))
			p.set(outdated, "late")
			p.fetch(outdated, "late")
			_, err := p.cache.Fetch(gencache.Bypass(ctx), fleetRow(1), returning("uncommitted"))
			assert.NoError(t, err)
		}))
	})
}

func TestRemoteCostsATreeOneReadAndOneWritePerLevel(t *testing.T) {
	// Node n has the children 2n and 2n+1, down to four levels.
	children := func(n int) []int {
		if n >= 8 {
			return nil
		}
		return []int{2 * n, 2*n + 1}
	}
	const want = "1(2(4(8()9())5(10()11()))3(6(12()13())7(14()15())))"
	var built int
	depend := func(ctx context.Context, n int) { built++; gencache.DependOn(ctx, gencache.ScopeOf("node", n)) }

	paths := map[string]func(*peer) func() string{
		"tree": func(p *peer) func() string {
			nodes := tree.Tree[int, string]{
				Key: fleetRow,
				Children: func(_ context.Context, missed []int) (lists [][]int, _ error) {
					for _, n := range missed {
						lists = append(lists, children(n))
					}
					return lists, nil
				},
				Build: func(ctx context.Context, n int, below []string) (string, error) {
					depend(ctx, n)
					return fmt.Sprintf("%d(%s)", n, strings.Join(below, "")), nil
				},
			}
			return func() string {
				values, err := nodes.Resolve(p.t.Context(), p.cache, 1)
				require.NoError(p.t, err)
				return values[0]
			}
		},
		"fragment": func(p *peer) func() string {
			renderer, err := fragment.New(p.store, "views", fragment.Options{Version: "1", Remote: p.remote})
			require.NoError(p.t, err)
			node := &fragment.Partial[int]{Name: "node", Key: fleetRow}
			node.Body = func(ctx context.Context, w io.Writer, n int) (err error) {
				depend(ctx, n)
				fmt.Fprintf(w, "%d(", n)
				for _, child := range children(n) {
					err = errors.Join(err, node.Render(ctx, w, child))
				}
				fmt.Fprint(w, ")")
				return err
			}
			return func() string {
				var out strings.Builder
				page := func(ctx context.Context, w io.Writer) error { return node.Render(ctx, w, 1) }
				require.NoError(p.t, renderer.Render(p.t.Context(), &out, page))
				return out.String()
			}
		},
	}
	for name, prepare := range paths {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				a, b := f.start(), f.start()
				render := map[*peer]func() string{a: prepare(a), b: prepare(b)}
				expect := func(p *peer, calls cachetest.Counts, builds int) {
					t.Helper()
					built = 0
					assert.Equal(t, calls, p.cost(func() { assert.Equal(t, want, render[p]()) }))
					assert.Equal(t, builds, built)
				}
				expect(a, cachetest.Counts{Reads: 4, Writes: 4}, 15)
				expect(a, cachetest.Counts{}, 0)
				expect(b, cachetest.Counts{Reads: 1}, 0)

				a.touch("node/13")
				letTouchesTravel()
				expect(b, cachetest.Counts{Reads: 4, Writes: 4}, 4) // the siblings come from the remote
				expect(a, cachetest.Counts{Reads: 1}, 0)
			})
		})
	}
}

func TestRemoteIsReadOnceForConcurrentFetchesOfOneKey(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		f.start().fetch(fleetRow(1), "shared")
		p := f.start()
		p.remote.SetDelay(time.Millisecond)
		assert.Equal(t, cachetest.Counts{Reads: 1}, p.cost(func() {
			for range 20 {
				go func() { assert.Equal(t, "shared", p.fetch(fleetRow(1), "loaded")) }()
			}
			time.Sleep(time.Second)
		}))
	})
}

func TestRemoteCallsAreSplitToSizesThatServersAccept(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		var reads, writes []int
		tap := &tappedRemote{
			onGet: func(_ context.Context, keys []string) error { reads = append(reads, len(keys)); return nil },
			onSet: func(_ context.Context, items []gencache.RemoteItem) error {
				writes = append(writes, len(items))
				return nil
			},
		}
		a, ids := f.start(tap.install), idsUpTo(5003)
		a.fetchRows(ids)
		assert.Equal(t, []int{8, 4995}, reads, "a sample of the values' sizes comes first")
		assert.Equal(t, []int{5000, 3}, writes)
		assert.Empty(t, f.start().fetchRows(ids))

		reads = nil
		require.NoError(t, a.cache.Clear(t.Context()))
		a.fetchRows(ids)
		assert.Equal(t, []int{5000, 3}, reads)

		writes = nil
		large := strings.Repeat("x", 3<<20)
		require.NoError(t, a.cache.SetMulti(t.Context(), []gencache.Item[string]{
			{Key: fleetRow(1), Value: large}, {Key: fleetRow(2), Value: large}, {Key: fleetRow(3), Value: large},
		}))
		assert.Equal(t, []int{2, 1}, writes, "8 MiB to a call")

		keys := make([]gencache.Key, len(ids))
		for i := range keys {
			keys[i] = fleetRow(i)
		}
		assert.Equal(t, cachetest.Counts{Deletes: 2}, a.cost(func() { require.NoError(t, a.cache.Delete(t.Context(), keys...)) }))
		assert.Empty(t, f.remote.Values())
	})
}

func TestRemoteKeysAreShortPrintableAndDistinct(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start()
		stem := strings.Repeat("ключ 鍵\n", 80)
		for _, last := range []string{"a", "b", "\x00", "\xff"} {
			a.fetch(gencache.NewKey(stem+last), last)
		}
		for _, last := range []string{"a", "b", "\x00", "\xff"} {
			assert.Equal(t, last, b.get(gencache.NewKey(stem+last)))
		}
		for key := range f.remote.Values() {
			assert.Regexp(t, `^[!-~]{1,64}$`, key)
		}
	})
}

func TestRemoteKeepsVersionsAndCachesApart(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start()
		post := gencache.RecordKey("post", 1)
		a.fetch(post.Version(2), "from the primary")
		b.fetch(post.Version(1), "from a lagging replica")

		c := f.start()
		assert.Equal(t, "from the primary", c.get(post.Version(2)))
		assert.Equal(t, "from a lagging replica", c.get(post.Version(1)))
		assert.Empty(t, c.get(post))
		_, found := peerCache(c, "other", c.options).Get(t.Context(), post.Version(2))
		assert.False(t, found)
	})
}

func TestRemoteTellsNilFromEmptyFromNotFound(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		fetchAll := func(load func(context.Context, []int, func(int, []byte)) error) gencache.Results[[]byte] {
			p := f.start()
			c := peerCache(p, "bytes", gencache.Options[[]byte]{Remote: p.remote, NotFoundTTL: time.Minute})
			results, err := gencache.FetchMulti(t.Context(), c, idsUpTo(3), fleetRow, load)
			require.NoError(t, err)
			return results
		}
		want := gencache.Results[[]byte]{{Value: nil, Found: true}, {Value: []byte{}, Found: true}, {}}
		assert.Equal(t, want, fetchAll(func(_ context.Context, _ []int, put func(int, []byte)) error {
			put(0, nil)
			put(1, []byte{})
			return nil
		}))
		assert.Equal(t, want, fetchAll(func(context.Context, []int, func(int, []byte)) error { return errors.New("loaded again") }))

		time.Sleep(time.Minute)
		fetchAll(func(_ context.Context, missing []int, _ func(int, []byte)) error {
			assert.Equal(t, []int{2}, missing)
			return nil
		})
	})
}

func TestRemoteGetsNoValueThatMustNotBeStored(t *testing.T) {
	loaders := map[string]func(context.Context, *peer) error{
		"DontStore":           func(ctx context.Context, _ *peer) error { gencache.DontStore(ctx); return nil },
		"past its deadline":   func(ctx context.Context, _ *peer) error { gencache.ExpireAt(ctx, time.Now()); return nil },
		"failed":              func(context.Context, *peer) error { return errOutage },
		"not found":           func(context.Context, *peer) error { return gencache.ErrNotFound },
		"deleted during load": func(ctx context.Context, p *peer) error { return p.cache.Delete(ctx, fleetRow(1)) },
		"touched during load": func(ctx context.Context, p *peer) error {
			gencache.DependOn(ctx, "tenant")
			return p.store.Touch(ctx, "tenant")
		},
	}
	for name, load := range loaders {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				p := f.start()
				_, _ = p.cache.Fetch(t.Context(), fleetRow(1), func(ctx context.Context) (string, error) { return "value", load(ctx, p) })
				assert.EqualValues(t, 1, p.stats().Loads)
				assert.Empty(t, f.remote.Values())
			})
		})
	}
}

func TestRemoteTTLsAreJitteredDownward(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		name    string
		options gencache.Options[string]
		want    time.Duration
	}{
		{"none", gencache.Options[string]{}, day},
		{"300 ms", gencache.Options[string]{TTL: 300 * time.Millisecond}, 300 * time.Millisecond},
		{"a year", gencache.Options[string]{TTL: 365 * day}, 365 * day},
		{"with the stale period", gencache.Options[string]{TTL: time.Minute, StaleIfError: time.Hour}, time.Hour + time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				var ttls []time.Duration
				tap := &tappedRemote{onSet: func(_ context.Context, items []gencache.RemoteItem) error {
					for _, item := range items {
						ttls = append(ttls, item.TTL)
					}
					return nil
				}}
				f.start(func(p *peer) { p.options = c.options }, tap.install).fetchRows(idsUpTo(200))
				require.Len(t, ttls, 200)
				assert.LessOrEqual(t, slices.Max(ttls), c.want)
				assert.GreaterOrEqual(t, slices.Min(ttls), c.want-c.want/20)
				assert.Greater(t, slices.Max(ttls)-slices.Min(ttls), c.want/40)
			})
		})
	}
}

func TestRemoteTTLIsPositiveAtTheExtremes(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		var ttls []time.Duration
		tap := &tappedRemote{onSet: func(_ context.Context, items []gencache.RemoteItem) error {
			ttls = append(ttls, items[0].TTL)
			return nil
		}}
		p := f.start(tap.install)
		p.log.SetDelay(time.Millisecond) // so that the shortest have run out by the time they are written
		for i, ttl := range []time.Duration{1, 2, time.Millisecond + 1, 1<<63 - 1} {
			require.NoError(t, p.cache.SetMulti(t.Context(), []gencache.Item[string]{{Key: gencache.NewKey(i), Value: "v", TTL: ttl}}))
		}
		require.Len(t, ttls, 4)
		assert.Positive(t, slices.Min(ttls))
		assert.Equal(t, "v", f.start().get(gencache.NewKey(3)))
	})
}

func TestRemoteCopyKeepsItsDeadline(t *testing.T) {
	hourly := func(p *peer) { p.options.TTL = time.Hour }
	writers := map[string]func(*peer){
		"TTL": func(p *peer) { p.fetch(fleetRow(1), "v") },
		"Item.TTL": func(p *peer) {
			require.NoError(p.t, p.cache.SetMulti(p.t.Context(), []gencache.Item[string]{{Key: fleetRow(1), Value: "v", TTL: time.Hour}}))
		},
		"ExpireAt": func(p *peer) {
			_, err := p.cache.Fetch(p.t.Context(), fleetRow(1), expiringAt(time.Now().Add(time.Hour), "v"))
			require.NoError(p.t, err)
		},
	}
	for name, write := range writers {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				write(f.start(withoutLog, func(p *peer) { p.options.TTL = map[string]time.Duration{"TTL": time.Hour}[name] }))
				time.Sleep(40 * time.Minute)
				b := f.start(withoutLog, hourly)
				outer := fleetRow(2)
				_, err := b.cache.Fetch(t.Context(), outer, func(ctx context.Context) (string, error) {
					v, _ := b.cache.Get(ctx, fleetRow(1))
					return "around " + v, nil
				})
				require.NoError(t, err)

				time.Sleep(20*time.Minute - 1)
				assert.Equal(t, "v", b.get(fleetRow(1)))
				assert.Equal(t, "around v", b.get(outer))
				time.Sleep(time.Nanosecond)
				assert.Empty(t, b.get(fleetRow(1)))
				assert.Empty(t, b.get(outer))
			})
		})
	}
}

func TestRemoteValueIsRefusedAfterItsDeadlineThoughTheServerKeptIt(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		roundsUp := &tappedRemote{onSet: func(_ context.Context, items []gencache.RemoteItem) error {
			items[0].TTL = time.Second
			return nil
		}}
		f.start(roundsUp.install, func(p *peer) { p.options.TTL = 300 * time.Millisecond }).fetch(fleetRow(1), "old")
		time.Sleep(300 * time.Millisecond)
		require.Len(t, f.remote.Values(), 1)
		assert.Equal(t, "new", f.start().fetch(fleetRow(1), "new"))
	})
}

func TestRemoteServesStaleValuesWithinTheirGrace(t *testing.T) {
	lenient := func(p *peer) { p.options.TTL, p.options.StaleIfError = time.Second, time.Minute }

	t.Run("StaleFor", func(t *testing.T) {
		inFleet(t, func(t *testing.T, f *fleet) {
			setup := func(p *peer) {
				p.options.TTL, p.options.StaleFor, p.options.LoadTimeout = time.Second, time.Minute, time.Second
			}
			a, b := f.start(setup), f.start(setup)
			a.fetch(fleetRow(1), "old")
			time.Sleep(2 * time.Second)
			assert.Equal(t, "old", b.fetch(fleetRow(1), "new"))
			synctest.Wait()
			assert.Equal(t, "new", b.get(fleetRow(1)))

			assert.Equal(t, "old", a.fetch(fleetRow(1), "loaded twice"))
			synctest.Wait()
			assert.Equal(t, "new", a.get(fleetRow(1)), "a refresh takes another process's result")
		})
	})
	t.Run("StaleIfError", func(t *testing.T) {
		inFleet(t, func(t *testing.T, f *fleet) {
			f.start(lenient).fetch(fleetRow(1), "old")
			time.Sleep(2 * time.Second)
			b := f.start(lenient)
			assert.Empty(t, b.get(fleetRow(1)))
			v, err := b.cache.Fetch(t.Context(), fleetRow(1), failingWith(errOutage))
			assert.NoError(t, err)
			assert.Equal(t, "old", v)
		})
	})
	t.Run("never after a touch", func(t *testing.T) {
		inFleet(t, func(t *testing.T, f *fleet) {
			a, b := f.start(lenient), f.start(lenient)
			a.fetch(a.under("tenant"), "old")
			a.touch("tenant")
			time.Sleep(2 * time.Second)
			_, err := b.cache.Fetch(t.Context(), b.under("tenant"), failingWith(errOutage))
			assert.ErrorIs(t, err, errOutage)
		})
	})
	t.Run("never after the record is gone", func(t *testing.T) {
		inFleet(t, func(t *testing.T, f *fleet) {
			a := f.start(lenient)
			a.fetch(fleetRow(1), "old")
			time.Sleep(2 * time.Second)
			_, err := a.cache.Fetch(t.Context(), fleetRow(1), failingWith(gencache.ErrNotFound))
			require.ErrorIs(t, err, gencache.ErrNotFound)
			_, err = f.start(lenient).cache.Fetch(t.Context(), fleetRow(1), failingWith(errOutage))
			assert.ErrorIs(t, err, errOutage)
		})
	})
}

// lateRemote reads at once and answers a while later.
type lateRemote struct{ gencache.Remote }

func (r lateRemote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	defer time.Sleep(10 * time.Millisecond)
	return r.Remote.GetMulti(ctx, keys)
}

func TestRemoteAnswerOnItsWayLosesToAWrite(t *testing.T) {
	plain := gencache.NewKey("plain")
	for _, c := range []struct {
		name  string
		key   gencache.Key
		write func(*peer)
		want  string
	}{
		{"Set", plain, func(p *peer) { p.set(plain, "new") }, "new"},
		{"Set of a version", fleetRow(1), func(p *peer) { p.set(fleetRow(1), "new") }, "new"},
		{"Delete", plain, func(p *peer) { require.NoError(p.t, p.cache.Delete(p.t.Context(), plain)) }, ""},
	} {
		for name, setup := range map[string]func(*peer){"with a log": func(*peer) {}, "without one": withoutLog} {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				inFleet(t, func(t *testing.T, f *fleet) {
					f.start(setup).fetch(c.key, "old")
					p := f.start(setup, func(p *peer) { p.options.Remote = lateRemote{p.remote} })
					go p.get(c.key)
					synctest.Wait()
					c.write(p)
					time.Sleep(time.Second)
					assert.Equal(t, c.want, p.get(c.key))
				})
			})
		}
	}
}

func TestARemoteValueLivesNoLongerThanItsReadersTTL(t *testing.T) {
	for name, writersTTL := range map[string]time.Duration{"none": 0, "longer": 10 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				f.start(func(p *peer) { p.options.TTL = writersTTL }).fetch(keyP, "old")
				reader := f.start(func(p *peer) { p.options.TTL = time.Minute })
				reader.fetch(keyP, "new")
				time.Sleep(time.Minute)
				assert.Equal(t, "new", reader.fetch(keyP, "new"))
			})
		})
	}
}

func TestAnOversizedSetDuringARemoteReadIsNotUndoneByIt(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		f.start().fetch(fleetRow(1), "old")
		p := f.start(func(p *peer) { p.config.MaxBytes, p.options.Remote = 1<<20, lateRemote{p.remote} })
		go p.get(fleetRow(1))
		time.Sleep(time.Millisecond)
		require.ErrorIs(t, p.cache.Set(t.Context(), fleetRow(1), strings.Repeat("x", 1<<20)), gencache.ErrTooLarge)
		time.Sleep(time.Second)
		assert.Empty(t, p.get(fleetRow(1)))
	})
}
