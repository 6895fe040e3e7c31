package module_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/module"
)

// describe gives each remote state as its path and what is read of it:
// "?" marks what is unknown or optional, and "*" all outputs.
func describe(states []module.RemoteState) string {
	var all []string
	for _, s := range states {
		text := "?"
		if s.Config.IsKnown() {
			text = cmp.Or(module.InputText(s.Config.GetAttr("path")), "?")
		}
		if s.Conditional {
			text += "(maybe)"
		}
		for _, r := range s.Reads {
			if text += " " + r.Name; r.Optional {
				text += "?"
			}
		}
		if s.ReadsAll {
			text += " *"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

func remoteState(arguments string) string {
	return "data \"terraform_remote_state\" \"s\" {\nbackend = \"local\"\n" + arguments + "\n}\n"
}

func TestRemoteStateReads(t *testing.T) {
	for _, c := range []struct{ arguments, use, want string }{
		{"", `S.outputs.a`, "p a"},
		{"", `"${S.outputs["a"].b}-${S.outputs.c[0]}"`, "p a c"},
		{"", `try(S.outputs.a, 1)`, "p a?"},
		{"", `[lookup(S.outputs, "a", 1), lookup(S.outputs, "b")]`, "p a? b"},
		{"", `S.outputs.a ? S.outputs.b : 1`, "p a b?"},
		{"", `false && S.outputs.a`, "p a?"},
		{"", `local.alias.a`, "p a"},
		{"", `(S.outputs).a`, "p a"},
		{"", `S.outputs`, "p *"},
		{"", `S.outputs[var.env]`, "p *"},
		{"", `S.backend`, "p"},
		{`defaults = {a = 1}`, `[S.outputs.a, S.outputs.b]`, "p a? b"},
		{`count = 1`, `S[0].outputs.a`, "p a"},
		{`count = "1"`, `S[0].outputs.a`, "p a"},
		{`count = 0`, `1`, ""},
		{`count = length(a_b.c.d)`, `S[0].outputs.a`, "p(maybe) a?"},
		{`for_each = toset(["x", "y"])`, `S["y"].outputs.a`, "p, p a"},
		{`lifecycle { enabled = false }`, `1`, ""},
		{`lifecycle { enabled = var.env == "" }`, `S.outputs.a`, "p(maybe) a?"},
	} {
		text := remoteState("config = {path = \"p\"}\n"+c.arguments) +
			"variable \"env\" {}\nlocals { alias = S.outputs }\noutput \"o\" { value = " + c.use + " }"
		m := load(t, mainTF(strings.ReplaceAll(text, "S", "data.terraform_remote_state.s")))
		equal(t, c.arguments+" "+c.use, describe(m.RemoteStates(nil)), c.want)
	}
}

func TestRemoteStateLocations(t *testing.T) {
	given := &module.Given{
		Inputs:     inputs(t, `{input = "i", env = "i", file = "i", flag = "i"}`),
		Env:        map[string]string{"TF_VAR_env": "e", "TF_WORKSPACE": "prod"},
		Overridden: []string{"flag"},
	}
	for path, want := range map[string]string{
		`join("-", [var.input, var.env, var.file, var.default])`: "i-e-f-d",
		`"${path.module}/${terraform.workspace}/${local.name}"`:  "./prod/D",
		`var.flag`:                        "?",
		`a_b.c.id`:                        "?",
		`timestamp()`:                     "?",
		`try(provider::a::b(), "other")`:  "?",
		`try(file("elsewhere"), "other")`: "?",
		`local.loop`:                      "?",
	} {
		m := load(t, files{"terraform.tfvars": `file = "f"`, "main.tf": remoteState("config = {path = "+path+"}") + `
			variable "input" {}
			variable "env" {}
			variable "file" {}
			variable "flag" {}
			variable "default" { default = "d" }
			locals {
			  name = upper(var.default)
			  loop = local.loop
			}`})
		equal(t, path, describe(m.RemoteStates(given)), want)
	}
}

func TestRemoteStatesOfChildModules(t *testing.T) {
	states := load(t, files{
		"main.tf": `module "m" {
			  source   = "./child"
			  for_each = toset(["a", "b"])
			  name     = each.key
			}`,
		"child/main.tf.json": `{"variable": {"name": {}},
			"data": {"terraform_remote_state": {"s": {"backend": "local", "config": {"path": "${path.module}/${var.name}"}}}},
			"output": {"o": {"value": "${data.terraform_remote_state.s.outputs.id}"}}}`,
	}).RemoteStates(nil)
	equal(t, "states", describe(states), "child/a id, child/b id")
	equal(t, "first", states[0].Address+" "+states[0].Backend, "module.m.data.terraform_remote_state.s local")
}
