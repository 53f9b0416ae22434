package test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// borrowed returns text as a string over a buffer, as some web frameworks do, and a function that reuses the buffer.
func borrowed(text string) (s string, reuse func()) {
	buffer := []byte(text)
	return unsafe.String(&buffer[0], len(buffer)), func() { copy(buffer, strings.Repeat("?", len(buffer))) }
}

func TestReusingABufferChangesNothingThatIsStored(t *testing.T) {
	for name, o := range map[string]textOptions{"measured": {}, "with Size": {Size: func(s string) int64 { return int64(len(s)) }}} {
		t.Run(name, func(t *testing.T) {
			onBothRigs(t, o, func(r *rig) {
				keysOf := func(s string) []gencache.Key {
					return []gencache.Key{
						gencache.RecordKey(s, 1), gencache.RecordKey("page", s), gencache.NewKey(s, s, s), keyP.Version(s),
						r.under(gencache.Scope(s), "p"), gencache.ScopedKey(r.store.Generation(gencache.Scope(s)), rowKey(1)),
					}
				}
				set, reuseSet := borrowed("by Set")
				for _, k := range keysOf(set) {
					r.set(k, set)
				}
				reuseSet()
				for _, k := range keysOf("by Set") {
					r.wantHit(k, "by Set")
				}

				loaded, reuseLoaded := borrowed("by a loader")
				r.wantFetch(gencache.RecordKey("page", loaded), dependingOn(gencache.Scope(loaded), loaded), "by a loader")
				reuseLoaded()
				r.wantHit(gencache.RecordKey("page", "by a loader"), "by a loader")
				r.touch("by a loader")
				r.wantMiss(gencache.RecordKey("page", "by a loader"))
			})
		})
	}
}

func TestReusingABufferDoesNotChangeAValueThatIsCloned(t *testing.T) {
	onRig(t, textOptions{}, func(r *rig) {
		type user struct{ Name string }
		users := addCache(r, "users", gencache.Options[*user]{Clone: func(u *user) *user { c := *u; return &c }})
		name, reuse := borrowed("ada")
		require.NoError(r, users.Set(r.ctx, keyP, &user{name}))
		reuse()
		got, _ := users.Get(r.ctx, keyP)
		assert.Equal(r, &user{"ada"}, got)
	})
}

func TestReusingABufferDoesNotChangeALoadThatOutlivesItsCaller(t *testing.T) {
	type request struct {
		Slug string
		Path []byte
	}
	keyOf := func(q request) gencache.Key { return gencache.RecordKey(string(q.Path), q.Slug) }
	slowly := taking(time.Minute, returning("page"))
	bulk := func(ctx context.Context, missing []request, put func(request, string)) error {
		v, err := slowly(ctx)
		for _, q := range missing {
			put(q, v)
		}
		return err
	}
	for name, begin := range map[string]func(*rig, request){
		"Fetch":      func(r *rig, q request) { _, _ = r.cache.Fetch(r.deadlineIn(time.Second), keyOf(q), slowly) },
		"FetchAsync": func(r *rig, q request) { r.cache.FetchAsync(r.ctx, keyOf(q), slowly, nil) },
		"FetchMulti": func(r *rig, q request) {
			_, _ = gencache.FetchMulti(r.deadlineIn(time.Second), r.cache, []request{q}, keyOf, bulk)
		},
		"a refresh": func(r *rig, q request) {
			r.set(keyOf(q), "stale")
			time.Sleep(time.Hour + time.Second)
			_, _ = gencache.FetchMulti(r.ctx, r.cache, []request{q}, keyOf, bulk)
		},
		"a Batcher": func(r *rig, q request) {
			b, err := gencache.NewBatcher(r.cache, keyOf, bulk, gencache.BatchOptions{Wait: time.Minute})
			require.NoError(r, err)
			go func() { _, _ = b.Fetch(r.ctx, request{Slug: "keeps the batch going"}) }()
			_, _ = b.Fetch(r.deadlineIn(time.Second), q)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, textOptions{TTL: time.Hour, StaleFor: time.Hour, LoadTimeout: time.Hour}, func(r *rig) {
				slug, reuse := borrowed("about")
				q := request{slug, []byte("/en")}
				begin(r, q)
				reuse()
				clear(q.Path)
				time.Sleep(5 * time.Minute)
				r.wantHit(gencache.RecordKey("/en", "about"), "page")
			})
		})
	}
}

func TestReusingABufferDoesNotChangeWhatOtherProcessesHear(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		writer, reader := f.start(), f.start()
		reader.set(reader.under("tenant-a"), "old")
		name, reuse := borrowed("tenant-a")
		named := peerCache(writer, name, textOptions{})
		cleared := peerCache(reader, "tenant-a", textOptions{})
		require.NoError(t, cleared.Set(t.Context(), keyP, "old"))

		writer.log.SetError(errOutage)
		require.Error(t, writer.store.Touch(t.Context(), gencache.Scope(name)))
		reuse()
		require.Error(t, named.Clear(t.Context()))
		writer.log.SetError(nil)
		time.Sleep(time.Minute)

		_, found := reader.cache.Get(t.Context(), reader.under("tenant-a"))
		assert.False(t, found, "after the touch")
		_, found = cleared.Get(t.Context(), keyP)
		assert.False(t, found, "after Clear")
	})
}

