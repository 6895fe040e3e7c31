package site

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/states"
)

// A Snapshot is a whole state as the engine gave it, secrets included.
type Snapshot struct {
	*engine.State
	fields map[string]json.RawMessage
	local  bool
}

// with returns the snapshot's document with some fields replaced.
func (p *Snapshot) with(changes map[string]any) map[string]any {
	document := map[string]any{}
	for name, value := range p.fields {
		document[name] = value
	}
	maps.Copy(document, changes)
	return document
}

// emptied returns the document of the state's next version, with nothing but outputs.
func (p *Snapshot) emptied(outputs map[string]any) map[string]any {
	return p.with(map[string]any{"serial": p.Serial + 1, "outputs": outputs, "resources": []any{}, "check_results": nil})
}

// SameState reports whether two units' identities name one state.
func SameState(a, b states.Identity) bool {
	if a.File == "" || b.File == "" {
		return a.File == b.File && a.Key == b.Key
	}
	fileA, errA := os.Stat(a.File)
	fileB, errB := os.Stat(b.File)
	return a.File == b.File || errA == nil && errB == nil && os.SameFile(fileA, fileB)
}

// identityIn is [Site.Identity] for any workspace.
func (s *Site) identityIn(ctx context.Context, workspace string) (states.Identity, error) {
	if err := s.Initialized(ctx, nothing); err != nil { // init would refuse a workspace that does not exist yet
		return states.Identity{}, err
	}
	own := s.env
	defer func() { s.env = own }()
	s.env = maps.Clone(own)
	s.env["TF_WORKSPACE"] = workspace
	return s.Identity(ctx)
}

// inWorkspace adjusts a session for a state command, which takes no flags for variables. "" keeps the workspace.
func (s *Site) inWorkspace(name string) func(*engine.Session) {
	return func(session *engine.Session) {
		s.passVariablesByEnv(session)
		if name != "" && name != s.workspace() {
			session.Env["TF_WORKSPACE"] = name
		}
	}
}

// capture returns a command's output, which is kept out of the log.
func (s *Site) capture(ctx context.Context, workspace string, words ...string) ([]byte, error) {
	var out, complaint bytes.Buffer
	err := s.Initialized(ctx, func() error {
		out.Reset()
		complaint.Reset()
		err := s.drive(ctx, step{command: strings.Join(words[:2], " "), adjust: s.inWorkspace(workspace), do: func(d engine.Driver) error {
			return d.Run(ctx, words, &engine.Stdio{Out: &out, Err: &complaint})
		}})
		if failure, ok := errors.AsType[*engine.Error](err); ok {
			failure.Text = s.services.Secrets.Redact(strings.TrimSpace(complaint.String()))
		}
		return err
	})
	return out.Bytes(), err
}

// pullIfListed spares a workspace that does not exist, since some backends make it when it is read.
func (s *Site) pullIfListed(ctx context.Context, workspace string) (*Snapshot, error) {
	id, err := s.identityIn(ctx, workspace)
	if err == nil && workspace != "default" && id.File == "" {
		var names []string
		if names, err = s.workspaces(ctx, id); err == nil && !slices.Contains(names, workspace) {
			return &Snapshot{State: &engine.State{}}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return s.pull(ctx, workspace)
}

func (s *Site) pull(ctx context.Context, workspace string) (*Snapshot, error) {
	id, err := s.identityIn(ctx, workspace)
	if err != nil {
		return nil, err
	}
	if _, err := s.services.States.Peek(id); err != nil { // the engine would take a damaged file for no state
		return nil, s.adviseOnDamage(err)
	}
	snapshot := &Snapshot{State: &engine.State{}, local: id.File != ""}
	if snapshot.local && !exists(id.File) {
		return snapshot, nil
	}
	text, err := s.capture(ctx, workspace, "state", "pull", "-no-color")
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return snapshot, err
	}
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&snapshot.fields); err != nil {
		return nil, fmt.Errorf("the engine did not print the state of %s: %w", s.Unit.Path, err)
	}
	err = s.withFile(snapshot.fields, func(file string) (err error) {
		snapshot.State, err = engine.ReadState(file)
		return err
	})
	return snapshot, err
}

// withFile keeps a document in the run's private folder for the time of use.
func (s *Site) withFile(document any, use func(file string) error) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	file := s.services.PrivatePath(".tfstate")
	defer os.Remove(file)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	return use(file)
}

func (s *Site) push(ctx context.Context, workspace string, document map[string]any) error {
	defer s.services.States.Forget(s.Unit.Dir)
	return s.Initialized(ctx, func() error { return s.pushWith(ctx, s.inWorkspace(workspace), document) })
}

func (s *Site) pushWith(ctx context.Context, adjust func(*engine.Session), document map[string]any) error {
	return s.withFile(document, func(file string) error {
		words := slices.Concat([]string{"state", "push", "-no-color"}, s.flags.Only("lock-timeout").Words(), []string{file})
		return s.drive(ctx, step{command: "state push", adjust: adjust, do: func(d engine.Driver) error { return d.Run(ctx, words, nil) }})
	})
}

// workspaces lists those of the backend.
func (s *Site) workspaces(ctx context.Context, id states.Identity) ([]string, error) {
	if id.Backend == "http" { // which has none
		return []string{"default"}, nil
	}
	list, err := s.capture(ctx, "", "workspace", "list", "-no-color")
	var names []string
	for line := range strings.Lines(string(list)) {
		// The list ends at an empty line, after which the engine may comment.
		name := strings.TrimSpace(strings.TrimPrefix(line, "*"))
		if name == "" && names != nil {
			break
		}
		if name != "" && !strings.Contains(name, " ") {
			names = append(names, name)
		}
	}
	if err == nil && names == nil && id.Backend != "cloud" && id.Backend != "remote" {
		err = errors.New("the engine lists no workspace, not even the default one")
	}
	return names, err
}
