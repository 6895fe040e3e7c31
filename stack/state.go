package stack

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/module"
)

// setup describes to the package backend what a run will give the unit's engine.
func (in *staticConfig) setup() backend.Setup {
	u := in.unit
	setup := backend.Setup{Config: in.Config, Module: in.module, Whole: in.module != nil && in.whole, Plain: u.Plain, WorkingDir: in.workingDir(), Dirs: []string{u.Dir},
		BackendConfig: u.BackendConfig, VarFiles: u.VarFiles, Workspace: u.Workspace, Flags: u.project.options.flags()}
	if in.root != "" {
		setup.Dirs = append(setup.Dirs, in.sourceDir())
	}
	return setup.Without(in.withheld)
}

// given is what a run will hand the unit's module.
func (in *staticConfig) given() module.Given {
	given, _ := in.setup().Given()
	return given
}

// locateState notes where the unit keeps its state, and which flags of the command line it does not get.
func (in *staticConfig) locateState(ctx context.Context, s *staticFacts) {
	if in.Err != nil {
		s.state = backend.Answer{Doubt: "its configuration has faults"}
		return
	}
	s.state = in.setup().Resolve()
	if named := in.unit.project.named.Load(); named != nil && !in.fetched && !slices.Contains(*named, in.unit) {
		in.withheld = in.setup().Withheld(s.state, func() (answers []backend.Answer) {
			for _, u := range *named {
				answers = append(answers, u.staticFacts(ctx).state)
			}
			return answers
		})
		if s.withheld = in.withheld; len(in.withheld) > 0 {
			s.state = in.setup().Resolve()
		}
	}
	if block := s.state.Block; block != nil {
		s.stateAt = in.unit.project.loader.Position(*block)
	} else if in.Config.Backend != nil {
		s.stateAt = in.Config.Backend.At
	}
}

// Withheld returns the command line's -backend-config flags that the unit must not get, as they name another's state.
func (u *Unit) Withheld(ctx context.Context) args.Flags {
	if len(u.project.options.BackendConfig) == 0 {
		return nil
	}
	return u.staticFacts(ctx).withheld
}
