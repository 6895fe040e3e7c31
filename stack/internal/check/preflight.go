// Package check finds the faults that the files of a selection show, with no engine and no state.
//
// [Checker.Preflight] has those that are certain to stop a run, so every run makes them first.
// [Checker.Check] adds those that the engine would find later, or never. A fault that a hook or a
// generated file may cure is a warning. Remote modules are checked once [Checker.FetchSources] has read them.
package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/nearest"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/selection"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Checker checks one selection. It is safe for concurrent use.
type Checker struct {
	*selection.Selection
	// fetched holds what FetchSources has read of each remote module.
	fetched lazy.Map[*unit.Unit, *unit.Facts]
}

// Preflight returns, all at once, the faults that the files make certain to stop
// a run, and warnings about likely ones. With allowMocks, a mock may stand for
// an output that is not declared. It runs no program and reads no state,
// and sees remote modules only after [Checker.FetchSources].
func (c *Checker) Preflight(ctx context.Context, allowMocks bool) diag.Problems {
	problems := c.preflight(ctx, func(mocks unit.MockNames) bool { return allowMocks || mocks.OnApply })
	return append(problems, c.sharedStates(ctx, true)...).Tidy()
}

func (c *Checker) preflight(ctx context.Context, mayMock func(unit.MockNames) bool) diag.Problems {
	problems := slices.Concat(parallel.Map(c.Units, func(u *unit.Unit) diag.Problems {
		found := slices.Concat(unit.Link(ctx, u), c.faults(ctx, u), stateOfSibling(ctx, u), stateOfNoInstance(ctx, u), c.undeclaredOutputs(ctx, u, mayMock),
			c.ReadsOfOldPlaces(ctx, u))
		if unit.FactsOf(ctx, u).Excludable { // it may never run
			return found.AsWarnings()
		}
		return found
	})...)
	return slices.Concat(c.GraphProblems(ctx), problems, c.unmatchedMetaTargets(ctx), c.UnmatchedPolicies(ctx))
}

// faults leaves out a missing file if something that runs first may write it.
func (c *Checker) faults(ctx context.Context, u *unit.Unit) diag.Problems {
	faults := c.facts(ctx, u).Faults
	if len(u.Dependencies) == 0 && len(unit.ProjectOf(u).Layers.Before(u.Layer)) == 0 && !unit.FactsOf(ctx, u).RunsPrograms {
		return faults
	}
	return slices.DeleteFunc(slices.Clone(faults), func(p *diag.Problem) bool { return p.Transient })
}

func (c *Checker) undeclaredOutputs(ctx context.Context, u *unit.Unit, mayMock func(unit.MockNames) bool) diag.Problems {
	var problems diag.Problems
	for _, d := range u.Dependencies {
		for _, read := range d.Reads {
			producer := c.facts(ctx, d.Unit)
			mocks := unit.MocksAlong(ctx, u, d)
			mocked := slices.Contains(mocks.Outputs, read.Name)
			if read.Optional || !producer.HasModule || slices.Contains(producer.Outputs, read.Name) || mocked && mayMock(mocks) {
				continue
			}
			detail := nearest.Hint(read.Name, producer.Outputs)
			if mocked {
				detail += "Only a mock has that name, and no real value will ever replace it. "
			}
			problem := unit.ProjectOf(u).Problem(u.Path, read.At, fmt.Sprintf("%s has no output %q", d.Unit.Path, read.Name),
				detail+declared(producer.Outputs)+" Add the output there, or correct the name here.")
			problem.Warning = !producer.AllCode
			problems = append(problems, problem)
		}
	}
	return problems
}

func declared(outputs []string) string {
	const shown = 12
	switch {
	case len(outputs) == 0:
		return "It declares no outputs."
	case len(outputs) > shown:
		return fmt.Sprintf("It declares %s and %d more.", strings.Join(outputs[:shown], ", "), len(outputs)-shown)
	}
	return "It declares " + strings.Join(outputs, ", ") + "."
}

// sharedStates compares the selected units with each other and with those that they wait for.
func (c *Checker) sharedStates(ctx context.Context, forRun bool) diag.Problems {
	var problems diag.Problems
	owners := map[backend.State]*unit.Unit{}
	for i, facts := range parallel.Map(c.Loaded, func(u *unit.Unit) *unit.Facts { return c.facts(ctx, u) }) {
		state := facts.State.State()
		if state.Name == "" || facts.State.Doubt != "" || facts.Excludable {
			continue
		}
		u, first := c.Loaded[i], owners[state]
		if first == nil {
			owners[state] = u
		} else if first.Dir != u.Dir && (c.Selected[u] || c.Selected[first]) {
			problem := c.Project.Problem(u.Path, facts.StateAt, fmt.Sprintf("%s and %s have the same state", first.Path, u.Path),
				fmt.Sprintf("Both keep it at %s, so each would destroy what the other creates. Give each unit a key or a path of its own.", state.Name))
			if other := c.facts(ctx, first).State; facts.State.Kind != "local" && facts.State.Pattern != other.Pattern && facts.State.Config.Workspace+other.Config.Workspace == "" {
				problem.Summary += " in the default workspace"
				problem.Detail = "Their states differ in any other, so choose one: set TF_WORKSPACE, or in a unit block in stackrun.hcl, workspace = \"NAME\"."
				problem.Warning = !forRun // the run may well have TF_WORKSPACE
			}
			problems = append(problems, problem)
		}
	}
	return problems
}
