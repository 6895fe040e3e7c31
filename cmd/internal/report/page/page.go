// Package page writes a graph, or the report of a run, as one HTML file that
// loads nothing. Go decides what the picture shows; the scripts fit it to the
// reader's window.
package page

import (
	"embed"
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

var (
	//go:embed *.html
	templates embed.FS
	//go:embed page.css
	style string
	//go:embed layout.js
	layoutScript string
	//go:embed arrows.js
	arrowsScript string
	//go:embed page.js
	pageScript string
)

// Content is what a page shows.
type Content struct {
	// Layers has the layer of every unit, in order. The name of none is empty.
	Layers []Layer
	// LayersUnknown is set if it is not known which layers wait for which.
	LayersUnknown bool
	Units         []Unit
	// Outside has the units that are not on the page, but depend on one that is.
	// It is nil if they were not looked for.
	Outside []Unit
	Removed []string
	// RemovedAdvice says what to do about them.
	RemovedAdvice string
	// Report is nil for a graph alone. Its units are Units, in the same order.
	Report *runner.Report
}

// A Layer is a layer, and the layers that it waits for.
type Layer struct {
	Name  string
	After []string
}

// A Unit is a node of the graph.
type Unit struct {
	Path, Layer string
	Wave        int
	Edges       []Edge
	// EdgesUnknown tells a unit whose edges were not recorded from one with none.
	EdgesUnknown bool
	MetaTargets  []string
	Why          string
	// Fault says why the unit cannot run.
	Fault string
}

// An Edge leads to a unit that is depended on, which need not be on the page.
type Edge struct {
	Path    string
	Outputs []string
	At      string
}

// A document is the data of the template.
type document struct {
	Content
	Title  string
	Style  template.CSS
	Script template.JS
	Nodes  []*node
	// Destroying turns the picture over, so that it still reads in the order of the run.
	Destroying bool
	// EdgesUnknown is set if that holds for any unit.
	EdgesUnknown bool
	Shelves      []shelf
	Arrows       []arrow
	Timeline     *timeline
	// Review has the nodes in the order of the list of changes.
	Review       []*node
	CriticalPath []*node
	byPath       map[string]*node
}

// A node is a unit with all that the page knows about it.
type node struct {
	Unit
	ID     int
	Label  label
	Result runner.Result
	// Status is empty in a graph alone.
	Status   runner.Status
	Lists    []text.ChangeList
	Critical bool
	// Destroying is set if the unit goes after its consumers, and not before.
	Destroying, Removed  bool
	Producers, Consumers []link
	// LayersBefore and LayersAfter are the neighbours of its layer, in the order of the run.
	LayersBefore, LayersAfter []string
	// Depth is the length of the longest chain of producers above it.
	Depth int
}

// A link is an edge as seen from one end: Path and Node are the other end. Node
// is nil if that is not on the page.
type link struct {
	Edge
	Node *node
}

// Write writes the page.
func Write(w io.Writer, c Content) error {
	page, err := template.New("page.html").Funcs(template.FuncMap{
		"line": text.Line, "lines": text.Block, "count": text.Count, "seconds": text.Seconds,
		"status": text.Status, "tallies": text.Tallies, "resources": text.Resources, "place": text.Place,
		"changes": text.Changes, "destroys": text.Destroys, "counters": text.Counters, "risks": text.Risks,
		"stopped": text.Stopped, "note": text.Note, "verdict": text.Verdict, "policyOutput": text.PolicyOutput,
		"planLines": text.PlanLines, "tone": tone, "mark": mark, "meaning": meaning, "address": address,
		"join": func(items []string) string { return text.Line(strings.Join(items, ", ")) },
		"add":  func(a, b int) int { return a + b },
	}).ParseFS(templates, "*.html")
	if err != nil {
		return err
	}
	return page.Execute(w, newDocument(c))
}

func newDocument(c Content) document {
	d := document{
		Content: c, Title: "graph", byPath: map[string]*node{},
		Style: template.CSS(style), Script: template.JS(layoutScript + arrowsScript + pageScript),
	}
	for i, unit := range c.Units {
		n := &node{Unit: unit, ID: i}
		d.Nodes = append(d.Nodes, n)
		d.byPath[unit.Path] = n
		d.EdgesUnknown = d.EdgesUnknown || unit.EdgesUnknown
	}
	if c.Report != nil {
		d.addResults(c.Report)
	}
	d.link()
	d.Arrows = arrowsOf(d.Nodes)
	d.Shelves = shelvesOf(d.Nodes, c.Layers, d.Destroying)
	return d
}

func (d *document) addResults(r *runner.Report) {
	d.Title = string(r.Command)
	d.Destroying = r.Destroying || r.Command == runner.Destroy
	if d.Destroying && r.Command == runner.Plan {
		d.Title += " --destroy"
	}
	for i, result := range r.Units {
		n := d.Nodes[i]
		n.Result, n.Status, n.Lists = result, text.StatusOf(r.Command, result), text.ChangeLists(r.Command, result)
		n.Removed = slices.Contains(r.Removed, result.Path)
		n.Destroying = d.Destroying || n.Removed || result.Status == runner.Destroyed
	}
	for _, result := range text.ForReview(r.Command, r.Units) {
		d.Review = append(d.Review, d.byPath[result.Path])
	}
	for _, path := range r.CriticalPath {
		if n := d.byPath[path]; n != nil {
			n.Critical = true
			d.CriticalPath = append(d.CriticalPath, n)
		}
	}
	d.Timeline = newTimeline(d.Nodes)
}

// link gives each node its neighbours.
func (d *document) link() {
	earlier, later := map[string][]string{}, map[string][]string{}
	for _, layer := range d.Layers {
		earlier[layer.Name] = layer.After
		for _, name := range layer.After {
			later[name] = append(later[name], layer.Name)
		}
	}
	for _, n := range d.Nodes {
		switch {
		case d.Destroying:
			n.LayersBefore, n.LayersAfter = later[n.Layer], earlier[n.Layer]
		case !n.Destroying: // among applies, a destroy is a job of its own
			n.LayersBefore, n.LayersAfter = earlier[n.Layer], later[n.Layer]
		}
		for _, edge := range n.Edges {
			n.Producers = append(n.Producers, link{edge, d.byPath[edge.Path]})
		}
	}
	for _, consumer := range slices.Concat(d.Units, d.Outside) {
		for _, edge := range consumer.Edges {
			if producer := d.byPath[edge.Path]; producer != nil {
				edge.Path = consumer.Path
				producer.Consumers = append(producer.Consumers, link{edge, d.byPath[consumer.Path]})
			}
		}
	}
}

// Node returns the node of a path.
func (d document) Node(path string) *node { return d.byPath[path] }

// OutsideKnown reports whether the units off the page were looked at.
func (d document) OutsideKnown() bool { return d.Outside != nil }

// Stopped returns the units that failed, were interrupted or cannot run.
func (d document) Stopped() []*node {
	return slices.DeleteFunc(slices.Clone(d.Nodes), func(n *node) bool {
		return n.Status != runner.Failed && n.Status != runner.Interrupted && n.Fault == ""
	})
}

// address is a path as it stands after the # of a link.
func address(path string) template.URL {
	return template.URL(strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(text.Line(path))))
}
