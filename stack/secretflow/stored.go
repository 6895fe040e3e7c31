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

// Stored lists the blocks that a unit's state has depend on a remote state with a secret, where
// the code no longer shows that way. It has [module.AnyOutput] if the code has left that state altogether.
func (s *Tracer) Stored(ctx context.Context, u *unit.Unit, code *module.Module, reads []module.StoredRead) (blocks []string) {
	if len(reads) == 0 {
		return nil
	}
	present, sources := code.Exposure(module.Secrets{}), code.RemoteStates(nil)
	for _, read := range reads {
		same := slices.DeleteFunc(slices.Clone(sources), func(source module.RemoteState) bool { return source.Address != read.Address })
		isUsed := slices.ContainsFunc(same, func(source module.RemoteState) bool { return source.ReadsAll || len(source.Reads) > 0 })
		cut := append(slices.Clone(read.Dependents), module.AnyOutput)
		if isUsed || len(same) == 0 && present.Declares(read.Address) { // the latter is in a module that cannot be read
			cut = slices.DeleteFunc(slices.Clone(read.Dependents), func(block string) bool { return present.Declares(block) || code.HasMoves() })
		}
		if len(cut) > 0 && slices.ContainsFunc(unit.OwnersOf(ctx, u, read.RemoteState), func(owner *unit.Unit) bool {
			return slices.ContainsFunc(read.Outputs, s.Of(ctx, history.WithEdges(ctx, owner)).isSecret)
		}) {
			blocks = append(blocks, cut...)
		}
	}
	return blocks
}

// movedIn lists the blocks that moved blocks bring from a unit in which an unmarked secret reached them.
func (p *Past) movedIn(ctx context.Context, u *unit.Unit) (blocks []string) {
	for _, move := range p.History.ResourceMoves(ctx) {
		if move.To.Unit != u.ID {
			continue
		}
		giver, from := p.History.Loaded(ctx, move.From.Unit), move.From.Address.WithoutKeys()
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
