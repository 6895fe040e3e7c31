// Package lockfile reads and extends the engines' dependency lock file.
package lockfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Name is the file's, in a root module's folder.
const Name = ".terraform.lock.hcl"

// An Entry is what is locked of one provider.
type Entry struct {
	Version      string
	Hashes       []string
	at, hashesAt hcl.Range
}

// Parse returns the entries by their providers' addresses. With an error it leaves out what is damaged.
func Parse(text []byte) (entries map[string]Entry, err error) {
	entries = map[string]Entry{}
	file, problems := hclsyntax.ParseConfig(text, Name, hcl.InitialPos)
	if problems.HasErrors() {
		return entries, problems
	}
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		if block.Type != "provider" {
			continue
		}
		version, hashes := block.Body.Attributes["version"], block.Body.Attributes["hashes"]
		e := Entry{at: block.Range()}
		if len(block.Labels) != 1 || version == nil || gohcl.DecodeExpression(version.Expr, nil, &e.Version).HasErrors() {
			err = fmt.Errorf("%s: the provider needs one address and a version", block.DefRange())
			continue
		}
		if hashes != nil && !gohcl.DecodeExpression(hashes.Expr, nil, &e.Hashes).HasErrors() && len(e.Hashes) > 0 {
			e.hashesAt = hashes.Expr.Range()
		} else {
			e.Hashes = nil
		}
		entries[block.Labels[0]] = e
	}
	return entries, err
}

// WithHashes extends those of a provider, in the engines' own layout. An entry without any stays so.
func WithHashes(text []byte, address string, hashes []string) []byte {
	entries, _ := Parse(text)
	e := entries[address]
	if e.Hashes == nil || !slices.ContainsFunc(hashes, func(hash string) bool { return !slices.Contains(e.Hashes, hash) }) {
		return text
	}
	list := []byte("[\n")
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Hashes, hashes)))) {
		list = fmt.Appendf(list, "    %q,\n", hash)
	}
	return slices.Concat(text[:e.hashesAt.Start.Byte], list, []byte("  ]"), text[e.hashesAt.End.Byte:])
}

// WithEntriesOf adds those of an earlier text whose providers text lacks, in the engines' own layout. It also names them.
func WithEntriesOf(text, earlier []byte) (_ []byte, added []string) {
	old, _ := Parse(earlier)
	for _, address := range slices.Sorted(maps.Keys(old)) {
		entries, _ := Parse(text)
		if slices.ContainsFunc(slices.Collect(maps.Keys(entries)), func(other string) bool { return inAnyRegistry(other) == inAnyRegistry(address) }) {
			continue
		}
		block, next := old[address].at.SliceBytes(earlier), len(text)
		for other, e := range entries {
			if other > address {
				next = min(next, e.at.Start.Byte)
			}
		}
		if next == len(text) {
			text = slices.Concat(text, []byte("\n"), block, []byte("\n"))
		} else {
			text = slices.Concat(text[:next], block, []byte("\n\n"), text[next:])
		}
		added = append(added, address)
	}
	return text, added
}

// inAnyRegistry leaves out an engine's own registry, which the other engine replaces with its own.
func inAnyRegistry(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, "registry.opentofu.org/"), "registry.terraform.io/")
}
