package report

import (
	"io"
	"slices"

	"github.com/stackrun/stackrun/cmd/internal/report/page"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// writePage draws a graph, a report, or a report on its graph.
func writePage(w io.Writer, g *Graph, r *runner.Report) error {
	content := page.Content{Report: r}
	edgesUnknown := map[string]bool{}
	if r != nil {
		content.LayersUnknown = g == nil && r.Layers == nil
		g, edgesUnknown = graphOfRun(r, g)
	}
	content.Removed, content.RemovedAdvice = g.Removed, text.RemovedAdvice(g.ChangedSince)
	for _, c := range g.clusters() {
		content.Layers = append(content.Layers, page.Layer{Name: c.Name, After: c.After})
	}
	for _, u := range g.Units {
		unit := pageUnit(u)
		unit.EdgesUnknown = edgesUnknown[u.Path] || u.Fault != ""
		content.Units = append(content.Units, unit)
	}
	if g.Outside != nil {
		content.Outside = []page.Unit{}
	}
	for _, u := range g.Outside {
		content.Outside = append(content.Outside, pageUnit(u))
	}
	return page.Write(w, content)
}

func pageUnit(u GraphUnit) page.Unit {
	unit := page.Unit{Path: u.Path, Layer: u.Layer, Wave: u.Wave, MetaTargets: u.MetaTargets, Why: u.Why, Fault: u.Fault}
	for _, edge := range u.edges() {
		unit.Edges = append(unit.Edges, page.Edge(edge))
	}
	return unit
}

// graphOfRun has exactly the units of r, with what known says about them or else
// what r does. It also returns the units whose edges neither tells.
func graphOfRun(r *runner.Report, known *Graph) (g *Graph, edgesUnknown map[string]bool) {
	if known == nil {
		known = &Graph{}
		for _, layer := range r.Layers {
			known.Layers = append(known.Layers, GraphLayer{Name: layer.Name, After: layer.After})
		}
	}
	g = &Graph{Layers: known.Layers, Outside: known.Outside, Removed: text.RemovedAndNotRun(r), ChangedSince: r.ChangedSince}
	edgesUnknown = map[string]bool{}
	positions := known.positions()
	for _, result := range r.Units {
		unit := GraphUnit{Path: result.Path, Layer: result.Layer}
		for _, path := range result.Dependencies {
			unit.Dependencies = append(unit.Dependencies, GraphEdge{Path: path})
		}
		if i, ok := positions[result.Path]; ok {
			unit = known.Units[i]
		} else if result.Dependencies == nil {
			edgesUnknown[result.Path] = true
		}
		if len(result.MetaTargets) > 0 {
			unit.MetaTargets = result.MetaTargets
		}
		g.Units = append(g.Units, unit)
	}
	return g, edgesUnknown
}

// LayerOrder returns the layers as a report keeps them.
func (g *Graph) LayerOrder() []runner.LayerOrder {
	var layers []runner.LayerOrder
	for _, layer := range g.Layers {
		layers = append(layers, runner.LayerOrder{Name: layer.Name, After: list(slices.Concat(layer.After, layer.Follows))})
	}
	return layers
}
