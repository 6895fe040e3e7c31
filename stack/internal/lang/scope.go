package lang

import (
	"path/filepath"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

const (
	maxReferenceDepth = 2000
	// maxTextSize leaves room for the largest file in base64, and stops locals that keep doubling.
	maxTextSize = 2 * syntax.MaxFileSize
)

// A scope evaluates the expressions of one file of a frame, each at most once.
type scope struct {
	*frame
	file      *file
	inclusion *inclusion // nil for the frame's own file
	results   map[*expr]*result
	elements  map[*block][]*block
}

type result struct {
	value cty.Value
	err   error
	done  bool
}

func (f *frame) newScope(file *file, how *inclusion) *scope {
	f.session.trace.files = append(f.session.trace.files, file.path)
	return &scope{frame: f, file: file, inclusion: how, results: map[*expr]*result{}}
}

func (c *scope) value(e *expr) (cty.Value, error) {
	if len(e.needs) == 0 && len(e.calls) == 0 {
		value, diags := e.node.Value(nil)
		return value, FromDiagnostics(diags, e.node.Range())
	}
	r := c.results[e]
	switch {
	case r == nil:
		r = &result{}
		c.results[e] = r
		r.value, r.err = c.compute(e)
		r.done = true
	case !r.done:
		return cty.NilVal, errorAt(e.node.Range(), strconv.Quote(e.name)+" depends on itself", "Its value is needed to work out its value. Break the cycle of references.")
	}
	return r.value, r.err
}

func (c *scope) compute(e *expr) (cty.Value, error) {
	s := c.session
	if s.depth++; s.depth > maxReferenceDepth {
		return cty.NilVal, s.abort(errorAt(e.node.Range(), "References are chained too deeply", "The limit is %d values that each need the next.", maxReferenceDepth))
	}
	defer func() { s.depth-- }()
	context := s.loader.pure.NewChild()
	context.Variables = map[string]cty.Value{}
	for _, path := range e.needs {
		if _, done := context.Variables[path[0]]; done {
			continue
		}
		if path[0] == "dependency" && len(path) > 2 && path[2] == "inputs" {
			return cty.NilVal, errorAt(e.node.Range(), "dependency."+path[1]+".inputs is not supported",
				"Terragrunt 1.0 removed it too. Declare an output in the dependency, or share the value with read_terragrunt_config.")
		}
		if slices.Contains(e.in.schema.blind, path[0]) {
			if !slices.Contains(e.requires, path[0]) && e.in.kind != "locals" {
				continue // try or a condition may do without it
			}
			return cty.NilVal, errorAt(e.node.Range(), "The "+e.in.title()+" cannot use "+path[0],
				"Terragrunt evaluates this block before %[1]s has a value. Write the value out, or move what needs %[1]s to inputs.", path[0])
		}
		value, err := c.variable(e, path[0])
		if err != nil {
			return cty.NilVal, err
		}
		if value.Type() != cty.NilType { // otherwise HCL names the unknown variable
			context.Variables[path[0]] = value
		}
	}
	context.Functions = c.functions(e)
	value, diags := e.node.Value(context)
	if s.fatal != nil {
		return cty.NilVal, s.fatal
	}
	if plain, _ := value.Unmark(); plain.Type() == cty.String && plain.IsKnown() && !plain.IsNull() && len(plain.AsString()) > maxTextSize {
		return cty.NilVal, s.abort(errorAt(e.node.Range(), strconv.Quote(e.name)+" is too long", "The limit for one string is %d MiB.", maxTextSize>>20))
	}
	err := FromDiagnostics(diags, e.node.Range())
	if err != nil && s.trace.missedFile {
		err = rewrite(err, func(e *Error) { e.Transient = true })
	}
	return value, err
}

// variable returns the parts of a top-level variable that e needs, or cty.NilVal if
// there is no such variable.
func (c *scope) variable(e *expr, name string) (cty.Value, error) {
	want := e.needs.of(name)
	switch name {
	case "local":
		return c.locals(want)
	case "dependency":
		return c.dependencyVariable(want)
	case "include":
		return c.includeVariable(want)
	case "feature":
		return c.features(want, e.in.kind == "exclude")
	case "values":
		return c.values()
	case "unit", "stack":
		return c.componentPaths(name, want)
	case "each", "count":
		if e.in.element != nil {
			return e.in.element.variables[name], nil
		}
	}
	return cty.NilVal, nil
}

func (c *scope) locals(want demand) (cty.Value, error) {
	locals := c.file.root.first("locals")
	if locals == nil {
		return cty.EmptyObjectVal, nil
	}
	wanted := locals.attrs
	if !want.whole() {
		wanted = nil
		for _, path := range want {
			if e := locals.attr(path[0]); e != nil {
				wanted = append(wanted, e)
			}
		}
	}
	return c.object(wanted)
}

func (c *scope) object(attrs []*expr) (cty.Value, error) {
	values := make(map[string]cty.Value, len(attrs))
	for _, e := range attrs {
		value, err := c.value(e)
		if err != nil {
			return cty.NilVal, err
		}
		values[e.name] = value
	}
	return cty.ObjectVal(values), nil
}

func (c *scope) includeVariable(want demand) (cty.Value, error) {
	if c.inclusion != nil {
		return cty.NilVal, nil
	}
	includes, err := c.includes()
	if err != nil {
		return cty.NilVal, err
	}
	exposed := slices.DeleteFunc(slices.Clone(includes), func(i *scope) bool { return !i.inclusion.expose })
	if len(includes) == 1 && len(exposed) == 1 && exposed[0].inclusion.name == "" {
		return exposed[0].view(want)
	}
	views := map[string]cty.Value{}
	for _, included := range exposed {
		if below := want.of(included.inclusion.name); below != nil {
			if views[included.inclusion.name], err = included.view(below); err != nil {
				return cty.NilVal, err
			}
		}
	}
	return cty.ObjectVal(views), nil
}

// settings evaluates an included file alone, and any other with its includes.
func (c *scope) settings(want demand) (*setting, error) {
	if c.inclusion != nil {
		return c.evaluate(c.file.root, want)
	}
	return c.merged(want)
}

// values returns what a stack gave to the folder of the file.
func (c *scope) values() (cty.Value, error) {
	s, dir := c.session, filepath.Dir(c.file.path)
	if given, ok := s.loader.values.Load(dir); ok {
		s.trace.files = append(s.trace.files, filepath.Join(dir, ValuesFile))
		s.noteSecrets(given.(cty.Value))
		return given.(cty.Value), nil
	}
	path := filepath.Join(dir, ValuesFile)
	if !s.loader.exists(path) {
		s.trace.probes = append(s.trace.probes, path)
		return cty.NilVal, nil
	}
	return s.read(path, hcl.Range{Filename: c.file.path})
}
