package rewrite

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A FolderMove is what [MoveFolder] has done. Its paths are relative to the working directory.
type FolderMove struct {
	// Mended lists the files and links whose paths were changed.
	Mended []string
	// Settings is the file that got the moved block; "" if no unit moved.
	Settings string
	// Unmended are warnings of what is left to do by hand.
	Unmended diag.Problems
}

// MoveFolder renames a folder, mends the relative paths to and from it, and records the move of
// its units in stackrun.hcl. It touches no state, and changes nothing if a unit would cease to load. Open the project anew afterwards.
func MoveFolder(ctx context.Context, project *stack.Project, from, to string) (*FolderMove, error) {
	h := project.History()
	m := mend.Move{From: disk.Abs(h.Dir, from), To: disk.Abs(h.Dir, to), Top: h.Lang.RepoRoot(h.Dir), UnitFiles: h.Lang.UnitFiles()}
	if err := checkMove(ctx, h, m); err != nil {
		return nil, err
	}
	for _, u := range h.AllUnits(ctx) {
		m.UnitDirs = append(m.UnitDirs, u.Dir)
	}
	before, broken := relations(ctx, h.Project, m.Path), faults(ctx, h.Project, m.Path)
	r := &folderMover{project: h, move: m, texts: map[string][]byte{}, links: map[string]string{}}
	if err := filepath.WalkDir(h.Area+"/", r.visit); err != nil { // the slash follows a link
		return nil, err
	}
	if slices.ContainsFunc(h.AllUnits(ctx), func(u *unit.Unit) bool { return m.Path(u.Dir) != u.Dir }) {
		if err := r.addBlock(); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var log undoLog
	if err := r.write(&log); err != nil {
		return nil, log.rollBack(err)
	}
	after, err := unit.Open(m.Path(h.Dir), h.Options)
	if err != nil {
		return nil, log.rollBack(err)
	}
	if err := cmp.Or(newFaults(broken, faults(ctx, after, filepath.Clean)), lostStates(ctx, h.Project, after, m.Path), ctx.Err()); err != nil {
		_ = after.Close() // the reason matters more
		return nil, log.rollBack(err)
	}
	r.warnOfLostRelations(before, relations(ctx, after, filepath.Clean))
	return &r.done, after.Close()
}

func checkMove(ctx context.Context, h *history.History, m mend.Move) error {
	from, to := h.Show(m.From), h.Show(m.To)
	fromName, fromInside := glob.Within(h.Area, m.From)
	toName, toInside := glob.Within(h.Area, m.To)
	info, err := os.Lstat(m.From)
	h.AllUnits(ctx) // tells what is generated
	switch {
	case err != nil && disk.IsDir(m.To):
		return &diag.Problem{Summary: fmt.Sprintf("%s does not exist, and %s does", from, to), Detail: h.BlockAdvice(m.From, m.To)}
	case err != nil || !info.IsDir():
		return &diag.Problem{Summary: from + " is not a folder", Detail: "Name the folder of a unit, or one that holds units."}
	case strings.Contains(filepath.Base(m.To), ":") && !strings.Contains(filepath.Base(m.From), ":"):
		return &diag.Problem{Summary: to + " names an address, and " + from + " none", Detail: "To move a resource, give both: stackrun mv UNIT:ADDRESS UNIT:ADDRESS"}
	case strings.HasPrefix(m.To, m.From+"@") && len(h.InstancesIn(ctx, m.From)) > 0:
		return &diag.Problem{Summary: to + " names an instance, which has no folder. It needs only a moved block", Detail: h.BlockAdvice(m.From, m.To)}
	case disk.Exists(m.To):
		return &diag.Problem{Summary: to + " exists already", Detail: "Give the whole new path, as in: stackrun mv " + from + " " + filepath.Join(to, filepath.Base(from))}
	case !fromInside || !toInside || fromName == "":
		return &diag.Problem{Summary: "Both folders must lie below " + h.Area, Detail: "A moved block cannot lead into or out of its project."}
	case h.OriginOf(m.From) != nil || strings.Contains(m.From+"/"+m.To+"/", "/"+lang.StackDir+"/"):
		return &diag.Problem{Summary: "A stack file decides where its units lie", Detail: "Change the unit's path there. " + h.BlockAdvice(m.From, m.To)}
	case slices.ContainsFunc(strings.Split(toName, "/"), func(name string) bool { return slices.Contains(discover.SkippedFolders, name) }):
		return &diag.Problem{Summary: to + " lies in a folder that is not searched for units", Detail: "Choose another path."}
	}
	return nil
}

// A folderMover works out every change before it makes the first.
type folderMover struct {
	project *history.History
	move    mend.Move
	// The new texts of files and targets of links, by their paths before the move.
	texts map[string][]byte
	links map[string]string
	done  FolderMove
}

func (r *folderMover) visit(path string, entry fs.DirEntry, err error) error {
	h, m := r.project, r.move
	switch {
	case err != nil:
		r.warn("", diag.Position{File: h.Show(m.Path(path))}, "It cannot be read: "+err.Error())
	case entry.IsDir() && (discover.IsByproductFolder(path) || h.OriginOf(path) != nil):
		return filepath.SkipDir
	case entry.Type()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		now := m.Path(filepath.Join(filepath.Dir(path), target))
		if dir := m.Path(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) && filepath.Join(dir, target) != now {
			r.links[path], _ = filepath.Rel(dir, now) // both are absolute
		}
	case entry.Type().IsRegular() && isSourceFile(entry.Name()):
		text, err := syntax.ReadFile(path)
		if err != nil {
			return r.visit(path, entry, err)
		}
		mended, doubts := m.File(path, text)
		if !bytes.Equal(mended, text) {
			r.texts[path] = mended
		}
		for _, doubt := range doubts {
			r.warn("", diag.Position{File: h.Show(m.Path(path)), Line: doubt.Line}, "Not mended: "+doubt.Text)
		}
	}
	return nil
}

func (r *folderMover) warn(unit string, at diag.Position, summary string) {
	r.done.Unmended = append(r.done.Unmended, &diag.Problem{Unit: unit, Position: at, Summary: summary, Warning: true})
}

// addBlock adds the moved block to the text of stackrun.hcl, in place of one for the opposite move.
func (r *folderMover) addBlock() error {
	h, m := r.project, r.move
	file := h.SettingsFile(m.From, m.To)
	text, mended := r.texts[file]
	if !mended && disk.Exists(file) {
		var err error
		if text, err = syntax.ReadFile(file); err != nil {
			return err
		}
	}
	for _, earlier := range h.Moves {
		if filepath.Join(h.Root, earlier.From) == m.To && filepath.Join(h.Root, earlier.To) == m.From {
			text = mend.WithoutBlock(text, earlier.At.Line)
		}
	}
	r.texts[file], r.done.Settings = mend.WithBlock(text, h.MovedBlock(m.From, m.To)), h.Show(file)
	return checkSettings(h, file, r.texts[file], "Nothing was changed. Apply the earlier move before you remove its block, then run this again.")
}

// write begins with the files, so that a moved folder never lacks its block.
func (r *folderMover) write(log *undoLog) error {
	h, m := r.project, r.move
	for _, path := range slices.Sorted(maps.Keys(r.texts)) {
		if err := log.write(path, r.texts[path]); err != nil {
			return err
		}
		if shown := h.Show(m.Path(path)); shown != r.done.Settings {
			r.done.Mended = append(r.done.Mended, shown)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.links)) {
		if err := log.link(r.links[path], path); err != nil {
			return err
		}
		r.done.Mended = append(r.done.Mended, h.Show(m.Path(path)))
	}
	from := m.From
	if _, intoItself := glob.Within(m.From, m.To); intoItself {
		from += ".moving"
		if err := log.rename(m.From, from); err != nil {
			return err
		}
	}
	return log.rename(from, m.To)
}

// A relation is something outside a unit's own files that decides what it does.
type relation struct {
	unit, what, to string
	isPath         bool
}

// relations lists those of all units, with their places. Paths in them go through moved.
func relations(ctx context.Context, p *unit.Project, moved func(string) string) map[relation]diag.Position {
	ties := map[relation]diag.Position{}
	units, _ := p.Load(ctx, p.AllUnits(ctx)) // a broken unit has fewer
	for i, in := range parallel.Map(units, func(u *unit.Unit) *unit.Static { return unit.Inspect(ctx, u) }) {
		u := units[i]
		add := func(what, to string, at diag.Position) {
			id := p.IDOf(moved(u.Dir), u.Instance)
			if filepath.IsAbs(to) {
				ties[relation{id, what, moved(to), true}] = at
			} else if to != "" {
				ties[relation{id, what, to, false}] = at
			}
		}
		add("is", "a unit", diag.Position{})
		add("is in the layer", u.Layer, diag.Position{})
		for _, policy := range p.Policies(u) {
			add("is under the policy", policy.Name, policy.At)
		}
		for _, d := range u.Dependencies {
			add("depends on", d.Unit.Dir, d.At)
		}
		if in.Config.Source.Dir != "" {
			add("has the source", in.SourceDir(), in.SourceAt)
		}
		for _, file := range slices.Concat(in.Config.Files, u.VarFiles, backend.FilesAmong(u.BackendConfig)) {
			if filepath.Base(file) != settings.FileName {
				add("reads", file, diag.Position{})
			}
		}
		add("has the workspace", u.Workspace, diag.Position{})
	}
	return ties
}

func (r *folderMover) warnOfLostRelations(before, after map[relation]diag.Position) {
	h := r.project
	for t, at := range before {
		_, stillUnit := after[relation{t.unit, "is", "a unit", false}]
		if _, holds := after[t]; holds || !stillUnit && t.what != "is" {
			continue
		}
		if t.isPath {
			t.to = h.Show(t.to)
		}
		if at.File != "" {
			at.File = h.Show(r.move.Path(filepath.Join(h.Dir, at.File)))
		}
		r.warn(h.Show(t.unit), at, fmt.Sprintf("Not mended: it no longer %s %s", t.what, t.to))
	}
	slices.SortFunc(r.done.Unmended, func(a, b *diag.Problem) int { return strings.Compare(a.Error(), b.Error()) })
}
