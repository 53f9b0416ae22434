package main

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

func TestAColdPageReadsEachRowOnceAndAWarmOneNone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, _ func(string)) {
		c := start(t, s)
		// The database answers for the users, the posts, the comments of 20 posts, and the names of 12 authors.
		assert.Equal(t, xrayTotals{Rebuilt: 202, Queries: 222, QueryHits: 222 - 34}, c.get("/").totals())
		warm := c.get("/")
		assert.Equal(t, xrayTotals{Hits: 1, Queries: 1, QueryHits: 1}, warm.totals())
		assert.Equal(t, 201, strings.Count(warm.body, `class="xray inside"`))
	})
}

func TestAWriteSetsNoCookie(t *testing.T) {
	c := start(t, settings{})
	assert.Empty(t, c.submit("/comments/1", "body", "New.").header.Values("Set-Cookie"))
}

func TestAnEditedCommentRebuildsThreeFragments(t *testing.T) {
	c := start(t, settings{})
	c.get("/")
	assert.Equal(t, "/#post-2", c.submit("/comments/12", "body", " Edited.\r\nTwice. ").header.Get("Location"))
	page := c.get("/")
	assert.Equal(t, []string{"Edited.\nTwice."}, page.texts(shownComment)["12"])
	assert.Equal(t, map[string]int{
		"site rebuilt: touched sql:comments/post_id=2": 1,
		"post rebuilt: touched sql:comments/post_id=2": 1, "post hit": 19, "toolbar hit": 1,
		"comment rebuilt: another version": 1, "comment hit": 8,
	}, page.labels())
}

func TestACommentThatIsSavedUnchangedRebuildsNothing(t *testing.T) {
	c := start(t, settings{})
	c.submit("/comments/12", "body", c.get("/").texts(shownComment)["12"][0])
	assert.Equal(t, map[string]int{"site hit": 1}, c.get("/").labels())
}

func TestARenameRebuildsWhatShowsTheAuthor(t *testing.T) {
	c := start(t, settings{})
	c.get("/")
	c.submit("/authors", "id", "2", "name", "Sample Egret") // wrote no post, so only comments depend on it
	page := c.get("/")
	assert.Equal(t, slices.Repeat([]string{"Sample Egret"}, 15), page.texts(shownAuthor)["2"])
	assert.Equal(t, map[string]int{
		"site rebuilt: touched sql:authors/id=2": 1,
		"post rebuilt: touched sql:authors/id=2": 5, "post hit": 15, "toolbar hit": 1,
		"comment rebuilt: touched sql:authors/id=2": 15, "comment hit": 30,
	}, page.labels())
}

func TestUsersShareFragmentsButNotEditLinks(t *testing.T) {
	c := start(t, settings{})
	assert.Equal(t, 180, strings.Count(c.get("/").body, `class="edit"`), "the admin")
	c.as("user=3").get("/")
	page := c.as("user=2").get("/")
	assert.Equal(t, map[string]int{"site hit": 1}, page.labels())
	assert.Equal(t, 15, strings.Count(page.body, `class="edit"`))
	assert.Contains(t, page.body, `id="user">Sample Heron<`)
	c.as("user=2").submit("/comments/2", "body", "My own.")
	c.as("user=2").submit("/authors", "id", "2", "name", "Myself")
}

func TestTheToolbarAndTheSiteAreKeptForEachRoleAndThePostsOnce(t *testing.T) {
	admin := start(t, settings{})
	author := admin.as("user=2")
	admin.get("/")
	assert.Equal(t, map[string]int{"site rebuilt: absent": 1, "toolbar rebuilt: absent": 1, "post hit": 20}, author.get("/").labels())
	for role, c := range map[string]client{"As the admin,": admin, "As an author,": author} {
		page := c.get("/")
		assert.Equal(t, map[string]int{"site hit": 1}, page.labels())
		assert.Contains(t, page.body, `id="role">`+role)
	}
}

