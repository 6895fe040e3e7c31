package lang

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

func (c *scope) dependencyVariable(want demand) (cty.Value, error) {
	scopes, err := c.scopes()
	if err != nil {
		return cty.NilVal, err
	}
	values, done := newByLabel(), map[string]bool{}
	for _, other := range scopes {
		if other != c && other.unmerged() {
			continue
		}
		for _, b := range other.file.root.blocks {
			if b.kind != "dependency" || done[b.name] || want.of(b.name) == nil {
				continue
			}
			done[b.name] = true
			if err := c.addOutputs(values, b.name, want); err != nil {
				return cty.NilVal, err
			}
		}
	}
	return values.object(), nil
}

// addOutputs adds those of the dependency with a label, or of its wanted elements.
func (c *scope) addOutputs(values byLabel, label string, want demand) error {
	blocks, err := c.dependencyBlocks(label)
	if errors.Is(err, errUnknown) && (c.session.request.Outputs == nil || c.session.offline()) {
		values.single[label] = cty.DynamicVal
		return nil
	} else if err != nil {
		return err
	}
	values.single[label] = cty.EmptyObjectVal
	for _, b := range blocks {
		if want.ofBlock(b.block) == nil {
			continue
		}
		outputs, err := c.outputs(b)
		if err != nil {
			return err
		}
		if values.set(b.block, cty.EmptyObjectVal); !outputs.IsNull() {
			values.set(b.block, cty.ObjectVal(map[string]cty.Value{"outputs": outputs}))
		}
	}
	return nil
}

func (c *scope) unmerged() bool { return c.inclusion != nil && c.inclusion.strategy == includeNoMerge }

// dependencyBlocks returns the block that a label means in this file, or its elements.
func (c *scope) dependencyBlocks(label string) ([]*setting, error) {
	want := demand{{"dependency", label}}
	labelled := func(root *setting) []*setting {
		return slices.DeleteFunc(slices.Collect(root.each("dependency")), func(b *setting) bool { return b.label() != label })
	}
	if c.unmerged() {
		own, err := c.evaluate(c.file.root, want)
		if err != nil {
			return nil, err
		}
		if blocks := labelled(own); len(blocks) > 0 {
			return c.amongNamesakes(blocks)
		}
	}
	root, err := c.merged(want)
	if err != nil {
		return nil, err
	}
	return c.amongNamesakes(labelled(root))
}

// amongNamesakes chooses one of the blocks that a file has under one name. When Terragrunt merges an include,
// it keeps the last. Otherwise it takes the outputs that arrive last, which is chance if two blocks have to fetch them.
func (c *scope) amongNamesakes(blocks []*setting) ([]*setting, error) {
	if len(blocks) < 2 || !slices.ContainsFunc(blocks, func(b *setting) bool { return b.element == nil }) {
		return blocks, nil
	}
	chosen := blocks[len(blocks)-1]
	if slices.ContainsFunc(c.included, func(included *scope) bool { return !included.unmerged() }) {
		return []*setting{chosen}, nil
	}
	fetched := ""
	for _, b := range blocks {
		switch d, enabled, err := c.edge(b); {
		case err != nil:
			return nil, err
		case !enabled || d.OrderOnly:
		case fetched != "" && fetched != d.Path:
			return nil, errorAt(b.at, "Duplicate "+b.title(),
				"The one on line %d names another unit, and Terragrunt takes either by chance. Remove one, or give them different names.", chosen.at.Start.Line)
		default:
			chosen, fetched = b, d.Path
		}
	}
	return []*setting{chosen}, nil
}

func (c *scope) outputs(b *setting) (cty.Value, error) {
	s := c.session
	mocks, err := mocksOf(b)
	if err != nil {
		return cty.NilVal, err
	}
	s.trace.private = true
	d, enabled, err := c.edge(b)
	switch {
	case errors.Is(err, errUnknown) && (s.request.Outputs == nil || s.offline()):
		return cty.DynamicVal, nil
	case err != nil:
		return cty.NilVal, err
	case enabled && s.trying > 0 && s.unit.CanDependOn != nil && !s.unit.CanDependOn(s.ctx, d.Path):
		return cty.NilVal, errorAt(b.placeOf("config_path"), "The dependency is not a unit", "There is none at %s. The path starts at the folder of the file that is read.", d.Path)
	case enabled:
		s.trace.dependencies = append(s.trace.dependencies, d)
	}
	if !enabled || d.OrderOnly {
		return s.mocked(b, mocks, enabled), nil
	}
	key := [2]string{d.Name, d.Path}
	if outputs, ok := s.outputs[key]; ok {
		return outputs, nil
	}
	// A file that the unit reads may name the unit itself as a dependency.
	if s.request.Outputs == nil || d.Path == s.unit.dir {
		return cty.DynamicVal, nil
	}
	outputs, err := s.request.Outputs(d, mocks)
	if errors.Is(err, ErrNoEdge) {
		err = errorAt(b.placeOf("config_path"), "The dependency was not known when the run was ordered",
			"Its path depends on the command, on a program or on a read that failed then. Declare it with a fixed config_path in the unit or in a file that it includes.")
		if s.trying > 0 { // it is no fault if the read goes on to fail
			s.trace.unordered = err
			return cty.DynamicVal, nil
		}
	}
	if err != nil {
		return cty.NilVal, s.abort(err)
	}
	if s.outputs == nil {
		s.outputs = map[[2]string]cty.Value{}
	}
	s.outputs[key] = outputs
	s.noteSecrets(outputs)
	return outputs, nil
}

// mocked returns the outputs of a dependency whose state is never read; null if it has none.
func (s *session) mocked(b *setting, mocks Mocks, enabled bool) cty.Value {
	forCommand := s.request.Command != "" && s.request.Command != "render" && !s.request.SkipInputs
	if enabled && forCommand && !mocks.allow(s.request.Command) {
		return cty.NullVal(anything)
	}
	return b.attr("mock_outputs")
}

func mocksOf(b *setting) (Mocks, error) {
	mocks := Mocks{Commands: b.texts("mock_outputs_allowed_terraform_commands")}
	if values := b.attr("mock_outputs"); isMap(values) {
		mocks.Values = entries(values)
	}
	const strategy = "mock_outputs_merge_strategy_with_state"
	if !b.has(strategy) && b.flag("mock_outputs_merge_with_state") {
		mocks.strategy = mocksShallow
		return mocks, nil
	}
	var err error
	mocks.strategy, err = b.choice(strategy, mocksNoMerge, mocksShallow, mocksDeep)
	if mocks.Values == nil || !mocks.allow("plan") && !mocks.allow("apply") {
		return mocks, nil // Terragrunt looks at the strategy only when it merges
	}
	return mocks, err
}
