package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
)

func (a *app) reportCommand() *cobra.Command {
	const example = `  stackrun report merge reports/*.json >all.json
  stackrun report merge reports/*.json --format markdown
  stackrun report merge reports/*.json --report apply.html`
	merge := &cobra.Command{
		Use:   "merge FILE...",
		Short: "Join the JSON reports of several jobs",
		Long: `Join the JSON reports of several jobs into one, and print it. A unit that
ran twice has its later status, and all that its applies changed.`,
		Example: example,
		Args:    arguments(1, math.MaxInt, "the files that --report FILE.json wrote"),
	}
	format := formatFlag(merge, report.Formats...)
	files := merge.Flags().StringArray("report", nil, "also write it to a `FILE`: .json, .md or .html (repeatable)")
	merge.RunE = func(_ *cobra.Command, paths []string) error {
		var reports []*runner.Report
		for _, path := range paths {
			r, err := report.Read(path)
			if err != nil {
				return err
			}
			reports = append(reports, r)
		}
		if err := report.CheckMergeable(reports); err != nil {
			return err
		}
		merged := report.Merge(reports)
		if err := report.WriteAll(*files, merged, nil); err != nil {
			return err
		}
		return report.Format(a.stdout, format.name, merged, nil)
	}
	cmd := &cobra.Command{Use: "report", Short: "Work with the reports of runs", Example: example}
	cmd.AddCommand(merge)
	return onlySubcommands(cmd)
}
