// Package history knows the units that have moved or gone, from moved blocks and from git.
//
// Such a unit is loaded from a past project: a temporary copy of the checkout as a commit had it,
// or of today's files with a move undone. The copy lies at a prefix plus the checkout's whole path,
// so relative paths and folder names come out as they did, and an absolute path is the real one once
// the prefix is dropped. A past unit is pointed at the local state that it really had, and reads
// the producers that remain where they are today.
//
// Lock order: a past project's Loading, then the present one's.
package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A History is what a project knows of its earlier selves. It is safe for concurrent use.
type History struct {
	// Project is the present one.
	*unit.Project

	repository      lazy.Fallible[git.Checkout]
	pasts           lazy.FallibleMap[string, *unit.Project]   // by commit, or by the move that is undone
	renames         lazy.FallibleMap[[2]string, []git.Rename] // by the commits that are compared
	bases           lazy.FallibleMap[string, string]          // by ref
	removed         lazy.Map[string, []string]                // by the commit since which
	deletingCommits lazy.Fallible[[]*git.Changes]
	ancestors       lazy.Value[[]string]
	edits           lazy.Map[string, *edits] // by the commit since which
	cameOrWent      lazy.Value[[]string]
	deletedLately   lazy.Value[[]*git.Changes]
	longGone        lazy.Fallible[[]*DeletedUnit]
	changes         lazy.Map[string, *git.Changes] // by the commit since which
	arrived         lazy.Value[map[string]bool]
	incomplete      lazy.Value[error]
	stalled         atomic.Bool            // a download for a glance has timed out
	reused          lazy.Map[string, bool] // by ID
	gains           lazy.Map[*unit.Project, []Gain]
	wordings        lazy.Map[*unit.Unit, wording]
	places          lazy.Map[*unit.Unit, place]
	filesOfBackends lazy.Map[*unit.Unit, *backendFiles]
	editsOfBackends lazy.FallibleMap[unitInFolder, backendEdits]

	mu       sync.Mutex
	dirs     []string
	projects []*unit.Project
}

// A Gap says why a unit may read a state to whose owner it has no edge.
type Gap = unit.Gap

// RemoveCopies deletes the past projects, but for one that holds a state which exists nowhere else.
func (h *History) RemoveCopies() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var errs []error
	for _, past := range h.projects {
		errs = append(errs, past.Close())
	}
	for _, dir := range h.dirs {
		if file := unsavedStateIn(dir); file != "" {
			errs = append(errs, fmt.Errorf("%s is a state that its backend refused: push it, and then delete %s", file, dir))
		} else {
			errs = append(errs, os.RemoveAll(dir))
		}
	}
	h.dirs, h.projects = nil, nil
	return errors.Join(errs...)
}

func unsavedStateIn(dir string) (file string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		ofInstance, _ := filepath.Match("errored@*.tfstate", filepath.Base(path)) // the pattern is valid
		if err == nil && entry.Type().IsRegular() && (ofInstance || entry.Name() == backend.ErroredFile) {
			file = path
		}
		return nil // what cannot be read cannot be removed either
	})
	return file
}

func (h *History) checkout(ctx context.Context) (git.Checkout, error) {
	return h.repository.Get(func() (git.Checkout, error) { return git.Open(context.WithoutCancel(ctx), h.Dir) })
}

// BaseOf returns the merge base of ref and HEAD.
func (h *History) BaseOf(ctx context.Context, ref string) (string, error) {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return "", fmt.Errorf("comparing with %s needs a git checkout: %w", ref, err)
	}
	return h.bases.Get(ref, func() (string, error) { return checkout.Base(ctx, ref) })
}

// atBase returns the project as the merge base with ref had it.
func (h *History) atBase(ctx context.Context, ref string) (*unit.Project, error) {
	base, err := h.BaseOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	return h.atCommit(ctx, base)
}

// atCommit returns the project as a commit had it.
func (h *History) atCommit(ctx context.Context, commit string) (*unit.Project, error) {
	return h.past(commit, h.exporter(ctx, commit))
}

// exporter writes a commit's files. With globs, it links to today's folders as [git.Checkout.Export] says.
func (h *History) exporter(ctx context.Context, commit string, globs ...string) func(prefix string) error {
	return func(prefix string) error {
		checkout, err := h.checkout(ctx)
		if err != nil {
			return err
		}
		if err := checkout.Export(ctx, commit, prefix+checkout.Top, globs...); err != nil {
			return err
		}
		unversioned, err := checkout.Unversioned(ctx)
		for _, path := range unversioned {
			err = errors.Join(err, h.addUnversioned(ctx, prefix, path))
		}
		return errors.Join(err, linkAround(prefix, checkout.Top))
	}
}

