package providers

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/module"
)

// A Driver is an [engine.Driver] whose commands get their providers from a service.
type Driver struct {
	engine.Session
	Service *Service
	// Module and Explain are as in [Step].
	Module  *module.Module
	Explain func(reason string)
	// ApplyFollows says that a plan with changes will probably be applied at once.
	ApplyFollows bool
	// RefreshOnly is as in [Step].
	RefreshOnly []engine.Object
}

func (d Driver) run(ctx context.Context, verb Verb, planFile string, flags []string, command func(engine.Session) error) error {
	step := Step{Verb: verb, Module: d.Module, PlanFile: planFile, Flags: flags, Explain: d.Explain}
	return d.Service.run(ctx, d.Session, step, command)
}

// Init runs `init`.
func (d Driver) Init(ctx context.Context, flags []string) error {
	return d.Service.init(ctx, d.Session, d.Module, flags, func(s engine.Session) error { return s.Init(ctx, flags) })
}

// Plan runs `plan`.
func (d Driver) Plan(ctx context.Context, file string, flags []string) (plan *engine.Plan, err error) {
	step := Step{Verb: Plan, Module: d.Module, PlanFile: file, Flags: flags, Explain: d.Explain,
		ApplyFollows: func() bool { return d.ApplyFollows && plan.HasChanges },
		RefreshOnly:  d.RefreshOnly, NotRefreshed: func(n int) { plan.NotRefreshed = n }}
	err = d.Service.run(ctx, d.Session, step, func(s engine.Session) (err error) {
		plan, err = s.Plan(ctx, file, flags)
		return err
	})
	return plan, err
}

// Show reads a plan file.
func (d Driver) Show(ctx context.Context, file string, flags []string) (details *engine.Details, err error) {
	err = d.run(ctx, Show, file, flags, func(s engine.Session) (err error) {
		details, err = s.Show(ctx, file, flags)
		return err
	})
	return details, err
}

// Apply applies a plan file.
func (d Driver) Apply(ctx context.Context, file string, flags []string) (applied engine.Applied, err error) {
	err = d.run(ctx, Apply, file, flags, func(s engine.Session) (err error) {
		applied, err = s.Apply(ctx, file, flags)
		return err
	})
	return applied, err
}

// PullState reads the state from the backend.
func (d Driver) PullState(ctx context.Context, flags []string) (state *engine.State, err error) {
	err = d.run(ctx, State, "", flags, func(s engine.Session) (err error) {
		state, err = s.PullState(ctx, flags)
		return err
	})
	return state, err
}

// Run runs any command. Only those that are known to change nothing are served.
func (d Driver) Run(ctx context.Context, args []string, stdio *engine.Stdio) error {
	is := func(command string) bool { return strings.HasPrefix(strings.Join(args, " ")+" ", command+" ") }
	switch {
	case slices.ContainsFunc([]string{"output", "state list", "state pull", "workspace list"}, is):
		return d.run(ctx, State, "", args, func(s engine.Session) error { return s.Run(ctx, args, stdio) })
	case is("validate") && stdio == nil:
		return d.validate(ctx, args)
	case is("show") && stdio != nil && stdio.In == nil && strings.HasSuffix(args[len(args)-1], ".tfplan"):
		return d.showText(ctx, args, *stdio)
	}
	return d.Session.Run(ctx, args, stdio)
}

// showText holds its output back until it has ended, since it may run twice.
func (d Driver) showText(ctx context.Context, args []string, stdio engine.Stdio) error {
	var out, complaints bytes.Buffer
	file := args[len(args)-1]
	if !filepath.IsAbs(file) {
		file = filepath.Join(d.Dir, file)
	}
	err := d.run(ctx, Show, file, args, func(s engine.Session) error {
		out.Reset()
		complaints.Reset()
		return s.Run(ctx, args, &engine.Stdio{Out: &out, Err: &complaints})
	})
	_, outErr := out.WriteTo(stdio.Out)
	_, complaintsErr := complaints.WriteTo(stdio.Err)
	return cmp.Or(err, outErr, complaintsErr)
}

// validate holds its output back, since that is its result, and it may run twice.
func (d Driver) validate(ctx context.Context, args []string) error {
	var lines []engine.Line
	err := d.run(ctx, Validate, "", args, func(s engine.Session) error {
		lines = nil
		s.Watch = func(line engine.Line) { lines = append(lines, line) }
		return s.Run(ctx, args, nil)
	})
	for _, line := range lines {
		if d.Watch != nil {
			d.Watch(line)
		}
	}
	return err
}
