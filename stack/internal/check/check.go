package check

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// Check returns what [Checker.Preflight] does, and the faults that the engine would find or miss
// later: a reference that only a mock satisfies, an input of the wrong type, and a count or for_each
// that refers to its own block. It warns of required variables with no value, and of sensitive
// outputs that reach a variable which is not marked. It runs no program and reads no state.
func (c *Checker) Check(ctx context.Context) diag.Problems {
	problems := c.preflight(ctx, func(mocks unit.MockNames) bool { return mocks.OnApply })
	var sensitive lazy.Map[*unit.Unit, []string]
	inModules := parallel.Map(c.Units, func(u *unit.Unit) diag.Problems {
		in := unit.Inspect(ctx, u)
		sensitive.Get(u, in.SensitiveOutputs)
		return check(in)
	})
	sensitiveOf := func(u *unit.Unit) []string {
		return sensitive.Get(u, func() []string { return unit.Inspect(ctx, u).SensitiveOutputs() })
	}
	inInputs := parallel.Map(c.Units, func(u *unit.Unit) diag.Problems { return unmarkedSecrets(ctx, u, sensitiveOf) })
	return slices.Concat(problems, c.sharedStates(ctx, false), slices.Concat(inModules...), slices.Concat(inInputs...), c.idleSettings(ctx), c.unitsInNoLayer()).Tidy()
}

func check(in *unit.Static) diag.Problems {
	u, p := in.Unit, unit.ProjectOf(in.Unit)
	// A file that preflight lets pass as one that a run may yet write is worth a word here.
	problems := slices.DeleteFunc(slices.Clone(in.Faults), func(p *diag.Problem) bool { return !p.Transient }).AsWarnings()
	if in.Module == nil {
		return problems
	}
	for _, loop := range in.Module.SelfReferences() {
		problems = append(problems, p.Problem(u.Path, p.Lang.Position(loop.Range), fmt.Sprintf("The %s of %s refers to the block itself", loop.Argument, loop.Address),
			"Terraform refuses this, and OpenTofu may create and destroy the resource on alternate runs. Decide it from a variable or a data source."))
	}
	if in.Err == nil {
		problems = append(problems, checkVariables(in)...)
	}
	if in.Excludable {
		return problems.AsWarnings()
	}
	return problems
}

func checkVariables(in *unit.Static) diag.Problems {
	u, p := in.Unit, unit.ProjectOf(in.Unit)
	given, sure := in.Setup().Given()
	inputs, err := in.Module.Inputs(given)
	if syntax.AboutLockedFile(err) { // whoever runs the unit may have the key
		return p.Problems(u.Path, err).AsWarnings()
	} else if err != nil {
		return p.Problems(u.Path, err)
	}
	var problems diag.Problems
	for _, input := range inputs {
		name, declaredAt := input.Variable.Name, p.Lang.Position(input.Variable.Range)
		at := cmp.Or(in.Inputs[name], in.Inputs[""], declaredAt)
		if err := input.Check(); err != nil {
			problem := p.Problem(u.Path, at, fmt.Sprintf("The input %q has the wrong type", name), fmt.Sprintf("%v. The variable is declared at %s.", err, declaredAt))
			problem.Warning = !sure
			problems = append(problems, problem)
		} else if input.Flattened {
			problem := p.Problem(u.Path, declaredAt, fmt.Sprintf("The variable %q has no type, so it gets its input as JSON text", name), "Add `type = any` to get the collection.")
			problem.Warning = true
			problems = append(problems, problem)
		}
	}
	if !sure {
		return problems
	}
	missing, _ := in.Module.Missing(given) // Inputs has read the same files
	if len(missing) > 0 {
		problems = append(problems, warnOfMissing(in, missing))
	}
	return problems
}

// warnOfMissing only warns: a pipeline may supply what the repository does not hold.
func warnOfMissing(in *unit.Static, missing []*module.Variable) *diag.Problem {
	u, p := in.Unit, unit.ProjectOf(in.Unit)
	var names []string
	for _, variable := range missing {
		names = append(names, strconv.Quote(variable.Name))
	}
	summary, each := "The required variable "+names[0]+" has no value", "it"
	if len(names) > 1 {
		summary, each = "The required variables "+strings.Join(names, ", ")+" have no value", "each"
	}
	where := "the inputs in " + p.Show(u.File)
	if u.Plain {
		where = p.Show(filepath.Join(u.Dir, "terraform.tfvars")) + " or a file that var_files names in stackrun.hcl"
	}
	problem := p.Problem(u.Path, p.Lang.Position(missing[0].Range), summary,
		fmt.Sprintf("Unless the run supplies %s, as TF_VAR_%s or with -var-file, add it to %s, or give it a default.", each, missing[0].Name, where))
	problem.Warning = true
	return problem
}
