package history

// A unit without a state is new, or else its backend misses the state that it was meant to have.
// A new checkout has no record of an earlier init, so the places to look at come from the files and from git.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/stackrun/stackrun/stack/lockfile"
)

// A Stray is a state that a unit has had before an edit of its backend, or that an instance's root module would have by itself.
type Stray struct {
	// Gone reaches the state. It has no Commit if today's files name that, and no Unit if Err is set.
	Gone
	Err error
	// Location is zero if only init can tell.
	Location backend.Location
	// Chosen says that the state may be another's: the edit has given the run's environment a say, or only git takes that unit for this one.
	Chosen bool
	// Returned says that the unit had its present state before it first had this one.
	Returned bool
	// Abandoned says that the unit has been declared new since.
	Abandoned bool
}

// Strays lists those of a unit, the latest first, each once for a set of settings that may reach it. Settings that name no state give none.
// With an error it returns those that it could find.
func (h *History) Strays(ctx context.Context, u *unit.Unit, refs []string) (strays []Stray, _ error) {
	if unit.ProjectOf(u).Present != nil {
		return nil, nil
	}
	var seen []string
	isStray := func(at place) bool {
		if !at.isKnown() {
			return at.computed || at.Kind == ""
		}
		way := fmt.Sprint(at.State(), slices.Sorted(maps.Keys(at.Config.Settings)), textOf(at.Config.Settings["region"]))
		mayBeSelected := u.Workspace == "" && disk.Exists(at.Pattern.Folder()) // a workspace, by a hook or by hand
		if slices.Contains(seen, way) || at.IsLocal() && !disk.Exists(at.Key) && !mayBeSelected {
			return false
		}
		seen = append(seen, way)
		return !u.MayBeOfInstance(ctx, at.Location)
	}
	files := backendFilesOf(ctx, u)
	var unread error
	declared := h.EarlierIDs(u.ID)
	for i, id := range h.LikelyIDs(ctx, u, true) {
		selves, err := h.selvesBeforeEdits(ctx, files, id, refs)
		unread = cmp.Or(unread, err)
		later, chosen := u, i >= len(declared)
		for _, old := range selves {
			own, next, at := h.placeOf(ctx, u), h.placeOf(ctx, later), h.placeOf(ctx, old.Unit)
			if later = old.Unit; own.isKnown() && at.State() == own.State() {
				for i := range strays {
					strays[i].Returned = true
				}
				continue
			}
			for i := range strays { // a place that it had before its present one too is where it came from
				strays[i].Returned = strays[i].Returned && strays[i].Location.State() != at.State()
			}
			hasChoice, isAnothers := byChoice(next.State().Name, at.State().Name, choices(ctx, files, next.Config.Kind))
			if isAnothers { // and so are those before it
				break
			}
			chosen = chosen || at.isKnown() && (hasChoice || next.computed && !at.computed)
			if isStray(at) {
				strays = append(strays, Stray{Gone: old, Location: at.Location, Chosen: chosen, Abandoned: declarations(u) > declarations(old.Unit)})
			}
		}
	}
	if u.Instance == "" || h.MovedTo(ctx, u.Dir) != nil {
		return strays, unread
	}
	setup := unit.Inspect(ctx, u).Setup()
	setup.Instance, setup.Workspace, setup.VarFiles = "", "", sharedBy(ctx, u, func(each *unit.Unit) []string { return each.VarFiles })
	ways := [][]string{nil, sharedBy(ctx, u, func(each *unit.Unit) []string { return each.BackendConfig })}
	if region := textOf(unit.FactsOf(ctx, u).State.Config.Settings["region"]); region != "" { // it names no state, but none is reached without it
		ways = append(ways, append(slices.Clone(ways[1]), "region="+region))
	}
	for _, given := range ways {
		setup.BackendConfig = given
		if at := (place{Answer: setup.Resolve()}); at.isKnown() && isStray(at) {
			root, err := h.withoutInstances(ctx, u.Dir, setup)
			strays = append(strays, Stray{Gone: Gone{Unit: root}, Err: err, Location: at.Location})
		}
	}
	return strays, unread
}

