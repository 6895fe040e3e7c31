package stack_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

func component(kind, name, source, more string) string {
	return fmt.Sprintf("%s %q {\n  source = \"${get_repo_root()}/%s\"\n  path = %[2]q\n%[4]s\n}\n", kind, name, source, more)
}

var catalog = `
-- catalog/db/main.tf --
output "id" { value = 1 }
-- catalog/db/terragrunt.hcl --
inputs = values
-- catalog/app/main.tf --
-- catalog/app/terragrunt.hcl --
dependency "db" { config_path = "../db" }
-- catalog/pair/terragrunt.stack.hcl --
` + component("unit", "db", "catalog/db", "values = { size = values.size * 2 }") + component("unit", "app", "catalog/app", "") + `
-- live/terragrunt.stack.hcl --
` + component("stack", "pair", "catalog/pair", "values = { size = 2 }") + component("unit", "beside", "catalog/db", "no_dot_terragrunt_stack = true\nvalues = {}")

const pair = ".terragrunt-stack/pair/.terragrunt-stack/"

func TestStacksAreGenerated(t *testing.T) {
	tr := newTree(t, catalog)
	s := tr.pick("live", all)
	equal(t, waves(t, s), pair+"db beside | "+pair+"app")
	config, err := s.Units[0].Evaluate(t.Context(), stack.Request{})
	tr.must(err)
	equal(t, asJSON(t, cty.ObjectVal(config.Inputs)), `{"size":4}`)
	equal(t, strings.HasSuffix(tr.read("live/"+pair+"db/terragrunt.values.hcl"), "\nsize = 4\n"), true)
}

func TestAGeneratedUnitCanBeNamedInAFreshCheckout(t *testing.T) {
	for _, q := range []stack.Query{named("live/" + pair + "app"), {Selectors: []string{"live/beside"}, Exact: true}, named("live/**/app"), named("user")} {
		tr := newTree(t, "user: live/"+pair+"db"+catalog)
		equal(t, len(tr.pick("", q).Units), 1)
	}
}

func TestRegenerationKeepsStateAndDropsWhatLeft(t *testing.T) {
	tr := newTree(t, catalog+"-- catalog/db/old.tf --\n-- catalog/db/terraform.tfstate --\nstray\n")
	tr.pick("live", all)
	tr.write("live/beside/terraform.tfstate", "mine")
	tr.must(os.Remove(tr.path("catalog/db/old.tf")))
	tr.write("catalog/pair/terragrunt.stack.hcl", component("unit", "db", "catalog/db", "values = {}"))

	s := tr.pick("live", all)
	equal(t, paths(s.Units), pair+"db beside")
	equal(t, strings.Join(s.Removed, " "), pair+"app")
	equal(t, tr.read("live/beside/terraform.tfstate"), "mine")
	_, err := os.Stat(tr.path("live/beside/old.tf"))
	equal(t, os.IsNotExist(err), true)
	equal(t, paths(tr.pick("live", named(pair+"app")).Units), pair+"app") // so that it can be destroyed
}

func TestAStackFromGit(t *testing.T) {
	remote := newTree(t, "units/db")
	remote.commit()
	tr := newTree(t, fmt.Sprintf("-- terragrunt.stack.hcl --\nunit \"db\" {\n  source = \"git::file://%s//units/db?ref=main\"\n  path = \"db\"\n}\n", remote.root))
	equal(t, paths(tr.pick("", all).Units), ".terragrunt-stack/db")
}

func TestOrderAfterAWholeStack(t *testing.T) {
	tr := newTree(t, "last"+catalog+"-- last/terragrunt.hcl --\ndependencies { paths = [\"../live\"] }")
	equal(t, len(tr.only("last").Dependencies), 3)
}

func TestBadStacks(t *testing.T) {
	at := func(path string) string {
		return fmt.Sprintf("unit \"u\" {\n  source = \"../db\"\n  path = %q\n}\n", path)
	}
	for text, want := range map[string]string{
		"":                "The stack is empty",
		at("../out"):      "stack.hcl:3: Invalid path",
		at("/abs"):        "stack.hcl:3: Invalid path",
		at("a") + at("b"): `Duplicate unit block "u"`,
		at("a") + component("unit", "a", "db", ""):                                "Two components have one path",
		component("unit", "u", "nowhere", ""):                                     "nowhere, is not a folder",
		component("unit", "u", "live", ""):                                        "has no terragrunt.hcl",
		component("stack", "s", "db", ""):                                         "has no terragrunt.stack.hcl",
		component("unit", "u", "loop", ""):                                        "leads into a loop",
		component("stack", "a", "live", "") + component("stack", "b", "live", ""): "The limit is 16 levels",
		at("a") + "-- live/terragrunt.hcl --\n":                                   "both a unit and a stack",
	} {
		t.Run(want, func(t *testing.T) {
			tr := newTree(t, "db\nloop\n-- live/terragrunt.stack.hcl --\n"+text)
			tr.must(os.Symlink(".", tr.path("loop/self")))
			_, err := tr.try("live", all)
			says(t, err, want)
		})
	}
}

func TestValuesHaveTheTypesOfTheirFile(t *testing.T) {
	tr := newTree(t, `
-- catalog/db/main.tf --
-- catalog/db/terragrunt.hcl --
inputs = { first = values.net.zones[0], plain = values.tags == { a = "b" } }
-- live/terragrunt.stack.hcl --
`+component("unit", "db", "catalog/db", `values = { net = { zones = toset(["b", "a"]) }, tags = tomap({ a = "b" }) }`+"\nnote = unknown.name"))
	config, err := tr.pick("live", all).Units[0].Evaluate(t.Context(), stack.Request{})
	tr.must(err)
	equal(t, asJSON(t, cty.ObjectVal(config.Inputs)), `{"first":"a","plain":true}`)
}
