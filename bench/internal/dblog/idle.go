package dblog

import (
	"fmt"
	"time"

	"github.com/gencache/gencache/bench/internal/report"
)

const idleStores = 30

// idleCost returns the checks that each idle store makes a second, and the processor time that the server spends on
// them all. For SQLite that is all of this process's time.
func (d *database) idleCost() (string, error) {
	var followers []*follower
	for range max(d.Scaled(idleStores), 2) {
		f, err := d.follow()
		if err != nil {
			return "", err
		}
		defer f.close()
		followers = append(followers, f)
	}
	checks := func() (n int64) {
		for _, f := range followers {
			n += f.checks.Load()
		}
		return n
	}
	time.Sleep(d.scaled(3 * time.Second)) // until each has its connections and prepared statements
	began := time.Now()
	checksBefore := checks()
	before, err := d.Usage(d.db)
	if err != nil || len(before) == 0 {
		return report.None, err
	}
	time.Sleep(d.scaled(8 * time.Second))
	after, err := d.Usage(d.db)
	took := time.Since(began).Seconds()
	return fmt.Sprintf("%.1f; %.3f", float64(checks()-checksBefore)/took/float64(len(followers)), after.Since(before).Seconds()/took), err
}
