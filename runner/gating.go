package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/policy"
	"github.com/stackrun/stackrun/runner/internal/site"
)

func (r *Run) gateRules() (gate.Rules, error) {
	rules := gate.Rules{Destroying: r.mode.destroys, NoDestroy: r.options.NoDestroy, Saved: r.saved != nil, CanAsk: r.options.Approve != nil}
	var err error
	if len(r.options.Expect) > 0 {
		rules.Expected = &gate.Expected{Redact: r.secrets.Redact}
		rules.Expected.Changes, err = r.readExpected()
	}
	return rules, err
}

// gate shows a plan, and returns an error unless it may be applied.
func (t *turn) gate(ctx context.Context, p *prepared, d *draft) error {
	plan, err := t.checkGuards(ctx, p, d)
	t.showText(d)
	if err == nil && t.pass.applies && d != t.unit.shown {
		err = t.checkAgainstReview(ctx, p, d, plan)
	}
	if err != nil && t.pass.applies {
		t.out.notDone = d.changes()
	}
	return err
}

// checkGuards holds a plan to the policies, and to the rules that need nobody's answer.
func (t *turn) checkGuards(ctx context.Context, p *prepared, d *draft) (gate.Plan, error) {
	if d.hasChanges() && d.details == nil { // a saved one
		if err := t.run.readInFull(ctx, p, d); err != nil {
			return gate.Plan{}, err
		}
	}
	verdicts, err := t.consultPolicies(ctx, p, d)
	if err != nil {
		return gate.Plan{}, err
	}
	plan := gate.Plan{Unit: t.unit.Path, Changes: d.changes(), Protected: p.Config.PreventDestroy, MayDestroy: d.mayDestroy, Verdicts: verdicts}
	return plan, t.run.gates.Check(plan)
}

// showText sends a plan's text, and keeps it for the report.
func (t *turn) showText(d *draft) {
	switch {
	case d.hasChanges() && d.details == nil: // it could not be read, so its secrets are not known
	case d.hasChanges():
		t.out.texts = append(t.out.texts, d.plan.Text)
		if d != t.unit.shown || t.run.gates.Saved {
			t.run.emit(Event{Kind: UnitPlanned, Unit: t.unit.Path, Text: d.plan.Text})
		}
	case d.succeeded(): // the text of a plan with changes has its warnings
		for _, warning := range d.plan.Warnings {
			t.unit.activity.Warn(warning)
		}
	}
}

func (t *turn) consultPolicies(ctx context.Context, p *prepared, d *draft) ([]gate.Verdict, error) {
	r, u := t.run, t.unit
	policies := r.project.Policies(u.Unit)
	if len(policies) == 0 || !d.succeeded() {
		return nil, nil
	}
	if err := r.readInFull(ctx, p, d); err != nil {
		return nil, err
	}
	var verdicts []gate.Verdict
	for _, one := range policies {
		done := u.activity.await(fmt.Sprintf("policy %q", one.Name))
		verdict := policy.Run(ctx, r.project.Root, one, u.rootPath, d.details.JSON)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		done()
		verdicts = append(verdicts, verdict)
		if !slices.Contains(t.out.verdicts, verdict) {
			t.out.verdicts = append(t.out.verdicts, verdict)
		}
	}
	return verdicts, nil
}

// checkAgainstReview holds a plan that was not shown to the one that was, and asks about the rest.
func (t *turn) checkAgainstReview(ctx context.Context, p *prepared, d *draft, plan gate.Plan) error {
	r, u := t.run, t.unit
	var review gate.Review
	var departures []engine.Change
	// What was shown of another state is no review of this one.
	if shown := u.shown; shown != nil && (shown.fingerprint.State == "" || shown.fingerprint.State == p.identity.Key) {
		if shown.deferred == "" && d.hasChanges() {
			if err := r.readInFull(ctx, p, shown); err != nil {
				return err
			}
			departures = d.details.Departures(shown.details)
		}
		review = gate.Review{Changes: shown.changes(), Deferred: shown.deferred != ""}
	}
	unseen, err := r.gates.Unseen(review, plan, departures)
	if len(unseen) == 0 {
		return err
	}
	reason := r.secrets.Redact("its plan now has changes that the preview did not show: " + gate.Describe(unseen))
	asked := r.resultOf(u, outcome{status: Planned, changes: d.changes(), counted: true})
	u.activity.Enter(site.Attended)
	approved, err := r.options.Approve(ctx, Approval{Command: r.mode.verb, Units: []Result{asked}, Reason: reason})
	switch {
	case err != nil && ctx.Err() == nil:
		return &gate.Refusal{Guard: gate.Approval, Reason: reason, Advice: err.Error()}
	case err == nil && !approved:
		return &gate.Refusal{Guard: gate.Approval, Reason: "not approved: " + reason, Advice: "See them again with " + hint.Command("plan", u.Path)}
	}
	return err
}

// approvePreview asks once about all that the preview has shown.
func (r *Run) approvePreview(ctx context.Context) error {
	if !r.any(Planned, Deferred) {
		return nil
	}
	approval := Approval{Command: r.mode.verb, Warnings: r.warnings}
	for _, u := range r.selected {
		approval.Units = append(approval.Units, u.result)
	}
	approved, err := r.options.Approve(ctx, approval)
	if err == nil && !approved {
		return ErrDeclined
	}
	return err
}
