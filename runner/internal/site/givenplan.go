package site

// A tree may save a plan with -out in the arguments of "plan", and name that file in those
// of "apply". The file then takes the place of the plan that stackrun would make.

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/args"
)

// givenPlan returns the plan file that the apply's arguments name, or "".
func (s *Site) givenPlan() string {
	if s.Command != "apply" || s.Use != ForPlans {
		return ""
	}
	words, _ := s.Args.Configured(s.Command) // Args.Load reports that
	if _, operands, _ := args.Parse(words); len(operands) == 1 {
		return hint.Below(s.dir.Path, operands[0])
	}
	return ""
}

// HasGivenPlan says that the unit applies a plan file of the user's, so no step can come before it.
// The plans of `apply --plan` overrule such a file.
func (s *Site) HasGivenPlan() bool { return !s.services.UsesSavedPlans && s.givenPlan() != "" }

// lessGivenPlan takes that file out of the apply's words. The variables that it was made with
// take its place, as some engines want them again.
func (s *Site) lessGivenPlan(words []string) []string {
	if s.givenPlan() == "" {
		return words
	}
	planned, _ := s.Args.Configured("plan") // the plan has reported that
	return slices.Concat(args.In(planned).Variables(), args.In(words)).Words()
}

// readGivenPlan copies the file, so that what passes the gate is what is applied.
func (s *Site) readGivenPlan(ctx context.Context) (*Plan, error) {
	plan := s.withVariables(&engine.Plan{File: s.services.PrivatePath(".tfplan")})
	content, err := os.ReadFile(s.givenPlan())
	if err != nil {
		return plan, s.refuseGivenPlan("cannot be read: %v", err)
	}
	if err := os.WriteFile(plan.File, content, 0o600); err != nil {
		return plan, err
	}
	// The engine checks an encrypted one itself, before it changes anything.
	if prior, readable := plan.PriorState(); readable {
		id, err := s.Identity(ctx)
		if err != nil {
			return plan, err
		}
		state, err := s.State(ctx, id)
		if err != nil {
			return plan, err
		}
		if prior.Stamp() != state.Stamp() {
			return plan, s.refuseGivenPlan("is stale: the state has changed since, or the plan was deferred until other units are applied")
		}
	}
	details, err := s.Show(ctx, plan)
	if err != nil {
		return plan, err
	}
	if name := s.departingInput(details); name != "" {
		return plan, s.refuseGivenPlan("is stale: it was made with another value of the input %q", name)
	}
	if plan.HasChanges = len(details.Changes)+len(details.ChangedOutputs) > 0; plan.HasChanges {
		plan.Text, err = s.planText(ctx, plan)
	}
	return plan, err
}

func (s *Site) refuseGivenPlan(format string, values ...any) error {
	file := hint.Relative(s.services.Project.Dir, s.givenPlan())
	return &stack.Problem{Unit: s.Unit.Path, Summary: fmt.Sprintf("the plan file %s, which the arguments of apply name, %s", file, fmt.Sprintf(format, values...)),
		Detail: fmt.Sprintf("Nothing of this unit was applied. Make the file with %s, and apply again.", hint.Command("plan", s.Unit.Path))}
}

// departingInput names an input whose value in a plan is not the present one. A consumer's
// plan may have been made with a mock, or with an output that its producer has not come to have.
func (s *Site) departingInput(plan *engine.Details) string {
	var inputs map[string]any
	decoder := json.NewDecoder(bytes.NewReader(s.Args.Variables.JSON))
	decoder.UseNumber()
	if len(s.Unit.Dependencies) == 0 || decoder.Decode(&inputs) != nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		// Printed, "1" and 1 are alike: Terragrunt passes inputs as text.
		planned, held := plan.Variable(name)
		if held && slices.Contains(s.Module.LastingVariables(), name) && fmt.Sprint(planned) != fmt.Sprint(inputs[name]) {
			return name
		}
	}
	return ""
}
