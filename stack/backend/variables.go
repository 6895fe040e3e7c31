package backend

// A backend block and a terraform_remote_state may refer to the module's variables, so
// locating a state takes the values that a run will give them.

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

// Given collects what a run will hand the module. It is not sure if more may come that the files do not show.
func (s Setup) Given() (given module.Given, sure bool) {
	given = s.surroundings()
	allRead := s.assignVariables(&given)
	return given, allRead && s.Whole && !lang.Lacks(s.Config, "inputs", "extra_arguments.")
}

// surroundings is [Setup.Given] without -var and -var-file. TF_WORKSPACE is set if anything chooses a workspace.
func (s Setup) surroundings() module.Given {
	given := module.Given{Inputs: s.Config.Inputs, Env: s.environment(), Dir: s.WorkingDir}
	workspace := cmp.Or(s.Workspace, given.Env["TF_WORKSPACE"])
	if workspace == "" && given.Dir != "" {
		workspace = SelectedWorkspace(s.dataDir(given))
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

func (s Setup) dataDir(given module.Given) string {
	return disk.Abs(given.Dir, DataDir(given.Env["TF_DATA_DIR"], s.Instance))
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

// Unsettled returns the module's variables that a file which a run has yet to write may set, each with the value
// that the file is likely to give, or an unknown one. Their weaker values may name a state that the engine does not
// read. unknownFiles are the paths of the generate blocks that cannot be evaluated yet.
func (s Setup) Unsettled(unknownFiles []string) map[string]cty.Value {
	unsettled := map[string]cty.Value{}
	mayBeAny := slices.ContainsFunc(unknownFiles, variablesFile.MatchString)
	for _, hook := range s.Config.Hooks {
		if command := strings.Join(hook.Execute, " "); hook.Kind == lang.BeforeHook && variablesFile.MatchString(command) {
			values := s.valuesWrittenBy(command, hook.WorkingDir)
			maps.Copy(unsettled, values)
			mayBeAny = mayBeAny || len(values) == 0
		}
	}
	for _, v := range s.Module.Variables() {
		if _, set := unsettled[v.Name]; !set && mayBeAny {
			unsettled[v.Name] = cty.DynamicVal
		}
	}
	return unsettled
}

// valuesWrittenBy returns the variables that a hook's command shows it to set: as NAME= in its text, or in a file that it copies.
func (s Setup) valuesWrittenBy(command, dir string) map[string]cty.Value {
	values := map[string]cty.Value{}
	for _, file := range variablesFile.FindAllString(command, -1) {
		if filepath.Base(file) == filepath.Clean(file) && module.IsLoadedUnasked(filepath.Base(file)) {
			continue // the copy, which an earlier run may have left
		}
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		inFile, _ := s.fileValues(file) // one that is not there yet shows nothing
		maps.Copy(values, inFile)
	}
	for _, match := range assignment.FindAllStringSubmatch(command, -1) {
		if name, text := match[1], match[2]; slices.ContainsFunc(s.Module.Variables(), func(v *module.Variable) bool { return v.Name == name }) {
			if values[name] = cty.DynamicVal; text != "" {
				values[name] = cty.StringVal(text)
			}
		}
	}
	return values
}

var (
	variablesFile = regexp.MustCompile(`[^\s"'<>=]*\.tfvars(\.json)?`)
	assignment    = regexp.MustCompile(`([\w-]+)\s*=\s*(?:\\?"([^"$\\]*)\\?")?`)
)
