package stack_test

import (
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestASearchPassesOverTemplates(t *testing.T) {
	tr := newTree(t, catalog)
	equal(t, paths(tr.pick(".", stack.Query{All: true, Exclude: []string{"catalog/app"}}).Units), "live/"+pair+"db live/beside live/"+pair+"app")

	// One that is named says what it lacks.
	_, err := tr.try(".", named("catalog/pair"))
	says(t, err, `no variable named "values"`)
	says(t, tr.pick(".", named("catalog/db")).Check(t.Context()).Err(), `no variable named "values"`)
}

func TestAGeneratedUnitIsNoTemplate(t *testing.T) {
	tr := newTree(t, catalog)
	tr.write("live/terragrunt.stack.hcl", component("unit", "db", "catalog/db", "no_dot_terragrunt_stack = true"))
	says(t, tr.pick("live", all).Check(t.Context()).Err(), `no variable named "values"`)
}

func TestNoLayerWaitsForACatalog(t *testing.T) {
	tr := newTree(t, `stacks/dns
stacks/db
-- stacks/pair/terragrunt.stack.hcl --
`+component("unit", "db", "stacks/db", "")+`
-- env/dev/terragrunt.stack.hcl --
`+component("unit", "db", "stacks/db", "")+`
-- env/prod/terragrunt.stack.hcl --
`+component("stack", "pair", "stacks/pair", ""))
	earlier, err := tr.pick(".", named("env/dev")).Earlier(t.Context())
	tr.must(err)
	equal(t, paths(earlier), "stacks/dns")
	equal(t, waves(t, tr.pick(".", stack.Query{Selectors: []string{"env/dev"}, WithDeps: true})), "stacks/dns | env/dev/.terragrunt-stack/db")
}

func TestSettingsAboveUnitsAreNoUnit(t *testing.T) {
	tr := newTree(t, "prod/app\n-- prod/terragrunt.hcl --\nlocals { name = \"prod\" }\n")
	equal(t, paths(tr.pick(".", all).Units), "prod/app")
}

func TestARootFileSkipsOnlyItself(t *testing.T) {
	tr := newTree(t, `
-- terragrunt.hcl --
skip = true
terraform { source = "${get_parent_terragrunt_dir()}/modules//${basename(get_terragrunt_dir())}" }
-- off.hcl --
skip = true
-- app/terragrunt.hcl --
include { path = find_in_parent_folders() }
-- old/terragrunt.hcl --
include { path = find_in_parent_folders("off.hcl") }
`)
	s := tr.pick(".", all)
	equal(t, paths(s.Units), "app old")
	for i, want := range []string{"", "excluded by off.hcl:1"} {
		reason, err := s.Exclusion(t.Context(), s.Units[i], "apply")
		tr.must(err)
		equal(t, reason, want)
	}
}

func TestWhatOnlyMakesUnitsIsNone(t *testing.T) {
	const source = "terraform { source = \"${get_repo_root()}/module\" }\n"
	include := func(dir string) string {
		return "include { path = \"${get_repo_root()}/" + dir + "/terragrunt.hcl\" }\n"
	}
	tr := newTree(t, "units/db\nreader: base\n${{github.sha}}")
	for file, text := range map[string]string{
		"live/terragrunt.stack.hcl":  component("unit", "db", "units/db", ""),
		"stacks/part/terragrunt.hcl": source, "env/app/terragrunt.hcl": include("stacks/part"),
		"dev/web/terragrunt.hcl": source, "prod/web/terragrunt.hcl": include("dev/web"),
		"base/terragrunt.hcl": source, "prod/derived/terragrunt.hcl": include("base"),
		"module/.boilerplate/terragrunt.hcl": "", "{{cookiecutter.name}}/terragrunt.hcl": "",
		"new/boilerplate.yml": "", "new/unit/terragrunt.hcl": `inputs = { name = "{{ .Name }}" }`,
		"skeleton/terragrunt.hcl": "inputs = {\n{{- range .Inputs }}\n}",
		"alerts/terragrunt.hcl":   `inputs = { text = "{{ .Name }}" }`,
	} {
		tr.write(file, text)
	}
	equal(t, waves(t, tr.pick("", all)), "${{github.sha}} alerts base dev/web env/app live/.terragrunt-stack/db prod/derived prod/web | reader")
	earlier, err := tr.pick("", named("env")).Earlier(t.Context())
	tr.must(err)
	equal(t, paths(earlier), "")
	equal(t, paths(tr.pick("", named("units/db", "stacks/part")).Units), "stacks/part units/db")

	tr.write("alerts/terragrunt.hcl", `inputs = { text = "{{ .Name }}" ]`)
	_, err = tr.try("", all)
	says(t, err, "alerts/terragrunt.hcl:1")
}
