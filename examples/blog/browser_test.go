package main

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/servers"
)

func TestAVisitInABrowser(t *testing.T) {
	c := start(t, onRedis(t, servers.Start(t, servers.Redis)))
	b := startBrowser(t)
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(c.url))
	assert.Equal(t, "(absent)", b.text("#panel"))
	b.screenshot("plain")

	b.follow("[name=xray]")
	assert.Equal(t, "site hit", b.text(".site > .xray"))

	b.follow("#comment-4 .edit")
	const comment = "Edited just now, <b>tags</b> and all."
	b.fill("#body", comment)
	b.screenshot("comment")
	b.follow("#save")
	assert.Equal(t, comment, b.text("#comment-4 .body"))
	assert.Equal(t, "comment rebuilt: another version", b.text("#comment-4 > .xray"))
	assert.Equal(t, "3", b.text("#rebuilt"))
	assert.Contains(t, b.outline("#post-1"), "rgb(194, 65, 12)")
	assert.Contains(t, b.outline("#post-2"), "rgb(21, 128, 61)")

	findProgram(t, "sqlite3")
	runInShell(t, b.text("#shell"))
	b.follow("h1 a")
	assert.Equal(t, "From the shell.", b.text("#comment-2 .body"))
	assert.Equal(t, "post rebuilt: touched sql:comments/post_id=1", b.text("#post-1 > .xray"))
	assert.Equal(t, "toolbar hit", b.text(".toolbar > .xray"))
	b.check(`document.querySelector(".site").scrollIntoView(), true`)
	b.screenshot("blog")

	b.follow("nav [href='/authors']")
	b.fill("#author-2 [name=name]", "Sample Egret")
	b.screenshot("authors")
	b.follow("#author-2 button")
	assert.Equal(t, "Sample Egret", b.text("#comment-2 .author"))
	assert.Equal(t, "post rebuilt: touched sql:authors/id=2", b.text("#post-1 > .xray"))

	b.do(chromedp.Click(chromedp.CSS("#greeting")))
	b.screenshot("renamed")
	b.follow("[name=user][value='2']")
	b.follow("[name=language][value=de]")
	assert.Equal(t, "Hallo, Sample Egret", b.text("#greeting"))
	assert.Equal(t, "Als Autor darfst du deine eigenen Kommentare ändern.", b.text("#role")) //nolint:misspell // German
	assert.Equal(t, "Ändern", b.text("#comment-2 .edit"))
	assert.Equal(t, "(absent)", b.text("#comment-1 .edit"))

	b.follow("nav [href='/tours/1']")
	b.follow("[name=book][value='12:00']")
	assert.Equal(t, "Stornieren", b.text("[value='12:00']"))
	assert.Equal(t, "tours rebuilt: touched building/1", b.text(".slots > .xray"))
	b.screenshot("tours")
}

func TestNoPageScrollsSidewaysInAPhonesBrowser(t *testing.T) {
	c := start(t, settings{wrongKey: true, verifyRate: 1})
	c.submit("/authors", "id", "1", "name", strings.Repeat("W", 40))
	c.submit("/comments/2", "body", strings.Repeat("W", 500))
	c.submit(monday, "book", "09:00")
	c.as("user=2").submit(monday, "book", "10:30")
	b := startBrowser(t)
	b.do(chromedp.EmulateViewport(390, 760), chromedp.Navigate(c.url+"/authors"))
	b.follow("[name=xray]")
	pages := map[string]string{"posts": "/", "comment": "/comments/1", "authors": "/authors", "tours": monday, "problem": "/nowhere"}
	for _, language := range languages {
		b.follow("[name=language][value=" + language + "]")
		for name, path := range pages {
			b.do(chromedp.Navigate(c.url + path))
			b.check(`document.querySelector("details")?.setAttribute("open", ""), true`)
			b.check(`document.querySelector(".slots, .site")?.scrollIntoView({block: "nearest"}), true`)
			for _, width := range []int64{320, 390} {
				b.do(chromedp.EmulateViewport(width, 760))
				assert.True(t, b.check(`document.documentElement.scrollWidth <= innerWidth`), "%s in %s at %d", name, language, width)
				b.screenshot(fmt.Sprintf("phone-%d-%s-%s", width, language, name))
			}
		}
	}
}

func TestAMismatchInABrowser(t *testing.T) {
	c := start(t, settings{wrongKey: true, verifyRate: 1})
	b := startBrowser(t)
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(c.url))
	b.screenshot("wrong-key")
	b.follow("#comment-4 .edit")
	b.fill("#body", "Edited under a wrong key.")
	b.follow("#save")
	assert.Equal(t, "comment mismatch", b.text("#comment-4 > .xray"))
	assert.Contains(t, b.outline("#comment-4"), "rgb(162, 28, 175)")
	b.screenshot("mismatch")
	b.follow("#panel [href$='#mismatches']")
	assert.Contains(t, b.text("#mismatches"), "comment")
	b.screenshot("mismatch-debug")
}

