package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack/args"
)

// check refuses options that contradict each other.
func (o Options) check() error {
	verb := cmp.Or(o.Command, Plan)
	only := func(set bool, name string, verbs ...Command) error {
		if set && !slices.Contains(verbs, verb) {
			return fmt.Errorf("%s is for %s, not for %s", name, verbs[0], verb)
		}
		return nil
	}
	repeats := o.Resume || o.UsePlans != ""
	switch q := o.Query; {
	case !slices.Contains([]Command{Plan, Apply, Destroy, Drift, Passthrough}, verb):
		return fmt.Errorf("%q is no command of a run: there are plan, apply, destroy, drift and run", verb)
	case o.Jobs < 0 || o.Timeout < 0:
		return errors.New("neither the number of jobs nor the timeout can be negative")
	case o.SavePlans != "" && o.PlanDestroy:
		return errors.New("the plans of a destroy cannot be saved. Run `stackrun destroy`, which shows them and asks")
	case o.SavePlans != "" && o.MinimalRefresh:
		return errors.New("a plan with --minimal-refresh cannot be saved, as it has not seen all that an apply acts on. Leave out that flag, or --out")
	case repeats && verb != Apply, o.Resume && o.UsePlans != "":
		return errors.New("--resume and --plan are for apply, one at a time")
	case repeats && (len(q.Selectors)+len(q.Exclude) > 0 || q.All || q.WithDeps || q.WithDependents || q.ChangedSince != ""):
		return errors.New("--resume and --plan repeat an earlier selection, and take none of their own")
	case verb == Passthrough && (len(o.Args) == 0 || strings.HasPrefix(o.Args[0], "-")):
		return errors.New("name the engine's command after --, as in `stackrun run UNIT -- state list`")
	case verb == Passthrough && (o.Args[0] == "apply" || o.Args[0] == "destroy"):
		return fmt.Errorf("`run -- %s` would skip the checks of order and outputs. Run `stackrun %[1]s`, with the engine's flags after --", o.Args[0])
	}
	return errors.Join(
		only(o.PlanDestroy, "--destroy", Plan, Destroy),
		only(o.SavePlans != "", "--out", Plan),
		only(o.MinimalRefresh, "--minimal-refresh", Plan),
		only(o.JSONOutDir != "", "--json-out-dir", Plan),
		only(len(o.Expect) > 0, "--expect", Apply, Destroy, Plan),
		only(o.Approved != "", "--approved", Apply, Destroy),
		only(o.NoDestroy, "--no-destroy", Apply, Plan, Destroy),
		only(o.Strict, "--strict", Drift),
	)
}

// complete fills in the defaults, and makes paths absolute.
func (o *Options) complete(dir string) {
	o.Command, o.Jobs = cmp.Or(o.Command, Plan), cmp.Or(o.Jobs, DefaultJobs())
	o.Ignore, o.Expect = slices.Clone(o.Ignore), slices.Clone(o.Expect)
	paths := []*string{&o.SavePlans, &o.UsePlans, &o.JSONOutDir, &o.Approved}
	for i := range o.Expect {
		paths = append(paths, &o.Expect[i])
	}
	for _, path := range paths {
		if *path != "" {
			*path = hint.Below(dir, *path)
			o.Ignore = append(o.Ignore, *path)
		}
	}
}

// A mode is all that follows from the run's command. Nothing else tests for that.
type mode struct {
	verb Command
	// preview is the pass that only plans, if the run has one, and main the pass that does its work.
	preview, main *pass
	// lookAhead is the preview that a unit waits for before it destroys something with which its dependents have not been planned.
	lookAhead *pass
	// changes says that infrastructure is changed, and destroys that consumers go first.
	changes, destroys bool
	// needsResources says that a unit with an empty state is passed over.
	needsResources bool
	// needsEarlierLayers says that they must be applied.
	needsEarlierLayers bool
	// skips says that a unit may be skipped by its record.
	skips bool
	// gated says that the run's plans go through the gates.
	gated bool

	// reading is how configurations are evaluated, and producers' outputs read.
	reading reading
	// commandLine is the engine's, in Terragrunt's order, for get_terraform_cli_args.
	commandLine []string
	// flags are the user's words for the engine, and words the same for a command that takes them as they are.
	flags args.Flags
	words []string
	use   site.Use
}

func newMode(o Options) (m mode, err error) {
	m.verb = o.Command
	m.changes = m.verb == Apply || m.verb == Destroy
	m.destroys = m.verb == Destroy || o.PlanDestroy
	m.needsResources = m.destroys || m.verb == Drift
	m.needsEarlierLayers = m.verb == Apply && !o.Ordered
	m.skips = (o.Resume || o.SkipUnchanged) && !m.destroys && (m.verb == Plan || m.verb == Apply)
	m.gated = m.verb == Plan || m.changes

	ahead := !o.NoPlanAhead && !m.destroys && !m.skips
	command, rules := "plan", supply.Rules{StateOnly: true, AllowMocks: o.AllowMocks}
	switch {
	case m.destroys:
		command, rules.Command = "destroy", "destroy"
	case m.verb == Drift:
		rules.Command = "apply"
	case m.verb == Passthrough:
		command, rules.Command, rules.Lenient = o.Args[0], o.Args[0], !args.NeedsVariables(o.Args[0])
	default:
		command, rules = string(m.verb), supply.Rules{Command: string(m.verb), Verify: true, AllowMocks: o.AllowMocks}
	}
	m.reading = reading{command: command, Rules: rules}

	switch m.verb {
	case Plan:
		m.main = &pass{command: Plan, hooks: "plan", step: (*turn).pipeline, plansAhead: ahead}
	case Drift:
		m.main = &pass{command: Drift, hooks: "plan", step: (*turn).drift, unordered: true}
	case Passthrough:
		m.main = &pass{command: Passthrough, hooks: command, step: (*turn).passthrough}
		m.words, m.commandLine, m.use = o.Args, o.Args, site.ForVerbatim
		m.flags = args.In(o.Args).Only("backend-config", "var", "var-file")
		if command != "init" { // stackrun's own init takes them
			_, m.words = args.Cut(o.Args, args.Named("backend-config"))
		}
		return m, nil
	default:
		unattended := o.Approve == nil && o.UsePlans == ""
		if o.Approve != nil && o.UsePlans == "" {
			m.preview = &pass{command: Plan, hooks: command, step: (*turn).pipeline, previews: true, plansAhead: ahead}
		}
		m.lookAhead = &pass{command: Plan, hooks: command, step: (*turn).pipeline, previews: true, silent: true}
		// A plan that was shown takes the place of one made ahead. In a destroy, dependents go first.
		m.main = &pass{command: m.verb, hooks: command, step: (*turn).pipeline, applies: true, plansAhead: ahead && unattended, looksAhead: o.UsePlans == "" && !m.destroys}
	}
	m.commandLine = slices.Concat([]string{command, "-no-color", "-input=false"}, o.Args)
	if command != "plan" {
		m.commandLine = slices.Insert(m.commandLine, 2, "-auto-approve")
	}
	m.flags, err = args.ForRun(o.Args)
	return m, err
}
