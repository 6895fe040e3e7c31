package stack_test

import (
	"fmt"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func backend(kind, settings string) string {
	return fmt.Sprintf("terraform {\n  backend %q {\n%s\n  }\n}\noutput \"id\" { value = 1 }\n", kind, settings)
}

func remoteState(kind, arguments string) string {
	return fmt.Sprintf("data \"terraform_remote_state\" \"r\" {\n  backend = %q\n%s\n}\n", kind, arguments)
}

func TestWhichFoldersArePlainUnits(t *testing.T) {
	tr := newTree(t, `
-- backend/main.tf --
`+backend("local", "")+`
-- cloud/main.tf --
terraform {
  cloud {}
}
-- typo/main.tf --
terraform {
  backend "s3" {
-- modules/lib/main.tf --
-- stacks/net/main.tf --
module "inner" { source = "../shared" }
-- stacks/shared/main.tf --
-- env/app/main.tf.json --
{}
`)
	s := tr.pick("", all)
	equal(t, waves(t, s), "backend cloud stacks/net typo | env/app")
	says(t, s.Preflight(t.Context(), false), "typo/main.tf:")
	config, err := s.Units[0].Evaluate(t.Context(), stack.Request{})
	tr.must(err)
	equal(t, config.Source, stack.Source{Dir: tr.path("backend")})
	equal(t, s.Units[0].Plain, true)

	tr.unit("mixed")
	equal(t, paths(tr.pick("", all).Units), "mixed")
	_, err = tr.try("backend", stack.Query{})
	says(t, err, "a unit block in stackrun.hcl")
	for settings, want := range map[string]string{
		`unit "**" { meta_targets = ["a.b"] }`:        "mixed",
		`unit "stacks/**" { meta_targets = ["a.b"] }`: "mixed",
		`unit "*/*" { workspace = "w" }`:              "mixed",
		`unit "modules/lib" {}`:                       "mixed modules/lib",
		`unit "stacks/*" {}`:                          "mixed stacks/net",
		`unit "b*" { after = ["../mixed"] }`:          "mixed backend",
	} {
		tr.write("stackrun.hcl", settings)
		equal(t, paths(tr.pick("", all).Units), want)
	}
}

func TestRemoteStateMakesEdges(t *testing.T) {
	const azure = "storage_account_name = \"s\"\ncontainer_name = \"c\"\nkey = \"k\""
	for name, c := range map[string]struct {
		kind, owner, reader string
		edge                bool
	}{
		"local":           {"local", "", `config = { path = "${path.module}/../net/terraform.tfstate" }`, true},
		"local elsewhere": {"local", `path = "../state/net"`, `config = { path = "../state/net" }`, true},
		"s3":              {"s3", "bucket = \"b\"\nkey = \"net\"", `config = { bucket = "b", key = var.key, region = "r" }`, true},
		"s3, other key":   {"s3", "bucket = \"b\"\nkey = \"dns\"", `config = { bucket = "b", key = var.key }`, false},
		"s3, workspace":   {"s3", "bucket = \"b\"\nkey = \"net\"", "config = { bucket = \"b\", key = \"net\" }\nworkspace = \"w\"", false},
		"s3, partial":     {"s3", `bucket = "b"`, `config = { bucket = "b" }`, false},
		"gcs":             {"gcs", "bucket = \"b\"\nprefix = \"net/\"", `config = { bucket = "b", prefix = "net" }`, true},
		"azurerm":         {"azurerm", azure, "config = {\n" + azure + "\n}", true},
		"http":            {"http", `address = "http://a/net"`, `config = { address = "http://a/net" }`, true},
		"remote":          {"remote", "organization = \"o\"\nworkspaces { name = \"w\" }", `config = { organization = "o", workspaces = { name = "w" } }`, true},
		"switched off":    {"local", "", "count = 0\nconfig = { path = \"../net/terraform.tfstate\" }", false},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "-- app/terraform.tfvars --\nkey = \"net\"\n")
			tr.write("net/main.tf", backend(c.kind, c.owner))
			tr.write("app/main.tf", backend("local", "")+"variable \"key\" {}\n"+remoteState(c.kind, c.reader))
			equal(t, waves(t, tr.pick("app", stack.Query{WithDeps: true})), map[bool]string{true: "../net | .", false: "."}[c.edge])
		})
	}
}

func TestRemoteStateOutputsAreChecked(t *testing.T) {
	tr := newTree(t, "")
	tr.write("net/main.tf", backend("local", ""))
	tr.write("app/backend.tf", backend("local", ""))
	tr.write("app/main.tf", remoteState("local", `config = { path = "../net/terraform.tfstate" }`)+
		"locals {\n  a = data.terraform_remote_state.r.outputs.idd\n  b = try(data.terraform_remote_state.r.outputs.other, 1)\n}\n")
	s := tr.pick("", named("app"))
	equal(t, s.Units[0].Dependencies[0].Kind, stack.RemoteState)
	problems := s.Preflight(t.Context(), false)
	equal(t, len(problems), 1)
	says(t, problems, `app/main.tf:6: net has no output "idd"`, `Did you mean "id"?`)
}

func TestRemoteStateNeverBreaksATerragruntTree(t *testing.T) {
	tr := newTree(t, "a\nb\nc: b")
	for unit, reads := range map[string]string{"a": "c", "b": "c", "c": "c"} {
		tr.write(unit+"/state.tf", backend("s3", fmt.Sprintf("bucket = \"b\"\nkey = %q", unit)))
		tr.write(unit+"/main.tf", remoteState("s3", fmt.Sprintf("config = { bucket = \"b\", key = %q }", reads)))
	}
	equal(t, waves(t, tr.pick("", all)), "b | c | a")
}

func TestLocalState(t *testing.T) {
	tr := newTree(t, "bare\ns3\n-- s3/state.tf --\n"+`terraform {
  backend "s3" {}
}
-- fetched/terragrunt.hcl --
terraform { source = "git::file:///absent.git" }
`)
	for unit, want := range map[string]bool{"bare": true, "s3": false, "fetched": false} {
		equal(t, tr.only(unit).LocalState(t.Context()), want)
	}
}
