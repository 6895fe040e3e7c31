package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/cmd/internal/ui/values"
	"github.com/stackrun/stackrun/runner"
)

func (a *app) findCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find TEXT [SELECTOR...]",
		Short: "Find the resources and outputs whose state has a text",
		Long: `Find an id, an ARN or any other text in the units' states, and print the unit,
the address and the attributes that have it. Case counts. Secrets are not
searched. It exits 1 if nothing has the text, or if a state cannot be read.
Without a selector it searches every unit.`,
		Example: `  stackrun find arn:aws:iam::123456789012:role/deploy
  stackrun find 10.0.3.0/24 env/prod --json
  stackrun find -- -replica`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() == 0 { // the text starts with a dash
				return nil
			}
			return onlySelectors(cmd, args)
		},
	}
	s := a.newSurvey(cmd)
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return usageError(cmd, "name the text to find in the states. To list the units, run: stackrun list")
		}
		run, release, err := s.start(cmd, args[1:])
		if err != nil {
			return err
		}
		defer release()
		matches, err := run.Find(cmd.Context(), args[0])
		if format.name != "json" {
			a.console.Columns(nil, matchRows(matches))
		} else if err == nil { // a program could take a part for the whole
			err = values.WriteList(a.stdout, "matches", matches)
		}
		if err != nil || len(matches) > 0 {
			return err
		}
		if err := a.tellOfGraphProblems(cmd.Context(), run.Selection()); err != nil { // such as a root module that is no unit
			return err
		}
		a.console.Tell("No match in the states of %s. Secrets are not searched, nor ids and other computed values in a unit whose variable gets one unmarked.", text.Count(len(run.Selection().Units), "unit"))
		return exitFailed
	}
	return cmd
}

func matchRows(matches []runner.Match) (rows [][]string) {
	const most = 4
	for _, m := range matches {
		attributes := strings.Join(m.Attributes[:min(len(m.Attributes), most)], ", ")
		if more := len(m.Attributes) - most; more > 0 {
			attributes += fmt.Sprintf(" and %d more", more)
		}
		rows = append(rows, []string{m.Unit, m.Address, attributes})
	}
	return rows
}
