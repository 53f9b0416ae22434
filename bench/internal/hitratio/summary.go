package hitratio

import (
	"fmt"
	"slices"

	"github.com/gencache/gencache/bench/internal/chart"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
)

// The least lead over the best peer, in points, and the least multiple of otter's hits under the most touches.
const (
	leadAhead  = 1.0
	leadOthers = -2.0
	timesOtter = 1.5
)

func summarize(c run.Config, all []outcome) report.Report {
	r := report.Report{Tables: []report.Table{table(all)}}
	r.Verdicts = slices.Concat(
		judge(all, true, fmt.Sprintf("zipf with touches: at least %g point above the best peer", leadAhead)),
		judge(all, false, fmt.Sprintf("every other workload: at most %g points below the best peer", -leadOthers)),
	)
	room := c.Scaled(100_000)
	if hits := hitsIn(all, zipfName(room, 20)); hits[peers.Gencache] > 0 && hits[peers.Otter] > 0 {
		ratio := hits[peers.Gencache] / hits[peers.Otter]
		r.Verdicts = append(r.Verdicts, report.Verdict{
			Target:   fmt.Sprintf("%s: at least %g × otter", zipfName(room, 20), timesOtter),
			Measured: fmt.Sprintf("%.2f", ratio),
			Met:      ratio >= timesOtter,
		})
	}
	r.Charts = touchChart(all, room)
	if c.Traces == "" && len(all) > 0 {
		r.Notes = []string{"Not measured: the real traces. Name their folder with `-traces`."}
	}
	return r
}

func hitsIn(all []outcome, name string) map[string]float64 {
	if i := slices.IndexFunc(all, func(o outcome) bool { return o.name == name }); i >= 0 {
		return all[i].hits
	}
	return nil
}

// lead returns gencache's points above the best peer, if it and any peer ran.
func (o outcome) lead() (float64, bool) {
	best := -1.0
	for _, c := range contenders {
		if hits, ran := o.hits[c.name]; ran && c.peer {
			best = max(best, hits)
		}
	}
	ours, ran := o.hits[peers.Gencache]
	return tenths(ours - best), ran && best >= 0
}

func (o outcome) met() bool {
	lead, _ := o.lead()
	return lead >= leadAhead || !o.ahead && lead >= leadOthers
}

// judge gives the verdict on one group of scenarios, or none if none of them ran.
func judge(all []outcome, ahead bool, target string) []report.Verdict {
	var leads []float64
	var failures string
	for _, o := range all {
		if lead, ok := o.lead(); ok && o.ahead == ahead {
			leads = append(leads, lead)
			if !o.met() {
				failures += "; not on " + o.name
			}
		}
	}
	if len(leads) == 0 {
		return nil
	}
	measured := fmt.Sprintf("%+.1f to %+.1f%s", slices.Min(leads), slices.Max(leads), failures)
	return []report.Verdict{{Target: target, Measured: measured, Met: failures == ""}}
}

func table(all []outcome) report.Table {
	t := report.Table{
		Title:  "Hits, in percent. The lead is gencache's over the best of the five peers, and ✗ misses the target:",
		Header: []string{"workload", "lead"},
	}
	for _, c := range contenders {
		t.Header = append(t.Header, c.name)
	}
	for _, o := range all {
		cells := []string{o.name, report.None}
		if lead, ok := o.lead(); ok {
			cells[1] = report.Flag(fmt.Sprintf("%+.1f", lead), o.met())
		}
		for _, c := range contenders {
			cell := report.None
			if hits, ran := o.hits[c.name]; ran {
				cell = fmt.Sprintf("%.1f", hits)
			}
			cells = append(cells, cell)
		}
		t.Add(cells...)
	}
	return t
}

// touchChart returns the README's chart, or none if a figure for it is lacking.
func touchChart(all []outcome, room int) []report.Chart {
	bars := chart.Bars{
		Title:    "Hit ratio when records change",
		Subtitle: fmt.Sprintf("Zipf reads, room for %s entries. Peers have the version in the key, except the last. Longer is better.", report.Count(room)),
		Format:   func(v float64) string { return fmt.Sprintf("%.1f%%", v) },
	}
	shown := contenders[:len(contenders)-1] // not unlimited memory
	for _, c := range shown {
		bars.Labels = append(bars.Labels, c.name)
	}
	for _, touches := range touchShares {
		hits := hitsIn(all, zipfName(room, touches))
		if len(hits) < len(contenders) {
			return nil
		}
		panel := chart.Panel{Title: fmt.Sprintf("%d%% updates", touches)}
		for _, c := range shown {
			panel.Values = append(panel.Values, hits[c.name])
			bars.Max = max(bars.Max, hits[c.name])
		}
		bars.Panels = append(bars.Panels, panel)
	}
	return []report.Chart{{File: "hit-ratio.svg", Alt: bars.Title, SVG: bars.SVG()}}
}
