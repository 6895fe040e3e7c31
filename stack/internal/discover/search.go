package discover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/terramate"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// maxUnits is the most units that one search may find.
const maxUnits = 100_000

// A Folder is what the names in a directory tell.
type Folder struct {
	Dir                    string
	UnitFile               string // absolute; "" if there is none
	HasModule              bool
	hasStack, hasTerramate bool
	children               []string
	// named is set if a search starts here.
	named bool
	// scaffolding is set if a generator makes new units from this folder or from one above it.
	scaffolding bool
}

var (
	// Folders that hold copies of units, or none.
	SkippedFolders = []string{".git", ".terraform", ".terragrunt-cache", ".stackrun"}
	// Files that give away a working directory under a download_dir of any name.
	WorkingDirMarks = []string{terragrunt.SourceRevisionFile, ".terragrunt-module-manifest"}
)

func IsModuleFile(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".")
}

// ReadFolder takes a folder that does not exist for an empty one. It lists no
// symbolic link as a child, so a search cannot loop.
func (t *Tree) ReadFolder(dir string) (Folder, error) {
	f := Folder{Dir: dir}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return f, nil
	}
	names := t.Lang.UnitFiles()
	strongest := len(names)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir():
			if !slices.Contains(SkippedFolders, name) {
				f.children = append(f.children, name)
			}
		case slices.Contains(WorkingDirMarks, name):
			return Folder{Dir: dir}, nil
		case name == scaffoldingFile:
			f.scaffolding = dir != t.Root
		case name == lang.StackFile:
			f.hasStack = true
		case terramate.IsFile(name):
			f.hasTerramate = true
		case IsModuleFile(name):
			f.HasModule = true
		default:
			if rank := slices.Index(names[:strongest], name); rank >= 0 {
				strongest, f.UnitFile = rank, filepath.Join(dir, name)
			}
		}
	}
	return f, err
}

// A Search looks for folders that may be units.
type Search struct {
	Tree *Tree
	// Generate writes out the stack files on the way.
	Generate bool
	// Tolerant goes on past folders and stacks that cannot be read.
	Tolerant bool
	// ForLayer leaves the stack files that other stacks copy as they are.
	ForLayer bool
	Exclude  []glob.Pattern
	// Absorb, if set, is given each fault of a stack file. The search goes on if it returns nil.
	Absorb func(error) error

	// PassedOver holds the matching folders of .tf files that are no units.
	PassedOver []string
	// Parts holds the matching unit and stack files that only serve to make other units.
	Parts     []Part
	found     []Folder
	StackDirs []string
	units     int
	// Abandoned are generated folders that their stack file no longer names.
	Abandoned []string
}

func (s *Search) Run(ctx context.Context, dir string) error {
	if s.Generate {
		if err := s.Tree.GenerateAround(ctx, dir); err != nil && !s.Tolerant {
			return err
		}
	}
	start := s.list(dir)
	start.named = true
	return s.visit(ctx, start)
}

type listing struct {
	Folder
	err error
}

func (s *Search) list(dir string) listing {
	if glob.CoveredBy(s.Exclude, dir) {
		return listing{Folder: Folder{Dir: dir}}
	}
	f, err := s.Tree.ReadFolder(dir)
	return listing{f, err}
}

