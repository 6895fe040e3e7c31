package site

// These are the engine's commands on whole states, which a move needs.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

// Workspace returns the one in use, and whether a setting or a hook gives it, as against `workspace select` by hand.
func (b Backend) Workspace() (name string, configured bool) {
	s := b.site
	return s.workspace(), s.Args.Env["TF_WORKSPACE"] != "" || slices.ContainsFunc(s.Config.Hooks, func(hook stack.Hook) bool {
		return strings.Contains(strings.Join(hook.Execute, " "), "workspace select")
	})
}

// Identity is [Site.Identity] for any workspace.
func (b Backend) Identity(ctx context.Context, workspace string) (state.Identity, error) {
	if err := b.site.Initialized(ctx, nothing); err != nil {
		return state.Identity{}, err
	}
	return b.identity(ctx, workspace)
}

// Workspaces lists all that the backend has. A list that cannot be understood is an error.
func (b Backend) Workspaces(ctx context.Context) ([]string, error) {
	record, err := b.confirmed(ctx)
	if err != nil {
		return nil, err
	}
	if !record.HasWorkspaces() {
		return []string{backend.DefaultWorkspace}, nil
	}
	list, err := b.capture(ctx, "", "workspace", "list", "-no-color")
	if err != nil {
		return nil, err
	}
	names, err := engine.Workspaces(string(list))
	if err == nil && !slices.Contains(names, backend.DefaultWorkspace) && record.Kind != "cloud" && record.Kind != "remote" {
		err = errors.New("the engine's list of workspaces lacks the default one, so it cannot be trusted")
	}
	return names, err
}

// Pull reads a workspace's whole state, past the run's cache.
func (b Backend) Pull(ctx context.Context, workspace string) (*state.Document, error) {
	id, err := b.Identity(ctx, workspace)
	if err != nil {
		return nil, err
	}
	text, err := b.text(ctx, id)
	if err != nil {
		return nil, err
	}
	document, err := state.ParseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("the engine did not print the state of %s: %w", b.site.Unit.Path, err)
	}
	document.Local = id.File != ""
	return document, nil
}

// text is empty only where there is no state. A local one takes an engine only if it is encrypted.
func (b Backend) text(ctx context.Context, id state.Identity) (text []byte, err error) {
	s := b.site
	pull := func() ([]byte, error) { return b.capture(ctx, id.Workspace, "state", "pull", "-no-color") }
	if id.File == "" {
		return pull()
	}
	switch plain, damage := s.services.States.Peek(state.Identity{File: id.File}); {
	case damage != nil:
		return nil, s.recovery().Advise(damage)
	case !exists(id.File):
		return nil, nil
	case plain != nil:
		text, err = os.ReadFile(id.File)
	default:
		if err = id.RefuseFlag(s.Unit.Path); err == nil {
			text, err = pull()
		}
	}
	if err == nil && len(bytes.TrimSpace(text)) == 0 { // neither way takes the lock
		err = b.changedError()
	}
	return text, err
}

// Push writes a workspace's whole state, unless the engine finds that it would overwrite a later or another one.
func (b Backend) Push(ctx context.Context, workspace string, text []byte) error {
	id, err := b.Identity(ctx, workspace)
	if err := cmp.Or(err, id.RefuseFlag(b.site.Unit.Path)); err != nil {
		return err
	}
	defer b.site.services.States.Forget(b.site.home())
	err = b.site.Initialized(ctx, func() error { return b.push(ctx, b.inWorkspace(workspace), text) })
	if failure, ok := errors.AsType[*engine.Error](err); ok && failure.Overtaken() {
		return b.changedError()
	}
	return err
}

func (b Backend) changedError() error {
	return fmt.Errorf("the state of %s has changed since it was read, so another run may be using it. Run this again when that has ended", b.site.Unit.Path)
}

func (b Backend) push(ctx context.Context, adjust func(*engine.Session), text []byte) error {
	s := b.site
	file := s.services.PrivatePath(".tfstate")
	defer os.Remove(file)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	words := slices.Concat([]string{"state", "push", "-no-color"}, s.Args.Flags.Only("lock-timeout").Words(), []string{file})
	return s.drive(ctx, step{command: "state push", adjust: adjust, do: func(d engine.Driver) error { return d.Run(ctx, words, nil) }})
}

// thenWriting adds to the adjustments of an apply, which may be nil, that notes are put back into the state that it leaves.
func (b Backend) thenWriting(notes map[string]string, adjust func(*engine.Session)) func(*engine.Session) {
	return func(session *engine.Session) {
		forState := *session
		forState.Env = maps.Clone(session.Env)
		b.inWorkspace("")(&forState)
		session.Sequel = forState.NotesSequel(notes, b.site.Args.Flags.Only("lock-timeout").Words())
		if adjust != nil {
			adjust(session)
		}
	}
}

// inWorkspace adjusts a session for a state command, which takes no flags for variables. "" keeps the workspace.
func (b Backend) inWorkspace(name string) func(*engine.Session) {
	return func(session *engine.Session) {
		b.site.Args.PassVariablesByEnv(session)
		if name != "" && name != b.site.workspace() {
			session.Env["TF_WORKSPACE"] = name
		}
	}
}

// capture returns a command's output, which is kept out of the log.
func (b Backend) capture(ctx context.Context, workspace string, words ...string) ([]byte, error) {
	s := b.site
	var out, complaint bytes.Buffer
	err := s.Initialized(ctx, func() error {
		out.Reset()
		complaint.Reset()
		err := s.drive(ctx, step{command: strings.Join(words[:2], " "), adjust: b.inWorkspace(workspace), do: func(d engine.Driver) error {
			return d.Run(ctx, words, &engine.Stdio{Out: &out, Err: &complaint})
		}})
		if failure, ok := errors.AsType[*engine.Error](err); ok {
			failure.Text = s.services.Secrets.Redact(strings.TrimSpace(complaint.String()))
		}
		return err
	})
	return out.Bytes(), err
}

// hasOtherWorkspaces reports whether the backend has any but the default one.
func (b Backend) hasOtherWorkspaces(ctx context.Context) (bool, error) {
	record, err := b.confirmed(ctx)
	switch {
	case err != nil || !record.HasWorkspaces():
		return false, err
	case b.site.workspace() != backend.DefaultWorkspace:
		return true, nil
	case record.Kind == "local":
		entries, _ := os.ReadDir(hint.Below(b.site.dir.Path, record.WorkspaceDir())) // most have no such folder
		return len(entries) > 0, nil
	}
	names, err := b.Workspaces(ctx)
	return slices.ContainsFunc(names, func(name string) bool { return name != backend.DefaultWorkspace }), err
}
