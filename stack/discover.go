package stack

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
)

// maxUnits is the most units that one search may find.
const maxUnits = 100_000

// A folder is what the names in a directory tell.
type folder struct {
	dir       string
	unitFile  string // absolute; "" if there is none
	hasModule bool
	hasStack  bool
	children  []string
	// named is set if a search starts here.
	named bool
	// scaffolding is set if a generator makes new units from this folder or from one above it.
	scaffolding bool
}

var (
	// Folders that hold copies of units, or none.
	skippedFolders = []string{".git", ".terraform", ".terragrunt-cache", ".stackrun"}
	// Files that give away a working directory under a download_dir of any name.
	workingDirMarks = []string{".terragrunt-source-version", ".terragrunt-module-manifest"}
)

func isModuleFile(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".")
}

// readFolder takes a folder that does not exist for an empty one. It lists no
// symbolic link as a child, so a search cannot loop.
func (p *Project) readFolder(dir string) (folder, error) {
	f := folder{dir: dir}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return f, nil
	}
	names := p.loader.UnitFiles()
	strongest := len(names)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir():
			if !slices.Contains(skippedFolders, name) {
				f.children = append(f.children, name)
			}
		case slices.Contains(workingDirMarks, name):
			return folder{dir: dir}, nil
		case name == scaffoldingFile:
			f.scaffolding = dir != p.Root
		case name == lang.StackFile:
			f.hasStack = true
		case isModuleFile(name):
			f.hasModule = true
		default:
			if rank := slices.Index(names[:strongest], name); rank >= 0 {
				strongest, f.unitFile = rank, filepath.Join(dir, name)
			}
		}
	}
	return f, err
}

// A search looks for folders that may be units.
type search struct {
	project *Project
	// generate writes out the stack files on the way.
	generate bool
	// tolerant goes on past folders and stacks that cannot be read.
	tolerant bool
	// forLayer leaves the stack files that other stacks copy as they are.
	forLayer bool
	exclude  []glob.Pattern
	// faults, if set, takes the faults of stack files, and the search goes on.
	faults *faultLog

	// passedOver holds the matching folders of .tf files that are no units.
	passedOver []string
	// parts holds the matching unit and stack files that only serve to make other units.
	parts     []part
	found     []folder
	stackDirs []string
	units     int
	// abandoned are generated folders that their stack file no longer names.
	abandoned []string
}

func (s *search) run(ctx context.Context, dir string) error {
	if s.generate {
		if err := s.project.generateAround(ctx, dir); err != nil && !s.tolerant {
			return err
		}
	}
	start := s.list(dir)
	start.named = true
	return s.visit(ctx, start)
}

type listing struct {
	folder
	err error
}

func (s *search) list(dir string) listing {
	if coveredBy(s.exclude, dir) {
		return listing{folder: folder{dir: dir}}
	}
	f, err := s.project.readFolder(dir)
	return listing{f, err}
}

