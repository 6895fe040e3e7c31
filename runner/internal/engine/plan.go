package engine

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// A Plan is the outcome of `plan`.
type Plan struct {
	File       string
	HasChanges bool
	// Text is the plan in the engine's words.
	Text string
	// Warnings has the summary of each warning.
	Warnings []string
	// NotRefreshed counts the objects that a minimal refresh has taken to be as the state has them.
	NotRefreshed int

	// screen has the diff until that is shown.
	screen *screen
}

// ShowDiff gives the session's Watch the diff that it has not had. Call it once the secrets have learned from the plan.
func (p *Plan) ShowDiff() {
	if p.screen != nil {
		p.screen.showAll(p.screen.secrets.HideValues(p.screen.withheld.String()))
		p.screen = nil
	}
}

// Plan runs `plan` into file. A plan that fails leaves there what the engine
// could plan, if its version does that.
func (s Session) Plan(ctx context.Context, file string, flags []string) (*Plan, error) {
	// The engine keeps the mode of a file that exists.
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return nil, err
	}
	out := &transcript{screen: screen{withholds: true}}
	plan := &Plan{File: file}
	err := s.streamed(ctx, "plan", flags, out, func(tf *tfexec.Terraform, _ io.Writer) (err error) {
		plan.HasChanges, err = tf.Plan(ctx, tfexec.Out(file))
		if crash := out.crashOfPlan(file); plan.HasChanges && crash != "" {
			return &Error{Engine: s.Engine, ExitCode: crashExitCode, Panic: crash}
		}
		return err
	})
	if err == nil {
		err = ctx.Err()
	}
	if diff := out.screen.withheld.String(); diff != "" && err == nil && plan.HasChanges {
		plan.screen = &screen{watch: s.Watch, secrets: s.Secrets}
		plan.screen.withheld.WriteString(diff)
	} else if diff != "" {
		out.screen.showAll(s.Secrets.HideUnread(diff))
	}
	if err != nil {
		return nil, err
	}
	plan.Text = planProper(strings.Trim(out.text.String(), "\n"))
	plan.Warnings = out.warnings
	return plan, nil
}
