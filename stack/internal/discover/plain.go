package discover

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/module"
)

// plainModules holds what decides which folders of .tf files are units.
type plainModules struct {
	hasUnitFiles lazy.Value[bool]            // anywhere in the project
	called       lazy.Value[map[string]bool] // the folders that some module calls
}

// note spares a search of the whole project if a unit file has turned up anyway.
func (m *plainModules) note(t *Tree, folders []Folder) {
	if slices.ContainsFunc(folders, func(f Folder) bool {
		_, inProject := glob.Within(t.Root, f.Dir)
		return f.UnitFile != "" && inProject
	}) {
		m.hasUnitFiles.Get(func() bool { return true })
	}
}

// isPlainUnit decides for a folder that has a module and no unit file.
func (t *Tree) isPlainUnit(ctx context.Context, dir string) bool {
	return t.CountsAsPlain(ctx, dir, func() bool { return t.HasBackend(dir) }, func() bool { return t.calledModules(ctx)[dir] })
}

// CountsAsPlain is that decision for a module of today or of an earlier commit.
func (t *Tree) CountsAsPlain(ctx context.Context, dir string, hasBackend, isCalled func() bool) bool {
	// A glob such as "**" is there to give settings to units. It must not turn
	// every module of a tree into one, so it names a folder only in an empty block.
	// Where no module can be a unit's source, a narrower one also does if it passes what only a root takes.
	listed, mentioned := false, false
	for _, rule := range t.Settings.Rules {
		if !rule.Pattern.Matches(dir) {
			continue
		}
		if rule.Pattern.IsLiteral() {
			return true
		}
		if rule.New && rule.IsEmpty() { // which speaks of the units that there are
			continue
		}
		listed = listed || rule.IsEmpty() || isForRoots(rule, dir) && !rule.Pattern.IsRecursive() && !t.hasUnitFiles(ctx)
		mentioned = mentioned || !rule.Pattern.IsRecursive()
	}
	if !listed && t.hasUnitFiles(ctx) {
		return mentioned && hasBackend()
	}
	if hasBackend() {
		return true
	}
	layer, _ := t.Layers.Of(dir, "") // a unit in two layers is refused when it is loaded
	return (listed || layer != "") && !isCalled()
}

// isForRoots reports whether a block gives the folder what only a root module takes.
func isForRoots(rule settings.Rule, dir string) bool {
	if rule.Instances == nil {
		return rule.PassesArguments()
	}
	names, err := rule.Instances.Of(dir)
	return len(names) > 0 || err != nil
}

func (t *Tree) hasUnitFiles(ctx context.Context) bool {
	return t.plain.hasUnitFiles.Get(func() bool {
		return slices.ContainsFunc(t.FoldersBelow(ctx, t.Root), func(f Folder) bool { return f.UnitFile != "" })
	})
}

// HasTerragruntFiles reports whether a unit file or a stack file lies anywhere in the area.
func (t *Tree) HasTerragruntFiles(ctx context.Context) bool {
	s := Search{Tree: t, Tolerant: true}
	_ = s.Run(ctx, t.Area) // as in FoldersBelow
	return s.units > 0 || len(s.StackDirs) > 0
}

func (t *Tree) calledModules(ctx context.Context) map[string]bool {
	return t.plain.called.Get(func() map[string]bool {
		called := map[string]bool{}
		for _, dirs := range parallel.Map(t.FoldersBelow(ctx, t.Root), func(f Folder) []string { return t.calledFrom(f.Dir) }) {
			for _, dir := range dirs {
				called[dir] = true
			}
		}
		return called
	})
}

// calledFrom lists the local modules that the module in dir calls, at any depth.
func (t *Tree) calledFrom(dir string) []string {
	mod, err := t.ModuleIn(dir)
	if err != nil {
		return nil
	}
	return mod.LocalModuleDirs()
}

func (t *Tree) ModuleIn(dirs ...string) (*module.Module, error) {
	return module.Load(module.Source{Dirs: dirs, Tofu: t.MayBeTofu("")})
}

// MayBeTofu reports whether .tofu files count for a unit that asks for an engine, or for "".
func (t *Tree) MayBeTofu(asked string) bool {
	engine := cmp.Or(t.askedEngine, asked, t.Settings.Engine)
	if engine == "" {
		return !t.onlyTerraform.Get(func() bool { return !isOnPath("tofu") && isOnPath("terraform") })
	}
	return !strings.HasPrefix(filepath.Base(engine), "terraform")
}

func isOnPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// HasBackend falls back on the text, so that a typo makes a broken unit and not a missing one.
func (t *Tree) HasBackend(dir string) bool {
	if mod, err := t.ModuleIn(dir); err == nil {
		return mod.Backend(nil) != nil
	}
	return InModuleText(dir, func(text []byte) bool { return backend.HasBlock(string(text)) })
}

// InModuleText reports whether the text of a module file in dir matches. What cannot be read is empty.
func InModuleText(dir string, match func([]byte) bool) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !IsModuleFile(entry.Name()) {
			return false
		}
		text, _ := syntax.ReadFile(filepath.Join(dir, entry.Name()))
		return match(text)
	})
}
