package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// trace follows each unknown count and for_each in the engine's error to the resources
// that it depends on, and to the unknown variables and outputs of remote states.
func (u Unit) trace(err error) (targets, awaited []string) {
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok || !failure.All(engine.Diagnostic.AboutUnknown) {
		return nil, nil
	}
	var variables, outputs []string
	for _, d := range failure.Diagnostics() {
		if d.UnknownInstances() {
			resources, inputs := u.Module.Trace(d.File, d.Line, failure.Planned)
			targets, variables = append(targets, resources...), append(variables, inputs...)
			outputs = append(outputs, u.Module.TraceOutputs(d.File, d.Line)...)
		}
	}
	for _, name := range u.Values.UnknownVariables {
		if slices.Contains(variables, name) {
			awaited = append(awaited, name)
		}
	}
	// A trace that cannot tell which output is read names the data source alone, and so does an unknown.
	for _, unknown := range u.Values.UnknownOutputs {
		if slices.ContainsFunc(outputs, func(name string) bool { return within(name, unknown) || within(unknown, name) }) {
			awaited = append(awaited, unknown)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets), awaited
}

// Awaited names the unknown variables and outputs of remote states that a count or for_each has failed on.
func (u Unit) Awaited(failure *engine.Error) []string {
	_, awaited := u.trace(failure)
	return awaited
}

// within says whether an address is another, or lies in it.
func within(address, outer string) bool {
	rest, ok := strings.CutPrefix(address, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Pin returns the block of stackrun.hcl that makes targets the unit's meta-targets.
func (u Unit) Pin(targets []string) string {
	quote := func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
	quoted := make([]string, len(targets))
	for i, target := range targets {
		quoted[i] = quote(target)
	}
	glob := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(u.RootPath)
	return fmt.Sprintf("unit %s { meta_targets = [%s] }", quote(glob), strings.Join(quoted, ", "))
}
