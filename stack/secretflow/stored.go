package secretflow

// This file has the evidence that needs no history of the unit: what its state keeps of the remote states that it
// has read, and where its objects came from.

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// Stored adds the blocks that a unit's state has depend on a remote state with a secret, where the code no longer shows
// that way, and [module.AnyOutput] if the code has left that state altogether. It says whether there is such a state.
func (p *Past) Stored(ctx context.Context, u *unit.Unit, code *module.Module, reads []module.StoredRead, earlier *module.Earlier) bool {
	present, sources, withSecret := code.Exposure(module.Secrets{}), code.RemoteStates(nil), false
	for _, read := range reads {
		same := slices.DeleteFunc(slices.Clone(sources), func(source module.RemoteState) bool { return source.Address != read.Address })
		isUsed := slices.ContainsFunc(same, func(source module.RemoteState) bool { return source.ReadsAll || len(source.Reads) > 0 })
		cut := append(slices.Clone(read.Dependents), module.AnyOutput)
		if isUsed || len(same) == 0 && present.Declares(read.Address) { // the latter is in a module that cannot be read
			cut = slices.DeleteFunc(slices.Clone(read.Dependents), func(block string) bool { return present.Declares(block) || code.HasMoves() })
		}
		for _, owner := range unit.OwnersOf(ctx, u, read.RemoteState) {
			if slices.ContainsFunc(read.Outputs, p.Tracer.Of(ctx, history.WithEdges(ctx, owner)).isSecret) {
				withSecret, earlier.Blocks = true, append(earlier.Blocks, cut...)
			}
		}
	}
	earlier.Blocks = slices.Compact(slices.Sorted(slices.Values(earlier.Blocks)))
	if log, _ := p.log(ctx); withSecret && !log.Whole { // [Past.Of] reports a failure
		earlier.Missing = missingCommits
	}
	return withSecret
}

// NeedsStates says that history is missing, and that some unit may give a secret, of which only its readers' states can tell.
func (p *Past) NeedsStates(ctx context.Context) bool {
	log, _ := p.log(ctx) // [Past.Of] reports a failure
	return !log.Whole && p.anySecret.Get(func() bool {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		return slices.ContainsFunc(p.History.AllUnits(ctx), func(u *unit.Unit) bool {
			in, _ := unit.Inspect(ctx, u).WithSource(ctx, true) // one that is not at hand may have any
			return in.Module == nil || len(in.SensitiveOutputs()) > 0 || mayHaveOwn(in)
		})
	})
}

// movedIn lists the blocks that moved blocks bring from a unit in which an unmarked secret reached them.
func (p *Past) movedIn(ctx context.Context, u *unit.Unit) (blocks []string) {
	for _, move := range p.History.ResourceMoves(ctx) {
		if move.To.Unit != u.ID {
			continue
		}
		giver, from := p.History.Loaded(ctx, move.From.Unit), move.From.Address.WithoutKeys()
		if giver == nil {
			giver = p.History.LastSelf(ctx, move.From.Unit, configurationFiles...)
		}
		if giver == nil {
			continue
		}
		found, _ := p.selvesOf(ctx, giver, nil) // a commit that cannot be read is that unit's to report
		if slices.ContainsFunc(append(found.all(), giver), func(self *unit.Unit) bool {
			r := p.read(ctx, self)
			if r.lost || !r.isUnmarked() {
				return r.lost
			}
			if !r.exposure.Declares(from.String()) { // then only earlier code can tell
				return self == giver && !slices.ContainsFunc(found.all(), func(old *unit.Unit) bool {
					e := p.read(ctx, old).exposure
					return e != nil && e.Declares(from.String())
				})
			}
			reach, _ := r.exposure.Value(from.String(), nil)
			return from.IsModule() || reach != module.Unreached || r.exposure.Keys(from.String())
		}) {
			blocks = append(blocks, move.To.Address.WithoutKeys().String())
		}
	}
	return blocks
}
