package mend

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

type edit struct {
	at   hcl.Range
	text string
}

// edited makes edits that do not overlap.
func edited(src []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return a.at.Start.Byte - b.at.Start.Byte })
	var text []byte
	done := 0
	for _, e := range edits {
		text = append(append(text, src[done:e.at.Start.Byte]...), e.text...)
		done = e.at.End.Byte
	}
	return append(text, src[done:]...)
}

// WithBlock appends a block to a file's text, with that file's line ends.
func WithBlock(src []byte, block string) []byte {
	added := []byte(block)
	src = bytes.TrimRight(src, "\r\n")
	if len(src) > 0 {
		added = append([]byte("\n\n"), added...)
	}
	if bytes.Contains(src, []byte("\r\n")) {
		added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(src, added)
}

// WithoutBlock drops the block that starts on a line.
func WithoutBlock(src []byte, line int) []byte {
	parsed, _ := hclsyntax.ParseConfig(src, "", hcl.InitialPos) // the caller has read it
	for _, block := range parsed.Body.(*hclsyntax.Body).Blocks {
		if at := block.Range(); at.Start.Line == line {
			return slices.Concat(src[:at.Start.Byte], bytes.TrimLeft(src[at.End.Byte:], "\r\n"))
		}
	}
	return src
}
