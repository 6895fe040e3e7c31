package stack

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// A Rename is a unit's earlier self according to git, of which no moved block tells.
type Rename struct {
	// Unit is as in [Former]. It is nil if it cannot be loaded.
	Unit *Unit
	// Commit had the unit.
	Commit string
	// Advice gives the block to add.
	Advice string
	// Recent is set for a rename that is not committed, or lies within the query's range.
	Recent bool
}

// Renames yields what git takes for the unit's earlier selves: in the changes that are
// not committed, in those since the query's refs, and with wholeHistory in the commit that
// added the unit, which takes a search.
func (u *Unit) Renames(ctx context.Context, q Query, wholeHistory bool) iter.Seq2[Rename, error] {
	p := u.project
	return func(yield func(Rename, error) bool) {
		checkout, err := p.checkout(ctx)
		if p.history.present != nil || err != nil && len(q.Refs()) == 0 {
			return
		}
		var seen []string
		compare := func(base, head, dir string) bool {
			from, err := p.renamedFrom(ctx, base, head, dir)
			if err == nil && (from == "" || slices.Contains(seen, from)) {
				return true
			}
			seen = append(seen, from)
			rename := Rename{Commit: base, Advice: p.blockAdvice(from, u.Dir), Recent: head == ""}
			var past *Project
			if err == nil {
				past, err = p.at(ctx, base)
			}
			if err == nil {
				rename.Unit, err = past.formerAt(ctx, from)
			}
			return err == nil && rename.Unit == nil || yield(rename, err)
		}
		for _, ref := range q.Refs() {
			base, err := p.baseOf(ctx, ref)
			if err != nil {
				yield(Rename{Recent: true}, err)
				return
			}
			if !compare(base, "", u.Dir) {
				return
			}
		}
		if head, err := p.baseOf(ctx, "HEAD"); err != nil || !compare(head, "", u.Dir) || !wholeHistory {
			return // a repository without a commit has no history
		}
		limit, names := 1, append(slices.Clone(p.loader.UnitFiles()), lang.StackFile)
		if u.Plain { // which may have gained files since
			limit, names = 5, p.declaring()
		}
		seen = slices.Insert(seen, 0, u.Dir)
		for i := 0; i < len(seen) && seen[i] != ""; i++ { // an earlier self may have been renamed in turn
			for _, addition := range checkout.Last(ctx, limit, git.Added, declaringDir(seen[i]), names...) {
				if parent := checkout.Commit(ctx, addition+"^"); parent != "" && !compare(parent, addition, seen[i]) {
					return
				}
			}
		}
	}
}

// folderRenames pairs the folders whose unit, module or stack files git takes for renamed, where the old
// one holds no unit now and no block moves it.
func (p *Project) folderRenames(ctx context.Context, base, head string) ([]mend.Move, error) {
	checkout, err := p.checkout(ctx)
	if err != nil {
		return nil, err
	}
	renames, err := p.history.renames.get([2]string{base, head}, func() outcome[[]git.Rename] {
		return outcomeOf(checkout.Renames(ctx, base, head, func(path string) bool {
			return p.declares(path) && !byproduct.MatchString(strings.TrimPrefix(path, checkout.Top))
		}))
	}).split()
	var folders []mend.Move
	for _, r := range renames {
		from, to := filepath.Dir(r.From), filepath.Dir(r.To)
		if from != to && p.liveAt(ctx, from) == nil && !p.hasStackFile(from) && !p.leadsOn(ctx, from) {
			folders = append(folders, mend.Move{From: from, To: to})
		}
	}
	return folders, err
}

// leadsOn reports whether the moved blocks lead from a folder to a unit or a stack. One that ends nowhere explains no rename.
func (p *Project) leadsOn(ctx context.Context, dir string) bool {
	return slices.ContainsFunc(p.follow(dir, false), func(next hop) bool { return p.liveAt(ctx, next.dir) != nil || p.hasStackFile(next.dir) })
}

// renamedFrom returns the folder that a unit's was between two commits, or "".
func (p *Project) renamedFrom(ctx context.Context, base, head, dir string) (string, error) {
	folders, err := p.folderRenames(ctx, base, head)
	if len(folders) == 0 {
		return "", err
	}
	to := declaringDir(dir)
	checkout, _ := p.checkout(ctx) // it has answered
	// A unit that was there, or whose origin a block gives, has only taken over a file.
	for _, origin := range append(p.follow(dir, true), hop{dir: dir}) {
		if slices.ContainsFunc(checkout.Entries(ctx, base, declaringDir(origin.dir)), p.declares) {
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
	if p.leadsOn(ctx, from) {
		return "", nil
	}
	return from, nil
}

// sharedTail counts the names that two paths have in common at their ends.
func sharedTail(a, b string) (count int) {
	for ; a != b && filepath.Base(a) == filepath.Base(b); a, b = filepath.Dir(a), filepath.Dir(b) {
		count++
	}
	return count
}

// settingsFile is stackrun.hcl, or the place for one that is to hold a move between two folders.
func (p *Project) settingsFile(from, to string) string {
	if p.File != "" {
		return p.File
	}
	for dir := range upward(filepath.Dir(from)) {
		if !strings.HasPrefix(to, dir+"/") {
			continue
		}
		if hasDefaultLayers(dir) || dir == p.area {
			return filepath.Join(dir, settings.FileName)
		}
	}
	return filepath.Join(p.area, settings.FileName)
}

func (p *Project) movedBlock(from, to string) string {
	root := filepath.Dir(p.settingsFile(from, to))
	from, _ = filepath.Rel(root, from) // all are absolute
	to, _ = filepath.Rel(root, to)
	return fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}\n", mend.Quote(from), mend.Quote(to))
}

func (p *Project) blockAdvice(from, to string) string {
	return fmt.Sprintf("If it is the same unit, add to %s:\n%s", p.show(p.settingsFile(from, to)), p.movedBlock(from, to))
}
