package history

// An instance without a state is new, or else its settings miss the state that it was meant to have.
// A new checkout has no record of an earlier init, so the places to look at come from the files and from git.

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Stray is a state that an instance or its root module has had, or would have by itself, and that no instance has.
type Stray struct {
	// Gone reaches the state. It has no Commit if today's files name that, and no Unit if it cannot be loaded.
	Gone
	Location backend.Location
}

// Strays yields those of an instance, each once for a set of settings that may reach it. Settings that name no state give none.
func (h *History) Strays(ctx context.Context, u *unit.Unit, refs []string) iter.Seq2[Stray, error] {
	return func(yield func(Stray, error) bool) {
		if u.Instance == "" || unit.ProjectOf(u).Present != nil {
			return
		}
		var seen []string
		isStray := func(answer backend.Answer) bool {
			at := answer.State()
			way := fmt.Sprint(at, slices.Sorted(maps.Keys(answer.Config.Settings)), textOf(answer.Config.Settings["region"]))
			if answer.Partial || at.Name == "" || slices.Contains(seen, way) || answer.IsLocal() && !disk.Exists(answer.Key) {
				return false
			}
			seen = append(seen, way)
			return !u.MayBeOfInstance(ctx, answer.Location)
		}
		for _, commit := range h.beforeSettingsChanged(ctx, u, refs) {
			for _, id := range []string{u.ID, u.Dir} {
				old, _ := h.unitIn(ctx, commit, id) // a commit that does not load names no state
				if old == nil || h.MovedTo(ctx, id) != nil {
					continue
				}
				answer := unit.FactsOf(ctx, old).State
				answer.Key = unit.ProjectOf(old).RealPaths(answer.Key)
				if isStray(answer) && !yield(Stray{Gone{old, commit}, answer.Location}, nil) {
					return
				}
			}
		}
		if h.MovedTo(ctx, u.Dir) != nil {
			return
		}
		setup := unit.Inspect(ctx, u).Setup()
		setup.Instance, setup.Workspace, setup.VarFiles = "", "", sharedBy(ctx, u, func(each *unit.Unit) []string { return each.VarFiles })
		ways := [][]string{nil, sharedBy(ctx, u, func(each *unit.Unit) []string { return each.BackendConfig })}
		if region := textOf(unit.FactsOf(ctx, u).State.Config.Settings["region"]); region != "" { // it names no state, but none is reached without it
			ways = append(ways, append(slices.Clone(ways[1]), "region="+region))
		}
		for _, given := range ways {
			setup.BackendConfig = given
			if answer := setup.Resolve(); isStray(answer) {
				root, err := h.withoutInstances(ctx, u.Dir, setup)
				if !yield(Stray{Gone{Unit: root}, answer.Location}, err) {
					return
				}
			}
		}
	}
}

// HasState reports whether any unit of the project keeps its state at a location.
func (h *History) HasState(ctx context.Context, at backend.Location) bool {
	h.Loading.Lock()
	all := h.AllUnits(ctx)
	h.Loading.Unlock()
	return slices.ContainsFunc(all, func(u *unit.Unit) bool {
		return backend.Compare(at, unit.FactsOf(ctx, u).State.Location) >= backend.Likely
	})
}

// IsTaken is [History.HasState] for the state of a past unit.
func (h *History) IsTaken(ctx context.Context, old *unit.Unit) bool {
	at := unit.FactsOf(ctx, old).State.Location
	at.Key = unit.ProjectOf(old).RealPaths(at.Key)
	return h.HasState(ctx, at)
}

// IsDeclaredNew reports whether a unit block says that a unit has had no state before.
func (h *History) IsDeclaredNew(u *unit.Unit) bool {
	return slices.ContainsFunc(h.Settings.Rules, func(rule settings.Rule) bool { return rule.New && rule.Pattern.MatchesUnit(u.Dir, u.Instance) })
}