func (s *Search) visit(ctx context.Context, l listing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, dir, f, err := s.Tree, l.Dir, l.Folder, l.err
	if err != nil {
		err = fmt.Errorf("%w. Make the folder readable, or leave it out with --exclude", err)
	} else if f.hasStack {
		s.StackDirs = append(s.StackDirs, dir)
	}
	if err == nil && f.hasStack && s.Generate {
		if kind := t.StackPartKind(ctx, f); kind != "" && !l.named || s.ForLayer && t.IsCopied(ctx, dir) {
			s.Parts = append(s.Parts, Part{dir, kind})
			return nil
		}
		if err = t.Generate(ctx, dir).Err; err == nil {
			f, err = t.ReadFolder(dir)
		}
	}
	switch {
	case err != nil && s.Tolerant:
		return nil
	case err != nil && s.Absorb != nil:
		return s.Absorb(err)
	case err != nil:
		return err
	case f.UnitFile != "" || f.HasModule:
		s.found = append(s.found, f)
	}
	if f.UnitFile != "" {
		if s.units++; s.units > maxUnits {
			return fmt.Errorf("more than the limit of %d units lie here. Select a smaller folder", maxUnits)
		}
	}
	for _, child := range parallel.Map(f.children, func(name string) listing { return s.list(filepath.Join(dir, name)) }) {
		child.scaffolding = child.scaffolding || l.scaffolding
		if s.Generate && t.isAbandoned(ctx, child.Dir) {
			s.Abandoned = append(s.Abandoned, child.Dir)
		} else if err := s.visit(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// FoldersBelow lists, without writing or failing, the folders with a unit file or a module.
func (t *Tree) FoldersBelow(ctx context.Context, dir string) []Folder {
	s := Search{Tree: t, Tolerant: true}
	_ = s.Run(ctx, dir) // what was found before a limit or an interrupt is all there is
	return s.found
}

// entriesIn returns the units among the folders that it has found, with their files parsed and their edges found.
func (s *Search) entriesIn(ctx context.Context, folders []Folder) []*Entry {
	t := s.Tree
	t.plain.note(t, folders)
	type verdict struct {
		unit *Entry
		kind partKind
	}
	var units []*Entry
	for i, v := range parallel.Map(folders, func(f Folder) verdict {
		u := t.EntryIn(ctx, f)
		if u == nil {
			return verdict{}
		}
		if u.IsParent(ctx) {
			return verdict{kind: u.parentKind(ctx)}
		}
		if kind := s.partKind(ctx, u, f); kind != "" {
			return verdict{kind: kind}
		}
		u.Declared(ctx)
		return verdict{unit: u}
	}) {
		if v.unit != nil {
			units = append(units, v.unit.units()...)
		} else if v.kind != "" {
			s.Parts = append(s.Parts, Part{folders[i].Dir, v.kind})
		}
	}
	return units
}

// EntriesMatching returns the units at or below the folders that the patterns match.
func (s *Search) EntriesMatching(ctx context.Context, patterns ...glob.Pattern) ([]*Entry, error) {
	var folders []Folder
	searched := slices.Clone(patterns)
	for _, pattern := range patterns {
		if ofInstances, ok := pattern.Instances(); ok && s.Tree.hasInstances() {
			searched = append(searched, ofInstances)
		}
	}
	for i, pattern := range searched {
		s.found, s.units = nil, 0
		if err := s.Run(ctx, pattern.Base); err != nil {
			return nil, err
		}
		folders = append(folders, slices.DeleteFunc(s.found, func(f Folder) bool {
			return !pattern.Covers(f.Dir) || i >= len(patterns) && s.Tree.instancesFor(f.Dir) == nil
		})...)
	}
	units := slices.DeleteFunc(sortEntries(s.entriesIn(ctx, folders)), func(u *Entry) bool {
		_, hidden := u.instances() // any of them may be meant
		return hidden == nil && (!glob.UnitCoveredBy(patterns, u.Dir, u.Instance) || glob.UnitCoveredBy(s.Exclude, u.Dir, u.Instance))
	})
	for _, f := range folders {
		if f.UnitFile == "" && s.Tree.EntryIn(ctx, f) == nil {
			s.PassedOver = append(s.PassedOver, f.Dir)
		}
	}
	return units, ctx.Err()
}

// AllEntries returns the units of the whole area, broken ones included.
func (t *Tree) AllEntries(ctx context.Context) []*Entry {
	return t.everything.Get(func() []*Entry {
		s := Search{Tree: t, Generate: true, Tolerant: true}
		_ = s.Run(ctx, t.Root) // as in FoldersBelow
		if t.Area != t.Root {
			s.Generate, s.Exclude = false, []glob.Pattern{{Base: t.Root}}
			_ = s.Run(ctx, t.Area)
		}
		return sortEntries(s.entriesIn(ctx, s.found))
	})
}

// UnitPaths lists the units below the working directory, for completion. It
// runs no program, and evaluates next to nothing.
func (t *Tree) UnitPaths() ([]string, error) {
	if _, err := t.ReadFolder(t.Dir); err != nil {
		return nil, err
	}
	return t.unitPaths(context.Background(), t.Dir), nil
}

func (t *Tree) unitPaths(ctx context.Context, dir string) []string {
	folders := t.FoldersBelow(ctx, dir)
	t.plain.note(t, folders)
	var paths []string
	for i, f := range folders {
		mayBeParent := false
		if i+1 < len(folders) {
			_, mayBeParent = glob.Within(f.Dir, folders[i+1].Dir)
		}
		if u := t.EntryIn(ctx, f); u != nil && (!mayBeParent || !u.IsParent(ctx)) {
			for _, each := range u.units() {
				paths = append(paths, each.Path)
			}
		}
	}
	slices.Sort(paths)
	return paths
}

// sortEntries sorts by path, and drops repeats.
func sortEntries(units []*Entry) []*Entry {
	slices.SortFunc(units, func(a, b *Entry) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(units)
}
