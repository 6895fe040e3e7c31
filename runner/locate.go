package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

var errNotLocated = errors.New("its state cannot be located")

func notLocated(u *unit, settings []string) error {
	return fmt.Errorf("%w: %s needs outputs that its dependencies do not have now, so whether it has resources is not known\n"+
		"Apply what it depends on, or leave it out with --exclude. %s shows what is missing", errNotLocated, strings.Join(settings, ", "), hint.Command("render", u.Path))
}

// locate evaluates what it takes to find the unit's state.
func (r *Run) locate(ctx context.Context, u *unit, how reading) (*evaluation, error) {
	e, err := r.evaluate(ctx, u, how)
	if err != nil {
		return nil, err
	}
	if settings := e.unknownStateSettings(ctx, u); len(settings) > 0 {
		return nil, notLocated(u, settings)
	}
	if !e.lacks("generate") {
		return e, nil
	}
	// Init may need such a file, whatever its values.
	how.StandIns = supply.PresentValues
	return r.evaluate(ctx, u, how)
}

// mocksNameState says whether a plan with mocks would work on a state that they have made up.
func (r *Run) mocksNameState(ctx context.Context, u *unit) bool {
	how := r.inspecting("output")
	how.skipInputs = true
	_, err := r.locate(ctx, u, how)
	return errors.Is(err, errNotLocated)
}

// stateSettings are those without which no state can be found.
var stateSettings = []string{"terraform.source", "remote_state", "download_dir", "terraform_binary", "iam_role"}

var (
	backendBlock = regexp.MustCompile(`\bbackend\s+"|\bcloud\s*\{`)
	choosesState = regexp.MustCompile(`(?i)workspace|backend|TF_CLI_ARGS|TF_DATA_DIR|TF_HTTP_|-state\b`)
)

// unknownStateSettings names the settings that are left out for their unknown outputs, and may choose the state.
func (e *evaluation) unknownStateSettings(ctx context.Context, u *unit) []string {
	shape := &stack.Config{}
	if e.lacks("generate", "extra_arguments", "hook") {
		shape = e.withPlaceholders(ctx, u, true)
	}
	return slices.DeleteFunc(slices.Clone(e.config.Unknown), func(setting string) bool {
		switch kind, name, _ := strings.Cut(setting, "."); kind {
		case "generate":
			if i := slices.IndexFunc(shape.Generate, func(file stack.Generate) bool { return file.Name == name }); i >= 0 {
				return !backendBlock.MatchString(shape.Generate[i].Contents) && !strings.Contains(shape.Generate[i].Path, "backend")
			}
			return !strings.Contains(name, "backend") && !strings.Contains(name, "state")
		case "extra_arguments":
			return slices.ContainsFunc(shape.ExtraArguments, func(extra stack.ExtraArguments) bool {
				return extra.Name == name && !slices.ContainsFunc(slices.Concat(extra.Arguments, slices.Collect(maps.Keys(extra.Env))), choosesState.MatchString)
			})
		case "hook":
			return slices.ContainsFunc(shape.Hooks, func(hook stack.Hook) bool {
				precedesReading := slices.Contains(hook.Commands, "init") || slices.Contains(hook.Commands, "output")
				return hook.Name == name && !precedesReading && !slices.ContainsFunc(hook.Execute, choosesState.MatchString)
			})
		}
		return !slices.Contains(stateSettings, setting)
	})
}

// withPlaceholders shows what the unknown settings look like. It runs no
// program, and nothing of it reaches an engine. It is empty if that fails.
func (e *evaluation) withPlaceholders(ctx context.Context, u *unit, skipInputs bool) *stack.Config {
	outputs := func(d *stack.Dependency, mocks stack.Mocks) (cty.Value, error) {
		values := map[string]cty.Value{}
		for _, ref := range d.Reads {
			values[ref.Name] = cty.StringVal("placeholder")
		}
		maps.Copy(values, mocks.Values)
		if given := e.consumed[edge{d.Name, d.Unit}]; given.Type() != cty.NilType && given.IsKnown() {
			for name, value := range given.AsValueMap() {
				if value.IsWhollyKnown() {
					values[name] = value
				}
			}
		}
		return cty.ObjectVal(values), nil
	}
	config, err := u.Evaluate(ctx, stack.Request{Command: e.command, SkipInputs: skipInputs, Offline: true, Outputs: outputs})
	if err != nil {
		return &stack.Config{}
	}
	return config
}
