package stack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

const cells = `
catalog/cell
-- .gitignore --
.terragrunt-stack
-- live/terragrunt.stack.hcl --
unit "cell" {
  expansion { for_each = { north = "n", south = "s", west = null } }
  enabled = each.value != null
  source  = "../catalog/cell"
  path    = each.key
  autoinclude {
    inputs = { name = each.value }
  }
}
unit "edge" {
  expansion { count = 2 }
  source = "../catalog/cell"
  path   = "edge-${count.index}"
  autoinclude {
    dependency "cell" {
      expansion { for_each = toset([["north"], ["north", "south"]][count.index]) }
      config_path = "../${each.key}"
    }
    inputs = { cells = { for key, cell in dependency.cell : key => cell.outputs.id } }
  }
}
-- app/main.tf --
`

// inputsWithPaths evaluates a unit whose producers have the last part of their path as id.
func inputsWithPaths(t *testing.T, u *stack.Unit) string {
	t.Helper()
	config, err := u.Evaluate(t.Context(), stack.Request{Outputs: func(d *stack.Dependency, _ stack.Mocks) (cty.Value, error) {
		return cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal(d.Unit.Path[strings.LastIndex(d.Unit.Path, "/")+1:])}), nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return asJSON(t, cty.ObjectVal(config.Inputs))
}

func TestExpandedUnits(t *testing.T) {
	tr := newTree(t, cells)
	s := tr.pick("live", all)
	equal(t, strings.ReplaceAll(waves(t, s), ".terragrunt-stack/", ""), "north south | edge-0 edge-1")
	equal(t, inputsWithPaths(t, s.Units[1]), `{"name":"s"}`)
	equal(t, inputsWithPaths(t, s.Units[2]), `{"cells":{"north":"north"}}`)
	equal(t, inputsWithPaths(t, s.Units[3]), `{"cells":{"north":"north","south":"south"}}`)

	tr.write("app/terragrunt.hcl", "dependency \"all\" { config_path = \"../live\" }\ninputs = { a = dependency.all.outputs.cell[\"south\"].id, b = dependency.all.outputs.edge[1].id }")
	equal(t, inputsWithPaths(t, tr.only("app")), `{"a":"south","b":"edge-1"}`)
}

func TestElementsThatGoAreRemoved(t *testing.T) {
	tr := newTree(t, cells)
	tr.write("catalog/cell/backend.tf", backend("s3", ""))
	tr.commit()
	tr.write("live/terragrunt.stack.hcl", strings.NewReplacer(`south = "s"`, `south = null`, "count = 2", "count = 1").Replace(tr.read("live/terragrunt.stack.hcl")))
	equal(t, fmt.Sprint(tr.pick("live", sinceMain).Removed), "[.terragrunt-stack/edge-1 .terragrunt-stack/south]")
	equal(t, paths(tr.pick("live", stack.Query{ChangedSince: "main", Removed: true}).Units), ".terragrunt-stack/south .terragrunt-stack/edge-1")
}

func TestExpandedDependencies(t *testing.T) {
	tr := newTree(t, "a\nb\napp\n-- root.hcl --\ndependency \"d\" { config_path = \"../nowhere\" }")
	unit := func(expansion, inputs string) {
		tr.write("app/terragrunt.hcl", "include { path = \"../root.hcl\" }\ndependency \"d\" {\n expansion {\n"+expansion+"\n}\n config_path = \"../${each.value}\"\n}\ninputs = "+inputs)
	}
	unit(`for_each = { x = "a", y = "b" }`, `{ v = dependency.d["y"].outputs.id }`)
	u := tr.only("app")
	equal(t, inputsWithPaths(t, u), `{"v":"b"}`)
	equal(t, fmt.Sprint(len(u.Dependencies), len(u.Dependencies[0].Reads), len(u.Dependencies[1].Reads)), "2 0 1")
	_, err := u.Render(t.Context(), stack.Request{})
	tr.must(err)

	unit(`for_each = { x = "a" }`, `{ v = [for n in [1] : dependency.d.x.outputs.di] }`)
	says(t, tr.pick("app", stack.Query{}).Check(t.Context()).Err(), `has no output "di"`)
	unit(`for_each = { x = "a" }`, `{ v = dependency.d["z"].outputs.id }`)
	says(t, tr.pick("app", stack.Query{}).Check(t.Context()).Err(), "Invalid index")

	for expansion, want := range map[string]string{
		`for_each = ["a"]`:              "use toset",
		`for_each = null`:               "not null",
		`for_each = toset([{}])`:        "must be strings or numbers",
		`for_each = sensitive({a = 1})`: "for_each is sensitive",
		"count = 1\nfor_each = {}":      "either count or for_each",
		`count = 1.5`:                   "Invalid count",
		`count = 1000001`:               "Invalid count",
		`count = dependency.d.outputs`:  "cannot use dependency",
	} {
		unit(expansion, "{}")
		_, err := tr.try("app", stack.Query{})
		says(t, err, want)
	}
}

func TestVersionOfARegistrySource(t *testing.T) {
	tr := newTree(t, "")
	source := func(address, version string) (*stack.Config, error) {
		tr.write("app/terragrunt.hcl", fmt.Sprintf("terraform {\n source = %q\n version = %q\n}", address, version))
		return tr.only("app").Evaluate(t.Context(), stack.Request{})
	}
	config, err := source("tfr://example.invalid/a/b/c//sub", "~> 1.2")
	tr.must(err)
	equal(t, config.Source, stack.Source{Remote: "tfr://example.invalid/a/b/c?version=~%3E+1.2", Subdir: "sub"})
	_, err = source("tfr://example.invalid/a/b/c", "new")
	says(t, err, "Invalid version")
	_, err = source("tfr://example.invalid/a/b/c?version=1.0.0", "1.0.0")
	says(t, err, "two versions")
	_, err = source("../module", "1.0.0")
	says(t, err, "only for a tfr:// source")
}
