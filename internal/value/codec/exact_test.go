package codec_test

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"math/big"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unique"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/value/codec"
	"github.com/gencache/gencache/internal/value/compare"
)

func exactCopy[V any](t *testing.T, v V) V {
	t.Helper()
	b, err := codec.Exact[V]().Marshal(v)
	require.NoError(t, err)
	got, err := codec.Exact[V]().Unmarshal(b)
	require.NoError(t, err)
	clear(b) // the copy must not lie over it
	return got
}

type (
	writer struct {
		Hash  string `json:"-"`
		books []*book
	}
	book struct {
		id      int64
		Pages   uint16
		Sold    bool
		Rating  float32
		Author  *writer
		Opens   time.Time
		Zone    *time.Location
		From    netip.Addr
		Cover   []byte
		Empty   []string
		Sizes   [2]complex64
		Extra   map[any]any
		Set     map[string]struct{}
		onClose func()
	}
)

func someBook(t testing.TB) *book {
	b := &book{
		id: -7, Pages: 300, Sold: true, Rating: 0.5, Author: &writer{Hash: "\xff"}, Zone: time.FixedZone("east", 3601),
		Opens: someNoon.In(zoneNamed(t, "Europe/Berlin")), From: netip.MustParseAddr("192.0.2.1"), Cover: []byte{1},
		Empty: []string{}, Sizes: [2]complex64{1i}, Extra: map[any]any{1: []any{"a", nil}}, Set: map[string]struct{}{"a": {}},
	}
	b.Author.books = []*book{b, nil}
	return b
}

func TestTheExactCodecCarriesARealModel(t *testing.T) {
	want := someBook(t)
	got := exactCopy(t, want)
	path, differ := compare.DiffCopy(reflect.ValueOf(want), reflect.ValueOf(got))
	assert.False(t, differ, path)
	assert.Same(t, got, got.Author.books[0])
	assert.True(t, got.From == want.From && got.From.Is4())
	assert.Equal(t, "2026-03-29 13:00 CEST", got.Opens.AddDate(0, 0, 1).Format("2006-01-02 15:04 MST"))
	assert.Nil(t, got.onClose)

	link, _ := url.Parse("https://user:word@example.com/a?b")
	assert.Equal(t, link, exactCopy(t, link))
	assert.Equal(t, big.NewFloat(0.1), exactCopy(t, big.NewFloat(0.1)))
	assert.Equal(t, netip.MustParsePrefix("2001:db8::/32"), exactCopy(t, netip.MustParsePrefix("2001:db8::/32")))
	now := time.Now()
	assert.True(t, exactCopy(t, now) == now.Round(0) && exactCopy(t, time.Time{}) == time.Time{}) //nolint:staticcheck // even the fields are equal
	assert.Same(t, time.Local, exactCopy(t, time.Local))
	assert.Equal(t, "Etc/GMT+5", exactCopy(t, now.In(zoneNamed(t, "Etc/GMT+5"))).Location().String())
}

func exactRefusal[V any](v V) error {
	_, err := codec.Exact[V]().Marshal(v)
	return err
}

func TestTheExactCodecRefusesWhatCannotLeaveTheProcess(t *testing.T) {
	type guarded struct {
		sync.Mutex
		idle map[int]int
	}
	type link struct{ next *link }
	var chain *link
	for range 10_001 {
		chain = &link{chain}
	}
	for says, err := range map[string]error{
		"book[i].onClose is a func()":            exactRefusal([]book{{}, {onClose: func() {}}}),
		".Done is a chan int":                    exactRefusal(struct{ Done chan int }{make(chan int)}),
		".client is a codec_test.guarded, whose": exactRefusal(struct{ client *guarded }{&guarded{idle: map[int]int{}}}),
		".uses is a atomic.Int64":                exactRefusal(&struct{ uses atomic.Int64 }{}),
		".Log is a os.File":                      exactRefusal(struct{ Log *os.File }{os.Stderr}),
		".Handle is a uintptr":                   exactRefusal(struct{ Handle uintptr }{1}),
		".Name is a unique.Handle":               exactRefusal(struct{ Name unique.Handle[string] }{unique.Make("secret")}),
		".Err is an interface that holds a *err": exactRefusal(struct{ Err error }{io.EOF}),
		"[key] is an interface that holds a":     exactRefusal(map[string]any{"secret": writer{}}),
		"... is nested more than 10,000 deep":    exactRefusal(chain),
	} {
		require.ErrorAs(t, err, new(*codec.FieldError), says)
		assert.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "secret")
	}
	exactCopy(t, chain.next)
	exactCopy(t, struct{ client *guarded }{})
}

func readAs[V any](b []byte) error {
	_, err := codec.Exact[V]().Unmarshal(b)
	return err
}

func TestTheExactCodecNoticesAChangedType(t *testing.T) {
	type before struct{ width, height int }
	type renamed before
	b, err := codec.Exact[before]().Marshal(before{1, 2})
	require.NoError(t, err)
	assert.NoError(t, readAs[renamed](b))
	for _, err := range []error{
		readAs[struct{ height, width int }](b), readAs[struct{ width, depth int }](b), readAs[struct{ width int }](b),
		readAs[struct{ width, height uint }](b), readAs[struct{ width, height int32 }](b), readAs[[2]int](b), readAs[*before](b),
	} {
		assert.ErrorContains(t, err, "other fields")
	}
}

func TestTheExactCodecNoticesAnyDamage(t *testing.T) {
	b, err := codec.Exact[*book]().Marshal(someBook(t))
	require.NoError(t, err)
	for i := range b {
		assert.Error(t, readAs[*book](b[:i]))
		b[i] ^= 1
		assert.Error(t, readAs[*book](b))
		b[i] ^= 1
	}
}

// The file holds the stored format (docs/formats.md). Nothing regenerates it.
func TestFormatOfExactPayloads(t *testing.T) {
	b, err := codec.Exact[*book]().Marshal(someBook(t))
	require.NoError(t, err)
	stored, err := os.ReadFile("../../../testdata/formats/exact-v1.txt")
	require.NoError(t, err)
	assert.Equal(t, strings.TrimSpace(string(stored)), hex.EncodeToString(b))
}

// FuzzExactCodec gives damaged values a right checksum, so that they reach the decoder. That may accept one, but must
// not panic, and what it returns must be a value that can be written and read again.
func FuzzExactCodec(f *testing.F) {
	const header, sum = 9, 8
	c := codec.Exact[*book]()
	var sound []byte
	for _, v := range []*book{nil, {}, someBook(f)} {
		var err error
		sound, err = c.Marshal(v)
		require.NoError(f, err)
		f.Add(sound[header : len(sound)-sum])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		b := append(sound[:header:header], body...)
		if v, err := c.Unmarshal(binary.BigEndian.AppendUint64(b, xxhash.Sum64(b))); err == nil {
			path, differ := compare.DiffCopy(reflect.ValueOf(v), reflect.ValueOf(exactCopy(t, v)))
			require.False(t, differ, path)
		}
	})
}
