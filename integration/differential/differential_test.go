package differential

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
)

var (
	firstSeed = flag.Uint64("differential.seed", 1, "the first seed")
	seeds     = flag.Uint64("differential.seeds", 2, "how many seeds to run on each database; each has a schema of its own")
	steps     = flag.Int("differential.steps", 100, "how many writes, transactions and migrations a seed has")
	match     = flag.String("differential.match", "", "a regular expression; only queries that match it are asked, to try one rule harder")
)

func TestLoadersAgreeWithTheDatabase(t *testing.T) { fuzz(t, openLoaders, 0.5) }

func TestSQLCacheAgreesWithTheDatabase(t *testing.T) { fuzz(t, openDriverCache, 0.5) }

// fuzz runs the seeds on each database. Never caching would agree with the database too, so it also asks for hits.
func fuzz(t *testing.T, open func(*testing.T, *databases.Database) subject, leastHitRatio float64) {
	t.Parallel()
	for _, engine := range []databases.Engine{databases.Postgres, databases.MySQL, databases.MariaDB, databases.SQLite} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			var total tally
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				passed := t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
					newRun(t, databases.New(t, engine), seed, open, &total).play(*steps)
				})
				if !passed {
					return
				}
			}
			if total.answers == 0 {
				t.Skip("no seed has run")
			}
			t.Log(total)
			require.Greater(t, total.hitRatio(), leastHitRatio, "too few answers came from the cache")
			require.Less(t, total.refusedQueries, total.answers/5, "the database refused too many queries")
			require.Less(t, total.refusedWrites, total.writes/2, "the database refused too many writes")
		})
	}
}

// A tally counts what the runs on one database did.
type tally struct {
	answers        int // that were compared
	repeats        int // answers that were the same as the last one to their query
	hits           int
	refusedQueries int
	writes         int
	refusedWrites  int
}

func (c tally) hitRatio() float64 { return float64(c.hits) / float64(c.answers) }

func (c tally) String() string {
	return fmt.Sprintf("%d answers, hit ratio %.2f, where a cache that knew which answers changed would reach %.2f; "+
		"the database refused %d queries, and %d of %d other statements",
		c.answers, c.hitRatio(), float64(c.repeats)/float64(c.answers), c.refusedQueries, c.refusedWrites, c.writes)
}
