package backend

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// essentialSettings are those without which no state can be found.
var essentialSettings = []string{"terraform.source", "remote_state", "download_dir", "terraform_binary", "iam_role"}

// CanLocate reports whether a configuration has the settings that every state needs, none left out for want of outputs.
func CanLocate(config *lang.Config) bool {
	return !slices.ContainsFunc(config.Unknown, func(setting string) bool { return slices.Contains(essentialSettings, setting) })
}

var (
	// backendBlock matches HCL and JSON, on a line that is no comment.
	backendBlock = regexp.MustCompile(`(?m)^\s*(?:[^#/\s].*)?(\bbackend\s+"|\bcloud\s*\{|"(backend|cloud)"\s*:\s*[{\[])`)
	choosesState = regexp.MustCompile(`(?i)workspace|backend|TF_CLI_ARGS|TF_DATA_DIR|TF_HTTP_|-state\b`)
)

// UnknownSettings names the settings that are left out of a configuration for want of outputs, and may choose its
// state. shape is the configuration with placeholders for those outputs, which shows what its blocks are about.
func UnknownSettings(config, shape *lang.Config) []string {
	return slices.DeleteFunc(slices.Clone(config.Unknown), func(setting string) bool { return !mayChooseState(setting, shape) })
}

func mayChooseState(setting string, shape *lang.Config) bool {
	switch kind, name, _ := strings.Cut(setting, "."); kind {
	case "generate":
		if i := slices.IndexFunc(shape.Generate, func(file lang.Generate) bool { return file.Name == name }); i >= 0 {
			return HasBlock(shape.Generate[i].Contents) || strings.Contains(shape.Generate[i].Path, "backend")
		}
		return strings.Contains(name, "backend") || strings.Contains(name, "state")
	case "extra_arguments":
		return !slices.ContainsFunc(shape.ExtraArguments, func(extra lang.ExtraArguments) bool {
			return extra.Name == name && !slices.ContainsFunc(slices.Concat(extra.Arguments, slices.Collect(maps.Keys(extra.Env))), choosesState.MatchString)
		})
	case "hook":
		return !slices.ContainsFunc(shape.Hooks, func(hook lang.Hook) bool {
			precedesReading := slices.Contains(hook.Commands, "init") || slices.Contains(hook.Commands, "output")
			return hook.Name == name && !precedesReading && !slices.ContainsFunc(hook.Execute, choosesState.MatchString)
		})
	}
	return slices.Contains(essentialSettings, setting)
}

// HasBlock reports whether the text of a module's file seems to have a backend or a cloud block.
func HasBlock(text string) bool { return backendBlock.MatchString(text) }
