package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// In both diagram languages an arrow follows the order of a run, from a unit to
// one that waits for it. A unit outside the selection is dashed.

// A cluster is the selected units of one layer, or of none.
type cluster struct {
	GraphLayer
	units []int
}

// clusters leaves out the layers without a selected unit, and keeps the order
// through them.
func (g *Graph) clusters() []cluster {
	members := map[string][]int{}
	layers := slices.Clone(g.Layers)
	for i, unit := range g.Units {
		if members[unit.Layer] == nil && !slices.ContainsFunc(layers, func(l GraphLayer) bool { return l.Name == unit.Layer }) {
			layers = append(layers, GraphLayer{Name: unit.Layer})
		}
		members[unit.Layer] = append(members[unit.Layer], i)
	}
	var clusters []cluster
	drawnAs := map[string][]string{}
	for _, layer := range layers {
		var after []string
		for _, name := range slices.Concat(layer.After, layer.Follows) {
			after = append(after, drawnAs[name]...)
		}
		slices.Sort(after)
		after = slices.Compact(after)
		drawnAs[layer.Name] = after
		if units := members[layer.Name]; units != nil {
			drawnAs[layer.Name] = []string{layer.Name}
			clusters = append(clusters, cluster{GraphLayer{Name: layer.Name, After: after}, units})
		}
	}
	return clusters
}

func (c cluster) title() string { return c.Name + inBrackets("after ", c.After) }

func (g *Graph) writeDOT(b *strings.Builder) {
	// Graphviz reads backslashes and HTML entities in what it draws.
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "##[", "##&#91;")
	quote := func(s string) string { return `"` + escaper.Replace(text.Line(s)) + `"` }

	b.WriteString("digraph stackrun {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n")
	for i, c := range g.clusters() {
		indent := "  "
		if c.Name != "" {
			fmt.Fprintf(b, "  subgraph cluster_%d {\n    label=%s;\n", i, quote(c.title()))
			indent = "    "
		}
		for _, unit := range c.units {
			b.WriteString(indent + quote(g.Units[unit].Path))
			if fault := g.Units[unit].Fault; fault != "" {
				fmt.Fprintf(b, " [color=red, xlabel=\"cannot run\", tooltip=%s]", quote(fault))
			}
			b.WriteString(";\n")
		}
		if c.Name != "" {
			b.WriteString("  }\n")
		}
	}
	drawn := g.positions()
	for _, unit := range g.Units {
		for _, edge := range unit.edges() {
			if _, ok := drawn[edge.Path]; !ok {
				drawn[edge.Path] = len(drawn)
				fmt.Fprintf(b, "  %s [style=\"rounded,dashed\"];\n", quote(edge.Path))
			}
			fmt.Fprintf(b, "  %s -> %s", quote(edge.Path), quote(unit.Path))
			if len(edge.Outputs) > 0 {
				fmt.Fprintf(b, " [label=%s]", quote(strings.Join(edge.Outputs, ", ")))
			}
			b.WriteString(";\n")
		}
	}
	b.WriteString("}\n")
}

func (g *Graph) writeMermaid(b *strings.Builder) {
	// Mermaid reads Markdown and HTML in a label, and has its own form of entity.
	quote := func(s string) string {
		return `"` + strings.ReplaceAll(escapeMarkdown(text.Line(s)), "&#", "#") + `"`
	}

	b.WriteString("flowchart LR\n")
	layerIDs := map[string]int{}
	for i, c := range g.clusters() {
		indent := "  "
		if c.Name != "" {
			fmt.Fprintf(b, "  subgraph layer%d[%s]\n", i, quote(c.Name))
			layerIDs[c.Name], indent = i, "    "
		}
		for _, unit := range c.units {
			if u := g.Units[unit]; u.Fault == "" {
				fmt.Fprintf(b, "%su%d[%s]\n", indent, unit, quote(u.Path))
			} else {
				fmt.Fprintf(b, "%su%d[%s]\n%[1]sstyle u%[2]d stroke:red\n", indent, unit, quote(u.Path+", cannot run"))
			}
		}
		if c.Name != "" {
			b.WriteString("  end\n")
		}
		for _, name := range c.After {
			fmt.Fprintf(b, "  layer%d ==> layer%d\n", layerIDs[name], i)
		}
	}
	drawn := g.positions()
	for i, unit := range g.Units {
		for _, edge := range unit.edges() {
			from, ok := drawn[edge.Path]
			if !ok {
				from = len(drawn)
				drawn[edge.Path] = from
				fmt.Fprintf(b, "  u%d[%s]\n  style u%[1]d stroke-dasharray:4\n", from, quote(edge.Path))
			}
			label := ""
			if len(edge.Outputs) > 0 {
				label = "|" + quote(strings.Join(edge.Outputs, ", ")) + "|"
			}
			fmt.Fprintf(b, "  u%d -->%s u%d\n", from, label, i)
		}
	}
}
