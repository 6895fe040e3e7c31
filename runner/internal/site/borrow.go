package site

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// borrowedOverride sorts after the user's own override files.
const borrowedOverride = "zzz_stackrun_override.tf"

// Borrow makes plans see a snapshot in place of the unit's state, until leave is called.
// They are made in a twin of the working directory, and can never be applied.
func (s *Site) Borrow(ctx context.Context, snapshot *Snapshot) (leave func(), err error) {
	if err := s.Initialized(ctx, nothing); err != nil {
		return nil, err
	}
	home := s.services.PrivatePath(".borrowed")
	file := hclwrite.NewFile()
	backend := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{"local"}).Body()
	backend.SetAttributeValue("path", cty.StringVal(filepath.Join(home, "default.tfstate")))
	backend.SetAttributeValue("workspace_dir", cty.StringVal(filepath.Join(home, "workspaces")))
	twin := scratch{files: map[string][]byte{borrowedOverride: file.Bytes()}, env: map[string]string{"TF_DATA_DIR": home, "TF_WORKSPACE": s.workspace()}}
	var remove func()
	if twin.dir, remove, err = s.dir.Scratch(twin.files); err != nil {
		return nil, err
	}
	s.scratch = twin
	leave = func() {
		s.scratch = scratch{}
		remove()
		os.RemoveAll(home) // or else it goes with the private folder
	}
	if err := s.fillBorrowed(ctx, home, snapshot); err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// fillBorrowed has the engine store the snapshot, since it may have to be encrypted.
func (s *Site) fillBorrowed(ctx context.Context, home string, snapshot *Snapshot) error {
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
		s.passVariablesByEnv(session)
		s.inScratch(session)
	}
	flags := append([]string{"-get=false"}, s.earlyVariableFlags()...)
	if err := s.drive(ctx, step{command: "init", adjust: adjust, do: func(d engine.Driver) error { return d.Init(ctx, flags) }}); err != nil {
		return err
	}
	return s.pushWith(ctx, adjust, snapshot.with(nil))
}
