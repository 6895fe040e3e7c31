package secrets

import "strings"

// flat is text in which each gap between words is one space, so that it is the
// same however an engine has wrapped, indented or framed it.
type flat struct {
	original, text string
}

// frame starts each line of an engine's message in a terminal.
const frame = "│"

// gapAt returns the length of the gap that text starts with.
func gapAt(text string) (length int) {
	for length < len(text) {
		switch text[length] {
		case ' ', '\t', '\r', '\n':
			length++
		default:
			if !strings.HasPrefix(text[length:], frame) {
				return length
			}
			length += len(frame)
		}
	}
	return length
}

func flatten(original string) flat {
	// Most secrets are flat as they are, and then need no copy.
	if trimmed := strings.Trim(original, " \t\r\n"); !strings.ContainsAny(trimmed, "\t\r\n") && !strings.Contains(trimmed, "  ") && !strings.Contains(trimmed, frame) {
		return flat{original, trimmed}
	}
	var text strings.Builder
	text.Grow(len(original))
	for at := gapAt(original); at < len(original); {
		gap := gapAt(original[at:])
		switch {
		case gap == 0:
			text.WriteByte(original[at])
		case at+gap < len(original):
			text.WriteByte(' ')
		}
		at += max(gap, 1)
	}
	return flat{original, text.String()}
}

// mask returns the original with a mask for each span of the flat text, and one
// more for each line that a span goes on to.
func (f flat) mask(spans []span) string {
	if len(spans) == 0 {
		return f.original
	}
	var masked strings.Builder
	at := gapAt(f.original)
	masked.WriteString(f.original[:at])
	for i := range len(f.text) {
		piece := f.original[at : at+max(gapAt(f.original[at:]), 1)]
		at += len(piece)
		switch {
		case len(spans) == 0 || i < spans[0].start:
			masked.WriteString(piece)
		case i == spans[0].start:
			masked.WriteString(Mask)
		case strings.Contains(piece, "\n"):
			masked.WriteString(piece + Mask)
		}
		if len(spans) > 0 && i+1 == spans[0].end {
			spans = spans[1:]
		}
	}
	return masked.String() + f.original[at:]
}
