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
	// settings are as in [proxy.Offer].
	settings []string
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
// and, if the outcome may be due to that, once more with whole ones.
func (s *Service) tryUntilCertain(ctx context.Context, session engine.Session, a attempt, command func(engine.Session) error) error {
	report, failure := s.tryInItsSetting(ctx, session, a, command)
	if _, isDeclined := errors.AsType[declined](failure); isDeclined || ctx.Err() != nil || len(report.Crashes) > 0 || a.step.Verb == Apply {
		return failure
	}
	doubt := a.doubt(report, failure)
	if doubt == "" {
		return failure
	}
	a.step.Explain("running the engine again, with whole schemas: " + doubt)
	a.needs.all = true
	_, failure = s.tryInItsSetting(ctx, session, a, command)
	return failure
}

// tryInItsSetting starts a wrapped engine again if its environment turns out to be new to a
// provider. That engine has had no schema, and so has begun nothing.
func (s *Service) tryInItsSetting(ctx context.Context, session engine.Session, a attempt, command func(engine.Session) error) (proxy.Report, error) {
	report, failure := s.try(ctx, session, a, command)
	if _, isDeclined := errors.AsType[declined](failure); isDeclined || failure == nil || !report.OtherSetting {
		return report, failure
	}
	for i, p := range a.providers {
		p.launch.Env = report.Env
		schema, err := s.schema(ctx, p.launch)
		if err != nil {
			return report, declined{err}
		}
		a.providers[i].schema, a.providers[i].settings = schema, []string{settingOf(p.launch)}
	}
	if report, failure = s.try(ctx, session, a, command); failure != nil && report.OtherSetting {
		failure = s.wrapper(session.Engine).giveUp("it sets other variables each time")
	}
	return report, failure
}

// firstAttempt starts no provider for a wrapped engine: the wrapper may be there to confine them.
func (s *Service) firstAttempt(ctx context.Context, session engine.Session, step Step, packages []plugincache.Package) (a attempt, err error) {
	w := s.wrapper(session.Engine)
	a = attempt{step: step, wrapped: w.exists}
	if a.needs, err = step.needs(); err != nil {
		return a, err
	}
	if a.wrapped && step.Verb == Apply && !w.hasPlanned.Load() { // it may hide the proxy, and an apply cannot be repeated
		return a, errors.New("another program starts the engine, and has made no plan in this run")
	}
	for _, p := range packages {
		served := servedProvider{launch: launchOf(session, p)}
		if a.wrapped {
			served.schema, served.settings, err = s.variants(p).likeliest(ctx)
		} else {
			served.schema, err = s.schema(ctx, served.launch)
		}
		if err != nil {
			return a, err
		}
		a.providers = append(a.providers, served)
	}
	return a, nil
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
	for _, p := range a.providers {
		prefixes, isCompiledIn := schemaVariables(p.launch.Package)
		offer := proxy.Offer{Launch: p.launch, NeedsSchemaCall: !p.schema.optional, RefreshOnly: a.step.RefreshOnly,
			Wrapped: a.wrapped, Settings: p.settings, SettingPrefixes: prefixes}
		if isCompiledIn {
			offer.Description, offer.Stubs = p.schema.cut(a.needs.has)
			// A show calls no provider, nor does an apply that has nothing to change.
			offer.StartNow = len(offer.Stubs) < len(p.schema.types) && a.step.Verb != Show && a.step.Verb != Apply
		} else {
			offer.Description.Protocol, offer.AsksProvider, offer.StartNow = p.schema.protocol, true, true
		}
		offers = append(offers, offer)
	}
	return offers
}

func (a attempt) launches() (launches []proxy.Launch) {
	for _, p := range a.providers {
		launches = append(launches, p.launch)
	}
	return launches
}

// hostFor returns a host and the function that ends it. A show configures no provider,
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
		s.wrapper(session.Engine).hasPlanned.Store(true)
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
