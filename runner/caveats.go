package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/saved"
)

// caveats returns why a plan is not final, and the outputs of which it tells nothing for certain.
func (p *prepared) caveats(d *draft, remote remoteStates) (reasons, uncertain []string) {
	truth, standIn, unknown := p.inputs.truth, p.inputs.standIn(), p.UnknownVariables()
	presentStates := len(truth.awaitedStates) > 0 && !remote.exact
	hookMayMatter, hookMatters := p.inputs.awaitedHooks()
	inScratch := len(unknown) > 0 || len(remote.outputs) > 0
	misnamed := inScratch && p.Module.ChildSeesFolder()

	if len(unknown)+len(truth.awaitedStates) > 0 || standIn != nil || hookMayMatter {
		reasons = append(reasons, truth.waitsFor())
		// A provider may take an unknown setting for none, so what it reads is as doubtful as a stand-in.
		doubtful := slices.Concat(p.inputs.replaced, intersection(unknown, p.Module.ProviderVariables()))
		uncertain = p.Module.OutputsFrom(doubtful, presentStates)
	}
	if d.deferred != "" {
		reasons = append(reasons, d.deferred)
	}
	if standIn != nil {
		reasons = append(reasons, standIn.standInNote())
	} else if len(truth.mocked) > 0 {
		reasons = append(reasons, truth.standInNote())
	}
	if presentStates {
		reasons = append(reasons, "planned with the present values")
	}
	if hookMayMatter {
		reasons = append(reasons, "a hook needs that, and may change the plan")
	}
	if misnamed {
		reasons = append(reasons, "planned in a scratch folder, whose name a child module may use")
	}
	// Nothing tells which outputs these reach.
	if !d.isWhole() || hookMatters || misnamed || len(truth.mocked) > 0 || !truth.plannable() {
		uncertain = p.Module.Outputs()
	}
	return reasons, uncertain
}

// label says whether a plan is final, and what it promises consumers.
func (m *planner) label(ctx context.Context, d *draft) error {
	p := m.site
	reasons, uncertain := p.caveats(d, m.remote)
	d.deferred = strings.Join(reasons, "; ")
	if !d.hasChanges() && len(uncertain) == 0 {
		if !p.Partial() {
			d.offer = &offer{}
		}
		return nil
	}
	if d.details == nil {
		if err := m.run.readInFull(ctx, p, d); err != nil {
			return err
		}
	}
	known := m.unit.knownState()
	d.offer = &offer{Offer: saved.Offer{Planned: d.details.Outputs, Declared: p.Module.Outputs(), Changed: d.details.ChangedOutputs,
		New: known != nil && !known.Exists(), Partial: p.Partial()}}
	d.offer.makeUnknown(uncertain)
	return nil
}
