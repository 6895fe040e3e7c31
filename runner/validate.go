package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

// Validate runs the engine's validation on every selected unit, in no order, and returns all that
// is wrong. It sets up no backend, reads no state and asks for credentials only to fetch a source.
func (r *Run) Validate(ctx context.Context) (stack.Problems, error) {
	var found findings
	err := r.within(func() error {
		r.services.Anonymous = true
		inParallel(r, r.selected, func(u *unit) {
			err := r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return r.validate(ctx, u) })
			if err != nil {
				found.add(r.engineProblems(u, err)...)
			}
		})
		return ctx.Err()
	})
	return found.sorted(), err
}

// engineProblems words a unit's error, which may be its engine's.
func (r *Run) engineProblems(u *unit, err error) stack.Problems {
	problems := u.problems(r.redacted(u.Path, err))
	if failure, ok := errors.AsType[*site.Failure](err); ok {
		problems[0].Position = failure.At
		problems[0].Summary = strings.TrimPrefix(problems[0].Summary, "Error: ")
	}
	return problems
}

// validate runs the unit's programs, such as those of run_cmd, only if it fails without what they give.
func (r *Run) validate(ctx context.Context, u *unit) error {
	if excluded, _ := r.selection.Exclusion(ctx, u.Unit, "validate"); excluded != "" { // a fault shows below
		r.notice(u.Path, "not validated: %s", excluded)
		return nil
	}
	e, err := r.evaluateAlone(ctx, u, true)
	if err != nil {
		return err
	}
	err = r.validateWith(ctx, u, e)
	if err == nil || !e.lacks("generate", "terraform") {
		return err
	}
	if fuller, fault := r.evaluateAlone(ctx, u, false); fault == nil && len(fuller.config.Unknown) < len(e.config.Unknown) {
		e, err = fuller, r.validateWith(ctx, u, fuller)
	}
	if err != nil && e.lacks("generate") {
		r.warn(u.Path, "it was validated without the files that need outputs or credentials: %s", strings.Join(e.config.Unknown, ", "))
	}
	return err
}

// evaluateAlone has mocks, or else unknowns, for the outputs of dependencies.
func (r *Run) evaluateAlone(ctx context.Context, u *unit, offline bool) (*evaluation, error) {
	config, err := u.Evaluate(ctx, stack.Request{Command: "validate", Args: []string{"validate"}, Offline: offline,
		Outputs: func(d *stack.Dependency, mocks stack.Mocks) (cty.Value, error) {
			if mocks.Values == nil || slices.ContainsFunc(d.Reads, func(read stack.OutputRef) bool { return mocks.Values[read.Name] == cty.NilVal }) {
				return cty.DynamicVal, nil
			}
			return cty.ObjectVal(mocks.Values), nil
		}})
	if err != nil {
		return nil, err
	}
	r.learnConfigSecrets(config)
	return &evaluation{reading: reading{command: "validate"}, config: site.WithoutBackend(*config)}, nil
}

func (r *Run) validateWith(ctx context.Context, u *unit, e *evaluation) error {
	return r.visit(ctx, u, e, site.ForVerbatim, func(s *site.Site) error {
		return s.WithinHooks(ctx, "validate", func() error {
			_, err := s.Verbatim(ctx, []string{"validate", "-no-color"}, nil)
			return err
		})
	})
}
