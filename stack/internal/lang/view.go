package lang

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// view returns the wanted parts of a file as one object, in the shape that
// Terragrunt gives to exposed includes and to read_terragrunt_config.
func (c *scope) view(want demand) (cty.Value, error) {
	switch c.file.root.schema {
	case valuesSchema:
		return c.object(c.file.root.attrs)
	case stackSchema:
		return c.stackView()
	}
	root, err := c.settings(want.withElements())
	if err != nil {
		return cty.NilVal, err
	}
	view := root.attributes()
	// Terragrunt leaves out what is not set, but for these.
	maps.DeleteFunc(view, func(name string, _ cty.Value) bool { return !root.has(name) && unitSchema.blocks[name] == nil })
	for _, name := range []string{"download_dir", "iam_role", "iam_assume_role_session_name", "iam_web_identity_token", "terraform_binary", "terraform_version_constraint", "terragrunt_version_constraint"} {
		if !root.has(name) {
			view[name] = cty.StringVal("")
		}
	}
	for _, name := range []string{"inputs", "iam_assume_role_duration", "dependencies", "locals"} {
		if _, set := view[name]; !set {
			view[name] = cty.NullVal(cty.DynamicPseudoType)
		}
	}
	delete(view, "include")
	if below := want.of("locals"); below != nil && c.file.root.first("locals") != nil {
		if view["locals"], err = c.locals(below); err != nil {
			return cty.NilVal, err
		}
	}
	if below := want.of("dependency"); below != nil {
		if view["dependency"], err = c.dependencyView(root, below); err != nil {
			return cty.NilVal, err
		}
	}
	return cty.ObjectVal(view), nil
}

func (c *scope) dependencyView(root *setting, want demand) (cty.Value, error) {
	views := newByLabel()
	for dependency := range root.each("dependency") {
		view := dependency.attributes()
		view["skip"], view["inputs"] = view["skip_outputs"], cty.NullVal(anything)
		delete(view, "skip_outputs")
		if want.ofBlock(dependency.block).of("outputs") != nil {
			blocks, err := c.dependencyBlocks(dependency.label()) // with all that the unit adds to it
			if i := slices.IndexFunc(blocks, func(b *setting) bool { return b.name == dependency.name }); i >= 0 {
				view["outputs"], err = c.outputs(blocks[i])
			}
			if err != nil {
				return cty.NilVal, err
			}
		}
		views.set(dependency.block, cty.ObjectVal(view))
	}
	return views.object(), nil
}

// viewDefaults are shown in place of null.
var viewDefaults = map[[2]string]cty.Value{
	{"generate", "comment_prefix"}:                      cty.StringVal(defaultCommentPrefix),
	{"generate", "if_disabled"}:                         cty.StringVal("skip"),
	{"generate", "disable"}:                             cty.False,
	{"generate", "disable_signature"}:                   cty.False,
	{"remote_state", "disable_init"}:                    cty.False,
	{"remote_state", "disable_dependency_optimization"}: cty.False,
	{"exclude", "exclude_dependencies"}:                 cty.False,
	{"exclude", "no_run"}:                               cty.False,
}

// attributes returns every attribute of the schema, and the blocks by kind.
func (s *setting) attributes() map[string]cty.Value {
	view := map[string]cty.Value{}
	for _, declared := range []types{s.schema.required, s.schema.optional} {
		for name := range declared {
			view[name] = s.attr(name)
			if fallback, ok := viewDefaults[[2]string{s.kind, name}]; ok && !s.has(name) {
				view[name] = fallback
			}
		}
	}
	if !s.has("version") {
		delete(view, "version")
	}
	delete(view, "mutable")
	delete(view, "update_source_with_cas")
	if s.kind == "unit" || s.kind == "stack" {
		maps.DeleteFunc(view, func(_ string, value cty.Value) bool { return value.IsNull() })
	}
	if s.schema.labelled && s.kind != "generate" {
		view["name"] = cty.StringVal(s.label())
	}
	for kind, inner := range s.schema.blocks {
		var list []cty.Value
		named := newByLabel()
		for child := range s.each(kind) {
			value := cty.DynamicVal
			if !child.unknown {
				value = cty.ObjectVal(child.attributes())
			}
			named.set(child.block, value)
			list = append(list, value)
		}
		switch {
		case s.kind == "errors":
			view[kind] = cty.TupleVal(list)
		case inner.labelled:
			view[kind] = named.object()
		case len(list) > 0:
			view[kind] = list[0]
		}
	}
	return view
}

func (c *scope) stackView() (cty.Value, error) {
	root, err := c.components(everything)
	if err != nil {
		return cty.NilVal, err
	}
	view := root.attributes()
	delete(view, "include")
	view["local"], err = c.locals(everything)
	if err != nil {
		return cty.NilVal, err
	}
	return cty.ObjectVal(view), nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
