package codec_test

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/value/codec"
)

var someNoon = time.Date(2026, 3, 28, 12, 0, 0, 5, time.UTC)

func zoneNamed(t testing.TB, name string) *time.Location {
	l, err := time.LoadLocation(name)
	require.NoError(t, err)
	return l
}

// discreet leaves a field out of its JSON.
type discreet struct{ Name, Password string }

func (d discreet) MarshalJSON() ([]byte, error)  { return json.Marshal(d.Name) }
func (d *discreet) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &d.Name) }

type row struct {
	*Owned
	Users    []discreet
	Opens    time.Time
	Settings *json.RawMessage
	Tags     []string          `json:",omitempty"`
	Labels   map[string]string `json:",omitempty"`
	Quoted   string            `json:",string"`
	Title    string
	Price    *big.Float
	Scores   map[string]float64
	Maybe    *[]int
	Next     *row
}

func TestAValueThatJSONWouldChangeIsRefusedByField(t *testing.T) {
	raw := func(b []byte) *json.RawMessage { return (*json.RawMessage)(&b) }
	ring := &row{}
	ring.Next = ring
	for _, c := range []struct {
		value row
		path  string
	}{
		{row{Users: []discreet{{Name: "a"}, {"b", "secret"}}}, ".Users[i].Password"},
		{row{Opens: someNoon.In(zoneNamed(t, "Europe/Berlin"))}, ".Opens"},
		{row{Opens: someNoon.In(zoneNamed(t, "Europe/London"))}, ".Opens"},
		{row{Opens: someNoon.In(time.FixedZone("", 3601))}, ".Opens"},
		{row{Opens: someNoon.AddDate(10_000, 0, 0)}, ".Opens"},
		{row{Settings: raw(nil)}, ".Settings"},
		{row{Settings: raw([]byte(`{"secret": 1}`))}, ".Settings"},
		{row{Settings: raw([]byte(`secret`))}, ".Settings"},
		{row{Tags: []string{}}, ".Tags"},
		{row{Labels: map[string]string{}}, ".Labels"},
		{row{Labels: map[string]string{"secret": "\xff"}}, ".Labels[key]"},
		{row{Quoted: "secret\xff"}, ".Quoted"},
		{row{Next: &row{Title: "secret\xff"}}, ".Next.Title"},
		{row{Price: big.NewFloat(0.1)}, ".Price"},
		{row{Scores: map[string]float64{"secret": math.NaN()}}, ".Scores[key]"},
		{row{Maybe: new([]int)}, ".Maybe"},
		{*ring, ".Next.Next.Next.Next.Next.Next"},
	} {
		_, err := newCodec[row](t).Marshal(c.value)
		var refusal *codec.FieldError
		require.ErrorAs(t, err, &refusal, c.path)
		assert.Equal(t, "codec_test.row"+c.path, refusal.Path)
		assert.Contains(t, err.Error(), "ExactCodec")
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestOrdinaryTimesAreShared(t *testing.T) {
	type event struct{ At time.Time }
	c := newCodec[event](t)
	for _, at := range []time.Time{{}, time.Now(), time.Now().UTC(), someNoon.In(time.FixedZone("", 0)), someNoon.In(time.FixedZone("", 19860))} {
		b, err := c.Marshal(event{at})
		require.NoError(t, err)
		got, err := c.Unmarshal(b)
		require.NoError(t, err)
		assert.Equal(t, at.Format(time.RFC3339Nano), got.At.Format(time.RFC3339Nano))
	}
}

type benchPost struct {
	ID      int64     `json:"id"`
	Title   string    `json:"title"`
	Tags    []string  `json:"tags,omitempty"`
	Updated time.Time `json:"updated"`
}

func BenchmarkCodecs(b *testing.B) {
	post := benchPost{42, "A title of an ordinary length", []string{"go", "caching"}, time.Now()}
	byDefault, err := codec.Default[benchPost]()
	require.NoError(b, err)
	b.Run("json.Marshal", func(b *testing.B) {
		for b.Loop() {
			_, _ = json.Marshal(&post)
		}
	})
	for name, c := range map[string]codec.Codec[benchPost]{"default": byDefault, "exact": codec.Exact[benchPost]()} {
		encoded, err := c.Marshal(post)
		require.NoError(b, err)
		b.Run(name+"/Marshal", func(b *testing.B) {
			for b.Loop() {
				_, _ = c.Marshal(post)
			}
		})
		b.Run(name+"/Unmarshal", func(b *testing.B) {
			for b.Loop() {
				_, _ = c.Unmarshal(encoded)
			}
		})
	}
}
