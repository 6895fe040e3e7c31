// Package text holds the wording and colours that the console, the live view
// and the reports share, and makes other people's text safe to print.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
)

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })

// Line returns s as one line in which every character that could steer a
// terminal is spelled out. The spelling is JSON's, so JSON keeps its meaning.
func Line(s string) string { return spellOut(s, "") }

// Block is [Line] for a program's output: it keeps tabs and line breaks, and
// drops colour codes and the final line breaks.
func Block(s string) string {
	if strings.Contains(s, "\x1b") {
		s = colourCode().ReplaceAllString(s, "")
	}
	s = strings.ReplaceAll(s, "\r\n", "\n")
	return spellOut(strings.TrimRight(s, "\r\n"), "\n\t")
}

func spellOut(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		steers := unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if steers && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Indent puts prefix before each line of s, and ends the last.
func Indent(prefix, s string) string {
	var b strings.Builder
	for line := range strings.SplitSeq(s, "\n") {
		if line == "" {
			b.WriteString(strings.TrimRight(prefix, " "))
		} else {
			b.WriteString(prefix)
		}
		b.WriteString(line)
		b.WriteByte('\n')
	}
	return b.String()
}

// Count gives "1 unit" or "2 units".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Seconds gives a duration as "0.4s", "12s", "3m05s" or "1h02m".
func Seconds(seconds float64) string {
	if seconds < 9.95 {
		return fmt.Sprintf("%.1fs", max(seconds, 0))
	}
	return Clock(time.Duration((seconds + 0.5) * float64(time.Second)))
}

// Clock is [Seconds] without fractions, for a time that is still running.
func Clock(d time.Duration) string {
	s := max(int64(d/time.Second), 0)
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	}
}

// WithoutCommands spells out one character of whatever GitHub Actions would
// obey: "::name::" at the start of a line, and the older "##[name]" anywhere.
func WithoutCommands(lines string) string {
	invisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Mn) }
	var b strings.Builder
	for line := range strings.Lines(lines) {
		if rest, ok := strings.CutPrefix(strings.TrimLeftFunc(line, invisible), "::"); ok && strings.Contains(rest, "::") {
			line = strings.Replace(line, ":", `\u003a`, 1)
		}
		b.WriteString(strings.ReplaceAll(line, "##[", `##\u005b`))
	}
	return b.String()
}

// Wrap breaks s at spaces alone, so that paths and flags can still be copied.
// A width of 0 or less leaves it whole.
func Wrap(s string, width int) string {
	if width <= 0 {
		return s
	}
	return wordwrap.WrapString(s, uint(width))
}
