package speed

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
)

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
	columns := []string{peers.Gencache, peers.Otter, peers.Theine, peers.Sturdyc, peers.LRU, peers.Ristretto, peers.Map}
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
		if !slices.Contains(settings, m.setting) {
			settings = append(settings, m.setting)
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
