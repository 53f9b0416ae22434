package chart

import (
	"encoding/xml"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBarsAreToScaleAndTextStaysText(t *testing.T) {
	b := Bars{
		Title:  "a < b & c",
		Labels: []string{"<ours>", "theirs"},
		Panels: []Panel{{Values: []float64{10, 40}}},
		Format: func(v float64) string { return fmt.Sprint(v, "%") },
	}
	var svg struct {
		Text []string `xml:"text"`
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(b.SVG()), &svg))
	assert.Subset(t, svg.Text, []string{"a < b & c", "<ours>", "10%", "40%"})
	require.Len(t, svg.Bars, 2)
	assert.InEpsilon(t, 4, svg.Bars[1].Width/svg.Bars[0].Width, 0.01)
}
