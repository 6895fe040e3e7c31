package site

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

func (s *Site) dataDir() string {
	return hint.Below(s.dir.Path, cmp.Or(s.Args.Env["TF_DATA_DIR"], ".terraform"))
}

// validationDataDir is apart from the usual one, in which an init would find the backend and go to it.
const validationDataDir = ".terraform/stackrun-validate"

// WithoutBackend leaves what validation and locking need of a configuration.
func WithoutBackend(config stack.Config) *stack.Config {
	config.Backend = nil
	config.Hooks = slices.Clone(config.Hooks)
	for i, hook := range config.Hooks { // those of init are for the backend
		config.Hooks[i].Commands = slices.DeleteFunc(slices.Clone(hook.Commands), func(command string) bool { return command == "init" })
	}
	env := map[string]string{"TF_DATA_DIR": validationDataDir, "TF_WORKSPACE": ""}
	config.ExtraArguments = append(slices.Clone(config.ExtraArguments),
		stack.ExtraArguments{Commands: []string{"init"}, Arguments: []string{"-backend=false"}, Env: env},
		stack.ExtraArguments{Commands: []string{"validate"}, Env: env})
	return &config
}

// hideLocalState is for an init with -backend=false, in a data folder of its own. That still reads
// terraform.tfstate, and fails on an encrypted one, unless an earlier init seems to have chosen another file.
func (s *Site) hideLocalState() error {
	config := map[string]any{"path": filepath.Join(s.dataDir(), "absent.tfstate"), "workspace_dir": nil}
	record, _ := json.Marshal(map[string]any{"version": 3, "backend": map[string]any{"type": "local", "config": config}}) // it holds only text
	return errors.Join(os.MkdirAll(s.dataDir(), 0o755), os.WriteFile(filepath.Join(s.dataDir(), backend.RecordFile), record, 0o600))
}

// separateDataDir gives the unit a folder of its own below a TF_DATA_DIR that
// other units may share. The backend is noted there, so the last init would
// choose the state for all of them.
func (s *Site) separateDataDir() error {
	shared := s.dataDir()
	sameForAll := shared == os.Getenv("TF_DATA_DIR")
	within := func(dir string) bool { return filepath.IsLocal(hint.Relative(dir, shared)) }
	if !sameForAll && (within(s.dir.Path) || within(s.Unit.Dir)) {
		if s.Unit.Instance != "" { // relative, since path.module of a fetched module starts with it
			s.Args.Env["TF_DATA_DIR"] = backend.DataDir(s.Args.Env["TF_DATA_DIR"], s.Unit.Instance)
		}
		return nil
	}
	own := filepath.Join(shared, "stackrun", digest.New(s.home()).String()[:16])
	s.Args.Env["TF_DATA_DIR"] = own
	if err := os.MkdirAll(own, 0o755); err != nil {
		return err
	}
	// A workspace that was selected there since holds, as it would for the plain engine.
	selected, err := os.Stat(filepath.Join(shared, backend.WorkspaceFile))
	if err != nil {
		return nil
	}
	if last, err := os.Stat(filepath.Join(own, backend.WorkspaceFile)); err == nil && last.ModTime().After(selected.ModTime()) {
		return nil
	}
	name, err := os.ReadFile(filepath.Join(shared, backend.WorkspaceFile))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(own, backend.WorkspaceFile), name, 0o644)
}
