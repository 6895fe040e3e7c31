package stack

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/stack/module"
)

// Check returns what [Selection.Preflight] does, and the faults that the engine would find or miss
// later: a reference that only a mock satisfies, an input of the wrong type, and a count or for_each
// that refers to its own block. It warns of required variables with no value, and of sensitive
// outputs that reach a variable which is not marked. It runs no program and reads no state.
func (s *Selection) Check(ctx context.Context) Problems {
	problems := s.preflight(ctx, func(mocks mockNames) bool { return mocks.onApply })
	var sensitive memo[*Unit, []string]
	inModules := inParallel(s.Units, func(u *Unit) Problems {
		in := u.staticConfig(ctx)
		sensitive.get(u, in.sensitiveOutputs)
		return in.check()
	})
	sensitiveOf := func(u *Unit) []string {
		return sensitive.get(u, func() []string { return u.staticConfig(ctx).sensitiveOutputs() })
	}
	inInputs := inParallel(s.Units, func(u *Unit) Problems { return u.unmarkedSecrets(ctx, sensitiveOf) })
	return slices.Concat(problems, slices.Concat(inModules...), slices.Concat(inInputs...), s.idleSettings(ctx)).tidy()
}

func (in *staticConfig) check() Problems {
	u, p := in.unit, in.unit.project
	// A file that preflight lets pass as one that a run may yet write is worth a word here.
	problems := slices.DeleteFunc(slices.Clone(in.faults), func(p *Problem) bool { return !p.Transient }).asWarnings()
	if in.module == nil {
		return problems
	}
	for _, loop := range in.module.SelfReferences() {
		problems = append(problems, p.problem(u.Path, p.loader.Position(loop.Range), fmt.Sprintf("The %s of %s refers to the block itself", loop.Argument, loop.Address),
			"Terraform refuses this, and OpenTofu may create and destroy the resource on alternate runs. Decide it from a variable or a data source."))
	}
	if in.Err == nil {
		problems = append(problems, in.checkVariables()...)
	}
	if in.Excludable {
		return problems.asWarnings()
	}
	return problems
}

func (in *staticConfig) checkVariables() Problems {
	u, p := in.unit, in.unit.project
	given, sure := in.setup().Given()
	inputs, err := in.module.Inputs(given)
	if err != nil {
		return p.problems(u.Path, err)
	}
	var problems Problems
	for _, input := range inputs {
		name, declaredAt := input.Variable.Name, p.loader.Position(input.Variable.Range)
		at := cmp.Or(in.Inputs[name], in.Inputs[""], declaredAt)
		if err := input.Check(); err != nil {
			problem := p.problem(u.Path, at, fmt.Sprintf("The input %q has the wrong type", name), fmt.Sprintf("%v. The variable is declared at %s.", err, declaredAt))
			problem.Warning = !sure
			problems = append(problems, problem)
		} else if input.Flattened {
			problem := p.problem(u.Path, declaredAt, fmt.Sprintf("The variable %q has no type, so it gets its input as JSON text", name), "Add `type = any` to get the collection.")
			problem.Warning = true
			problems = append(problems, problem)
		}
	}
	if !sure {
		return problems
	}
	missing, _ := in.module.Missing(given) // Inputs has read the same files
	if len(missing) > 0 {
		problems = append(problems, in.warnOfMissing(missing))
	}
	return problems
}

// warnOfMissing only warns: a pipeline may supply what the repository does not hold.
func (in *staticConfig) warnOfMissing(missing []*module.Variable) *Problem {
	u, p := in.unit, in.unit.project
	var names []string
	for _, variable := range missing {
		names = append(names, strconv.Quote(variable.Name))
	}
	summary, each := "The required variable "+names[0]+" has no value", "it"
	if len(names) > 1 {
		summary, each = "The required variables "+strings.Join(names, ", ")+" have no value", "each"
	}
	where := "the inputs in " + p.show(u.File)
	if u.Plain {
		where = p.show(filepath.Join(u.Dir, "terraform.tfvars")) + " or a file that var_files names in stackrun.hcl"
	}
	problem := p.problem(u.Path, p.loader.Position(missing[0].Range), summary,
		fmt.Sprintf("Unless the run supplies %s, as TF_VAR_%s or with -var-file, add it to %s, or give it a default.", each, missing[0].Name, where))
	problem.Warning = true
	return problem
}

// idleSettings warns of the blocks of stackrun.hcl that match no unit: a typo there loses order without a sign.
func (s *Selection) idleSettings(ctx context.Context) Problems {
	p := s.Project
	inProject := func(match func(*Unit) bool) bool {
		return slices.ContainsFunc(s.loaded, match) || slices.ContainsFunc(p.allUnits(ctx), match)
	}
	var problems Problems
	for _, rule := range p.rules {
		declaresStack := p.isDeclaredUnit(rule.Pattern.Base) && p.hasStackFile(rule.Pattern.Base)
		if !declaresStack && !inProject(matching(rule)) {
			problems = append(problems, p.problem("", p.loader.Position(rule.At), fmt.Sprintf("The unit block %q matches no unit", rule.Label), "Its path starts at the folder of stackrun.hcl."))
		}
	}
	for _, move := range p.Moves {
		arrived := func(u *Unit) bool {
			return slices.ContainsFunc(p.follow(u.Dir, true), func(h hop) bool { return h.at == move.At })
		}
		if !inProject(arrived) {
			problems = append(problems, p.problem("", move.At, fmt.Sprintf("The moved block to %q leads to no unit", move.To),
				"Its paths start at the folder of stackrun.hcl. Correct it, or no state is carried over; remove it if the unit has been destroyed."))
		}
	}
	for _, layer := range p.layers.declared {
		if !inProject(func(u *Unit) bool { return u.Layer == layer.Name }) {
			problems = append(problems, p.problem("", p.loader.Position(layer.At), fmt.Sprintf("The layer %q has no units", layer.Name), "Its paths start at the folder of stackrun.hcl."))
		}
	}
	return problems.asWarnings()
}
