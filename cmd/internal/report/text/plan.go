package text

import "strings"

// A PlanLine is a line of a plan, cut around the engine's symbol for an action.
type PlanLine struct {
	Indent string
	// Symbol is "+", "-", "~", "-/+", "+/-", "<=" or empty.
	Symbol string
	Rest   string
	// Heading is set on the comment that names a resource, and on the totals.
	Heading bool
}

// PlanLines cuts a plan into lines that are safe to print.
func PlanLines(plan string) []PlanLine {
	var lines []PlanLine
	heredoc := -1 // the column of the "EOT" that will end the open multi-line string
	for line := range strings.SplitSeq(Block(plan), "\n") {
		rest := strings.TrimLeft(line, " ")
		column := len(line) - len(rest)
		l := PlanLine{Indent: line[:column], Rest: rest}
		// Further right, a dash belongs to the string: a YAML list, say.
		if heredoc < 0 || column <= heredoc+2 {
			switch word, _, _ := strings.Cut(rest, " "); word {
			case "+", "-", "~", "-/+", "+/-", "<=":
				l.Symbol, l.Rest = word, rest[len(word):]
				column += len(word) + 1
			}
		}
		switch {
		case heredoc >= 0:
			if column <= heredoc && strings.HasPrefix(rest, "EOT") {
				heredoc = -1
			}
		case strings.HasSuffix(rest, "<<-EOT"), strings.HasSuffix(rest, "<<-EOT # forces replacement"):
			heredoc = column
		default:
			l.Heading = column == 2 && strings.HasPrefix(rest, "# ") || strings.HasPrefix(line, "Plan: ")
		}
		lines = append(lines, l)
	}
	return lines
}

// Plan returns a plan in the engine's colours, each line ended.
func (p Palette) Plan(plan string) string {
	var b strings.Builder
	for _, line := range PlanLines(plan) {
		b.WriteString(line.Indent)
		b.WriteString(p.symbol(line.Symbol))
		if line.Heading {
			b.WriteString(p.heading(line.Rest))
		} else {
			b.WriteString(p.attribute(line.Rest))
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func (p Palette) symbol(symbol string) string {
	if first, second, replaces := strings.Cut(symbol, "/"); replaces {
		return p.symbol(first) + "/" + p.symbol(second)
	}
	switch symbol {
	case "+":
		return p.Paint(Good, symbol)
	case "-":
		return p.Paint(Bad, symbol)
	case "~":
		return p.Paint(Caution, symbol)
	default:
		return p.Paint(Pending, symbol)
	}
}

func (p Palette) heading(s string) string {
	for _, fate := range []string{"destroyed", "replaced"} {
		if start, ok := strings.CutSuffix(s, fate); ok {
			return p.Paint(Strong, start) + p.Paint(Bad, fate)
		}
	}
	return p.Paint(Strong, s)
}

func (p Palette) attribute(s string) string {
	const forces = "# forces replacement"
	if start, ok := strings.CutSuffix(s, forces); ok {
		return start + p.Paint(Bad, forces)
	}
	if strings.HasPrefix(s, "# (") && strings.HasSuffix(s, " hidden)") {
		return p.Paint(Quiet, s)
	}
	return s
}
