package module

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// folderUses finds the expressions whose values hold the name of the folder that the engine runs in.
func folderUses(e hclsyntax.Expression) []hcl.Range {
	var uses []hcl.Range
	for _, ref := range e.Variables() {
		if ref.RootName() == "path" && secondName(ref) == "cwd" {
			uses = append(uses, hcl.RangeBetween(ref[0].SourceRange(), ref[1].SourceRange()))
		}
	}
	visit(e, func(n hclsyntax.Node) {
		if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && functionName(call) == "abspath" {
			uses = append(uses, call.Range())
		}
	})
	return uses
}

// ChildSeesFolder reports whether a child module uses path.cwd or abspath, or cannot be read.
func (m *Module) ChildSeesFolder() bool {
	sees := false
	for _, each := range m.withChildren() {
		sees = sees || slices.ContainsFunc(each.sortedCalls(), func(c *call) bool { return c.child() == nil })
		each.eachAttribute(func(_ *block, _ string, a *attribute) {
			sees = sees || each != m && len(folderUses(a.expr)) > 0
		})
	}
	return sees
}

// WithFolderName gives those of a root module's files that have to change so that path.cwd and abspath,
// in a folder named actual, give what they would in one beside it named shown. Lines keep their numbers.
func WithFolderName(files map[string]ScanFile, actual, shown string) map[string][]byte {
	closing := fmt.Sprintf(", %s, %s)", render(cty.StringVal("/"+actual)), render(cty.StringVal("/"+shown)))
	wrap := func(e hclsyntax.Expression) (edits []edit) {
		for _, use := range folderUses(e) {
			edits = append(edits, edit{use.Start.Byte, use.Start.Byte, "replace("}, edit{use.End.Byte, use.End.Byte, closing})
		}
		return edits
	}
	m, changed := moduleOf(files), map[string][]byte{}
	for _, name := range m.configurationFiles() {
		raw, _ := m.read(name) // the engine reports a file that is unreadable or broken
		f := parsed.parse(name, raw)
		if f.diags.HasErrors() {
			continue
		}
		edits := f.templateEdits(func(template) bool { return true }, wrap)
		for _, top := range f.blocks {
			if !f.isJSON() {
				top.eachAttribute(func(_ *block, _ string, a *attribute) { edits = append(edits, wrap(a.expr)...) })
			}
		}
		if len(edits) > 0 {
			changed[name] = f.edited(edits)
		}
	}
	return changed
}
