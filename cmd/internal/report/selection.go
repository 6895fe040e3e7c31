package report

import (
	"context"

	"github.com/stackrun/stackrun/stack"
)

// GraphOf returns the graph of a selection, in waves.
func GraphOf(selection *stack.Selection) (*Graph, error) {
	waves, err := selection.Graph().Waves()
	if err != nil {
		return nil, err
	}
	graph := &Graph{Removed: selection.Removed}
	for _, layer := range selection.Project.Layers() {
		graph.Layers = append(graph.Layers, GraphLayer{Name: layer.Name, After: layer.After, Follows: layer.Follows, Environment: layer.Environment})
	}
	units := make(map[string]*stack.Unit, len(selection.Units))
	for _, unit := range selection.Units {
		units[unit.Path] = unit
	}
	for wave, paths := range waves {
		for _, path := range paths {
			unit := units[path]
			graph.Units = append(graph.Units, GraphUnit{
				Path: path, Layer: unit.Layer, Wave: wave, Dependencies: edgesOf(unit), MetaTargets: unit.MetaTargets, Why: selection.Why[path],
				Fault: selection.Fault(unit),
			})
		}
	}
	return graph, nil
}

func edgesOf(unit *stack.Unit) []GraphEdge {
	var edges []GraphEdge
	for _, dependency := range unit.Dependencies {
		edge := GraphEdge{Path: dependency.Unit.Path, At: dependency.At.String()}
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

// DependentsOf finds the units for [Graph.Outside]. It returns nil if an interrupt cut the search short.
func DependentsOf(ctx context.Context, selection *stack.Selection) []GraphUnit {
	dependents := []GraphUnit{}
	for _, unit := range selection.EvidentDependents(ctx) {
		dependents = append(dependents, GraphUnit{Path: unit.Path, Dependencies: edgesOf(unit)})
	}
	if ctx.Err() != nil {
		return nil
	}
	return dependents
}
