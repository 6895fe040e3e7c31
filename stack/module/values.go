package module

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// FileValues reads a file for -var-file or -backend-config. A block gives an
// object, and an expression that is no literal an unknown value.
func FileValues(path string) (map[string]cty.Value, error) {
	raw, err := syntax.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return TextValues(path, raw)
}

// TextValues is [FileValues] for a file that is yet to be written.
func TextValues(path string, raw []byte) (map[string]cty.Value, error) {
	f, diags := parseForEngine(path, raw)
	if diags.HasErrors() {
		return nil, diags
	}
	return bodyValues(f.Body), nil
}

func bodyValues(body hcl.Body) map[string]cty.Value {
	values := map[string]cty.Value{}
	attrs, _ := body.JustAttributes() // it objects to blocks, and still gives the attributes
	for name, a := range attrs {
		value, diags := a.Expr.Value(nil)
		if diags.HasErrors() {
			value = cty.DynamicVal
		}
		values[name] = value
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, b := range native.Blocks {
			values[b.Type] = cty.ObjectVal(bodyValues(b.Body))
		}
	}
	return values
}

// FlagValue is the value that -var gives a variable for a text.
func (m *Module) FlagValue(name, text string) cty.Value {
	if v := m.variables[name]; v != nil {
		return m.input(v, cty.StringVal(text)).Value
	}
	return cty.DynamicVal
}
