package site

// An instance's first init starts from an empty data folder, so the engine cannot see what it would
// for an edited backend: that the root was applied to a state which none of the instances has.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/backend"
)

// beginInstance readies the data folder of an instance that has had no init here.
func (s *Site) beginInstance(ctx context.Context) error {
	if s.Unit.Instance == "" || exists(filepath.Join(s.dataDir(), backend.RecordFile)) {
		return nil
	}
	if former, ok := s.Unit.StateOfNoInstance(ctx); ok && !s.holdsNothing(ctx, former.Record, former.Workspace) {
		return fmt.Errorf("the root module was last run with the state %s, which may have resources and is no instance's\n"+
			"An instance that is meant to have them would create them again: "+
			"in stackrun.hcl, give it that state, or carry the state over with a moved block from %s to the instance. If it is to stay as it is, move away %s",
			former.Name, hint.Relative(s.services.Project.Root, s.Unit.Dir), hint.Relative(s.services.Project.Dir, former.Evidence))
	}
	// Without a record, an engine offers to copy the folder's local states, which are the other instances', into the backend.
	config := s.Backend().Resolve().Config
	record, known := config.LocalRecord()
	if !known || config.Kind != "local" {
		return nil
	}
	if err := os.MkdirAll(s.dataDir(), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dataDir(), backend.RecordFile), record.LocalText(), 0o600)
}
