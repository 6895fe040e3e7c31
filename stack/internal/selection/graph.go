package selection

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// layerGate starts the name of the gate that opens when a layer has ended. No path holds a NUL.
const layerGate = "\x00layer "

// Graph returns a new graph whose tasks are the paths of the selected units.
// Layers, and the units between selected ones, are gates in it.
func (s *Selection) Graph() *dag.Graph {
	g := &dag.Graph{}
	for _, u := range s.Units {
		g.Add(u.Path)
	}
	after := map[string][]string{}
	for _, layer := range s.Project.Layers.All() {
		after[layer.Name] = layer.After
		for _, earlier := range layer.After {
			g.Wait(layerGate+layer.Name, layerGate+earlier) // holds the order through an empty layer
		}
	}
	for _, u := range s.Loaded {
		for _, d := range u.Dependencies {
			if !s.tolerated.hasCut(d) {
				g.Wait(u.Path, d.Unit.Path)
			}
		}
		if u.Layer != "" {
			g.Wait(layerGate+u.Layer, u.Path)
		}
		for _, earlier := range after[u.Layer] {
			g.Wait(u.Path, layerGate+earlier)
		}
	}
	s.addFollows(g)
	return g
}

// selectedGate starts the name of the gate that opens when the selected units of a layer have ended.
const selectedGate = "\x00selected "

// addFollows orders selected units alone, so a unit outside the selection holds nothing up.
func (s *Selection) addFollows(g *dag.Graph) {
	layers := s.Project.Layers.Declared
	if !slices.ContainsFunc(layers, func(l settings.Layer) bool { return len(l.Follows) > 0 }) {
		return
	}
	preceding := map[string][]string{}
	for _, layer := range layers {
		preceding[layer.Name] = slices.Concat(layer.After, layer.Follows)
		for _, earlier := range preceding[layer.Name] {
			g.Wait(selectedGate+layer.Name, selectedGate+earlier)
		}
	}
	for _, u := range s.Units {
		if u.Layer != "" {
			g.Wait(selectedGate+u.Layer, u.Path)
		}
		for _, earlier := range preceding[u.Layer] {
			g.Wait(u.Path, selectedGate+earlier)
		}
	}
}

// order checks the graph, and puts the selected units in the order in which they run.
func (s *Selection) order() diag.Problems {
	byPath := make(map[string]*unit.Unit, len(s.Loaded))
	for _, u := range s.Loaded {
		byPath[u.Path] = u
	}
	s.openRings(byPath)
	if problems := s.edgesAgainstLayers(); problems != nil {
		return problems
	}
	for {
		waves, err := s.Graph().Waves()
		cycle, cyclic := errors.AsType[*dag.CycleError](err)
		if !cyclic {
			for i, path := range slices.Concat(waves...) {
				s.Units[i] = byPath[path]
			}
			return nil
		}
		steps := s.stepsOf(cycle, byPath)
		if dropGuess(steps) {
			continue
		}
		if s.tolerated != nil && s.tolerated.cycles >= maxCycles && s.cutTangles(byPath) {
			continue
		}
		if problem := cycleProblem(s.Project, steps); !s.tolerated.cutCycle(steps, problem) {
			return diag.Problems{problem}
		}
	}
}

func (s *Selection) edgesAgainstLayers() diag.Problems {
	p := s.Project
	earlier := map[string][]settings.Layer{}
	for _, layer := range p.Layers.All() {
		earlier[layer.Name] = p.Layers.Before(layer.Name)
	}
	var problems diag.Problems
	for _, u := range s.Loaded {
		for _, d := range u.Dependencies {
			switch {
			case !slices.ContainsFunc(earlier[d.Unit.Layer], func(l settings.Layer) bool { return l.Name == u.Layer }):
			case d.Guessed:
				unit.DropEdge(u, d)
			default:
				problem := p.Problem(u.Path, d.At, fmt.Sprintf("The dependency on %s goes against the layers", d.Unit.Path), fmt.Sprintf(
					"%s is in layer %q, which must end before layer %q starts. Move one of the two units, or declare other layers in stackrun.hcl.",
					u.Path, u.Layer, d.Unit.Layer))
				if !s.tolerated.cut(u, d, problem) {
					problems = append(problems, problem)
				}
			}
		}
	}
	return problems
}

// A step is one unit's wait for the next in a cycle.
type step struct {
	from, to *unit.Unit
	edge     *unit.Dependency // nil if the layers make it wait
}

func (s *Selection) stepsOf(cycle *dag.CycleError, byPath map[string]*unit.Unit) []step {
	var ring []*unit.Unit
	for _, name := range cycle.Path[1:] {
		if u := byPath[name]; u != nil {
			ring = append(ring, u)
		}
	}
	steps := make([]step, len(ring))
	for i, to := range ring {
		from := ring[(i+len(ring)-1)%len(ring)]
		steps[i] = step{from: from, to: to}
		if at := slices.IndexFunc(from.Dependencies, func(d *unit.Dependency) bool { return d.Unit == to && !s.tolerated.hasCut(d) }); at >= 0 {
			steps[i].edge = from.Dependencies[at]
		}
	}
	return steps
}

func dropGuess(steps []step) bool {
	for _, s := range steps {
		if s.edge != nil && s.edge.Guessed {
			unit.DropEdge(s.from, s.edge)
			return true
		}
	}
	return false
}

// maxCycleLines keeps a ring of thousands of units readable.
const maxCycleLines = 20

func cycleProblem(p *unit.Project, steps []step) *diag.Problem {
	var at diag.Position
	var path, lines []string
	for _, s := range steps[:min(len(steps), maxCycleLines)] {
		cause := fmt.Sprintf("layer %q follows layer %q", s.from.Layer, s.to.Layer)
		if slices.ContainsFunc(p.Layers.Before(s.from.Layer), func(l settings.Layer) bool { return l.Name == s.to.Layer }) {
			cause = fmt.Sprintf("layer %q is after layer %q", s.from.Layer, s.to.Layer)
		}
		if s.edge != nil {
			cause = s.edge.At.String()
			if at.File == "" {
				at = s.edge.At
			}
		}
		path = append(path, s.from.Path)
		lines = append(lines, fmt.Sprintf("%s waits for %s (%s)", s.from.Path, s.to.Path, cause))
	}
	if more := len(steps) - maxCycleLines; more > 0 {
		path = append(path, fmt.Sprintf("(%d more)", more))
	}
	return p.Problem("", at, "Dependency cycle: "+strings.Join(append(path, path[0]), " -> "),
		strings.Join(lines, "\n")+"\nRemove one of these edges, or move what the units share into a unit of its own.")
}
