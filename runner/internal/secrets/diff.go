package secrets

import (
	"regexp"
	"strconv"
	"strings"
)

// A leaf is a string, a number or a heredoc's line in a plan's diff.
type leaf struct {
	// path leads from the resource to the leaf by names and keys; a list adds nothing.
	path string
	// key is the last of them, if the leaf stands beside it.
	key   string
	value string
}

// An attribute is what a plan removes from, and adds to, one attribute or block
// of a resource's instances.
type attribute struct{ removed, added []leaf }

// A nesting is a block, collection or heredoc that is open.
type nesting struct {
	column int
	// sign is that of its lines that have none.
	sign            byte
	attribute, path string
	heredoc         bool
}

// A diff reads the engines' text of a plan, in which nesting goes by columns.
type diff struct {
	resource   string
	open       []nesting
	attributes map[string]*attribute
}

const quotedString = `"(?:[^"\\]|\\.)*"`

var (
	heading  = regexp.MustCompile(`^  ?# ((?:[^\s"]|` + quotedString + `)+) (?:will|must|has|is|\(deposed)`)
	instance = regexp.MustCompile(`\[(?:\d+|` + quotedString + `)\]`)
	number   = regexp.MustCompile(`^-?\d[\d.e+-]*`)
)

func parseDiff(text string) map[string]*attribute {
	d := diff{attributes: map[string]*attribute{}}
	for line := range strings.Lines(text) {
		d.line(strings.TrimRight(line, "\r\n"))
	}
	return d.attributes
}

func (d *diff) line(line string) {
	text := strings.TrimLeft(line, " ")
	if text == "" {
		return
	}
	column, sign := len(line)-len(text), byte(0)
	if len(text) > 1 && strings.IndexByte("+-~", text[0]) >= 0 && text[1] == ' ' {
		sign, text, column = text[0], text[2:], column+2
	}
	var parent, closed nesting
	for len(d.open) > 0 && column <= d.open[len(d.open)-1].column {
		closed, d.open = d.open[len(d.open)-1], d.open[:len(d.open)-1]
	}
	if len(d.open) > 0 {
		parent = d.open[len(d.open)-1]
	}
	if parent.heredoc && column > parent.column+4 { // that sign is the text's own
		sign, text = 0, strings.TrimLeft(line, " ")
	}
	if sign == 0 {
		sign = parent.sign
	}
	switch {
	case parent.heredoc:
		d.note(parent, sign, leaf{value: strings.TrimSpace(text)})
	case sign == 0 && closed.attribute != "" && strings.Contains(text, " -> "): // as in `} -> "new"`
		_, after, _ := strings.Cut(text, " -> ")
		d.noteScalar(closed, '+', "", after)
	case len(d.open) == 0 && (strings.HasPrefix(text, "#") || column == 0):
		d.heading(line)
	case strings.HasPrefix(text, `resource "`), strings.HasPrefix(text, `data "`), strings.HasPrefix(text, "#"):
	default:
		d.entry(parent, column, sign, text)
	}
}

func (d *diff) heading(line string) {
	if match := heading.FindStringSubmatch(line); match != nil {
		d.resource = instance.ReplaceAllString(match[1], "")
		d.noteInstanceKeys(match[1], line)
	} else if line == "Changes to Outputs:" {
		d.resource = "output"
	}
}

// noteInstanceKeys takes the keys of a resource's instances as one more attribute,
// since a secret that for_each goes over is rotated by a destroy and a create.
func (d *diff) noteInstanceKeys(address, heading string) {
	var sign byte
	switch {
	case strings.HasSuffix(heading, " will be created"):
		sign = '+'
	case strings.HasSuffix(heading, " will be destroyed"):
		sign = '-'
	}
	for depth, index := range instance.FindAllString(address, -1) {
		if key, err := strconv.Unquote(index[1 : len(index)-1]); err == nil {
			d.note(nesting{attribute: d.resource + "[]", path: strconv.Itoa(depth)}, sign, leaf{value: key})
		}
	}
}

// entry reads `KEY = VALUE`, `VALUE,` or `BLOCK {`, where a value may be
// `OLD -> NEW`, and may open a nesting.
func (d *diff) entry(parent nesting, column int, sign byte, text string) {
	text = strings.TrimSuffix(text, " # forces replacement")
	key, value := cutKey(text)
	here := nesting{column: column, attribute: parent.attribute, path: parent.path, heredoc: strings.HasSuffix(text, "<<-EOT")}
	if key != "" {
		here.path += "." + key
	}
	if here.attribute == "" {
		here.attribute = d.resource + here.path
	}
	if sign == '~' {
		_, rest, _ := cutScalar(value)
		d.noteScalar(here, '-', key, value)
		if _, after, found := strings.Cut(rest, " -> "); found {
			d.noteScalar(here, '+', key, after)
		}
	} else {
		here.sign = sign
		d.noteScalar(here, sign, key, value)
	}
	if here.heredoc || strings.HasSuffix(text, "{") || strings.HasSuffix(text, "[") || strings.HasSuffix(text, "(") {
		d.open = append(d.open, here)
	}
}

func (d *diff) noteScalar(in nesting, sign byte, key, text string) {
	if value, _, ok := cutScalar(text); ok {
		d.note(in, sign, leaf{key: key, value: value})
	}
}

func (d *diff) note(in nesting, sign byte, l leaf) {
	if sign != '+' && sign != '-' {
		return
	}
	a := d.attributes[in.attribute]
	if a == nil {
		a = &attribute{}
		d.attributes[in.attribute] = a
	}
	l.path = in.path
	if sign == '+' {
		a.added = append(a.added, l)
	} else {
		a.removed = append(a.removed, l)
	}
}

// cutKey returns no key for an element of a list.
func cutKey(text string) (key, value string) {
	key, rest, ok := cutScalar(text)
	if !ok {
		key, rest, _ = strings.Cut(text, " ")
	}
	rest = strings.TrimLeft(rest, " ")
	if value, ok := strings.CutPrefix(rest, "= "); ok {
		return key, value
	}
	if rest == "{" {
		return key, rest
	}
	return "", text
}

// cutScalar reads the string or number that text starts with.
func cutScalar(text string) (value, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		value = number.FindString(text)
		return value, text[len(value):], value != ""
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", text, false
	}
	value, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
	return value, text[len(quoted):], true
}
