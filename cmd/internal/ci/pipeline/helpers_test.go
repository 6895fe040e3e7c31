package pipeline

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack"
)

// awkwardPaths are legal folder names that a shell, YAML or a CI system would
// take for something else.
var awkwardPaths = []string{
	"my app", "my_app", "my?app", "it's", `say "hi"`, "${{ github.sha }}", "$[[ inputs.x ]]", "$HOME", "$(echo no)", "`echo no`",
	"-rf", "--all", "a*b", "[ab]", "{a,b}", `back\slash`, "two\nlines", "ends\n", "\n\nstarts", "cr\rlf", "tab\t", " lead", "trail ",
	"zürich/東京", "next\u0085line", "line\u2028separator", "\ufeffbom", "esc\x1b[0m", "a: b #c", "~", "!tag", "true", ".", "stages",
	"<% .Name %>", "x\nwave-9=y", strings.Repeat("long/", 80) + "a", "b/" + strings.Repeat("long/", 80) + "a",
}

// graphOf makes each unit wait for the others on its line.
func graphOf(lines ...[]string) *dag.Graph {
	g := &dag.Graph{}
	for _, line := range lines {
		g.Add(line[0])
		for _, prerequisite := range line[1:] {
			g.Wait(line[0], prerequisite)
		}
	}
	return g
}

// layered makes layers of the given sizes, each behind a gate.
func layered(sizes ...int) *dag.Graph {
	g := &dag.Graph{}
	for layer, size := range sizes {
		for i := range size {
			unit := fmt.Sprintf("accounts/layer-%04d/eu-west-1/service-%04d", layer, i)
			g.Add(unit)
			g.Wait(unit, fmt.Sprint("gate ", layer))
			g.Wait(fmt.Sprint("gate ", layer+1), unit)
		}
	}
	return g
}

func flat(units []string) *dag.Graph {
	g := &dag.Graph{}
	for _, unit := range units {
		g.Add(unit)
	}
	return g
}

// rolloutOf applies the tasks of a graph, none of which is in a layer.
func rolloutOf(g *dag.Graph) Rollout {
	r := Rollout{Stages: stage.Of(nil)}
	r.Graph = g
	for _, unit := range slices.Concat(must(g.Waves())...) {
		r.Units = append(r.Units, stage.Unit{Path: unit})
	}
	return r
}

var threeLayers = []stack.Layer{
	{Name: "shared"}, {Name: "dev", After: []string{"shared"}},
	{Name: "prod", After: []string{"shared"}, Follows: []string{"dev"}, Environment: "production"},
}

// rolloutIn applies a graph whose units are in the layers that their first folders name.
func rolloutIn(layers []stack.Layer, g *dag.Graph) Rollout {
	r := rolloutOf(g)
	r.Stages = stage.Of(layers)
	for i, unit := range r.Units {
		r.Units[i].Layer, _, _ = strings.Cut(unit.Path, "/")
	}
	return r
}

func devThenProd() Rollout {
	return rolloutIn(threeLayers, graphOf([]string{"shared/net"}, []string{"dev/app", "shared/net"},
		[]string{"prod/db", "dev/app"}, []string{"prod/app", "prod/db"}, []string{"prod/cdn", "dev/app"}))
}

func options(system System) Options {
	return Options{Name: "stackrun", Dir: ".", Branch: "main", MaxJobs: system.DefaultMaxJobs()}
}

// argumentsOf runs a generated script and returns what it gives to stackrun.
func argumentsOf(t *testing.T, shell, script string, env ...string) []string {
	t.Helper()
	if strings.Contains(script, "${{") || strings.Contains(script, "$[[") {
		t.Errorf("the CI system would expand part of %q", script)
	}
	command := exec.Command(shell, "-ec", strings.Replace(script, "exec stackrun", `printf '%s\0'`, 1))
	command.Env = env
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, out, script)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func asArgument(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

func decode[T any](t *testing.T, text []byte) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
