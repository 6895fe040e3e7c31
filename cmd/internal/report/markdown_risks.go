package report

import (
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// writeRisks lets b grow to room bytes, and returns how many entries are not
// there. The units with the most deletions are shortened first, so that every
// unit stays named for as long as that can be.
func writeRisks(b *strings.Builder, risks []text.Risk, room int) (hidden int) {
	var units, changes int
	for _, risk := range risks {
		units = max(units, len(risk.Units))
		for _, unit := range risk.Units {
			changes = max(changes, len(unit.Changes))
		}
	}
	for {
		written, hidden := riskBlocks(risks, units, changes)
		switch {
		case b.Len()+len(written) <= room || units == 0:
			b.WriteString(written)
			return hidden
		case changes > 0:
			changes = changes * 19 / 20
		default:
			units = units * 19 / 20
		}
	}
}

// riskBlocks names at most so many units of each risk, and so many resources of
// each unit. In a diff, a leading dash makes a line red.
func riskBlocks(risks []text.Risk, units, changes int) (blocks string, hidden int) {
	for _, risk := range risks {
		var lines []string
		for i, unit := range risk.Units {
			switch {
			case i >= units:
				hidden += max(len(unit.Changes), 1)
			case unit.Changes == nil:
				lines = append(lines, strings.TrimSuffix("- "+text.Line(unit.Path)+": "+clip(unit.Note), ": "))
			default:
				lines = append(lines, lossLines(unit, changes)...)
				hidden += max(len(unit.Changes)-changes, 0)
			}
		}
		if more := len(risk.Units) - units; more > 0 {
			lines = append(lines, "- and "+text.Count(more, "more unit"))
		}
		blocks += newExcerpt("\n> [!CAUTION]\n> **"+risk.Title+"**\n\n", "diff", strings.Join(lines, "\n"), "").String()
	}
	return blocks, hidden
}

func lossLines(unit text.AtRisk, most int) []string {
	lines := []string{"  " + text.Line(unit.Path)}
	for _, change := range unit.Changes[:min(len(unit.Changes), most)] {
		lines = append(lines, "-   "+text.Palette(false).Change(change))
	}
	if more := len(unit.Changes) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("-   %d not shown", more))
	}
	return lines
}
