package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A FolderMove is what [Project.MoveFolder] has done. Its paths are relative to [Project.Dir].
type FolderMove struct {
	// Mended lists the files and links whose paths were changed.
	Mended []string
	// Settings is the file that got the moved block; "" if no unit moved.
	Settings string
	// Unmended are warnings of what is left to do by hand.
	Unmended Problems
}

// MoveFolder renames a folder, mends the relative paths to and from it, and records the move of
// its units in stackrun.hcl. It touches no state. Open the project anew afterwards.
func (p *Project) MoveFolder(ctx context.Context, from, to string) (*FolderMove, error) {
	m := mend.Move{From: glob.Literal(p.Dir, from).Base, To: glob.Literal(p.Dir, to).Base, Top: p.loader.RepoRoot(p.Dir), UnitFiles: p.loader.UnitFiles()}
	if err := p.checkMove(ctx, m); err != nil {
		return nil, err
	}
	before := p.ties(ctx, m.Path)
	r := &folderMover{project: p, move: m, texts: map[string][]byte{}, links: map[string]string{}}
	if err := filepath.WalkDir(p.area+"/", r.visit); err != nil { // the slash follows a link
		return nil, err
	}
	if slices.ContainsFunc(p.allUnits(ctx), func(u *Unit) bool { return m.Path(u.Dir) != u.Dir }) {
		if err := r.addBlock(); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := r.write(); err != nil {
		return nil, err
	}
	after, err := Open(m.Path(p.Dir), p.options)
	if err != nil {
		return &r.done, err
	}
	r.noteBrokenTies(before, after.ties(ctx, filepath.Clean))
	return &r.done, after.Close()
}

func (p *Project) checkMove(ctx context.Context, m mend.Move) error {
	from, to := p.show(m.From), p.show(m.To)
	fromName, fromInside := glob.Within(p.area, m.From)
	_, toInside := glob.Within(p.area, m.To)
	info, err := os.Lstat(m.From)
	p.allUnits(ctx) // tells what is generated
	switch {
	case err != nil && isDir(m.To):
		return &Problem{Summary: fmt.Sprintf("%s does not exist, and %s does", from, to), Detail: p.blockAdvice(m.From, m.To)}
	case err != nil || !info.IsDir():
		return &Problem{Summary: from + " is not a folder", Detail: "Name the folder of a unit, or one that holds units."}
	case exists(m.To):
		return &Problem{Summary: to + " exists already", Detail: "Give the whole new path, as in: stackrun mv " + from + " " + filepath.Join(to, filepath.Base(from))}
	case !fromInside || !toInside || fromName == "":
		return &Problem{Summary: "Both folders must lie below " + p.area, Detail: "A moved block cannot lead into or out of its project."}
	case p.originOf(m.From) != nil || strings.Contains(m.From+"/"+m.To+"/", "/"+lang.StackDir+"/"):
		return &Problem{Summary: "A stack file decides where its units lie", Detail: "Change the unit's path there. " + p.blockAdvice(m.From, m.To)}
	}
	return nil
}

// A folderMover works out every change before it makes the first.
type folderMover struct {
	project *Project
	move    mend.Move
	// The new texts of files and targets of links, by their paths before the move.
	texts map[string][]byte
	links map[string]string
	done  FolderMove
}

func (r *folderMover) visit(path string, entry fs.DirEntry, err error) error {
	p, m := r.project, r.move
	switch {
	case err != nil:
		r.warn("", Position{File: p.show(m.Path(path))}, "It cannot be read: "+err.Error())
	case entry.IsDir() && (isByproductFolder(path) || p.originOf(path) != nil):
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
			r.warn("", Position{File: p.show(m.Path(path)), Line: doubt.Line}, "Not mended: "+doubt.Text)
		}
	}
	return nil
}

func (r *folderMover) warn(unit string, at Position, summary string) {
	r.done.Unmended = append(r.done.Unmended, &Problem{Unit: unit, Position: at, Summary: summary, Warning: true})
}