// past opens, once for each key, the project that write puts below a new prefix.
func (h *History) past(key string, write func(prefix string) error) (*unit.Project, error) {
	return h.pasts.Get(key, func() (*unit.Project, error) { return h.openPast(write) })
}

func (h *History) openPast(write func(prefix string) error) (*unit.Project, error) {
	prefix, err := os.MkdirTemp("", "stackrun-past-")
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	h.dirs = append(h.dirs, prefix)
	h.mu.Unlock()
	if prefix, err = filepath.EvalSymlinks(prefix); err != nil {
		return nil, err
	}
	if err := errors.Join(write(prefix), os.MkdirAll(prefix+h.Dir, 0o755)); err != nil {
		return nil, err
	}
	past, err := h.OpenCopy(prefix)
	if err != nil {
		return nil, err
	}
	past.Adjust = adjustPast
	h.mu.Lock()
	defer h.mu.Unlock()
	h.projects = append(h.projects, past)
	return past, nil
}

// closePast removes a past project in which nothing has been applied.
func (h *History) closePast(past *unit.Project) {
	if errors.Join(past.Close(), os.RemoveAll(past.Prefix)) == nil { // or else RemoveCopies reports it
		h.mu.Lock()
		defer h.mu.Unlock()
		h.projects = slices.DeleteFunc(h.projects, func(other *unit.Project) bool { return other == past })
	}
}

// addUnversioned gives a past project a file or folder that git does not hold, unless runs make it.
// Files are copied, since a generate block may overwrite them.
func (h *History) addUnversioned(ctx context.Context, prefix, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil // a submodule that is not checked out, or a dangling link
	}
	name, _ := glob.Within(h.Lang.RepoRoot(h.Dir), path)
	switch dest := prefix + path; {
	case info.IsDir() && filepath.Base(path) == ".terraform":
		return h.addUnversioned(ctx, prefix, filepath.Join(path, backend.WorkspaceFile)) // what `workspace select` chose
	case filepath.Base(path) == ".git":
	case filepath.Base(path) != backend.WorkspaceFile && (discover.ByproductPattern.MatchString(name) || discover.ByproductPattern.MatchString(name+"/")):
	case info.IsDir() && disk.IsDir(dest):
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			err = errors.Join(err, h.addUnversioned(ctx, prefix, filepath.Join(path, entry.Name())))
		}
		return err
	case disk.Exists(dest):
	case info.Mode().IsRegular() && info.Size() <= maxCopiedFile:
		text, err := os.ReadFile(path)
		if err != nil {
			return nil // whoever needs it will say so
		}
		return disk.WriteNew(dest, text, info.Mode())
	case info.IsDir() && slices.ContainsFunc(h.FoldersBelow(ctx, path), func(f discover.Folder) bool { return f.UnitFile != "" }):
		// A stack file may have generated these units, and would write to them through the link.
	default:
		return errors.Join(os.MkdirAll(filepath.Dir(dest), 0o755), os.Symlink(path, dest))
	}
	return nil
}

const (
	// maxCopiedFile is the size above which an unversioned file is linked.
	maxCopiedFile = 1 << 20
	// maxNeighbours keeps a crowded folder above the checkout, such as /tmp, from being linked.
	maxNeighbours = 2000
)

// linkAround links all that lies beside dir and its parents, so that paths that leave dir lead where they did.
func linkAround(prefix, dir string) error {
	for above := range disk.Upward(filepath.Dir(dir)) {
		entries, _ := os.ReadDir(above) // one that cannot be listed has nothing to offer
		if len(entries) > maxNeighbours {
			continue
		}
		for _, entry := range entries {
			path := filepath.Join(above, entry.Name())
			if err := os.Symlink(path, prefix+path); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}

// PrivateCopy returns the project as a commit had it, for a caller that runs its units and changes their edges.
// It keeps its moved blocks, since a unit may have been deleted before its state was carried.
func (h *History) PrivateCopy(ctx context.Context, commit string) (*unit.Project, error) {
	past, err := h.past("private "+commit, h.exporter(ctx, commit))
	if err == nil {
		past.KeepMoves()
	}
	return past, err
}
