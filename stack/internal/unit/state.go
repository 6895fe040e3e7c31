package unit

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/module"
)

// Setup describes to the package backend what a run will give the unit's engine.
func (in *Static) Setup() backend.Setup {
	u := in.Unit
	setup := backend.Setup{Config: in.Config, Module: in.Module, Whole: in.Module != nil && in.whole, Plain: u.Plain, Instance: u.Instance, WorkingDir: in.WorkingDir(), Dirs: []string{u.Dir},
		BackendConfig: u.BackendConfig, VarFiles: u.VarFiles, Workspace: u.Workspace, Flags: u.project.Options.flags()}
	if in.root != "" {
		setup.Dirs = append(setup.Dirs, in.SourceDir())
	}
	return setup.Without(in.withheld)
}

// Given is what a run will hand the unit's module.
func (in *Static) Given() module.Given {
	given, _ := in.Setup().Given()
	return given
}

// locateState notes where the unit keeps its state, and which flags of the command line it does not get.
func (in *Static) locateState(ctx context.Context, s *Facts) {
	if in.Err != nil {
		s.State = backend.Answer{Doubt: "its configuration has faults"}
		return
	}
	s.State = in.Setup().Resolve()
	if named := in.Unit.project.named.Load(); named != nil && !in.fetched && !slices.Contains(*named, in.Unit) {
		in.withheld = in.Setup().Withheld(s.State, func() (answers []backend.Answer) {
			for _, u := range *named {
				answers = append(answers, FactsOf(ctx, u).State)
			}
			return answers
		})
		if s.withheld = in.withheld; len(in.withheld) > 0 {
			s.State = in.Setup().Resolve()
		}
	}
	if block := s.State.Block; block != nil {
		s.StateAt = in.Unit.project.Lang.Position(*block)
	} else if in.Config.Backend != nil {
		s.StateAt = in.Config.Backend.At
	}
}

// Withheld returns the command line's -backend-config flags that the unit must not get, as they name another's state.
func (u *Unit) Withheld(ctx context.Context) args.Flags {
	if len(u.project.Options.BackendConfig) == 0 {
		return nil
	}
	return FactsOf(ctx, u).withheld
}
