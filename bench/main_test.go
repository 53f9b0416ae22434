package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/bench/internal/pages"
	"github.com/gencache/gencache/bench/internal/report"
)

// blankDocs returns a folder with the real page, emptied of its results.
func blankDocs(t *testing.T) (dir, page string) {
	dir, page = t.TempDir(), read(t, filepath.Join("..", "docs", report.Page))
	for _, s := range sections {
		var err error
		page, err = report.Replace(page, s.name, "blank")
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, report.Page), []byte(page), 0o600))
	return dir, page
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func requireServers(t *testing.T) {
	_, err := exec.LookPath("redis-server")
	if err == nil && os.Getenv(pages.PostgresVariable) != "" {
		return
	}
	if os.Getenv("GENCACHE_REQUIRE_SERVERS") == "1" {
		t.Fatal("needs redis-server and " + pages.PostgresVariable)
	}
	t.Skip("needs redis-server and " + pages.PostgresVariable)
}

// neverStale returns a pattern for an application's row whose last column counts no stale reads.
func neverStale(cache string) string {
	return `(?m)^\| ` + cache + ` +\|.*\| +0, 0, 0 \|$`
}

func TestAQuickRunRewritesOnlyItsSection(t *testing.T) {
	for section, want := range map[string]struct {
		chart string
		text  []string
	}{
		"hit-ratio": {"hit-ratio.svg", []string{`\| burst +\|.*\d\.\d \|`, `one in ten`, `Not measured: the real traces`}},
		"speed":     {"speed.svg", []string{`2k/gen/1`, `first three hits`, `first call`, `dataloadgen`}},
		"latency":   {"", []string{`p99\.9`, `otter write`}},
		"memory":    {"", []string{`2k read`, `200 KiB`}},
		"pages": {"fragments.svg", []string{
			`gencache +\| +6 \|`, `per collection +\| +44 \|`, `per fragment +\| +402 \|`, // round trips
			`\| 90% +\|[^|]+\| +2 \|[^|]+\| +6 \|[^|]+\| +2 \|`, // queries
			`sqlkey.Scan`, `go-redis/cache`,
		}},
		"forum":        {"application.svg", []string{neverStale("gencache"), neverStale("no cache")}},
		"tracker":      {"", []string{`3 processes, 1ms from`, neverStale("sqlcache")}},
		"database-log": {"", []string{`PostgreSQL.*SQLite`, `16 writers +\| +\d+\.\d\d \|`, `\d+ in \d`}},
	} {
		t.Run(section, func(t *testing.T) {
			if slices.Contains([]string{"pages", "forum", "tracker", "database-log"}, section) {
				requireServers(t)
			}
			docs, blank := blankDocs(t)
			var printed strings.Builder
			require.NoError(t, bench([]string{"-quick", "-sections", section, "-write", "-docs", docs}, &printed, io.Discard))

			page := read(t, filepath.Join(docs, report.Page))
			for _, pattern := range append(want.text, `A quick run`) {
				assert.Regexp(t, pattern, page)
				assert.Regexp(t, pattern, printed.String())
			}
			assert.NotContains(t, page, "keys per call, not 0", "a row of hits missed")
			if want.chart != "" {
				assert.Contains(t, page, "(images/"+want.chart+")")
				assert.FileExists(t, filepath.Join(docs, "images", want.chart))
			}
			rest, err := report.Replace(page, section, "blank")
			require.NoError(t, err)
			assert.Equal(t, blank, rest)
		})
	}
}

func TestFiltersChooseWhatRunsAndNothingIsWrittenUnasked(t *testing.T) {
	docs, blank := blankDocs(t)
	profile := filepath.Join(t.TempDir(), "cpu.prof")
	var progress strings.Builder
	args := []string{"-quick", "-rows", "^get/2k/gen/1$|^burst$", "-caches", "^gencache$", "-docs", docs, "-cpuprofile", profile}
	require.NoError(t, bench(args, io.Discard, &progress))

	assert.Regexp(t, `^burst +gencache .*\nget/2k/gen/1 +\| gencache [^|]*$`, progress.String())
	assert.NotEmpty(t, read(t, profile))
	assert.Equal(t, blank, read(t, filepath.Join(docs, report.Page)))
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-sections speed,sped":                `unknown section "sped"`,
		"-rows (":                             "missing closing )",
		"-rounds -1":                          "negative",
		"speed":                               "unexpected argument",
		"-rows nosuchrow":                     "nothing was measured",
		"-write -rows get":                    "whole sections",
		"-write -docs nowhere":                report.Page,
		"-sections hit-ratio -traces nowhere": "orm-busy.txt.gz",
		"-sections memory -cpuprofile no/such/to": "no/such/to",
	} {
		assert.ErrorContains(t, bench(strings.Fields("-quick "+args), io.Discard, io.Discard), want, args)
	}
}
