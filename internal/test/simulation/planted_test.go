package simulation

import (
	"encoding/json"
	"flag"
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

// The simulation is only worth its passes if it fails on a broken cache. So each of plantedBugs is built into a copy of
// the library, behind a switch that an environment variable sets. One build serves them all, and no file changes.

var plant = flag.Bool("sim.planted", false, "check that the simulation catches each planted bug; takes minutes")

const (
	bugVariable = "GENCACHE_PLANTED_BUG"
	opsPerBug   = 4_000_000 // most are caught within a hundredth of this
)

// A bug is wrong code for one place in the library.
type bug struct {
	name, file string // the file's path is from the repository's root
	site       string // text that the file has once, with the right code between « and »
	wrong      string
	form       string // joins the switch, the wrong code and the right code
}

func wrongValue(name, file, site, wrong string) bug {
	return bug{name, file, site, wrong, "plantedValue(%s, %s, %s)"}
}

func wrongStatement(name, file, site, wrong string) bug {
	return bug{name, file, site, wrong, "if %s { %s } else { %s }"}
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

// plantedSources returns the text of each file that has bugs, by its absolute path.
func plantedSources(t *testing.T) map[string]string {
	sources := map[string]string{}
	for _, b := range plantedBugs {
		path, err := filepath.Abs(filepath.Join("..", "..", "..", b.file))
		require.NoError(t, err)
		if sources[path] == "" {
			text, err := os.ReadFile(path)
			require.NoError(t, err, b.name)
			sources[path] = string(text)
		}
		before, rest, _ := strings.Cut(b.site, "«")
		right, after, _ := strings.Cut(rest, "»")
		if n := strings.Count(sources[path], before+right+after); n != 1 {
			t.Errorf("the bug %q no longer applies; give it its new place in bugs_test.go. %s has this %d times, not once:\n%s",
				b.name, b.file, n, b.site)
		}
		switched := fmt.Sprintf(b.form, fmt.Sprintf("plantedBug == %q", b.name), b.wrong, right)
		sources[path] = strings.Replace(sources[path], before+right+after, before+switched+after, 1)
	}
	return sources
}

func TestPlantedBugsStillApply(t *testing.T) { plantedSources(t) }

// buildWithBugs returns the path of this package's test binary, with every bug in it.
func buildWithBugs(t *testing.T) string {
	sources, dir := plantedSources(t), t.TempDir()
	require.False(t, t.Failed())
	packageClause := regexp.MustCompile(`(?m)^package (\w+)`)
	for _, path := range slices.Collect(maps.Keys(sources)) {
		name := packageClause.FindStringSubmatch(sources[path])[1]
		sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(switchSource, name, bugVariable)
	}
	replacements := map[string]string{}
	for path, text := range sources {
		replacements[path] = filepath.Join(dir, fmt.Sprint(len(replacements), ".go"))
		require.NoError(t, os.WriteFile(replacements[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	require.NoError(t, err)
	overlayPath, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simulation.test")
	require.NoError(t, os.WriteFile(overlayPath, overlay, 0o600))
	out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay="+overlayPath, "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "a planted bug no longer compiles:\n%s", out)
	return binary
}

func TestPlantedBugsAreCaught(t *testing.T) {
	if !*plant {
		t.Skip("needs -sim.planted")
	}
	binary := buildWithBugs(t)
	run := func(tests, bugName string, ops int) (string, error) {
		cmd := exec.Command(binary, "-test.run="+tests, fmt.Sprint("-sim.ops=", ops))
		cmd.Env = append(os.Environ(), bugVariable+"="+bugName)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := run("TestEveryRead|TestVerification|TestNoReadMisses", "", opsPerBug/100)
	require.NoError(t, err, "it fails with every bug switched off:\n%s", out)

	// Only the simulation's own verdict counts. A bug that merely crashes the library would prove nothing.
	verdict := regexp.MustCompile(`(?s)\.go:\d+: at \S+ ([^\n]*).*(seed \d+ failed)|panic: (seed \d+): ([^\n]*)`)
	for _, b := range plantedBugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			tests := "TestEveryRead"
			if slices.Contains(verificationBugs, b) {
				tests = "TestVerification"
			} else if slices.Contains(databaseBugs, b) {
				tests = "TestNoReadMisses"
			}
			out, _ := run(tests, b.name, opsPerBug)
			found := verdict.FindStringSubmatch(out)
			require.NotNil(t, found, "not caught:\n%s", out)
			t.Log(strings.TrimSpace(strings.Join(found[1:], " ")))
		})
	}
}
