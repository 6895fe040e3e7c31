package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

const (
	// MinMarkdownLimit holds the totals, and the note that the rest was cut.
	MinMarkdownLimit = 1000
	// maxCell is the most of a reason that stands in the table, in characters.
	maxCell = 500

	cutNote = "\n> [!WARNING]\n> This report was cut to fit: %s. The job's log and the JSON or HTML report have everything.\n"
	// cutNoteRoom is enough for cutNote with its counts.
	cutNoteRoom = len(cutNote) + 200
)

// Markdown words a report for reviewers: what is destroyed or not planned, a
// table, then each error and diff, folded. If limit is positive, the result has
// at most that many bytes, and says what was cut. The deletions are cut only if
// they alone pass the limit.
func Markdown(r *runner.Report, limit int) string {
	whole := markdown(r, math.MaxInt)
	if limit <= 0 || len(whole) <= limit {
		return whole
	}
	cut := markdown(r, limit-cutNoteRoom)
	if len(cut) > limit { // too small even for the totals
		const note = "This report was cut to fit.\n"
		return note[:min(limit, len(note))]
	}
	return cut
}

func markdown(r *runner.Report, room int) string {
	var b strings.Builder
	var cuts []string
	b.WriteString(markdownHead(r))
	if hidden := writeRisks(&b, text.Risks(r.Command, r.Units), room); hidden > 0 {
		cuts = append(cuts, fmt.Sprintf("**%d of the deletions and warnings at the top are NOT SHOWN**", hidden))
	}
	if r.Error != "" && !newExcerpt("\n"+text.Stopped(r)+":\n\n", "", text.Block(r.Error), "").writeWithin(&b, (room-b.Len())/2) {
		cuts = append(cuts, "the error is shortened")
	}
	if removed := text.RemovedAndNotRun(r); len(removed) > 0 {
		advice, command, _ := strings.Cut(text.RemovedAdvice(r.ChangedSince), ": ")
		list := newExcerpt("\nRemoved units, which were not run:\n\n", "", pathLines(removed), "\n"+advice+": "+code(command)+"\n")
		if !list.writeWithin(&b, (room-b.Len())/4) {
			cuts = append(cuts, "the removed units are shortened")
		}
	}
	units := text.ForReview(r.Command, r.Units)
	if len(units) > text.FoldAbove {
		units = slices.DeleteFunc(units, func(unit runner.Result) bool { return unit.Status == runner.Unchanged && text.Idle(unit) })
	}
	excerpts := unitExcerpts(r.Command, units)
	forExcerpts := min(totalSize(excerpts), (room-b.Len())/3)
	if left := writeRows(&b, r, units, room-forExcerpts); left > 0 {
		cuts = append(cuts, text.Count(left, "row")+" left out")
	}
	if short := writeExcerpts(&b, excerpts, room); short > 0 {
		cuts = append(cuts, fmt.Sprintf("%d of the diffs and errors shortened or left out", short))
	}
	if len(cuts) > 0 {
		fmt.Fprintf(&b, cutNote, strings.Join(cuts, "; "))
	}
	return b.String()
}

func markdownHead(r *runner.Report) string {
	head := "## " + strings.TrimSpace("stackrun "+escapeMarkdown(text.Line(string(r.Command)))) + "\n\n"
	if r.Error != "" {
		head += "> [!CAUTION]\n> **" + text.Stopped(r) + ".**\n\n"
	}
	if len(r.Units) == 0 {
		return head + "No units ran.\n"
	}
	var tallies []string
	for _, t := range text.Tallies(r.Command, r.Units) {
		tallies = append(tallies, fmt.Sprintf("%d %s", t.Units, markdownStatus(t.Status)))
	}
	head += fmt.Sprintf("**%s** in %s: %s.\n", text.Count(len(r.Units), "unit"), text.Seconds(r.Seconds), strings.Join(tallies, ", "))
	if resources := text.Resources(r.Command, r.Units); resources != "" {
		head += "\nResources: " + resources + ".\n"
	}
	if slices.ContainsFunc(r.Units, func(unit runner.Result) bool { return unit.StillToRun }) && r.Next != "" {
		head += "\n" + code(nextOrAdvice(r.Next)) + "\n"
	}
	return head
}

// nextOrAdvice never shows part of a command.
func nextOrAdvice(next string) string {
	if next = text.Line(next); clip(next) == next {
		return next
	}
	return "To run the rest, see next in the JSON report."
}

