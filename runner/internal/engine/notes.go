package engine

// stackrun keeps notes in a state as the instances of a data source that no code declares. Of all that a
// state can hold, only that is no change in a plan, needs no provider, and harms nothing when an engine
// drops it. Every plan does drop it, so the notes are put back into the plan file, and one write has both.

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
)

const (
	notesType, notesName = "terraform_remote_state", "stackrun_moved"
	// NotesAddress is the data source whose instances are the notes.
	NotesAddress = "data." + notesType + "." + notesName
)

type storedNote struct {
	Name          string `json:"index_key"`
	SchemaVersion int    `json:"schema_version"`
	Attributes    struct {
		Backend string `json:"backend"`
		Outputs struct {
			Value string `json:"value"`
			Type  string `json:"type"`
		} `json:"outputs"`
	} `json:"attributes"`
}

type storedNotes struct {
	Mode      string       `json:"mode"`
	Type      string       `json:"type"`
	Name      string       `json:"name"`
	Provider  string       `json:"provider"`
	Instances []storedNote `json:"instances"`
}

// note reads one instance of that data source.
func (r *stateReader) note() error {
	var note storedNote
	if r.state.Notes == nil {
		r.state.Notes = map[string]string{}
	}
	err := r.Decode(&note)
	r.state.Notes[note.Name] = note.Attributes.Outputs.Value
	return err
}

func areNotes(resource json.RawMessage) bool {
	var stored struct{ Mode, Type, Name string }
	return bytes.Contains(resource, []byte(notesName)) && json.Unmarshal(resource, &stored) == nil && stored.Mode+"."+stored.Type+"."+stored.Name == NotesAddress
}

// WithNotes returns the resources of a state with these notes in place of those that they have.
func WithNotes(resources []json.RawMessage, notes map[string]string) []json.RawMessage {
	resources = slices.DeleteFunc(append([]json.RawMessage{}, resources...), areNotes)
	if len(notes) == 0 {
		return resources
	}
	stored := storedNotes{Mode: "data", Type: notesType, Name: notesName, Provider: `provider["terraform.io/builtin/terraform"]`}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		note := storedNote{Name: name}
		note.Attributes.Backend, note.Attributes.Outputs.Value, note.Attributes.Outputs.Type = "local", notes[name], "string"
		stored.Instances = append(stored.Instances, note)
	}
	text, _ := json.Marshal(stored) // it has only strings
	return append(resources, text)
}

// KeepNotes changes the plan file, so that its apply leaves these notes in the state. It may fail with [ErrOpaquePlan].
func (p *Plan) KeepNotes(notes map[string]string) error {
	content, err := p.withState(func(state map[string]json.RawMessage) (err error) {
		var resources []json.RawMessage
		if err = json.Unmarshal(state["resources"], &resources); err == nil {
			state["resources"], err = json.Marshal(WithNotes(resources, notes))
		}
		return err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(p.File, content, 0o600)
}
