package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/runner"
)

// nextStep says what to type after a run, or nothing if all is done.
func (e *execution) nextStep(cmd *cobra.Command, report *runner.Report) string {
	o := e.options
	settings := retyped(cmd, "chdir", "engine", "feature", "allow-mocks", "no-destroy", "expect")
	selection := slices.Concat(o.Query.Selectors, retyped(cmd, "all", "with-deps", "with-dependents", "exclude", "changed-since", "exact", "removed"))
	line := func(command string, words ...string) string {
		typed := shellWords(slices.Concat([]string{"stackrun", command}, words, settings))
		if len(o.Args)+len(e.arguments) > 0 && o.SavePlans == "" {
			return typed + " -- (the same engine flags)" // a -var may be a secret
		}
		return typed
	}
	goOn := "To go on: "
	if report.Count(runner.Failed) > 0 {
		goOn = "After a fix, go on with: "
	}
	unfinished := outcome(report, false) != nil
	switch {
	case report.Error != "" || o.Ordered || o.UsePlans != "":
		return ""
	case unfinished && (e.resumable.Load() || o.Resume):
		return goOn + line("apply", "--resume")
	case unfinished && (o.Command == runner.Apply || o.Command == runner.Destroy):
		return goOn + line(string(o.Command), selection...)
	case o.Command != runner.Plan || unfinished || report.Count(runner.Planned, runner.Deferred) == 0:
		return ""
	case o.SavePlans != "":
		return "To apply these plans: " + line("apply", "--plan", o.SavePlans)
	case o.PlanDestroy || report.Destroying:
		return "To destroy: " + line("destroy", selection...)
	default:
		return "To apply: " + line("apply", selection...)
	}
}

// retyped returns the words that would set the named flags as they are now.
func retyped(cmd *cobra.Command, names ...string) []string {
	var words []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(names, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.NoOptDefVal == "" {
				words = append(words, "--"+flag.Name, value)
			} else if value == flag.NoOptDefVal {
				words = append(words, "--"+flag.Name)
			}
		}
	})
	return words
}
