// Package speed times single calls to gencache and to its peers, in memory.
package speed

import (
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/timing"
)

// A setting is the conditions under which every row is measured.
type setting struct {
	entries    int
	variant    variant
	goroutines int
}

// settings has first the one in which every peer runs. The others have only otter.
var settings = []setting{
	{100_000, plain, 1},
	{100_000, plain, 2},
	{100_000, withCopies, 1},
	{100_000, withTTL, 1},
	{100_000, withGeneration, 1},
	{100_000, withDependOn, 1},
	{100_000, underTouches, 1},
	{100_000, zipfReads, 1},
	{1_000_000, plain, 1},
	{1_000_000, withGeneration, 1},
}

func (s setting) label() string {
	return fmt.Sprintf("%s/%s/%d", report.Count(s.entries), s.variant.name, s.goroutines)
}

// A measurement is one row in one setting.
type measurement struct {
	row *row
	setting
	allPeers bool
	names    []string
	results  map[string]timing.Result
}

// Run measures the rows, whose names are row/entries/variant/goroutines, batcher/JOB and "touch".
func Run(c run.Config) (report.Report, error) {
	var all []measurement
	for i, s := range settings {
		s.entries = c.Scaled(s.entries)
		all = append(all, measure(c, s, i == 0)...)
	}
	r := summarize(all)
	timeBatcher(c, &r)
	if c.Rows.MatchString("touch") {
		timeTouch(c, &r)
	}
	return r, nil
}

func measure(c run.Config, s setting, allPeers bool) (all []measurement) {
	var f *fixture
	for _, row := range rows {
		m := measurement{row: row, setting: s, allPeers: allPeers}
		if !c.Rows.MatchString(m.name()) || !m.applies() {
			continue
		}
		if f == nil {
			f = newFixture(s.entries, s.variant)
			defer f.close()
		}
		if row == firstHits {
			m.timeFirstHits(c)
		} else {
			m.time(c, f)
		}
		c.Progress.Print(m)
		all = append(all, m)
	}
	return all
}

func (m *measurement) applies() bool {
	if m.row == firstHits {
		return m.goroutines == 1 && !m.variant.zipf // it reads each entry exactly three times
	}
	return !m.row.noLoader || !m.variant.dependOn
}

func (m *measurement) time(c run.Config, f *fixture) {
	entrants := m.row.entrants(f)
	if m.allPeers && m.row.rival != nil {
		for _, r := range f.rivals() {
			entrants = append(entrants, m.row.rival(r, f))
		}
	}
	var contenders []timing.Contender
	for _, e := range entrants {
		if c.Caches.MatchString(e.name) {
			contenders = append(contenders, e.build())
			m.names = append(m.names, e.name)
		}
	}
	if m.row.writes {
		c = withLongRounds(c)
	}
	runtime.GC() // of the garbage of setting up
	m.results = timing.Compare(c, m.goroutines, contenders)
}

// withLongRounds suits work that makes garbage. In short rounds, one contender's would be collected during the rounds of
// another.
func withLongRounds(c run.Config) run.Config {
	c.Rounds, c.Round = max(c.Rounds/8, 1), 30*c.Round
	return c
}

// strays returns a note for each contender that did other work than the row's title says. A row that writes can fill
// the caches, so a few more keys may miss there.
func (m measurement) strays() (notes []string) {
	for _, name := range m.names {
		if missed := m.results[name].Missed; math.Abs(missed-m.row.misses) > m.row.misses/5 {
			notes = append(notes, fmt.Sprintf("In `%s`, %s missed %.3g keys per call, not %g.", m.name(), name, missed, m.row.misses))
		}
	}
	return notes
}

func (m measurement) name() string { return m.row.name + "/" + m.label() }

// ratio returns gencache's time as a multiple of otter's, if both ran.
func (m measurement) ratio() (float64, bool) {
	ours, theirs := m.results[peers.Gencache].Nanos, m.results[peers.Otter].Nanos
	return ours / theirs, ours > 0 && theirs > 0
}

func (m measurement) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-28s", m.name())
	if ratio, ok := m.ratio(); ok {
		fmt.Fprintf(&b, "%.2f ", ratio)
	}
	for _, name := range m.names {
		r := m.results[name]
		fmt.Fprintf(&b, "| %s %s, least %s, %.1f allocs ", name, report.Time(r.Nanos), report.Time(r.Least), r.Allocs)
		if r.Missed > 0 {
			fmt.Fprintf(&b, "(%.2f missed) ", r.Missed)
		}
	}
	return b.String()
}
