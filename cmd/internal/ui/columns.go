package ui

import (
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// Columns prints rows on stdout, aligned. A row is never wrapped, so that grep keeps its unit.
// A column in which only the header has anything is left out. The header may be nil.
func (c *Console) Columns(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(text.Line(cell)))
		}
	}
	for i, title := range header {
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(title))
		}
	}
	line := func(row []string) string {
		var b strings.Builder
		for i, cell := range row {
			if cell = text.Line(cell); widths[i] > 0 {
				b.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)) + gap)
			}
		}
		return strings.TrimRight(b.String(), " ")
	}
	var table strings.Builder
	if header != nil {
		table.WriteString(c.stdout.Paint(text.Quiet, line(header)) + "\n")
	}
	for _, row := range rows {
		table.WriteString(line(row) + "\n")
	}
	c.report(func() { c.print(c.stdout, table.String()) })
}
