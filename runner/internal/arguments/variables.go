package arguments

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/module"
)

// SetInputs gives the module other inputs than the configuration's.
func (a *Set) SetInputs(inputs map[string]cty.Value) error {
	variables, err := a.VariablesFor(inputs)
	if err != nil {
		return err
	}
	a.Inputs, a.Variables = inputs, variables
	for _, warning := range variables.Warnings {
		a.Warn(warning)
	}
	if a.File == "" {
		a.File = a.PrivatePath(".tfvars.json")
	}
	return os.WriteFile(a.File, variables.JSON, 0o600)
}

// VariablesFor returns what the engine would get of some inputs.
func (a *Set) VariablesFor(inputs map[string]cty.Value) (module.VarFile, error) {
	return a.module.VarFile(inputs, a.Env, a.FlaggedVariables())
}

// FlaggedVariables names those that a -var or a -var-file sets.
func (a *Set) FlaggedVariables() (flagged []string) {
	for _, assignment := range a.Flags.Values("var") {
		name, _, _ := strings.Cut(assignment, "=")
		flagged = append(flagged, name)
	}
	for _, file := range a.Flags.Values("var-file") {
		names, _ := module.VariableNames(hint.Below(a.dir, file)) // the engine words a bad file best
		flagged = append(flagged, names...)
	}
	return flagged
}

// NeedsVariablesEarly says whether commands other than plan need variables, as
// they do when a backend, the encryption or a module's source refers to one.
func (a *Set) NeedsVariablesEarly() bool {
	return a.evaluatesEarly && (a.module.NeedsVariablesEarly() || strings.Contains(a.Env["TF_ENCRYPTION"], "var."))
}

// MayNeedVariablesEarly also holds while a module that may need them is not fetched yet.
func (a *Set) MayNeedVariablesEarly() bool {
	return a.NeedsVariablesEarly() || a.evaluatesEarly && len(a.module.EarlyVariables()) > 0
}

// EarlyVariableFlags gives all the variables, the inputs first as they are the weakest, to a command that may need them early.
func (a *Set) EarlyVariableFlags() []string {
	if a.MayNeedVariablesEarly() {
		return append([]string{"-var-file=" + a.File}, a.Flags.Variables().Words()...)
	}
	return nil
}

// The system refuses to start a program with a larger variable, or with much more in all.
const longestVariable, roomForInputs = 127 << 10, 768 << 10

// AddInputEnv gives the inputs as Terragrunt does, for programs that take no file of them. Where they do not all fit, the largest are left out.
func (a *Set) AddInputEnv(env map[string]string) {
	inputs := map[string]string{}
	for name, value := range a.Inputs {
		if _, set := env["TF_VAR_"+name]; !set && value.IsWhollyKnown() && !value.IsNull() {
			setVariable(inputs, name, value)
		}
	}
	room := roomForInputs
	for _, name := range slices.SortedFunc(maps.Keys(inputs), func(x, y string) int { return cmp.Or(cmp.Compare(len(inputs[x]), len(inputs[y])), cmp.Compare(x, y)) }) {
		if room -= len(name) + len(inputs[name]); room >= 0 {
			env[name] = inputs[name]
		}
	}
}

func setVariable(env map[string]string, name string, value cty.Value) {
	if text := module.InputText(value); len(text) <= longestVariable && !strings.ContainsRune(name+text, 0) {
		env["TF_VAR_"+name] = text
	}
}

// PassVariablesByEnv is for a command that needs variables early, and takes no flags for them.
func (a *Set) PassVariablesByEnv(session *engine.Session) {
	if !a.NeedsVariablesEarly() {
		return
	}
	a.AddInputEnv(session.Env)
	for _, flag := range a.Flags.Variables() {
		if flag.Name == "var" {
			name, value, _ := strings.Cut(flag.Value, "=")
			session.Env["TF_VAR_"+name] = value
			continue
		}
		values, _ := module.VariableValues(hint.Below(a.dir, flag.Value)) // the engine words a bad file best
		for name, value := range values {
			setVariable(session.Env, name, value)
		}
	}
}
