package discover

// A root module with instances has one Entry for its folder, which never runs, and one for each
// instance. Searches and paths give only the latter. If its instances cannot be told, the folder's
// entry stands in for them with the fault, so that it is reported where the folder is selected.

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// IDOf returns the absolute path that a unit goes by; instance may be "". That of an instance
// at the root lies inside it, as the root's own name differs between checkouts.
func (t *Tree) IDOf(dir, instance string) string {
	switch {
	case instance == "":
		return dir
	case dir == t.Root:
		return filepath.Join(dir, ".@"+instance)
	}
	return dir + "@" + instance
}

func (t *Tree) hasInstances() bool {
	return slices.ContainsFunc(t.Settings.Rules, func(rule settings.Rule) bool { return rule.Instances != nil })
}

// instancesFor returns what the last unit block that names any says of a folder's instances, or nil.
func (t *Tree) instancesFor(dir string) *settings.Instances {
	for _, rule := range slices.Backward(t.Settings.Rules) {
		if rule.Instances != nil && rule.Pattern.Matches(dir) {
			return rule.Instances
		}
	}
	return nil
}

// instances returns the entries of the instances in a folder's entry, or the fault that hides them.
func (u *Entry) instances() ([]*Entry, error) {
	if u.Instance != "" {
		return nil, nil
	}
	return u.instanceList.Get(u.findInstances)
}

func (u *Entry) findInstances() ([]*Entry, error) {
	t := u.tree
	exempt := fmt.Sprintf("If it has one state, add below: unit %q { instances = [] }", t.Label(u.Dir))
	declared := t.instancesFor(u.Dir)
	if declared == nil {
		for _, rule := range t.Settings.Rules {
			if at := rule.UseOfInstance(); at != nil && rule.Pattern.Matches(u.Dir) {
				return nil, &lang.Error{Range: *at, Summary: "The unit block uses instance, and the unit has no instances", Detail: "Give it instances or instances_from. " + exempt}
			}
		}
		return nil, nil
	}
	names, err := declared.Of(u.Dir)
	switch {
	case err != nil:
		return nil, err
	case len(names) > 0 && !u.Plain:
		return nil, &lang.Error{Range: declared.At, Summary: "A Terragrunt unit cannot have instances",
			Detail: "They are for plain root modules, and " + t.Show(u.File) + " chooses this unit's state. Narrow the block's glob. " + exempt}
	case len(names) == 0 && declared.From != "" && u.Plain:
		return nil, &lang.Error{Range: declared.At, Summary: "The root module has no instances: nothing matches " + t.Show(disk.Abs(u.Dir, declared.From)),
			Detail: "The path starts at the root module's folder. " + exempt}
	}
	var entries []*Entry
	for _, name := range names {
		id := t.IDOf(u.Dir, name)
		if disk.IsDir(id) {
			return nil, &lang.Error{Range: declared.At, Summary: fmt.Sprintf("The instance %s has the path of a folder", t.Show(id)), Detail: "Rename one of the two."}
		}
		layer, _ := t.Layers.Of(u.Dir, name) // linking the unit reports the fault
		entries = append(entries, &Entry{Path: t.Show(id), ID: id, Dir: u.Dir, Instance: name, Layer: layer, Plain: true, HasModule: true, HasTerramate: u.HasTerramate, tree: t})
	}
	return sortEntries(entries), nil
}

// units returns what runs in an entry's folder: its instances, or else itself.
func (u *Entry) units() []*Entry {
	if instances, _ := u.instances(); len(instances) > 0 {
		return instances
	}
	return []*Entry{u}
}

// unlessInstanced returns nil for a folder that has instances, and otherwise the entry, which may be nil.
func (u *Entry) unlessInstanced() *Entry {
	if u == nil || u.units()[0] != u {
		return nil
	}
	return u
}

// InstanceEntriesIn returns the instances of the root module in a folder, sorted; none if it has none.
func (t *Tree) InstanceEntriesIn(ctx context.Context, dir string) []*Entry {
	if t.instancesFor(dir) == nil {
		return nil
	}
	u, known := t.entries.Peek(dir)
	if !known {
		f, _ := t.ReadFolder(dir) // one that cannot be read has none
		if u = t.EntryIn(ctx, f); u == nil {
			return nil
		}
	}
	instances, _ := u.instances() // the folder's own entry has the fault
	return instances
}

// instanceAt returns the instance that goes by an absolute path, or nil.
func (t *Tree) instanceAt(ctx context.Context, path string) *Entry {
	dir, name := glob.SplitInstance(path)
	if name == "" {
		return nil
	}
	for _, u := range t.InstanceEntriesIn(ctx, dir) {
		if u.Instance == name {
			return u
		}
	}
	return nil
}

// ExplainInstances says which instances a root module has, for a path that names the root or an instance that it lacks; else "".
func (t *Tree) ExplainInstances(ctx context.Context, path string) string {
	if !disk.IsDir(path) {
		path, _ = glob.SplitInstance(path)
	}
	var paths []string
	for _, u := range t.InstanceEntriesIn(ctx, path) {
		paths = append(paths, u.Path)
	}
	if paths == nil {
		return ""
	}
	return fmt.Sprintf("The instances of %s are %s. ", t.Show(path), strings.Join(paths, ", "))
}
