package stack

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/module"
)

// plainModules holds what decides which folders of .tf files are units.
type plainModules struct {
	hasUnitFiles lazy[bool]            // anywhere in the project
	called       lazy[map[string]bool] // the folders that some module calls
}

// note spares a search of the whole project if a unit file has turned up anyway.
func (m *plainModules) note(p *Project, folders []folder) {
	if slices.ContainsFunc(folders, func(f folder) bool {
		_, inProject := glob.Within(p.Root, f.dir)
		return f.unitFile != "" && inProject
	}) {
		m.hasUnitFiles.get(func() bool { return true })
	}
}

// isPlainUnit decides for a folder that has a module and no unit file.
func (p *Project) isPlainUnit(ctx context.Context, dir string) bool {
	return p.countsAsPlain(ctx, dir, func() bool { return p.hasBackend(dir) }, func() bool { return p.calledModules(ctx)[dir] })
}

func (p *Project) countsAsPlain(ctx context.Context, dir string, hasBackend, isCalled func() bool) bool {
	// A glob such as "**" is there to give settings to units. It must not turn
	// every module of a tree into one, so it names a folder only in an empty block.
	// Where no module can be a unit's source, a narrower one also does if it passes what only a root takes.
	listed, mentioned := false, false
	for _, rule := range p.rules {
		if !rule.Pattern.Matches(dir) {
			continue
		}
		if rule.Pattern.IsLiteral() {
			return true
		}
		listed = listed || rule.IsEmpty() || rule.PassesArguments() && !rule.Pattern.IsRecursive() && !p.hasUnitFiles(ctx)
		mentioned = mentioned || !rule.Pattern.IsRecursive()
	}
	if !listed && p.hasUnitFiles(ctx) {
		return mentioned && hasBackend()
	}
	if hasBackend() {
		return true
	}
	layer, _ := p.layers.of(dir) // a unit in two layers is refused when it is loaded
	return (listed || layer != "") && !isCalled()
}

func (p *Project) hasUnitFiles(ctx context.Context) bool {
	return p.plain.hasUnitFiles.get(func() bool {
		return slices.ContainsFunc(p.foldersBelow(ctx, p.Root), func(f folder) bool { return f.unitFile != "" })
	})
}

func (p *Project) calledModules(ctx context.Context) map[string]bool {
	return p.plain.called.get(func() map[string]bool {
		called := map[string]bool{}
		for _, dirs := range inParallel(p.foldersBelow(ctx, p.Root), func(f folder) []string { return p.calledFrom(f.dir) }) {
			for _, dir := range dirs {
				called[dir] = true
			}
		}
		return called
	})
}

// calledFrom lists the local modules that the module in dir calls, at any depth.
func (p *Project) calledFrom(dir string) []string {
	mod, err := p.moduleIn(dir)
	if err != nil {
		return nil
	}
	return mod.LocalModuleDirs()
}

func (p *Project) moduleIn(dirs ...string) (*module.Module, error) {
	return module.Load(module.Source{Dirs: dirs, Tofu: p.mayBeTofu("")})
}

// mayBeTofu reports whether .tofu files count for a unit that asks for an engine, or for "".
func (p *Project) mayBeTofu(asked string) bool {
	engine := cmp.Or(p.options.Engine, asked, p.Engine)
	if engine == "" {
		return !p.onlyTerraform.get(func() bool { return !isOnPath("tofu") && isOnPath("terraform") })
	}
	return !strings.HasPrefix(filepath.Base(engine), "terraform")
}

func isOnPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

var backendText = regexp.MustCompile(`(?m)^[^#/\n]*(\bbackend\s+"|\bcloud\s*\{|"(backend|cloud)"\s*:\s*[{\[])`)

// hasBackend falls back on the text, so that a typo makes a broken unit and not a missing one.
func (p *Project) hasBackend(dir string) bool {
	if mod, err := p.moduleIn(dir); err == nil {
		return mod.Backend(nil) != nil
	}
	entries, _ := os.ReadDir(dir) // the search has just read it
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !isModuleFile(entry.Name()) {
			return false
		}
		text, err := syntax.ReadFile(filepath.Join(dir, entry.Name()))
		return err == nil && backendText.Match(text)
	})
}
