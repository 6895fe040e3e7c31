package discover

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/lazy"
)

// An Entry is a unit as discovery sees it: its files, but not yet its edges. A tree has one
// Entry for each, so pointers may be compared.
type Entry struct {
	// ID is the absolute path that the unit goes by, Path the same from the working directory, and Dir its absolute folder.
	Path, ID, Dir string
	// Instance is "" unless the unit is one of several of its folder.
	Instance string
	// File is the absolute path of the unit's file; "" for a plain root module.
	File string
	// Layer is "" for a unit in none.
	Layer string
	// Plain is set for a root module without a unit file.
	Plain bool
	// HasModule says that its own folder has .tf files.
	HasModule bool
	// HasTerramate says that it has files of Terramate.
	HasTerramate bool

	tree         *Tree
	opened       lazy.Fallible[*lang.Unit]
	edges        lazy.Value[Declared]
	instanceList lazy.Fallible[[]*Entry]
}

// entry returns the one Entry that goes by an absolute path.
func (t *Tree) entry(path string, f Folder) *Entry {
	return t.entries.Get(path, func() *Entry {
		layer, _ := t.Layers.Of(f.Dir, "") // linking the unit reports the fault
		return &Entry{Path: t.Show(path), ID: path, Dir: f.Dir, File: f.UnitFile, Layer: layer, Plain: f.UnitFile == "", tree: t, HasModule: f.HasModule, HasTerramate: f.hasTerramate}
	})
}

// Found returns the entry at an absolute path if the tree has come across it, and otherwise nil.
func (t *Tree) Found(path string) *Entry {
	entry, _ := t.entries.Peek(path)
	return entry.unlessInstanced()
}

// EntryIn returns the unit that a folder holds, or nil. It may yet turn out to be a parent, or to have instances.
func (t *Tree) EntryIn(ctx context.Context, f Folder) *Entry {
	if f.UnitFile == "" && (!f.HasModule || !t.isPlainUnit(ctx, f.Dir)) {
		return nil
	}
	return t.entry(f.Dir, f)
}

// EntryAt returns the unit that goes by an absolute path, or whose file is there, or nil. A folder with instances is none.
func (t *Tree) EntryAt(ctx context.Context, path string) (*Entry, error) {
	if u, ok := t.entries.Peek(path); ok {
		return u.unlessInstanced(), nil
	}
	if u := t.instanceAt(ctx, path); u != nil {
		return u, nil
	}
	if err := t.GenerateAround(ctx, path); err != nil {
		return nil, err
	}
	isFile := disk.Exists(path) && !disk.IsDir(path)
	dir := path
	if isFile {
		dir = filepath.Dir(path)
	}
	f, err := t.ReadFolder(dir)
	switch {
	case err != nil:
		return nil, err
	case !isFile || path == f.UnitFile:
		return t.EntryIn(ctx, f).unlessInstanced(), nil
	case !slices.Contains([]string{".hcl", ".json"}, filepath.Ext(path)) || filepath.Base(path) == lang.StackFile:
		return nil, nil
	}
	f.UnitFile = path // a unit file of another name goes by its own path
	return t.entry(path, f), nil
}

// Open parses the unit's file, once.
func (u *Entry) Open(ctx context.Context) (*lang.Unit, error) {
	return u.opened.Get(func() (*lang.Unit, error) {
		if err := u.tree.GenerateAround(ctx, u.Dir); err != nil {
			return nil, err
		}
		file, err := u.tree.Lang.Open(u.File)
		if err == nil {
			file.CanDependOn = u.tree.canDependOn
		}
		return file, err
	})
}

// Declared is the edges and the source that a unit's file declares, or the fault that hides them.
type Declared struct {
	*lang.Outline
	Err error
}

// Declared reads the unit's edges as paths. It looks at no other unit.
func (u *Entry) Declared(ctx context.Context) Declared {
	return u.edges.Get(func() Declared {
		if _, err := u.instances(); err != nil {
			return Declared{Err: err}
		}
		if u.Plain {
			return Declared{Outline: &lang.Outline{Source: &lang.Source{Dir: u.Dir}}, Err: u.tree.RefuseAtmos(u.Dir)}
		}
		file, err := u.Open(ctx)
		if err != nil {
			return Declared{Err: err}
		}
		declared, err := file.Outline(ctx)
		return Declared{declared, err}
	})
}

// Excludable reports whether exclude or skip may keep the unit from running.
func (o Declared) Excludable() bool { return o.Err != nil || o.MayExclude }

func (t *Tree) canDependOn(ctx context.Context, path string) bool {
	u, err := t.EntryAt(ctx, path)
	return u != nil || err != nil || t.StackAt(path) != ""
}

// StackAt returns the folder of the stack whose folder or file is at path; "" if there is none.
func (t *Tree) StackAt(path string) string {
	if filepath.Base(path) == lang.StackFile {
		path = filepath.Dir(path)
	}
	if !disk.Exists(filepath.Join(path, lang.StackFile)) {
		return ""
	}
	return path
}

// LiveEntryAt returns the unit in a folder, or nil. What a stack file has left behind is none.
func (t *Tree) LiveEntryAt(ctx context.Context, dir string) *Entry {
	u, _ := t.EntryAt(ctx, dir) // a fault shows wherever the folder is selected
	generated := strings.Contains(dir, "/"+lang.StackDir+"/")
	if u == nil || generated && (t.OriginOf(dir) == nil || t.isAbandoned(ctx, dir)) || u.IsParent(ctx) {
		return nil
	}
	return u
}

// Declaring lists the names of the files that make a folder a unit or a stack.
func (t *Tree) Declaring() []string {
	return slices.Concat(t.Lang.UnitFiles(), []string{lang.StackFile, "*.tf", "*.tofu", "*.tf.json", "*.tofu.json"})
}

func (t *Tree) Declares(path string) bool {
	return slices.ContainsFunc(t.Declaring(), func(pattern string) bool {
		matches, _ := filepath.Match(pattern, filepath.Base(path)) // a name that is no pattern matches nothing
		return matches
	})
}