func TestCallersThatAppendToAValueFromTheRemoteDoNotOverwriteEachOther(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		start := func() *gencache.Cache[map[string][]int] {
			p := f.start()
			return peerCache(p, "lists", gencache.Options[map[string][]int]{Remote: p.remote})
		}
		writer, reader := start(), start()
		require.NoError(t, writer.Set(t.Context(), fleetRow(1), map[string][]int{"a": {1, 2, 3, 4, 5}}))
		got, found := reader.Get(t.Context(), fleetRow(1))
		require.True(t, found)
		assert.Equal(t, 5, cap(got["a"]))
	})
}

func TestAValueMayPointToTheStoreThatIsInUse(t *testing.T) {
	r := newRig(t, gencache.Config{}, textOptions{})
	type service struct {
		Store *gencache.Store
		Cache *gencache.Cache[string]
		Ctx   context.Context
	}
	services := addCache(r, "services", gencache.Options[service]{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 2000 {
			_, _ = r.cache.Fetch(r.ctx, rowKey(i), dependingOn(gencache.ScopeOf("row", i), "v"))
		}
	})
	for range 500 {
		_, err := services.Fetch(r.ctx, keyP, func(ctx context.Context) (service, error) { return service{r.store, r.cache, ctx}, nil })
		require.NoError(t, err)
		require.Less(t, r.store.Stats().Caches["services"].Bytes, int64(2000))
		require.NoError(t, services.Delete(r.ctx, keyP))
	}
	wg.Wait()
}

func TestATouchReachesEverySpellingOfAUUID(t *testing.T) {
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	bare := strings.ReplaceAll(id, "-", "")
	scopes := []gencache.Scope{gencache.ScopeOf("doc", [16]byte{0xa0, 0xee, 0xbc, 0x99, 0x9c, 0x0b, 0x4e, 0xf8, 0xbb, 0x6d, 0x6b, 0xb9, 0xbd, 0x38, 0x0a, 0x11})}
	for _, spelling := range []string{id, "A" + id[1:], bare, "{" + id + "}", "urn:uuid:" + id} {
		scopes = append(scopes, gencache.ScopeOf("doc", spelling), gencache.ScopeOf("doc", strings.ToUpper(spelling)))
	}
	inFleet(t, func(t *testing.T, f *fleet) {
		here, there, onlyRemote := f.start(), f.start(), f.start()
		for round, touched := range scopes {
			wantLoads := func(p *peer) {
				for i, read := range scopes {
					now := fmt.Sprint("round ", round)
					require.Equal(t, now, p.fetch(p.under(read), now), "%s after a touch of %s", read, touched)
					got, err := p.cache.Fetch(t.Context(), rowKey(i), dependingOn(read, now))
					require.NoError(t, err)
					require.Equal(t, now, got, "DependOn %s after a touch of %s", read, touched)
				}
			}
			here.touch(touched)
			synctest.Wait()
			letTouchesTravel()
			wantLoads([]*peer{here, there, onlyRemote}[round%3])
		}
		here.set(here.under(gencache.ScopeOf("doc", "b"+id[1:])), "kept")
		here.touch(scopes...)
		assert.Equal(t, "kept", here.get(here.under(gencache.ScopeOf("doc", "b"+id[1:]))))
	})
}

// The caller has a row's version from the primary, and the replica does not have the row yet.
func TestAPageWithAGapIsKeptNoLongerThanTheNotFound(t *testing.T) {
	type rows = gencache.Cache[string]
	bulk := func(replicated *bool) func(context.Context, []int, func(int, string)) error {
		return func(_ context.Context, _ []int, put func(int, string)) error {
			if *replicated {
				put(7, "seven")
			}
			return nil
		}
	}
	for name, read := range map[string]func(context.Context, *rows, *bool) string{
		"Fetch": func(ctx context.Context, c *rows, replicated *bool) string {
			v, _ := c.Fetch(ctx, fleetRow(7), map[bool]textLoader{false: failingWith(gencache.ErrNotFound), true: returning("seven")}[*replicated])
			return v
		},
		"FetchMulti": func(ctx context.Context, c *rows, replicated *bool) string {
			results, _ := gencache.FetchMulti(ctx, c, []int{7}, fleetRow, bulk(replicated))
			return results[0].Value
		},
		"a Batcher": func(ctx context.Context, c *rows, replicated *bool) string {
			b, _ := gencache.NewBatcher(c, fleetRow, bulk(replicated), gencache.BatchOptions{})
			v, _ := b.Fetch(ctx, 7)
			return v
		},
	} {
		for _, notFoundTTL := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprint(name, " ", notFoundTTL), func(t *testing.T) {
				onBothRigs(t, textOptions{NotFoundTTL: notFoundTTL}, func(r *rig) {
					pages, replicated := addCache(r, "pages", textOptions{}), false
					site := func() string {
						v, err := pages.Fetch(r.ctx, keyP.Version(1), func(ctx context.Context) (string, error) {
							return pages.Fetch(ctx, keyQ.Version(1), func(ctx context.Context) (string, error) {
								return read(ctx, r.cache, &replicated), nil
							})
						})
						require.NoError(r, err)
						return v
					}
					require.Empty(r, site())
					replicated = true
					time.Sleep(notFoundTTL)
					require.Equal(r, "seven", site())
				})
			})
		}
	}
}
