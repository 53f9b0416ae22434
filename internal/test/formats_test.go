package test

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/value/codec"
)

// The files in /testdata/formats hold the stored formats (docs/formats.md). Nothing regenerates them.
// If a test here fails, the change needs a new version of the format, and a new file beside the old one.

// golden returns the tab-separated fields of each line of a file, by the line's first field.
func golden(t *testing.T, file string) map[string][]string {
	text, err := os.ReadFile("../../testdata/formats/" + file)
	require.NoError(t, err)
	rows := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t"); !strings.HasPrefix(line, "#") {
			rows[fields[0]] = fields[1:]
		}
	}
	return rows
}

func TestFormatOfKeys(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		p := f.start()
		at := time.Date(2026, 1, 2, 15, 4, 5, 6, time.FixedZone("", 3600))
		post := gencache.RecordKey("post", 42)
		keys := map[string]gencache.Key{
			"no parts":            gencache.NewKey(),
			"integer id":          post,
			"largest id":          gencache.RecordKey("post", uint64(math.MaxUint64)),
			"negative id":         gencache.RecordKey("post", -300),
			"text id":             gencache.RecordKey("post", "héllo"),
			"UUID":                gencache.RecordKey("post", [16]byte{0: 1, 7: 2, 8: 3, 15: 4}),
			"nil and bools":       gencache.NewKey(nil, false, true),
			"integers":            gencache.NewKey(0, int8(-1), uint16(300), int64(math.MinInt64)),
			"floats":              gencache.NewKey(1.5, float32(2), math.Copysign(0, -1), math.NaN(), complex(1, -2)),
			"text and bytes":      gencache.NewKey("", "a\x00b", []byte{0xff}, [2]byte{1, 2}),
			"times":               gencache.NewKey(at, time.Unix(-1, 0)),
			"converted":           gencache.NewKey(sql.NullInt64{Int64: 7, Valid: true}, sql.NullString{}, netip.MustParseAddr("192.0.2.1")),
			"lists":               gencache.NewKey([]int{}, []any{1, []string{"a"}}),
			"map":                 gencache.NewKey(map[string]int{"b": 2, "aa": 3, "a": 1}),
			"nested key":          gencache.NewKey(post, "card"),
			"At":                  post.At(at),
			"Version of a time":   post.Version(at),
			"Version of a count":  post.Version(7),
			"Version of text":     post.Version("etag"),
			"two versions":        post.Version(7).At(at),
			"nested versions":     gencache.NewKey(post.At(at), post, post.Version(7)),
			"Version of a key":    post.Version(post.At(at)),
			"collection":          gencache.CollectionKey(gencache.NewKey("index"), []gencache.Key{post.At(at), post.Version(7)}),
			"generation":          p.store.Generation("tenant/1"),
			"nested generation":   gencache.NewKey(p.store.Generation("tenant/1"), "menu"),
			"generation, version": gencache.NewKey(p.store.Generation("tenant/1"), post.At(at)),
			"generation, count":   gencache.NewKey(p.store.Generation("tenant/1"), post.Version(7)),
			"generation, record":  gencache.NewKey(p.store.Generation("tenant/1"), post),
			"generation, digest":  gencache.NewKey(p.store.Generation("tenant/1"), post.Version("etag")),
			"generation, text id": gencache.NewKey(p.store.Generation("tenant/1"), gencache.RecordKey("post", "a").At(at)),
			"scoped UUID":         gencache.NewKey(p.store.Generation("tenant/1"), gencache.RecordKey("post", [16]byte{0: 1, 15: 4}).At(at)),
			"scoped negative id":  gencache.NewKey(p.store.Generation("tenant/1"), gencache.RecordKey("post", -300).At(at)),
			"scoped identity":     gencache.NewKey(p.store.Generation("tenant/1").Identity(), post.At(at)),
			"scoped, longest":     gencache.NewKey(p.store.Generation("tenant/1"), gencache.RecordKey(strings.Repeat("k", 1014), 42).At(at)),
			"too long for scoped": gencache.NewKey(p.store.Generation("tenant/1"), gencache.RecordKey(strings.Repeat("k", 1015), 42).At(at)),
			"map of two versions": gencache.NewKey(map[gencache.Key]bool{post.Version(8): true, post.Version(7): true}),
		}
		got := map[string][]string{}
		for name, k := range keys {
			p.fetch(k, "v")
			remoteKey, _ := takeOnlyValue(f)
			require.NoError(t, p.cache.Delete(t.Context(), k))
			logged, inner := f.logged(), key.Key(k)
			got[name] = []string{hex.EncodeToString(inner.AppendAddress(nil)), fmt.Sprintf("%016x", inner.Hash()), remoteKey, string(logged[len(logged)-1])}
		}
		assert.Equal(t, golden(t, "keys-v1.txt"), got)
	})
}

