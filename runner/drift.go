package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// drift is a unit's turn in the search for changes made outside that an apply would undo.
func (t *turn) drift(ctx context.Context) error {
	inputs, err := t.evaluate(ctx)
	if inputs == nil {
		return err
	}
	return t.prepare(ctx, inputs, func(p *prepared) error {
		state, err := p.State(ctx, p.identity)
		if err != nil {
			return err
		}
		if state.Empty() {
			t.endEmpty()
			return site.ErrNoResult
		}
		whole, err := t.planForDrift(ctx, p, true)
		defer whole.discard()
		if err != nil {
			return err
		}
		if err := p.WritePlanCopies(whole.plan, false); err != nil {
			return err
		}
		t.out.status, t.out.counted = Unchanged, true
		if !whole.hasChanges() {
			return nil
		}
		// What a plan does without looking outside is the code's doing.
		code := whole
		if whole.details.Refreshed() {
			code, err = t.planForDrift(ctx, p, false)
			defer code.discard()
			if err != nil {
				return err
			}
		}
		t.concludeDrift(whole, code)
		return nil
	})
}

func (t *turn) planForDrift(ctx context.Context, p *prepared, refresh bool) (*draft, error) {
	d := p.blankDraft()
	d.plan, d.err = p.Plan(ctx, site.PlanRequest{Refresh: &refresh})
	if d.hasChanges() {
		d.err = t.run.readInFull(ctx, p, d)
	}
	return d, d.err
}

func (t *turn) concludeDrift(whole, code *draft) {
	out := &t.out
	out.changes = whole.details.Drift()
	if code.hasChanges() {
		out.unapplied = slices.DeleteFunc(slices.Clone(code.changes()), func(change engine.Change) bool {
			return !slices.ContainsFunc(whole.changes(), func(planned engine.Change) bool { return planned.Address == change.Address })
		})
	}
	// With neither, an apply would still do something, such as write an output.
	if len(out.changes)+len(out.unapplied) == 0 {
		out.unapplied = whole.changes()
		for _, name := range whole.details.ChangedOutputs {
			out.unapplied = append(out.unapplied, engine.Change{Address: "output." + name, Action: engine.Update})
		}
	}
	var reasons []string
	if len(out.changes) > 0 {
		reasons = append(reasons, "changed outside: "+gate.Describe(out.changes))
	}
	if len(out.unapplied) > 0 {
		reasons = append(reasons, "not applied yet: "+gate.Describe(out.unapplied))
	}
	out.reason = strings.Join(reasons, "; ")
	if len(out.changes) > 0 || t.run.options.Strict {
		out.status = Planned
		t.showText(whole)
	}
}
