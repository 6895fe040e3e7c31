package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/stack"
)

func (a *app) graphCommand() *cobra.Command {
	var s selector
	cmd := &cobra.Command{
		Use:   "graph [SELECTOR...]",
		Short: "Show what runs, in which order, and why",
		Long: `Show what runs, in which order, and why. It starts no engine. Without a
selector it shows every unit. A broken unit is marked, and makes the exit code 1.`,
		Example: `  stackrun graph
  stackrun graph --changed-since origin/main
  stackrun graph env/prod --with-deps --format mermaid
  stackrun graph --format html >graph.html`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	format := formatFlag(cmd, ui.GraphFormats...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		selection, err := a.selectDespiteFaults(cmd.Context(), &s, args)
		if err != nil {
			return err
		}
		graph, err := graphOf(selection)
		if err != nil {
			return err
		}
		if err := ui.WriteGraph(a.stdout, format.name, graph); err != nil {
			return err
		}
		problems := selection.GraphProblems(cmd.Context())
		if err := problems.Err(); err != nil {
			return err
		}
		for _, warning := range problems {
			a.warn("%v", warning)
		}
		return nil
	}
	return cmd
}

func graphOf(selection *stack.Selection) (*ui.Graph, error) {
	waves, err := selection.Graph().Waves()
	if err != nil {
		return nil, err
	}
	graph := &ui.Graph{Removed: selection.Removed}
	for _, layer := range selection.Project.Layers() {
		graph.Layers = append(graph.Layers, ui.GraphLayer{Name: layer.Name, After: layer.After, Follows: layer.Follows, Environment: layer.Environment})
	}
	units := make(map[string]*stack.Unit, len(selection.Units))
	for _, unit := range selection.Units {
		units[unit.Path] = unit
	}
	for wave, paths := range waves {
		for _, path := range paths {
			unit := units[path]
			graph.Units = append(graph.Units, ui.GraphUnit{
				Path: path, Layer: unit.Layer, Wave: wave, Dependencies: edgesOf(unit), MetaTargets: unit.MetaTargets, Why: selection.Why[path],
				Fault: selection.Fault(unit),
			})
		}
	}
	return graph, nil
}

func edgesOf(unit *stack.Unit) []ui.GraphEdge {
	var edges []ui.GraphEdge
	for _, dependency := range unit.Dependencies {
		edge := ui.GraphEdge{Path: dependency.Unit.Path, At: dependency.At.String()}
		for _, output := range dependency.Reads {
			edge.Outputs = append(edge.Outputs, output.Name)
		}
		if dependency.ReadsAll {
			edge.Outputs = []string{"all outputs"}
		}
		edges = append(edges, edge)
	}
	return edges
}
