// Package terramate reads the order that Terramate's stack blocks declare: after and before,
// by path and by tag, and a stack before those in its folder. It reads nothing else of their files.
package terramate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// IsFile reports whether a file of that name is Terramate's.
func IsFile(name string) bool {
	return (strings.HasSuffix(name, ".tm") || strings.HasSuffix(name, ".tm.hcl")) && name[0] != '.'
}

// An Order is that of a project's stacks, which go by their absolute folders.
type Order struct {
	// Waits has what each stack waits for directly.
	Waits map[string][]Wait
	// Unmatched has each stack's paths that lead to no stack. Terramate only warns of those.
	Unmatched map[string][]Wait
	// Err has the files and attributes that cannot be read. Any of them may hide a before.
	Err error
}

// A Wait leads to a stack.
type Wait struct {
	Dir string
	At  hcl.Range
	// Implied says that no attribute asks for it: the stack lies in the other's folder.
	Implied bool
}

type stack struct {
	dir                 string
	tags, after, before []string
	at                  map[string]hcl.Range // of the block, as "", and of its attributes
}

// Root returns the folder from which a stack's absolute paths start: the nearest whose
// terramate block has required_version, or else fallback, which should be the checkout.
func Root(dir, fallback string) string {
	for folder := range disk.Upward(dir) {
		blocks, _ := blocksIn(folder, "terramate") // Read reports that
		if slices.ContainsFunc(blocks, func(b *hclsyntax.Block) bool { return b.Body.Attributes["required_version"] != nil }) || folder == fallback {
			return folder
		}
	}
	return fallback
}

// Read finds the stacks below a root, and their order.
func Read(root string) *Order {
	o := &Order{Waits: map[string][]Wait{}, Unmatched: map[string][]Wait{}}
	var stacks []stack
	isStack := map[string]bool{}
	_ = filepath.WalkDir(root+"/", func(dir string, entry fs.DirEntry, err error) error { // a folder that cannot be read has no stack
		if dir = filepath.Clean(dir); err != nil || !entry.IsDir() {
			return nil
		}
		if dir != root && entry.Name()[0] == '.' || disk.Exists(filepath.Join(dir, ".tmskip")) {
			return filepath.SkipDir
		}
		blocks, err := blocksIn(dir, "stack")
		o.Err = errors.Join(o.Err, err)
		for _, block := range blocks {
			s, err := decode(dir, block)
			stacks, isStack[dir], o.Err = append(stacks, s), true, errors.Join(o.Err, err)
		}
		return nil
	})
	for _, s := range stacks {
		for _, other := range o.resolve(root, stacks, s, s.after, s.at["after"]) {
			o.Waits[s.dir] = append(o.Waits[s.dir], Wait{Dir: other, At: s.at["after"]})
		}
		for _, other := range o.resolve(root, stacks, s, s.before, s.at["before"]) {
			o.Waits[other] = append(o.Waits[other], Wait{Dir: s.dir, At: s.at["before"]})
		}
		for parent := range disk.Upward(filepath.Dir(s.dir)) {
			if isStack[parent] {
				o.Waits[s.dir] = append(o.Waits[s.dir], Wait{Dir: parent, At: s.at[""], Implied: true})
				break
			}
		}
	}
	return o
}

// resolve returns the other stacks that the entries of an after or a before stand for. A folder stands for all in it.
func (o *Order) resolve(root string, stacks []stack, from stack, entries []string, at hcl.Range) (dirs []string) {
	for _, entry := range entries {
		filter, byTag := strings.CutPrefix(entry, "tag:")
		folder, matched := filepath.Join(from.dir, entry), false
		if filepath.IsAbs(entry) {
			folder = filepath.Join(root, entry)
		}
		for _, s := range stacks {
			if _, inside := glob.Within(folder, s.dir); byTag && matchesTags(filter, s.tags) || !byTag && inside {
				if matched = true; s.dir != from.dir {
					dirs = append(dirs, s.dir)
				}
			}
		}
		if !matched && !byTag {
			o.Unmatched[from.dir] = append(o.Unmatched[from.dir], Wait{Dir: folder, At: at})
		}
	}
	return dirs
}

// matchesTags reads a filter, in which a comma is "or", a colon "and", and a tilde "not".
func matchesTags(filter string, tags []string) bool {
	return slices.ContainsFunc(strings.Split(filter, ","), func(all string) bool {
		return !slices.ContainsFunc(strings.Split(all, ":"), func(tag string) bool {
			tag, negated := strings.CutPrefix(strings.TrimSpace(tag), "~")
			return slices.Contains(tags, tag) == negated
		})
	})
}

func decode(dir string, block *hclsyntax.Block) (s stack, err error) {
	s = stack{dir: dir, at: map[string]hcl.Range{"": block.DefRange()}}
	for i, name := range []string{"tags", "after", "before"} {
		a := block.Body.Attributes[name]
		if a == nil {
			continue
		}
		s.at[name] = a.SrcRange
		if gohcl.DecodeExpression(a.Expr, nil, []*[]string{&s.tags, &s.after, &s.before}[i]).HasErrors() {
			err = errors.Join(err, &lang.Error{Range: a.SrcRange, Summary: "The " + name + " of a Terramate stack cannot be read",
				Detail: "It decides the order of the units, and stackrun evaluates none of Terramate's functions. Write it as a list of strings."})
		}
	}
	return s, err
}

// blocksIn returns the top blocks of a kind in a folder's files.
func blocksIn(dir, kind string) (blocks []*hclsyntax.Block, _ error) {
	var errs []error
	entries, _ := os.ReadDir(dir) // one that cannot be read has none
	for _, entry := range entries {
		if entry.IsDir() || !IsFile(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := syntax.ReadFile(path)
		file, diags := syntax.Parse(path, text)
		if diags.HasErrors() {
			err = lang.FromDiagnostics(diags[:1], hcl.Range{Filename: path})
		}
		errs = append(errs, err)
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			if block.Type == kind {
				blocks = append(blocks, block)
			}
		}
	}
	return blocks, errors.Join(errs...)
}
