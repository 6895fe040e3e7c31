package engine

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// The entries of a plan file that hold the state before and after its refresh.
const (
	storedEntry    = "tfstate-prev"
	refreshedEntry = "tfstate"
)

// PriorState returns the state that the plan started from, which spares a
// process to pull it. There is none to be had from an encrypted plan.
func (p *Plan) PriorState() (*State, bool) {
	archive, err := zip.OpenReader(p.File)
	if err != nil {
		return nil, false
	}
	defer archive.Close()
	// The first has the stored values, and the second their lineage and serial.
	stored, storedErr := archive.Open(storedEntry)
	refreshed, refreshedErr := archive.Open(refreshedEntry)
	if storedErr != nil || refreshedErr != nil {
		return nil, false
	}
	defer stored.Close()
	defer refreshed.Close()
	state, err := ParseState(stored)
	if err != nil {
		return nil, false
	}
	state.Lineage, state.Serial = "", 0
	s := stream{json.NewDecoder(refreshed)}
	err = s.object(func(name string) error {
		switch name {
		case "lineage":
			return s.Decode(&state.Lineage)
		case "serial":
			return s.Decode(&state.Serial)
		}
		return s.skip()
	})
	return state, err == nil
}

// ErrOpaquePlan says that only the engine can read a plan file, as when it is encrypted.
var ErrOpaquePlan = errors.New("the plan file is encrypted")

// Unappliable returns a copy of the plan file that engines show as it is, but
// refuse to apply: it claims to be made from a state that no backend has.
func (p *Plan) Unappliable() ([]byte, error) {
	return p.withState(func(state map[string]json.RawMessage) error {
		// Engines compare the lineage only with a state that has one, and the serial always.
		state["lineage"], state["serial"] = json.RawMessage(`"speculative-plan"`), json.RawMessage("4611686018427387904")
		return nil
	})
}

// withState returns a copy of the plan file, with a change to the state that its apply starts from.
func (p *Plan) withState(change func(map[string]json.RawMessage) error) ([]byte, error) {
	content, err := os.ReadFile(p.File)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, ErrOpaquePlan
	}
	var out bytes.Buffer
	copied := zip.NewWriter(&out)
	for _, entry := range archive.File {
		if entry.Name == refreshedEntry {
			err = copyChanged(copied, entry, change)
		} else {
			err = copied.Copy(entry)
		}
		if err != nil {
			return nil, err
		}
	}
	err = copied.Close()
	return out.Bytes(), err
}

func copyChanged(to *zip.Writer, entry *zip.File, change func(map[string]json.RawMessage) error) error {
	from, err := entry.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	text, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	var state map[string]json.RawMessage
	if err := json.Unmarshal(text, &state); err != nil {
		return err
	}
	if err := change(state); err != nil {
		return err
	}
	file, err := to.Create(entry.Name)
	if err != nil {
		return err
	}
	return json.NewEncoder(file).Encode(state)
}
