package history

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/layering"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Rename is what may be a unit's earlier self, of which no moved block tells.
type Rename struct {
	// Gone has no Unit if that cannot be loaded.
	Gone
	// ID is the one that it had, and Advice gives the block to add.
	ID, Advice string
}

// Renames yields what git takes for the unit's earlier selves: in the changes that are
// not committed, in those since the query's refs, and with wholeHistory in the commit that
// added the unit, which takes a search.
func (h *History) Renames(ctx context.Context, u *unit.Unit, refs []string, wholeHistory bool) iter.Seq2[Rename, error] {
	return func(yield func(Rename, error) bool) {
		for rename, err := range h.likelyRenames(ctx, u, refs, wholeHistory) {
			if err == nil {
				rename.Unit, err = h.unitIn(ctx, rename.Commit, rename.ID)
			}
			if (err != nil || rename.Unit != nil) && !yield(rename, err) {
				return
			}
		}
	}
}

// LikelyIDs adds to [History.EarlierIDs] those of such selves, and loads none.
func (h *History) LikelyIDs(ctx context.Context, u *unit.Unit, search bool) []string {
	ids := h.EarlierIDs(unit.ProjectOf(u).RealPaths(u.ID))
	for rename, err := range h.likelyRenames(ctx, u, nil, search) {
		if err == nil {
			ids = append(ids, h.EarlierIDs(rename.ID)...)
		}
	}
	return ids
}

// likelyRenames is [History.Renames] without the units.
func (h *History) likelyRenames(ctx context.Context, u *unit.Unit, refs []string, wholeHistory bool) iter.Seq2[Rename, error] {
	return func(yield func(Rename, error) bool) {
		if _, err := h.checkout(ctx); unit.ProjectOf(u).Present != nil || err != nil && len(refs) == 0 {
			return
		}
		s := &renameSearch{History: h, unit: u, yield: yield, folders: []string{u.Dir}}
		if s.sinceRefs(ctx, refs) && wholeHistory {
			s.inAdditions(ctx)
		}
	}
}

// A renameSearch yields the renames of one unit. Its methods report whether it is to go on.
type renameSearch struct {
	*History
	unit  *unit.Unit
	yield func(Rename, error) bool
	// folders has the unit's own, and those that have been found.
	folders []string
}

func (s *renameSearch) sinceRefs(ctx context.Context, refs []string) bool {
	for _, ref := range refs {
		base, err := s.BaseOf(ctx, ref)
		if err != nil {
			s.yield(Rename{}, err)
			return false
		}
		if !s.within(ctx, span{start: base}, s.unit.Dir) {
			return false
		}
	}
	head, err := s.BaseOf(ctx, "HEAD") // a repository without a commit has no history
	return err == nil && s.within(ctx, span{start: head}, s.unit.Dir)
}

func (s *renameSearch) inAdditions(ctx context.Context) {
	checkout, _ := s.checkout(ctx) // it has given HEAD
	limit, names := 1, append(slices.Clone(s.Lang.UnitFiles()), lang.StackFile)
	if s.unit.Plain { // which may have gained files since
		limit, names = 5, s.Declaring()
	}
	for i := 0; i < len(s.folders); i++ { // an earlier self may have been renamed in turn
		dir := s.folders[i]
		if !s.arrivals(ctx, checkout)[declaringDir(dir)] {
			continue
		}
		for _, addition := range checkout.Last(ctx, limit, git.Added, declaringDir(dir), names...) {
			if parent := checkout.Commit(ctx, addition+"^"); parent != "" && !s.within(ctx, span{parent, addition}, dir) {
				return
			}
		}
	}
}

func (s *renameSearch) within(ctx context.Context, time span, dir string) bool {
	from, err := s.renamedFrom(ctx, time.start, time.end, dir)
	if err == nil && (from == "" || slices.Contains(s.folders, from)) {
		return true
	}
	if err == nil {
		s.folders = append(s.folders, from)
	}
	return s.yield(Rename{Gone: Gone{Commit: time.start}, ID: s.IDOf(from, s.unit.Instance), Advice: s.BlockAdvice(from, s.unit.Dir)}, err)
}

// arrivals has the folders that gained a unit's file in a commit that deleted one, as a rename does.
// It spares every other unit its own walk through the whole history.
func (h *History) arrivals(ctx context.Context, checkout git.Checkout) map[string]bool {
	return h.arrived.Get(func() map[string]bool {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		deletesAfter, dirs := map[string]bool{}, map[string]bool{}
		deletions, _ := h.fileDeletions(ctx, checkout) // [History.LongGone] reports a failure
		additions, _ := checkout.Commits(ctx, git.Added, checkout.Top, h.declaringAnywhere()...)
		for _, commit := range deletions {
			deletesAfter[commit.Base()] = true
		}
		for _, commit := range additions {
			for _, path := range commit.Paths {
				dirs[filepath.Dir(path)] = dirs[filepath.Dir(path)] || deletesAfter[commit.Base()]
			}
		}
		return dirs
	})
}

