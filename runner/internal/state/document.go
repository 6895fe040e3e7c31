package state

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack/module"
)

// A Document is a whole state as the engine gave it, secrets included.
type Document struct {
	*engine.State
	// Local says that it is a file on this machine.
	Local  bool
	fields map[string]json.RawMessage
}

// ParseDocument reads what `state pull` has printed, which is nothing where there is no state.
func ParseDocument(text []byte) (*Document, error) {
	d := &Document{State: &engine.State{}}
	if len(bytes.TrimSpace(text)) == 0 {
		return d, nil
	}
	err := json.NewDecoder(bytes.NewReader(text)).Decode(&d.fields)
	if err == nil {
		d.State, err = engine.ParseState(bytes.NewReader(text))
	}
	return d, err
}

// Text returns the state as `state push` takes it.
func (d *Document) Text() []byte { return d.with(nil) }

// Rewritten returns the text of the state's next version, with nothing changed.
func (d *Document) Rewritten() []byte { return d.with(map[string]any{"serial": d.Serial + 1}) }

// Emptied returns the text of the state's next version, with nothing in it.
func (d *Document) Emptied() []byte { return d.withOnly(map[string]any{}) }

// Marked returns the text of the state's next version, with nothing in it but the path from the unit's old folder to its new one.
func (d *Document) Marked(movedTo string) []byte {
	return d.withOnly(map[string]any{workdir.MovedOutput: map[string]string{"type": "string", "value": movedTo}})
}

func (d *Document) withOnly(outputs map[string]any) []byte {
	return d.with(map[string]any{"serial": d.Serial + 1, "outputs": outputs, "resources": []any{}, "check_results": nil})
}

func (d *Document) with(changes map[string]any) []byte {
	fields := map[string]any{}
	for name, value := range d.fields {
		fields[name] = value
	}
	maps.Copy(fields, changes)
	text, _ := json.Marshal(fields) // it was JSON
	return text
}

// OrNew returns the state, or if it does not exist an empty one that every supported engine reads.
func (d *Document) OrNew(lineage string) *Document {
	if d.Exists() {
		return d
	}
	empty, _ := ParseDocument(d.with(map[string]any{"version": 4, "terraform_version": "1.3.0", "lineage": lineage, "serial": 0, "outputs": map[string]any{}})) // it is a state
	return empty
}

// MovedTo returns the path from a unit's folder to the one that its state was carried to, or "".
func MovedTo(s *engine.State) string {
	if mark, marked := s.Outputs[workdir.MovedOutput]; marked && s.Resources == 0 {
		return module.InputText(mark.Value)
	}
	return s.MovedTo
}

// Unmarked takes the mark of a state that was carried away out of its outputs, and keeps it in MovedTo.
func Unmarked(s *engine.State) *engine.State {
	if MovedTo(s) == "" {
		return s
	}
	return &engine.State{Lineage: s.Lineage, Serial: s.Serial, Content: s.Content, Notes: s.Notes, MovedTo: MovedTo(s)}
}

// Holds reports whether a state has any resource or output of its unit's.
func Holds(s *engine.State) bool { return !Unmarked(s).Empty() }