// addBlock adds the moved block to the text of stackrun.hcl, in place of one for the opposite move.
func (r *folderMover) addBlock() error {
	p, m := r.project, r.move
	file := p.settingsFile(m.From, m.To)
	text, mended := r.texts[file]
	if !mended && exists(file) {
		var err error
		if text, err = syntax.ReadFile(file); err != nil {
			return err
		}
	}
	for _, earlier := range p.Moves {
		if filepath.Join(p.Root, earlier.From) == m.To && filepath.Join(p.Root, earlier.To) == m.From {
			text = mend.WithoutBlock(text, earlier.At.Line)
		}
	}
	r.texts[file], r.done.Settings = mend.WithBlock(text, p.movedBlock(m.From, m.To)), p.show(file)

	trial, err := os.MkdirTemp("", "stackrun-settings-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	if err := writeNew(filepath.Join(trial, settings.FileName), r.texts[file], 0o600); err != nil {
		return err
	}
	_, err = settings.Read(trial)
	if fault, ok := errors.AsType[*lang.Error](err); ok {
		return &Problem{Position: Position{File: p.show(file)}, Summary: "The move does not fit the moved blocks: " + fault.Summary,
			Detail: "Nothing was changed. Apply the earlier move and remove its block, then run this again."}
	}
	return err
}

// write begins with the files, so that a moved folder never lacks its block.
func (r *folderMover) write() error {
	p, m := r.project, r.move
	for _, path := range slices.Sorted(maps.Keys(r.texts)) {
		if err := replaceFile(path, r.texts[path]); err != nil {
			return r.halfDone(err)
		}
		if shown := p.show(m.Path(path)); shown != r.done.Settings {
			r.done.Mended = append(r.done.Mended, shown)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.links)) {
		if err := renameio.Symlink(r.links[path], path); err != nil {
			return r.halfDone(err)
		}
		r.done.Mended = append(r.done.Mended, p.show(m.Path(path)))
	}
	from := m.From
	if _, intoItself := glob.Within(m.From, m.To); intoItself {
		from += ".moving"
		if err := os.Rename(m.From, from); err != nil {
			return r.halfDone(err)
		}
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.To), 0o755), os.Rename(from, m.To)); err != nil {
		return r.halfDone(err)
	}
	return nil
}

func (r *folderMover) halfDone(err error) error {
	return fmt.Errorf("%w\nThe folder has not moved, but some paths may be changed already. See them with: git diff", err)
}

// A tie is something outside a unit's own files that decides what it does.
type tie struct {
	unit, what, to string
	isPath         bool
}

// ties lists those of all units, with their places. Paths in them go through moved.
func (p *Project) ties(ctx context.Context, moved func(string) string) map[tie]Position {
	ties := map[tie]Position{}
	units, _ := p.load(ctx, p.allUnits(ctx)) // a broken unit has fewer
	for i, in := range inParallel(units, func(u *Unit) *staticConfig { return u.staticConfig(ctx) }) {
		u := units[i]
		add := func(what, to string, at Position) {
			if filepath.IsAbs(to) {
				ties[tie{moved(u.Dir), what, moved(to), true}] = at
			} else if to != "" {
				ties[tie{moved(u.Dir), what, to, false}] = at
			}
		}
		add("is", "a unit", Position{})
		add("is in the layer", u.Layer, Position{})
		for _, policy := range p.Policies(u) {
			add("is under the policy", policy.Name, policy.At)
		}
		for _, d := range u.Dependencies {
			add("depends on", d.Unit.Dir, d.At)
		}
		if in.Config.Source.Dir != "" {
			add("has the source", in.sourceDir(), in.SourceAt)
		}
		for _, file := range slices.Concat(in.Config.Files, u.VarFiles) {
			if filepath.Base(file) != settings.FileName {
				add("reads", file, Position{})
			}
		}
		add("has the workspace", u.Workspace, Position{})
	}
	return ties
}

func (r *folderMover) noteBrokenTies(before, after map[tie]Position) {
	p := r.project
	for t, at := range before {
		_, stillUnit := after[tie{t.unit, "is", "a unit", false}]
		if _, holds := after[t]; holds || !stillUnit && t.what != "is" {
			continue
		}
		if t.isPath {
			t.to = p.show(t.to)
		}
		if at.File != "" {
			at.File = p.show(r.move.Path(filepath.Join(p.Dir, at.File)))
		}
		r.warn(p.show(t.unit), at, fmt.Sprintf("Not mended: it no longer %s %s", t.what, t.to))
	}
	slices.SortFunc(r.done.Unmended, func(a, b *Problem) int { return strings.Compare(a.Error(), b.Error()) })
}
