package saved

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
)

// A Deferred is all that could change what a unit without a plan file will do.
type Deferred struct {
	// Watched is a digest of the files that it depends on.
	Watched string
	// Config is its configuration, with unknowns for the outputs that it waits for. If there are any, Shape has
	// placeholders instead: the environment may have a part in a value that such an output makes unknown as a whole.
	Config, Shape *stack.Config
	// ModuleUnread says that nothing tells which variables it has, so that all count but the ephemeral ones of other units.
	ModuleUnread bool
	// Args and Environ are the run's.
	Args, Environ []string
}

// DeferredDigest is the [Fingerprint.Watched] of a deferred unit.
func (m *Manifest) DeferredDigest(of Deferred) string {
	d, ephemeral := digest.New(of.Watched), m.Ephemeral()
	if of.ModuleUnread {
		d.Add(withoutVariables(of.Args, ephemeral)...)
		addEvaluated(d, *of.Config)
	}
	if of.Shape != nil {
		shape := *of.Shape
		shape.Inputs = maps.Clone(shape.Inputs)
		maps.DeleteFunc(shape.Inputs, func(name string, _ cty.Value) bool {
			value, given := of.Config.Inputs[name]
			return given && value.IsWhollyKnown() || slices.Contains(ephemeral, name)
		})
		addEvaluated(d, shape)
	}
	for _, entry := range slices.Sorted(slices.Values(of.Environ)) {
		name, _, _ := strings.Cut(entry, "=")
		variable, isVariable := strings.CutPrefix(name, "TF_VAR_")
		if of.ModuleUnread && isVariable && !slices.Contains(ephemeral, variable) || name == "TF_WORKSPACE" {
			d.Add(entry)
		}
	}
	return d.String()
}

// addEvaluated adds what is known of a configuration, which the environment and programs have a part in.
func addEvaluated(d digest.Digest, config stack.Config) {
	for _, name := range slices.Sorted(maps.Keys(config.Inputs)) {
		if value := config.Inputs[name]; value.IsWhollyKnown() {
			d.Add(name, module.InputText(value))
		} else {
			d.Add(name, value.GoString())
		}
	}
	for _, file := range config.Generate {
		d.Add(file.Path, file.Contents)
	}
	d.Add(config.Source.Remote)
}
