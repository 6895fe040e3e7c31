package module

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A file is one parsed configuration file. Modules share it, so it never
// changes, and its ranges hold only its base name.
type file struct {
	name   string
	raw    []byte // as saved
	src    []byte // what ranges refer to: without BOM and CRLF
	blocks []*block
	// templates are the strings of a JSON file that hold an interpolation.
	templates []template
	diags     hcl.Diagnostics
}

type template struct {
	rng  hcl.Range
	text string
}

// A block has the same form whether it was written in native syntax or JSON.
type block struct {
	kind   string
	labels []string
	rng    hcl.Range // of the header
	attrs  map[string]*attribute
	blocks []*block
}

type attribute struct {
	expr hclsyntax.Expression
	rng  hcl.Range // of the expression
	file *file
}

func (f *file) isJSON() bool { return strings.HasSuffix(f.name, ".json") }

func (a *attribute) text() []byte { return a.rng.SliceBytes(a.file.src) }

// literal gives the value of an attribute that refers to nothing, else an unknown.
func (a *attribute) literal() cty.Value {
	if a == nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	v, diags := a.expr.Value(nil)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

// nested lists the blocks of the given kinds that lie directly in b.
func (b *block) nested(kinds ...string) []*block {
	var found []*block
	for _, n := range b.blocks {
		if slices.Contains(kinds, n.kind) {
			found = append(found, n)
		}
	}
	return found
}

// eachAttribute visits the attributes of b and of the blocks in it, in a fixed order.
func (b *block) eachAttribute(visit func(in *block, name string, a *attribute)) {
	for _, name := range slices.Sorted(maps.Keys(b.attrs)) {
		visit(b, name, b.attrs[name])
	}
	for _, n := range b.blocks {
		n.eachAttribute(visit)
	}
}

// A cache parses each distinct file once, in however many folders it lies.
// Its zero value is ready, and it is safe for concurrent use.
type cache struct {
	files sync.Map // fileKey -> func() *file
}

type fileKey struct {
	name string
	sum  [sha256.Size]byte
}

// parsed is keyed by content, so it changes no result: it spares parsing one module again for each unit.
var parsed cache

func (c *cache) parse(name string, raw []byte) *file {
	parse, _ := c.files.LoadOrStore(fileKey{name, sha256.Sum256(raw)}, sync.OnceValue(func() *file {
		return parseFile(name, raw)
	}))
	return parse.(func() *file)()
}

// parseForEngine parses a file that the engine will read itself. The engines
// refuse JSON that starts with a BOM, in words that do not say so.
func parseForEngine(name string, raw []byte) (*hcl.File, hcl.Diagnostics) {
	parsed, diags := syntax.Parse(name, raw)
	if strings.HasSuffix(name, ".json") && bytes.HasPrefix(raw, []byte(syntax.BOM)) {
		diags = invalid(hcl.Range{Filename: name, Start: hcl.InitialPos, End: hcl.InitialPos}, "Unsupported encoding",
			"The file starts with a byte order mark (BOM), which the engine refuses in JSON; save it as UTF-8 without one.")
	}
	return parsed, diags
}

func invalid(at hcl.Range, summary, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}}
}

func parseFile(name string, raw []byte) *file {
	parsed, diags := parseForEngine(name, raw)
	f := &file{name: name, raw: raw, src: parsed.Bytes, diags: diags}
	root := &block{}
	if body, ok := parsed.Body.(*hclsyntax.Body); ok {
		f.readNative(root, body)
	} else {
		f.readJSON(root, parsed.Body)
	}
	if diags.HasErrors() {
		f.diags = diags // the blocks that could be read are kept for Scan
	}
	f.blocks = root.blocks
	return f
}

// nestedSchema lists the blocks that matter in a block of the given kind; "" is a
// file. JSON needs it, as only a schema tells a block from an attribute there.
func nestedSchema(kind string) []hcl.BlockHeaderSchema {
	name, typeAndName := []string{"name"}, []string{"type", "name"}
	switch kind {
	case "":
		return []hcl.BlockHeaderSchema{
			{Type: "terraform"}, {Type: "locals"}, {Type: "import"}, {Type: "moved"}, {Type: "removed"},
			{Type: "variable", LabelNames: name}, {Type: "output", LabelNames: name},
			{Type: "module", LabelNames: name}, {Type: "provider", LabelNames: name}, {Type: "check", LabelNames: name},
			{Type: "resource", LabelNames: typeAndName}, {Type: "data", LabelNames: typeAndName},
			{Type: "ephemeral", LabelNames: typeAndName}, {Type: "action", LabelNames: typeAndName},
		}
	case "terraform":
		return []hcl.BlockHeaderSchema{{Type: "backend", LabelNames: name}, {Type: "cloud"}, {Type: "encryption"}, {Type: "required_providers"}}
	case "variable":
		return []hcl.BlockHeaderSchema{{Type: "validation"}}
	case "check":
		return []hcl.BlockHeaderSchema{{Type: "data", LabelNames: typeAndName}, {Type: "assert"}}
	case "resource", "removed":
		return []hcl.BlockHeaderSchema{{Type: "dynamic", LabelNames: name}, {Type: "provisioner", LabelNames: name}, {Type: "lifecycle"}}
	case "data", "provider", "content":
		return []hcl.BlockHeaderSchema{{Type: "dynamic", LabelNames: name}}
	case "lifecycle":
		return []hcl.BlockHeaderSchema{{Type: "precondition"}, {Type: "postcondition"}, {Type: "action_trigger"}}
	case "dynamic":
		return []hcl.BlockHeaderSchema{{Type: "content"}}
	}
	return nil
}

