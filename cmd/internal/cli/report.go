package cli

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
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
	format := formatFlag(merge, ui.ReportFormats...)
	files := merge.Flags().StringArray("report", nil, "also write it to a `FILE`: .json, .md or .html (repeatable)")
	merge.RunE = func(_ *cobra.Command, paths []string) error {
		var reports []*runner.Report
		for _, path := range paths {
			report, err := ui.ReadReport(path)
			if err != nil {
				return err
			}
			reports = append(reports, report)
		}
		if err := ui.CheckMergeable(reports); err != nil {
			return err
		}
		merged := ui.MergeReports(reports)
		if err := writeReports(*files, merged, nil); err != nil {
			return err
		}
		return ui.FormatReport(a.stdout, format.name, merged, nil)
	}
	cmd := &cobra.Command{Use: "report", Short: "Work with the reports of runs", Example: example}
	cmd.AddCommand(merge)
	return onlySubcommands(cmd)
}

// writeReports writes the reports of a run, with what the selection knows of the order.
func (e *execution) writeReports(ctx context.Context, report *runner.Report, selection *stack.Selection) error {
	if len(e.reports) == 0 {
		return nil
	}
	graph, err := graphOf(selection)
	if err != nil { // the report stands without it
		return writeReports(e.reports, report, nil)
	}
	report.Layers = graph.LayerOrder()
	if slices.ContainsFunc(e.reports, ui.IsPage) {
		graph.Outside = dependentsOf(ctx, selection)
	}
	return writeReports(e.reports, report, graph)
}

// dependentsOf returns nil if an interrupt cut the search short.
func dependentsOf(ctx context.Context, selection *stack.Selection) []ui.GraphUnit {
	dependents := []ui.GraphUnit{}
	for _, unit := range selection.Dependents(ctx) {
		dependents = append(dependents, ui.GraphUnit{Path: unit.Path, Dependencies: edgesOf(unit)})
	}
	if ctx.Err() != nil {
		return nil
	}
	return dependents
}

func writeReports(paths []string, report *runner.Report, graph *ui.Graph) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, ui.WriteReport(path, report, graph))
	}
	return errors.Join(errs...)
}