// sharedBy returns those of an instance's settings that the other instances of its root have too.
func sharedBy(ctx context.Context, u *unit.Unit, of func(*unit.Unit) []string) []string {
	siblings := unit.Siblings(ctx, u)
	return slices.DeleteFunc(slices.Clone(of(u)), func(setting string) bool {
		return slices.ContainsFunc(siblings, func(other *unit.Unit) bool { return !slices.Contains(of(other), setting) })
	})
}

// beforeSettingsChanged lists the commits in which stackrun.hcl or a backend file may have given an instance another state.
func (h *History) beforeSettingsChanged(ctx context.Context, u *unit.Unit, refs []string) []string {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return nil
	}
	commits := []string{checkout.Commit(ctx, "HEAD")}
	for _, ref := range refs {
		base, _ := h.BaseOf(ctx, ref) // the selection has reported a ref that is wrong
		commits = append(commits, base)
	}
	changes := checkout.Last(ctx, mostSettingsChanges, git.Changed, h.Root, settings.FileName)
	for _, file := range backend.FilesAmong(u.BackendConfig) {
		changes = append(changes, checkout.Last(ctx, 2, git.Changed, filepath.Dir(file), filepath.Base(file))...)
	}
	for _, change := range changes {
		commits = append(commits, checkout.Commit(ctx, change+"^"))
	}
	return slices.DeleteFunc(commits, func(commit string) bool { return commit == "" })
}

// withoutInstances returns today's root module as one unit, which has the backend settings and the variable files of setup.
func (h *History) withoutInstances(ctx context.Context, dir string, setup backend.Setup) (*unit.Unit, error) {
	past, err := h.past(strings.Join(slices.Concat([]string{"alone", dir}, setup.BackendConfig), "\x00"), func(prefix string) error {
		text, err := h.settingsFor(dir, setup)
		if err != nil {
			return err
		}
		// What is written first is not linked afterwards.
		if err := errors.Join(disk.WriteNew(filepath.Join(prefix+h.Root, settings.FileName), text, 0o644), os.MkdirAll(prefix+dir, 0o755)); err != nil {
			return err
		}
		return errors.Join(lendModule(prefix, dir), linkAround(prefix, dir))
	})
	if err != nil {
		return nil, err
	}
	root, err := formerAt(ctx, past, dir)
	if root == nil && err == nil {
		err = fmt.Errorf("%s is no unit without its instances", h.Show(dir))
	}
	return root, err
}

// settingsFor returns stackrun.hcl with one unit block in the place of all its blocks.
func (h *History) settingsFor(dir string, setup backend.Setup) ([]byte, error) {
	text, err := syntax.ReadFile(filepath.Join(h.Root, settings.FileName))
	if err != nil {
		return nil, err
	}
	file, diags := hclwrite.ParseConfig(append(text, '\n'), settings.FileName, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	for _, block := range file.Body().Blocks() {
		file.Body().RemoveBlock(block)
	}
	body := file.Body().AppendNewBlock("unit", []string{h.Label(dir)}).Body()
	for name, texts := range map[string][]string{"backend_config": setup.BackendConfig, "var_files": setup.VarFiles} {
		var values []cty.Value
		for _, text := range texts {
			values = append(values, cty.StringVal(text))
		}
		body.SetAttributeValue(name, cty.TupleVal(values))
	}
	return file.Bytes(), nil
}

// lendModule gives a past project what a root module's folder has, less its states and data folders.
func lendModule(prefix, dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case disk.Exists(prefix+path) || strings.Contains(entry.Name(), ".tfstate"):
		case slices.Contains(discover.SkippedFolders, entry.Name()) || disk.Exists(filepath.Join(path, backend.RecordFile)):
		case entry.Name() == ".terraform.lock.hcl": // which init may write
			text, readErr := os.ReadFile(path)
			err = errors.Join(err, readErr, disk.WriteNew(prefix+path, text, 0o644))
		default:
			err = errors.Join(err, os.Symlink(path, prefix+path))
		}
	}
	return err
}
