package fragment_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
)

// files takes names and contents in turn.
func files(pairs ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		fsys[pairs[0]] = &fstest.MapFile{Data: []byte(pairs[1])}
	}
	return fsys
}

func digest(t *testing.T, fsys fs.FS) string {
	t.Helper()
	d, err := fragment.Digest(fsys)
	require.NoError(t, err)
	return d
}

func TestDigestChangesWithAnyFile(t *testing.T) {
	seen := map[string]string{}
	for change, fsys := range map[string]fs.FS{
		"none":                 files("a", "xy", "sub/b", "z"),
		"edited":               files("a", "xy", "sub/b", "Z"),
		"added, though empty":  files("a", "xy", "sub/b", "z", "c", ""),
		"removed":              files("a", "xy"),
		"renamed":              files("a", "xy", "sub/c", "z"),
		"moved":                files("a", "xy", "b", "z"),
		"swapped":              files("a", "z", "sub/b", "xy"),
		"a byte moved between": files("a", "x", "sub/b", "yz"),
	} {
		d := digest(t, fsys)
		assert.NotContains(t, seen, d, "%s and %s", change, seen[d])
		seen[d] = change
	}
}

func TestDigestIgnoresTimesAndModes(t *testing.T) {
	before := files("a", "x")
	after := maps.Clone(before)
	after["a"] = &fstest.MapFile{Data: []byte("x"), ModTime: time.Now(), Mode: 0o600}
	assert.Equal(t, digest(t, before), digest(t, after))
}

func TestDigestFollowsLinks(t *testing.T) {
	dir, shared := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(shared, files("a", "x")))
	if err := os.Symlink(shared, filepath.Join(dir, "shared")); err != nil {
		t.Skip("no symbolic links:", err)
	}
	assert.Equal(t, digest(t, files("shared/a", "x")), digest(t, os.DirFS(dir)))

	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	_, err := fragment.Digest(os.DirFS(dir))
	assert.Error(t, err)
}

func TestDigestOfNothingIsAnError(t *testing.T) {
	for _, fsys := range []fs.FS{nil, files(), os.DirFS(filepath.Join(t.TempDir(), "missing"))} {
		_, err := fragment.Digest(fsys)
		assert.Error(t, err)
	}
}

func TestAnEditedInnerTemplateShowsInTheOuterFragmentAfterADeploy(t *testing.T) {
	remote := cachetest.NewRemote()
	deploy := func(inner string) (html string, runs int) {
		s := newSite(t, fragment.Options{Remote: remote, Version: digest(t, files("outer", "{}", "inner", inner))})
		outer := around("outer", around("inner", text(inner)).of())
		html = s.show(outer.of())
		return html, outer.runs
	}
	deploy("old")
	html, _ := deploy("new")
	assert.Equal(t, "{{new}}", html)

	html, runs := deploy("old")
	assert.Equal(t, "{{old}}", html)
	assert.Zero(t, runs, "the builds keep their fragments side by side")
}
