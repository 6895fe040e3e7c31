package secrets

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/stack/module"
)

// This file takes the values that secrets reach out of the engines' text of a plan. There, each
// attribute has its name in a fixed column with its sign before that, and all of its value lies
// further right. An attribute goes by its name alone, so nothing rests on how a value is printed.

const (
	quotedString = `"(?:[^"\\]|\\.)*"`
	anyAddress   = `(?:[^\s"]|` + quotedString + `)+`

	outputsHeading = "Changes to Outputs:"
	// The columns in which the names of a resource's attributes and of outputs start, and how far a nested one moves.
	attributeColumn, outputColumn, indent = 8, 4, 4
)

var (
	heading     = regexp.MustCompile(`^  ?# (` + anyAddress + `) (?:has moved to (` + anyAddress + `)$|will|must|has|is|\(deposed)`)
	blockStart  = regexp.MustCompile(`^[ +~<=./-]{0,4}(?:resource|data|ephemeral) "`)
	entryStart  = regexp.MustCompile(`^(` + quotedString + `|[^\s"#]+)( += | (?:` + quotedString + ` )?\{)`)
	closing     = regexp.MustCompile(`^([\]})]|EOT($| ->| #))`)
	scalar      = regexp.MustCompile(quotedString + `|-?\d[\d.e+-]*|\btrue\b|\bfalse\b`)
	stringKey   = regexp.MustCompile(`\[` + quotedString + `\]`)
	importedID  = regexp.MustCompile(`^(  ?# \(imported from )` + quotedString)
	valueEnding = regexp.MustCompile(` -> (null|\(known after apply\))`)
)

const (
	forcesReplacement = " # forces replacement"
	// unnamed stands for the address of a resource without a heading. No module declares it.
	unnamed = "?.?"
)

// HidePlan returns the text of a plan without the values that the unit's secrets may
// reach, and with a last line that says how to see more.
func (s *Set) HidePlan(plan string) string {
	s.AddMessages(plan) // those of a saved plan have not been seen
	h := s.hide(plan)
	if !h.hidden {
		return plan
	}
	note := "Values that a secret may reach are hidden."
	if names := slices.Sorted(maps.Keys(h.variables)); len(names) > 0 {
		note += fmt.Sprintf(" To see more, add `sensitive = true` to the variable %s.", strings.Join(names, ", and to "))
	}
	if h.exposure.earlier.Unread {
		note += " So are all old ones, as a secret entered earlier code that cannot be read or followed. To see them, run " + h.exposure.showState
	} else if len(h.exposure.earlier.Blocks) > 0 {
		note += " So are the old values of what came from another unit's secret. To see them, run " + h.exposure.showState
	} else if missing := h.exposure.earlier.Missing; missing != "" {
		note += " So are the old ones that the code does not spell out, as " + missing + ". To see them, run " + h.exposure.showState
	}
	return h.text() + "\n\n" + note
}

// HideValues is HidePlan for any output of an engine, and adds nothing.
func (s *Set) HideValues(text string) string { return s.hide(text).text() }

// HideUnread is for the text of a plan whose marks are not known, as one that has failed. If there is
// any sign of a secret it hides all values, since one that is marked in one place may show in another.
func (s *Set) HideUnread(plan string) string {
	h := &hider{exposure: s.exposure.Load(), everything: true}
	if h.exposure == nil && !strings.Contains(plan, "(sensitive") {
		return plan
	}
	h.plan(strings.Split(plan, "\n"))
	return h.text()
}

func (s *Set) hide(text string) *hider {
	h := &hider{exposure: s.exposure.Load(), variables: map[string]bool{}}
	if h.exposure == nil {
		h.shown = []string{text}
	} else {
		h.plan(strings.Split(text, "\n"))
	}
	return h
}

// A hider copies the lines of a plan, less what is secret.
type hider struct {
	// exposure is not asked, and may be nil, where everything is hidden.
	exposure   *exposure
	everything bool
	shown      []string
	// hidden says that it has left something out, and variables names those that the secrets came from.
	hidden    bool
	variables map[string]bool
}

func (h *hider) text() string { return strings.Join(h.shown, "\n") }

func (h *hider) plan(lines []string) {
	address := ""
	for len(lines) > 0 {
		line := lines[0]
		lines = lines[1:]
		if match := heading.FindStringSubmatch(line); match != nil {
			if address = match[1]; match[2] != "" {
				address = match[2]
			}
		} else if strings.HasPrefix(line, "  # (because ") && (h.everything || h.exposure.withoutSecretKeys(address) != address) {
			line = stringKey.ReplaceAllString(line, `["`+Mask+`"]`)
		} else if importedID.MatchString(line) && (h.everything || h.exposure.reaches(address, "id")) {
			line = importedID.ReplaceAllString(line, `$1"`+Mask+`"`)
		}
		h.shown = append(h.shown, line)
		switch {
		case line == outputsHeading:
			lines = h.entries(lines, outputColumn, "", nil)
		case blockStart.MatchString(line):
			lines = h.entries(lines, attributeColumn, cmp.Or(address, unnamed), nil)
			address = ""
		}
	}
}

