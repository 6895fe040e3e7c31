package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// A ChangeList is some of a unit's resources, under a title that says whether
// the changes were made.
type ChangeList struct {
	Title   string
	Changes []runner.Change
}

// Planned is the title of the changes of a plan.
const Planned = "Planned"

// ChangeLists returns a unit's lists that are not empty, each with what it
// destroys first.
func ChangeLists(command runner.Command, unit runner.Result) []ChangeList {
	title := Planned
	switch {
	case command == runner.Drift:
		title = "Changed outside"
	case Done(command, unit) && listsMoreThanItDid(unit):
		title = "Planned, and only partly done"
	case Done(command, unit):
		title = "Done"
	}
	var lists []ChangeList
	tainted, notDone := Left(unit)
	for _, list := range []ChangeList{{title, unit.Changes}, {"Made but tainted, so the next apply replaces them", tainted}, {"Not done", notDone}, {"In the code, but not applied yet", unit.Unapplied}} {
		if len(list.Changes) > 0 {
			others := slices.DeleteFunc(slices.Clone(list.Changes), isLoss)
			lists = append(lists, ChangeList{list.Title, append(losses(list.Changes), others...)})
		}
	}
	return lists
}

// Left splits what an apply did not finish: the objects that exist but are tainted, and the rest.
func Left(unit runner.Result) (tainted, notDone []runner.Change) {
	for _, change := range unit.NotDone {
		if change.Tainted {
			tainted = append(tainted, change)
		} else {
			notDone = append(notDone, change)
		}
	}
	return tainted, notDone
}

// listsMoreThanItDid is true of the first release's reports, in which an apply
// that failed counts what it did, but lists its whole plan.
func listsMoreThanItDid(unit runner.Result) bool {
	steps := 0
	for _, change := range unit.Changes {
		steps += map[string]int{"create": 1, "update": 1, "delete": 1, "replace": 2}[change.Action]
	}
	return Unfinished(unit) && steps > unit.Add+unit.Change+unit.Destroy
}

func isLoss(change runner.Change) bool {
	return change.Action == "delete" || change.Action == "replace"
}

// losses returns the deletions, then the replacements.
func losses(changes []runner.Change) []runner.Change {
	var found []runner.Change
	for _, action := range []string{"delete", "replace"} {
		for _, change := range changes {
			if change.Action == action {
				found = append(found, change)
			}
		}
	}
	return found
}

// ActionTone returns the tone in which a resource's action is shown.
func ActionTone(action string) Tone {
	switch action {
	case "create":
		return Good
	case "update", "forget":
		return Caution
	case "delete", "replace":
		return Bad
	default:
		return Pending
	}
}

// A Risk is what a reviewer must not miss: the units that destroy or replace
// something, say, or those of which that is not known.
type Risk struct {
	Title string
	Units []AtRisk
}

// An AtRisk is a unit with what it destroys or replaces, or else a note.
type AtRisk struct {
	Path    string
	Changes []runner.Change
	Note    string
}

// Risks returns what the units have destroyed, what they would, which of them
// have no plan, and which a policy refused.
func Risks(command runner.Command, units []runner.Result) []Risk {
	var done, planned, unplanned, refused []AtRisk
	var doneCount, plannedCount int
	for _, unit := range units {
		if unit.NotPlanned {
			unplanned = append(unplanned, AtRisk{Path: unit.Path, Note: Line(unit.Reason)})
		}
		if i := slices.IndexFunc(unit.Policies, func(p runner.PolicyResult) bool { return !p.Passed }); i >= 0 {
			refused = append(refused, AtRisk{Path: unit.Path, Note: Verdict(unit.Policies[i])})
		}
		if !Destroys(unit) {
			continue
		}
		at := AtRisk{Path: unit.Path, Changes: losses(unit.Changes)}
		if Done(command, unit) && listsMoreThanItDid(unit) || at.Changes == nil {
			at = AtRisk{Path: unit.Path, Note: Count(unit.Destroy, "resource") + ", which the report does not name"}
		}
		if Done(command, unit) {
			done, doneCount = append(done, at), doneCount+unit.Destroy
		} else {
			planned, plannedCount = append(planned, at), plannedCount+unit.Destroy
		}
	}
	in := func(resources int, units []AtRisk) string {
		return Count(resources, "resource") + " in " + Count(len(units), "unit")
	}
	plannedTitle := "To destroy or replace: "
	if command == runner.Drift {
		plannedTitle = "Deleted outside: "
	}
	return slices.DeleteFunc([]Risk{
		{"Destroyed or replaced: " + in(doneCount, done), done},
		{plannedTitle + in(plannedCount, planned), planned},
		{"NOT PLANNED: " + Count(len(unplanned), "unit") + ", in which an apply may destroy anything", unplanned},
		{"Refused by a policy: " + Count(len(refused), "unit"), refused},
	}, func(r Risk) bool { return r.Units == nil })
}

// Lists gives each change a line, under the title of its list.
func (p Palette) Lists(lists []ChangeList) string {
	var b strings.Builder
	for _, list := range lists {
		if list.Title != Planned {
			b.WriteString(list.Title + ":\n")
		}
		for _, change := range list.Changes {
			b.WriteString("  " + p.Change(change) + "\n")
		}
	}
	return b.String()
}

// Change gives an action and its address, aligned for a list.
func (p Palette) Change(change runner.Change) string {
	return p.Paint(ActionTone(change.Action), fmt.Sprintf("%-7s", Line(change.Action))) + " " + Line(change.Address)
}
