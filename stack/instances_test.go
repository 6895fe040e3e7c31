package stack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

const s3Root = "terraform {\n  backend \"s3\" { bucket = \"states\" }\n}\nvariable \"env\" { default = \"\" }\noutput \"id\" { value = 1 }\n"

// instanceTree has net and app in dev and prod, and jobs in prod. app reads net, and jobs follows it.
func instanceTree(t *testing.T) tree {
	tr := newTree(t, `
-- stackrun.hcl --
unit "roots/*" {
  instances_from = "env/*.tfvars"
  backend_config = ["key=${instance}/${unit.path}"]
  var_files      = ["${unit.path}/env/${instance}.tfvars"]
}
unit "roots/jobs" { after = ["../net"] }
-- roots/app/net.tf --
data "terraform_remote_state" "net" {
  backend = "s3"
  config  = { bucket = "states", key = "${var.env}/roots/net" }
}
-- roots/shared/main.tf --
variable "name" {}
`)
	for _, path := range []string{"net@dev", "net@prod", "app@dev", "app@prod", "jobs@prod"} {
		root, name, _ := strings.Cut(path, "@")
		tr.write("roots/"+root+"/main.tf", s3Root)
		tr.write("roots/"+root+"/env/"+name+".tfvars", fmt.Sprintf("env = %q\n", name))
	}
	return tr
}

func TestInstancesAreSelected(t *testing.T) {
	tr := instanceTree(t)
	for _, c := range []struct {
		dir   string
		query stack.Query
		want  string
	}{
		{".", all, "roots/net@dev roots/net@prod | roots/app@dev roots/app@prod roots/jobs@prod"},
		{".", named("@dev"), "roots/net@dev | roots/app@dev"},
		{".", named("roots/net"), "roots/net@dev roots/net@prod"},
		{".", named("roots/{app,jobs}@p*"), "roots/app@prod roots/jobs@prod"},
		{".", stack.Query{Selectors: []string{"roots/jobs@prod"}, WithDeps: true}, "roots/net@prod | roots/jobs@prod"},
		{".", stack.Query{Selectors: []string{"roots/net@dev"}, WithDependents: true}, "roots/net@dev | roots/app@dev"},
		{".", stack.Query{All: true, Exclude: []string{"@prod", "roots/app@dev"}}, "roots/net@dev"},
		{".", stack.Query{Selectors: []string{"roots/app@dev"}, Exact: true}, "roots/app@dev"},
		{"roots/app", stack.Query{}, "../app@dev ../app@prod"},
		{"roots/app", named("@prod"), "../app@prod"},
	} {
		equal(t, waves(t, tr.pick(c.dir, c.query)), c.want)
	}
	_, err := tr.try(".", named("roots/jobs@dev"))
	says(t, err, "The instances of roots/jobs are roots/jobs@prod")
	_, err = tr.try(".", stack.Query{Selectors: []string{"roots/app"}, Exact: true})
	says(t, err, "roots/app@dev, roots/app@prod")
	_, err = tr.try(".", stack.Query{All: true, Exclude: []string{"@prd"}})
	says(t, err, "No unit matches --exclude")
}

func TestFolderWithAnAtSignIsNoInstance(t *testing.T) {
	tr := newTree(t, "app\napp@v2\n")
	equal(t, paths(tr.pick(".", named("app")).Units), "app")
	equal(t, paths(tr.pick(".", named("*@v2")).Units), "app@v2")
}

func TestInstancesInLayersPoliciesAndBlocks(t *testing.T) {
	tr := instanceTree(t)
	tr.write("stackrun.hcl", tr.read("stackrun.hcl")+`
layer "dev" { paths = ["@dev"] }
layer "prod" {
  paths = ["roots@prod"]
  after = ["dev"]
}
policy "strict" {
  command = ["true"]
  paths   = ["@prod"]
}
unit "roots/app@prod" { after = ["../jobs@${instance}"] }
`)
	s := tr.pick(".", all)
	equal(t, waves(t, s), "roots/net@dev | roots/app@dev | roots/net@prod | roots/jobs@prod | roots/app@prod")
	p, err := stack.Open(tr.root, stack.Options{})
	tr.must(err)
	for _, u := range s.Units {
		equal(t, len(p.Policies(u)) == 1, u.Instance == "prod")
	}
	equal(t, len(s.Check(t.Context())), 0)
}

func TestAfterWithoutANamesakeWaitsForAll(t *testing.T) {
	tr := instanceTree(t)
	tr.write("dns/main.tf", s3Root)
	tr.write("stackrun.hcl", tr.read("stackrun.hcl")+"unit \"dns\" { after = [\"../roots/net\"] }\nunit \"roots/net\" { after = [\"@dev\"] }\n")
	equal(t, waves(t, tr.pick(".", stack.Query{Selectors: []string{"dns"}, WithDeps: true})), "roots/net@dev | roots/net@prod | dns")
}

func TestChangedFileOfOneInstance(t *testing.T) {
	tr := instanceTree(t)
	tr.commit()
	tr.write("roots/net/env/dev.tfvars", "env = \"dev\" # edited\n")
	equal(t, paths(tr.pick(".", stack.Query{ChangedSince: "HEAD"}).Units), "roots/net@dev roots/app@dev")
	tr.commit()
	tr.write("roots/app/more.tf", "")
	equal(t, paths(tr.pick(".", stack.Query{ChangedSince: "HEAD"}).Units), "roots/app@dev roots/app@prod")
}

