package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/nearest"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// Preflight returns, all at once, the faults that the files make certain to stop
// a run, and warnings about likely ones. With allowMocks, a mock may stand for
// an output that is not declared. It runs no program and reads no state,
// and sees remote modules only after [Selection.FetchSources].
func (s *Selection) Preflight(ctx context.Context, allowMocks bool) Problems {
	return s.preflight(ctx, func(mocks mockNames) bool { return allowMocks || mocks.onApply }).tidy()
}

func (s *Selection) preflight(ctx context.Context, mayMock func(mockNames) bool) Problems {
	problems := slices.Concat(inParallel(s.Units, func(u *Unit) Problems {
		found := slices.Concat(u.link(ctx), s.faults(ctx, u), s.undeclaredOutputs(ctx, u, mayMock))
		if u.staticFacts(ctx).excludable { // it may never run
			return found.asWarnings()
		}
		return found
	})...)
	return slices.Concat(s.GraphProblems(ctx), problems, s.sharedStates(ctx), s.unmatchedMetaTargets(ctx), s.UnmatchedPolicies(ctx))
}

// faults leaves out a missing file if something that runs first may write it.
func (s *Selection) faults(ctx context.Context, u *Unit) Problems {
	faults := s.staticFacts(ctx, u).faults
	if len(u.Dependencies) == 0 && len(u.project.layers.before(u.Layer)) == 0 && !u.staticFacts(ctx).runsPrograms {
		return faults
	}
	return slices.DeleteFunc(slices.Clone(faults), func(p *Problem) bool { return p.Transient })
}

func (s *Selection) undeclaredOutputs(ctx context.Context, u *Unit, mayMock func(mockNames) bool) Problems {
	var problems Problems
	for _, d := range u.Dependencies {
		for _, read := range d.Reads {
			producer := s.staticFacts(ctx, d.Unit)
			mocks := u.mocksAlong(ctx, d)
			mocked := slices.Contains(mocks.outputs, read.Name)
			if read.Optional || !producer.hasModule || slices.Contains(producer.outputs, read.Name) || mocked && mayMock(mocks) {
				continue
			}
			detail := nearest.Hint(read.Name, producer.outputs)
			if mocked {
				detail += "Only a mock has that name, and no real value will ever replace it. "
			}
			problem := u.project.problem(u.Path, read.At, fmt.Sprintf("%s has no output %q", d.Unit.Path, read.Name),
				detail+declared(producer.outputs)+" Add the output there, or correct the name here.")
			problem.Warning = !producer.allCode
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
func (s *Selection) sharedStates(ctx context.Context) Problems {
	var problems Problems
	owners := map[backend.State]*Unit{}
	for i, facts := range inParallel(s.loaded, func(u *Unit) *staticFacts { return s.staticFacts(ctx, u) }) {
		state := facts.state.State()
		if state.Name == "" || facts.state.Doubt != "" || facts.excludable {
			continue
		}
		u, first := s.loaded[i], owners[state]
		if first == nil {
			owners[state] = u
		} else if first.Dir != u.Dir && (s.selected[u] || s.selected[first]) {
			problems = append(problems, s.Project.problem(u.Path, facts.stateAt, fmt.Sprintf("%s and %s have the same state", first.Path, u.Path),
				fmt.Sprintf("Both keep it at %s, so each would destroy what the other creates. Give each unit a key or a path of its own.", state.Name)))
		}
	}
	return problems
}

func (s *Selection) unmatchedMetaTargets(ctx context.Context) Problems {
	p := s.Project
	var problems Problems
	for _, rule := range p.rules {
		if !slices.ContainsFunc(s.Units, matching(rule)) {
			continue
		}
		for _, address := range rule.MetaTargets {
			has := func(u *Unit) bool { return s.staticFacts(ctx, u).mayHave(address) }
			if !slices.ContainsFunc(s.Units, has) && !slices.ContainsFunc(p.allUnits(ctx), has) {
				problems = append(problems, p.problem("", p.loader.Position(rule.MetaTargetsAt), fmt.Sprintf("The meta-target %s matches nothing", address),
					"No unit of the project has that module or resource. Correct the address, or remove it."))
			}
		}
	}
	return problems
}

func matching(rule settings.Rule) func(*Unit) bool {
	return func(u *Unit) bool { return rule.Pattern.Matches(u.Dir) }
}
