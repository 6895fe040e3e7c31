// Package lastinit tells why a unit's backend differs from that of its last init.
//
// An engine stops at any such change, as it cannot know whether the state is to move along. There are
// two causes. The run may ask for another state of the same files, by -backend-config or by a variable
// such as a pull request's number: then nothing must move. Or the files were edited, and going on
// would leave the old state's resources behind. A [Note] in the data folder keeps what tells the two apart.
package lastinit

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/stack/backend"
)

const fileName = "stackrun-backend-v1.json"

// Sources are what chooses a unit's backend, apart from the flags of a run.
type Sources struct {
	// Path is the unit's from the project's root, which a key may be made from.
	Path string `json:"path"`
	// Literal is a digest of what only an edit can change, such as the backend block.
	Literal string `json:"literal"`
	// Computed is the text of what a unit file computes, and Files a digest of the files that it is computed from.
	Computed string `json:"-"`
	Files    string `json:"files"`
	// Passed has a digest of each file that the run's flags name, by its name.
	Passed map[string]string `json:"passed"`
	// Env is the environment. A note has only the variables whose values the engine's record holds anyway.
	Env map[string]string `json:"env"`
}

// A Note is the sources of the last init.
type Note struct {
	Sources
	ComputedSum string `json:"computed"`
	// Earlier is Passed for the files that only the inits before it were given.
	Earlier map[string]string `json:"earlier,omitempty"`
	// RecordSum tells whether another program has run init since.
	RecordSum string `json:"record"`
}

func sum(text string) string { return digest.New(text).String() }

// Write notes the sources of the init whose record is in a data folder.
func Write(dataDir string, now Sources) error {
	record, err := os.ReadFile(filepath.Join(dataDir, backend.RecordFile))
	if err != nil {
		return nil // there is no backend
	}
	note := Note{Sources: now, ComputedSum: sum(now.Computed), RecordSum: sum(string(record))}
	note.Env, note.Earlier = map[string]string{}, map[string]string{}
	var before Note
	if text, _ := os.ReadFile(filepath.Join(dataDir, fileName)); json.Unmarshal(text, &before) == nil { // the first init has none
		maps.Copy(note.Earlier, before.Earlier)
		maps.Copy(note.Earlier, before.Passed)
		maps.DeleteFunc(note.Earlier, func(name, _ string) bool { return now.Passed[name] != "" })
	}
	for name, value := range now.Env {
		if value != "" && strings.Contains(now.Computed, value) && strings.Contains(string(record), value) {
			note.Env[name] = value
		}
	}
	text, _ := json.Marshal(note) // strings cannot fail
	return os.WriteFile(filepath.Join(dataDir, fileName), text, 0o600)
}

// Read returns the note of the last init in a data folder, or nil if that was not stackrun's.
func Read(dataDir string) *Note {
	var note Note
	text, _ := os.ReadFile(filepath.Join(dataDir, fileName))
	record, _ := os.ReadFile(filepath.Join(dataDir, backend.RecordFile))
	if json.Unmarshal(text, &note) != nil || note.RecordSum != sum(string(record)) {
		return nil
	}
	return &note
}

// Edited reports whether an edit of the files may have changed the backend since the note.
func (n *Note) Edited(now Sources) bool {
	switch {
	case n.Literal != now.Literal, anyEdited(n.Passed, now.Passed):
		return true
	case n.ComputedSum == sum(now.Computed), n.Path == now.Path && n.Files == now.Files:
		return false
	}
	return !n.differsByVariable(now)
}

// EditedEarlier reports whether a file that is passed now has been edited since an init before the last one was given it.
func (n *Note) EditedEarlier(now Sources) bool { return anyEdited(n.Earlier, now.Passed) }

func anyEdited(then, now map[string]string) bool {
	for name, content := range now {
		if old, passed := then[name]; passed && old != content {
			return true
		}
	}
	return false
}

// differsByVariable reports whether putting back the old value of one variable, in one place or in all, gives the old text.
func (n *Note) differsByVariable(now Sources) bool {
	for name, old := range n.Env {
		value := now.Env[name]
		if value == "" || value == old {
			continue
		}
		if sum(strings.ReplaceAll(now.Computed, value, old)) == n.ComputedSum {
			return true
		}
		for at := range now.Computed {
			if rest, found := strings.CutPrefix(now.Computed[at:], value); found && sum(now.Computed[:at]+old+rest) == n.ComputedSum {
				return true
			}
		}
	}
	return false
}
