package application

import (
	"fmt"
	"strings"
	"time"

	"github.com/gencache/gencache/bench/internal/chart"
	"github.com/gencache/gencache/bench/internal/report"
)

type measurements struct {
	app        *app
	setup      setup
	percents   []int // of writes
	contenders []string
	results    map[string][]result // by contender, one for each percentage
}

// addTo puts a contender's figures for all the percentages in one cell, which keeps the table to a row each.
func (m *measurements) addTo(r *report.Report) {
	var percents []string
	for _, p := range m.percents {
		percents = append(percents, fmt.Sprint(p, "%"))
	}
	table := report.Table{
		Title:  fmt.Sprintf("%s, with %s writes:", m.setup, strings.Join(percents, ", ")),
		Header: []string{"", "requests a second", "database's CPU a request, µs", "p99, ms", "stale reads (the oldest)"},
	}
	for _, name := range m.contenders {
		var oldest time.Duration
		cell := func(figure func(result) string) string {
			var figures []string
			for _, r := range m.results[name] {
				figures, oldest = append(figures, figure(r)), max(oldest, r.oldest)
			}
			return strings.Join(figures, ", ")
		}
		cells := []string{name,
			cell(func(r result) string { return thousands(r.perSecond()) }),
			cell(func(r result) string { return fmt.Sprintf("%.0f", r.databaseMicros()) }),
			cell(func(r result) string { return fmt.Sprintf("%.1f", r.p99.Seconds()*1000) }),
			cell(func(r result) string { return percentage(r.stalePercent()) }),
		}
		if oldest > 0 {
			cells[len(cells)-1] += " (" + report.Time(float64(oldest)) + ")"
		}
		table.Add(cells...)
	}
	r.Tables = append(r.Tables, table)
	if m.app == &forumApp {
		r.Charts = append(r.Charts, m.chart())
	}
}

func (s setup) String() string {
	processes := "One process"
	if s.processes > 1 {
		processes = fmt.Sprint(s.processes, " processes")
	}
	if s.distance == 0 {
		return processes + " on loopback"
	}
	return fmt.Sprintf("%s, %v from the database", processes, s.distance)
}

// chart shows the first percentage.
func (m *measurements) chart() report.Chart {
	rate := chart.Panel{Title: "requests a second", Format: thousands}
	stale := chart.Panel{Title: "stale reads", Format: percentage}
	database := chart.Panel{Title: "database's CPU a request", Format: report.Time}
	var labels []string
	for _, name := range m.contenders {
		r := m.results[name][0]
		labels = append(labels, strings.ReplaceAll(name, "`", ""))
		rate.Values = append(rate.Values, r.perSecond())
		stale.Values = append(stale.Values, r.stalePercent())
		database.Values = append(database.Values, r.databaseMicros()*1000)
	}
	bars := chart.Bars{
		Title:    fmt.Sprintf("%s, in three processes, with %d%% writes", m.app.title, m.percents[0]),
		Subtitle: "Over HTTP. A read is stale if it lacks a write that any process had answered before it was sent.",
		Labels:   labels,
		Panels:   []chart.Panel{rate, database, stale},
	}
	return report.Chart{File: "application.svg", Alt: "Requests a second, the database's CPU and stale reads, by cache", SVG: bars.SVG()}
}

func (r result) stalePercent() float64 { return 100 * float64(r.stale) / float64(max(r.reads, 1)) }

func thousands(n float64) string {
	if n < 2000 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.1fk", n/1000)
}

// percentage never rounds a few stale reads down to none.
func percentage(p float64) string {
	switch {
	case p == 0:
		return "0"
	case p < 0.1:
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", p)
}
