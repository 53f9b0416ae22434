package main

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testSecret = "a secret for tests"

// lacking skips a test for want of a program or a server, unless those are required.
func lacking(t *testing.T, what string) {
	t.Helper()
	require.NotEqual(t, "1", os.Getenv("GENCACHE_REQUIRE_SERVERS"), "the test needs %s", what)
	t.Skip("the test needs", what)
}

func findProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		lacking(t, name)
	}
	return path
}

// client visits one running copy of the blog. It keeps no cookies and follows no redirects.
type client struct {
	t      *testing.T
	blog   *blog
	url    string
	header http.Header
}

// start runs a copy until the test ends, and returns a client that has the x-ray on.
func start(t *testing.T, s settings) client {
	t.Helper()
	s.addr, s.webhookSecret = "127.0.0.1:0", testSecret
	if s.redis == "" {
		s.redisTimeout = 10 * time.Second // it also bounds the webhook's touch, which a busy machine can delay
	}
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan client), make(chan error, 1)
	go func() {
		done <- run(ctx, s, func(b *blog, url, _ string) { ready <- client{t, b, url, http.Header{}} })
	}()
	select {
	case c := <-ready:
		t.Cleanup(func() {
			http.DefaultClient.CloseIdleConnections()
			cancel()
			assert.NoError(t, <-done)
		})
		return c.as("")
	case err := <-done:
		cancel()
		require.FailNow(t, "the blog did not start", err)
		return client{}
	}
}

func (c client) with(header, value string) client {
	c.header = c.header.Clone()
	c.header.Set(header, value)
	return c
}

// as replaces the cookies, and leaves the x-ray on.
func (c client) as(cookies string) client { return c.with("Cookie", "xray=on; "+cookies) }

func (c client) withoutXray() client { return c.with("Cookie", "") }

type reply struct {
	status int
	header http.Header
	body   string
}

func (c client) try(method, path, body string) (reply, error) {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header = c.with("Content-Type", "application/x-www-form-urlencoded").header
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	return reply{res.StatusCode, res.Header, string(text)}, err
}

func (c client) do(method, path, body string) reply {
	c.t.Helper()
	r, err := c.try(method, path, body)
	require.NoError(c.t, err)
	return r
}

// get expects a page.
func (c client) get(path string) reply {
	c.t.Helper()
	r := c.do(http.MethodGet, path, "")
	require.Equal(c.t, http.StatusOK, r.status, r.body)
	return r
}

// submit expects a form, given as names and values, to be accepted.
func (c client) submit(path string, fields ...string) reply {
	c.t.Helper()
	r := c.do(http.MethodPost, path, form(fields...))
	require.Equal(c.t, http.StatusSeeOther, r.status, r.body)
	return r
}

func form(fields ...string) string {
	values := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		values.Add(fields[i], fields[i+1])
	}
	return values.Encode()
}

var (
	shownComment = regexp.MustCompile(`data-comment="(\d+)">([^<]*)<`)
	shownAuthor  = regexp.MustCompile(`data-author="(\d+)"[^>]*>([^<]*)<`)
	shownTotal   = regexp.MustCompile(`<dd id="(\w+)">(\d+)<`)
	shownLabel   = regexp.MustCompile(`<span class="xray \w+" lang="en"><b>(\w+)</b> ([^<]*)<`)
)

// texts returns the unescaped texts that a pattern finds, by id.
func (r reply) texts(pattern *regexp.Regexp) map[string][]string {
	found := map[string][]string{}
	for _, m := range pattern.FindAllStringSubmatch(r.body, -1) {
		found[m[1]] = append(found[m[1]], html.UnescapeString(m[2]))
	}
	return found
}

// totals returns the x-ray's panel.
func (r reply) totals() xrayTotals {
	shown := r.texts(shownTotal)
	number := func(id string) int {
		n, _ := strconv.Atoi(strings.Join(shown[id], " ")) // the panel leaves out some that are 0
		return n
	}
	return xrayTotals{
		Hits: number("hits"), Rebuilt: number("rebuilt"), Mismatches: number("mismatches"),
		Queries: number("queries"), QueryHits: number("queryhits"), Reads: number("reads"), Writes: number("writes"),
	}
}

// labels counts the x-ray's labels by their text, such as "post hit".
func (r reply) labels() map[string]int {
	counts := map[string]int{}
	for name, texts := range r.texts(shownLabel) {
		for _, text := range texts {
			counts[name+" "+text]++
		}
	}
	return counts
}
