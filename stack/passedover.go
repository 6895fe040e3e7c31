package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/glob"
)

// Folders of these names hold what is copied or tried out, not what is applied where it lies.
var (
	sampleFolders = []string{"examples", "example", "test", "tests", "testdata", "fixtures", "templates", ".boilerplate"}
	// sourceFolders, unlike "test", are no environment's name.
	sourceFolders = []string{"modules", "module", "catalog", "units", "templates", "template", "skeleton", "scaffold", "envcommon"}
	// Nothing is applied in templateFolders. componentFolders hold a catalog in some trees, and live units in others.
	templateFolders  = []string{"catalog", "templates", "template", "skeleton", "scaffold", "examples", "example", "testdata", "fixtures"}
	componentFolders = []string{"units", "stacks", "modules"}
)

func isOneOf(name string, kinds []string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool {
		return name == kind || strings.HasSuffix(name, "-"+kind) || strings.HasSuffix(name, "_"+kind)
	})
}

// liesIn reports whether dir, or a folder between it and the root, has such a name.
func (p *Project) liesIn(dir string, kinds ...string) bool {
	path, _ := glob.Within(p.Root, dir)
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return isOneOf(name, kinds) })
}

// roots is rootsAmong for the folders that the query covers.
func (s *Selection) roots(ctx context.Context) []string {
	return s.idleRoots.get(func() []string { return s.Project.rootsAmong(ctx, s.passedOver, s.loaded) })
}

// rootsAmong returns those folders of .tf files, none of them a unit, that look like root modules.
// nearby are units whose sources are likely to explain most of them.
func (p *Project) rootsAmong(ctx context.Context, dirs []string, nearby []*Unit) []string {
	if len(dirs) == 0 {
		return nil
	}
	sources := localSources(ctx, nearby)
	dirs = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return sources[dir] || !p.looksLikeRoot(dir) })
	if len(dirs) == 0 {
		return nil
	}
	sources = localSources(ctx, p.allUnits(ctx))
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return sources[dir] || p.calledModules(ctx)[dir] })
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func localSources(ctx context.Context, units []*Unit) map[string]bool {
	sources := map[string]bool{}
	for _, u := range units {
		if edges := u.declaredEdges(ctx); edges.err == nil && edges.Source != nil && edges.Source.Dir != "" {
			sources[filepath.Join(edges.Source.Dir, edges.Source.Subdir)] = true
		}
	}
	return sources
}

// looksLikeRoot is stricter than hasBackend, since a module for Terragrunt often has an empty backend block.
func (p *Project) looksLikeRoot(dir string) bool {
	if p.originOf(dir) != nil {
		return false
	}
	if _, read := p.stateIsRead.Load(dir); read || exists(filepath.Join(dir, localStateFile)) {
		return true
	}
	module, err := p.moduleIn(dir)
	if err != nil {
		return p.hasBackend(dir) && !p.liesIn(dir, sourceFolders...)
	}
	backend := module.Backend(nil)
	return backend != nil && (len(backend.Settings) > 0 || !p.liesIn(dir, sourceFolders...))
}

const localStateFile = "terraform.tfstate"

func (p *Project) isSample(dir string) bool { return p.liesIn(dir, sampleFolders...) }

// passedOverRoots warns, once, of the root modules that the query covers but that do not run.
func (s *Selection) passedOverRoots(ctx context.Context) Problems {
	p := s.Project
	roots := slices.DeleteFunc(slices.Clone(s.roots(ctx)), p.isSample)
	if len(roots) == 0 {
		return nil
	}
	names := make([]string, len(roots))
	for i, dir := range roots {
		names[i] = p.show(dir)
	}
	summary := fmt.Sprintf("The root module %s is passed over", names[0])
	if len(names) > 1 {
		summary = fmt.Sprintf("The root modules %s are passed over", listSome(names))
	}
	cause := "Beside unit files, a backend block alone makes no unit."
	if !p.hasBackend(roots[0]) {
		cause = "A local state alone makes no unit."
	}
	return Problems{{Summary: summary, Warning: true, Detail: cause + " " + p.howToRun(roots[0])}}
}

func (p *Project) howToRun(dir string) string {
	return fmt.Sprintf("To run such a folder, name it in stackrun.hcl: unit %q {}\nTo leave it out without this warning, pass --exclude.", p.label(dir))
}

// listSome joins the first few names, and counts the rest.
func listSome(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// label returns the label of the unit block that matches an absolute folder alone.
func (p *Project) label(dir string) string {
	path, _ := filepath.Rel(p.Root, dir) // both are absolute
	return globEscaper.Replace(path)
}
