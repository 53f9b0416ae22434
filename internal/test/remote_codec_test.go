package test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestRemoteValuesOfAnotherBuildMissAndTouchesReachBoth(t *testing.T) {
	type before struct{ Name string }
	type after struct{ Name, Email string }
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b, ctx := f.start(), f.start(), t.Context()
		older := peerCache(a, "users", gencache.Options[before]{Remote: a.remote})
		newer := peerCache(b, "users", gencache.Options[after]{Remote: b.remote})
		for name, outdate := range map[string]func() error{
			"Touch":  func() error { return a.store.Touch(ctx, "tenant") },
			"Delete": func() error { return newer.Delete(ctx, b.under("tenant")) },
			"Clear":  func() error { return older.Clear(ctx) },
		} {
			_, err := older.Fetch(ctx, a.under("tenant"), func(context.Context) (before, error) { return before{"sample"}, nil })
			require.NoError(t, err)
			user, err := newer.Fetch(ctx, b.under("tenant"), func(context.Context) (after, error) { return after{"sample", "a@example.com"}, nil })
			require.NoError(t, err)
			assert.Equal(t, "a@example.com", user.Email)
			assert.Len(t, f.remote.Values(), 2, "neither build overwrites the other")

			require.NoError(t, outdate())
			letTouchesTravel()
			_, inOlder := older.Get(ctx, a.under("tenant"))
			_, inNewer := newer.Get(ctx, b.under("tenant"))
			assert.False(t, inOlder || inNewer, name)
		}
	})
}

func TestRemoteValuesOfAnotherOptionsVersionOrCodecMiss(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		version := func(v string) func(*peer) { return func(p *peer) { p.options.Version = v } }
		f.start(version("1")).fetch(fleetRow(1), `"cents"`)
		assert.Empty(t, f.start(version("2")).get(fleetRow(1)))
		assert.Empty(t, f.start(version("1"), func(p *peer) { p.options.Codec = quotingCodec{} }).get(fleetRow(1)))
		assert.Equal(t, `"cents"`, f.start(version("1")).get(fleetRow(1)))
	})
}

// quotingCodec fails on, or panics at, values that say so.
type quotingCodec struct{}

func (quotingCodec) Marshal(v string) ([]byte, error) {
	return []byte(strconv.Quote(v)), misbehaveIn("Marshal", v)
}

func (quotingCodec) Unmarshal(b []byte) (string, error) {
	v, err := strconv.Unquote(string(b))
	return v, errors.Join(err, misbehaveIn("Unmarshal", v))
}

func misbehaveIn(method, v string) error {
	switch v {
	case "secret: panic in " + method:
		panic(v)
	case "secret: error in " + method:
		return errors.New(v)
	}
	return nil
}

func TestRemoteCodecFailuresCostMisses(t *testing.T) {
	for _, v := range []string{"secret: panic in Marshal", "secret: error in Marshal", "secret: panic in Unmarshal", "secret: error in Unmarshal"} {
		t.Run(v, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				setup := func(p *peer) { p.options.Codec = quotingCodec{} }
				a, b := f.start(setup), f.start(setup)
				for id := range 10 {
					assert.Equal(t, v, a.fetch(fleetRow(id), v))
					assert.Equal(t, v, a.get(fleetRow(id)), "memory needs no codec")
					assert.Equal(t, "sound", b.fetch(fleetRow(id), "sound"))
				}
				assert.Equal(t, "sound", f.start(setup).get(fleetRow(1)))
				assert.EqualValues(t, 10, a.stats().CodecErrors+b.stats().CodecErrors)
				assert.Len(t, append(a.said(""), b.said("")...), 1)
				assert.Empty(t, append(a.said("secret"), b.said("secret")...))
			})
		})
	}
}

