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
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

// marked returns the outputs that are not null, with the secret ones marked:
// the sensitive, and those that pass on a secret from another unit.
func marked(outputs map[string]engine.Output, secret []string) map[string]cty.Value {
	values := make(map[string]cty.Value, len(outputs))
	for name, output := range outputs {
		switch {
		case output.Value.IsKnown() && output.Value.IsNull():
		case output.Sensitive || slices.Contains(secret, name):
			values[name] = output.Value.Mark(stack.Sensitive)
		default:
			values[name] = output.Value
		}
	}
	return values
}

// learnOutputSecrets masks the secret outputs from now on.
func (r *Run) learnOutputSecrets(outputs map[string]engine.Output, secret []string) {
	for value := range maps.Values(marked(outputs, secret)) {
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
	r.learnOutputSecrets(details.Outputs, nil)
	for _, old := range details.Replaced {
		r.secrets.AddMarked(old.Mark(stack.Sensitive))
	}
	r.secrets.AddReplaced(plan.Text)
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
func (r *Run) redacted(err error) error {
	redact := r.secrets.Redact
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
