package codec_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/value/codec"
)

func newCodec[V any](t *testing.T) codec.Codec[V] {
	t.Helper()
	c, err := codec.Default[V]()
	require.NoError(t, err)
	return c
}

// roundTrip asserts that v comes back as it was, and returns its encoding.
func roundTrip[V any](t *testing.T, v V) string {
	t.Helper()
	c := newCodec[V](t)
	b, err := c.Marshal(v)
	require.NoError(t, err)
	encoded := string(b)
	got, err := c.Unmarshal(b)
	require.NoError(t, err)
	assert.Equal(t, v, got)
	return encoded
}

func TestStringsAndBytesGoAsTheyAre(t *testing.T) {
	type html string
	const text = "<\xff\x00\">"
	assert.Equal(t, text, roundTrip(t, text))
	assert.Equal(t, text, roundTrip(t, html(text)))
	assert.Equal(t, text, roundTrip(t, []byte(text)))
	assert.Equal(t, text, roundTrip(t, json.RawMessage(text)))
	assert.Empty(t, roundTrip(t, ""))
}

func TestDecodedBytesDoNotHoldOnToTheirBuffer(t *testing.T) {
	buffer := []byte("abc")
	got, err := newCodec[[]byte](t).Unmarshal(buffer)
	require.NoError(t, err)
	clear(buffer)
	assert.Equal(t, "abc", string(got))
}

type (
	stamped struct{ Created time.Time }
	Owned   struct{ Owner string }
	menu    struct {
		stamped
		*Owned
		_        int
		Title    string `json:"title,omitempty"`
		Large    uint64
		Note     sql.NullString
		Raw      json.RawMessage
		Total    big.Int
		Hosts    map[netip.Addr][2]bool
		Prices   map[int]*big.Int
		Children []*menu
	}
)

func TestOrdinaryTypesSurviveJSON(t *testing.T) {
	roundTrip(t, menu{
		stamped: stamped{time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)}, Owned: &Owned{"sample"},
		Title: "<é>\u2028", Large: math.MaxUint64, Note: sql.NullString{Valid: true},
		Raw: json.RawMessage(`{"a":"<b>"}`), Total: *big.NewInt(7),
		Hosts:    map[netip.Addr][2]bool{netip.MustParseAddr("192.0.2.1"): {true}},
		Prices:   map[int]*big.Int{-1: big.NewInt(1)},
		Children: []*menu{nil},
	})
	roundTrip(t, (*menu)(nil))
	roundTrip(t, []int(nil))
	roundTrip(t, []int{})
	roundTrip(t, struct{ time.Time }{time.Unix(1, 0).UTC()})
}

func TestAValueThatJSONWouldChangeIsAnError(t *testing.T) {
	texts := newCodec[map[string]string](t)
	for _, bad := range []string{"\xff", "\\\xff", `\\ufffd` + "\xc3"} {
		_, err := texts.Marshal(map[string]string{"": bad})
		assert.ErrorContains(t, err, "UTF-8", "%q", bad)
		_, err = texts.Marshal(map[string]string{bad: ""})
		assert.ErrorContains(t, err, "UTF-8", "%q", bad)
	}
	roundTrip(t, []string{"\ufffd", `\ufffd`, `\\ufffd`})

	_, err := texts.Unmarshal([]byte(`{"cut": "sho`))
	assert.Error(t, err)
}

type (
	writeOnly int
	cents     int    // reads dollars, and would be written as cents
	lowered   string // reads any case
)

func (w writeOnly) MarshalText() ([]byte, error) { return []byte(strconv.Itoa(int(w) + 1)), nil }

func (c *cents) UnmarshalJSON(b []byte) error {
	dollars, err := strconv.Atoi(string(b))
	*c = cents(100 * dollars)
	return err
}

func (l lowered) MarshalText() ([]byte, error) { return []byte(l), nil }

func (l *lowered) UnmarshalText(b []byte) error {
	*l = lowered(strings.ToLower(string(b)))
	return nil
}

func refusal[V any]() error {
	_, err := codec.Default[V]()
	return err
}

func TestATypeThatJSONWouldChangeIsRefusedByField(t *testing.T) {
	type (
		private struct{ secret int } //nolint:unused // only its type is looked at
		skipped struct {
			Hash string `json:"-"`
		}
		shadowing struct {
			Owned
			Name string `json:"Owner"`
		}
		hidden struct {
			time.Time
			Title string
		}
	)
	for says, err := range map[string]error{
		"private.secret is unexported":           refusal[private](),
		".Rows.secret is unexported":             refusal[struct{ Rows map[string][][1]*private }](),
		".stamped is unexported":                 refusal[struct{ *stamped }](),
		`.Hash is tagged json:"-"`:               refusal[[]skipped](),
		"interface {} is an interface":           refusal[any](),
		".Extra is an interface":                 refusal[struct{ Extra map[string]any }](),
		".Done is a chan":                        refusal[struct{ Done chan int }](),
		".Z is a complex128":                     refusal[struct{ Z complex128 }](),
		".Name has the same JSON name as":        refusal[shadowing](),
		".Time is embedded and marshals itself":  refusal[hidden](),
		".N can marshal itself but not":          refusal[struct{ N writeOnly }](),
		".Price can unmarshal itself but not":    refusal[struct{ Price cents }](),
		".Sums marshals itself through a":        refusal[struct{ Sums map[string]big.Int }](),
		".ByWeight has keys that are no text":    refusal[struct{ ByWeight map[float64]int }](),
		".ByN has keys that go to text":          refusal[struct{ ByN map[writeOnly]int }](),
		".ByName has keys that JSON writes as t": refusal[struct{ ByName map[lowered]int }](),
	} {
		assert.ErrorContains(t, err, says)
		assert.ErrorContains(t, err, "set Options.Codec to gencache.ExactCodec")
	}
}

func shape[V any]() string { return codec.Shape(reflect.TypeFor[V]()) }

func TestAShapeChangesWithFieldNamesTagsAndKinds(t *testing.T) {
	type tagged struct {
		A int `json:"a"`
	}
	seen := map[string]bool{}
	for _, s := range []string{
		shape[struct{ A int }](), shape[struct{ B int }](), shape[struct{ a int }](), shape[struct{ A, B int }](),
		shape[tagged](), shape[struct{ A int32 }](), shape[struct{ A *int }](), shape[struct{ A []int }](),
		shape[struct{ A [1]int }](), shape[struct{ A [2]int }](), shape[struct{ A map[int]int }](),
		shape[struct{ A map[string]int }](), shape[struct{ A map[int]string }](), shape[[]struct{ A []struct{ B int } }](),
		shape[[]struct{ A []struct{ C int } }](), shape[menu](),
	} {
		assert.False(t, seen[s], s)
		seen[s] = true
	}
}

func TestAShapeIgnoresTypeNamesAndThePrivateFieldsOfAMarshaler(t *testing.T) {
	type (
		id      int
		oldNode struct {
			ID   int
			Next *oldNode
		}
		newNode struct {
			ID   id
			Next *newNode
		}
	)
	assert.Equal(t, shape[oldNode](), shape[newNode]())
	assert.Equal(t, `struct(ID "" int;Next "" ptr(#0);)`, shape[oldNode]())
	assert.Equal(t, "struct()", shape[time.Time]())
}