func TestTheToolbarsAssetsAreInTheHeadWithEachResponsesNonce(t *testing.T) {
	c := start(t, settings{})
	nonces := map[string]bool{}
	for range 3 { // a miss, then hits
		page := c.get("/")
		nonce := regexp.MustCompile(`'nonce-(\w+)'`).FindStringSubmatch(page.header.Get("Content-Security-Policy"))[1]
		nonces[nonce] = true
		head, _, _ := strings.Cut(page.body, "<header>")
		assert.Equal(t, 1, strings.Count(head, `href="/toolbar.css"`))
		assert.Equal(t, 1, strings.Count(head, `src="/toolbar.js" nonce="`+nonce+`"`))
	}
	assert.Len(t, nonces, 3)
	assert.NotContains(t, c.get("/authors").body, "/toolbar.")
}

func TestLanguagesAreCachedApart(t *testing.T) {
	c := start(t, settings{})
	for _, rebuilt := range []int{202, 0} {
		for language, heading := range map[string]string{"en": "9 comments", "de": "9 Kommentare"} {
			page := c.as("language=" + language).get("/")
			assert.Equal(t, rebuilt, page.totals().Rebuilt, language)
			assert.Equal(t, 20, strings.Count(page.body, "<h3>"+heading), language)
			assert.Equal(t, 180, strings.Count(page.body, `title="`+translate(language, "Author")+`"`), language)
		}
	}
}

func TestEveryTextIsTranslatedAndEveryTranslationUsed(t *testing.T) {
	texts := map[string]bool{}
	for _, tmpl := range templates.Templates() {
		for _, m := range regexp.MustCompile(`\.Text "([^"]+)"`).FindAllStringSubmatch(tmpl.Tree.Root.String(), -1) {
			texts[m[1]] = true
		}
	}
	for _, p := range []problem{
		errBadRequest, errForbidden, errNoSuchPage, errTooLarge, errInternal, errToursDown, errTourTaken, errNotYourTour, errTourBegun,
	} {
		texts[p.Text] = true
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(texts)), slices.Collect(maps.Keys(german)))
}

func TestThePageSaysWhatItIsAndExplainsTheLabels(t *testing.T) {
	page := start(t, settings{}).withoutXray().get("/").body
	assert.Contains(t, page, "This is an example of gencache")
	for _, label := range []any{
		gencache.EventHit, gencache.EventRemoteHit, gencache.EventStaleHit, gencache.EventShared, gencache.EventNotStored,
		gencache.ReasonAbsent, gencache.ReasonOtherVersion, gencache.ReasonTouched, gencache.ReasonExpired,
		gencache.ReasonDeleted, gencache.ReasonOutdatedKey, gencache.ReasonForgotten, gencache.ReasonLogUnheard,
		gencache.ReasonOpenTransaction, gencache.ReasonSchemaChanged, gencache.EventMismatch, "rebuilt", "inside a hit", "no copy of this version",
	} {
		assert.Contains(t, page, fmt.Sprintf(">%s</dt><dd>", label))
	}
}

func TestAnUnchangedPageAnswers304(t *testing.T) {
	c := start(t, settings{}).withoutXray()
	first := c.get("/")
	assert.NotContains(t, first.body, `class="xray`)
	c = c.with("If-None-Match", first.header.Get("ETag"))
	again := c.do(http.MethodGet, "/", "")
	assert.Equal(t, http.StatusNotModified, again.status, "cached output equals the first render")
	assert.Empty(t, again.body)
	assert.Empty(t, again.header.Get("Content-Security-Policy"), "a new nonce would block the scripts of the browser's copy")

	c.with("Cookie", "user=2").get("/")
	c.with("Cookie", "language=de").get("/")
	c.submit("/comments/1", "body", "New.")
	c.get("/")
}

func TestUsersTextStaysText(t *testing.T) {
	c := start(t, settings{})
	const text = `"><i>'; -- </textarea>{{.}}<gc-1> &lt; é`
	c.submit("/comments/1", "body", text)
	c.submit("/authors", "id", "1", "name", text)
	for _, path := range []string{"/", "/", "/comments/1", "/authors", `/nowhere"><i>`} {
		assert.NotContains(t, c.do(http.MethodGet, path, "").body, "<i>", path)
	}
	page := c.get("/")
	assert.Equal(t, text, page.texts(shownComment)["1"][0])
	assert.Equal(t, text, page.texts(shownAuthor)["1"][0])
}