func (s *search) visit(ctx context.Context, l listing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p, dir, f, err := s.project, l.dir, l.folder, l.err
	if err != nil {
		err = fmt.Errorf("%w. Make the folder readable, or leave it out with --exclude", err)
	} else if f.hasStack {
		s.stackDirs = append(s.stackDirs, dir)
	}
	if err == nil && f.hasStack && s.generate {
		if kind := p.stackPartKind(ctx, f); kind != "" && !l.named || s.forLayer && p.isCopied(ctx, dir) {
			s.parts = append(s.parts, part{dir, kind})
			return nil
		}
		if err = p.generate(ctx, dir).err; err == nil {
			f, err = p.readFolder(dir)
		}
	}
	switch {
	case err != nil && s.tolerant:
		return nil
	case err != nil:
		return s.faults.absorb(err)
	case f.unitFile != "" || f.hasModule:
		s.found = append(s.found, f)
	}
	if f.unitFile != "" {
		if s.units++; s.units > maxUnits {
			return fmt.Errorf("more than the limit of %d units lie here. Select a smaller folder", maxUnits)
		}
	}
	for _, child := range inParallel(f.children, func(name string) listing { return s.list(filepath.Join(dir, name)) }) {
		child.scaffolding = child.scaffolding || l.scaffolding
		if s.generate && p.isAbandoned(ctx, child.dir) {
			s.abandoned = append(s.abandoned, child.dir)
		} else if err := s.visit(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// foldersBelow lists, without writing or failing, the folders with a unit file or a module.
func (p *Project) foldersBelow(ctx context.Context, dir string) []folder {
	s := search{project: p, tolerant: true}
	_ = s.run(ctx, dir) // what was found before a limit or an interrupt is all there is
	return s.found
}

// unitsIn returns the units among the folders that it has found, with their files parsed and their edges found.
func (s *search) unitsIn(ctx context.Context, folders []folder) []*Unit {
	p := s.project
	p.plain.note(p, folders)
	type verdict struct {
		unit *Unit
		kind partKind
	}
	var units []*Unit
	for i, v := range inParallel(folders, func(f folder) verdict {
		u := p.candidate(ctx, f)
		if u == nil {
			return verdict{}
		}
		if u.isParent(ctx) {
			return verdict{kind: u.parentKind(ctx)}
		}
		if kind := s.partKind(ctx, u, f); kind != "" {
			return verdict{kind: kind}
		}
		u.declaredEdges(ctx)
		return verdict{unit: u}
	}) {
		if v.unit != nil {
			units = append(units, v.unit)
		} else if v.kind != "" {
			s.parts = append(s.parts, part{folders[i].dir, v.kind})
		}
	}
	return units
}

// unitsMatching returns the units at or below the folders that the patterns match.
func (s *search) unitsMatching(ctx context.Context, patterns ...glob.Pattern) ([]*Unit, error) {
	var folders []folder
	for _, pattern := range patterns {
		s.found, s.units = nil, 0
		if err := s.run(ctx, pattern.Base); err != nil {
			return nil, err
		}
		folders = append(folders, slices.DeleteFunc(s.found, func(f folder) bool { return !pattern.Covers(f.dir) })...)
	}
	units := sortUnits(s.unitsIn(ctx, folders))
	for _, f := range folders {
		if f.unitFile == "" && s.project.candidate(ctx, f) == nil {
			s.passedOver = append(s.passedOver, f.dir)
		}
	}
	return units, ctx.Err()
}

// allUnits returns the units of the whole area, broken ones included.
func (p *Project) allUnits(ctx context.Context) []*Unit {
	return p.everything.get(func() []*Unit {
		s := search{project: p, generate: true, tolerant: true}
		_ = s.run(ctx, p.Root) // as in foldersBelow
		if p.area != p.Root {
			s.generate, s.exclude = false, []glob.Pattern{{Base: p.Root}}
			_ = s.run(ctx, p.area)
		}
		return sortUnits(s.unitsIn(ctx, s.found))
	})
}

// UnitPaths lists the units below the working directory, for completion. It
// runs no program, and evaluates next to nothing.
func (p *Project) UnitPaths() ([]string, error) {
	if _, err := p.readFolder(p.Dir); err != nil {
		return nil, err
	}
	return p.unitPaths(context.Background(), p.Dir), nil
}

func (p *Project) unitPaths(ctx context.Context, dir string) []string {
	folders := p.foldersBelow(ctx, dir)
	p.plain.note(p, folders)
	var paths []string
	for i, f := range folders {
		mayBeParent := false
		if i+1 < len(folders) {
			_, mayBeParent = glob.Within(f.dir, folders[i+1].dir)
		}
		if u := p.candidate(ctx, f); u != nil && (!mayBeParent || !u.isParent(ctx)) {
			paths = append(paths, u.Path)
		}
	}
	slices.Sort(paths)
	return paths
}

// sortUnits sorts by path, and drops repeats.
func sortUnits(units []*Unit) []*Unit {
	slices.SortFunc(units, func(a, b *Unit) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(units)
}
