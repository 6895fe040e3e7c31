package history

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// RemovedUnits returns the IDs of those that were units at the merge base and have neither stayed nor moved.
func (h *History) RemovedUnits(ctx context.Context, diff *git.Changes) []string {
	removed := h.removedFolders(ctx, diff)
	if h.mayDropInstances(ctx, diff) {
		past, err := h.atCommit(ctx, diff.Base())
		if err != nil {
			past, err = h.inertAt(ctx, diff.Base())
		}
		if err == nil { // a run of removed units reports a failure
			removed = withDroppedInstances(ctx, past, removed)
		}
	}
	return slices.DeleteFunc(removed, func(id string) bool { return h.MovedTo(ctx, id) != nil && !h.IsReuser(ctx, diff.Base(), id) })
}

// removedFolders returns those that held a unit at the merge base, and hold none now.
func (h *History) removedFolders(ctx context.Context, diff *git.Changes) []string {
	var removed, unitFiles []string
	modules := map[string][]string{} // the changed .tf files, by folder
	for _, path := range diff.Paths {
		switch name := filepath.Base(path); {
		case name == lang.StackFile:
			removed = append(removed, h.removedComponents(ctx, diff, path)...)
		case discover.IsModuleFile(name):
			modules[filepath.Dir(path)] = append(modules[filepath.Dir(path)], path)
		case slices.Contains(h.Lang.UnitFiles(), name) && !disk.Exists(path):
			unitFiles = append(unitFiles, path)
		}
	}
	for _, path := range unitFiles {
		f, _ := h.ReadFolder(filepath.Dir(path)) // one that cannot be read holds no unit
		text, existed := diff.Before(ctx, path)
		old, err := h.Lang.OpenSource(path, text)
		wasParent := err == nil && old.Includable() && !f.HasModule && modules[f.Dir] == nil
		if existed && !wasParent && h.EntryIn(ctx, f) == nil {
			removed = append(removed, f.Dir)
		}
	}
	return slices.Concat(removed, h.removedPlainUnits(ctx, diff, modules), h.droppedComponents(ctx, diff))
}

// KeepsItsFiles reports whether what made a past unit one is still there. Then nobody has deleted
// it, though it may not count as a unit any more: a root module ceases to when the project gets a unit file.
func KeepsItsFiles(u *unit.Unit) bool {
	past := unit.ProjectOf(u)
	if unit.ProjectOf(u).OriginOf(u.Dir) != nil || u.Instance != "" {
		return false // a stack file leaves its folders behind, and an instance has none of its own
	}
	if !u.Plain {
		return disk.Exists(past.RealPaths(u.File))
	}
	f, _ := past.Present.ReadFolder(past.RealPaths(u.Dir)) // RefusePartialCheckout reports one that cannot be read
	return f.HasModule
}

// RefusePartialCheckout refuses a project of which a part cannot be seen. Its units would be taken
// for removed ones, and nobody could tell what they read.
func (h *History) RefusePartialCheckout(ctx context.Context, gone []*unit.Unit) error {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return err
	}
	skipped, err := checkout.Skipped(ctx)
	if err != nil {
		return err
	}
	for _, path := range skipped {
		if _, inside := glob.Within(h.Area, path); inside && h.Declares(path) && !disk.Exists(path) {
			return &diag.Problem{Summary: "It cannot be told which units were removed: the checkout is sparse, and lacks " + h.Show(path),
				Detail: "Use a whole checkout, or run: git sparse-checkout disable"}
		}
	}
	h.Loading.Lock()
	defer h.Loading.Unlock()
	var problems diag.Problems
	s := discover.Search{Tree: h.Tree, Generate: true, Tolerant: true}
	if err := s.Run(ctx, h.Root); err != nil {
		return err
	}
	for _, dir := range s.StackDirs {
		if h.WasGenerated(dir) { // one that is only copied is not
			problems = append(problems, h.Problems("", h.Generate(ctx, dir).Err)...)
		}
	}
	for _, u := range gone {
		if len(problems) == 0 {
			_, err := h.UnitAt(ctx, unit.ProjectOf(u).RealPaths(u.Dir))
			problems = h.Problems("", err)
		}
	}
	return problems.Tidy().Err()
}

func (h *History) removedComponents(ctx context.Context, diff *git.Changes, path string) []string {
	text, _ := diff.Before(ctx, path) // a new file had no components
	old, err := h.Lang.OpenSource(path, text)
	if err != nil {
		return nil
	}
	var staying []string
	if current, err := h.Lang.Open(path); err == nil {
		staying = current.ComponentDirs(ctx)
	}
	return slices.DeleteFunc(old.ComponentDirs(ctx), func(dir string) bool { return slices.Contains(staying, dir) })
}

func (h *History) removedPlainUnits(ctx context.Context, diff *git.Changes, modules map[string][]string) []string {
	var emptied []string
	for dir := range modules {
		if f, err := h.ReadFolder(dir); err == nil && !f.HasModule && f.UnitFile == "" {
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
			if text, existed := diff.Before(ctx, path); existed {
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
		return !h.CountsAsPlain(ctx, dir, func() bool { return hadBackend[dir] }, func() bool { return called[dir] })
	})
}

// ExplainGone explains a selector that names a removed or moved unit, and is nil for any other.
func (h *History) ExplainGone(ctx context.Context, selector string) *diag.Problem {
	dir := disk.Abs(h.Dir, selector)
	if u := h.MovedTo(ctx, dir); u != nil {
		return &diag.Problem{Summary: fmt.Sprintf("The unit %.200q has moved to %s", selector, u.Path), Detail: "Name it by that path."}
	}
	checkout, err := h.checkout(ctx)
	if err != nil || h.LiveAt(ctx, dir) != nil {
		return nil
	}
	var had string
	if slices.ContainsFunc(checkout.Entries(ctx, "HEAD", dir), h.Declares) && !disk.Exists(dir) {
		had = "HEAD"
	}
	for _, name := range []string{"", "**/"} { // the unit, or else a folder of units
		var patterns []string
		for _, pattern := range h.Declaring() {
			patterns = append(patterns, name+pattern)
		}
		if commits := checkout.Last(ctx, 1, git.Deleted, dir, patterns...); had == "" && len(commits) > 0 && dir != h.Dir {
			had = fmt.Sprintf("%.10s", checkout.Commit(ctx, commits[0]+"^"))
		}
	}
	if had == "" {
		return nil
	}
	return &diag.Problem{Summary: fmt.Sprintf("%.200q was removed", selector),
		Detail: fmt.Sprintf("Its resources may still exist. To destroy them, run: stackrun destroy --removed --changed-since %s %s", had, h.Show(dir))}
}
