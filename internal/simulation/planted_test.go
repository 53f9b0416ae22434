package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plant = flag.Bool("sim.planted", false, "check that the simulation catches each planted bug; takes minutes")

// The simulation is only worth its passes if it fails on a broken cache. Each bug is built in through an overlay,
// so no file changes.
func TestPlantedBugsAreCaught(t *testing.T) {
	if !*plant {
		t.Skip("needs -sim.planted")
	}
	verdict := regexp.MustCompile(`(?s)\.go:\d+: at \S+ ([^\n]*).*(seed \d+ failed)|panic: (seed \d+): ([^\n]*)`)
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", bug.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), bug.right), "the code to break has changed")

			broken, overlay := filepath.Join(t.TempDir(), "broken.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(broken, []byte(strings.Replace(string(source), bug.right, bug.wrong, 1)), 0o600))
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: broken}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))

			// As many operations as CI's minute.
			out, _ := exec.Command("go", "test", "-overlay="+overlay, "-vet=off", "-timeout=0", "-run=TestEveryRead", ".", "-sim.ops=4000000").CombinedOutput()
			found := verdict.FindStringSubmatch(string(out))
			require.NotNil(t, found, "not caught:\n%s", out)
			t.Log(strings.TrimSpace(strings.Join(found[1:], " ")))
		})
	}
}

// plantedBugs each replace the right code in a file under internal/ by wrong code.
var plantedBugs = []struct{ name, file, right, wrong string }{
	{
		"a load is stamped at its end", "engine/commit.go",
		"= b.since.Tick, it.Deps.expires,", "= c.store.touches.Head(), it.Deps.expires,",
	},
	{
		"a remote value is stamped at the end of its load", "engine/commit.go",
		"&out, b.since.Position)", "&out, c.store.touches.Now().Position)",
	},
	{
		"a nested load counts touches from its own start", "engine/batch.go",
		"b.since = b.outer.batch.since", "_ = b.since",
	},
	{
		"a refresh counts touches from its own start", "engine/background.go",
		"bg.since, bg.detached = f.since, true", "bg.detached = true",
	},
	{
		"a loader that has timed out starts a refresh", "engine/background.go",
		" || f.ctx.Err() != nil {", " {",
	},
	{
		"the answers of a loader that timed out are stored", "engine/load.go",
		"a.cutShort = err != nil", "",
	},
	{
		"a hit passes nothing outward", "engine/get.go",
		"c.passOut(r.frame, h.deps())", "",
	},
	{
		"a waiter drops the load's dependencies", "engine/flight.go",
		"it.State, it.outcome = Done, l.outcome", "it.State, it.Value, it.Found, it.Err = Done, l.Value, l.Found, l.Err",
	},
	{
		"a tree node drops its children's dependencies", "unfold/unfold.go",
		"n.Frame.Add(child.Deps)", "_ = child",
	},
	{
		"a waiter takes a load from before a touch", "engine/flight.go",
		"young && o.asOf >= b.began.Tick ||", "young ||",
	},
	{
		"a waiter takes a DontStore value", "engine/flight.go",
		"return !o.Deps.private &&", "return true &&",
	},
	{
		"a waiter takes an expired value", "engine/flight.go",
		"o.Deps.expires > b.began.time ||", "true ||",
	},
	{
		"a waiter ignores MaxLag", "engine/flight.go",
		"b.trusts(it, o.Deps.scopes, o.Deps.born)", "true",
	},
	{
		"a waiter ignores the news that ends an outage", "engine/flight.go",
		"young && o.asOf", "(young || b.trusts(it, o.Deps.scopes, o.Deps.born)) && o.asOf",
	},
	{
		"a waiter gets the cancellation of the loading caller", "engine/load.go",
		"if gaveUp {", "if false {",
	},
	{
		"loads wait for each other in a cycle", "engine/flight.go",
		"if needs[held] {", "if needs[held] && held == f.owner {",
	},
	{
		"Set does not beat a running load", "engine/write.go",
		"delete(c.flights, addressHash(k))", "",
	},
	{
		"Set takes a key that was outdated during the call", "engine/write.go",
		"p.lost = outdated ||", "p.lost = outdated && false ||",
	},
	{
		"StaleFor extends a hard deadline", "engine/lookup.go",
		"return min(h.expires.Add(grace), h.terms.hard)", "return h.expires.Add(grace)",
	},
	{
		"what encloses a stale value is stored", "engine/batch.go",
		"= true, until, EnclosesStale", `= true, until, ""`,
	},
	{
		"a hit ignores MaxLag", "engine/lookup.go",
		"unheard := s.feed.Doubtful() &&", "unheard := false &&",
	},
	{
		"a value is as young as its own load, whatever it encloses", "engine/frame.go",
		"d.born = min(d.born, o.born)", "",
	},
	{
		"a new epoch outdates nothing in memory", "touch/table.go",
		"t.reset.Store(tick)", "",
	},
	{
		"memory skips the horizon check", "touch/table.go",
		"return t.horizon > tick, t.horizon > tick", "return false, false",
	},
	{
		"forgetting touches does not move the horizon", "touch/table.go",
		"t.horizon = max(t.horizon, forgotten.Tick)", "",
	},
	{
		"the remote skips the horizon check", "touch/log.go",
		"sameEpoch && at.Seq < t.logHorizon ||", "",
	},
	{
		"the remote ignores touches that are not yet in the log", "touch/log.go",
		"t.unheard[hash] > 0 ||", "",
	},
	{
		"the remote ignores touches that were not heard back", "feed/send.go",
		"f.doubts++\n\tf.Table.Doubt()", "",
	},
	{
		"a failed touch is not sent again", "feed/send.go",
		"f.outbox.add(scope)", "f.Table.Heard(scope)",
	},
	{
		"a process never trusts the remote again", "feed/follow.go",
		"f.Table.Heard(touch.Everything)", "",
	},
	{
		"the checksum is not checked", "remote/envelope.go",
		"binary.BigEndian.Uint64(b[end:]) != checksum(remoteKey, b[:end])", "false",
	},
}
