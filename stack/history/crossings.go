package history

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Crossing is a unit that would be changed by a job outside the environment that guards its state.
type Crossing struct{ Path, Environment string }

// Crossings lists the units that have left a layer's environment since a commit, by a moved block
// or by other paths, and those that a new block makes trade resources across the edge of one.
// An environment that no layer has any more guards nothing.
func (h *History) Crossings(ctx context.Context, ref string) ([]Crossing, error) {
	past, err := h.atBase(ctx, ref)
	if err != nil {
		return nil, err
	}
	var crossings []Crossing
	guarded := map[string]Crossing{} // by the ID of each unit, present or deleted
	for _, old := range past.AllUnits(ctx) {
		was := Crossing{old.Path, environmentOf(past, old.Layer)}
		if !slices.ContainsFunc(h.Layers.Declared, func(l settings.Layer) bool { return l.Environment == was.Environment }) {
			was.Environment = ""
		}
		guarded[past.RealPaths(old.ID)] = was
		if today := PresentSelf(ctx, old); today != nil && was.Environment != "" && was.Environment != environmentOf(h.Project, today.Layer) {
			crossings = append(crossings, Crossing{today.Path, was.Environment})
		}
	}
	for _, u := range h.AllUnits(ctx) {
		guarded[u.ID] = Crossing{u.Path, environmentOf(h.Project, u.Layer)}
	}
	for _, m := range h.Settings.ResourceMoves {
		from, to := guarded[h.PresentID(ctx, filepath.Join(h.Root, m.From))], guarded[h.PresentID(ctx, filepath.Join(h.Root, m.To))]
		same := func(other settings.ResourceMove) bool {
			return other.From == m.From && other.To == m.To && other.FromAddress.String() == m.FromAddress.String() && other.ToAddress.String() == m.ToAddress.String()
		}
		if from.Environment != to.Environment && !slices.ContainsFunc(past.Settings.ResourceMoves, same) {
			crossings = append(crossings, slices.DeleteFunc([]Crossing{from, to}, func(c Crossing) bool { return c.Environment == "" })...)
		}
	}
	return crossings, ctx.Err()
}

func environmentOf(p *unit.Project, layer string) string {
	if at := slices.IndexFunc(p.Layers.Declared, func(l settings.Layer) bool { return l.Name == layer }); at >= 0 {
		return p.Layers.Declared[at].Environment
	}
	return ""
}
