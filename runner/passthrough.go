package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack/args"
)

// passthrough is a unit's turn in any engine command that stackrun has no word for.
func (t *turn) passthrough(ctx context.Context) error {
	r, u := t.run, t.unit
	e, err := r.evaluate(ctx, u, r.mode.reading)
	if err != nil {
		return err
	}
	// The engine would work on some other state than the unit's.
	usesState := slices.Contains([]string{"state", "output", "show", "workspace", "taint", "untaint", "force-unlock", "init"}, e.command)
	if settings := e.unknownStateSettings(ctx, u); usesState && len(settings) > 0 {
		return notLocated(u, settings)
	}
	t.out.status = Ran
	err = r.visit(ctx, u, e, site.ForVerbatim, func(s *site.Site) error {
		defer u.state.Forget()
		return s.Run(ctx, e.command, func() error { return t.runVerbatim(ctx, s) })
	})
	if ignored, ok := errors.AsType[*site.IgnoredError](err); ok {
		t.tolerate(ignored)
		return nil
	}
	return err
}

func (t *turn) runVerbatim(ctx context.Context, s *site.Site) error {
	r, u := t.run, t.unit
	// This masks the state's secrets. One that is damaged, or has moved, stops only a command that would take it for none.
	if args.NeedsInit(s.Command) {
		id, _, err := r.observe(ctx, u, s, s.Command == "import" || s.Command == "plan")
		if err != nil && args.NeedsVariables(s.Command) {
			return err
		}
		r.hideStored(ctx, s)
		if id.Key != "" && slices.Contains([]string{"import", "refresh", "state", "taint", "untaint"}, s.Command) {
			if err := forgetApply(id); err != nil {
				return err
			}
		}
	}
	var stdio *engine.Stdio
	if terminal := r.options.Terminal; terminal != nil && len(r.selected) == 1 {
		stdio = (*engine.Stdio)(terminal)
	}
	output, err := s.Verbatim(ctx, r.mode.words, stdio)
	if output == "" {
		return err
	}
	t.out.texts = []string{output}
	if command, _ := args.Command(r.mode.words); command == "state pull" && strings.Contains(output, secrets.Mask) {
		r.warn(u.Path, "this state is shown with its secrets masked, so it must not be pushed. For a backup, run %s", hint.Command("run", u.Path, "--", "state", "pull"))
	}
	// The output of `fmt -check -diff` or `test` matters most when they fail. An error alone is shown once.
	if failure, ok := errors.AsType[*engine.Error](err); !ok || failure.Text != output || len(failure.Diagnostics()) == 0 {
		r.emit(Event{Kind: UnitPlanned, Unit: u.Path, Text: output})
	}
	return err
}
