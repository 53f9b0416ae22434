package codec_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/test/randvalue"
	"github.com/gencache/gencache/internal/value/codec"
	"github.com/gencache/gencache/internal/value/inspect"
)

// spell writes out all that a program could see of v. It is the tests' own measure of equality, apart from the one
// that the default codec uses.
func spell(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case time.Time:
		return fmt.Sprint(x.Format(time.RFC3339Nano), x.Unix(), x.AddDate(0, 6, 0))
	case *big.Int, netip.Addr:
		return fmt.Sprint(x)
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return "nil"
		}
		return fmt.Sprint(v.Elem().Type(), " ", spell(v.Elem()))
	case reflect.Struct:
		for _, f := range inspect.StructOf(v.Type()).Fields {
			parts = append(parts, spell(f.Of(inspect.Addressable(v))))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, spell(v.Index(i)))
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			parts = append(parts, spell(it.Key())+": "+spell(it.Value()))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprintf("%#v", v)
	}
	return fmt.Sprint(v.IsZero() && v.Kind() != reflect.Struct && v.Kind() != reflect.Array, parts)
}

// masked has a method that package json calls only under GOEXPERIMENT=jsonv2.
type masked struct{ Secret string }

func (masked) AppendText(b []byte) ([]byte, error) { return append(b, "***"...), nil }

func awkwardLeaves(t *testing.T) []any {
	return []any{
		[]int{0, -1, math.MaxInt}, []uint8{0, 255}, []bool{false, true}, []float32{0, 0.1},
		[]float64{0, 0.1, 1e300, 2, math.Copysign(0, -1), math.NaN()}, []string{"", "a", "<é>\u2028", "\ufffd", "null", "\xff"},
		[]time.Time{{}, someNoon, someNoon.In(time.FixedZone("", 19860)), someNoon.In(zoneNamed(t, "Europe/Berlin")), someNoon.In(time.FixedZone("east", 3601))},
		[]json.RawMessage{[]byte(`1`), []byte(`null`), []byte(`[1, 2]`), nil}, []json.Number{"1", ""},
		[]discreet{{}, {"a", ""}, {"a", "b"}}, []*big.Int{nil, big.NewInt(0), big.NewInt(-7)},
		[]netip.Addr{{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%eth0")}, []sql.NullString{{}, {Valid: true}},
		[]time.Duration{0, time.Second}, []masked{{}, {"a"}},
	}
}

func TestGeneratedValuesComeBackEqualFromJSONOrAreRefused(t *testing.T) {
	g := randvalue.New(awkwardLeaves(t)...)
	g.Tags = []string{"", "", "", ",omitempty", ",omitempty", ",omitzero", ",string", "a", "A", "f0", "no good\\", "-,", "-,omitempty", "a-b", "a_b", ",inline", ",case:ignore"}
	shared, refused := 0, 0
	for seed := range uint64(1500) {
		of := g.Type(seed)
		if codec.CheckJSON(of) != nil {
			continue
		}
		for i := range uint64(4) {
			v, copied := g.Value(of, 4*seed+i), reflect.New(of).Elem()
			b, err := codec.MarshalJSON(v)
			if err != nil {
				require.ErrorAs(t, err, new(*codec.FieldError))
				refused++
				continue
			}
			require.NoError(t, codec.UnmarshalJSON(b, copied), "seed %d: %v", seed, of)
			require.Equal(t, spell(v), spell(copied), "seed %d: %v", seed, of)
			shared++
		}
	}
	assert.Greater(t, shared, 2000)
	assert.Greater(t, refused, 500)
}

func TestGeneratedValuesComeBackEqualFromTheExactCodec(t *testing.T) {
	g := randvalue.New(append(awkwardLeaves(t),
		[]any{nil, 1, int64(1), "1", []any{}, map[string]any{"a": []any{1.5, nil}}, someNoon},
		[]complex64{0, 1i}, []struct{}{{}, {}},
	)...)
	g.Unexported, g.Tags = true, []string{"", "-", ",omitempty"}
	for seed := range uint64(2000) {
		of := g.Type(seed)
		v, copied := g.Value(of, seed), reflect.New(of).Elem()
		b, err := codec.MarshalExact(v)
		require.NoError(t, err, "seed %d", seed)
		require.NoError(t, codec.UnmarshalExact(b, copied), "seed %d: %v", seed, of)
		require.Equal(t, spell(v), spell(copied), "seed %d: %v", seed, of)
	}
}
