package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// A Graph is a selection of units, to be shown.
type Graph struct {
	// Units are in the order of a run.
	Units []GraphUnit
	// Layers are each after those that they wait for.
	Layers []GraphLayer
	// Outside has the units that are not selected, but depend on one that is. It
	// is nil if they were not looked for.
	Outside []GraphUnit
	// Removed are the units deleted since ChangedSince.
	Removed      []string
	ChangedSince string
}

// A GraphLayer is a layer, and the layers that it waits for.
type GraphLayer struct {
	Name  string
	After []string
	// Follows are waited for too, as far as they are selected.
	Follows     []string
	Environment string
}

// A GraphUnit is a selected unit.
type GraphUnit struct {
	Path, Layer string
	// Wave counts from 0.
	Wave         int
	Dependencies []GraphEdge
	MetaTargets  []string
	// Why says how a unit that was not named came to be selected.
	Why string
	// Fault says why the unit cannot run. Its Dependencies may then lack some.
	Fault string
}

// A GraphEdge leads to a unit that is waited for, which need not be selected.
type GraphEdge struct {
	Path string
	// Outputs are those that pass along the edge.
	Outputs []string
	// At is the file and line that make the edge.
	At string
}

// GraphFormats lists the formats of [WriteGraph].
var GraphFormats = []string{"text", "json", "dot", "mermaid", "html"}

// graphVersion is the version of a graph's JSON form.
const graphVersion = 1

// WriteGraph writes g in one of the [GraphFormats].
func WriteGraph(w io.Writer, format string, g *Graph) error {
	var b strings.Builder
	var err error
	switch format {
	case "text":
		g.writeText(&b)
	case "json":
		err = g.writeJSON(&b)
	case "dot":
		g.writeDOT(&b)
	case "mermaid":
		g.writeMermaid(&b)
	case "html":
		return writePage(w, g, nil)
	default:
		return fmt.Errorf("unknown graph format %q: use one of %s", format, strings.Join(GraphFormats, ", "))
	}
	if err == nil {
		_, err = io.WriteString(w, text.WithoutCommands(b.String())) // graphs are printed in CI logs too
	}
	return err
}

// edges returns one edge for each unit that u waits for, sorted by path.
func (u GraphUnit) edges() []GraphEdge {
	var edges []GraphEdge
	for _, edge := range slices.SortedStableFunc(slices.Values(u.Dependencies), func(a, b GraphEdge) int { return cmp.Compare(a.Path, b.Path) }) {
		if len(edges) == 0 || edges[len(edges)-1].Path != edge.Path {
			edges = append(edges, GraphEdge{Path: edge.Path, At: edge.At})
		}
		last := &edges[len(edges)-1]
		last.Outputs = append(last.Outputs, edge.Outputs...)
		slices.Sort(last.Outputs)
		last.Outputs = slices.Compact(last.Outputs)
	}
	return edges
}

// positions maps each selected unit's path to its index.
func (g *Graph) positions() map[string]int {
	positions := make(map[string]int, len(g.Units))
	for i, unit := range g.Units {
		positions[unit.Path] = i
	}
	return positions
}

func (g *Graph) writeText(b *strings.Builder) {
	if len(g.Units) == 0 {
		b.WriteString("No units are selected.\n")
	} else if len(g.Layers) > 0 {
		var layers []string
		for _, layer := range g.Layers {
			description := layer.Name + inBrackets("after ", layer.After) + inBrackets("follows ", layer.Follows)
			if layer.Environment != "" {
				description += " (environment " + layer.Environment + ")"
			}
			layers = append(layers, description)
		}
		b.WriteString("Layers: " + text.Line(strings.Join(layers, ", ")) + "\n\n")
	}
	selected := g.positions()
	for i, unit := range g.Units {
		if i == 0 || unit.Wave != g.Units[i-1].Wave {
			fmt.Fprintf(b, "Wave %d\n", unit.Wave+1)
		}
		b.WriteString("  " + text.Line(unit.Path))
		if unit.Layer != "" {
			b.WriteString("  [" + text.Line(unit.Layer) + "]")
		}
		b.WriteByte('\n')
		detail := func(s string) { b.WriteString("      " + text.Line(s) + "\n") }
		for _, edge := range unit.edges() {
			line := "after " + edge.Path + inBrackets("reads ", edge.Outputs)
			if _, ok := selected[edge.Path]; !ok {
				line += ", which is not selected"
			}
			detail(line)
		}
		if len(unit.MetaTargets) > 0 {
			detail("applies first: " + strings.Join(unit.MetaTargets, ", "))
		}
		if unit.Fault != "" {
			detail("CANNOT RUN: " + unit.Fault)
		}
		if unit.Why != "" {
			detail("selected: " + unit.Why)
		}
	}
	b.WriteString(text.RemovedLines(g.Removed, g.ChangedSince))
}

func inBrackets(word string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return " (" + word + strings.Join(items, ", ") + ")"
}

func (g *Graph) writeJSON(w io.Writer) error {
	type unit struct {
		Path         string   `json:"path"`
		Layer        string   `json:"layer"`
		Wave         int      `json:"wave"`
		Dependencies []string `json:"dependencies"`
		MetaTargets  []string `json:"meta_targets"`
		Why          string   `json:"why,omitempty"`
		Fault        string   `json:"fault,omitempty"`
	}
	type layer struct {
		Name        string   `json:"name"`
		After       []string `json:"after"`
		Follows     []string `json:"follows,omitempty"`
		Environment string   `json:"environment,omitempty"`
	}
	document := struct {
		Version int      `json:"version"`
		Units   []unit   `json:"units"`
		Layers  []layer  `json:"layers"`
		Removed []string `json:"removed"`
	}{graphVersion, []unit{}, []layer{}, list(g.Removed)}
	for _, u := range g.Units {
		dependencies := []string{}
		for _, edge := range u.edges() {
			dependencies = append(dependencies, edge.Path)
		}
		document.Units = append(document.Units, unit{u.Path, u.Layer, u.Wave, dependencies, list(u.MetaTargets), u.Why, u.Fault})
	}
	for _, l := range g.Layers {
		document.Layers = append(document.Layers, layer{l.Name, list(l.After), l.Follows, l.Environment})
	}
	return writeJSON(w, document)
}
