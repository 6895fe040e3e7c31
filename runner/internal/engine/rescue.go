package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// dumpedState returns the state in a line of `apply -json`. An engine prints it
// as a last resort, when it can write neither to the backend nor errored.tfstate.
func dumpedState(line string) json.RawMessage {
	if !strings.HasPrefix(line, "{") || !strings.Contains(line, `"Emergency state dump"`) {
		return nil
	}
	var message struct {
		State json.RawMessage `json:"state"`
	}
	_ = json.Unmarshal([]byte(line), &message) // any other line has no state
	return message.State
}

// rescue gets the only copy of a state to the user, and says how. It is printed
// even if it could be saved elsewhere, since a CI job leaves nothing but its log.
func (s Session) rescue(state json.RawMessage) (where string) {
	errored := cmp.Or(s.UnsavedFile, filepath.Join(s.Dir, "errored.tfstate"))
	if saved, err := saveCopy(s.Dir, state); err == nil {
		if os.Rename(saved, errored) == nil {
			return "stackrun could then write that state to " + errored + "."
		}
		os.Remove(saved)
	}
	where = "stackrun has printed that state on stderr, with its secrets"
	if saved, err := saveCopy(os.TempDir(), state); err == nil {
		where += ", and saved it as " + saved
	}
	text := fmt.Sprintf("The state of %s could be saved neither in its backend nor there. The next line is its only lasting copy: "+
		"make room on the disk, save that line as %s, and push it. "+
		"If the state is a local file and the push is refused, copy it over that file instead.\n%s", s.Dir, errored, state)
	if s.Rescue != nil {
		s.Rescue(text)
	} else {
		fmt.Fprintln(os.Stderr, text)
	}
	return where + "."
}

func saveCopy(dir string, state []byte) (path string, err error) {
	file, err := os.CreateTemp(dir, "errored-*.tfstate")
	if err != nil {
		return "", err
	}
	_, err = file.Write(state)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
