package stack

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/module"
)

// given collects what a run will hand the module. It is not sure if more may come that the files do not show.
func (in *staticConfig) given() (given module.Given, sure bool) {
	given = module.Given{Inputs: in.Config.Inputs, Env: map[string]string{}, Values: map[string]cty.Value{}, Dir: in.workingDir()}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TF_") {
			given.Env[name] = value
		}
	}
	for _, extra := range in.Config.ExtraArguments {
		maps.Copy(given.Env, extra.Env)
	}
	if workspace := in.workspace(given); workspace != "" {
		given.Env["TF_WORKSPACE"] = workspace
	}
	allRead := in.assignVariables(&given)
	return given, allRead && in.whole && !in.isUnknown("inputs", "extra_arguments.")
}

// workspace is the one that stackrun.hcl, TF_WORKSPACE or `workspace select` has chosen; "" if none has.
func (in *staticConfig) workspace(given module.Given) string {
	if chosen := cmp.Or(in.unit.Workspace, given.Env["TF_WORKSPACE"]); chosen != "" || given.Dir == "" {
		return chosen
	}
	return selectedWorkspace(given)
}

func selectedWorkspace(given module.Given) string {
	selected, _ := syntax.ReadFile(filepath.Join(dataDir(given), "environment")) // most units have none
	return strings.TrimSpace(string(selected))
}

func dataDir(given module.Given) string {
	return glob.Literal(given.Dir, cmp.Or(given.Env["TF_DATA_DIR"], ".terraform")).Base
}

// environmentArguments returns what TF_CLI_ARGS and its like give an engine command.
func environmentArguments(env map[string]string, command string) []string {
	general, _ := shellwords.Parse(env["TF_CLI_ARGS"]) // a run refuses what cannot be split
	specific, _ := shellwords.Parse(env["TF_CLI_ARGS_"+command])
	return append(general, specific...)
}

// assignVariables notes what -var and -var-file set, and reports whether it could read every file.
// What only other commands than plan and apply get counts as set, to a value that is not known.
func (in *staticConfig) assignVariables(given *module.Given) (allRead bool) {
	u := in.unit
	var certain, other []string
	for name, text := range given.Env {
		if strings.HasPrefix(name, "TF_CLI_ARGS") {
			words, _ := shellwords.Parse(text) // as in environmentArguments
			other = append(other, words...)
		}
	}
	certain = slices.Concat(varFileFlags(u.VarFiles), environmentArguments(given.Env, "apply"), environmentArguments(given.Env, "plan"))
	for _, extra := range in.Config.ExtraArguments {
		optional := slices.DeleteFunc(slices.Clone(extra.OptionalVarFiles), func(file string) bool { return !exists(in.locate(file)) && in.generating(file) == nil })
		words := slices.Concat(extra.Arguments, varFileFlags(extra.RequiredVarFiles), varFileFlags(optional))
		if slices.Contains(extra.Commands, "plan") || slices.Contains(extra.Commands, "apply") {
			certain = append(certain, words...)
		} else {
			other = append(other, words...)
		}
	}
	certain = append(certain, u.project.options.variableArguments()...)

	possible, possibleRead := in.valuesOf(other)
	given.Values, allRead = in.valuesOf(certain)
	given.Overridden = slices.AppendSeq(slices.Collect(maps.Keys(possible)), maps.Keys(given.Values))
	return allRead && possibleRead
}

func (in *staticConfig) valuesOf(words []string) (values map[string]cty.Value, allRead bool) {
	values, allRead = map[string]cty.Value{}, true
	for flag, argument := range flagsIn(words) {
		switch flag {
		case "var":
			name, text, _ := strings.Cut(argument, "=")
			values[name] = cty.DynamicVal
			if in.module != nil {
				values[name] = in.module.FlagValue(name, text)
			}
		case "var-file":
			inFile, err := in.fileValues(argument)
			maps.Copy(values, inFile)
			allRead = allRead && err == nil
		}
	}
	return values, allRead
}

