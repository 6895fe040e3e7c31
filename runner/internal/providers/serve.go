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

// A servedProvider is a provider with the schema that a step is given of it.
type servedProvider struct {
	launch proxy.Launch
	schema *schema
}

// An attempt is one run of a step's engine through the proxy.
type attempt struct {
	step      Step
	needs     needs
	providers []servedProvider
	wrapped   bool
}

// serve runs a step through the proxy.
func (s *Service) serve(ctx context.Context, session engine.Session, step Step, packages []plugincache.Package, command func(engine.Session) error) error {
	a, err := s.firstAttempt(ctx, session, step, packages)
	if err != nil {
		return declined{err}
	}
	failure := s.tryUntilCertain(ctx, session, a, command)
	if failure == nil && !a.wrapped && step.ApplyFollows != nil && step.ApplyFollows() && !step.Module.RunsLocalExec() {
		s.hosts.prepare(a.launches(), true) // they start while the plan is read and checked
	}
	return failure
}

// tryUntilCertain runs the engine with the schemas that the step is expected to need
// and, if the outcome may be due to that, once more with whole and confirmed ones.
func (s *Service) tryUntilCertain(ctx context.Context, session engine.Session, a attempt, command func(engine.Session) error) error {
	step := a.step
	report, failure := s.try(ctx, session, a, command)
	if _, isDeclined := errors.AsType[declined](failure); isDeclined || ctx.Err() != nil || len(report.Crashes) > 0 || step.Verb == Apply {
		return failure
	}
	doubt := a.doubt(report, failure)
	if failure != nil && report.Connected {
		changed, err := s.confirmSchemas(ctx, a.providers, report.Env)
		if err != nil {
			return declined{err}
		}
		if changed {
			doubt = "a provider's schema depends on the environment"
		}
		if changed && a.wrapped {
			return s.wrapper(session.Engine).giveUp(doubt)
		}
	}
	if doubt == "" {
		return failure
	}
	step.Explain("running the engine again, with whole schemas: " + doubt)
	a.needs.all = true
	_, failure = s.try(ctx, session, a, command)
	return failure
}

func (s *Service) firstAttempt(ctx context.Context, session engine.Session, step Step, packages []plugincache.Package) (a attempt, err error) {
	a = attempt{step: step, wrapped: s.wrapper(session.Engine).exists}
	if a.needs, err = step.needs(); err != nil {
		return a, err
	}
	for _, p := range packages {
		launch := launchOf(session, p)
		// A cached schema may be wrong for this environment, and an apply cannot be repeated with another.
		// So the provider is asked again, unless a plan of this run has worked with the schema.
		_, hasPlanned := s.variants(p).planned.Load(settingOf(launch.Env))
		certain := step.Verb == Apply && !hasPlanned
		if certain && a.wrapped {
			return a, errors.New("another program starts the engine, and has made no plan in this run")
		}
		schema, err := s.schema(ctx, launch, certain)
		if err != nil {
			return a, err
		}
		a.providers = append(a.providers, servedProvider{launch, schema})
	}
	return a, nil
}

// confirmSchemas replaces each schema with the one that its provider gives in the environment env.
func (s *Service) confirmSchemas(ctx context.Context, providers []servedProvider, env []string) (changed bool, err error) {
	for i, p := range providers {
		p.launch.Env = env
		if providers[i].schema, err = s.schema(ctx, p.launch, true); err != nil {
			return false, err
		}
		changed = changed || providers[i].schema != p.schema
	}
	return changed, nil
}

// doubt returns why the outcome may be due to a stub, the empty schema
// that stands in for a type which the step was not expected to use. It is "" if it cannot be.
func (a attempt) doubt(report proxy.Report, failure error) string {
	switch {
	case a.needs.all || !report.Connected:
		return ""
	case len(report.Unforeseen) > 0:
		return "only the state has " + strings.Join(report.Unforeseen, ", ")
	case failure != nil && a.needs.planUnread:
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
	var refreshOnly []proxy.Object
	for _, o := range a.step.RefreshOnly {
		refreshOnly = append(refreshOnly, proxy.Object(o))
	}
	for _, p := range a.providers {
		description, stubs := p.schema.cut(a.needs.has)
		used := len(stubs) < len(p.schema.types)
		offers = append(offers, proxy.Offer{
			Launch: p.launch, Description: description, Stubs: stubs, NeedsSchemaCall: !p.schema.optional, Wrapped: a.wrapped, RefreshOnly: refreshOnly,
			// A show calls no provider, nor does an apply that has nothing to change.
			StartNow: used && a.step.Verb != Show && a.step.Verb != Apply,
		})
	}
	return offers
}

func (a attempt) launches() (launches []proxy.Launch) {
	for _, p := range a.providers {
		launches = append(launches, p.launch)
	}
	return launches
}

// hostFor returns a host and the function that ends it. A show starts no provider,
// so it takes neither a job nor the spare that waits for the apply.
func (s *Service) hostFor(a attempt) (host *proxy.Client, release func(), err error) {
	if a.step.Verb != Show {
		return s.hosts.acquire(a.launches())
	}
	host, err = proxy.Start(a.providers[0].launch.Dir, s.hosts.asking)
	return host, func() { host.Close() }, err
}

// try runs the engine once, against a host that ends with it.
func (s *Service) try(ctx context.Context, session engine.Session, a attempt, command func(engine.Session) error) (proxy.Report, error) {
	host, release, err := s.hostFor(a)
	var reattach string
	if err == nil {
		defer release()
		reattach, err = host.Serve(proxy.Command{Offers: a.offers(), Lock: session.Lock})
	}
	if err != nil {
		return proxy.Report{}, declined{fmt.Errorf("the proxy is not running: %w", err)}
	}
	if !a.needs.all {
		session = s.withFewerCollections(session, a.step)
	}
	failure := command(withVariables(session, map[string]string{proxy.ReattachVariable: reattach}))
	engineErr, _ := errors.AsType[*engine.Error](failure)
	cutShort := ctx.Err() != nil || engineErr != nil && (engineErr.Killed() || engineErr.Crashed())
	report, err := host.End(cutShort)
	if err != nil {
		report.Faults = append(report.Faults, "the proxy has ended: "+err.Error())
	}
	switch {
	case failure == nil && a.step.Verb == Plan && report.Connected:
		if report.NotRefreshed > 0 {
			a.step.NotRefreshed(report.NotRefreshed)
		}
		for _, p := range a.providers {
			s.variants(p.launch.Package).planned.Store(settingOf(p.launch.Env), true)
		}
	case engineErr == nil:
	case report.Refusal != "": // the engine has had no schema, and so has begun nothing
		return report, s.wrapper(session.Engine).giveUp(report.Refusal)
	// A wrapper may hide the proxy's socket from the engine. It may also drop the proxy's
	// address, and then an apply that never connected may still have changed things.
	case a.wrapped && !report.Connected && a.step.Verb != Apply:
		return report, declined{errors.New("another program starts it, and it failed without reaching the proxy")}
	case len(report.Faults) > 0 && a.step.Verb != Apply:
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
