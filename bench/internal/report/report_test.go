package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	beginA = "<!-- begin generated: a -->"
	endA   = "<!-- end generated: a -->"
	other  = "\nprose\n<!-- begin generated: ab -->\nkept\n<!-- end generated: ab -->\n"
)

func TestReplaceChangesOnlyWhatLiesBetweenItsMarkers(t *testing.T) {
	want := "# Title\n" + beginA + "\n\nnew $1\n\n" + endA + other
	for _, page := range []string{"# Title\n" + beginA + "\nold\n" + endA + other, want} {
		got, err := Replace(page, "a", "new $1\n")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestReplaceRefusesUnclearMarkers(t *testing.T) {
	for _, page := range []string{other, beginA, endA, endA + beginA, beginA + beginA + endA, beginA + endA + endA} {
		_, err := Replace(page, "a", "new")
		assert.ErrorContains(t, err, beginA, page)
	}
}

func TestMarkdown(t *testing.T) {
	r := Report{
		Charts: []Chart{{File: "c.svg", Alt: "A chart"}},
		Tables: []Table{{Title: "Empty:"}, {"Times:", []string{"row", "time"}, [][]string{{"a", "12 µs"}}}},
		Notes:  []string{"A note."},
	}
	assert.Equal(t, `![A chart](images/c.svg)

Times:

| row |  time |
|-----|------:|
| a   | 12 µs |

A note.
`, r.Markdown())
}

func TestTimeKeepsThreeDigits(t *testing.T) {
	for ns, want := range map[float64]string{
		1.234: "1.23 ns", 99.96: "100 ns", 999.6: "1.00 µs", 45_670: "45.7 µs", 3.2e7: "32.0 ms", 2.1e9: "2.10 s",
	} {
		assert.Equal(t, want, Time(ns))
	}
}
