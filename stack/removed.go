package stack

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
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

// keepsItsFiles reports whether what made a past unit one is still there. Then nobody has deleted
// it, though it may not count as a unit any more: a root module ceases to when the project gets a unit file.
func (u *Unit) keepsItsFiles() bool {
	h := &u.project.history
	if u.project.originOf(u.Dir) != nil {
		return false // a stack file leaves its folders behind
	}
	if !u.Plain {
		return exists(h.real(u.File))
	}
	f, _ := h.present.readFolder(h.real(u.Dir)) // checkWhole reports one that cannot be read
	return f.hasModule
}

// checkWhole refuses a project of which a part cannot be seen. Its units would be taken
// for removed ones, and nobody could tell what they read.
func (p *Project) checkWhole(ctx context.Context, gone []*Unit) error {
	checkout, err := p.checkout(ctx)
	if err != nil {
		return err
	}
	skipped, err := checkout.Skipped(ctx)
	if err != nil {
		return err
	}
	for _, path := range skipped {
		if _, inside := glob.Within(p.area, path); inside && p.declares(path) && !exists(path) {
			return &Problem{Summary: "It cannot be told which units were removed: the checkout is sparse, and lacks " + p.show(path),
				Detail: "Use a whole checkout, or run: git sparse-checkout disable"}
		}
	}
	p.loading.Lock()
	defer p.loading.Unlock()
	var problems Problems
	s := search{project: p, generate: true, tolerant: true}
	if err := s.run(ctx, p.Root); err != nil {
		return err
	}
	for _, dir := range s.stackDirs {
		generation, _ := p.stacks.generated.peek(dir) // one that is only copied has none
		problems = append(problems, p.problems("", generation.err)...)
	}
	for _, u := range gone {
		if len(problems) == 0 {
			_, err := p.unitAt(ctx, u.project.history.real(u.Dir))
			problems = p.problems("", err)
		}
	}
	return problems.tidy().Err()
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
		if mod, err := module.Load(module.Source{Dirs: []string{dir}, Generated: before, Tofu: true}); err == nil {
			hadBackend[dir] = mod.Backend(nil) != nil
			for _, child := range mod.LocalModuleDirs() {
				called[child] = true
			}
		}
	}
	return slices.DeleteFunc(emptied, func(dir string) bool {
		return !p.countsAsPlain(ctx, dir, func() bool { return hadBackend[dir] }, func() bool { return called[dir] })
	})
}