func TestRemoteLosesTheOldValueOfASetThatCannotGoThere(t *testing.T) {
	for name, v := range map[string]string{"not encodable": "secret: error in Marshal", "too large": strings.Repeat("x", 1<<18)} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				p := f.start(withoutLog, func(p *peer) { p.options.Codec, p.config.MaxBytes = quotingCodec{}, 1<<20 })
				p.set(gencache.NewKey("plain"), "old")
				assert.Error(t, p.cache.Set(t.Context(), gencache.NewKey("plain"), v))
				assert.Empty(t, f.remote.Values())
			})
		})
	}
}

func TestRemoteNeedsACodecForTypesThatJSONWouldChange(t *testing.T) {
	type unexported struct{ cents int }
	type skipped struct {
		Token string `json:"-"`
	}
	type dynamic struct{ Rows []struct{ Extra any } }
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		_, err := gencache.New(p.store, "a", gencache.Options[unexported]{Remote: p.remote})
		assert.ErrorContains(t, err, ".cents")
		_, err = gencache.New(p.store, "a", gencache.Options[*skipped]{Remote: p.remote})
		assert.ErrorContains(t, err, ".Token")
		_, err = gencache.New(p.store, "a", gencache.Options[dynamic]{Remote: p.remote})
		assert.ErrorContains(t, err, ".Rows.Extra")

		local := peerCache(p, "a", gencache.Options[unexported]{})
		assert.NoError(t, local.Set(t.Context(), fleetRow(1), unexported{cents: 1}), "memory takes any type")
	})
}

func TestAValueThatJSONWouldChangeStaysInItsProcessAndTheLogNamesTheField(t *testing.T) {
	type shop struct {
		Opens  time.Time
		Rating float64
	}
	inBerlin := shop{Opens: someNoon.In(zoneNamed(t, "Europe/Berlin"))}
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(withoutLog), f.start(withoutLog)
		here := peerCache(a, "shops", gencache.Options[shop]{Remote: a.remote})
		there := peerCache(b, "shops", gencache.Options[shop]{Remote: b.remote})
		require.NoError(t, here.Set(t.Context(), keyP, shop{Opens: someNoon}))
		require.NoError(t, here.Set(t.Context(), keyP, inBerlin), "such a value is ordinary, so Set takes it")
		got, _ := here.Get(t.Context(), keyP)
		assert.Equal(t, inBerlin, got)
		_, found := there.Get(t.Context(), keyP)
		assert.False(t, found, "neither a changed copy nor the value before")
		assert.Len(t, a.said("shop.Opens"), 1)
		assert.Len(t, a.said("ExactCodec"), 1)

		assert.ErrorContains(t, here.Set(t.Context(), keyP, shop{Rating: math.NaN()}), "shop.Rating")
		assert.EqualValues(t, 2, a.store.Stats().Caches["shops"].CodecErrors)
	})
}

func TestExactCodecSharesAModelThatJSONCannot(t *testing.T) {
	type account struct {
		cents int
		Token string `json:"-"`
		Opens time.Time
		Close func()
	}
	want := account{cents: 7, Token: "\xff", Opens: someNoon.In(zoneNamed(t, "Europe/Berlin"))}
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.start(), f.start()
		_, err := gencache.New(a.store, "accounts", gencache.Options[account]{Remote: a.remote})
		require.ErrorContains(t, err, "ExactCodec")
		here := peerCache(a, "accounts", gencache.Options[account]{Remote: a.remote, Codec: gencache.ExactCodec[account]()})
		there := peerCache(b, "accounts", gencache.Options[account]{Remote: b.remote, Codec: gencache.ExactCodec[account]()})
		require.NoError(t, here.Set(t.Context(), fleetRow(1), want))
		got, _ := there.Get(t.Context(), fleetRow(1))
		assert.Equal(t, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", got))

		assert.Error(t, here.Set(t.Context(), fleetRow(2), account{Close: func() {}}))
		assert.Len(t, a.said("account.Close"), 1)
	})
}