func markdownStatus(status runner.Status) string {
	word := escapeMarkdown(text.Status(status))
	if text.StatusTone(status) == text.Bad {
		return "**" + word + "**"
	}
	return word
}

func pathLines(paths []string) string {
	lines := make([]string, len(paths))
	for i, path := range paths {
		lines[i] = text.Line(path)
	}
	return strings.Join(lines, "\n")
}

func clip(note string) string {
	if runes := []rune(note); len(runes) > maxCell {
		return string(runes[:maxCell]) + "…"
	}
	return note
}

// writeRows lets b grow to room bytes, and returns how many rows did not fit.
func writeRows(b *strings.Builder, r *runner.Report, units []runner.Result, room int) int {
	counters := text.Counters(units...)
	header := "\n| Unit | Status |"
	for _, counter := range counters {
		header += " " + strings.ToUpper(counter.Verb[:1]) + counter.Verb[1:] + " |"
	}
	header += " Time | Note |\n|---|---|" + strings.Repeat("--:|", len(counters)+1) + "---|\n"
	for i, unit := range units {
		name := code(text.Line(unit.Path))
		if slices.Contains(r.Removed, unit.Path) {
			name += " (removed unit)"
		}
		cells := []string{name, markdownStatus(text.StatusOf(r.Command, unit))}
		for _, counter := range counters {
			switch n := counter.Of(unit); {
			case !unit.Counted:
				cells = append(cells, "")
			case n > 0 && counter.Tone == text.Bad:
				cells = append(cells, fmt.Sprintf("**%d**", n))
			default:
				cells = append(cells, fmt.Sprint(n))
			}
		}
		cells = append(cells, text.Duration(unit), code(clip(text.Note(unit))))
		line := header + "| " + strings.Join(cells, " | ") + " |\n"
		if b.Len()+len(line) > room {
			return len(units) - i
		}
		b.WriteString(line)
		header = ""
	}
	return 0
}

// A detail is a folded block, which units that have the same one share.
type detail struct {
	open           bool
	about          string // HTML
	language, body string
}

func detailsOf(command runner.Command, unit runner.Result) []detail {
	var details []detail
	status := escapeMarkdown(text.Status(text.StatusOf(command, unit)))
	if unit.Error != "" {
		details = append(details, detail{open: true, about: status, body: text.Block(unit.Error)})
	} else if note := text.Note(unit); clip(note) != note {
		details = append(details, detail{about: status, body: note})
	}
	for _, message := range unit.EarlierErrors {
		details = append(details, detail{about: "an earlier try failed", body: text.Block(message)})
	}
	for _, policy := range unit.Policies {
		if output := text.PolicyOutput(unit, policy); output != "" {
			details = append(details, detail{open: !policy.Passed, about: htmlCode(text.Verdict(policy)), body: output})
		}
	}
	// A diff is a plan: it tells neither how far an apply got, nor what is not drift.
	if len(unit.NotDone)+len(unit.Unapplied) > 0 || unit.Diff == "" && len(unit.Changes) > 0 {
		lists := text.Palette(false).Lists(text.ChangeLists(command, unit))
		details = append(details, detail{open: len(unit.NotDone) > 0, about: "resources", body: strings.TrimSuffix(lists, "\n")})
	}
	if unit.Diff != "" {
		about := "plan"
		if len(unit.NotDone) == 0 && command != runner.Drift { // there, the counts are of what happened outside
			about = strings.TrimSpace(about + " " + text.Palette(false).Counts(unit))
		}
		details = append(details, detail{about: about, language: "diff", body: symbolsFirst(unit.Diff)})
	}
	return details
}

func unitExcerpts(command runner.Command, units []runner.Result) []excerpt {
	var order []detail
	paths := map[detail][]string{}
	for _, unit := range units {
		for _, d := range detailsOf(command, unit) {
			if paths[d] == nil {
				order = append(order, d)
			}
			paths[d] = append(paths[d], unit.Path)
		}
	}
	var excerpts []excerpt
	for _, d := range order {
		tag, summary, body := "<details>", htmlCode(paths[d][0]), d.body
		if d.open {
			tag = "<details open>"
		}
		if others := paths[d][1:]; len(others) > 0 {
			summary += fmt.Sprintf(" and %d more, each:", len(others))
			body = "# The same in:\n" + text.Indent("#   ", pathLines(others)) + "\n" + body
		}
		excerpts = append(excerpts, newExcerpt("\n"+tag+"<summary>"+summary+" "+d.about+"</summary>\n\n", d.language, body, "\n</details>\n"))
	}
	return excerpts
}
