package move

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

var errKilled = errors.New("killed")

// A store is a backend in memory. It is killed once writesLeft is used up.
type store struct {
	key        string
	states     map[string][]byte
	writesLeft *int
}

func (store) Workspace() (string, bool) { return "default", false }

func (s store) Workspaces(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(s.states)), nil
}

func (s store) Identity(_ context.Context, workspace string) (state.Identity, error) {
	return state.Identity{Key: s.key + workspace}, nil
}

func (s store) Pull(_ context.Context, workspace string) (*state.Document, error) {
	return state.ParseDocument(s.states[workspace])
}

func (s store) Push(_ context.Context, workspace string, text []byte) error {
	if *s.writesLeft--; *s.writesLeft < 0 {
		return errKilled
	}
	s.states[workspace] = text
	return nil
}

func (s store) read(t *testing.T, workspace string) *state.Document {
	t.Helper()
	d, err := s.Pull(t.Context(), workspace)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func stateWith(name string) []byte {
	return fmt.Appendf(nil, `{"version":4,"serial":3,"lineage":%[1]q,"outputs":{},"resources":[{"mode":"managed","type":"a","name":%[1]q,"instances":[{}]}]}`, name)
}

// newTransfer has a resource in each of two workspaces at the old place.
func newTransfer(writes int) (t transfer, old, own store) {
	old = store{"old", map[string][]byte{"default": stateWith("default"), "prod": stateWith("prod")}, &writes}
	own = store{"new", map[string][]byte{}, &writes}
	return transfer{isTaken: func(string) bool { return false }, isReusers: func(load) (bool, error) { return false, nil },
		from: old, to: own, former: &stack.Unit{Path: "db"}, unit: &stack.Unit{Path: "pg"}, whole: whole{mark: "../pg"}, notice: func(string) {}}, old, own
}

func TestAKillAtAnyWriteIsRepairedByRunningAgain(t *testing.T) {
	for writes := range 6 {
		move, old, own := newTransfer(writes)
		if _, err := move.carry(t.Context()); !errors.Is(err, errKilled) {
			t.Fatalf("with %d writes: %v", writes, err)
		}
		anyLeft, uncopied, err := move.survey(t.Context())
		if err != nil || !anyLeft || (uncopied != nil) == (own.read(t, "default").Resources == 1) {
			t.Errorf("after %d writes the survey gives %v, %v, %v", writes, anyLeft, uncopied, err)
		}
		*old.writesLeft = 6
		if carried, err := move.carry(t.Context()); !carried || err != nil {
			t.Fatalf("after %d writes: %v, %v", writes, carried, err)
		}
		for workspace := range old.states {
			if got, mark := own.read(t, workspace).Addresses, state.MovedTo(old.read(t, workspace).State); !slices.Equal(got, []string{"a." + workspace}) || mark != "../pg" {
				t.Errorf("after %d writes %s has %v, and the mark %q", writes, workspace, got, mark)
			}
		}
	}
}

func TestAConflictInOneWorkspaceLeavesAllUnwritten(t *testing.T) {
	move, _, own := newTransfer(0)
	own.states["prod"] = stateWith("other")
	_, err := move.carry(t.Context())
	if conflict, ok := errors.AsType[*conflictError](err); !ok || conflict.workspace != "prod" {
		t.Errorf("got %v", err)
	}
}

func TestOneStateUnderTwoSpellingsIsNotEmptied(t *testing.T) {
	move, old, own := newTransfer(6)
	own.states = old.states
	move.to = own
	if carried, err := move.carry(t.Context()); carried || err != nil || old.read(t, "prod").Resources != 1 {
		t.Errorf("got %v, %v", carried, err)
	}
}

func TestAKillDoesNotLoseWhereAPlacesEarlierUnitHasGone(t *testing.T) {
	for writes := range 5 {
		move, old, own := newTransfer(writes)
		delete(old.states, "prod")
		earlier, _ := state.ParseDocument(stateWith("earlier"))
		own.states["default"], move.origin, move.rootPath = earlier.Marked("../cache"), "db", "pg"
		_, _ = move.carry(t.Context())
		*old.writesLeft = 4
		if _, err := move.carry(t.Context()); err != nil {
			t.Fatalf("after %d writes: %v", writes, err)
		}
		marks, err := state.MarksOf(own.read(t, "default").State)
		if err != nil || len(marks) != 1 || marks[0].Kind != state.Vacated || fmt.Sprint(marks[0].Others) != fmt.Sprint([]state.Place{{Unit: "cache"}}) {
			t.Errorf("after %d writes the marks are %v, %v", writes, marks, err)
		}
	}
}
