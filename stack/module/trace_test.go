package module_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
)

type place struct {
	file string
	line int
}

// tryPlan gives the instances that a plan gets to, and the places of its errors.
func tryPlan(t *testing.T, e *enginetest.Engine) (planned []string, faults []place) {
	t.Helper()
	stdout, _, _ := e.Try("", "plan", "-json")
	for line := range strings.Lines(stdout) {
		event := decode[struct {
			Type       string
			Change     struct{ Resource struct{ Addr string } }
			Diagnostic struct {
				Severity, Summary string
				Range             struct {
					Filename string
					Start    struct{ Line int }
				}
			}
		}](t, line)
		switch d := event.Diagnostic; {
		case event.Type == "planned_change":
			planned = append(planned, event.Change.Resource.Addr)
		case d.Summary == "Invalid for_each argument" || d.Summary == "Invalid count argument":
			faults = append(faults, place{d.Range.Filename, d.Range.Start.Line})
		case d.Severity == "error":
			t.Fatal(line)
		}
	}
	return planned, faults
}

// Each case is a child module of one root, so that a few plans prove them all.
// In its text and its targets, R stands for terraform_data. A "|" separates rounds.
var traceCases = map[string]struct{ text, want string }{
	"direct": {`resource "R" "z" { for_each = toset([R.a.id]) }`, "R.a"},
	"sum":    {`resource "R" "z" { count = length(R.a.id) + length(R.b.id) > 0 ? 1 : 0 }`, "R.a R.b"},
	"keys":   {`resource "R" "z" { for_each = {(R.a.id) = R.b.id} }`, "R.a"},
	"local": {`locals { both = {x = R.a.id, y = R.b.id} }
		resource "R" "z" { for_each = toset([local.both.y]) }`, "R.b"},
	"filter": {`locals { all = {k = {on = R.a.id, value = R.b.id}} }
		resource "R" "z" { for_each = {for k, v in local.all : k => v.value if v.on != ""} }`, "R.a"},
	"flatten": {`locals { pairs = flatten([for x in [1] : [{key = R.a.id, value = R.b.id}]]) }
		resource "R" "z" { for_each = {for p in local.pairs : p.key => p} }`, "R.a"},
	"merged": {`resource "R" "z" { for_each = merge({x = R.a.id}, {(R.b.id) = 1}) }`, "R.b"},
	"splat": {`resource "R" "many" { count = 2 }
		resource "R" "z" { for_each = toset(R.many[*].id) }`, "R.many"},
	"variable": {`module "m" {
			source = "../each"
			names  = [R.a.id]
			note   = R.b.id
		}`, "R.a"},
	"output": {`module "m" { source = "../pair" }
		resource "R" "z" { for_each = toset([module.m.second]) }`, "module.m.R.b"},
	"module_count": {`module "m" {
			source = "../pair"
			count  = R.a.id == "" ? 0 : 1
		}`, "R.a"},
	"each_value": {`module "m" {
			source   = "../each"
			for_each = {k = {names = [R.a.id], note = R.b.id}}
			names    = each.value.names
			note     = each.value.note
		}`, "R.a"},
	"out_of_repeated": {`module "m" {
			source = "../pair"
			count  = 2
		}
		resource "R" "z" { for_each = toset(module.m[*].first) }`, "module.m[0].R.a module.m[1].R.a"},
	"inside_repeated": {`module "m" {
			source   = "../direct"
			for_each = toset(["x.y"])
		}`, `module.m["x.y"].R.a`},
	"data": {`data "terraform_remote_state" "s" {
			backend  = "local"
			config   = {path = "empty.tfstate"}
			defaults = {name = R.a.id}
		}
		resource "R" "z" { for_each = toset([data.terraform_remote_state.s.outputs.name]) }`, "R.a"},
	"data_depends_on": {`data "terraform_remote_state" "s" {
			backend    = "local"
			config     = {path = "empty.tfstate"}
			depends_on = [R.b]
		}
		resource "R" "z" { for_each = data.terraform_remote_state.s.outputs }`, "R.b"},
	"chain": {`resource "R" "y" { for_each = toset([R.a.id]) }
		resource "R" "z" { for_each = toset([for y in R.y : y.id]) }`, "R.a | R.y"},
	"applied_before": {`resource "R" "y" { count = R.a.id == "" ? 0 : 1 }
		resource "R" "z" { for_each = toset([R.a.id, R.y[0].id]) }`, "R.a | R.y"},
}