func (f *file) readNative(into *block, body *hclsyntax.Body) {
	into.attrs = make(map[string]*attribute, len(body.Attributes))
	for name, a := range body.Attributes {
		into.attrs[name] = &attribute{expr: a.Expr, rng: a.Expr.Range(), file: f}
	}
	if len(body.Blocks) == 0 {
		return
	}
	schema := nestedSchema(into.kind)
	for _, b := range body.Blocks {
		known := slices.IndexFunc(schema, func(h hcl.BlockHeaderSchema) bool { return h.Type == b.Type })
		if known >= 0 && len(b.Labels) != len(schema[known].LabelNames) {
			form := strings.Join(append([]string{b.Type}, schema[known].LabelNames...), " ")
			f.diags = append(f.diags, invalid(b.DefRange(), "Wrong number of labels", "The form of this block is: "+form+" { ... }")...)
			continue
		}
		n := &block{kind: b.Type, labels: b.Labels, rng: b.DefRange()}
		f.readNative(n, b.Body)
		into.blocks = append(into.blocks, n)
	}
}

func (f *file) readJSON(into *block, body hcl.Body) {
	content, rest, diags := body.PartialContent(&hcl.BodySchema{Blocks: nestedSchema(into.kind)})
	f.diags = append(f.diags, diags...)
	for _, b := range content.Blocks {
		n := &block{kind: b.Type, labels: b.Labels, rng: b.DefRange}
		if len(b.LabelRanges) > 0 {
			n.rng = b.LabelRanges[len(b.LabelRanges)-1]
		}
		f.readJSON(n, b.Body)
		into.blocks = append(into.blocks, n)
	}
	// A repeated name may be a provider's repeated block, which is no fault.
	attrs, _ := rest.JustAttributes()
	into.attrs = make(map[string]*attribute, len(attrs))
	for name, a := range attrs {
		read := f.jsonTemplate
		switch {
		case into.kind == "variable" && name != "type":
			read = jsonLiteral
		case into.kind == "variable", into.holdsAddress(name), name == "depends_on", into.kind == "lifecycle" && name != "enabled",
			name == "provider" && into.kind != "locals" && into.kind != "module":
			read = jsonBareExpression
		}
		into.attrs[name] = &attribute{expr: fromJSON(a.Expr, read), rng: a.Expr.Range(), file: f}
	}
}

// fromJSON builds the native expression that means the same as a JSON value.
func fromJSON(e hcl.Expression, readString func(string, hcl.Range) hclsyntax.Expression) hclsyntax.Expression {
	rng := e.Range()
	if items, diags := hcl.ExprList(e); !diags.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: rng}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, fromJSON(item, readString))
		}
		return tuple
	}
	if pairs, diags := hcl.ExprMap(e); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: rng}
		for _, p := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: fromJSON(p.Key, readString), ValueExpr: fromJSON(p.Value, readString)})
		}
		return object
	}
	v, _ := e.Value(nil)
	if text, ok := knownString(v); ok {
		return readString(text, rng)
	}
	return &hclsyntax.LiteralValueExpr{Val: v, SrcRange: rng}
}

func jsonLiteral(text string, rng hcl.Range) hclsyntax.Expression {
	return &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text), SrcRange: rng}
}

func jsonBareExpression(text string, rng hcl.Range) hclsyntax.Expression {
	if e, diags := syntax.ParseExpression(rng.Filename, []byte(text)); !diags.HasErrors() {
		return e
	}
	return jsonLiteral(text, rng)
}

func (f *file) jsonTemplate(text string, rng hcl.Range) hclsyntax.Expression {
	if !strings.Contains(text, "${") && !strings.Contains(text, "%{") {
		return jsonLiteral(text, rng)
	}
	// syntax.Parse has measured the template's nesting.
	e, diags := hclsyntax.ParseTemplate([]byte(text), f.name, rng.Start)
	if diags.HasErrors() {
		// It may be a description, which the engines do not parse.
		return &hclsyntax.LiteralValueExpr{Val: cty.DynamicVal, SrcRange: rng}
	}
	f.templates = append(f.templates, template{rng, text})
	return e
}

func knownString(v cty.Value) (string, bool) {
	v, _ = v.Unmark()
	if v.Type() != cty.String || !v.IsKnown() || v.IsNull() {
		return "", false
	}
	return v.AsString(), true
}
