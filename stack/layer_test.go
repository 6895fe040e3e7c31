package stack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestLayers(t *testing.T) {
	for name, c := range map[string]struct{ tree, want string }{
		"short names":      {"stack/z\nenvs/a\nenv/b", "stack/z | env/b envs/a"},
		"one folder alone": {"stacks/z\nother/a", "other/a stacks/z"},
		"below the root":   {"x/stacks/z\nx/env/a\ny/stacks/z\ny/env/a: x/env/a", "x/stacks/z y/stacks/z | x/env/a | y/env/a"},
		"declared ones replace the default": {`
stacks/a
env/a
left/a
right/a
-- stackrun.hcl --
layer "last" {
  paths = ["stacks/**"]
  after = ["empty"]
}
layer "empty" {
  paths = ["nothing/**"]
  after = ["left", "right"]
}
layer "left" { paths = ["left"] }
layer "right" { paths = ["r*/*"] }
`, "env/a left/a right/a | stacks/a"},
		"after": {`
env/a/dns
env/a/ingress
env/a/net/one
-- stackrun.hcl --
unit "env/*/dns" { after = ["../ingress"] }
unit "env/*/*" { after = ["../ingress", "../net"] }
`, "env/a/net/one | env/a/ingress | env/a/dns"},
	} {
		t.Run(name, func(t *testing.T) { equal(t, waves(t, newTree(t, c.tree).pick("", all)), c.want) })
	}
}

func TestOrderHoldsThroughAnUnselectedUnitOfAnEarlierLayer(t *testing.T) {
	tr := newTree(t, "tools\nstacks/net: tools\nenv/app")
	equal(t, waves(t, tr.pick("", named("env", "tools"))), "tools | env/app")
}

func TestProjectRoot(t *testing.T) {
	tr := newTree(t, "a/stacks/x\na/env/prod/y\nb/c/d\nfree/x\n-- b/stackrun.hcl --\n")
	for dir, want := range map[string]string{"a/env/prod/y": "a", "b/c/d": "b", "free/x": "free/x", "": ""} {
		p, err := stack.Open(tr.path(dir), stack.Options{})
		tr.must(err)
		equal(t, p.Root, tr.path(want))
	}
	p := tr.only("a/env/prod/y")
	equal(t, p.Layer, "environments")
	equal(t, fmt.Sprint(tr.pick("a", all).Project.Layers()), "[{stacks [stacks/**] [] []  true} {environments [env/**] [stacks] []  true}]")
	_, err := stack.Open(tr.path("nowhere"), stack.Options{})
	says(t, err, "nowhere is not a folder")
}

func TestSettings(t *testing.T) {
	t.Setenv("TG_AUTH_PROVIDER_CMD", `login --role "a b"`)
	tr := newTree(t, "a")
	p := tr.pick("", all).Project
	equal(t, fmt.Sprintf("%q %t %t", p.Credentials, p.CredentialsPerUnit, p.InferMetaTargets), `["login" "--role" "a b"] true true`)

	tr.write("stackrun.hcl", "\uFEFFengine = \"terraform\"\r\ninfer_meta_targets = false\r\ncredentials = [\"./login\", \"é\"]\r\n")
	p = tr.pick("a", all).Project
	equal(t, fmt.Sprintln(p.Engine, p.Credentials, p.CredentialsPerUnit, p.InferMetaTargets), "terraform ["+tr.path("login")+" é] false false\n")
}

func TestBadSettings(t *testing.T) {
	const layer = "layer %q {\n  paths = [%q]\n  after = [%s]\n}\n"
	for text, want := range map[string]string{
		"\nengin = 1":       `stackrun.hcl:2: Unsupported argument`,
		"engine = ]":        "stackrun.hcl:1",
		"engine = []":       "string required",
		`layer "a" {}`:      `"paths" is required`,
		`unit "[" {}`:       "not closed",
		`credentials = "x"`: "list of string required",
		`unit "*" { meta_targets = ["module."] }`:                         `Invalid meta-target "module."`,
		`unit "a" { after = ["../nowhere"] }`:                             "stackrun.hcl:1: The dependency nowhere does not exist",
		fmt.Sprintf(layer+layer, "one", "a", "", "one", "b", ""):          `stackrun.hcl:5: Duplicate layer "one"`,
		fmt.Sprintf(layer+layer, "shared", "a", "", "b", "b", `"shraed"`): `Did you mean "shared"?`,
		fmt.Sprintf(layer+layer, "x", "a", `"y"`, "y", "b", `"x"`):        "x is after y is after x",
		fmt.Sprintf(layer+layer, "x", "a", "", "y", "**", ""):             "a: stackrun.hcl:5: The unit is in two layers",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := newTree(t, "a\n-- stackrun.hcl --\n"+text).try("", all)
			says(t, err, want)
		})
	}
}

func TestMetaTargets(t *testing.T) {
	tr := newTree(t, `
has
lacks
-- has/meta.tf --
module "meta" { source = "./meta" }
resource "terraform_data" "x" {}
-- remote/terragrunt.hcl --
terraform { source = "git::file:///absent.git" }
-- stackrun.hcl --
unit "**" { meta_targets = ["module.meta"] }
unit "has" { meta_targets = ["terraform_data.x", "module.meta"] }
`)
	var got []string
	for _, u := range tr.pick("", all).Units {
		got = append(got, fmt.Sprint(u.Path, u.MetaTargets))
	}
	equal(t, strings.Join(got, " "), "has[module.meta terraform_data.x] lacks[] remote[module.meta]")
	equal(t, len(tr.pick("", named("lacks")).Preflight(t.Context(), false)), 0)
}
