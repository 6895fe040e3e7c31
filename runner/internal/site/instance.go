package site

// The instances of a root module run side by side in its folder, each with its own lock, records and data
// folder. They take turns only where an engine writes to the folder itself: at init, for the dependency
// lock file, and at plans and applies if the module makes files or runs programs.

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
)

// home has the unit's locks and records, and names it in the run's caches.
func (s *Site) home() string { return journal.Home(s.Unit.Dir, s.Unit.Instance) }

// inTurn runs action while no other instance of the folder does the same work.
func (s *Site) inTurn(ctx context.Context, work string, action func() error) error {
	if s.Unit.Instance == "" {
		return action()
	}
	end, err := journal.TakeTurn(ctx, s.Unit.Dir, work, func() {
		s.Watcher.Line(engine.Line{Text: "stackrun: waiting for another instance that writes to the folder"})
	})
	if err != nil {
		return err
	}
	defer end()
	return action()
}

// writing runs a plan or an apply.
func (s *Site) writing(ctx context.Context, action func() error) error {
	if s.Unit.Instance == "" || !s.Module.MayWriteFiles() {
		return action()
	}
	return s.inTurn(ctx, "write", action)
}

// claimUnsavedState takes a state that the backend has refused out of the shared folder, where
// it would be taken for any instance's, and where the next such failure would overwrite it.
func (s *Site) claimUnsavedState(err error) {
	failure, ok := errors.AsType[*engine.Error](err)
	if own := s.ownUnsavedFile(); ok && own != "" && strings.Contains(failure.Error(), erroredState) {
		_ = os.Rename(filepath.Join(s.dir.Path, erroredState), own) // one that stays stops all instances
	}
}

const erroredState = "errored.tfstate"

// ownUnsavedFile is "" for a unit that has its folder to itself.
func (s *Site) ownUnsavedFile() string {
	if s.Unit.Instance == "" {
		return ""
	}
	return filepath.Join(s.dir.Path, "errored@"+s.Unit.Instance+".tfstate")
}