// forgetUnsettledVariables makes those unknown that a variables file which a run has yet to
// write may set. Their weaker values would name a state that the engine does not read.
func (in *staticConfig) forgetUnsettledVariables(given *module.Given) {
	isVariablesFile := func(word string) bool { return strings.Contains(word, ".tfvars") }
	var all []string
	for _, v := range in.module.Variables() {
		all = append(all, v.Name)
	}
	var unsettled []string
	if slices.ContainsFunc(in.UnknownFiles, isVariablesFile) {
		unsettled = all
	}
	for _, hook := range in.Config.Hooks {
		if hook.Kind != BeforeHook || !slices.ContainsFunc(hook.Execute, isVariablesFile) {
			continue
		}
		// One that spells out what it writes is taken at its word.
		assigned := assignment.FindAllStringSubmatch(strings.Join(hook.Execute, " "), -1)
		spelled := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			return !slices.ContainsFunc(assigned, func(match []string) bool { return match[1] == name })
		})
		if len(spelled) == 0 {
			spelled = all
		}
		unsettled = slices.Concat(unsettled, spelled)
	}
	given.Overridden = append(given.Overridden, unsettled...)
}

var assignment = regexp.MustCompile(`([\w-]+)\s*=`)

// backendArguments returns the values of -backend-config that init gets, the strongest last.
func (in *staticConfig) backendArguments(env map[string]string) []string {
	words := environmentArguments(env, "init")
	for _, extra := range in.Config.ExtraArguments {
		if slices.Contains(extra.Commands, "init") {
			words = append(words, extra.Arguments...)
		}
	}
	var arguments []string
	for name, value := range flagsIn(words) {
		if name == "backend-config" {
			arguments = append(arguments, value)
		}
	}
	typed := slices.DeleteFunc(slices.Clone(in.unit.project.options.BackendConfig), func(value string) bool { return slices.Contains(in.withheld, value) })
	return slices.Concat(in.unit.BackendConfig, arguments, typed)
}

// overrideBackend applies values of -backend-config to settings, and reports whether it could read every file.
func (in *staticConfig) overrideBackend(settings map[string]cty.Value, arguments []string) (allRead bool) {
	allRead = true
	for _, argument := range arguments {
		if name, text, isPair := strings.Cut(argument, "="); isPair {
			settings[name] = cty.StringVal(text)
			continue
		}
		inFile, err := in.fileValues(argument)
		maps.Copy(settings, inFile)
		allRead = allRead && err == nil
	}
	return allRead
}

// rememberedBackend returns the settings with which the working directory was last initialized, if for this kind.
func rememberedBackend(given module.Given, kind string) map[string]cty.Value {
	var record struct {
		Backend struct {
			Type   string
			Config map[string]ctyjson.SimpleJSONValue
		}
	}
	raw, err := syntax.ReadFile(filepath.Join(dataDir(given), "terraform.tfstate"))
	if err != nil || json.Unmarshal(raw, &record) != nil || record.Backend.Type != kind {
		return nil
	}
	settings := map[string]cty.Value{}
	for name, value := range record.Backend.Config {
		if !value.IsNull() {
			settings[name] = value.Value
		}
	}
	return settings
}

// fileValues reads the file of a -var-file or a -backend-config as the engine will find it.
func (in *staticConfig) fileValues(file string) (map[string]cty.Value, error) {
	if g := in.generating(file); g != nil {
		return module.TextValues(file, []byte(g.Contents))
	}
	return module.FileValues(in.locate(file))
}

// generating returns the block that will write a file that is named from the working directory, or nil.
func (in *staticConfig) generating(file string) *Generate {
	for _, g := range slices.Backward(in.Config.Generate) {
		if filepath.Clean(g.Path) == filepath.Clean(file) && !g.Disable && (g.IfExists != "skip" || !exists(in.locate(file))) {
			return &g
		}
	}
	return nil
}

// locate finds a file that is named from the working directory where it is copied from.
func (in *staticConfig) locate(file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	if own := filepath.Join(in.unit.Dir, file); exists(own) || in.Config.Source.Dir == "" {
		return own
	}
	return filepath.Join(in.sourceDir(), file)
}

// flagsIn yields the names and values of flags written as -name=value or as -name value.
func flagsIn(args []string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for i, arg := range args {
			name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
			if !joined && i+1 < len(args) {
				value = args[i+1]
			}
			if strings.HasPrefix(arg, "-") && !yield(name, value) {
				return
			}
		}
	}
}
