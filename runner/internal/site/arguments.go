package site

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/module"
)

// commands are those whose settings hold, the weakest first. A state is read as
// an apply has written it.
func (s *Site) commands() []string {
	if s.Use == ForState {
		return slices.Compact([]string{"apply", s.Command})
	}
	return []string{s.Command}
}

// environment is that of the engine: stackrun's own, and what the configuration adds.
func (s *Site) environment() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	for _, command := range s.commands() {
		s.addExtraEnv(env, command)
	}
	if s.Use == ForState {
		s.addExtraEnv(env, "output")
	}
	if s.Unit.Workspace != "" {
		env["TF_WORKSPACE"] = s.Unit.Workspace
	}
	return env
}

func (s *Site) addExtraEnv(env map[string]string, command string) {
	for _, extra := range s.Config.ExtraArguments {
		if slices.Contains(extra.Commands, command) {
			maps.Copy(env, extra.Env)
		}
	}
}

// configuredArgs returns what stackrun.hcl, the environment and extra_arguments give a command.
func (s *Site) configuredArgs(command string) ([]string, error) {
	var words []string
	if args.NeedsVariables(command) {
		words = prefixed("-var-file=", s.Unit.VarFiles)
	}
	if command == "init" {
		words = prefixed("-backend-config=", s.Unit.BackendConfig)
	}
	env := maps.Clone(s.env)
	family, _, _ := strings.Cut(command, " ") // extra_arguments name "state list" as "state"
	s.addExtraEnv(env, family)
	fromEnv, err := args.FromEnv(env, command)
	words = append(words, fromEnv...)
	for _, extra := range s.Config.ExtraArguments {
		if !slices.Contains(extra.Commands, family) {
			continue
		}
		words = slices.Concat(words, extra.Arguments, prefixed("-var-file=", extra.RequiredVarFiles))
		for _, file := range extra.OptionalVarFiles {
			if s.dir != nil && exists(hint.Below(s.dir.Path, file)) {
				words = append(words, "-var-file="+file)
			}
		}
	}
	return words, err
}

func prefixed(prefix string, values []string) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = prefix + value
	}
	return words
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// userFlags returns all that the user gives the unit's plans and applies or, for
// another use, those that may choose its state.
func (s *Site) userFlags() (args.Flags, error) {
	commands := s.commands()
	if s.Use == ForVerbatim && !args.NeedsVariables(s.Command) { // its init must choose the state that an apply would
		commands = []string{"apply", s.Command}
	}
	var flags args.Flags
	for _, command := range commands {
		words, err := s.configuredArgs(command)
		if err != nil {
			return nil, err
		}
		if s.Use != ForPlans { // the others may be flags that stackrun refuses, and are not needed
			flags = append(flags, args.In(words).Only("state", "var", "var-file")...)
			continue
		}
		if flags, err = args.ForRun(s.lessGivenPlan(words)); err != nil {
			return nil, err
		}
		if len(flags.Only("backend-config")) > 0 {
			return nil, fmt.Errorf("-backend-config is among the arguments of %s, but is for init\nGive it in TF_CLI_ARGS_init, in extra_arguments for init, or on the command line", command)
		}
	}
	given := s.Flags
	if s.Use != ForPlans {
		given = given.Only("state", "var", "var-file")
	}
	if !s.Selected {
		given = slices.DeleteFunc(given.Variables(), func(flag args.Flag) bool { return !s.concerns(flag) })
	}
	return append(flags, given...), nil
}

// concerns says whether a variable's flag that is meant for other units matters
// to this one: to its backend or, for a plan, to its module.
func (s *Site) concerns(flag args.Flag) bool {
	if flag.Name == "var-file" {
		return s.needsVariablesEarly() || s.Use == ForPlans && exists(hint.Below(s.dir.Path, flag.Value))
	}
	name, _, _ := strings.Cut(flag.Value, "=")
	return s.Module.Declares(name) && (s.Use == ForPlans || s.MayNeedVariablesEarly())
}

