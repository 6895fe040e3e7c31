package history

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/mend"
)

// A ResourceMove is one entry in the resources of a moved block.
type ResourceMove struct {
	From, To End
	At       diag.Position
}

// An End is an address in a unit, which is named by its ID. The unit may have been deleted.
type End struct {
	Unit    string
	Address address.Address
}

// ResourceMoves lists the entries of all blocks. A unit that has moved since is named as it is today.
func (h *History) ResourceMoves(ctx context.Context) []ResourceMove {
	var moves []ResourceMove
	for _, m := range h.Settings.ResourceMoves {
		from, to := h.PresentID(ctx, filepath.Join(h.Root, m.From)), h.PresentID(ctx, filepath.Join(h.Root, m.To))
		moves = append(moves, ResourceMove{End{from, m.FromAddress}, End{to, m.ToAddress}, h.Lang.Position(m.At)})
	}
	return moves
}

// A MoveGroup has the entries that their units join, which are carried as one.
type MoveGroup []ResourceMove

// Units lists their IDs, sorted.
func (g MoveGroup) Units() (ids []string) {
	for _, move := range g {
		ids = append(ids, move.From.Unit, move.To.Unit)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// MoveGroups parts the entries.
func (h *History) MoveGroups(ctx context.Context) (groups []MoveGroup) {
	for _, move := range h.ResourceMoves(ctx) {
		var joined MoveGroup
		for _, id := range []string{move.From.Unit, move.To.Unit} {
			if at := slices.IndexFunc(groups, func(g MoveGroup) bool { return slices.Contains(g.Units(), id) }); at >= 0 {
				joined, groups = append(joined, groups[at]...), slices.Delete(groups, at, at+1)
			}
		}
		groups = append(groups, append(joined, move))
	}
	return groups
}

// Gives reports whether an entry takes what is at a place.
func (h *History) Gives(ctx context.Context, at End) bool {
	return slices.ContainsFunc(h.ResourceMoves(ctx), func(m ResourceMove) bool { return m.From.Unit == at.Unit && m.From.Address.Covers(at.Address) })
}

// givesResources reports whether a block takes any from the unit with an ID.
func (h *History) givesResources(id string) bool {
	for _, m := range h.Settings.ResourceMoves {
		if filepath.Join(h.Root, m.From) == id {
			return true
		}
	}
	return false
}

// ResourceBlock returns the text of a block with one entry.
func (h *History) ResourceBlock(from, to End) string {
	units := strings.TrimSuffix(h.MovedBlock(from.Unit, to.Unit), "}\n")
	return fmt.Sprintf("%s\n  resources = {\n    %s = %s\n  }\n}\n", units, mend.Quote(from.Address.String()), mend.Quote(to.Address.String()))
}
