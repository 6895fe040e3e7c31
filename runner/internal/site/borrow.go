package site

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// borrowedOverride sorts after the user's own override files.
const borrowedOverride = "zzz_stackrun_override.tf"

// WithOldState runs action, after init, while plans see the OldState in place of the unit's own, if there
// is one. They are made in a twin of the working directory with a local backend, and can never be applied.
func (s *Site) WithOldState(ctx context.Context, action func() error) error {
	if s.OldState == nil || s.Use != ForPlans {
		return action()
	}
	home := s.services.PrivatePath(".borrowed")
	file := hclwrite.NewFile()
	backend := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{"local"}).Body()
	backend.SetAttributeValue("path", cty.StringVal(filepath.Join(home, "default.tfstate")))
	backend.SetAttributeValue("workspace_dir", cty.StringVal(filepath.Join(home, "workspaces")))
	twin := scratch{files: map[string][]byte{borrowedOverride: file.Bytes()}, env: map[string]string{"TF_DATA_DIR": home, "TF_WORKSPACE": s.workspace()}}
	dir, remove, err := s.dir.Scratch(twin.files)
	if err != nil {
		return err
	}
	twin.dir = dir
	s.scratch = twin
	defer func() {
		s.scratch = scratch{}
		remove()
		os.RemoveAll(home) // or else it goes with the private folder
	}()
	// Init would want to migrate the local states that these links lead to.
	for _, name := range []string{"terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d"} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := s.Backend().fillBorrowed(ctx, home); err != nil {
		return err
	}
	return action()
}

// fillBorrowed has the engine store the old state, since it may have to be encrypted.
func (b Backend) fillBorrowed(ctx context.Context, home string) error {
	s := b.site
	err := os.MkdirAll(filepath.Join(home, "workspaces", s.workspace()), 0o700)
	for _, name := range []string{"modules", "providers"} {
		if installed := filepath.Join(s.dataDir(), name); exists(installed) {
			err = errors.Join(err, os.Symlink(installed, filepath.Join(home, name)))
		}
	}
	if err != nil {
		return err
	}
	adjust := func(session *engine.Session) {
		s.Args.PassVariablesByEnv(session)
		s.inScratch(session)
	}
	flags := append([]string{"-get=false"}, s.Args.EarlyVariableFlags()...)
	init := step{command: "init", adjust: adjust, do: func(d engine.Driver) error { return d.Init(ctx, flags) }}
	if err := s.drive(ctx, init); err != nil {
		return err
	}
	if err := b.push(ctx, adjust, s.OldState.Text()); err != nil || !s.lackedProvider {
		return err
	}
	return s.drive(ctx, init) // only now does it see a provider that the state alone needs
}
