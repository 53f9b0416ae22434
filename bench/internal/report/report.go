// Package report renders measurements as Markdown, and puts them into a page.
package report

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Report is the outcome of one section.
type Report struct {
	Charts []Chart
	Tables []Table
	Notes  []string // what was left out, or did not go as planned
}

// A Chart is an image that lies in the folder "images" beside the page.
type Chart struct {
	File string
	Alt  string
	SVG  string
}

// A Table has labels in its first column and figures in the others.
type Table struct {
	Title  string
	Header []string
	Rows   [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Markdown renders r. Columns are padded, so that it reads well in a terminal too.
func (r Report) Markdown() string {
	var parts []string
	for _, c := range r.Charts {
		parts = append(parts, fmt.Sprintf("![%s](images/%s)\n", c.Alt, c.File))
	}
	for _, t := range r.Tables {
		if len(t.Rows) > 0 {
			parts = append(parts, t.Title+"\n", t.markdown())
		}
	}
	for _, note := range r.Notes {
		parts = append(parts, note+"\n")
	}
	return strings.Join(parts, "\n")
}

// markdown aligns every column but the first on the right.
func (t Table) markdown() string {
	rows := append([][]string{t.Header}, t.Rows...)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell), 3)
		}
	}
	rule := "|" + strings.Repeat("-", widths[0]+2) + "|"
	for _, width := range widths[1:] {
		rule += strings.Repeat("-", width+1) + ":|"
	}
	widths[0] = -widths[0] // fmt pads a negative width on the right
	var b strings.Builder
	for n, row := range rows {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			b.WriteString(rule + "\n")
		}
	}
	return b.String()
}
