package test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var repository = os.DirFS("../..")

// filesEndingIn returns the text of the repository's files with an extension, by path.
func filesEndingIn(t *testing.T, extension string) map[string]string {
	t.Helper()
	if _, err := fs.Stat(repository, "examples"); err != nil {
		t.Skip("the manual spans all modules, and this is the root module on its own")
	}
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != extension {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		files[name] = string(text)
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

func TestGoCodeInTheManualIsAnExcerptOfCompiledCode(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var source strings.Builder
	for _, text := range filesEndingIn(t, ".go") {
		source.WriteString(squeeze(text) + "\n")
	}
	block := regexp.MustCompile("(?s)```go\n(.*?)```")
	for name, text := range filesEndingIn(t, ".md") {
		for _, match := range block.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(source.String(), squeeze(match[1])) {
				t.Errorf("%s: no Go file holds this block:\n%s", name, match[1])
			}
		}
	}
}

func TestLinksInTheManualLeadToFilesAndHeadings(t *testing.T) {
	code := regexp.MustCompile("(?s)```.*?```|`.*?`")
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	pages := filesEndingIn(t, ".md")
	for name, text := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target := name
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			_, err := fs.Stat(repository, target)
			assert.NoError(t, err, "a link in %s", name)
			if anchor := match[2]; anchor != "" {
				assert.Contains(t, anchorsOf(pages[target]), anchor, "a link in %s to %s", name, target)
			}
		}
	}
}

// anchorsOf returns the anchors that GitHub makes of a page's headings.
func anchorsOf(page string) (anchors []string) {
	heading := regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTestsNamedInTheManualExist(t *testing.T) {
	var source strings.Builder
	for _, text := range filesEndingIn(t, ".go") {
		source.WriteString(text)
	}
	test := regexp.MustCompile("`((?:Test|Fuzz|Benchmark)[A-Z]\\w*)`")
	for name, text := range filesEndingIn(t, ".md") {
		for _, match := range test.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(source.String(), "func "+match[1]+"(") {
				t.Errorf("%s names %s, which does not exist", name, match[1])
			}
		}
	}
}
