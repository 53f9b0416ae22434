package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var printedRound = regexp.MustCompile(`(?m)^(\S.*?) +(\d+) +(\d+) +[\d.]+ ms +(.*)$`)

func TestTheCacheAnswersRepeatedQueriesAndAnOutsideEditShowsAtOnce(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 20))
	var rounds [][]string
	for _, match := range printedRound.FindAllStringSubmatch(out.String(), -1) {
		rounds = append(rounds, match[1:])
	}
	const before = "Shop 1: 20 orders, $77, mostly coffee"
	assert.Equal(t, [][]string{
		{"without the cache", "600", "0", before},
		{"with it, cold", "600", "570", before},
		{"with it, warm", "600", "600", before},
		// Only the two queries of that shop's orders run again.
		{"straight after", "600", "598", "Shop 1: 21 orders, $9077, mostly cake"},
	}, rounds, out.String())
}