// entries takes the attributes and blocks whose names start in a column, and returns the lines after them.
// The address and the path are as for [reachIn].
func (h *hider) entries(lines []string, column int, address string, path []string) (rest []string) {
	for len(lines) > 0 {
		if strings.TrimSpace(lines[0]) == "" {
			h.shown, lines = append(h.shown, lines[0]), lines[1:]
			continue
		}
		if len(lines[0]) <= column || depth(lines[0]) < column-2 {
			break
		}
		length := entryLength(lines, column)
		h.entry(lines[:length], column, address, path)
		lines = lines[length:]
	}
	return lines
}

func depth(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func entryLength(lines []string, column int) (length int) {
	for i, line := range lines {
		switch at := depth(line); {
		case at == len(line): // a blank line belongs to the entry only if that goes on
		case i == 0, at > column, at == column && closing.MatchString(line[at:]):
			length = i + 1
		default:
			return length
		}
	}
	return length
}

func (h *hider) entry(lines []string, column int, address string, parent []string) {
	first := lines[0]
	sign, match := first[column-2], entryStart.FindStringSubmatch(first[column:])
	if match == nil { // a comment, or the marks of what is unknown
		if len(lines) > 1 || !strings.HasPrefix(first[column:], "#") && scalar.MatchString(first) {
			h.hidden, lines = true, []string{first[:column] + Mask}
		}
		h.shown = append(h.shown, lines...)
		return
	}
	name, isBlock := match[1], strings.HasSuffix(match[2], "{")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	path := append(slices.Clone(parent), name)
	if isBlock {
		path = append(path, module.AnyElement)
	}
	how, before, variables := module.Wholly, module.Unreached, []string(nil)
	if !h.everything {
		how, variables = reachIn(h.exposure.Exposure, address, path)
	}
	if !h.everything && sign != '+' {
		before = h.exposure.reachBefore(address, path)
	}
	// What leaves may have come from a secret that has gone too.
	if sign == '-' && len(parent) > 0 {
		how = module.Wholly
	}
	start := column + len(match[0])
	opens := isBlock || strings.TrimSuffix(first[start:], forcesReplacement) == "{"
	if old := oldValue.FindStringSubmatch(first[start:]); old != nil && sign == '~' && len(lines) == 1 && how == module.Unreached && before != module.Unreached {
		h.shown = append(h.shown, first[:start]+withoutValue(old[1], nil, column)+first[start+len(old[1]):])
		h.hid(nil)
		return
	}
	how = max(how, before)
	switch {
	case how == module.Unreached && h.exposure.doubts():
		without := h.exposure.withoutOld(lines)
		h.shown = append(h.shown, without...)
		if !slices.Equal(without, lines) {
			h.hid(h.exposure.UnmarkedVariables())
		}
		return
	case how == module.Unreached:
		h.shown = append(h.shown, lines...)
		return
	case how == module.InParts && opens && closesOnce(lines, column):
		h.shown = append(h.shown, first)
		rest := h.entries(lines[1:], column+indent, address, path)
		h.shown = append(h.shown, rest...)
		return
	}
	without := first[:start] + withoutValue(first[start:], lines[1:], column)
	if isBlock {
		without = first[:column] + match[1] + " { " + strings.Replace(withoutValue(first[start:], lines[1:], column), Mask, Mask+" }", 1)
	}
	if isBlock && len(lines) == 1 {
		without = first
	}
	h.shown = append(h.shown, without)
	if without != first {
		h.hid(variables)
	}
}

func (h *hider) hid(variables []string) {
	h.hidden = true
	for _, variable := range variables {
		h.variables[strconv.Quote(variable)] = true
	}
}

// closesOnce is false where a value of one type gives way to one of another, as in `} -> [`.
func closesOnce(lines []string, column int) bool {
	last := len(lines) - 1
	return last > 0 && depth(lines[last]) == column && !scalar.MatchString(lines[last]) &&
		!slices.ContainsFunc(lines[1:last], func(line string) bool { return depth(line) == column && len(line) > column })
}

// withoutValue keeps only what the engine says of a value: that it goes, is unknown or forces a replacement.
func withoutValue(first string, more []string, column int) string {
	if len(more) == 0 {
		return scalar.ReplaceAllStringFunc(first, func(value string) string {
			if value[0] == '"' {
				return `"` + Mask + `"`
			}
			return Mask
		})
	}
	text := Mask
	if last := more[len(more)-1]; depth(last) == column {
		text += valueEnding.FindString(last)
	}
	forces := func(line string) bool { return strings.HasSuffix(line, forcesReplacement) }
	if forces(first) || slices.ContainsFunc(more, forces) {
		text += forcesReplacement
	}
	return text
}
