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
	unit.AddChanges(d.changesForSecrets(false))
}

// changesForSecrets gives the values of what stays as it is only if all is set.
func (d *Details) changesForSecrets(all bool) (changes []secrets.Change) {
	for i, r := range slices.Concat(d.plan.ResourceChanges, d.plan.ResourceDrift) {
		change := secrets.Change{Address: r.Address, Former: r.PreviousAddress, IsDrift: i >= len(d.plan.ResourceChanges)}
		if c := r.Change; c != nil && (all || !c.Actions.NoOp()) {
			change.Before, change.After, change.BeforeMarks, change.AfterMarks = c.Before, c.After, c.BeforeSensitive, c.AfterSensitive
		}
		changes = append(changes, change)
	}
	for name, c := range d.plan.OutputChanges {
		if all || !c.Actions.NoOp() {
			changes = append(changes, secrets.Change{Before: map[string]any{name: c.Before}, After: map[string]any{name: c.After},
				BeforeMarks: map[string]any{name: c.BeforeSensitive}, AfterMarks: map[string]any{name: c.AfterSensitive}})
		}
	}
	return changes
}

// HideQuoted masks the plan's hidden values in what a program has printed of its JSON.
func (d *Details) HideQuoted(unit *secrets.Set, text string) string {
	all := d.changesForSecrets(true)
	for _, i := range d.Instances() {
		if i.prior != nil && i.change == nil {
			all = append(all, secrets.Change{Address: i.Address, Before: i.prior.AttributeValues, After: i.prior.AttributeValues})
		}
	}
	return unit.HideQuoted(text, all)
}

func decodeMarks(text json.RawMessage) (marks any) {
	_ = json.Unmarshal(text, &marks) // an old engine gives none
	return marks
}
