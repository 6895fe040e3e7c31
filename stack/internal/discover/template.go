package discover

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// partKind says how other units are copied, generated or put together from u; "" if it is applied itself.
func (s *Search) partKind(ctx context.Context, u *Entry, f Folder) partKind {
	t := s.Tree
	switch {
	case f.named || t.IsDeclaredUnit(u.Dir):
		return ""
	case t.isScaffolding(f, u.File):
		return scaffolding
	case len(s.StackDirs) > 0 && t.IsCopied(ctx, u.Dir): // most trees have no stack file, and are spared the search for one
		return catalogEntry
	case u.Plain:
		return ""
	}
	file, err := u.Open(ctx)
	switch {
	case err != nil && t.liesIn(u.Dir, templateFolders...) && hasPlaceholder(u.File):
		return scaffolding
	case err != nil:
		return ""
	case t.isTemplate(ctx, u.Dir, file):
		return template
	case u.isOnlyIncluded(ctx, file):
		return IncludedPart
	}
	return ""
}

// StackPartKind is partKind for the stack file in a folder.
func (t *Tree) StackPartKind(ctx context.Context, f Folder) partKind {
	switch {
	case t.IsDeclaredUnit(f.Dir):
		return ""
	case t.isScaffolding(f, filepath.Join(f.Dir, lang.StackFile)):
		return scaffolding
	case t.IsCopied(ctx, f.Dir):
		return catalogEntry
	case t.isStackTemplate(ctx, f.Dir):
		return template
	}
	return ""
}

// IsDeclaredUnit reports whether an empty unit block has the very folder as its label, which ends all guessing.
func (t *Tree) IsDeclaredUnit(dir string) bool {
	return slices.ContainsFunc(t.Settings.Rules, func(rule settings.Rule) bool {
		return rule.IsEmpty() && rule.Pattern.IsLiteral() && rule.Pattern.Matches(dir)
	})
}

// scaffoldingFile marks a template of Boilerplate, which `terragrunt scaffold` uses.
const scaffoldingFile = "boilerplate.yml"

// scaffoldingPath matches the folder names that only generators use. Any other may be a real unit's, braces and all.
var scaffoldingPath = regexp.MustCompile(`(^|/)\.boilerplate(/|$)|\{\{ *(cookiecutter\.|\.[A-Za-z])`)

// isScaffolding reports whether a generator such as Boilerplate or Cookiecutter fills in the folder, or the file in it.
func (t *Tree) isScaffolding(f Folder, file string) bool {
	if path, _ := glob.Within(t.Root, f.Dir); scaffoldingPath.MatchString(path) {
		return true
	}
	if !f.scaffolding || file == "" {
		return f.scaffolding
	}
	return hasPlaceholder(file)
}

// hasPlaceholder reports whether a file may be a Go or Jinja template.
func hasPlaceholder(file string) bool {
	text, _ := syntax.ReadFile(file) // one that cannot be read is a broken unit
	return bytes.Contains(text, []byte("{{")) || bytes.Contains(text, []byte("{%"))
}

// isTemplate reports whether a unit or stack file can only run once a stack has copied it and given it
// values. A unit with a typo lacks values too, so the place has to show that it is part of a catalog.
func (t *Tree) isTemplate(ctx context.Context, dir string, file *lang.Unit) bool {
	if !file.LacksValues() || t.isGenerated(dir) || TraceOfRun(dir) != "" {
		return false
	}
	if t.liesIn(dir, templateFolders...) {
		return true
	}
	if !t.liesIn(dir, componentFolders...) {
		return false
	}
	// Live trees use these names too.
	return t.catalogs.Get(filepath.Dir(dir), func() bool { return t.isCatalog(ctx, filepath.Dir(dir)) })
}

// isCatalog reports whether a stack copies one of the folders in dir, or none of them can run without values.
func (t *Tree) isCatalog(ctx context.Context, dir string) bool {
	runs := false
	for _, f := range t.foldersIn(dir) {
		if t.IsCopied(ctx, f.Dir) {
			return true
		}
		if other, err := t.Lang.Open(cmp.Or(f.UnitFile, filepath.Join(f.Dir, lang.StackFile))); err == nil && !other.LacksValues() {
			runs = true
		}
	}
	return !runs
}

// foldersIn lists the folders directly in dir.
func (t *Tree) foldersIn(dir string) (folders []Folder) {
	parent, _ := t.ReadFolder(dir) // one that cannot be read has none
	for _, name := range parent.children {
		f, _ := t.ReadFolder(filepath.Join(dir, name))
		folders = append(folders, f)
	}
	return folders
}

// TraceOfRun names a file that shows that a unit or a stack has run in dir; "" if there is none.
func TraceOfRun(dir string) string {
	for _, name := range []string{LocalStateFile, ".terragrunt-cache", lang.StackDir} {
		if disk.Exists(filepath.Join(dir, name)) {
			return name
		}
	}
	return ""
}

func (t *Tree) isGenerated(dir string) bool {
	return strings.Contains(dir+"/", "/"+lang.StackDir+"/") || t.OriginOf(dir) != nil
}

// isStackTemplate is isTemplate for the stack file in dir. One that cannot be read is none.
func (t *Tree) isStackTemplate(ctx context.Context, dir string) bool {
	file, err := t.Lang.Open(filepath.Join(dir, lang.StackFile))
	return err == nil && t.isTemplate(ctx, dir, file)
}

// IsCopied reports whether a stack file has path, or a folder above it, as a source.
// That is part of a catalog, of which only the copies run.
func (t *Tree) IsCopied(ctx context.Context, path string) bool {
	sources := t.stacks.sources.Get(func() map[string]bool {
		s := Search{Tree: t, Tolerant: true}
		_ = s.Run(ctx, t.Area) // as in FoldersBelow
		sources := map[string]bool{}
		for _, dir := range s.StackDirs {
			if file, err := t.Lang.Open(filepath.Join(dir, lang.StackFile)); err == nil {
				for _, source := range file.SourceDirs(ctx) {
					if _, holdsStack := glob.Within(source, dir); !holdsStack {
						sources[source] = true
					}
				}
			}
		}
		return sources
	})
	for dir := range disk.Upward(path) {
		if sources[dir] {
			return !t.isGenerated(path) && !t.isDeclaredBetween(dir, path)
		}
	}
	return false
}

func (t *Tree) isDeclaredBetween(top, path string) bool {
	for dir := range disk.Upward(path) {
		if declared := t.IsDeclaredUnit(dir); declared || dir == top {
			return declared
		}
	}
	return false
}
