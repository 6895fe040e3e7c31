package engine

// An encrypted plan file cannot take notes along, so its apply drops them. They are put back by the sequel of the
// apply's supervisor, which is this binary again. So they are not lost if stackrun is killed while the engine works.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// pushVariable has the command that writes a state, as JSON.
	pushVariable = "STACKRUN_NOTES_PUSH"
	// noteVariable is followed by a number. Each note has one, since a variable may hold only 128 KiB.
	noteVariable = "STACKRUN_NOTE_"
	// pullPatience keeps a stalled backend from holding up the next run for good.
	pullPatience = 2 * time.Minute
)

// NotesSequel returns the Sequel for an apply that drops these notes. The session must be fit for `state push`, which gets the flags.
func (s Session) NotesSequel(notes map[string]string, flags []string) []string {
	push, _ := json.Marshal(slices.Concat([]string{s.Engine.Path, "state", "push"}, flags, []string{"-"})) // it has only strings
	env := append(s.job(nil).Env, pushVariable+"="+string(push))
	for i, name := range slices.Sorted(maps.Keys(notes)) {
		note, _ := json.Marshal(map[string]string{name: notes[name]}) // as above
		env = append(env, noteVariable+strconv.Itoa(i)+"="+string(note))
	}
	return env
}

func init() {
	if push, ok := os.LookupEnv(pushVariable); ok {
		if putNotesBack(push) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// putNotesBack leaves a state that has any as it is: the apply has not written it.
func putNotesBack(encodedPush string) error {
	var push, env []string
	notes := map[string]string{}
	err := json.Unmarshal([]byte(encodedPush), &push)
	for _, entry := range os.Environ() {
		switch name, value, _ := strings.Cut(entry, "="); {
		case strings.HasPrefix(name, noteVariable):
			err = errors.Join(err, json.Unmarshal([]byte(value), &notes))
		case name != pushVariable:
			env = append(env, entry)
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), pullPatience)
	defer cancel()
	pull := exec.CommandContext(ctx, push[0], "state", "pull", "-no-color")
	pull.Env, pull.WaitDelay = env, time.Second
	text, err := pull.Output()
	if err != nil {
		return err
	}
	var fields map[string]json.RawMessage
	var state struct {
		Serial    uint64
		Resources []json.RawMessage
	}
	if err := errors.Join(json.Unmarshal(text, &fields), json.Unmarshal(text, &state)); err != nil || len(fields) == 0 || slices.ContainsFunc(state.Resources, areNotes) {
		return err
	}
	fields["serial"] = strconv.AppendUint(nil, state.Serial+1, 10)
	fields["resources"], _ = json.Marshal(WithNotes(state.Resources, notes)) // it was JSON
	text, _ = json.Marshal(fields)
	write := exec.Command(push[0], push[1:]...)
	write.Env, write.Stdin = env, bytes.NewReader(text)
	return write.Run()
}
