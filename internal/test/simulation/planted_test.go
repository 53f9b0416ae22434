package simulation

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/test/planted"
)

// The simulation is only worth its passes if it fails on a broken cache. So each of plantedBugs is built into a copy of
// the library.

var plant = flag.Bool("sim.planted", false, "check that the simulation catches each planted bug; takes minutes")

const (
	root      = "../../.."
	opsPerBug = 4_000_000 // most are caught within a hundredth of this
)

type bug = planted.Bug

var (
	wrongValue     = planted.WrongValue
	wrongStatement = planted.WrongStatement
)

func TestPlantedBugsStillApply(t *testing.T) { planted.Sources(t, root, plantedBugs) }

func TestPlantedBugsAreCaught(t *testing.T) {
	if !*plant {
		t.Skip("needs -sim.planted")
	}
	binary := planted.Build(t, root, plantedBugs)
	run := func(tests, bugName string, ops int) (string, error) {
		return binary.Run(bugName, "-test.run="+tests, "-test.failfast", fmt.Sprint("-sim.ops=", ops))
	}
	out, err := run("TestEveryRead|TestVerification|TestNoReadMisses", "", opsPerBug/100)
	require.NoError(t, err, "it fails with every bug switched off:\n%s", out)

	// Only the simulation's own verdict counts. A bug that merely crashes the library would prove nothing.
	verdict := regexp.MustCompile(`(?s)\.go:\d+: at \S+ ([^\n]*).*(seed \d+ failed)|panic: (seed \d+): ([^\n]*)`)
	for _, b := range plantedBugs {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			tests := "TestEveryRead"
			if slices.Contains(verificationBugs, b) {
				tests = "TestVerification"
			} else if slices.Contains(databaseBugs, b) {
				tests = "TestNoReadMisses"
			}
			out, _ := run(tests, b.Name, opsPerBug)
			found := verdict.FindStringSubmatch(out)
			require.NotNil(t, found, "not caught:\n%s", out)
			t.Log(strings.TrimSpace(strings.Join(found[1:], " ")))
		})
	}
}
