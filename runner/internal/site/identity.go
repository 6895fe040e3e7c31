package site

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack/backend"
)

// Identity says which state the engine would use if it were started now. Hooks can
// change the answer, so call it within [Site.Run] or [Site.AtState].
func (s *Site) Identity(ctx context.Context) (state.Identity, error) {
	id, err := s.Backend().identity(ctx, "")
	if err == nil {
		s.stateFile = id.File
	}
	return id, err
}

func (s *Site) workspace() string {
	return cmp.Or(s.Args.Env["TF_WORKSPACE"], backend.SelectedWorkspace(s.dataDir()), backend.DefaultWorkspace)
}

// A Backend is where a site's states are kept, in all workspaces.
type Backend struct{ site *Site }

// Backend returns the site's.
func (s *Site) Backend() Backend { return Backend{s} }

// Resolve says what the working directory and the arguments tell of the backend, without an init.
func (b Backend) Resolve() backend.Answer { return b.setup().Resolve() }

func (b Backend) setup() backend.Setup {
	s := b.site
	return backend.Setup{Config: s.Config, Module: s.Module, Whole: true, Plain: s.Unit.Plain, Instance: s.Unit.Instance, WorkingDir: s.dir.Path, Dirs: []string{s.dir.Path},
		BackendConfig: s.Unit.BackendConfig, VarFiles: s.Unit.VarFiles, Workspace: s.Unit.Workspace, Flags: s.Flags}
}

// written is the backend before any -backend-config, with all variables unknown.
func (b Backend) written() backend.Config {
	remoteState := b.site.Config.Backend
	if remoteState != nil && remoteState.Generated {
		remoteState = nil // the working directory shows what has come of it
	}
	return backend.Written(b.site.Module.Backend(nil), remoteState)
}

// confirmed has the engine initialized and takes its word, except for a local backend that only the files have a say in.
func (b Backend) confirmed(ctx context.Context) (backend.Record, error) {
	s := b.site
	record, isLocal := b.written().LocalRecord()
	if isLocal && len(s.backendArguments()) == 0 && !s.hasHooks("init") && !exists(filepath.Join(s.dataDir(), backend.RecordFile)) {
		return record, nil
	}
	if err := s.Initialized(ctx, nothing); err != nil {
		return backend.Record{}, err
	}
	return backend.Confirm(s.dataDir(), b.written())
}

// identity names the state of a workspace; "" is the one that is in use after init.
func (b Backend) identity(ctx context.Context, workspace string) (state.Identity, error) {
	s := b.site
	record, err := b.confirmed(ctx)
	if err != nil {
		return state.Identity{}, err
	}
	choice := state.Choice{Root: s.services.Project.Root, Unit: s.home(), WorkingDir: s.dir.Path, Backend: record, Written: b.written(),
		OnlyWritten: len(s.backendArguments())+len(s.Module.BackendVariables())+len(s.Config.Hooks) == 0, Workspace: cmp.Or(workspace, s.workspace()), Env: s.Args.Env}
	if files := s.Args.Flags.Values("state"); len(files) > 0 {
		choice.StateFlag = files[len(files)-1]
	}
	return choice.Identity(), nil
}