func TestFaultsOfInstances(t *testing.T) {
	for _, c := range []struct{ block, file, want string }{
		{`instances = ["a", "b"]`, "", "app@a and app@b have the same state"},
		{"instances = [\"a\", \"b\"]\nbackend_config = [\"key=k\"]\nvar_files = [\"app/${instance}.tfvars\"]", "app/a.tfvars", "app@a and app@b have the same state"},
		{`instances = ["a b"]`, "", `Invalid instance name "a b"`},
		{`instances = ["../x"]`, "", `Invalid instance name "../x"`},
		{`instances = ["a", "A"]`, "", "have the same name"},
		{`instances_from = "*.tfvars"`, "app/é.tfvars", `Invalid instance name "é"`},
		{`instances_from = "env/*.tfvars"`, "", "nothing matches app/env/*.tfvars"},
		{`instances_from = "env"`, "", "Invalid instances_from"},
		{"instances = [\"a\"]\ninstances_from = \"*\"", "", "both instances and instances_from"},
		{"instances = [\"a\"]\nvar_files = [\"${instance}.tfvars\"]", "", "The file a.tfvars of var_files does not exist"},
		{`instances = ["a"]`, "app/terragrunt.hcl", "A Terragrunt unit cannot have instances"},
		{`instances = ["a"]`, "app@a/notes", "has the path of a folder"},
		{`workspace = instance`, "", "the unit has no instances"},
		{"instances = [\"a\"]\nworkspace = env", "", `There is no variable named "env"`},
		{"instances = [\"a\"]\nworkspace = { b = \"x\" }[instance]", "", "Invalid index"},
	} {
		t.Run(c.want, func(t *testing.T) {
			tr := newTree(t, "-- app/main.tf --\n"+s3Root+"-- stackrun.hcl --\nunit \"app\" {\n"+c.block+"\n}\n")
			if c.file != "" {
				tr.write(c.file, "")
			}
			s, err := tr.try(".", all)
			if err == nil {
				err = tr.pick(".", named(s.Units[0].Path)).Preflight(t.Context(), false).Err()
			}
			says(t, err, c.want)
		})
	}
}

func TestRootExemptFromInstances(t *testing.T) {
	tr := instanceTree(t)
	tr.write("roots/dns/main.tf", s3Root)
	tr.write("stackrun.hcl", tr.read("stackrun.hcl")+"unit \"roots/dns\" { instances = [] }\n")
	u := tr.only("roots/dns")
	equal(t, fmt.Sprint(u.Instance, u.BackendConfig, u.VarFiles), "[] []")
}

func TestStateFromBeforeTheInstances(t *testing.T) {
	tr := newTree(t, "-- app/main.tf --\n-- app/terraform.tfstate --\n{\"resources\": [{}]}")
	tr.write("stackrun.hcl", "unit \"app\" {\n instances = [\"dev\", \"prod\"]\n workspace = instance\n}\n")
	problems := tr.pick("", all).Preflight(t.Context(), false)
	equal(t, len(problems), 1)
	says(t, problems, "app/terraform.tfstate has resources, and is no instance's state")
	tr.write("stackrun.hcl", tr.read("stackrun.hcl")+`unit "app@prod" { workspace = "default" }`)
	equal(t, len(tr.pick("", all).Preflight(t.Context(), false)), 0)
}

func TestSiblingsFileThatTheModuleReads(t *testing.T) {
	tr := instanceTree(t)
	tr.write("roots/app/peer.tf", `output "peer" { value = file("env/dev.tfvars") }`)
	tr.commit()
	tr.write("roots/app/env/dev.tfvars", "env = \"dev\" # edited\n")
	equal(t, paths(tr.pick(".", stack.Query{ChangedSince: "HEAD"}).Units), "roots/app@dev roots/app@prod")
}

func TestFilesThatTheEngineLoadsAreNoInstances(t *testing.T) {
	tr := newTree(t, "-- app/main.tf --\n-- app/dev.tfvars --\n-- app/terraform.tfvars --\n-- app/all.auto.tfvars --\n-- stackrun.hcl --\nunit \"app\" { instances_from = \"*.tfvars\" }")
	equal(t, paths(tr.pick("", all).Units), "app@dev")
}

func TestDroppedInstanceIsRemovedUnderItsRootsSelectors(t *testing.T) {
	tr := instanceTree(t)
	tr.commit()
	tr.git("rm", "-q", "roots/app/env/dev.tfvars", "roots/net/env/dev.tfvars")
	removed := func(selector string, exclude ...string) string {
		return strings.Join(tr.pick(".", stack.Query{Selectors: []string{selector}, Exclude: exclude, ChangedSince: "HEAD"}).Removed, " ")
	}
	equal(t, removed("."), "roots/app@dev roots/net@dev")
	equal(t, removed("roots/app"), "roots/app@dev")
	equal(t, removed(".", "roots/app"), "roots/net@dev")
	equal(t, removed("@prod"), "")
	equal(t, removed("@dev"), "roots/app@dev roots/net@dev")
}
