package stack

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// A sensitiveOutput marks the values that are computed from it.
type sensitiveOutput struct{ unit, name string }

// sensitiveOutputs is nil if the module cannot be read.
func (in *staticConfig) sensitiveOutputs() []string {
	if in.module == nil {
		return nil
	}
	return in.module.SensitiveOutputs()
}

// unmarkedSecrets warns of each variable that is given a sensitive output and is not marked sensitive itself.
func (u *Unit) unmarkedSecrets(ctx context.Context, sensitiveOf func(*Unit) []string) Problems {
	if !slices.ContainsFunc(u.Dependencies, func(d *Dependency) bool { return d.Kind == Outputs && len(sensitiveOf(d.Unit)) > 0 }) {
		return nil
	}
	// An unknown fits every use, but loses its marks under try, where text keeps them.
	reaching := map[string][]sensitiveOutput{}
	for _, standIn := range []cty.Value{cty.DynamicVal, cty.StringVal("secret")} {
		config, err := u.Evaluate(ctx, Request{Command: "apply", Offline: true, Outputs: func(d *Dependency, _ Mocks) (cty.Value, error) {
			return markedOutputs(ctx, d, sensitiveOf(d.Unit), standIn), nil
		}})
		if err != nil {
			continue // the other checks report what is certain of it
		}
		for name, input := range config.Inputs {
			reaching[name] = append(reaching[name], secretsIn(input)...)
		}
	}
	in := u.staticConfig(ctx)
	if in.module == nil {
		return nil
	}
	p := u.project
	var problems Problems
	for _, variable := range in.module.Variables() {
		if secrets := reaching[variable.Name]; len(secrets) > 0 && !variable.Sensitive && !variable.Ephemeral {
			declaredAt := p.loader.Position(variable.Range)
			problems = append(problems, p.problem(u.Path, cmp.Or(in.Inputs[variable.Name], in.Inputs[""], declaredAt),
				fmt.Sprintf("The variable %q gets the sensitive output %q of %s, but is not marked sensitive", variable.Name, secrets[0].name, secrets[0].unit),
				fmt.Sprintf("The engine will print it, and masking cannot catch every form. Add `sensitive = true` to the variable at %s.", declaredAt)))
		}
	}
	return problems.asWarnings()
}

// markedOutputs gives a producer's outputs as unknown values, but for a marked standIn for each sensitive one.
func markedOutputs(ctx context.Context, d *Dependency, sensitive []string, standIn cty.Value) cty.Value {
	if len(sensitive) == 0 {
		return cty.DynamicVal
	}
	outputs := map[string]cty.Value{}
	for _, name := range d.Unit.staticFacts(ctx).outputs {
		outputs[name] = cty.DynamicVal
	}
	for _, read := range d.Reads { // one that only a mock has must not end the evaluation
		outputs[read.Name] = cty.DynamicVal
	}
	for _, name := range sensitive {
		outputs[name] = standIn.Mark(Sensitive).Mark(sensitiveOutput{d.Unit.Path, name})
	}
	return cty.ObjectVal(outputs)
}

// secretsIn lists the sensitive outputs that any part of a value is computed from, sorted.
func secretsIn(value cty.Value) []sensitiveOutput {
	var secrets []sensitiveOutput
	_, marks := value.UnmarkDeep()
	if _, kept := marks[Sensitive]; !kept {
		return nil // nonsensitive() has said that it may be shown
	}
	for mark := range marks {
		if secret, ok := mark.(sensitiveOutput); ok {
			secrets = append(secrets, secret)
		}
	}
	slices.SortFunc(secrets, func(a, b sensitiveOutput) int {
		return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(a.name, b.name))
	})
	return secrets
}
