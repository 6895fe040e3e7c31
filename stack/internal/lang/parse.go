package lang

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A file is a parsed file whose shape has been checked. It is never changed.
type file struct {
	path string
	root *block
	// readers are the expressions that call read_terragrunt_config.
	readers []*expr
	// uses are the references to the outputs of dependencies.
	uses []use
	// namesRemoteState is set if the text may generate such a data source.
	namesRemoteState bool
	requiresValues   bool
	// fault is what the analysis of an expression has found wrong.
	fault error
	// secrets are the sensitive values that a stack has put into an autoinclude.
	secrets []string
}

// A block is a block of a file, or the file's top level.
type block struct {
	kind, name string
	schema     *schema
	at         hcl.Range
	attrs      []*expr // in the order written
	named      map[string]*expr
	blocks     []*block
	body       excerpt  // of a deferred block
	element    *element // set in a repetition of a block, and in the blocks within that
}

func (b *block) attr(name string) *expr {
	if b == nil {
		return nil
	}
	if b.named != nil {
		return b.named[name]
	}
	if i := slices.IndexFunc(b.attrs, func(e *expr) bool { return e.name == name }); i >= 0 {
		return b.attrs[i]
	}
	return nil
}

// first returns the first block of a kind, or nil.
func (b *block) first(kind string) *block {
	if i := slices.IndexFunc(b.blocks, func(c *block) bool { return c.kind == kind }); i >= 0 {
		return b.blocks[i]
	}
	return nil
}

func schemaFor(path string) *schema {
	switch filepath.Base(path) {
	case StackFile, stackAutoincludeFile:
		return stackSchema
	case ValuesFile:
		return valuesSchema
	}
	return unitSchema
}

func (l *Loader) parse(s *schema, path string, src []byte) (*file, error) {
	parsed, diags := syntax.Parse(path, src)
	if diags.HasErrors() {
		return nil, FromDiagnostics(diags[:1], startOf(path)) // later ones are echoes of the first
	}
	return l.check(s, path, parsed)
}

func startOf(path string) hcl.Range {
	return hcl.Range{Filename: path, Start: hcl.InitialPos, End: hcl.InitialPos}
}

// check fits a syntax tree to its schema.
func (l *Loader) check(s *schema, path string, parsed *hcl.File) (*file, error) {
	f := &file{
		path:             path,
		root:             &block{schema: s, at: startOf(path)},
		namesRemoteState: bytes.Contains(parsed.Bytes, []byte("terraform_remote_state")) || bytes.Contains(parsed.Bytes, []byte("tfe_outputs")),
	}
	if err := l.fill(f, f.root, parsed.Body, parsed.Bytes); err != nil {
		return nil, err
	}
	if f.fault != nil {
		return nil, f.fault
	}
	if engine := f.root.first("engine"); engine != nil {
		return nil, errorAt(engine.at, "The engine block is not supported",
			"stackrun runs tofu or terraform itself and loads no engine plugins. Remove the block, or set terraform_binary.")
	}
	return f, nil
}

// prepare labels bare include blocks, and refuses the blocks for which HCL has no good message.
func (b *block) prepare(body hcl.Body) error {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return nil
	}
	for _, inner := range native.Blocks {
		switch allowed := b.schema.blocks[inner.Type] != nil; {
		case allowed && inner.Type == "include" && len(inner.Labels) == 0:
			inner.Labels, inner.LabelRanges = []string{""}, []hcl.Range{inner.TypeRange}
		case allowed:
		case inner.Type == "expansion":
			return errorAt(inner.DefRange(), "An expansion block cannot stand here", "It repeats a unit, a stack or a dependency block.")
		case b.schema.deferred && inner.Type == "locals":
			return errorAt(inner.DefRange(), "An autoinclude block cannot have locals", "Move them to the locals block of the stack file.")
		case b.schema.deferred && b.schema.blocks["unit"] != nil:
			return errorAt(inner.DefRange(), "The autoinclude block of a stack may hold no "+inner.Type+" block",
				"It holds unit and stack blocks alone. Move this one to the autoinclude block of the unit that needs it.")
		case b.schema.lax:
			return errorAt(inner.DefRange(), "The "+b.title()+" may hold no "+inner.Type+" block", "To add it to a generated unit, put it in an autoinclude block.")
		}
	}
	return nil
}

func (l *Loader) fill(f *file, b *block, body hcl.Body, src []byte) error {
	if err := b.prepare(body); err != nil {
		return err
	}
	content, diags := l.content(b.schema, body)
	if diags.HasErrors() {
		slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int { return cmp.Compare(offset(a), offset(b)) })
		return FromDiagnostics(diags, b.at)
	}
	var errs []error
	b.attrs = make([]*expr, 0, len(content.Attributes))
	for name, attribute := range content.Attributes {
		node, diags := native(attribute.Expr)
		if diags.HasErrors() {
			errs = append(errs, FromDiagnostics(diags, attribute.Range))
			continue
		}
		b.attrs = append(b.attrs, &expr{name: name, node: node, in: b})
	}
	slices.SortFunc(b.attrs, func(a, b *expr) int { return cmp.Compare(a.node.Range().Start.Byte, b.node.Range().Start.Byte) })
	if b.schema.free {
		b.named = make(map[string]*expr, len(b.attrs))
	}
	for _, e := range b.attrs {
		e.analyze(f)
		if b.schema.free {
			b.named[e.name] = e
		}
	}
	seen := map[[2]string]*block{}
	for _, found := range content.Blocks {
		child := &block{kind: found.Type, schema: b.schema.blocks[found.Type], at: found.DefRange}
		if child.schema.labelled {
			child.name = found.Labels[0]
		}
		key := [2]string{child.kind, child.name}
		if earlier := seen[key]; earlier != nil && (!child.schema.repeatable || child.name == "") {
			errs = append(errs, errorAt(child.at, "Duplicate "+child.title(),
				"The first is on line %d. Merge the two, or give them different names.", earlier.at.Start.Line))
		}
		seen[key] = child
		if !child.schema.ignored {
			errs = append(errs, l.fill(f, child, found.Body, src))
		}
		if child.schema.deferred {
			errs = append(errs, child.keepBody(found.Body, src))
		}
		b.blocks = append(b.blocks, child)
	}
	return errors.Join(errs...)
}

func offset(diag *hcl.Diagnostic) int {
	if diag.Subject == nil {
		return 0
	}
	return diag.Subject.Start.Byte
}

func (b *block) title() string {
	if b.name == "" {
		return b.kind + " block"
	}
	return b.kind + ` block "` + b.label() + `"` + strings.TrimPrefix(b.name, b.label())
}

func (l *Loader) content(s *schema, body hcl.Body) (*hcl.BodyContent, hcl.Diagnostics) {
	if s.free {
		attributes, diags := body.JustAttributes()
		return &hcl.BodyContent{Attributes: attributes}, diags
	}
	if _, native := body.(*hclsyntax.Body); !native && s == unitSchema {
		return jsonContent(l.schemas[s], body)
	}
	if s.lax {
		content, _, diags := body.PartialContent(l.schemas[s])
		return content, diags
	}
	return body.Content(l.schemas[s])
}
