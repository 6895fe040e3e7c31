package stack

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A Former is a unit as it was at an earlier path.
type Former struct {
	// Unit serves to reach the state at that path. Its dependencies are today's units.
	Unit *Unit
	// Reused says that the path holds a unit again, which is Unit.
	Reused bool
	// At is the moved block, if there is one.
	At Position
}

// A hop is a folder to which the moved blocks lead, and the block that leads there.
type hop struct {
	dir string
	at  Position
}

// follow applies the moved blocks to a folder, each at most once and the narrowest first.
func (p *Project) follow(dir string, backward bool) []hop {
	var hops []hop
	ends := func(m Move) mend.Move {
		if backward {
			m.From, m.To = m.To, m.From
		}
		return mend.Move{From: filepath.Join(p.Root, m.From), To: filepath.Join(p.Root, m.To)}
	}
	unused := slices.Clone(p.Moves)
	slices.SortStableFunc(unused, func(a, b Move) int { return len(ends(b).From) - len(ends(a).From) })
	for {
		i := slices.IndexFunc(unused, func(m Move) bool { return ends(m).Path(dir) != dir })
		if i < 0 {
			return hops
		}
		dir = ends(unused[i]).Path(dir)
		hops = append(hops, hop{dir, unused[i].At})
		unused = slices.Delete(unused, i, i+1)
	}
}

// liveAt returns the unit in a folder, or nil. What a stack file has left behind is none.
func (p *Project) liveAt(ctx context.Context, dir string) *Unit {
	u, _ := p.unitAt(ctx, dir) // a fault shows wherever the folder is selected
	generated := strings.Contains(dir, "/"+lang.StackDir+"/")
	if u == nil || generated && (p.originOf(dir) == nil || p.isAbandoned(ctx, dir)) || u.isParent(ctx) {
		return nil
	}
	return u
}

// movedTo returns the unit to which the moved blocks lead from a folder, or nil.
func (p *Project) movedTo(ctx context.Context, dir string) *Unit {
	for _, next := range slices.Backward(p.follow(dir, false)) {
		if u := p.liveAt(ctx, next.dir); u != nil {
			return u
		}
	}
	return nil
}

// Successor returns the unit to which a moved block gives the state at this unit's path, or nil.
func (u *Unit) Successor(ctx context.Context) *Unit {
	if len(u.project.Moves) == 0 || slices.ContainsFunc(u.project.Moves, func(m Move) bool {
		_, belowTo := glob.Within(filepath.Join(u.project.Root, m.To), u.Dir)
		_, toBelowFrom := glob.Within("/"+m.From, "/"+m.To)
		return belowTo && toBelowFrom // it has arrived, and only seems to lie on the way
	}) {
		return nil
	}
	return u.project.movedTo(ctx, u.Dir)
}

// Moved reports whether a moved block gives the unit an earlier path.
func (u *Unit) Moved() bool { return len(u.project.follow(u.Dir, true)) > 0 }

// Formers yields the unit as it was at the paths that moved blocks give it, the latest first. Each
// is loaded from the commit that had it, or without such a commit from today's files.
func (u *Unit) Formers(ctx context.Context, q Query) iter.Seq2[Former, error] {
	p := u.project
	return func(yield func(Former, error) bool) {
		for _, from := range p.follow(u.Dir, true) {
			if reused := p.liveAt(ctx, from.dir); reused != nil {
				if !yield(Former{Unit: reused, Reused: true, At: from.at}, nil) {
					return
				}
				continue
			}
			for past, err := range p.pastsOf(ctx, q, mend.Move{From: from.dir, To: u.Dir}) {
				former := Former{At: from.at}
				if err == nil {
					former.Unit, err = past.formerAt(ctx, from.dir)
				}
				if (err != nil || former.Unit != nil) && !yield(former, err) {
					return
				}
			}
		}
	}
}

// pastsOf yields the past projects that may have a unit at its earlier path.
func (p *Project) pastsOf(ctx context.Context, q Query, m mend.Move) iter.Seq2[*Project, error] {
	return func(yield func(*Project, error) bool) {
		commits := p.commitsThatHad(ctx, q, m.From)
		if len(commits) == 0 {
			yield(p.undone(m))
		}
		for _, commit := range commits {
			if !yield(p.at(ctx, commit)) {
				return
			}
		}
	}
}

// declaring lists the names of the files that make a folder a unit or a stack.
func (p *Project) declaring() []string {
	return slices.Concat(p.loader.UnitFiles(), []string{lang.StackFile, "*.tf", "*.tofu", "*.tf.json"})
}

func (p *Project) declares(path string) bool {
	return slices.ContainsFunc(p.declaring(), func(pattern string) bool {
		matches, _ := filepath.Match(pattern, filepath.Base(path)) // a name that is no pattern matches nothing
		return matches
	})
}

// declaringDir is a unit's folder, or that of the outermost stack file that generates it.
func declaringDir(dir string) string {
	outside, _, _ := strings.Cut(dir, "/"+lang.StackDir+"/")
	return outside
}