func takeOnlyValue(f *fleet) (remoteKey string, value []byte) {
	values := f.remote.Values()
	require.Len(f.t, values, 1)
	f.remote.Flush()
	for k, v := range values {
		remoteKey, value = k, v
	}
	return remoteKey, value
}

type storedPost struct {
	Title  string `json:"title"`
	Tags   []string
	Edited time.Time
	Parent *storedPost `json:",omitempty"`
}

func TestFormatOfShapes(t *testing.T) {
	assert.Equal(t, golden(t, "shapes-v1.txt"), map[string][]string{
		"text":       {codec.Shape(reflect.TypeFor[gencache.Scope]())},
		"bytes":      {codec.Shape(reflect.TypeFor[[]byte]())},
		"containers": {codec.Shape(reflect.TypeFor[map[int64][2]*float32]())},
		"struct":     {codec.Shape(reflect.TypeFor[storedPost]())},
	})
}

// inFixedEpoch is a setup that makes positions, and so envelopes, the same in every run.
func inFixedEpoch(p *peer) {
	const epoch = 0x0102030405060708
	p.config.Log = tappedLog{Log: p.log, read: func(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
		start, err := p.log.Read(ctx, gencache.Position{}, 0)
		if err != nil {
			return start, err
		}
		after.Epoch = start.Head.Epoch
		page, err := p.log.Read(ctx, after, wait)
		page.From.Epoch, page.Head.Epoch = epoch, epoch
		return page, err
	}}
}

// storing returns a fetch of want, in a new cache, whose loader calls declare.
func storing[V any](o gencache.Options[V], want V, declare func(context.Context) error) func(*peer) {
	return func(p *peer) {
		o.Remote = p.remote
		c := peerCache(p, "golden", o)
		got, _ := c.Fetch(p.t.Context(), fleetRow(1), func(ctx context.Context) (V, error) { return want, declare(ctx) })
		assert.Equal(p.t, want, got)
	}
}

func TestFormatOfValues(t *testing.T) {
	plain := func(context.Context) error { return nil }
	post := storedPost{Title: "<Sample> & é", Tags: []string{"a"}, Edited: time.Date(2026, 1, 2, 15, 4, 5, 6, time.UTC)}
	fetches := map[string]func(*peer){
		"text":         storing(textOptions{}, "héllo", plain),
		"empty bytes":  storing(gencache.Options[[]byte]{}, []byte{}, plain),
		"nil bytes":    storing(gencache.Options[[]byte]{}, nil, plain),
		"JSON":         storing(gencache.Options[storedPost]{}, post, plain),
		"custom codec": storing(textOptions{Codec: quotingCodec{}, Version: "2"}, "quoted", plain),
		"not found":    storing(textOptions{NotFoundTTL: time.Minute}, "", func(context.Context) error { return gencache.ErrNotFound }),
		"scopes and deadlines": storing(textOptions{TTL: time.Minute}, "v", func(ctx context.Context) error {
			gencache.DependOn(ctx, "tenant/1", "post/2")
			gencache.ExpireAt(ctx, time.Now().Add(time.Hour))
			return nil
		}),
		"fragment": renderGoldenFragment,
	}
	rows := golden(t, "values-v1.txt")
	assert.Len(t, rows, len(fetches))
	for name, fetch := range fetches {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				f.start().touch("tenant/1", "post/2", "third")
				fetch(f.start(inFixedEpoch))
				remoteKey, value := takeOnlyValue(f)
				require.Len(t, rows[name], 2)
				assert.Equal(t, rows[name][0], remoteKey)
				if name != "fragment" { // its version 1 is only read
					assert.Equal(t, rows[name][1], hex.EncodeToString(value), "as written")
				}

				stored, err := hex.DecodeString(rows[name][1])
				require.NoError(t, err)
				require.NoError(t, f.remote.SetMulti(t.Context(), []gencache.RemoteItem{{Key: rows[name][0], Value: stored, TTL: time.Hour}}))
				reader := f.start(inFixedEpoch)
				fetch(reader)
				assert.EqualValues(t, 1, reader.store.Stats().Caches["golden"].RemoteHits, "as read")
			})
		})
	}
}

