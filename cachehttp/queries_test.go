package cachehttp

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestOfAThousandShapesThePageShowsThoseThatMatter(t *testing.T) {
	all := make([]gencache.QueryStats, 1000)
	for i := range all {
		all[i] = gencache.QueryStats{Calls: 1, Saved: time.Duration(i)}
	}
	all[0].Avoidable = time.Second
	all[500].Mismatches = 1
	r := reportQueries(all, false)
	assert.Len(t, r.ToMend, 1)
	require.Len(t, r.Others, shownQueries)
	assert.EqualValues(t, 500, r.Others[0].Saved, "the one with a mismatch")
	assert.EqualValues(t, 999, r.Others[1].Saved)
	assert.Equal(t, 999-shownQueries, r.More)
	assert.EqualValues(t, 1000, r.Total.Calls)
}

func TestALongQueryKeepsItsConditionsAndIsWholeOnThePausedPage(t *testing.T) {
	const end = " FROM posts WHERE id = ?"
	long := []gencache.QueryStats{{Shape: "SELECT " + strings.Repeat("é, ", 500) + "id" + end}}
	abridged := reportQueries(long, false).Others[0].Shape
	assert.Regexp(t, `^SELECT [é, ]{40,80}… FROM posts WHERE id = \?$`, abridged)
	assert.Equal(t, long[0].Shape, reportQueries(long, true).Others[0].Shape)
}

func TestAShapeThatHasStartedAgainMakesNoCounterRunBackwards(t *testing.T) {
	before := []gencache.QueryStats{{Shape: "kept", Calls: 5, Passed: 5}, {Shape: "again", Calls: 9, Passed: 9}, {Shape: "gone", Passed: 7}}
	after := []gencache.QueryStats{{Shape: "kept", Calls: 8, Passed: 8}, {Shape: "again", Calls: 2, Passed: 2}}
	assert.EqualValues(t, 3+2, queriesBetween(before, after).Passed)
}
