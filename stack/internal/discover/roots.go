package discover

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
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
func (t *Tree) liesIn(dir string, kinds ...string) bool {
	path, _ := glob.Within(t.Root, dir)
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return isOneOf(name, kinds) })
}

// RootModulesAmong returns those folders of .tf files, none of them a unit, that look like root modules.
// nearby are units whose sources are likely to explain most of them.
func (t *Tree) RootModulesAmong(ctx context.Context, dirs []string, nearby []*Entry) []string {
	if len(dirs) == 0 {
		return nil
	}
	sources := localSources(ctx, nearby)
	dirs = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return sources[dir] || !t.looksLikeRoot(dir) })
	if len(dirs) == 0 {
		return nil
	}
	sources = localSources(ctx, t.AllEntries(ctx))
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return sources[dir] || t.calledModules(ctx)[dir] })
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func localSources(ctx context.Context, units []*Entry) map[string]bool {
	sources := map[string]bool{}
	for _, u := range units {
		if edges := u.Declared(ctx); edges.Err == nil && edges.Source != nil && edges.Source.Dir != "" {
			sources[filepath.Join(edges.Source.Dir, edges.Source.Subdir)] = true
		}
	}
	return sources
}

// looksLikeRoot is stricter than HasBackend, since a module for Terragrunt often has an empty backend block.
func (t *Tree) looksLikeRoot(dir string) bool {
	if t.OriginOf(dir) != nil {
		return false
	}
	if _, read := t.stateIsRead.Load(dir); read || disk.Exists(filepath.Join(dir, LocalStateFile)) {
		return true
	}
	module, err := t.ModuleIn(dir)
	if err != nil {
		return t.HasBackend(dir) && !t.liesIn(dir, sourceFolders...)
	}
	backend := module.Backend(nil)
	return backend != nil && (len(backend.Settings) > 0 || !t.liesIn(dir, sourceFolders...))
}

const LocalStateFile = "terraform.tfstate"

func (t *Tree) IsSample(dir string) bool { return t.liesIn(dir, sampleFolders...) }

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// Label returns the label of the unit block that matches an absolute folder alone.
func (t *Tree) Label(dir string) string {
	path, _ := filepath.Rel(t.Root, dir) // both are absolute
	return globEscaper.Replace(path)
}

// NoteStateIsRead records that a unit reads the local state in a folder that is no unit, a sign of a root module.
func (t *Tree) NoteStateIsRead(dir string) { t.stateIsRead.Store(dir, true) }
