// Package speed times single calls to gencache and to its peers, in memory.
package speed

import (
	"fmt"
	"math"
	"strings"

	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/timing"
)

// A measurement is one row in one setting.
type measurement struct {
	row        *row
	variant    string
	entries    int
	goroutines int
	field      bool // every peer ran, not only the baseline
	names      []string
	results    map[string]timing.Result
}

// Run measures the rows, whose names are row/entries/variant/goroutines, and "touch".
func Run(c run.Config) (report.Report, error) {
	var all []measurement
	for i, entries := range []int{c.Scaled(100_000), c.Scaled(1_000_000)} {
		for j, v := range variants {
			all = append(all, measure(c, entries, v, i == 0 && j == 0)...)
		}
	}
	r := summarize(all)
	if c.Rows.MatchString("touch") {
		timeTouch(c, &r)
	}
	return r, nil
}

func measure(c run.Config, entries int, v variant, field bool) (all []measurement) {
	var f *fixture
	for i := range rows {
		for _, goroutines := range []int{1, 2} {
			m := measurement{row: &rows[i], variant: v.name, entries: entries, goroutines: goroutines, field: field}
			if !c.Rows.MatchString(m.name()) || v.dependOn && m.row.noLoader {
				continue
			}
			if f == nil {
				f = newFixture(entries, v)
				defer f.close()
			}
			contenders := m.contenders(c, f)
			f.collect()
			m.results = timing.Compare(c, goroutines, contenders)
			c.Progress.Print(m)
			all = append(all, m)
		}
	}
	return all
}

func (m *measurement) contenders(c run.Config, f *fixture) (contenders []timing.Contender) {
	entrants := m.row.entrants(f)
	if m.field && m.row.others != nil {
		entrants = append(entrants, m.row.others(f)...)
	}
	for _, e := range entrants {
		if c.Caches.MatchString(e.name) {
			contenders = append(contenders, e.build())
			m.names = append(m.names, e.name)
		}
	}
	return contenders
}

// strays returns a note for each contender that did other work than the row's title says. A row that writes can fill
// the caches, so a few more keys may miss there.
func (m measurement) strays() (notes []string) {
	for _, name := range m.names {
		if missed := m.results[name].Missed; name != lossyRistretto && math.Abs(missed-m.row.misses) > m.row.misses/5 {
			notes = append(notes, fmt.Sprintf("In `%s`, %s missed %.3g keys per call, not %g.", m.name(), name, missed, m.row.misses))
		}
	}
	return notes
}

func (m measurement) setting() string {
	return fmt.Sprintf("%s/%s/%d", report.Count(m.entries), m.variant, m.goroutines)
}

func (m measurement) name() string { return m.row.name + "/" + m.setting() }

// ratio returns gencache's time as a multiple of the baseline's, to two places, if both ran.
func (m measurement) ratio() (float64, bool) {
	ours, theirs := m.results[peers.Gencache].Nanos, m.results[m.row.baseline].Nanos
	return math.Round(100*ours/theirs) / 100, ours > 0 && theirs > 0
}

// allocates ignores the rare allocations of the harness, and of the buffers that carry hits to the policy.
func (m measurement) allocates() bool { return m.results[peers.Gencache].Allocs >= 0.1 }

func (m measurement) met() bool {
	ratio, _ := m.ratio()
	return ratio <= m.row.target && (!m.row.noAlloc || !m.allocates())
}

func (m measurement) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-32s", m.name())
	if ratio, ok := m.ratio(); ok {
		fmt.Fprintf(&b, "%-7s", report.Flag(fmt.Sprintf("%.2f", ratio), m.met()))
	}
	for _, name := range m.names {
		r := m.results[name]
		fmt.Fprintf(&b, "| %s %s, %.1f allocs ", name, report.Time(r.Nanos), r.Allocs)
		if r.Missed > 0 {
			fmt.Fprintf(&b, "(%.2f missed) ", r.Missed)
		}
	}
	return b.String()
}
