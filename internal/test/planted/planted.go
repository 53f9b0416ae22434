// Package planted builds bugs into a copy of the library, to show that a random test can fail. Each bug is behind a
// switch that an environment variable sets, so one build serves them all, and no file changes.
package planted

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const bugVariable = "GENCACHE_PLANTED_BUG"

// A Bug is wrong code for one place in the library.
type Bug struct {
	Name string

	file  string // its path from the repository's root
	site  string // text that the file has once, with the right code between « and »
	wrong string
	form  string // joins the switch, the wrong code and the right code
}

// WrongValue returns a bug that replaces an expression. Both expressions are evaluated.
func WrongValue(name, file, site, wrong string) Bug {
	return Bug{name, file, site, wrong, "plantedValue(%s, %s, %s)"}
}

// WrongStatement returns a bug that replaces a statement.
func WrongStatement(name, file, site, wrong string) Bug {
	return Bug{name, file, site, wrong, "if %s { %s } else { %s }"}
}

// switchSource is added to each package that has a bug.
const switchSource = `package %s

import "os"

var plantedBug = os.Getenv(%q)

func plantedValue[T any](on bool, wrong, right T) T {
	if on {
		return wrong
	}
	return right
}
`

// Sources returns the text of each file that has bugs, by its absolute path. It fails the test if a bug no longer
// applies. Root is the path of the repository.
func Sources(t *testing.T, root string, bugs []Bug) map[string]string {
	sources := map[string]string{}
	for _, b := range bugs {
		path, err := filepath.Abs(filepath.Join(root, b.file))
		require.NoError(t, err)
		if sources[path] == "" {
			text, err := os.ReadFile(path)
			require.NoError(t, err, b.Name)
			sources[path] = string(text)
		}
		before, rest, _ := strings.Cut(b.site, "«")
		right, after, _ := strings.Cut(rest, "»")
		if n := strings.Count(sources[path], before+right+after); n != 1 {
			t.Errorf("the bug %q no longer applies; give it its new place in bugs_test.go. %s has this %d times, not once:\n%s",
				b.Name, b.file, n, b.site)
		}
		switched := fmt.Sprintf(b.form, fmt.Sprintf("plantedBug == %q", b.Name), b.wrong, right)
		sources[path] = strings.Replace(sources[path], before+right+after, before+switched+after, 1)
	}
	return sources
}

// A Binary is the path of a test binary with bugs in it.
type Binary string

// Build builds the tests of the calling package, with every bug.
func Build(t *testing.T, root string, bugs []Bug) Binary {
	sources := Sources(t, root, bugs)
	require.False(t, t.Failed())
	packageClause := regexp.MustCompile(`(?m)^package (\w+)`)
	for _, path := range slices.Collect(maps.Keys(sources)) {
		name := packageClause.FindStringSubmatch(sources[path])[1]
		sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(switchSource, name, bugVariable)
	}
	dir := t.TempDir()
	replacements := map[string]string{}
	for path, text := range sources {
		replacements[path] = filepath.Join(dir, fmt.Sprint(len(replacements), ".go"))
		require.NoError(t, os.WriteFile(replacements[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	require.NoError(t, err)
	overlayPath := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlayPath, overlay, 0o600))
	binary := filepath.Join(dir, "planted.test")
	out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay="+overlayPath, "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "a planted bug no longer compiles:\n%s", out)
	return Binary(binary)
}

// Run runs the binary with one bug switched on, or none for "", and returns what it printed.
func (b Binary) Run(bugName string, args ...string) (string, error) {
	cmd := exec.Command(string(b), args...)
	cmd.Env = append(os.Environ(), bugVariable+"="+bugName)
	out, err := cmd.CombinedOutput()
	return string(out), err
}
