package site

import (
	"context"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// PlanText returns the text of a plan that was made elsewhere.
func (s *Site) PlanText(ctx context.Context, plan *Plan) (text string, err error) {
	err = s.drive(ctx, step{command: "show", do: func(d engine.Driver) (err error) {
		text, err = engine.PlanText(ctx, d, plan.File, s.earlyVariableFlags())
		return err
	}})
	return text, err
}
