package history

// An instance is declared by stackrun.hcl, so it can come and go while its folder stays.

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// mayDropInstances spares a copy of the commit before a change that cannot have taken any away.
func (h *History) mayDropInstances(ctx context.Context, diff *git.Changes) bool {
	file := filepath.Join(h.Root, settings.FileName)
	if !slices.ContainsFunc(diff.Paths, func(path string) bool { return path == file || !disk.Exists(path) }) {
		return false
	}
	text, _ := diff.Before(ctx, file)
	return bytes.Contains(text, []byte("instances"))
}

// withDroppedInstances adds to the removed folders the instances that have gone, and takes out the folders that they stand for.
func withDroppedInstances(ctx context.Context, past *unit.Project, removed []string) []string {
	for _, old := range past.AllUnits(ctx) {
		if old.Instance == "" {
			continue
		}
		removed = slices.DeleteFunc(removed, func(dir string) bool { return dir == past.RealPaths(old.Dir) })
		if PresentSelf(ctx, old) == nil {
			removed = append(removed, past.RealPaths(old.ID))
		}
	}
	return removed
}

// folderOf returns the folder of a unit that may have gone. An @ may also be part of a folder's name.
func (h *History) folderOf(ctx context.Context, id string) string {
	dir, instance := glob.SplitInstance(id)
	if instance == "" || disk.IsDir(id) {
		return id
	}
	if checkout, err := h.checkout(ctx); err == nil {
		if len(checkout.Entries(ctx, "HEAD", id))+len(checkout.Last(ctx, 1, git.Deleted, id, h.Declaring()...)) > 0 {
			return id
		}
	}
	return dir
}

// mostSettingsChanges is how far back a dropped instance is looked for, since each commit has to be copied.
const mostSettingsChanges = 5

// lastWithInstance returns the latest commit that had an instance, or a unit whose folder has instances now; or "".
func (h *History) lastWithInstance(ctx context.Context, checkout git.Checkout, id, dir string) string {
	changes := slices.Concat(checkout.Last(ctx, mostSettingsChanges, git.Changed, h.Root, settings.FileName), checkout.Last(ctx, 2, git.Deleted, dir, "**"))
	return h.firstWith(ctx, checkout, id, []string{checkout.Commit(ctx, "HEAD")}, changes)
}

// RootRemains reports whether the folder of a past instance still has any.
func (h *History) RootRemains(ctx context.Context, old *unit.Unit) bool {
	return len(h.InstancesIn(ctx, unit.ProjectOf(old).RealPaths(old.Dir))) > 0
}
