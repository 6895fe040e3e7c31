package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/tracing"
	"github.com/stackrun/stackrun/stack"
)

// A tracingHost is the run as a [tracing.Host].
type tracingHost struct{ run *Run }

func (h tracingHost) State(ctx context.Context, u *stack.Unit) (*state.Snapshot, error) {
	return h.run.state(ctx, h.run.unit(u))
}

func (h tracingHost) Evaluate(ctx context.Context, u *stack.Unit) error {
	_, err := h.run.evaluate(ctx, h.run.unit(u), h.run.inspecting("output"))
	return err
}

func (h tracingHost) HadTurn(u *stack.Unit) bool { return h.run.unit(u).published() != nil }

func (h tracingHost) Warn(u *stack.Unit, text string) { h.run.warn(u.Path, "%s", text) }

func (r *Run) inflow(ctx context.Context, u *unit, e *evaluation) *secrets.Inflow {
	return r.tracing.Inflow(ctx, u.Unit, e.config, func(d *stack.Dependency) cty.Value { return e.consumed[edge{d.Name, d.Unit}] })
}

// hideStored hides what the unit's state, as far as it has been read, shows to have come from a secret.
func (r *Run) hideStored(ctx context.Context, s *site.Site) {
	if r.tracing.Recall(ctx, s.Unit, s.Inflow, s.Module, r.unit(s.Unit).state.Known()) {
		r.secrets.For(s.Unit.Path).Follow(s.Inflow, s.Module)
	}
}

// learnOutputSecrets masks the secret outputs from now on.
func (r *Run) learnOutputSecrets(outputs map[string]engine.Output, secret []string) {
	for value := range maps.Values(tracing.Marked(outputs, secret)) {
		r.secrets.AddMarked(value)
	}
}

func (r *Run) learnConfigSecrets(config *stack.Config) {
	r.secrets.Add(config.Secrets...)
	for _, input := range config.Inputs {
		r.secrets.AddMarked(input)
	}
}

// show reads a plan, and masks its secrets from now on.
func (r *Run) show(ctx context.Context, s *site.Site, plan *site.Plan) (*engine.Details, error) {
	details, err := s.Show(ctx, plan)
	if err != nil {
		return nil, err
	}
	r.hideStored(ctx, s)
	r.learnOutputSecrets(details.Outputs, nil)
	details.Teach(&r.secrets, r.secrets.For(s.Unit.Path))
	plan.ShowDiff()
	return details, nil
}

func hasSecrets(config *stack.Config) bool {
	return len(config.Secrets) > 0 || cty.ObjectVal(config.Inputs).ContainsMarked()
}

// passedOnSecrets names the outputs that hold a secret without being marked, so
// that later runs mask them too.
func (r *Run) passedOnSecrets(outputs map[string]engine.Output) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(outputs)), func(name string) bool {
		return outputs[name].Sensitive || !r.secrets.Holds(outputs[name].Value)
	})
}

// rescue shows the only copy of a state, which a mask would ruin.
func (r *Run) rescue(text string) {
	if r.options.Events == nil {
		fmt.Fprintln(os.Stderr, text)
		return
	}
	r.options.Events(Event{Kind: Notice, Time: time.Now(), Text: text})
}

// redacted returns an error that is free of secrets, and otherwise the same.
func (r *Run) redacted(unit string, err error) error {
	redact := r.secrets.For(unit).Redact
	if err == nil || redact(err.Error()) == err.Error() {
		return err
	}
	problems, ok := errors.AsType[stack.Problems](err)
	if !ok {
		return errors.New(redact(err.Error()))
	}
	for _, p := range problems {
		p.Summary, p.Detail, p.Snippet = redact(p.Summary), redact(p.Detail), redact(p.Snippet)
	}
	return problems
}
