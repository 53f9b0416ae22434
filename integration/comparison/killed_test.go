package comparison

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
)

// With these variables set, the test binary is an application process that runs until it is killed.
const engineVariable, dsnVariable = "COMPARISON_ENGINE", "COMPARISON_DSN"

func TestMain(m *testing.M) {
	if dsn := os.Getenv(dsnVariable); dsn != "" {
		log.Fatal(runUntilKilled(settings{engine: databases.Engine(os.Getenv(engineVariable)), logDSN: dsn, readDSN: dsn}))
	}
	m.Run()
}

// runUntilKilled raises the counters in overlapping transactions, and syncs all the time. So a kill finds it between a
// write and its commit, or numbering the log for everybody.
func runUntilKilled(s settings) error {
	ctx := context.Background()
	p, err := s.start(ctx)
	if err != nil {
		return err
	}
	failed := make(chan error)
	for id := 1; id <= counters; id++ {
		go func() {
			for {
				if err := p.raise(ctx, id); err != nil {
					failed <- err
				}
				_ = p.store.Sync(ctx) // only for the work that it causes
			}
		}()
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		failed <- io.EOF // the test has gone
	}()
	fmt.Println("running")
	return <-failed
}

func (p *process) raise(ctx context.Context, id int) error {
	tx, err := p.app.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(p.engine.Rebind("UPDATE counters SET n = n + 1 WHERE id = ?"), id); err != nil {
		return err
	}
	time.Sleep(rand.N(5 * time.Millisecond))
	return tx.Commit()
}

// spawn returns when a new process is writing.
func spawn(t *testing.T, db *databases.Database) (kill func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), engineVariable+"="+string(db.Engine), dsnVariable+"="+db.DSN)
	cmd.Stderr = t.Output()
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // for a test that fails before the kill
	require.True(t, bufio.NewScanner(stdout).Scan(), "the process did not start")
	return func() {
		require.NoError(t, cmd.Process.Kill())
		require.ErrorContains(t, cmd.Wait(), "killed")
	}
}

func TestAReadCoversEveryEarlierCommitOfProcessesThatAreKilled(t *testing.T) {
	databases.Each(t, func(t *testing.T, db *databases.Database) {
		redis := newRedis(t)
		f := newFleet(t, db)
		f.join(t, db.DSN, nil)
		f.join(t, db.DSN, redis)
		f.join(t, db.DSN, redis)
		f.recover(t, "the start")
		value := func(answer string, err error) (n int) {
			require.NoError(t, err)
			_, err = fmt.Sscanf(answer, "%d,", &n)
			require.NoError(t, err)
			return n
		}
		seen := map[question]int{}
		for range 3 * *rounds {
			kill := spawn(t, db)
			f.whileReading(func() {
				// Counters only rise, so a cached one may be compared while it is being written.
				for rises, began := 10+f.random.IntN(10), time.Now(); rises > 0; {
					require.Less(t, time.Since(began), patience, "the process does not write")
					q, p := counter(1+rand.N(counters)), f.processes[rand.N(len(f.processes))]
					committed := value(q.ask(t.Context(), db.Engine, db.DB))
					if committed > seen[q] {
						seen[q] = committed
						rises--
					}
					require.GreaterOrEqual(t, value(p.fetch(t.Context(), q)), committed)
				}
				kill()
			})
			// This waits for the dead process's transactions, one of which may be committing, and touches nothing.
			require.NoError(t, f.transact(write{sql: "UPDATE counters SET n = n", rollBack: true}))
			f.agree(t, "a kill")
		}
	})
}
