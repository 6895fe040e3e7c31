package stack

// Units that have moved or gone are loaded from a past project: a temporary copy
// of the checkout as it was. The copy lies at a prefix plus the checkout's whole
// path, so relative paths and folder names come out as they did, and an absolute
// path is the real one once the prefix is dropped.
//
// Lock order: a past project's loading, then the present one's.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

// history is what a project knows of its earlier selves, or a past project of the present one.
type history struct {
	// present and prefix are set in a past project.
	present *Project
	prefix  string

	checkout lazy[outcome[git.Checkout]]
	pasts    memo[string, outcome[*Project]]        // by commit, or by the move that is undone
	renames  memo[[2]string, outcome[[]git.Rename]] // by the commits that are compared
	bases    memo[string, outcome[string]]          // by ref

	mu       sync.Mutex
	dirs     []string
	projects []*Project
}

type outcome[V any] struct {
	value V
	err   error
}

func outcomeOf[V any](value V, err error) outcome[V] { return outcome[V]{value, err} }

func (o outcome[V]) split() (V, error) { return o.value, o.err }

func (h *history) close() error {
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
		if err == nil && entry.Name() == "errored.tfstate" {
			file = path
		}
		return nil // what cannot be read cannot be removed either
	})
	return file
}

// real drops a past project's prefix from the paths in text.
func (h *history) real(text string) string {
	if h.prefix == "" {
		return text
	}
	return strings.ReplaceAll(text, h.prefix, "")
}

func (p *Project) checkout(ctx context.Context) (git.Checkout, error) {
	return p.history.checkout.get(func() outcome[git.Checkout] { return outcomeOf(git.Open(ctx, p.Dir)) }).split()
}

func (p *Project) baseOf(ctx context.Context, ref string) (string, error) {
	checkout, err := p.checkout(ctx)
	if err != nil {
		return "", fmt.Errorf("comparing with %s needs a git checkout: %w", ref, err)
	}
	return p.history.bases.get(ref, func() outcome[string] { return outcomeOf(checkout.Base(ctx, ref)) }).split()
}

// at returns the project as a commit had it.
func (p *Project) at(ctx context.Context, commit string) (*Project, error) {
	return p.past(commit, p.exporter(ctx, commit))
}

func (p *Project) exporter(ctx context.Context, commit string) func(prefix string) error {
	return func(prefix string) error {
		checkout, err := p.checkout(ctx)
		if err != nil {
			return err
		}
		if err := checkout.Export(ctx, commit, prefix+checkout.Top); err != nil {
			return err
		}
		unversioned, err := checkout.Unversioned(ctx)
		for _, path := range unversioned {
			err = errors.Join(err, p.lend(ctx, prefix, path))
		}
		return errors.Join(err, linkAround(prefix, checkout.Top))
	}
}

// past opens, once for each key, the project that write puts below a new prefix.
func (p *Project) past(key string, write func(prefix string) error) (*Project, error) {
	return p.history.pasts.get(key, func() outcome[*Project] { return outcomeOf(p.openPast(write)) }).split()
}

func (p *Project) openPast(write func(prefix string) error) (*Project, error) {
	h := &p.history
	prefix, err := os.MkdirTemp("", "stackrun-past-")
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dirs = append(h.dirs, prefix)
	if prefix, err = filepath.EvalSymlinks(prefix); err != nil {
		return nil, err
	}
	if err := errors.Join(write(prefix), os.MkdirAll(prefix+p.Dir, 0o755)); err != nil {
		return nil, err
	}
	past, err := Open(prefix+p.Dir, p.options)
	if err != nil {
		return nil, err
	}
	h.projects = append(h.projects, past)
	past.history.present, past.history.prefix = p, prefix
	past.Root, past.area = prefix+p.Root, prefix+p.area // the change may have brought the file that marks them
	past.fetching.Store(p.fetching.Load())
	past.Moves = nil
	return past, nil
}

// lend gives a past project a file or folder that git does not hold, unless runs make it.
// Files are copied, since a generate block may overwrite them.
func (p *Project) lend(ctx context.Context, prefix, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil // a submodule that is not checked out, or a dangling link
	}
	name, _ := glob.Within(p.loader.RepoRoot(p.Dir), path)
	switch dest := prefix + path; {
	case info.IsDir() && filepath.Base(path) == ".terraform":
		return p.lend(ctx, prefix, filepath.Join(path, "environment")) // what `workspace select` chose
	case filepath.Base(path) == ".git":
	case filepath.Base(path) != "environment" && (byproduct.MatchString(name) || byproduct.MatchString(name+"/")):
	case info.IsDir() && isDir(dest):
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			err = errors.Join(err, p.lend(ctx, prefix, filepath.Join(path, entry.Name())))
		}
		return err
	case exists(dest):
	case info.Mode().IsRegular() && info.Size() <= maxLentCopy:
		text, err := os.ReadFile(path)
		if err != nil {
			return nil // whoever needs it will say so
		}
		return writeNew(dest, text, info.Mode())
	case info.IsDir() && slices.ContainsFunc(p.foldersBelow(ctx, path), func(f folder) bool { return f.unitFile != "" }):
		// A stack file may have generated these units, and would write to them through the link.
	default:
		return errors.Join(os.MkdirAll(filepath.Dir(dest), 0o755), os.Symlink(path, dest))
	}
	return nil
}

const (
	maxLentCopy = 1 << 20
	// maxNeighbours keeps a crowded folder above the checkout, such as /tmp, from being linked.
	maxNeighbours = 2000
)

func writeNew(path string, text []byte, mode fs.FileMode) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, mode.Perm()))
}

// linkAround links all that lies beside dir and its parents, so that paths that leave dir lead where they did.
func linkAround(prefix, dir string) error {
	for above := range upward(filepath.Dir(dir)) {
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

// History knows where the project's units were before.
type History struct{}

// History returns the project's history.
func (p *Project) History() *History { return &History{} }

// Successor is [Unit.Successor].
func (*History) Successor(ctx context.Context, u *Unit) *Unit { return u.Successor(ctx) }

// Predates is [Unit.Predates].
func (*History) Predates(ctx context.Context, u *Unit, movedTo string) bool {
	return u.Predates(ctx, movedTo)
}

// Formers is [Unit.Formers].
func (*History) Formers(ctx context.Context, u *Unit, refs []string) iter.Seq2[Former, error] {
	return u.Formers(ctx, Query{RenamedSince: refs})
}

// Renames is [Unit.Renames].
func (*History) Renames(ctx context.Context, u *Unit, refs []string, whole bool) iter.Seq2[Rename, error] {
	return u.Renames(ctx, Query{RenamedSince: refs}, whole)
}
