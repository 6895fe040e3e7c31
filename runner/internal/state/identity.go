package state

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/module"
)

// An Identity names one of the states that a unit may have.
type Identity struct {
	// Unit is the unit's [journal.Home].
	Unit string
	// Key differs between any two of the unit's states, and is the same in every checkout.
	Key       string
	Backend   string
	Workspace string
	// File is set for a local state.
	File string
	// byFlag says that -state names the file.
	byFlag bool

	// formerKey names the record that the first release has left. Several
	// states may share it, unless formerKeyIsExact.
	formerKey        string
	formerKeyIsExact bool
}

// A Choice is all that has decided which state an engine uses.
type Choice struct {
	// Root, Unit and WorkingDir are the folders of the project, of the unit and of its engine.
	Root, Unit, WorkingDir string
	// Backend is as init has confirmed it, and Written as the files have it.
	Backend backend.Record
	Written backend.Config
	// OnlyWritten says that no -backend-config, variable or hook has had a say.
	OnlyWritten bool
	Workspace   string
	// StateFlag is the value of -state, or "".
	StateFlag string
	Env       map[string]string
}

// Identity names the chosen state. Stored records and plans have its Key, so that must never change.
func (c Choice) Identity() Identity {
	id := Identity{Unit: c.Unit, Backend: c.Backend.Kind, Workspace: c.Workspace, formerKey: c.formerKey(), formerKeyIsExact: c.OnlyWritten}
	key := digest.New("state", id.Backend, id.Workspace)
	if id.Backend == "local" {
		path := filepath.Clean(cmp.Or(c.StateFlag, c.Backend.LocalFile(c.Workspace)))
		id.File, id.byFlag = hint.Below(c.WorkingDir, path), c.StateFlag != ""
		if fromRoot := hint.Relative(c.Root, path); filepath.IsAbs(path) && filepath.IsLocal(fromRoot) {
			path = "//" + fromRoot // it moves with the checkout
		}
		key.Add(path)
	} else {
		for _, part := range c.Backend.Address(c.Env) {
			key.Add(part)
		}
	}
	id.Key = key.String()[:20]
	return id
}

// formerKey is the name that the first release gave a state's record.
func (c Choice) formerKey() string {
	kind := cmp.Or(c.Written.Kind, "local")
	d := digest.New(kind, c.Workspace)
	for _, name := range []string{"address", "bucket", "container_name", "key", "path", "prefix", "storage_account_name"} {
		if value, ok := c.Written.Settings[name]; ok && value.IsWhollyKnown() && kind != "local" {
			d.Add(name, module.InputText(value))
		}
	}
	return d.String()[:12]
}

// RefuseFlag is for `state pull` and `state push`, which take no -state, and would go to another file.
func (id Identity) RefuseFlag(unit string) error {
	if !id.byFlag {
		return nil
	}
	return fmt.Errorf("the state of %s is named by -state, which the engine's `state pull` and `state push` do not take\n"+
		"Name it as the path of a local backend first. Or move the file or its resources yourself, and remove the moved block", unit)
}

// Same reports whether two units' identities name one state.
func Same(a, b Identity) bool {
	if a.File == "" || b.File == "" {
		return a.File == b.File && a.Key == b.Key
	}
	fileA, errA := os.Stat(a.File)
	fileB, errB := os.Stat(b.File)
	return a.File == b.File || errA == nil && errB == nil && os.SameFile(fileA, fileB)
}

// Record returns how the state's last apply here ended: the zero record if there was none.
func (id Identity) Record() (journal.Record, error) {
	record, err := journal.ReadRecord(id.Unit, id.Key)
	if record != nil {
		return *record, nil
	}
	if err == nil {
		record, err = journal.ReadRecord(id.Unit, id.formerKey)
	}
	switch {
	case record == nil:
		return journal.Record{}, err
	case id.formerKeyIsExact:
		return *record, nil
	}
	// It may be another state's, so it counts only where it makes stackrun more careful.
	return journal.Record{Unfinished: record.Unfinished, SecretOutputs: record.SecretOutputs}, nil
}

// SaveRecord replaces the state's record.
func (id Identity) SaveRecord(record journal.Record) error {
	if err := record.Save(id.Unit, id.Key); err != nil || !id.formerKeyIsExact {
		return err
	}
	return journal.RemoveRecord(id.Unit, id.formerKey)
}