func (h *History) declaringAnywhere() (patterns []string) {
	for _, pattern := range h.Declaring() {
		patterns = append(patterns, "**/"+pattern)
	}
	return patterns
}

// folderRenames pairs the folders whose unit, module or stack files git takes for renamed, where the old
// one holds no unit now and no block moves it.
func (h *History) folderRenames(ctx context.Context, base, head string) ([]mend.Move, error) {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return nil, err
	}
	renames, err := h.renames.Get([2]string{base, head}, func() ([]git.Rename, error) {
		return checkout.Renames(ctx, base, head, func(path string) bool {
			return h.Declares(path) && !discover.ByproductPattern.MatchString(strings.TrimPrefix(path, checkout.Top))
		})
	})
	var folders []mend.Move
	for _, r := range renames {
		from, to := filepath.Dir(r.From), filepath.Dir(r.To)
		if from != to && h.LiveAt(ctx, from) == nil && !h.HasStackFile(from) && len(h.InstancesIn(ctx, from)) == 0 && !h.movesToUnit(ctx, from) && !h.givesResources(from) {
			folders = append(folders, mend.Move{From: from, To: to})
		}
	}
	return folders, err
}

// movesToUnit reports whether the moved blocks lead from a folder to a unit or a stack. One that ends nowhere explains no rename.
func (h *History) movesToUnit(ctx context.Context, dir string) bool {
	return slices.ContainsFunc(h.FollowMoves(dir, false), func(next unit.Hop) bool {
		return h.LiveAt(ctx, next.Dir) != nil || len(h.InstancesIn(ctx, next.Dir)) > 0 || h.HasStackFile(next.Dir)
	})
}

// renamedFrom returns the folder that a unit's was between two commits, or "".
func (h *History) renamedFrom(ctx context.Context, base, head, dir string) (string, error) {
	folders, err := h.folderRenames(ctx, base, head)
	if len(folders) == 0 {
		return "", err
	}
	to := declaringDir(dir)
	// A unit that was there, or whose origin a block gives, has only taken over a file.
	for _, origin := range append(h.FollowMoves(dir, true), unit.Hop{Dir: dir}) {
		if h.hadUnitIn(ctx, base, origin.Dir) {
			return "", nil
		}
	}
	// Units' files are often alike, and git then pairs them by chance. The same name is the better sign.
	from, best := "", 0
	for _, m := range folders {
		score := 2 * sharedTail(m.From, to)
		if m.To == to {
			score++
		}
		if score > best {
			from, best = m.From, score
		}
	}
	if from == "" {
		return "", nil
	}
	from = mend.Move{From: to, To: from}.Path(dir)
	if h.movesToUnit(ctx, from) {
		return "", nil
	}
	return from, nil
}

// LooksRenamed reports whether git takes a unit for the one that a ref had at another path.
func (h *History) LooksRenamed(ctx context.Context, old, u *unit.Unit, ref string) bool {
	base, _ := h.BaseOf(ctx, ref) // the selection has reported a ref that is wrong
	from, _ := h.renamedFrom(ctx, base, "", u.Dir)
	return from == unit.ProjectOf(old).RealPaths(old.Dir)
}

// sharedTail counts the names that two paths have in common at their ends.
func sharedTail(a, b string) (count int) {
	for ; a != b && filepath.Base(a) == filepath.Base(b); a, b = filepath.Dir(a), filepath.Dir(b) {
		count++
	}
	return count
}

// SettingsFile is stackrun.hcl, or the place for one that is to hold a move between two folders.
func (h *History) SettingsFile(from, to string) string {
	if h.File != "" {
		return h.File
	}
	for dir := range disk.Upward(filepath.Dir(from)) {
		if !strings.HasPrefix(to, dir+"/") {
			continue
		}
		if layering.HasDefaults(dir) || dir == h.Area {
			return filepath.Join(dir, settings.FileName)
		}
	}
	return filepath.Join(h.Area, settings.FileName)
}

func (h *History) MovedBlock(from, to string) string {
	root := filepath.Dir(h.SettingsFile(from, to))
	from, _ = filepath.Rel(root, from) // all are absolute
	to, _ = filepath.Rel(root, to)
	return fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}\n", mend.Quote(from), mend.Quote(to))
}

func (h *History) BlockAdvice(from, to string) string {
	return fmt.Sprintf("If it is the same unit, add to %s:\n%s", h.Show(h.SettingsFile(from, to)), h.MovedBlock(from, to))
}
