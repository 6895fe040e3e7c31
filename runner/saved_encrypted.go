package runner

// Of an encrypted plan, the manifest holds no value and no text. The engine gives
// them back from the plan file, to whoever has the key.

import (
	"context"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// noteEncryption readies a plan that is to be saved. A deferred one leaves no file to
// read its outputs from, so consumers are planned with only those that the state has.
func (d *draft) noteEncryption() {
	d.encrypted = d.File != nil && d.File.Encrypted()
	if !d.encrypted || d.deferred == "" || d.offer == nil || d.offer.Planned == nil {
		return
	}
	d.offer.makeUnknown(slices.DeleteFunc(slices.Clone(d.offer.Changed), func(name string) bool {
		_, stays := d.offer.Planned[name]
		return !stays
	}))
}

// adoptionOrder has each wave by itself if a consumer has to wait for its producer's plan to be read.
func (r *Run) adoptionOrder() (order [][]*unit) {
	if !slices.ContainsFunc(r.saved.Units, func(u saved.Unit) bool { return u.Encrypted }) {
		return [][]*unit{r.selected}
	}
	waves, _ := r.order.Waves() // New has refused a cycle
	for _, wave := range waves {
		var units []*unit
		for _, path := range wave {
			units = append(units, r.byPath[path])
		}
		order = append(order, units)
	}
	return order
}

func (r *Run) decrypt(ctx context.Context, u *unit, s *site.Site, stored saved.Unit, d *draft) (err error) {
	if stored.HasChanges {
		if d.File.Text, err = s.PlanText(ctx, d.File); err != nil {
			return err
		}
	}
	if stored.Offer.Planned == nil {
		return nil
	}
	details, err := r.show(ctx, s, d.File)
	if err != nil {
		return err
	}
	restoreOffer(u, stored, details.Outputs)
	return nil
}

func (r *Run) restoreDeferredOffer(ctx context.Context, u *unit, stored saved.Unit) error {
	if !stored.Encrypted || stored.Offer.Planned == nil {
		return nil
	}
	state, err := r.state(ctx, u)
	if err != nil {
		return err
	}
	unchanged := maps.Clone(state.Outputs)
	maps.DeleteFunc(unchanged, func(name string, _ engine.Output) bool { return slices.Contains(stored.Offer.Changed, name) })
	restoreOffer(u, stored, unchanged)
	return nil
}

// restoreOffer joins the values that were withheld with the unknowns that were stored.
func restoreOffer(u *unit, stored saved.Unit, values map[string]engine.Output) {
	restored := &offer{Offer: stored.Offer}
	restored.Planned = maps.Clone(stored.Offer.Planned)
	for name, output := range values {
		if _, unknown := restored.Planned[name]; !unknown {
			restored.Planned[name] = output
		}
	}
	u.setOffer(restored)
}