func TestTheControlsInABrowser(t *testing.T) {
	c := start(t, settings{})
	b := startBrowser(t)
	step := func(name string, f func(t *testing.T, b browser)) {
		t.Run(name, func(t *testing.T) { f(t, browser{t, b.ctx}) })
	}
	b.do(chromedp.EmulateViewport(390, 760), chromedp.Navigate(c.url))

	step("the toolbar has its style and its script on a hit and after a 304", func(t *testing.T, b browser) {
		for _, visit := range []string{"a miss", "a 304", "a hit"} {
			assert.Equal(t, "flex", b.eval(".toolbar", `.computedStyleMap().get("display").toString()`), visit)
			b.fill("#filter", "DOLLS")
			assert.True(t, b.check(`document.querySelectorAll(".post:not([hidden])").length == 1`), visit)
			if visit == "a miss" {
				b.follow("h1 a")
				assert.True(t, b.check(`performance.getEntriesByType("navigation")[0].transferSize < 1000`))
			} else {
				b.do(chromedp.Navigate(c.url + "/?" + url.QueryEscape(visit)))
			}
		}
	})

	step("an edit with the x-ray off shows what it rebuilt", func(t *testing.T, b browser) {
		b.follow("#comment-1 .edit")
		b.fill("#body", "Edited.")
		b.follow("#save")
		assert.Equal(t, "3", b.text("#rebuilt"))
	})

	step("the user menu opens above the posts and closes again", func(t *testing.T, b browser) {
		const open = `users.matches(":popover-open")`
		b.click("#greeting")
		b.screenshot("menu")
		assert.True(t, b.check(`[...users.children].every(button => {
			const box = button.getBoundingClientRect();
			return button.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
		})`))
		b.do(chromedp.KeyEvent(kb.Escape))
		assert.False(t, b.check(open), "after Escape")
		b.click("#greeting")
		require.True(t, b.check(open))
		b.do(chromedp.MouseClickXY(350, 400))
		assert.False(t, b.check(open), "after a click outside")
	})

	step("a draft survives a change of language but not of user", func(t *testing.T, b browser) {
		b.do(chromedp.Navigate(c.url + "/comments/2"))
		b.fill("#body", "Half a thought")
		b.follow("[name=language][value=de]")
		assert.Equal(t, "Speichern", b.text("#save"))
		assert.Equal(t, "Half a thought", b.eval("#body", ".value"))
		b.click("#greeting")
		b.follow("[name=user][value='2']")
		assert.Equal(t, "I am cached on my own.", b.eval("#body", ".value"))
	})

	step("a field that was left alone is no draft", func(t *testing.T, b browser) {
		b.click("#greeting")
		b.follow("[name=user][value='1']")
		b.follow("nav [href='/authors']")
		b.fill("#name-4", "Sample Ibis")
		c.submit("/authors", "id", "5", "name", "Sample Egret")
		for _, language := range languages {
			b.follow("[name=language][value=" + language + "]")
			assert.Equal(t, "Sample Ibis", b.eval("#name-4", ".value"))
			assert.Equal(t, "Sample Egret", b.eval("#name-5", ".value"))
		}

		b.do(chromedp.Navigate(c.url + "/comments/3"))
		c.submit("/comments/3", "body", "Newer.")
		b.follow("[name=language][value=en]")
		assert.Equal(t, "Newer.", b.eval("#body", ".value"))
	})

	step("a comment that was refused is still a draft", func(t *testing.T, b browser) {
		long := strings.Repeat("a", 501)
		b.eval("#body", `.value = "`+long+`"`)
		b.follow("#save")
		require.Contains(t, b.text("[role=alert]"), "500")
		b.follow("[name=language][value=de]")
		assert.Equal(t, long, b.eval("#body", ".value"))
	})

	step("the filter reads only what authors wrote", func(t *testing.T, b browser) {
		b.follow("h1 a")
		require.NotEqual(t, "(absent)", b.text("#post-1 > .xray"))
		for typed, want := range map[string]string{
			"inside a hit": "0", "post hit": "0", "Ändern": "0", "Kommentare": "0", " dolls ": "1", "newer": "1", "egret": "5",
		} {
			b.fill("#filter", typed)
			assert.Equal(t, want, b.eval(".site", `.querySelectorAll(".post:not([hidden])").length + ""`), typed)
		}
	})

	step("the second half of a double click does not undo the first", func(t *testing.T, b browser) {
		b.do(chromedp.Navigate(c.url + monday))
		b.follow("[name=book][value='09:00']")
		// The page has come back before the second click, which therefore lands on Cancel.
		assert.Equal(t, "ignored", b.eval("[name=cancel]",
			`.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true})) ? "sent" : "ignored"`))
	})

	step("Back shows the current user's page", func(_ *testing.T, b browser) {
		b.follow("h1 a")
		b.follow("nav [href='/authors']")
		b.click("#greeting")
		b.follow("[name=user][value='3']")
		b.check(`!history.go(-2)`)
		b.await(`location.pathname == "/" && user.innerText == "Sample Badger"`)
	})
}
