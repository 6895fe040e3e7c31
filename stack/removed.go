package stack

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/tfmod"
)

// removedUnits returns the absolute folders that were units at the merge base and have neither stayed nor moved.
func (p *Project) removedUnits(ctx context.Context, changes *git.Changes) []string {
	var removed, unitFiles []string
	modules := map[string][]string{} // the changed .tf files, by folder
	for _, path := range changes.Paths {
		switch name := filepath.Base(path); {
		case name == lang.StackFile:
			removed = append(removed, p.removedComponents(ctx, changes, path)...)
		case isModuleFile(name):
			modules[filepath.Dir(path)] = append(modules[filepath.Dir(path)], path)
		case slices.Contains(p.loader.UnitFiles(), name) && !exists(path):
			unitFiles = append(unitFiles, path)
		}
	}
	for _, path := range unitFiles {
		f, _ := p.readFolder(filepath.Dir(path)) // one that cannot be read holds no unit
		text, existed := changes.Before(ctx, path)
		old, err := p.loader.OpenSource(path, text)
		wasParent := err == nil && old.Includable() && !f.hasModule && modules[f.dir] == nil
		if existed && !wasParent && p.candidate(ctx, f) == nil {
			removed = append(removed, f.dir)
		}
	}
	removed = slices.Concat(removed, p.removedPlainUnits(ctx, changes, modules), p.droppedComponents(ctx, changes))
	return slices.DeleteFunc(removed, func(dir string) bool { return p.movedTo(ctx, dir) != nil })
}

func (p *Project) removedComponents(ctx context.Context, changes *git.Changes, path string) []string {
	text, _ := changes.Before(ctx, path) // a new file had no components
	old, err := p.loader.OpenSource(path, text)
	if err != nil {
		return nil
	}
	var staying []string
	if current, err := p.loader.Open(path); err == nil {
		staying = current.ComponentDirs(ctx)
	}
	return slices.DeleteFunc(old.ComponentDirs(ctx), func(dir string) bool { return slices.Contains(staying, dir) })
}

func (p *Project) removedPlainUnits(ctx context.Context, changes *git.Changes, modules map[string][]string) []string {
	var emptied []string
	for dir := range modules {
		if f, err := p.readFolder(dir); err == nil && !f.hasModule && f.unitFile == "" {
			emptied = append(emptied, dir)
		}
	}
	if len(emptied) == 0 {
		return nil
	}
	// Whoever called a module that is gone has changed too.
	called, hadBackend := map[string]bool{}, map[string]bool{}
	for dir, files := range modules {
		before := map[string][]byte{}
		for _, path := range files {
			if text, existed := changes.Before(ctx, path); existed {
				before[filepath.Base(path)] = text
			}
		}
		if module, err := parsedModuleFiles.Load(tfmod.Source{Dirs: []string{dir}, Generated: before, Tofu: true}); err == nil {
			hadBackend[dir] = module.Backend(nil) != nil
			for _, child := range module.LocalModuleDirs() {
				called[child] = true
			}
		}
	}
	return slices.DeleteFunc(emptied, func(dir string) bool {
		return !p.countsAsPlain(ctx, dir, func() bool { return hadBackend[dir] }, func() bool { return called[dir] })
	})
}
