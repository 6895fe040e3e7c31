package runner

// This file says of a speculative plan that has succeeded whether it is final, what it
// leaves open, and what it promises consumers.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/planner"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/stack/module"
)

// caveats are what keeps a plan from being final.
type caveats struct {
	reasons []string
	// unplanned lists the existing instances of which it is not known what the apply will do to them.
	unplanned []string
	// unknown names the outputs of which the plan tells nothing, and doubtful those that it may have wrong.
	unknown, doubtful []string
	// untraced says that a present value has entered by a way which no variable shows, so that it may reach any resource.
	untraced bool
}

func (s *speculation) label(ctx context.Context, d *draft) error {
	p, unit := s.site, s.describe()
	c := p.inputCaveats(s.remote)
	if err := s.foresee(ctx, unit, d, &c); err != nil {
		return err
	}
	if err := s.doubtLookups(ctx, unit, d, &c); err != nil {
		return err
	}
	if !d.IsWhole() || !unit.Values.Exact() {
		d.unplannedTypes = p.Module.ResourceTypes()
	}
	if len(c.unplanned) > 0 {
		c.unplanned = slices.Compact(slices.Sorted(slices.Values(c.unplanned)))
		c.reasons = append(c.reasons, "there is no plan yet for "+hint.Some(c.unplanned, 3))
		d.notPlanned, d.mayDestroy, d.unplanned = true, true, c.unplanned
		for _, address := range c.unplanned {
			d.unplannedTypes = append(d.unplannedTypes, module.ResourceType(address))
		}
	}
	d.deferred = strings.Join(c.reasons, "; ")
	if !d.HasChanges() && len(c.unknown) == 0 {
		if !p.Args.Flags.Partial() {
			d.outputs = &plannedOutputs{doubtful: c.doubtful}
		}
		return nil
	}
	if err := s.engine(p).Read(ctx, &d.Plan); err != nil {
		return err
	}
	known := s.unit.state.Known()
	d.outputs = &plannedOutputs{doubtful: c.doubtful, Outputs: saved.Outputs{Planned: d.Details.Outputs, Declared: p.Module.Outputs(), Changed: d.Details.ChangedOutputs,
		New: known != nil && !known.Exists(), Partial: p.Args.Flags.Partial()}}
	d.outputs.makeUnknown(c.unknown)
	return nil
}

// inputCaveats are those that follow from the outputs that a unit awaits.
func (p *prepared) inputCaveats(remote remoteStates) (c caveats) {
	exact, substitute, unknown := p.inputs.exact, p.inputs.substitute(), p.Args.Variables.Unknown
	presentStates := len(exact.awaitedStates) > 0 && !remote.exact
	hookMayMatter, hookMatters := p.inputs.awaitedHooks()
	inScratch := len(unknown) > 0 || len(remote.outputs) > 0
	misnamed := inScratch && p.Module.ChildSeesFolder()

	if len(unknown)+len(exact.awaitedStates)+len(p.inputs.awaitedByPrograms(p.Site)) > 0 || substitute != nil || hookMayMatter {
		c.reasons = append(c.reasons, exact.waitsFor())
		// A provider may take an unknown setting for none, so what it reads is as doubtful as a substitute.
		doubtful := slices.Concat(p.inputs.replaced, intersection(unknown, p.Module.ProviderVariables()))
		c.unknown = p.Module.OutputsFrom(doubtful, presentStates)
	}
	if substitute != nil {
		c.reasons = append(c.reasons, substitute.substitutesNote())
	} else if len(exact.mocked) > 0 {
		c.reasons = append(c.reasons, exact.substitutesNote())
	}
	if presentStates {
		c.reasons = append(c.reasons, "planned with the present values")
	}
	if hookMayMatter {
		c.reasons = append(c.reasons, "a hook needs that, and may change the plan")
	}
	if misnamed {
		c.reasons = append(c.reasons, "planned in a scratch folder, whose name a child module may use")
	}
	c.untraced = hookMatters || p.inputs.substitutesCode()
	// Nothing tells which outputs these reach.
	if hookMatters || misnamed || len(exact.mocked) > 0 || !exact.plannable() {
		c.unknown = p.Module.Outputs()
	}
	return c
}

// foresee makes a step, or a plan with substitutes, list all that can be told of the unit's apply.
func (s *speculation) foresee(ctx context.Context, unit planner.Unit, d *draft, c *caveats) (err error) {
	switch {
	case !d.IsWhole():
		c.reasons = append(c.reasons, "needs "+cmp.Or(strings.Join(d.MetaTargets(), ", "), "its moved blocks")+" applied first; the diff shows that step only")
		c.unknown = append(c.unknown, d.OpenOutputs(unit.Module.Outputs())...)
	case unit.Values.Exact() || !s.hasResources(ctx):
		return nil
	default:
		if err := s.engine(s.site).Read(ctx, &d.Plan); err != nil {
			return err
		}
		if d.Outlook, err = unit.Foresee(d.Details); err != nil {
			return err
		}
	}
	c.unplanned = d.Unplanned()
	if d.Outlook == nil {
		return nil
	}
	if beyond := d.Outlook.Beyond(d.Changes()); beyond != "" {
		if d.HasChanges() { // or else its own text says that all is as it should be
			beyond = d.File.Text + "\n\n" + beyond
		}
		d.File.Text, d.File.HasChanges = beyond, true
	}
	d.Details, d.Outlook = d.Outlook.Details, nil
	return nil
}

// doubtLookups defers a unit whose data sources or files give what a unit before it is about to change, or which reads an output of such a unit.
func (s *speculation) doubtLookups(ctx context.Context, unit planner.Unit, d *draft, c *caveats) error {
	if s.run.mode.destroys {
		return nil
	}
	earlier := s.unit.earlier()
	unit.Files, unit.StaleStates = s.site.files(ctx, earlier), s.staleStates(ctx)
	ofAll := unit.Files.ConfigurationChange()
	if inherited := s.site.inputs.exact.doubtful; len(inherited) > 0 {
		ofAll = "reads " + hint.Some(inherited, 3) + ", which a lookup may change"
	}
	untraced := c.untraced && s.hasResources(ctx)
	if ofAll == "" && !untraced && !unit.MayLookUp(earlier.pending) {
		return nil
	}
	if err := s.engine(s.site).Read(ctx, &d.Plan); err != nil {
		return err
	}
	if ofAll != "" {
		c.reasons, c.doubtful = append(c.reasons, ofAll), unit.Module.Outputs()
	}
	if ofAll != "" || untraced {
		for address, instance := range d.Details.Instances() {
			if instance.Exists() && !instance.Destroyed() {
				c.unplanned = append(c.unplanned, address)
			}
		}
	} else if found := unit.Lookups(d.Details, earlier.pending); found.Reason != "" {
		c.reasons, c.unplanned, c.doubtful = append(c.reasons, found.Reason), append(c.unplanned, found.Unplanned...), found.Outputs
	}
	return nil
}
