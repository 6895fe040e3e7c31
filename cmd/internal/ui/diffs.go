package ui

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// shownDiffs has, by digest, the unit under which a plan or one resource's part
// of it was first printed.
type shownDiffs map[[sha256.Size]byte]string

// elsewhere returns the other unit under which diff was printed. If there is
// none, it notes diff as printed under this one.
func (s shownDiffs) elsewhere(unit, diff string) (string, bool) {
	digest := sha256.Sum256([]byte(diff))
	first, shown := s[digest]
	if !shown {
		s[digest] = unit
	}
	return first, shown && first != unit
}

// resourceDiff matches the comments that say what happens to a resource, and the
// block below them. Only that block's own brace is indented by four.
var resourceDiff = regexp.MustCompile(`(?m)^((?:  # .*\n)+)(.{4}(?:resource|data) .*\{\n(?:(?:     .*)?\n)*    \}\n)`)

// shorten leaves out the resources' blocks that were printed under another unit.
// Their comments stay, so that every address and action is still there.
func (s shownDiffs) shorten(unit, plan string) string {
	return resourceDiff.ReplaceAllStringFunc(plan, func(diff string) string {
		first, shown := s.elsewhere(unit, diff)
		if !shown {
			return diff
		}
		return resourceDiff.FindStringSubmatch(diff)[1] + "    (the same as in " + text.Line(first) + ")\n"
	})
}

// printPlan prints a unit's plan, less what it shares with the plans above it.
func (c *Console) printPlan(unit, plan string) {
	title := "Plan for " + text.Line(unit)
	if !c.options.Verbose {
		if first, shown := c.pass.diffs.elsewhere(unit, plan); shown {
			c.print(c.stdout, c.stdout.Paint(text.Strong, "── "+title+": the same as for "+text.Line(first)+" ──")+"\n")
			return
		}
		plan = c.pass.diffs.shorten(unit, plan)
	}
	c.printSection(c.stdout, title, c.stdout.Plan(plan))
}

// printChanges lists what no diff has shown of a unit that has ended.
func (c *Console) printChanges(unit runner.Result) {
	if !c.summarises {
		unit = runner.Result{Path: unit.Path, Unapplied: unit.Unapplied}
	}
	lists := text.ChangeLists(c.pass.command, unit)
	digest := fmt.Sprint(unit.Changes, unit.NotDone)
	if len(lists) == 0 || c.listed[unit.Path] == digest { // an apply did what its preview listed
		return
	}
	c.listed[unit.Path] = digest
	c.print(c.stdout, c.stdout.Paint(text.Strong, "── "+text.Line(unit.Path)+" ──")+"\n"+c.stdout.Lists(lists))
}

// someChanges names the first few changes in one line.
func someChanges(changes []runner.Change) string {
	const most = 3
	var parts []string
	for _, change := range changes[:min(len(changes), most)] {
		if change.Tainted {
			change.Action = ""
		}
		parts = append(parts, text.Line(strings.TrimSpace(change.Action+" "+change.Address)))
	}
	if len(changes) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(parts, ", ")
}

// maxLosses is how many of a unit's deletions are named, so that one large unit
// does not push the others off the screen.
const maxLosses = 10

// risks lists what is destroyed, replaced or not planned.
func (c *Console) risks(to *stream, command runner.Command, units []runner.Result) string {
	var b strings.Builder
	for _, risk := range text.Risks(command, units) {
		b.WriteString("\n" + to.Paint(text.Bad, risk.Title) + "\n")
		for _, unit := range risk.Units {
			b.WriteString(withNote("  "+to.Paint(text.Strong, text.Line(unit.Path)), unit.Note, to.width()))
			named := unit.Changes
			if len(named) > maxLosses+1 && !c.options.Verbose {
				named = named[:maxLosses]
			}
			for _, change := range named {
				b.WriteString("    " + to.Change(change) + "\n")
			}
			if more := len(unit.Changes) - len(named); more > 0 {
				fmt.Fprintf(&b, "    and %d more, listed above\n", more)
			}
		}
	}
	return b.String()
}