func TestNamesInAnyScriptAreAccepted(t *testing.T) {
	c := start(t, settings{})
	for _, name := range []string{"李", "می\u200cخواهم", "👩\u200d🔬", "e\u0301", "?"} {
		c.submit("/authors", "id", "1", "name", name)
		assert.Equal(t, name, c.get("/").texts(shownAuthor)["1"][0])
	}
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, _ func(string)) { tryBadInput(t, start(t, s)) })
}

func tryBadInput(t *testing.T, c client) {
	before := c.withoutXray().get("/").header.Get("ETag")
	for _, test := range []struct {
		name, request, body string
		as                  client
		status              int
	}{
		{"unknown page", "GET /nowhere", "", c, 404},
		{"unknown comment", "GET /comments/999", "", c, 404},
		{"huge comment id", "GET /comments/99999999999", "", c, 404},
		{"comment id is no number", "POST /comments/x", "body=a", c, 404},
		{"empty comment", "POST /comments/1", "body=+", c, 422},
		{"long comment", "POST /comments/1", "body=" + strings.Repeat("a", 501), c, 422},
		{"huge comment", "POST /comments/1", "body=" + strings.Repeat("a", 70_000), c, 413},
		{"not UTF-8", "POST /comments/1", "body=a%FF", c, 422},
		{"control character", "POST /comments/1", "body=a%00", c, 422},
		{"broken form", "POST /comments/1", "body=%zz", c, 400},
		{"another's comment", "POST /comments/1", "body=a", c.as("user=2"), 403},
		{"form on another site", "POST /comments/1", "body=a", c.with("Sec-Fetch-Site", "cross-site"), 403},
		{"unknown author", "POST /authors", "id=99&name=a", c, 404},
		{"another's name", "POST /authors", "id=1&name=a", c.as("user=2"), 403},
		{"long name", "POST /authors", "id=1&name=" + strings.Repeat("a", 41), c, 422},
		{"name of a zero-width space", "POST /authors", "id=1&name=%E2%80%8B", c, 422},
		{"name of blank letters", "POST /authors", form("id", "1", "name", "\u3164 \u2800\ufe0f\u2060"), c, 422},
		{"comment that cannot be seen", "POST /comments/1", form("body", "\u200b\n\u00ad"), c, 422},
		{"name of two lines", "POST /authors", "id=1&name=a%0Ab", c, 422},
		{"unknown user", "POST /settings", "user=99", c, 400},
		{"unknown language", "POST /settings", "language=xx", c, 400},
		{"nonsense cookies", "GET /", "", c.as("user=x; language=xx"), 200},
		{"unknown building", "GET /tours/99", "", c, 404},
		{"no such date", "GET /tours/1?date=2030-02-30", "", c, 400},
		{"no such time", "POST /tours/1", "book=03:00", c, 404},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		assert.Equal(t, test.status, test.as.do(method, path, test.body).status, test.name)
	}
	assert.Equal(t, before, c.withoutXray().get("/").header.Get("ETag"))
}

func TestASettingLeadsBackOnlyToTheBlogsOwnPages(t *testing.T) {
	c := start(t, settings{})
	for back, want := range map[string]string{
		"/tours/2?date=2030-01-07": "/tours/2?date=2030-01-07", "/authors": "/authors",
		"": "/", "//example.invalid": "/", `/\example.invalid`: "/", "/authors\r\nX: y": "/",
	} {
		r := c.submit("/settings", "language", "de", "back", back)
		assert.Equal(t, want, r.header.Get("Location"))
		assert.Contains(t, r.header.Get("Set-Cookie"), "language=de")
	}
}

func TestADatabaseThatCannotBeOpenedIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "no such folder", "blog.db")
	require.ErrorContains(t, run(t.Context(), settings{addr: "127.0.0.1:0", db: path}, nil), path)
}
