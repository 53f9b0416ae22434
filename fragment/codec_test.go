package fragment

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sampleOutputs = []output{
	{},
	{text: "ab", holes: []hole{{1, functionHole, "greet", "arg"}}},
	{
		text:     "abc",
		holes:    []hole{{0, slotHole, "head", ""}, {1, tokenHole, "a", ""}, {1, queryTokenHole, "b", ""}, {3, scriptTokenHole, "c", ""}},
		variants: []variant{{"role", "admin"}, {"theme", ""}},
		attachments: []attachment{
			{0, "head", output{text: "first"}},
			{2, "", output{text: "xy", holes: []hole{{1, tokenHole, "nonce", ""}}}},
			{4, "foot", output{}},
		},
	},
	{sets: []nameSet{{"role"}, {"", "role", "theme"}}},
}

func TestAnOutputSurvivesItsCodec(t *testing.T) {
	for _, want := range sampleOutputs {
		payload, err := outputCodec{}.Marshal(want)
		require.NoError(t, err)
		got, err := outputCodec{}.Unmarshal(payload)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func FuzzAPayloadIsRefusedOrReadWhole(f *testing.F) {
	for _, o := range sampleOutputs {
		payload, _ := outputCodec{}.Marshal(o)
		f.Add(payload)
		f.Add(payload[:len(payload)-1])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		o, err := outputCodec{}.Unmarshal(payload)
		if err != nil {
			return
		}
		payload, err = outputCodec{}.Marshal(o)
		require.NoError(t, err)
		again, err := outputCodec{}.Unmarshal(payload)
		require.NoError(t, err)
		assert.Equal(t, o, again)
	})
}