func renderGoldenFragment(p *peer) {
	renderer, err := fragment.New(p.store, "golden", fragment.Options{
		Version: "1", Remote: p.remote, Vary: func(context.Context) string { return "en" },
		Holes: map[string]func(context.Context, io.Writer, string) error{"user": func(_ context.Context, w io.Writer, arg string) error {
			_, err := io.WriteString(w, strings.ToUpper(arg))
			return err
		}},
	})
	require.NoError(p.t, err)
	card := &fragment.Partial[int]{Name: "card", Key: fleetRow, Body: func(ctx context.Context, w io.Writer, _ int) error {
		_, err := fmt.Fprintf(w, "<p>%s, %s</p>", fragment.Hole(ctx, "user", "name"), fragment.Hole(ctx, "user", ""))
		return err
	}}
	var out strings.Builder
	require.NoError(p.t, renderer.Render(p.t.Context(), &out, func(ctx context.Context, w io.Writer) error { return card.Render(ctx, w, 1) }))
	assert.Equal(p.t, "<p>NAME, </p>", out.String())
}

func TestFormatOfTheStoresOwnScopes(t *testing.T) {
	post := gencache.RecordKey("post", 42)
	rows := golden(t, "scopes-v1.txt")
	for name, c := range map[string]struct {
		send func(*fleet, *peer)
		left []string // of a plain entry under post, another plain one, and a self-versioned one
	}{
		"Delete": {func(_ *fleet, p *peer) { require.NoError(p.t, p.cache.Delete(p.t.Context(), post)) }, []string{"plain", "self-versioned"}},
		"Clear":  {func(_ *fleet, p *peer) { require.NoError(p.t, p.cache.Clear(p.t.Context())) }, []string{}},
		"new epoch": {func(f *fleet, p *peer) {
			p.touch("lost")
			f.log.Flush()
		}, []string{"self-versioned"}},
		"too many": {func(_ *fleet, p *peer) {
			p.log.SetError(errOutage)
			require.Error(p.t, p.store.Touch(p.t.Context(), numberedScopes(strings.Repeat("x", 10<<10), 300)...))
			p.log.SetError(nil)
		}, []string{}},
	} {
		t.Run(name+"/as written", func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				c.send(f, f.start())
				time.Sleep(time.Second)
				assert.Equal(t, []gencache.Scope{gencache.Scope(rows[name][0])}, f.logged())
			})
		})
		t.Run(name+"/as read", func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				p := f.start()
				p.fetch(post, "post")
				p.fetch(keyP, "plain")
				p.fetch(fleetRow(1), "self-versioned")
				_, err := f.log.Append(t.Context(), []gencache.Scope{gencache.Scope(rows[name][0])})
				require.NoError(t, err)
				letTouchesTravel()
				assert.Equal(t, c.left, p.cache.GetMulti(t.Context(), []gencache.Key{post, keyP, fleetRow(1)}).Values())
			})
		})
	}
}
