// Package states reads states, and remembers them by identity: for the run in
// memory, and between runs in a record of how their last apply here ended.
package states

import (
	"errors"
	"fmt"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
)

// An Identity names one of the states that a unit may have.
type Identity struct {
	// Unit is the unit's folder.
	Unit string
	// Key differs between any two of the unit's states, and is the same in every checkout.
	Key       string
	Backend   string
	Workspace string
	// File is set for a local state.
	File string

	// FormerKey names the record that a release without Key has left. Several
	// states may share it, unless FormerKeyIsExact.
	FormerKey        string
	FormerKeyIsExact bool
}

// A Store holds the states of one run. The zero value is empty, and it is safe
// for concurrent use.
type Store struct {
	// latest has, by a unit's folder, the state that the unit was last seen with.
	latest sync.Map
}

type entry struct {
	key   string
	state *engine.State
}

// Peek returns the state if that takes no engine, and otherwise nil.
func (s *Store) Peek(id Identity) (*engine.State, error) {
	if id.File != "" {
		state, err := engine.ReadState(id.File)
		if err == nil {
			return state, nil
		}
		if !errors.Is(err, engine.ErrEncrypted) {
			return nil, damaged(id.File, err)
		}
	}
	if known, ok := s.latest.Load(id.Unit); ok && known.(entry).key == id.Key {
		return known.(entry).state, nil
	}
	return nil, nil
}

// Read returns the state, for which it calls pull if it has to.
func (s *Store) Read(id Identity, pull func() (*engine.State, error)) (*engine.State, error) {
	if state, err := s.Peek(id); state != nil || err != nil {
		return state, err
	}
	state, err := pull()
	if err != nil {
		return nil, err
	}
	s.Remember(id, state)
	return state, nil
}

// Remember notes a state that an engine has told of on its way.
func (s *Store) Remember(id Identity, state *engine.State) {
	s.latest.Store(id.Unit, entry{id.Key, state})
}

// Forget drops the state of the unit in a folder, because something may have changed it.
func (s *Store) Forget(unit string) { s.latest.Delete(unit) }

// A DamagedError says that a local state cannot be read. An engine would take an
// empty file for a new state.
type DamagedError struct {
	File  string
	Cause error
	// Backup is the state before the file's last write, or nil.
	Backup *engine.State
}

func damaged(file string, cause error) error {
	fault := &DamagedError{File: file, Cause: cause}
	if backup, err := engine.ReadState(file + ".backup"); err == nil && backup.Exists() {
		fault.Backup = backup
	}
	return fault
}

func (e *DamagedError) Error() string { return fmt.Sprintf("the state file %v: %s", e.Cause, e.File) }

func (e *DamagedError) Unwrap() error { return e.Cause }

// Record returns how the state's last apply here ended: the zero record if there was none.
func (id Identity) Record() (journal.Record, error) {
	record, err := journal.ReadRecord(id.Unit, id.Key)
	if record != nil {
		return *record, nil
	}
	if err == nil {
		record, err = journal.ReadRecord(id.Unit, id.FormerKey)
	}
	switch {
	case record == nil:
		return journal.Record{}, err
	case id.FormerKeyIsExact:
		return *record, nil
	}
	// It may be another state's, so it counts only where it makes stackrun more careful.
	return journal.Record{Unfinished: record.Unfinished, SecretOutputs: record.SecretOutputs}, nil
}

// SaveRecord replaces the state's record.
func (id Identity) SaveRecord(record journal.Record) error {
	if err := record.Save(id.Unit, id.Key); err != nil || !id.FormerKeyIsExact {
		return err
	}
	return journal.RemoveRecord(id.Unit, id.FormerKey)
}