func traceTree() files {
	const pair = "resource \"R\" \"a\" {}\nresource \"R\" \"b\" {}\n"
	tree := files{
		"empty.tfstate": `{"version": 4, "serial": 1, "lineage": "l", "outputs": {}, "resources": []}`,
		"pair/main.tf":  pair + "output \"first\" { value = R.a.id }\noutput \"second\" { value = R.b.id }",
		"each/main.tf.json": `{"variable": {"names": {"type": "set(string)"}, "note": {}},
			"resource": {"R": {"z": {"input": "${var.note}",
			"for_each": "${var.names}"}}}}`,
	}
	for name, c := range traceCases {
		tree[name+"/main.tf"] = pair + c.text
		tree["main.tf"] += fmt.Sprintf("module %q { source = \"./%s\" }\n", name, name)
	}
	for name, text := range tree {
		tree[name] = strings.ReplaceAll(text, "R", "terraform_data")
	}
	return tree
}

func TestTraceFindsTheSmallestTargets(t *testing.T) {
	enginetest.Each(t, traceTree(), func(t *testing.T, e *enginetest.Engine) {
		e.Run("init")
		m := readFor(t, e)
		got := map[string][]string{}
		for round := range 3 {
			planned, faults := tryPlan(t, e)
			if (len(faults) == 0) != (round == 2) {
				t.Fatalf("round %d has the faults %v", round, faults)
			}
			all := map[string]bool{}
			for _, at := range faults {
				targets, _ := m.Trace(at.file, at.line, planned)
				for _, target := range targets {
					all[target] = true
				}
			}
			apply := []string{"apply", "-auto-approve"}
			for _, target := range slices.Sorted(maps.Keys(all)) {
				apply = append(apply, "-target="+target)
				name, rest, _ := strings.Cut(strings.TrimPrefix(target, "module."), ".")
				if round > 0 {
					got[name] = append(got[name], "|")
				}
				got[name] = append(got[name], strings.ReplaceAll(rest, "terraform_data", "R"))
			}
			if len(all) > 0 {
				e.Run(apply...)
			}
		}
		for name, c := range traceCases {
			words(t, name, got[name], c.want)
		}
	})
}

func TestTraceWithoutAPlan(t *testing.T) {
	for _, c := range []struct{ forEach, targets, variables string }{
		{`toset([timestamp()])`, "", ""},
		{`toset([var.a])`, "", "a"},
		{`{(x_y.a.id) = var.a, (var.b) = 1}`, "x_y.a", "b"},
		{`toset([x_y.a.name])`, "x_y.b", ""},
		{`toset([module.remote.id])`, "module.remote", ""},
		{`toset([module.many[0].id])`, "module.many", ""},
		{`toset([local.loop])`, "", ""},
	} {
		m := read(t, files{
			"child/main.tf": "resource \"x_y\" \"c\" {}\noutput \"id\" { value = x_y.c.id }",
			"main.tf": `resource "x_y" "z" { for_each = ` + c.forEach + ` }
				variable "a" {}
				variable "b" {}
				locals { loop = [local.loop.a, local.loop.b] }
				resource "x_y" "a" { name = "n-${x_y.b.id}" }
				resource "x_y" "b" {}
				module "remote" { source = "example/x/y" }
				module "many" {
				  source = "./child"
				  count  = 1
				}`})
		targets, variables := m.Trace("main.tf", 1, nil)
		words(t, c.forEach, targets, c.targets)
		words(t, c.forEach, variables, c.variables)
	}
}