// selvesBeforeEdits returns a unit as it was under one of its IDs, before each edit that may have changed its backend.
func (h *History) selvesBeforeEdits(ctx context.Context, f *backendFiles, id string, refs []string) (selves []Gone, _ error) {
	u, dir := f.unit, f.unit.Dir
	var formers []Gone // which the move itself looks at
	if id != u.ID {
		if dir = h.folderOf(ctx, id); h.LiveAt(ctx, id) == nil {
			formers, _ = h.GoneAt(ctx, id, refs) // and reports
		}
	}
	commits, _, err := h.beforeBackendEdits(ctx, f, dir)
	checkout, _ := h.checkout(ctx) // without one there are no commits
	for _, commit := range commits {
		// A path that a block moves a unit from is that one's before the block, and a later one's from then on.
		if h.MovedTo(ctx, id) != nil && h.hadBlock(ctx, checkout, commit, id) != (id == u.ID) || slices.ContainsFunc(formers, func(g Gone) bool { return g.Commit == commit }) {
			continue
		}
		old, failure := h.workingSelf(ctx, checkout, commit, id)
		if old.Unit == nil && dir != id && h.MovedTo(ctx, dir) == nil && failure == nil {
			old, failure = h.workingSelf(ctx, checkout, commit, dir)
		}
		err = cmp.Or(err, failure)
		if old.Unit != nil && !slices.ContainsFunc(formers, func(g Gone) bool {
			return h.placeOf(ctx, g.Unit).State() == h.placeOf(ctx, old.Unit).State()
		}) {
			selves = append(selves, old)
		}
	}
	return selves, err
}

// mostBroken is how many commits in a row may have faults in a unit's files.
const mostBroken = 10

// workingSelf returns a unit as a commit had it. Files with faults were never applied, so for those it takes an earlier commit.
func (h *History) workingSelf(ctx context.Context, checkout git.Checkout, last, id string) (Gone, error) {
	commit := last
	for range mostBroken + 1 {
		old, err := h.inertUnitIn(ctx, commit, id)
		if err == nil && (old == nil || !h.placeOf(ctx, old).broken) {
			return Gone{old, commit}, nil
		}
		if commit = checkout.Commit(ctx, commit+"^"); commit == "" {
			return Gone{}, nil
		}
	}
	return Gone{}, fmt.Errorf("%s does not load in the commit %.10s, nor in the %d before that", h.Show(id), last, mostBroken)
}

// IsDeclaredNew reports whether a unit block says that a unit is to start without a state.
func (h *History) IsDeclaredNew(u *unit.Unit) bool { return declarations(u) > 0 }

// declarations counts the blocks that declare a unit new. One that was there before an edit of the backend does not speak of that edit.
func declarations(u *unit.Unit) (count int) {
	for _, rule := range unit.ProjectOf(u).Settings.Rules {
		if rule.New && rule.Pattern.MatchesUnit(u.Dir, u.Instance) {
			count++
		}
	}
	return count
}

// NeverRanAlone reports whether git shows that a root module has had instances from its first commit on.
func (h *History) NeverRanAlone(ctx context.Context, u *unit.Unit) bool {
	checkout, err := h.checkout(ctx)
	if err != nil || h.Incomplete(ctx) != nil {
		return false
	}
	additions := checkout.Last(ctx, git.All, git.Added, u.Dir, h.Declaring()...)
	if len(additions) == 0 { // it is new, or all of the project is
		return checkout.Commit(ctx, "HEAD") != ""
	}
	first := additions[len(additions)-1]
	past, err := h.inertAt(ctx, first)
	return err == nil && checkout.Commit(ctx, first+"^") != "" && len(past.InstancesIn(ctx, past.Prefix+u.Dir)) > 0
}

// sharedBy returns those of an instance's settings that the other instances of its root have too.
func sharedBy(ctx context.Context, u *unit.Unit, of func(*unit.Unit) []string) []string {
	siblings := unit.Siblings(ctx, u)
	return slices.DeleteFunc(slices.Clone(of(u)), func(setting string) bool {
		return slices.ContainsFunc(siblings, func(other *unit.Unit) bool { return !slices.Contains(of(other), setting) })
	})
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
		case entry.Name() == lockfile.Name: // which init may write
			text, readErr := os.ReadFile(path)
			err = errors.Join(err, readErr, disk.WriteNew(prefix+path, text, 0o644))
		default:
			err = errors.Join(err, os.Symlink(path, prefix+path))
		}
	}
	return err
}