// commitsThatHad returns the last commit with a unit in dir, and the query's bases that had one.
// A base may know a key that was edited before the folder moved.
func (p *Project) commitsThatHad(ctx context.Context, q Query, dir string) []string {
	checkout, err := p.checkout(ctx)
	if err != nil {
		return nil
	}
	generated := declaringDir(dir) != dir
	dir = declaringDir(dir)
	var commits []string
	add := func(commit string) {
		if commit != "" && !slices.Contains(commits, commit) && slices.ContainsFunc(checkout.Entries(ctx, commit, dir), p.declares) {
			commits = append(commits, commit)
		}
	}
	if generated && p.hasStackFile(dir) {
		return nil // only the component's path changed, in a commit that is hard to tell
	}
	add(checkout.Commit(ctx, "HEAD"))
	for _, deletion := range checkout.Last(ctx, 1, git.Deleted, dir, p.declaring()...) {
		add(checkout.Commit(ctx, deletion+"^"))
	}
	for _, ref := range q.Refs() {
		base, _ := p.baseOf(ctx, ref) // the selection has reported a ref that is wrong
		add(base)
	}
	return commits
}

// Refs lists the git refs since which a unit may have been renamed.
func (q Query) Refs() []string {
	return slices.DeleteFunc(append([]string{q.ChangedSince}, q.RenamedSince...), func(ref string) bool { return ref == "" })
}

// undone returns today's project with a moved unit, and the folders that moved with it, copied back.
func (p *Project) undone(m mend.Move) (*Project, error) {
	for !exists(filepath.Dir(m.From)) && filepath.Base(m.From) == filepath.Base(m.To) {
		m = mend.Move{From: filepath.Dir(m.From), To: filepath.Dir(m.To)}
	}
	back := mend.Move{From: m.To, To: m.From, Top: p.loader.RepoRoot(p.Dir), UnitFiles: p.loader.UnitFiles()}
	return p.past(m.From+"\x00"+m.To, func(prefix string) error {
		err := filepath.WalkDir(back.From, func(path string, entry fs.DirEntry, err error) error {
			dest := prefix + back.Path(path)
			switch name := entry.Name(); {
			case err != nil:
				return err
			case entry.IsDir() && (slices.Contains(skippedFolders, name) || name == lang.StackDir || name == "terraform.tfstate.d"):
				return filepath.SkipDir
			case entry.IsDir():
				return os.MkdirAll(dest, 0o755)
			case strings.Contains(name, ".tfstate"):
				return nil
			case filepath.Ext(name) != ".hcl" && !isModuleFile(name):
				return os.Symlink(path, dest)
			}
			text, err := syntax.ReadFile(path)
			text, _ = back.File(path, text)
			return errors.Join(err, writeNew(dest, text, 0o644))
		})
		if err != nil {
			return err
		}
		// The old stack file would write through a link, so the unit is given none.
		err = linkAround(prefix, m.From)
		for dir := range upward(filepath.Dir(m.From)) {
			_ = os.Remove(filepath.Join(prefix+dir, lang.StackFile)) // most folders have none
		}
		return err
	})
}

// formerAt returns a past project's unit at a real path, or nil.
func (p *Project) formerAt(ctx context.Context, dir string) (*Unit, error) {
	p.loading.Lock()
	defer p.loading.Unlock()
	u, err := p.unitAt(ctx, p.history.prefix+dir)
	if u == nil || u.isParent(ctx) {
		return nil, err
	}
	// A dependency that is missing matters only if the state's place needs it, and evaluation says so.
	_ = u.link(ctx)
	u.usePresentProducers(ctx)
	return u, nil
}

// presentSelf returns the unit that a past one is today, or nil if it has gone.
func (u *Unit) presentSelf(ctx context.Context) *Unit {
	h := &u.project.history
	if h.present == nil {
		return u
	}
	if u.File != "" && !slices.Contains(u.project.loader.UnitFiles(), filepath.Base(u.File)) {
		same, _ := h.present.unitAt(ctx, h.real(u.File)) // one that cannot be read has gone
		return same
	}
	if same := h.present.liveAt(ctx, h.real(u.Dir)); same != nil {
		return same
	}
	return h.present.movedTo(ctx, h.real(u.Dir))
}

// usePresentProducers makes a past unit read the producers that remain from where their states are now.
func (u *Unit) usePresentProducers(ctx context.Context) {
	present := u.project.history.present
	present.loading.Lock()
	defer present.loading.Unlock()
	for _, d := range u.Dependencies {
		if today := d.Unit.presentSelf(ctx); today != nil && today != d.Unit {
			_, _ = present.load(ctx, []*Unit{today}) // a fault in it shows when it is read
			// An output may have left the code together with its reader, and still be in the state.
			d.Unit, d.Reads, d.ReadsAll = today, nil, true
		}
	}
}

// Predates reports whether these files are older than the move of the unit's state to a path from its
// folder, or are a past unit's. Otherwise the unit is a new one, at a path that has come free.
func (u *Unit) Predates(ctx context.Context, movedTo string) bool {
	p := u.project
	dir := filepath.Join(u.Dir, movedTo)
	if p.history.present != nil {
		return true
	}
	if p.liveAt(ctx, dir) != nil || len(p.follow(u.Dir, false)) > 0 {
		return false
	}
	checkout, err := p.checkout(ctx)
	return err != nil || len(checkout.Last(ctx, 1, git.Deleted, declaringDir(dir), p.declaring()...)) == 0
}