// Partial says whether the user's flags keep a plan from covering the whole unit.
func (s *Site) Partial() bool { return s.flags.Partial() }

// Replaces says whether the user's -replace names a resource.
func (s *Site) Replaces(address string) bool {
	return slices.Contains(s.flags.Values("replace"), address)
}

// PlanCopies returns the files that the engine's own -out names. It may be given
// only for "plan", though an apply and a destroy make plans too. A relative one is
// known only once there is a working directory.
func (s *Site) PlanCopies() []string {
	var paths []string
	for _, command := range slices.Compact([]string{"plan", s.Command}) {
		words, _ := s.configuredArgs(command) // userFlags reports that
		paths = append(paths, args.In(words).Values("out")...)
	}
	if s.Selected {
		paths = append(paths, s.Flags.Values("out")...)
	}
	if s.dir == nil {
		return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
	}
	for i, path := range paths {
		paths[i] = hint.Below(s.dir.Path, path)
	}
	return paths
}

// SetInputs gives the module other inputs than the configuration's.
func (s *Site) SetInputs(inputs map[string]cty.Value) error {
	variables, err := s.variablesFor(inputs)
	if err != nil {
		return err
	}
	s.inputs, s.variables = inputs, variables
	for _, warning := range variables.Warnings {
		s.Watcher.Warn(warning)
	}
	if s.varFile == "" {
		s.varFile = s.services.PrivatePath(".tfvars.json")
	}
	return os.WriteFile(s.varFile, variables.JSON, 0o600)
}

func (s *Site) variablesFor(inputs map[string]cty.Value) (module.VarFile, error) {
	return s.Module.VarFile(inputs, s.env, s.flaggedVariables())
}

// flaggedVariables names those that a -var or a -var-file sets.
func (s *Site) flaggedVariables() (flagged []string) {
	for _, assignment := range s.flags.Values("var") {
		name, _, _ := strings.Cut(assignment, "=")
		flagged = append(flagged, name)
	}
	for _, file := range s.flags.Values("var-file") {
		names, _ := module.VariableNames(hint.Below(s.dir.Path, file)) // the engine words a bad file best
		flagged = append(flagged, names...)
	}
	return flagged
}

// UnknownVariables names those whose inputs are not wholly known.
func (s *Site) UnknownVariables() []string { return s.variables.Unknown }

// variableFlags gives a command all the variables, the inputs first as they are the weakest.
func (s *Site) variableFlags() []string {
	return append([]string{"-var-file=" + s.varFile}, s.flags.Variables().Words()...)
}

// needsVariablesEarly says whether commands other than plan need variables, as
// they do when a backend, the encryption or a module's source refers to one.
func (s *Site) needsVariablesEarly() bool {
	return s.Engine.Can().EarlyVariables && (s.Module.NeedsVariablesEarly() || strings.Contains(s.env["TF_ENCRYPTION"], "var."))
}

// MayNeedVariablesEarly also holds while a module that may need them is not fetched yet.
func (s *Site) MayNeedVariablesEarly() bool {
	return s.needsVariablesEarly() || s.Engine.Can().EarlyVariables && len(s.Module.EarlyVariables()) > 0
}

func (s *Site) earlyVariableFlags() []string {
	if s.MayNeedVariablesEarly() {
		return s.variableFlags()
	}
	return nil
}

// addInputEnv gives the inputs as Terragrunt does, for programs that take no file of them.
func (s *Site) addInputEnv(env map[string]string) {
	for name, value := range s.inputs {
		if _, set := env["TF_VAR_"+name]; !set && value.IsWhollyKnown() {
			setVariable(env, name, value)
		}
	}
}

func setVariable(env map[string]string, name string, value cty.Value) {
	const longest = 100 << 10 // the system refuses to start a program with a larger variable
	if text := module.InputText(value); len(text) <= longest {
		env["TF_VAR_"+name] = text
	}
}
