package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/funcs"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// unmarkedSecrets warns of each variable that is given a sensitive output and is not marked sensitive itself.
func unmarkedSecrets(ctx context.Context, u *unit.Unit, sensitiveOf func(*unit.Unit) []string) diag.Problems {
	if !slices.ContainsFunc(u.Dependencies, func(d *unit.Dependency) bool { return d.Kind == unit.Outputs && len(sensitiveOf(d.Unit)) > 0 }) {
		return nil
	}
	// An unknown fits every use, but loses its marks under try, where text keeps them.
	reaching := map[string][]unit.SensitiveOutput{}
	for _, placeholder := range []cty.Value{cty.DynamicVal, cty.StringVal("secret")} {
		config, err := u.Evaluate(ctx, unit.Request{Command: "apply", Offline: true, Outputs: func(d *unit.Dependency, _ lang.Mocks) (cty.Value, error) {
			return unit.MarkedOutputs(ctx, d, sensitiveOf(d.Unit), placeholder), nil
		}})
		if err != nil {
			continue // the other checks report what is certain of it
		}
		for name, input := range config.Inputs {
			reaching[name] = append(reaching[name], secretsIn(input)...)
		}
	}
	in := unit.Inspect(ctx, u)
	if in.Module == nil {
		return nil
	}
	p := unit.ProjectOf(u)
	var problems diag.Problems
	for _, variable := range in.Module.Variables() {
		if secrets := reaching[variable.Name]; len(secrets) > 0 && !variable.Sensitive && !variable.Ephemeral {
			declaredAt := p.Lang.Position(variable.Range)
			problems = append(problems, p.Problem(u.Path, cmp.Or(in.Inputs[variable.Name], in.Inputs[""], declaredAt),
				fmt.Sprintf("The variable %q gets the sensitive output %q of %s, but is not marked sensitive", variable.Name, secrets[0].Name, secrets[0].Unit),
				fmt.Sprintf("The engine will print it, and masking cannot catch every form. Add `sensitive = true` to the variable at %s.", declaredAt)))
		}
	}
	return problems.AsWarnings()
}

// secretsIn lists the sensitive outputs that any part of a value is computed from, sorted.
func secretsIn(value cty.Value) []unit.SensitiveOutput {
	var secrets []unit.SensitiveOutput
	_, marks := value.UnmarkDeep()
	if _, kept := marks[funcs.Sensitive]; !kept {
		return nil // nonsensitive() has said that it may be shown
	}
	for mark := range marks {
		if secret, ok := mark.(unit.SensitiveOutput); ok {
			secrets = append(secrets, secret)
		}
	}
	slices.SortFunc(secrets, func(a, b unit.SensitiveOutput) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Name, b.Name))
	})
	return secrets
}
