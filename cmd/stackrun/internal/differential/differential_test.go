package differential

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
	"github.com/stackrun/stackrun/runner"
)

var (
	histories = flag.Int("differential.histories", 3, "how many histories to run")
	firstSeed = flag.Uint64("differential.seed", 1, "the seed of the first history; the others count on from it")
	keep      = flag.Bool("differential.keep", false, "leave each history's folders in place")

	box *sandbox.Sandbox
)

const stepsPerHistory = 4

func TestMain(m *testing.M) {
	var err error
	if box, err = sandbox.New(); err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tally shows how much the histories have put to the test.
type tally struct{ steps, refusals, failures, deletions atomic.Int64 }

func TestDifferential(t *testing.T) {
	total := &tally{}
	t.Cleanup(func() {
		t.Logf("%d steps agreed: %d ended in a refusal and %d in a failure of both tools; plans listed %d deletions",
			total.steps.Load(), total.refusals.Load(), total.failures.Load(), total.deletions.Load())
	})
	for n := range uint64(*histories) {
		t.Run(fmt.Sprint(*firstSeed+n), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, *firstSeed+n, total)
			h.step()
			for range stepsPerHistory - 1 {
				h.change()
				h.step()
			}
			t.Logf("CPU time: stackrun %v, Terragrunt %v", h.ours.cpu.Round(time.Millisecond), h.theirs.cpu.Round(time.Millisecond))
		})
	}
}

// A history is a tree over time, in stackrun's copy and in Terragrunt's.
type history struct {
	*tree
	t            *testing.T
	dice         dice
	ours, theirs *treeCopy
	// failed holds, by unit and stage, whether the last apply did.
	failed map[string]bool
	// resumable is the selection of an apply that has just failed, while --resume can go on with it.
	resumable []*unit
	total     *tally
}

func newHistory(t *testing.T, seed uint64, total *tally) *history {
	h := &history{t: t, dice: newDice(seed), failed: map[string]bool{}, total: total}
	h.tree = newTree(h.dice)
	dir, err := os.MkdirTemp("", "stackrun-differential-")
	check(t, err)
	if *keep {
		t.Log("the copies are kept in ", dir)
	} else {
		t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	}
	h.ours, h.theirs = newCopy(t, h.tree, filepath.Join(dir, "stackrun")), newCopy(t, h.tree, filepath.Join(dir, "terragrunt"))
	t.Log(h.tree)
	return h
}

func (h *history) fail(format string, args ...any) {
	h.t.Helper()
	h.t.Fatalf("%s\n\n%s\n%s", fmt.Sprintf(format, args...), &h.ours.transcript, &h.theirs.transcript)
}

// change makes what happens between two runs.
func (h *history) change() {
	edits := 1 + h.dice.IntN(3)
	if h.chooser != oneState && h.dice.oneIn(3) {
		h.stage = map[string]string{"dev": "prod", "prod": "dev"}[h.stage]
		h.t.Log("the stage is ", h.stage)
		h.theirs.forgetInit()
		h.resumable = nil
		edits--
	}
	if h.storage != inWorkingDir && h.dice.oneIn(4) {
		h.t.Log("a new checkout")
		h.ours.checkOutAnew()
		h.theirs.checkOutAnew()
		h.resumable = nil
	}
	for range edits {
		u := h.units[min(h.dice.IntN(len(h.units)), h.dice.IntN(len(h.units)+1))] // an edit upstream reaches further
		h.t.Log(u.name, h.edit(h.dice, u, h.ours.now.allUnder(u) && h.theirs.now.allUnder(u)))
	}
}

// selection is a run of neighbours, so that no unselected unit lies on a path between two selected ones.
func (h *history) selection() []*unit {
	first := h.dice.IntN(len(h.units))
	selected := h.units[first : first+1+h.dice.IntN(len(h.units)-first)]
	if len(h.theirs.now) == 0 || h.dice.oneIn(2) || slices.ContainsFunc(h.units[:first], h.lacksInput) {
		return h.units
	}
	return selected
}

func (h *history) step() {
	h.ours.update()
	h.theirs.update()
	selected, resumed := h.selection(), h.resumable
	h.resumable = nil
	undestroyable := func(u *unit) bool { return h.lacksInput(u) || u.fault == failsPlan }
	switch {
	case h.dice.oneIn(5) && len(h.theirs.now) > 0 && !slices.ContainsFunc(selected, undestroyable):
		h.destroy(selected)
	case len(resumed) == len(h.units) && h.dice.oneIn(2):
		h.apply(resumed, "--resume")
	default:
		h.apply(selected, pick(h.dice, "", "", "--skip-unchanged", "--plan"))
	}
	h.total.steps.Add(1)
}

