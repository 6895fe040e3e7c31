package mend

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// Format lays a file out as the engines' fmt does, or for a .hcl file as Terragrunt's. A BOM and the line ends stay.
func Format(path string, src []byte) ([]byte, hcl.Diagnostics) {
	if _, diags := syntax.Parse(path, src); diags.HasErrors() {
		return nil, diags
	}
	text := bytes.TrimPrefix(src, []byte(syntax.BOM))
	bom := src[:len(src)-len(text)]
	if filepath.Ext(path) != ".hcl" {
		parsed, _ := hclsyntax.ParseConfig(text, path, hcl.InitialPos) // for ranges in the bytes as they are
		text = edited(text, modernized(parsed.Body.(*hclsyntax.Body), text, false))
	}
	return slices.Concat(bom, hclwrite.Format(text)), nil
}

// oldTypes are the spellings of a variable's type from before Terraform 0.12.
var oldTypes = map[string]string{
	`"string"`: "string", `"list"`: "list(string)", `"map"`: "map(string)",
	"list": "list(any)", "map": "map(any)", "set": "set(any)",
}

// modernized lists the edits for old spellings: "${x}" for x, bare labels, and types.
func modernized(body *hclsyntax.Body, src []byte, inVariable bool) (edits []edit) {
	for name, attribute := range body.Attributes {
		at := attribute.Expr.Range()
		text := at.SliceBytes(src)
		_, wrapped := attribute.Expr.(*hclsyntax.TemplateWrapExpr)
		switch {
		case inVariable && name == "type":
			if modern := oldTypes[string(text)]; modern != "" {
				edits = append(edits, edit{at, modern})
			}
		case wrapped && bytes.HasPrefix(text, []byte(`"${`)):
			inner := bytes.Trim(text[len(`"${`):len(text)-len(`}"`)], " \t\r\n~")
			if bytes.Contains(inner, []byte("\n")) && (inner[0] != '(' || inner[len(inner)-1] != ')') {
				inner = slices.Concat([]byte("("), inner, []byte(")"))
			}
			if _, diags := hclsyntax.ParseExpression(inner, "", hcl.InitialPos); !diags.HasErrors() { // it may end in a comment
				edits = append(edits, edit{at, string(inner)})
			}
		}
	}
	for _, block := range body.Blocks {
		for i, at := range block.LabelRanges {
			if src[at.Start.Byte] != '"' {
				edits = append(edits, edit{at, Quote(block.Labels[i])})
			}
		}
		edits = append(edits, modernized(block.Body, src, block.Type == "variable" && body.SrcRange.Start.Byte == 0)...)
	}
	return edits
}
