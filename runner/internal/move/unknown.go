package move

// A unit without a state may be new, or its state may be at an earlier place. Where that place cannot be read,
// only the user can tell, and says so in stackrun.hcl. That never overrules a state which can be read.

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack"
)

// refuseUnknown returns nil for a unit that is declared new.
func (m *Mover) refuseUnknown(u *stack.Unit, summary, detail string) error {
	h := m.Project.History()
	if h.IsDeclaredNew(u) {
		return nil
	}
	return &stack.Problem{Unit: u.Path, Summary: summary,
		Detail: fmt.Sprintf("%s\nIf nothing of this unit exists yet, add to %s, until it is applied:\nunit %q { new = true }", detail, h.Show(h.SettingsFile(u.Dir, u.Dir)), m.rootPath(u.ID))}
}

// readIfAny is [Mover.readPast] for a place at which no state need ever have been. One whose bucket does not exist has none.
func (m *Mover) readIfAny(ctx context.Context, u, past *stack.Unit) (contents, error) {
	c, err := m.readPast(ctx, u, past)
	if failure, ok := errors.AsType[*engine.Error](err); ok && failure.MissingBucket() {
		return contents{State: &engine.State{}}, nil
	}
	return c, err
}
