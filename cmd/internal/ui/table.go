package ui

import (
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// In a long table, foldFrom or more units that did nothing, for the same reason, share one row.
const foldFrom = 5

type cell struct {
	content string
	tone    text.Tone
}

type row struct {
	cells []cell
	note  string
}

// table lists the units in their order, then the folded rows.
func (c *Console) table(to *stream, command runner.Command, units []runner.Result) string {
	counters := text.Counters(units...)
	if command == runner.Passthrough {
		counters = nil
	}
	header := row{cells: []cell{{"UNIT", text.Quiet}, {"STATUS", text.Quiet}}}
	for _, counter := range counters {
		header.cells = append(header.cells, cell{strings.ToUpper(counter.Verb), text.Quiet})
	}
	header.cells = append(header.cells, cell{"TIME", text.Quiet})
	if !c.options.Verbose {
		units = fold(units)
	}
	rows := []row{header}
	for _, unit := range units {
		rows = append(rows, unitRow(command, counters, unit))
	}
	return layOut(to.Palette, rows, to.width())
}

// fold replaces each large group of idle units by one result named "N units".
func fold(units []runner.Result) []runner.Result {
	if len(units) <= text.FoldAbove {
		return units
	}
	type group struct {
		status runner.Status
		reason string
	}
	sizes := map[group]int{}
	for _, unit := range units {
		if text.Idle(unit) {
			sizes[group{unit.Status, unit.Reason}]++
		}
	}
	var listed, folded []runner.Result
	seen := map[group]bool{}
	for _, unit := range units {
		switch g := (group{unit.Status, unit.Reason}); {
		case !text.Idle(unit) || sizes[g] < foldFrom:
			listed = append(listed, unit)
		case !seen[g]:
			seen[g] = true
			folded = append(folded, runner.Result{Path: "(" + text.Count(sizes[g], "unit") + ")", Status: g.status, Reason: g.reason})
		}
	}
	return append(listed, folded...)
}

func unitRow(command runner.Command, counters []text.Counter, unit runner.Result) row {
	count := func(n int, tone text.Tone) cell {
		switch {
		case !unit.Counted:
			return cell{}
		case n == 0:
			return cell{"0", text.Quiet}
		default:
			return cell{strconv.Itoa(n), tone}
		}
	}
	status := text.StatusOf(command, unit)
	cells := []cell{{content: text.Line(unit.Path)}, {text.Status(status), text.StatusTone(status)}}
	for _, counter := range counters {
		cells = append(cells, count(counter.Of(unit), counter.Tone))
	}
	return row{append(cells, cell{text.Duration(unit), text.Quiet}), text.Note(unit)}
}

// gap stands between columns.
const gap = "  "

// layOut aligns two columns left and the rest right.
func layOut(p text.Palette, rows []row, width int) string {
	widths := make([]int, len(rows[0].cells))
	for _, r := range rows {
		for i, c := range r.cells {
			widths[i] = max(widths[i], lipgloss.Width(c.content))
		}
	}
	var b strings.Builder
	for _, r := range rows {
		line := ""
		for i, c := range r.cells {
			padding := strings.Repeat(" ", widths[i]-lipgloss.Width(c.content))
			if i < 2 {
				line += p.Paint(c.tone, c.content) + padding + gap
			} else {
				line += padding + p.Paint(c.tone, c.content) + gap
			}
		}
		b.WriteString(withNote(strings.TrimSuffix(line, gap), r.note, width))
	}
	return b.String()
}

// withNote ends a line with a note, or puts that below if the two do not fit in
// width. A width of 0 fits all.
func withNote(line, note string, width int) string {
	const indent = "    "
	if note == "" || width == 0 || lipgloss.Width(line+gap+note) <= width {
		return strings.TrimRight(line+gap+note, " ") + "\n"
	}
	return strings.TrimRight(line, " ") + "\n" + text.Indent(indent, text.Wrap(note, width-len(indent)))
}
