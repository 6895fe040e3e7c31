package lang

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/source"
)

// anchoredFiles returns, by name, the component's files that have update_source_with_cas.
// A relative source with it starts in the catalog, so in the copy it is spelled out.
func (l *Loader) anchoredFiles(c Component, from string) (map[string]ComponentFile, error) {
	files := map[string]ComponentFile{}
	if from == c.Dir { // these are the user's own
		return files, nil
	}
	for _, name := range append([]string{StackFile}, l.UnitFiles()...) {
		src, _ := syntax.ReadFile(filepath.Join(from, name)) // a fault is reported of the copy
		if !strings.Contains(string(src), "update_source_with_cas") {
			continue
		}
		parsed, diags := syntax.Parse(name, src)
		body, native := parsed.Body.(*hclsyntax.Body)
		if diags.HasErrors() || !native {
			continue
		}
		var places []replacement
		for _, b := range body.Blocks {
			written := flaggedSource(b)
			if written == nil {
				continue
			}
			address, fixed := fixedText(written)
			if !fixed {
				return nil, fmt.Errorf("line %d of its %s has update_source_with_cas, which needs a source that is a plain string", written.Range().Start.Line, name)
			}
			if source.IsLocal(address) && !filepath.IsAbs(address) {
				places = append(places, replacement{at: written.Range(), value: cty.StringVal(c.anchor(address))})
			}
		}
		if places != nil {
			whole := excerpt{parsed.Bytes, hcl.Range{End: hcl.Pos{Byte: len(parsed.Bytes)}}}
			files[name] = ComponentFile{Text: whole.replace(places, func(r replacement) string { return literal(r.value) })}
		}
	}
	return files, nil
}

// flaggedSource returns a block's source if update_source_with_cas is true; else nil.
func flaggedSource(b *hclsyntax.Block) hcl.Expression {
	flag, attribute := b.Body.Attributes["update_source_with_cas"], b.Body.Attributes["source"]
	if flag == nil || attribute == nil {
		return nil
	}
	if on, _ := flag.Expr.Value(nil); !on.RawEquals(cty.True) { // it is unknown unless it is fixed
		return nil
	}
	return attribute.Expr
}

// anchor turns a path that starts at the component's source into an address that holds in its folder.
func (c Component) anchor(address string) string {
	root, subdir := source.Split(address)
	root = filepath.Join(c.Source.Subdir, root)
	if c.Source.Remote != "" {
		remote, query, hasQuery := strings.Cut(source.WithoutCredentials(c.Source.Remote), "?")
		address = remote + "//" + filepath.Join(root, subdir)
		if hasQuery {
			address += "?" + query
		}
		return address
	}
	relative, _ := filepath.Rel(c.Dir, filepath.Join(c.Source.Dir, root)) // both are absolute
	if subdir != "" {
		relative += "//" + subdir
	}
	return relative
}
