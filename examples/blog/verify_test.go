package main

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/servers"
)

func TestTheWrongKeyShowsAnEditedCommentAsItWas(t *testing.T) {
	c := start(t, settings{wrongKey: true})
	before := c.get("/").texts(shownComment)["12"]
	c.submit("/comments/12", "body", "Edited.")
	page := c.get("/")
	assert.Equal(t, before, page.texts(shownComment)["12"])
	assert.Contains(t, page.body, "-verify-rate 1")
}

func TestVerificationFindsTheWrongKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, _ func(string)) {
		s.wrongKey = true
		s.verifyRate = 1
		c := start(t, s)
		c.get("/")
		c.submit("/comments/12", "body", "Edited.")
		page := c.get("/")
		assert.Equal(t, []string{"Edited."}, page.texts(shownComment)["12"])
		assert.Equal(t, 1, page.labels()["comment mismatch"])
		assert.Equal(t, 1, page.totals().Mismatches)

		assert.Equal(t, []string{"Edited."}, c.get("/").texts(shownComment)["12"])
		assert.EqualValues(t, 1, c.blog.store.Stats().Caches["fragments"].Mismatches)
	})
}

func TestVerificationFindsNothingWithTheRightKeys(t *testing.T) {
	c := start(t, settings{verifyRate: 1})
	visit := func() {
		for _, cookies := range []string{"", "user=2", "language=de"} {
			c.as(cookies).get("/")
			c.as(cookies).get(monday)
		}
	}
	visit()
	c.submit("/comments/12", "body", "Edited.")
	c.submit("/authors", "id", "2", "name", "Sample Egret")
	c.submit(monday, "book", "09:00")
	visit()
	for name, stats := range c.blog.store.Stats().Caches {
		assert.Positive(t, stats.Verified, name)
		assert.Zero(t, stats.Mismatches, name)
	}
}

func TestTheWrongKeyReachesNoOtherCopyThroughRedis(t *testing.T) {
	s := onRedis(t, servers.Start(t, servers.Redis))
	right := start(t, s)
	s.wrongKey = true
	wrong := start(t, s)
	wrong.get("/")
	wrong.submit("/comments/12", "body", "Edited.")
	wrong.get("/")
	assert.Equal(t, []string{"Edited."}, right.get("/").texts(shownComment)["12"])
}

func TestAVerifyRateOutOfRangeIsNamed(t *testing.T) {
	for _, rate := range []float64{-1, 50, math.NaN()} {
		require.ErrorContains(t, run(t.Context(), settings{addr: "127.0.0.1:0", verifyRate: rate}, nil), "-verify-rate")
	}
}
