package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

// A survey is a command that visits every unit, or the selected ones, at once and in no order.
type survey struct {
	*app
	selector
	options runner.Options
}

// newSurvey gives cmd the flags that all such commands have.
func (a *app) newSurvey(cmd *cobra.Command) *survey {
	s := &survey{a, selector{offline: true}, runner.Options{Command: runner.Plan, Events: a.messages}}
	a.selectionFlags(cmd, &s.selector)
	s.engineFlag(cmd)
	jobsFlag(cmd, &s.options)
	processFlags(cmd, &s.options)
	return s
}

// start selects the units. Until release is called, repeated interrupts reach the run's engines.
func (s *survey) start(cmd *cobra.Command, selectors []string) (run *runner.Run, release func(), err error) {
	if err := checkLimits(cmd, s.options); err != nil {
		return nil, nil, err
	}
	s.options.Query = s.queryOrAll(selectors)
	if run, err = s.newRun(cmd.Context(), &s.selector, s.options); err != nil {
		return nil, nil, err
	}
	return run, s.interrupts.guard(run.Force), nil
}
