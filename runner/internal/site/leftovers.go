package site

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/backend"
)

// An engine that meets a full disk leaves files that would stop every later run, and hold nothing.

// removeUnusedStateFile removes the empty file that an engine makes in order to lock a
// new local state, if it got no further. Any other empty state may have had resources.
func (s *Site) removeUnusedStateFile(err error) {
	if failure, ok := errors.AsType[*engine.Error](err); !ok || !failure.LockNotWritten() {
		return
	}
	if _, err := engine.ReadState(s.stateFile); errors.Is(err, engine.ErrEmptyFile) {
		os.Remove(s.stateFile) // or else the next run says what to do
	}
}

// removeBrokenBackendFile lets init begin anew, as in a new checkout.
func (s *Site) removeBrokenBackendFile() {
	path := filepath.Join(s.dataDir(), backend.RecordFile)
	if text, err := os.ReadFile(path); err == nil && !json.Valid(text) {
		os.Remove(path) // or else init fails, and names it
	}
}
