package differential

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/test/planted"
)

// The fuzzer is only worth its passes if it fails on an unsound rule. So an unsound version of each rule is built into a
// copy of the library, and run on a database where it matters.

var plant = flag.Bool("differential.planted", false, "check that the fuzzer catches each planted bug; takes a minute or two")

const (
	root        = "../.."
	seedsPerBug = 8 // most are caught by the first
)

func allBugs() (all []planted.Bug) {
	for _, engine := range slices.Sorted(maps.Keys(plantedBugs)) {
		for _, b := range plantedBugs[engine] {
			all = append(all, b.Bug)
		}
	}
	return all
}

func TestPlantedBugsStillApply(t *testing.T) { planted.Sources(t, root, allBugs()) }

func TestPlantedBugsAreCaught(t *testing.T) {
	if !*plant {
		t.Skip("needs -differential.planted")
	}
	binary := planted.Build(t, root, allBugs())
	// Only a wrong answer from the cache counts. A bug that merely crashes the library would prove nothing.
	verdict := regexp.MustCompile(`(?s)the cache and the database disagree.*query: +([^\n]*)\s+cache: [^\n]*error: <nil>.*differential\.(seed=\d+)`)
	for engine, bugs := range plantedBugs {
		for _, b := range bugs {
			t.Run(fmt.Sprint(engine, "/", b.Name), func(t *testing.T) {
				t.Parallel()
				out, _ := binary.Run(b.Name, fmt.Sprint("-test.run=TestLoaders/", engine),
					fmt.Sprint("-differential.seeds=", seedsPerBug), "-differential.match="+b.match)
				found := verdict.FindStringSubmatch(out)
				require.NotNil(t, found, "not caught:\n%s", out[max(len(out)-2000, 0):])
				t.Log(found[2], found[1])
			})
		}
	}
}
