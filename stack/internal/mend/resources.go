package mend

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// resourcesAt returns the moved block that starts on a line, and its resources if they are written out.
func resourcesAt(src []byte, line int) (*hclsyntax.Block, *hclsyntax.ObjectConsExpr) {
	parsed, _ := hclsyntax.ParseConfig(src, "", hcl.InitialPos) // the caller has read it
	for _, block := range parsed.Body.(*hclsyntax.Body).Blocks {
		if resources := block.Body.Attributes["resources"]; resources != nil && block.Range().Start.Line == line {
			entries, _ := resources.Expr.(*hclsyntax.ObjectConsExpr)
			return block, entries
		}
	}
	return nil, nil
}

// inBlock replaces a stretch of a block, and lays out that block alone.
func inBlock(src []byte, block *hclsyntax.Block, start, end int, text string) []byte {
	at := block.Range()
	changed := slices.Concat(src[at.Start.Byte:start], []byte(text), src[end:at.End.Byte])
	changed = hclwrite.Format(bytes.ReplaceAll(changed, []byte("\r\n"), []byte("\n")))
	if bytes.Contains(src, []byte("\r\n")) {
		changed = bytes.ReplaceAll(changed, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(src[:at.Start.Byte], changed, src[at.End.Byte:])
}

// WithResource adds an entry to the resources of the block that starts on a line. It fails if they are computed.
func WithResource(src []byte, line int, from, to string) ([]byte, bool) {
	block, entries := resourcesAt(src, line)
	if entries == nil {
		return src, false
	}
	open, end := entries.OpenRange.End.Byte, entries.Range().End.Byte-1
	inside := bytes.TrimRight(src[open:end], " \t\r\n")
	if len(entries.Items) > 0 && entries.Items[0].KeyExpr.Range().Start.Line == entries.OpenRange.Start.Line {
		inside = append([]byte("\n"), inside...)
	}
	return inBlock(src, block, open, end, string(inside)+"\n"+Quote(from)+" = "+Quote(to)+"\n"), true
}

// WithoutResource drops the entry for which is holds from the block that starts on a line, and the block with its last.
func WithoutResource(src []byte, line int, is func(from string) bool) []byte {
	block, entries := resourcesAt(src, line)
	if entries == nil {
		return src
	}
	for _, item := range entries.Items {
		key, _ := item.KeyExpr.Value(nil) // the caller has read it
		switch {
		case key.Type() != cty.String || !is(key.AsString()):
		case len(entries.Items) == 1:
			return WithoutBlock(src, line)
		default:
			rest := bytes.TrimLeft(src[item.ValueExpr.Range().End.Byte:], ", \t\r\n")
			return inBlock(src, block, item.KeyExpr.Range().Start.Byte, len(src)-len(rest), "")
		}
	}
	return src
}
