package stack

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// partKind says how other units are copied, generated or put together from u; "" if it is applied itself.
func (s *search) partKind(ctx context.Context, u *Unit, f folder) partKind {
	p := s.project
	switch {
	case f.named || p.isDeclaredUnit(u.Dir):
		return ""
	case p.isScaffolding(f, u.File):
		return scaffolding
	case len(s.stackDirs) > 0 && p.isCopied(ctx, u.Dir): // most trees have no stack file, and are spared the search for one
		return catalogEntry
	case u.Plain:
		return ""
	}
	file, err := u.open(ctx)
	switch {
	case err != nil && p.liesIn(u.Dir, templateFolders...) && hasPlaceholder(u.File):
		return scaffolding
	case err != nil:
		return ""
	case p.isTemplate(ctx, u.Dir, file):
		return template
	case u.isOnlyIncluded(ctx, file):
		return includedPart
	}
	return ""
}

// stackPartKind is partKind for the stack file in a folder.
func (p *Project) stackPartKind(ctx context.Context, f folder) partKind {
	switch {
	case p.isDeclaredUnit(f.dir):
		return ""
	case p.isScaffolding(f, filepath.Join(f.dir, lang.StackFile)):
		return scaffolding
	case p.isCopied(ctx, f.dir):
		return catalogEntry
	case p.isStackTemplate(ctx, f.dir):
		return template
	}
	return ""
}

// isDeclaredUnit reports whether an empty unit block has the very folder as its label, which ends all guessing.
func (p *Project) isDeclaredUnit(dir string) bool {
	return slices.ContainsFunc(p.rules, func(rule settings.Rule) bool {
		return rule.IsEmpty() && rule.Pattern.IsLiteral() && rule.Pattern.Matches(dir)
	})
}

// scaffoldingFile marks a template of Boilerplate, which `terragrunt scaffold` uses.
const scaffoldingFile = "boilerplate.yml"

// scaffoldingPath matches the folder names that only generators use. Any other may be a real unit's, braces and all.
var scaffoldingPath = regexp.MustCompile(`(^|/)\.boilerplate(/|$)|\{\{ *(cookiecutter\.|\.[A-Za-z])`)

// isScaffolding reports whether a generator such as Boilerplate or Cookiecutter fills in the folder, or the file in it.
func (p *Project) isScaffolding(f folder, file string) bool {
	if path, _ := glob.Within(p.Root, f.dir); scaffoldingPath.MatchString(path) {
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
func (p *Project) isTemplate(ctx context.Context, dir string, file *lang.Unit) bool {
	if !file.LacksValues() || p.isGenerated(dir) || traceOfRun(dir) != "" {
		return false
	}
	if p.liesIn(dir, templateFolders...) {
		return true
	}
	if !p.liesIn(dir, componentFolders...) {
		return false
	}
	// Live trees use these names too.
	return p.catalogs.get(filepath.Dir(dir), func() bool { return p.isCatalog(ctx, filepath.Dir(dir)) })
}

// isCatalog reports whether a stack copies one of the folders in dir, or none of them can run without values.
func (p *Project) isCatalog(ctx context.Context, dir string) bool {
	runs := false
	for _, f := range p.foldersIn(dir) {
		if p.isCopied(ctx, f.dir) {
			return true
		}
		if other, err := p.loader.Open(cmp.Or(f.unitFile, filepath.Join(f.dir, lang.StackFile))); err == nil && !other.LacksValues() {
			runs = true
		}
	}
	return !runs
}

// foldersIn lists the folders directly in dir.
func (p *Project) foldersIn(dir string) (folders []folder) {
	parent, _ := p.readFolder(dir) // one that cannot be read has none
	for _, name := range parent.children {
		f, _ := p.readFolder(filepath.Join(dir, name))
		folders = append(folders, f)
	}
	return folders
}

// traceOfRun names a file that shows that a unit or a stack has run in dir; "" if there is none.
func traceOfRun(dir string) string {
	for _, name := range []string{localStateFile, ".terragrunt-cache", lang.StackDir} {
		if exists(filepath.Join(dir, name)) {
			return name
		}
	}
	return ""
}

func (p *Project) isGenerated(dir string) bool {
	return strings.Contains(dir+"/", "/"+lang.StackDir+"/") || p.originOf(dir) != nil
}

// isStackTemplate is isTemplate for the stack file in dir. One that cannot be read is none.
func (p *Project) isStackTemplate(ctx context.Context, dir string) bool {
	file, err := p.loader.Open(filepath.Join(dir, lang.StackFile))
	return err == nil && p.isTemplate(ctx, dir, file)
}

// isCopied reports whether a stack file has path, or a folder above it, as a source.
// That is part of a catalog, of which only the copies run.
func (p *Project) isCopied(ctx context.Context, path string) bool {
	sources := p.stacks.sources.get(func() map[string]bool {
		s := search{project: p, tolerant: true}
		_ = s.run(ctx, p.area) // as in foldersBelow
		sources := map[string]bool{}
		for _, dir := range s.stackDirs {
			if file, err := p.loader.Open(filepath.Join(dir, lang.StackFile)); err == nil {
				for _, source := range file.SourceDirs(ctx) {
					if _, holdsStack := glob.Within(source, dir); !holdsStack {
						sources[source] = true
					}
				}
			}
		}
		return sources
	})
	for dir := range upward(path) {
		if sources[dir] {
			return !p.isGenerated(path) && !p.isDeclaredBetween(dir, path)
		}
	}
	return false
}

func (p *Project) isDeclaredBetween(top, path string) bool {
	for dir := range upward(path) {
		if declared := p.isDeclaredUnit(dir); declared || dir == top {
			return declared
		}
	}
	return false
}