func (h *history) destroy(selected []*unit) {
	h.t.Log("destroy ", names(selected))
	planned := h.ours.stackrun(append([]string{"plan", "--destroy"}, names(selected)...)...)
	destroyed := h.ours.stackrun(append([]string{"destroy", "--auto-approve"}, names(selected)...)...)
	h.ours.readStates()
	rest, refused := h.notRefusedInDestroy(selected, destroyed)
	h.compare("destroy", rest, destroyed, refused)
	h.checkPlan(selected, planned)
}

// apply takes one flag of stackrun's that must not change the result, or "".
func (h *history) apply(selected []*unit, flag string) {
	h.t.Log("apply ", names(selected), flag)
	plans := filepath.Join(h.ours.dir, "plans")
	check(h.t, os.RemoveAll(plans))
	var planned outcome
	if flag == "--plan" {
		planned = h.ours.stackrun(append([]string{"plan", "--out", plans}, names(selected)...)...)
	} else if len(h.ours.now) > 0 { // without a state there is nothing to delete
		planned = h.ours.stackrun(append([]string{"plan"}, names(selected)...)...)
	}
	args := append([]string{"apply", "--auto-approve"}, names(selected)...)
	var applied outcome
	switch {
	case flag == "--plan" && planned.succeeded:
		applied = h.ours.stackrun("apply", "--auto-approve", "--plan", plans)
	case flag == "--resume":
		applied = h.ours.stackrun("apply", "--auto-approve", flag)
	case flag == "--skip-unchanged":
		applied = h.ours.stackrun(append(args, flag)...)
	default:
		applied = h.ours.stackrun(args...)
	}
	h.ours.readStates()
	rest, refused := h.notRefused(selected, applied)
	h.compare("apply", rest, applied, refused)
	h.checkPlan(selected, planned)
	for _, u := range rest {
		if status := applied.of(u).Status; status != runner.Blocked {
			h.failed[u.name+h.stage] = status == runner.Failed
		}
	}
	if !applied.succeeded && !refused {
		h.resumable = selected
	}
}

// compare has Terragrunt do what stackrun has just done.
func (h *history) compare(command string, units []*unit, ours outcome, refused bool) {
	succeeded := len(units) == 0 || h.theirs.terragrunt(command, units)
	h.theirs.readStates()
	got, want := h.ours.now.facts(h.ours.before), h.theirs.now.facts(h.theirs.before)
	switch {
	case !slices.Equal(got, want):
		h.fail("the states differ.\nOnly stackrun's:\n%s\nOnly Terragrunt's:\n%s", strings.Join(without(got, want), "\n"), strings.Join(without(want, got), "\n"))
	case refused:
		h.t.Log("stackrun refused; Terragrunt ran ", names(units))
		h.total.refusals.Add(1)
	case succeeded != ours.succeeded:
		h.fail("stackrun succeeded: %t; Terragrunt: %t", ours.succeeded, succeeded)
	case succeeded:
	// Two tools that fail alike on a tree that is wrong would prove nothing.
	case !slices.ContainsFunc(units, func(u *unit) bool { return u.fault == failsApply || u.fault == failsPlan }):
		h.fail("both tools failed, though no unit has a fault")
	default:
		h.total.failures.Add(1)
	}
}

// renameNumber ends the name of the main resource, which a plan lists as it is after a move.
var renameNumber = regexp.MustCompile(`\d+$`)

// checkPlan holds stackrun's plan to what its apply or destroy then did.
func (h *history) checkPlan(selected []*unit, planned outcome) {
	for _, u := range selected {
		before, now, result := h.ours.before.of(h.tree, u), h.ours.now.of(h.tree, u), planned.of(u)
		for address, was := range before.instances {
			if now.has(was.id) {
				continue
			}
			if !slices.ContainsFunc(result.Changes, func(c runner.Change) bool {
				return slices.Contains([]string{"delete", "replace", "forget"}, c.Action) &&
					renameNumber.ReplaceAllString(c.Address, "") == renameNumber.ReplaceAllString(address, "")
			}) {
				h.fail("%s of %s is gone, but the plan listed only %v", address, u.name, result.Changes)
			}
			h.total.deletions.Add(1)
		}
		if result.Status == runner.Unchanged && !slices.Equal(slices.Sorted(maps.Keys(before.instances)), slices.Sorted(maps.Keys(now.instances))) {
			h.fail("the plan called %s unchanged, but it has other resources now", u.name)
		}
	}
}
