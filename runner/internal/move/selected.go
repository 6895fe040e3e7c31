package move

// A workspace that is selected by hand is so in one folder of one checkout. Each state goes to the workspace
// of its name, so a unit that has another selected would make again, or change, what is not meant.

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

// refuseOtherSelections is for the entries between units that remain.
func (g *group) refuseOtherSelections(ctx context.Context, sites visitors) error {
	for _, move := range g.moves {
		giver, receiver := g.unitAt(ctx, move.From.Unit), g.unitAt(ctx, move.To.Unit)
		if giver == nil || receiver == nil {
			continue
		}
		from, err := sites.of(ctx, giver)
		if err != nil {
			return err
		}
		to, err := sites.of(ctx, receiver)
		if err != nil {
			return err
		}
		if from.configured || to.configured || from.workspace == to.workspace {
			continue
		}
		if has, err := g.hasArrived(ctx, sites, g.lastEnd(move), true); err != nil {
			return err
		} else if has {
			continue
		}
		advice := "If they are to differ, give each its workspace in stackrun.hcl. If not, select the same for both"
		if !state.Holds(to.seen[to.workspace].State) {
			advice += ": " + selectCommand(receiver, from.workspace)
		}
		return &stack.Problem{Position: move.At, Detail: advice,
			Summary: fmt.Sprintf("%s has the workspace %q selected, and %s has %q", giver.Path, from.workspace, receiver.Path, to.workspace)}
	}
	return nil
}

// refuseUnselected is for a unit whose selection has stayed in the folder of a former self or a deleted giver, as `git pull` leaves it.
func (m *Mover) refuseUnselected(ctx context.Context, u *stack.Unit, s Site) error {
	if current, configured := s.Workspace(); configured || current != backend.DefaultWorkspace {
		return nil
	}
	h := m.Project.History()
	folders := h.EarlierIDs(m.idOf(u))[1:]
	for _, move := range h.ResourceMoves(ctx) {
		if move.To.Unit == m.idOf(u) {
			folders = append(folders, h.EarlierIDs(move.From.Unit)...)
		}
	}
	for _, folder := range folders {
		if h.LiveAt(ctx, folder) != nil {
			continue
		}
		if name := workdir.SelectedIn(folder); name != "" {
			return refusal(fmt.Sprintf("its plan is for the default workspace, while %q is still selected in what is left of %s", name, m.shown(folder)),
				fmt.Sprintf("Select that one here: %s. If the default one is meant, set TF_WORKSPACE=default, or remove what is left there", selectCommand(u, name)))
		}
	}
	return nil
}

func selectCommand(u *stack.Unit, workspace string) string {
	return hint.Command("run", u.Path, "--", "workspace", "select", "-or-create", workspace)
}
