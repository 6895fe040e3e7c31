package backend

// A backend block and a terraform_remote_state may refer to the module's variables, so
// locating a state takes the values that a run will give them.

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

// Given collects what a run will hand the module. It is not sure if more may come that the files do not show.
func (s Setup) Given() (given module.Given, sure bool) {
	given = s.surroundings()
	allRead := s.assignVariables(&given)
	return given, allRead && s.Whole && !s.lacks("inputs", "extra_arguments.")
}

// surroundings is [Setup.Given] without -var and -var-file. TF_WORKSPACE is set if anything chooses a workspace.
func (s Setup) surroundings() module.Given {
	given := module.Given{Inputs: s.Config.Inputs, Env: s.environment(), Dir: s.WorkingDir}
	workspace := cmp.Or(s.Workspace, given.Env["TF_WORKSPACE"])
	if workspace == "" && given.Dir != "" {
		workspace = SelectedWorkspace(dataDir(given))
	}
	if workspace != "" {
		given.Env["TF_WORKSPACE"] = workspace
	}
	return given
}

// environment has the engine's own variables, and all that extra_arguments set for any command.
func (s Setup) environment() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TF_") {
			env[name] = value
		}
	}
	for _, extra := range s.Config.ExtraArguments {
		maps.Copy(env, extra.Env)
	}
	return env
}

func dataDir(given module.Given) string {
	return glob.Literal(given.Dir, cmp.Or(given.Env["TF_DATA_DIR"], ".terraform")).Base
}

// assignVariables notes what -var and -var-file set, and reports whether it could read every file.
// What only other commands than plan and apply get counts as set, to a value that is not known.
func (s Setup) assignVariables(given *module.Given) (allRead bool) {
	other := args.AllInEnv(given.Env)
	certain := slices.Concat(args.Each("var-file", s.VarFiles), args.In(fromEnv(given.Env, "apply")), args.In(fromEnv(given.Env, "plan")))
	for _, extra := range s.Config.ExtraArguments {
		optional := slices.DeleteFunc(slices.Clone(extra.OptionalVarFiles), func(file string) bool { return !exists(s.Find(file)) && s.generator(file) == nil })
		flags := slices.Concat(args.In(extra.Arguments), args.Each("var-file", extra.RequiredVarFiles), args.Each("var-file", optional))
		if slices.Contains(extra.Commands, "plan") || slices.Contains(extra.Commands, "apply") {
			certain = append(certain, flags...)
		} else {
			other = append(other, flags...)
		}
	}
	possible, possibleRead := s.valuesOf(other)
	given.Values, allRead = s.valuesOf(append(certain, s.Flags...))
	given.Overridden = slices.AppendSeq(slices.Collect(maps.Keys(possible)), maps.Keys(given.Values))
	return allRead && possibleRead
}

func (s Setup) valuesOf(flags args.Flags) (values map[string]cty.Value, allRead bool) {
	values, allRead = map[string]cty.Value{}, true
	for _, flag := range flags {
		switch flag.Name {
		case "var":
			name, text, _ := flag.Assignment()
			values[name] = cty.DynamicVal
			if s.Module != nil {
				values[name] = s.Module.FlagValue(name, text)
			}
		case "var-file":
			inFile, err := s.fileValues(flag.Value)
			maps.Copy(values, inFile)
			allRead = allRead && err == nil
		}
	}
	return values, allRead
}

// UnsettledVariables names the module's variables that a file which a run has yet to write may set.
// Their weaker values would name a state that the engine does not read. unknownFiles are the paths
// of the generate blocks that cannot be evaluated yet.
func (s Setup) UnsettledVariables(unknownFiles []string) (unsettled []string) {
	isVariablesFile := func(word string) bool { return strings.Contains(word, ".tfvars") }
	var all []string
	for _, v := range s.Module.Variables() {
		all = append(all, v.Name)
	}
	if slices.ContainsFunc(unknownFiles, isVariablesFile) {
		return all
	}
	for _, hook := range s.Config.Hooks {
		if hook.Kind != lang.BeforeHook || !slices.ContainsFunc(hook.Execute, isVariablesFile) {
			continue
		}
		// A hook whose command has NAME= for some variables is taken to set only those.
		assigned := assignment.FindAllStringSubmatch(strings.Join(hook.Execute, " "), -1)
		named := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			return !slices.ContainsFunc(assigned, func(match []string) bool { return match[1] == name })
		})
		if len(named) == 0 {
			return all
		}
		unsettled = append(unsettled, named...)
	}
	return unsettled
}

var assignment = regexp.MustCompile(`([\w-]+)\s*=`)
