package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type counts struct {
	queries, calls, hits, misses int
	result                       string
}

var printedStep = regexp.MustCompile(`(?m)^  (\S.*?) +(\d+) +(\d+) +(\d+) +(\d+) +[\d.]+ms  (.*)$`)

func TestEachStepPrintsWhatItCost(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 50*time.Millisecond))
	got := map[string]counts{}
	for _, row := range printedStep.FindAllStringSubmatch(out.String(), -1) {
		number := func(column int) int {
			n, err := strconv.Atoi(row[column])
			require.NoError(t, err)
			return n
		}
		got[row[1]] = counts{number(2), number(3), number(4), number(5), row[6]}
	}
	// On a busy machine, some of the 100 callers arrive after the load, and hit.
	for _, name := range []string{"Fetch", "FetchAsync"} {
		c := got[name]
		c.hits, c.misses = 0, c.hits+c.misses
		got[name] = c
	}
	// There, too, the refresh may end before the step that started it is counted.
	stale, refresh := got["old answer while one refresh runs"], got["the refresh arrives"]
	stale.calls, refresh.calls = 0, stale.calls+refresh.calls
	got["old answer while one refresh runs"], got["the refresh arrives"] = stale, refresh

	assert.Equal(t, map[string]counts{
		"cold":                        {queries: 2, misses: 50, result: "50 cards; first has Sample Award 1"},
		"warm":                        {queries: 1, hits: 50, result: "50 cards; first has Sample Award 1"},
		"after one lawyer is touched": {queries: 2, hits: 49, misses: 1, result: "50 cards; first has New Award, Sample Award 1"},

		"Fetch":      {calls: 1, misses: 100, result: "all answered"},
		"FetchAsync": {calls: 1, misses: 100, result: "called back in arrival order: true"},

		"cached":                        {hits: 1, result: "6 of 6 tours free"},
		"after a booking and one Touch": {calls: 1, misses: 1, result: "5 of 6 tours free"},
		"an unknown building":           {calls: 1, misses: 1, result: "not found"},
		"the same again":                {hits: 1, result: "not found"},

		"old answer while one refresh runs": {hits: 1, result: "5 of 6 tours free"},
		"the refresh arrives":               {calls: 1, result: "nobody waited for it"},
		"old answer while the API is down":  {calls: 1, hits: 1, misses: 1, result: "5 of 6 tours free"},
	}, got, out.String())
}
