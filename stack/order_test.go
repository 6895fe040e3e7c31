package stack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

// reader writes a plain root module that reads the states of those beside it.
func (tr tree) reader(name string, reads ...string) {
	text := backend("local", "") + "output \"id\" { value = 1 }\n"
	for _, other := range reads {
		text += fmt.Sprintf("data \"terraform_remote_state\" %[1]q {\n  backend = \"local\"\n  config = { path = \"../%[1]s/terraform.tfstate\" }\n}\n"+
			"output %[1]q { value = data.terraform_remote_state.%[1]s.outputs.id }\n", other)
	}
	tr.write(name+"/main.tf", text)
}

func TestRingOfReadsGivesWay(t *testing.T) {
	tr := newTree(t, "")
	tr.reader("a", "b")
	tr.reader("b", "c")
	tr.reader("c", "a")
	s := tr.pick("", all)
	equal(t, waves(t, s), "a | c | b")
	warnings := s.GraphProblems(t.Context())
	equal(t, len(warnings), 1)
	const settles = `unit "b" { after = ["../a"] }`
	says(t, warnings, "a, b, c read each other's states", settles)
	equal(t, waves(t, tr.pick("b", named(".", "../a"))), "../a | .")
	equal(t, paths(tr.pick("", named("b")).Dependents(t.Context())), "a")

	for settings, want := range map[string]string{
		settles:                         "a | c | b",
		`unit "a" { after = ["../b"] }`: "",
		"layer \"one\" { paths = [\"b\"] }\nlayer \"two\" {\n paths = [\"a\", \"c\"]\n follows = [\"one\"]\n}": "b | a | c",
	} {
		tr.write("stackrun.hcl", settings)
		s = tr.pick("", all)
		if want == "" { // it repeats a read, and settles nothing
			equal(t, len(s.GraphProblems(t.Context())), 1)
			continue
		}
		equal(t, waves(t, s), want)
		equal(t, len(s.GraphProblems(t.Context())), 0)
	}
}

func TestManyCyclesLeaveTheGraph(t *testing.T) {
	tr := newTree(t, "sound\n"+lines(30, "a%02[1]d: b%02[1]d\nb%02[1]d: a%02[1]d"))
	p, err := stack.Open(tr.root, stack.Options{})
	tr.must(err)
	s, err := p.SelectDespiteFaults(t.Context(), all)
	tr.must(err)
	equal(t, len(s.GraphProblems(t.Context())), 30)
	for _, u := range s.Units {
		equal(t, s.Fault(u) == "", u.Path == "sound")
	}
}

func TestTFEOutputsMakeAnEdge(t *testing.T) {
	tr := newTree(t, "")
	for name, organization := range map[string]string{"net": "acme", "theirs": "other"} {
		tr.write(name+"/main.tf", "terraform {\n  cloud {\n    organization = \""+organization+"\"\n    workspaces { name = \"net\" }\n  }\n}\noutput \"id\" { value = 1 }\n")
	}
	tr.write("app/main.tf", backend("local", "")+"data \"tfe_outputs\" \"net\" {\n  organization = \"acme\"\n  workspace = \"net\"\n}\n")
	equal(t, waves(t, tr.pick("", stack.Query{Selectors: []string{"app"}, WithDeps: true})), "net | app")
	tr.write("app/main.tf", strings.Replace(tr.read("app/main.tf"), "organization = \"acme\"", "", 1))
	says(t, tr.pick("", named("app")).GraphProblems(t.Context()), "may read the state of")
}

func TestTerramateOrder(t *testing.T) {
	tr := newTree(t, "")
	for dir, attributes := range map[string]string{
		"net":       `tags = ["base", "prod"]`,
		"net/peer":  ``,
		"sandbox":   `tags = ["base"]`,
		"iam":       `before = ["/net"]`,
		"script":    `after = ["tag:base:prod,none"]`,
		"cluster":   `after = ["../script"]`,
		"dashboard": `after = ["/net", "/gone"]`,
	} {
		if dir != "script" {
			tr.reader(dir)
		}
		tr.write(dir+"/stack.tm.hcl", "stack {\n  "+attributes+"\n}\n")
	}
	s := tr.pick("", all)
	equal(t, waves(t, s), "iam sandbox | net | cluster net/peer | dashboard")
	says(t, s.GraphProblems(t.Context()), "dashboard/stack.tm.hcl:2", "no Terramate stack in gone")

	tr.write("iam/stack.tm.hcl", "stack {\n  before = tm_concat([], [])\n}\n")
	_, err := tr.try("", named("net"))
	says(t, err, "iam/stack.tm.hcl:2", "The before of a Terramate stack cannot be read")
}

func TestAtmosIsRefused(t *testing.T) {
	tr := newTree(t, "-- infra/atmos.yaml --\nstacks:\n  base_path: stacks\n-- infra/components/terraform/vpc/main.tf --\n")
	_, err := tr.try("", all)
	says(t, err, "infra/atmos.yaml", "Atmos tree")
	tr.reader("infra/components/terraform/vpc")
	_, err = tr.try("", all)
	says(t, err, "Atmos tree")
	tr.write("stackrun.hcl", `unit "infra/components/terraform/vpc" {}`)
	equal(t, len(tr.pick("", all).Units), 1)
}

func TestRootsThatDifferByWorkspacePrefix(t *testing.T) {
	tr := newTree(t, "")
	for _, name := range []string{"a", "b"} {
		tr.write(name+"/main.tf", backend("s3", "bucket = \"b\"\nkey = \"k\"\nworkspace_key_prefix = \""+name+"\""))
	}
	s := tr.pick("", all)
	tr.must(s.Check(t.Context()).Err())
	says(t, s.Preflight(t.Context(), false).Err(), "TF_WORKSPACE")
}

func TestLockedFileIsNamed(t *testing.T) {
	tr := newTree(t, "")
	tr.write("app/main.tf", backend("local", "")+"variable \"token\" {}\n")
	tr.write("app/terraform.tfvars", "\x00GITCRYPT\x00\xd1\x9f\xff")
	problems := tr.pick("", all).Check(t.Context())
	tr.must(problems.Err())
	says(t, problems, "app/terraform.tfvars", "git-crypt unlock")
}
