package report

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
)

func smallGraph() *Graph {
	return &Graph{
		Layers: []GraphLayer{{Name: "stacks"}, {Name: "envs", After: []string{"stacks"}}},
		Units: []GraphUnit{
			{Path: "net", Layer: "stacks", MetaTargets: []string{"module.meta"}},
			{Path: "app", Layer: "envs", Wave: 1, Why: "depends on net", Dependencies: []GraphEdge{
				{Path: "net", Outputs: []string{"vpc"}}, {Path: "iam"}, {Path: "net", Outputs: []string{"cidr", "vpc"}},
			}},
		},
	}
}

func drawn(t *testing.T, format string, g *Graph) string {
	t.Helper()
	var b strings.Builder
	assert.OK(t, WriteGraph(&b, format, g))
	return b.String()
}

func TestGraphFormats(t *testing.T) {
	assert.Equal(t, drawn(t, "text", smallGraph()), `Layers: stacks, envs (after stacks)

Wave 1
  net  [stacks]
      applies first: module.meta
Wave 2
  app  [envs]
      after iam, which is not selected
      after net (reads cidr, vpc)
      selected: depends on net
`)
	assert.Equal(t, drawn(t, "dot", smallGraph()), `digraph stackrun {
  rankdir=LR;
  node [shape=box, style=rounded];
  subgraph cluster_0 {
    label="stacks";
    "net";
  }
  subgraph cluster_1 {
    label="envs (after stacks)";
    "app";
  }
  "iam" [style="rounded,dashed"];
  "iam" -> "app";
  "net" -> "app" [label="cidr, vpc"];
}
`)
	assert.Equal(t, drawn(t, "mermaid", smallGraph()), `flowchart LR
  subgraph layer0["stacks"]
    u0["net"]
  end
  subgraph layer1["envs"]
    u1["app"]
  end
  layer0 ==> layer1
  u2["iam"]
  style u2 stroke-dasharray:4
  u2 --> u1
  u0 -->|"cidr, vpc"| u1
`)
	var compact bytes.Buffer
	assert.OK(t, json.Compact(&compact, []byte(drawn(t, "json", smallGraph()))))
	assert.Equal(t, compact.String(), `{"version":1,"units":[`+
		`{"path":"net","layer":"stacks","wave":0,"dependencies":[],"meta_targets":["module.meta"]},`+
		`{"path":"app","layer":"envs","wave":1,"dependencies":["iam","net"],"meta_targets":[],"why":"depends on net"}],`+
		`"layers":[{"name":"stacks","after":[]},{"name":"envs","after":["stacks"]}],"removed":[]}`)
}

func TestAUnitThatCannotRunIsMarked(t *testing.T) {
	g := smallGraph()
	g.Units[1].Fault = "no such dependency"
	for format, want := range map[string]string{
		"text": "CANNOT RUN: no such dependency", "json": `"fault": "no such dependency"`, "dot": `"app" [color=red`, "mermaid": "style u1 stroke:red", "html": "Cannot run",
	} {
		assert.Contains(t, drawn(t, format, g), want)
	}
}

func TestAnEmptyGraphIsValid(t *testing.T) {
	for format, want := range map[string]string{"text": "No units", "json": `"units": []`, "dot": "}\n", "mermaid": "flowchart", "html": "No units"} {
		assert.Contains(t, drawn(t, format, &Graph{}), want)
	}
}

func TestGraphsKeepTextAsText(t *testing.T) {
	g := &Graph{Units: []GraphUnit{{Path: reporttest.Markup, Layer: reporttest.Markup}, {Path: "b", Wave: 1, Dependencies: []GraphEdge{{Path: reporttest.Markup, Outputs: []string{reporttest.Markup}}}}}}
	for _, format := range GraphFormats {
		assert.Lacks(t, drawn(t, format, g), "\x1b")
	}
	assert.Lacks(t, drawn(t, "mermaid", g)+drawn(t, "html", g), "<img", `onerror="`)
	assert.Contains(t, drawn(t, "dot", g), `onerror=\"`, `\"&amp;amp;\\ `)
	var document struct{ Units []struct{ Path string } }
	assert.OK(t, json.Unmarshal([]byte(drawn(t, "json", g)), &document))
	assert.Equal(t, document.Units[0].Path, reporttest.Markup)
}
