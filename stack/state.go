package stack

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/location"
	"github.com/stackrun/stackrun/stack/module"
)

// locateState works out where the unit keeps its state.
func (in *staticConfig) locateState(ctx context.Context, s *staticFacts) {
	if in.Err != nil || in.isUnknown("remote_state") {
		return
	}
	given, _ := in.given()
	kind, settings := "", map[string]cty.Value{}
	var declared *module.Backend
	if in.module != nil {
		declared = in.module.Backend(&given)
	}
	if declared != nil {
		kind, s.stateAt = declared.Kind, in.unit.project.loader.Position(declared.Range)
		maps.Copy(settings, declared.Settings)
	}
	switch backend := in.Config.Backend; {
	case backend != nil && (declared == nil || declared.Kind == backend.Type):
		kind, s.stateAt = backend.Type, backend.At
		if declared == nil || !backend.Generated {
			maps.Copy(settings, backend.Config)
		}
	case declared == nil && (in.module == nil || !in.whole):
		return
	}
	in.withholdNames(ctx, s, location.Config{Kind: kind, Settings: settings, Workspace: given.Env["TF_WORKSPACE"], Dir: given.Dir, Getenv: getenv(given)}, given)
	settled := kind == "" || in.completeBackend(kind, settings, given)
	s.localState = kind == "" || kind == "local"
	s.workspace = given.Env["TF_WORKSPACE"]
	s.location = location.Of(location.Config{Kind: kind, Settings: settings, Workspace: s.workspace, Dir: given.Dir, Getenv: getenv(given)})
	s.state = s.location.State()
	s.stateSure = settled && !in.isUnknown("extra_arguments.", "hook.") && !in.movesState(given.Env)
}

// completeBackend adds what init is given, or else was given last, and reports whether the files settle the result.
func (in *staticConfig) completeBackend(kind string, settings map[string]cty.Value, given module.Given) (settled bool) {
	if arguments := in.backendArguments(given.Env); len(arguments) > 0 || !in.unit.Plain {
		return in.overrideBackend(settings, arguments)
	}
	settled = true
	for name, value := range rememberedBackend(given, kind) {
		if _, written := settings[name]; !written {
			settings[name] = value
			settled = false
		}
	}
	return settled
}

func getenv(given module.Given) func(string) string {
	return func(name string) string { return cmp.Or(given.Env[name], os.Getenv(name)) }
}

// movesState reports whether arguments or hooks may choose another state than locateState finds.
func (in *staticConfig) movesState(env map[string]string) bool {
	words := slices.Concat(environmentArguments(env, "plan"), environmentArguments(env, "apply"))
	for _, extra := range in.Config.ExtraArguments {
		words = append(words, extra.Arguments...)
	}
	for _, hook := range in.Config.Hooks {
		words = append(words, hook.Execute...)
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(word, "-backend-config") || strings.Contains(word, "-state") || strings.Contains(word, "workspace")
	})
}

// locationOf locates the state that a terraform_remote_state reads.
func locationOf(read module.RemoteState, given module.Given) location.Location {
	if read.Backend == "" {
		return location.Location{}
	}
	config, _ := read.Config.UnmarkDeep()
	workspace, _ := read.Workspace.UnmarkDeep()
	c := location.Config{Kind: read.Backend, Opaque: !config.IsKnown(), AnyWorkspace: !workspace.IsKnown(), Dir: given.Dir, Getenv: getenv(given)}
	if config.IsKnown() && !config.IsNull() && (config.Type().IsObjectType() || config.Type().IsMapType()) {
		c.Settings = config.AsValueMap()
	}
	if workspace.IsKnown() && !workspace.IsNull() && workspace.Type() == cty.String {
		c.Workspace = workspace.AsString()
	}
	return location.Of(c)
}
