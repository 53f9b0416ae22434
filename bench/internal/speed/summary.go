package speed

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gencache/gencache/bench/internal/chart"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
)

var caches = []string{peers.Gencache, peers.Otter, peers.Theine, peers.Sturdyc, peers.LRU, peers.Ristretto}

func summarize(all []measurement) report.Report {
	compared := slices.DeleteFunc(slices.Clone(all), func(m measurement) bool { _, ok := m.ratio(); return !ok })
	var r report.Report
	for i := range rows {
		own := slices.DeleteFunc(slices.Clone(compared), func(m measurement) bool { return m.row != &rows[i] })
		if len(own) > 0 {
			r.Verdicts = append(r.Verdicts, verdict(own))
		}
	}
	r.Tables = []report.Table{timeTable(all), ratioTable(compared)}
	r.Charts = peerChart(all)
	for _, m := range all {
		r.Notes = append(r.Notes, m.strays()...)
	}
	return r
}

// verdict judges a row by its worst setting.
func verdict(settings []measurement) report.Verdict {
	row := settings[0].row
	var ratios []float64
	var failed, allocating int
	for _, m := range settings {
		ratio, _ := m.ratio()
		ratios = append(ratios, ratio)
		if !m.met() {
			failed++
		}
		if m.allocates() {
			allocating++
		}
	}
	v := report.Verdict{
		Target:   fmt.Sprintf("`%s`: %s, at most %g × %s", row.name, row.title, row.target, row.baseline),
		Measured: fmt.Sprintf("%.2f to %.2f", slices.Min(ratios), slices.Max(ratios)),
		Met:      failed == 0,
	}
	if row.noAlloc {
		v.Target += ", no allocation"
		if allocating > 0 {
			v.Measured += fmt.Sprintf("; allocates in %d", allocating)
		}
	}
	if failed > 0 {
		v.Measured += fmt.Sprintf("; met in %d of %d settings", len(settings)-failed, len(settings))
	}
	return v
}

func timeTable(all []measurement) report.Table {
	columns := append(slices.Clone(caches), peers.Map)
	t := report.Table{
		Title:  "Time per call, with allocations in brackets:",
		Header: append([]string{"row/entries/variant/goroutines"}, columns...),
	}
	for _, m := range all {
		if !m.field || m.row.baseline == untouched {
			continue
		}
		cells := []string{"`" + m.name() + "`"}
		for _, name := range columns {
			cells = append(cells, m.timeOf(name))
		}
		t.Add(cells...)
	}
	return t
}

func (m measurement) timeOf(name string) string {
	r, ok := m.results[name]
	if !ok {
		return report.None
	}
	cell := report.Time(r.Nanos)
	if r.Allocs >= 0.5 {
		cell += fmt.Sprintf(" (%.0f)", r.Allocs)
	}
	if lossy, ok := m.results[lossyRistretto]; ok && name == peers.Ristretto {
		cell += fmt.Sprintf("; %s dropping %.0f%%", report.Time(lossy.Nanos), 100*lossy.Missed)
	}
	return cell
}

func ratioTable(compared []measurement) report.Table {
	t := report.Table{
		Title:  "gencache's time as a multiple of the baseline's. Lower is better, and ✗ misses the target:",
		Header: []string{"entries/variant/goroutines"},
	}
	var settings []string
	cells := map[string]string{}
	for _, m := range compared {
		if !slices.Contains(settings, m.setting()) {
			settings = append(settings, m.setting())
		}
		ratio, _ := m.ratio()
		cells[m.name()] = report.Flag(fmt.Sprintf("%.2f", ratio), m.met())
	}
	for _, row := range rows {
		t.Header = append(t.Header, "`"+row.name+"`")
	}
	for _, setting := range settings {
		line := []string{"`" + setting + "`"}
		for _, row := range rows {
			line = append(line, cmp.Or(cells[row.name+"/"+setting], report.None))
		}
		t.Add(line...)
	}
	return t
}

// peerChart shows the rows that every cache ran on one goroutine, or nothing if there are none.
func peerChart(all []measurement) []report.Chart {
	titles := map[string]string{"get": "one hit", "getmulti": "100 hits", "set": "evicting write"}
	bars := chart.Bars{Title: "Time per call", Labels: caches, Format: report.Time}
	for _, m := range all {
		panel := chart.Panel{Title: titles[m.row.name]}
		for _, name := range caches {
			if r, ran := m.results[name]; ran {
				panel.Values = append(panel.Values, r.Nanos)
			}
		}
		if m.goroutines == 1 && len(panel.Values) == len(caches) {
			bars.Subtitle = fmt.Sprintf("%s entries, read uniformly by one goroutine. Shorter is better.", report.Count(m.entries))
			bars.Panels = append(bars.Panels, panel)
		}
	}
	if len(bars.Panels) == 0 {
		return nil
	}
	return []report.Chart{{File: "speed.svg", Alt: bars.Title, SVG: bars.SVG()}}
}
