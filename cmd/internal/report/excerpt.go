package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"unicode"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// Users' text enters Markdown only through this file: as code in a line, or as
// a fenced block.

// minExcerpt is the least of a diff that is worth showing, in bytes.
const minExcerpt = 600

// code sets s as code, where it can mention nobody and link to nothing.
func code(s string) string {
	switch {
	case s == "":
		return ""
	case strings.ContainsAny(s, "`|<>\\"):
		return "<code>" + escapeMarkdown(s) + "</code>"
	default:
		return "`" + s + "`"
	}
}

// htmlCode is code for a place inside HTML tags, where Markdown is not read.
func htmlCode(s string) string { return "<code>" + html.EscapeString(text.Line(s)) + "</code>" }

func escapeMarkdown(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < unicode.MaxASCII && !strings.ContainsRune("/.,-", r) && (unicode.IsPunct(r) || unicode.IsSymbol(r)) {
			fmt.Fprintf(&b, "&#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// An excerpt is a fenced block of users' text that may be shortened, with the
// Markdown around it.
type excerpt struct{ before, language, body, after string }

// newExcerpt indents the lines that start with a slash, which GitLab takes for
// commands in a comment.
func newExcerpt(before, language, body, after string) excerpt {
	return excerpt{before, language, strings.ReplaceAll("\n"+body, "\n/", "\n /")[1:], after}
}

// symbolsFirst moves the engine's symbols to the margin, where a diff is
// coloured by them.
func symbolsFirst(plan string) string {
	var lines []string
	for _, line := range text.PlanLines(plan) {
		lines = append(lines, line.Symbol+line.Indent+line.Rest)
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

func (e excerpt) String() string {
	longest, run := 2, 0
	for _, r := range e.body {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return e.before + fence + e.language + "\n" + e.body + "\n" + fence + "\n" + e.after
}

// writeWithin writes as much as fits in size bytes, and reports whether that
// was all.
func (e excerpt) writeWithin(b *strings.Builder, size int) bool {
	whole := e.String()
	if len(whole) <= size {
		b.WriteString(whole)
		return true
	}
	const mark = "\n… (cut)"
	if keep := size - (len(whole) - len(e.body)) - len(mark); keep > 0 {
		kept := strings.ToValidUTF8(e.body[:keep], "")
		if end := strings.LastIndexByte(kept, '\n'); end > keep/2 {
			kept = kept[:end]
		}
		e.body = kept + mark
		b.WriteString(e.String())
	}
	return false
}

func totalSize(excerpts []excerpt) int {
	size := 0
	for _, e := range excerpts {
		size += len(e.String())
	}
	return size
}

// writeExcerpts lets b grow to room bytes, and returns how many excerpts are
// not there in full. The room is shared out, so that one huge diff does not
// push out all the others.
func writeExcerpts(b *strings.Builder, excerpts []excerpt, room int) int {
	sizes := make([]int, len(excerpts))
	for i, e := range excerpts {
		sizes[i] = len(e.String())
	}
	slices.Sort(sizes)
	share, left := room, room-b.Len()
	for i, size := range sizes {
		if fair := left / (len(sizes) - i); size > fair {
			share = max(fair, minExcerpt)
			break
		}
		left -= size
	}
	short := 0
	for _, e := range excerpts {
		if !e.writeWithin(b, min(share, room-b.Len())) {
			short++
		}
	}
	return short
}
