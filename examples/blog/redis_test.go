package main

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/integration/servers"
)

// onRedis has a new database, and a timeout so long that a busy machine changes no count.
func onRedis(t *testing.T, redis *servers.Server) settings {
	return settings{redis: redis.Addr, redisTimeout: 10 * time.Second, db: filepath.Join(t.TempDir(), "a blog?#%.db")}
}

func startTwo(t *testing.T, s settings) (a, b client) {
	return start(t, s), start(t, s)
}

func TestAnEditInOneCopyAppearsInTheOther(t *testing.T) {
	a, b := startTwo(t, onRedis(t, servers.Start(t, servers.Redis)))
	assert.Equal(t, xrayTotals{Rebuilt: 202, Reads: 3, Writes: 3, Queries: 222, QueryHits: 188}, a.get("/").totals())
	assert.Equal(t, xrayTotals{Hits: 1, Reads: 2, Queries: 1}, b.get("/").totals(), "one read finds that the site varies by role")
	assert.Equal(t, xrayTotals{Hits: 1, Queries: 1, QueryHits: 1}, b.get("/").totals())

	a.submit("/comments/12", "body", "From the first copy.")
	page := b.get("/")
	assert.Equal(t, []string{"From the first copy."}, page.texts(shownComment)["12"])
	assert.Equal(t, 3, page.totals().Rebuilt)
	assert.Equal(t, map[string]int{"site remote hit": 1}, a.get("/").labels())

	b.submit("/authors", "id", "2", "name", "Sample Egret")
	assert.Equal(t, slices.Repeat([]string{"Sample Egret"}, 15), a.get("/").texts(shownAuthor)["2"])

	b.get(monday)
	assert.Equal(t, map[string]int{"tours remote hit": 1}, a.get(monday).labels())
	a.submit(monday, "book", "09:00")
	assert.Contains(t, b.get(monday).body, `name="cancel" value="09:00"`)
}

func TestCopiesWithOneRedisShareADatabaseByDefault(t *testing.T) {
	s := settings{redis: servers.Start(t, servers.Redis).Addr}
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	a, b := startTwo(t, s)
	a.submit("/comments/1", "body", "Shared.")
	assert.Equal(t, []string{"Shared."}, b.get("/").texts(shownComment)["1"])

	a.submit("/authors", "id", "2", "name", "Sample Egret")
	a.get("/")
	s.db = filepath.Join(t.TempDir(), "another.db")
	assert.Equal(t, 202, start(t, s).get("/").totals().Rebuilt, "another database shares nothing")
}

func TestTheBlogOutlivesItsRedis(t *testing.T) {
	redis := servers.Start(t, servers.Redis)
	s := onRedis(t, redis)
	s.redisTimeout = 0 // the store's default
	a, b := startTwo(t, s)
	a.get("/")
	b.get("/")

	redis.Kill()
	a.submit("/comments/1", "body", "Without Redis.")
	a.submit("/authors", "id", "2", "name", "Sample Egret")
	renamed := slices.Repeat([]string{"Sample Egret"}, 15)
	assert.Equal(t, renamed, a.get("/").texts(shownAuthor)["2"])
	page := b.get("/")
	assert.Equal(t, []string{"Without Redis."}, page.texts(shownComment)["1"])
	assert.Equal(t, renamed, page.texts(shownAuthor)["2"])

	redis.Restart(t)
	assert.Equal(t, renamed, b.get("/").texts(shownAuthor)["2"])
}

func TestACopyWithAnEmptyMemorySaysWhyRedisDidNotAnswer(t *testing.T) {
	s := onRedis(t, servers.Start(t, servers.Redis))
	a := start(t, s)
	a.get("/")
	a.submit("/comments/12", "body", "Edited.")
	assert.Equal(t, map[string]int{
		"site rebuilt: touched sql:comments/post_id=2": 1,
		"post rebuilt: touched sql:comments/post_id=2": 1, "post remote hit": 19, "toolbar remote hit": 1,
		"comment rebuilt: no copy of this version": 1, "comment remote hit": 8,
	}, start(t, s).get("/").labels())

	a.submit("/authors", "id", "2", "name", "Sample Egret")
	assert.Equal(t, 15, start(t, s).get("/").labels()["comment rebuilt: touched sql:authors/id=2"])
}
