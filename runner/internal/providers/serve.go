package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/plugincache"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
)

// A served is a provider with the schema that a step is given of it.
type served struct {
	launch proxy.Launch
	schema *schema
}

// An attempt is one run of a step's engine through the proxy.
type attempt struct {
	step      Step
	needs     needs
	providers []served
}

// serve runs a step through the proxy: once with the schemas that it is expected
// to need, and if that was not enough once more, with nothing left to chance.
func (s *Service) serve(ctx context.Context, session engine.Session, step Step, packages []plugincache.Package, command func(engine.Session) error) error {
	needs, err := step.needs()
	if err != nil {
		return declined{err}
	}
	first := attempt{step: step, needs: needs}
	if first.providers, err = s.describe(ctx, session, packages, step, false); err != nil {
		return err
	}
	report, failure := s.try(ctx, session, first, command)
	if _, isDeclined := errors.AsType[declined](failure); isDeclined || ctx.Err() != nil || len(report.Crashes) > 0 || !step.repeatable() {
		return failure
	}
	second := first
	doubt := first.doubt(report, failure)
	second.needs.all = needs.all || doubt != ""
	if failure != nil {
		if second.providers, err = s.describe(ctx, session, packages, step, true); err != nil {
			return err
		}
		if !slices.EqualFunc(first.providers, second.providers, func(a, b served) bool { return a.schema == b.schema }) {
			second.needs.all, doubt = true, "a provider's schema depends on the environment"
		}
	}
	if doubt == "" {
		return failure
	}
	step.Explain("running the engine again, with whole schemas: " + doubt)
	_, failure = s.try(ctx, session, second, command)
	return failure
}

// describe finds the schemas. An apply cannot be repeated, so its schema is one
// that has made a plan in this setting, or else a certain one.
func (s *Service) describe(ctx context.Context, session engine.Session, packages []plugincache.Package, step Step, certain bool) ([]served, error) {
	var providers []served
	for _, p := range packages {
		launch := launchOf(session, p)
		_, hasPlanned := s.variants(p).planned.Load(settingOf(launch.Env))
		schema, err := s.schema(ctx, launch, certain || step.Verb == Apply && !hasPlanned)
		if err != nil {
			return nil, declined{fmt.Errorf("the schema of %s: %w", p.Address, err)}
		}
		providers = append(providers, served{launch, schema})
	}
	return providers, nil
}

// doubt returns why the outcome may be due to a stub, if it may.
func (a attempt) doubt(report proxy.Report, failure error) string {
	switch {
	case a.needs.all:
		return ""
	case len(report.Unforeseen) > 0:
		return "only the state has " + strings.Join(report.Unforeseen, ", ")
	case failure != nil && a.step.Verb == Show:
		return "the plan may have a type that the code lacks"
	case failure != nil && a.step.Verb == Validate:
		return "its tests may use a type that the code lacks"
	case failure != nil || a.step.Verb != Plan || !a.step.targeted():
		return ""
	}
	p, err := readPlan(a.step.PlanFile)
	if err != nil {
		return "a targeted plan is encrypted, so the state's types are not known"
	}
	for _, name := range slices.Sorted(maps.Keys(p.stateTypes)) {
		if !a.needs.has(name) {
			return "only the state has " + name
		}
	}
	return ""
}

func (a attempt) offers() (offers []proxy.Offer) {
	for _, p := range a.providers {
		description, stubs := p.schema.cut(a.needs.has)
		used := len(stubs) < len(p.schema.types)
		offers = append(offers, proxy.Offer{
			Launch: p.launch, Description: description, Stubs: stubs, NeedsSchemaCall: !p.schema.optional,
			// A show calls no provider, nor does an apply that has nothing to change.
			StartNow:     used && a.step.Verb != Show && a.step.Verb != Apply,
			ApplyFollows: a.step.Verb == PlanAndApply || a.step.Verb == Plan && a.step.ApplyFollows,
		})
	}
	return offers
}

func (s *Service) try(ctx context.Context, session engine.Session, a attempt, command func(engine.Session) error) (proxy.Report, error) {
	host, err := s.client()
	var ticket proxy.Ticket
	if err == nil {
		ticket, err = host.Open(proxy.Command{Offers: a.offers(), Lock: session.Lock})
	}
	if err != nil {
		return proxy.Report{}, declined{fmt.Errorf("the proxy is not running: %w", err)}
	}
	failure := command(withVariables(session, map[string]string{proxy.ReattachVariable: ticket.Reattach}))
	engineErr, _ := errors.AsType[*engine.Error](failure)
	cutShort := ctx.Err() != nil || engineErr != nil && (engineErr.Killed() || engineErr.Crashed())
	report, err := host.End(proxy.Ending{ID: ticket.ID, Interrupted: cutShort})
	if err != nil {
		report.Faults = append(report.Faults, "the proxy has ended: "+err.Error())
	}
	switch {
	case failure == nil && a.step.Verb == Plan:
		for _, p := range a.providers {
			s.variants(p.launch.Package).planned.Store(settingOf(p.launch.Env), true)
		}
	case engineErr == nil:
	case len(report.Faults) > 0 && a.step.repeatable():
		return report, declined{errors.New(strings.Join(report.Faults, "; "))}
	default:
		addReport(engineErr, report, session.Watch)
	}
	return report, failure
}

// shownTraceLines is how much of a trace is in the error. The log has all of it.
const shownTraceLines = 16

// addReport tells what the engine would have, had the providers been its children.
func addReport(failure *engine.Error, report proxy.Report, watch func(engine.Line)) {
	for _, fault := range report.Faults {
		failure.Text += "\n\nA provider could not be used: " + fault
	}
	for _, crash := range report.Crashes {
		if len(crash.Trace) == 0 {
			failure.Text += fmt.Sprintf("\n\nThe %s plugin ended: %s", crash.Program, crash.Status)
			continue
		}
		lines := append([]string{fmt.Sprintf("Stack trace from the %s plugin:", crash.Program), ""}, crash.Trace...)
		failure.Panic = crash.Trace[0]
		failure.Text += "\n\n" + strings.Join(lines[:min(len(lines), shownTraceLines)], "\n")
		for _, line := range lines {
			if watch != nil {
				watch(engine.Line{Text: line})
			}
		}
	}
}
