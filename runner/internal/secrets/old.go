package secrets

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The files tell only what a value is made from now. Earlier code may have made it from a secret,
// and a state has no mark for one that came through an unmarked variable. So in a unit that
// has such a secret, this file takes the old side out of the changes that it does not reach.

var (
	// signed is the start of a line of a diff, up to its value. The elements of a list have no name.
	signed   = regexp.MustCompile(`^ *([-+~]) (?:(?:` + quotedString + `|[^\s"]+) += )?`)
	oldValue = regexp.MustCompile(`^(` + scalar.String() + `)(?: -> |,?(?: #.*)?$)`)
)

// withoutOld returns the lines of an attribute or a block, less the values that leave it.
func (f *exposure) withoutOld(lines []string) (shown []string) {
	for len(lines) > 0 {
		first, length := lines[0], 1
		isText := strings.HasSuffix(strings.TrimSuffix(first, forcesReplacement), "<<-EOT")
		match := signed.FindStringSubmatch(first)
		if match == nil {
			if isText { // whose lines may look like a diff
				length = entryLength(lines, depth(first))
			}
			shown, lines = append(shown, lines[:length]...), lines[length:]
			continue
		}
		column, start, sign := depth(first)+2, len(match[0]), match[1]
		length = entryLength(lines, column)
		more := lines[1:length]
		givesWay := slices.ContainsFunc(more, func(line string) bool { return depth(line) == column && strings.Contains(line, " -> ") })
		isBlock := start == column && entryStart.MatchString(first[column:])
		switch {
		case sign == "+":
			shown = append(shown, lines[:length]...)
		case len(more) > 0 && (givesWay || sign == "-" && !isBlock):
			shown = append(shown, first[:start]+withoutValue(first[start:], more, column))
		case isText:
			shown = append(shown, first)
			for _, line := range more {
				if depth(line) == column+2 && strings.HasPrefix(line[column+2:], "- ") {
					line = line[:column+4] + Mask
				}
				shown = append(shown, line)
			}
		default:
			if old := oldValue.FindStringSubmatch(first[start:]); old != nil && f.mayTell(old[1]) {
				first = first[:start] + withoutValue(old[1], nil, column) + first[start+len(old[1]):]
			}
			shown, length = append(shown, first), 1 // what it holds has signs of its own
		}
		lines = lines[length:]
	}
	return shown
}

// mayTell is false for a switch, for a value as short as a count, and for one that the code spells out.
func (f *exposure) mayTell(value string) bool {
	if text, err := strconv.Unquote(value); err == nil {
		value = text
	}
	return value != "true" && value != "false" && len(value) >= shortest && !f.Written(value)
}
