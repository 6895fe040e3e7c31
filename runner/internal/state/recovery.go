package state

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/backend"
)

// A Recovery tells the user how to get back a unit's state that is damaged, or that its backend has refused.
type Recovery struct {
	// Unit is the unit's path from UserDir, where the user types commands.
	Unit, UserDir string
	// WorkingDir is where the engine runs.
	WorkingDir string
	// File is set for a local state.
	File string
	// Unsaved is the name of the refused state in WorkingDir, if that is not the engine's.
	Unsaved string
}

// Advise adds the way out to an error about a damaged state file, and leaves any other as it is.
func (r Recovery) Advise(err error) error {
	damage, ok := errors.AsType[*damagedError](err)
	if !ok {
		return err
	}
	backupFile := damage.file + ".backup"
	damage.file = hint.Relative(r.UserDir, damage.file)
	if errors.Is(err, engine.ErrInUse) {
		return fmt.Errorf("%w\nRun this again when that has ended", damage)
	}
	advice := "There is no backup beside it. Restore it from your own, or, if the unit has made nothing, delete the file"
	if backup, err := engine.ReadState(backupFile); err == nil && backup.Exists() {
		advice = fmt.Sprintf("The state before its last write is in %s.backup (%d resources). Copy that over it, and import what was made since", damage.file, backup.Resources)
	}
	return fmt.Errorf("%w\n%s; then check with %s", damage, advice, hint.Command("plan", r.Unit))
}

// A damagedError says that a local state cannot be read. An engine would take an empty file for a new state.
type damagedError struct {
	file  string
	cause error
}

func (e *damagedError) Error() string { return fmt.Sprintf("the state file %v: %s", e.cause, e.file) }

func (e *damagedError) Unwrap() error { return e.cause }

// UnsavedFile is where an engine leaves a state that the backend has refused.
func (r Recovery) UnsavedFile() string {
	return filepath.Join(r.WorkingDir, cmp.Or(r.Unsaved, backend.ErroredFile))
}

// UnsavedAdvice says what to do with that file.
func (r Recovery) UnsavedAdvice() string {
	file, push := hint.Relative(r.UserDir, r.UnsavedFile()), hint.Command("run", r.Unit, "--", "state", "push", filepath.Base(r.UnsavedFile()))
	if _, err := engine.ReadState(r.UnsavedFile()); err != nil && !errors.Is(err, engine.ErrEncrypted) {
		return fmt.Sprintf("%s is incomplete. Replace it with the state that the run printed, and push that with %s.", file, push)
	}
	advice := fmt.Sprintf("That state is kept in %s. Push it with %s, or delete the file to discard it.", file, push)
	if r.File != "" { // the write that failed may have cut it short, or left its serial as it was
		advice += fmt.Sprintf(" If the push is refused, copy it over %s instead.", hint.Relative(r.UserDir, r.File))
	}
	return advice
}
