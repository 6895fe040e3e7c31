package secrets

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/stack/module"
)

// The files tell only what a value is made from now. Earlier code may have made it from a secret,
// and a state has no mark for one that came through an unmarked variable. So in a unit that
// has such a secret, or whose earlier code is missing, this file takes the old side out of the changes that it does not reach.
// In any unit, it also tells what secrets reached in the earlier code that git has.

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

// doubts says that any old value may have come from a secret, though none is known to reach it.
func (f *exposure) doubts() bool { return f.Unmarked() || f.earlier.Missing != "" }

// mayTell is false for a switch, for a value as short as a count, and for one that the code spells out.
func (f *exposure) mayTell(value string) bool {
	if text, err := strconv.Unquote(value); err == nil {
		value = text
	}
	return value != "true" && value != "false" && len(value) >= shortest && !f.Written(value)
}

// before says whether the test holds for earlier code that may have made the object at an address.
func (f *exposure) before(address string, test func(*module.Exposure) bool) bool {
	for past := range f.earlier.Of(address, f.Exposure) {
		if test(past) {
			return true
		}
	}
	return f.earlier.IsUnread(address, f.Exposure)
}

// reachBefore is [reachIn] for the earlier code.
func (f *exposure) reachBefore(address string, path []string) (most module.Reach) {
	if f.earlier.IsUnread(address, f.Exposure) {
		return module.Wholly
	}
	block := address
	if address == "" {
		block = "output." + path[0]
	}
	for past := range f.earlier.Of(block, f.Exposure) {
		reach, _ := reachIn(past, address, path)
		most = max(most, reach)
	}
	return most
}

// wasKey says whether earlier code may have made an instance's key, given in quotes, from a secret.
func (f *exposure) wasKey(block, key string) bool {
	return f.before(block, func(e *module.Exposure) bool { return e.Keys(block) }) && !f.Written(strings.Trim(key, `"`))
}

// isMarkedNow says that the engine knows of all the secrets that a resource gets. What is said
// as it runs is then left to the engine, or to mark a variable would show no more.
func (f *exposure) isMarkedNow(address string) bool {
	return f.Any() && !f.Unmarked() && f.Declares(address)
}
