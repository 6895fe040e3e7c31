package history

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// stateOverride points the local backend of a past unit at the files that it really had.
const stateOverride = "stackrun_past_override.tf"

// adjustPast makes a past unit's configuration name the state that the unit had, and
// none in the temporary copy.
func adjustPast(ctx context.Context, u *unit.Unit, config *lang.Config) (*lang.Config, error) {
	past := unit.ProjectOf(u)
	moved := *config
	moved.Generate = slices.Clone(config.Generate)
	for i, g := range moved.Generate {
		if backend.HasBlock(g.Contents) {
			moved.Generate[i].Contents = past.RealPaths(g.Contents)
		}
	}
	local, _ := RealLocalState(ctx, u, config)
	if config.Backend != nil {
		remoteState := *config.Backend
		remoteState.Config = map[string]cty.Value{}
		for name, value := range config.Backend.Config {
			if text := textOf(value); text != "" {
				value = cty.StringVal(past.RealPaths(text))
			}
			remoteState.Config[name] = value
		}
		maps.Copy(remoteState.Config, local)
		moved.Backend = &remoteState
	}
	if local != nil && unit.Inspect(ctx, u).Setup().HasBackendFlags() { // which would beat the override file
		last := lang.ExtraArguments{Commands: []string{"init"}}
		for _, name := range slices.Sorted(maps.Keys(local)) {
			last.Arguments = append(last.Arguments, "-backend-config="+name+"="+local[name].AsString())
		}
		moved.ExtraArguments = append(slices.Clone(config.ExtraArguments), last)
	}
	if local == nil || !inCopy(u) {
		return &moved, nil
	}
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{"local"}).Body()
	for _, name := range slices.Sorted(maps.Keys(local)) {
		body.SetAttributeValue(name, local[name])
	}
	return &moved, renameio.WriteFile(filepath.Join(u.Dir, stateOverride), file.Bytes(), 0o644, renameio.WithTempDir(past.Prefix))
}

// inCopy reports whether a past unit's folder is the copy's own, and not reached through a link to the real one.
func inCopy(u *unit.Unit) bool {
	resolved, _ := filepath.EvalSymlinks(u.Dir) // "" is in no copy
	_, inside := glob.Within(unit.ProjectOf(u).Prefix, resolved)
	return inside
}

func textOf(value cty.Value) string {
	value, _ = value.UnmarkDeep()
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}

// RealLocalState returns the settings of a local backend that lead to a past unit's states, or nil if it
// needs none. lost says that the states lay in a folder that has gone with the unit.
func RealLocalState(ctx context.Context, u *unit.Unit, config *lang.Config) (settings map[string]cty.Value, lost bool) {
	record, isLocal, sure := localBackend(ctx, u, config)
	if !isLocal {
		return nil, false
	}
	past := unit.ProjectOf(u)
	workingDirs := []string{past.RealPaths(u.Dir)}
	source := lang.Source{Remote: past.RealPaths(config.Source.Remote), Dir: past.RealPaths(config.Source.Dir), Subdir: config.Source.Subdir}
	if cached, err := lang.WorkingDir(workingDirs[0], past.RealPaths(config.DownloadDir), source); err == nil && !u.Plain {
		workingDirs = []string{cached, workingDirs[0]}
	}
	name := past.RealPaths(record.LocalFile(backend.DefaultWorkspace))
	file, hasFile := latestIn(workingDirs, name)
	workspaces, hasWorkspaces := latestIn(workingDirs, past.RealPaths(record.WorkspaceDir()))
	if _, inUnit := glob.Within(past.RealPaths(u.Dir), file); !hasFile && !hasWorkspaces && (inUnit || !sure || filepath.IsLocal(name)) {
		committed := disk.Exists(filepath.Join(u.Dir, name))
		return nil, sure && !committed
	}
	return map[string]cty.Value{"path": cty.StringVal(file), "workspace_dir": cty.StringVal(workspaces)}, false
}

// hasStateInFolder reports whether a unit's state may go along with its folder.
func hasStateInFolder(ctx context.Context, u *unit.Unit) bool {
	at := unit.FactsOf(ctx, u).State
	_, isWithin := glob.Within(u.Dir, at.Key)
	return at.IsLocal() && (isWithin || !filepath.IsAbs(at.Key))
}

// localBackend returns the unit's backend if that is local. It is not sure of a module that it cannot read, and takes that for local.
func localBackend(ctx context.Context, u *unit.Unit, config *lang.Config) (record backend.Record, isLocal, sure bool) {
	setup := unit.Inspect(ctx, u).Setup()
	setup.Config = config
	answer := setup.Resolve()
	if sure = answer.Kind != "" || answer.Config.Kind != ""; !sure {
		generatesOne := slices.ContainsFunc(config.Generate, func(g lang.Generate) bool { return backend.HasBlock(g.Contents) })
		if generatesOne || slices.Contains(config.Unknown, "remote_state") {
			return record, false, false
		}
	}
	record, isLocal = answer.Config.LocalRecord()
	return record, isLocal, sure
}

// latestIn returns the path of name from the folder in which it was last written, or else from the first.
func latestIn(dirs []string, name string) (path string, found bool) {
	path = disk.Abs(dirs[0], name)
	var latest time.Time
	for _, dir := range dirs {
		candidate := disk.Abs(dir, name)
		if info, err := os.Stat(candidate); err == nil && info.ModTime().After(latest) {
			path, latest, found = candidate, info.ModTime(), true
		}
	}
	return path, found
}
