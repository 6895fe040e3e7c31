package engine

import (
	"encoding/json"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/stackrun/stackrun/runner/internal/secrets"
)

// Teach gives a unit's set all that the plan, and the state before it, mark as sensitive. The
// run's set gets the outputs' old values too, which consumers may still have.
func (d *Details) Teach(run, unit *secrets.Set) {
	if d.plan == nil {
		return
	}
	for _, changes := range [][]*tfjson.ResourceChange{d.plan.ResourceChanges, d.plan.ResourceDrift} {
		for _, r := range changes {
			if r.Change == nil {
				continue
			}
			unit.AddSensitive(r.Change.Before, r.Change.BeforeSensitive)
			unit.AddSensitive(r.Change.After, r.Change.AfterSensitive)
			if !r.Change.Actions.NoOp() {
				unit.AddPlanned(r.Address, r.Change.Before)
				unit.AddPlanned(r.Address, r.Change.After)
			}
		}
	}
	// Data sources, and what a -target leaves out, have no change.
	for _, i := range d.Instances() {
		if i.prior != nil && i.change == nil {
			unit.AddSensitive(i.prior.AttributeValues, decodeMarks(i.prior.SensitiveValues))
		}
	}
	for _, change := range d.plan.OutputChanges {
		if change.BeforeSensitive == true && !change.Actions.NoOp() {
			run.AddSecret(plannedValue(change.Before, nil))
		}
	}
}

// HideQuoted masks the plan's hidden values in what a program has printed of its JSON.
func (d *Details) HideQuoted(unit *secrets.Set, text string) string {
	var all []secrets.Change
	for _, r := range slices.Concat(d.plan.ResourceChanges, d.plan.ResourceDrift) {
		if r.Change != nil {
			all = append(all, secrets.Change{Address: r.Address, Before: r.Change.Before, After: r.Change.After})
		}
	}
	for _, i := range d.Instances() {
		if i.prior != nil && i.change == nil {
			all = append(all, secrets.Change{Address: i.Address, Before: i.prior.AttributeValues, After: i.prior.AttributeValues})
		}
	}
	for name, change := range d.plan.OutputChanges {
		all = append(all, secrets.Change{Before: map[string]any{name: change.Before}, After: map[string]any{name: change.After}})
	}
	return unit.HideQuoted(text, all)
}

func decodeMarks(text json.RawMessage) (marks any) {
	_ = json.Unmarshal(text, &marks) // an old engine gives none
	return marks
}
