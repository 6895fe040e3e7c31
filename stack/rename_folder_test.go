package stack_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/rewrite"
)

func (tr tree) project() *stack.Project {
	tr.t.Helper()
	p, err := stack.Open(tr.root, stack.Options{})
	tr.must(err)
	tr.t.Cleanup(func() { tr.must(p.Close()) })
	return p
}

func (tr tree) move(from, to string) *rewrite.FolderMove {
	tr.t.Helper()
	done, err := rewrite.MoveFolder(tr.t.Context(), tr.project(), from, to)
	tr.must(err)
	return done
}

func TestMoveFolderChangesOnlyPaths(t *testing.T) {
	// Each {{OLD|NEW}} is what the move must change.
	files := map[string]string{
		"{{db|data/é pg}}/terragrunt.hcl": "\uFEFF" + strings.ReplaceAll(`# see ../net
include { path = "{{..|../..}}/root.hcl" }
terraform { source = "{{..|../..}}/modules//db?ref=x" }
dependency   "net" {
	config_path="{{..|../..}}/net"   # kept
}
inputs = {
  own   = file("./own.txt")
  outer = file("${get_terragrunt_dir()}/{{..|../..}}/root.hcl")
  some  = "{{..|../..}}/modules/${"db"}"
  name  = "db"
}
`, "\n", "\r\n"),
		"{{db|data/é pg}}/own.txt":  "../net",
		"{{db|data/é pg}}/extra.tf": `module "m" { source = "{{..|../..}}/modules/db" }`,
		"app/terragrunt.hcl": `dependency "db" { config_path = "../{{db|data/é pg}}/" }
dependencies { paths = ["../net", "${get_repo_root()}/{{db|data/é pg}}", "../db2"] }
inputs = { a = "${dirname(find_in_parent_folders("root.hcl"))}/{{db|data/é pg}}/own.txt" }`,
		"stackrun.hcl": `policy "p" {
  command = ["true"]
  paths   = ["{{db|data/é pg}}/**", "db2"]
}
unit "{{db|data/é pg}}" { after = ["{{..|../..}}/db2"] }
layer "db" {
  paths       = ["{{db|data/é pg}}"]
  environment = "db"
}
{{|
moved {
  from = "db"
  to   = "data/é pg"
}
}}`,
	}
	side := func(text string, which int) string {
		for {
			before, rest, found := strings.Cut(text, "{{")
			if !found {
				return text
			}
			choice, after, _ := strings.Cut(rest, "}}")
			text = before + strings.Split(choice, "|")[which] + after
		}
	}
	tr := newTree(t, "net\ndb2\napp\n-- root.hcl --\n-- modules/db/main.tf --\n")
	for name, text := range files {
		tr.write(side(name, 0), side(text, 0))
	}
	tr.must(os.Symlink("../root.hcl", tr.path("db/link")))
	done := tr.move("db", "data/é pg")
	for name, text := range files {
		equal(t, tr.read(side(name, 1)), side(text, 1))
	}
	target, _ := os.Readlink(tr.path("data/é pg/link"))
	equal(t, target, "../../root.hcl")
	equal(t, done.Unmended.Error(), "")
}

func TestMoveFolderListsWhatItCannotMend(t *testing.T) {
	tr := newTree(t, `prod/db
prod/app
-- stackrun.hcl --
layer "prod" { paths = ["prod/**"] }
-- prod/db/terragrunt.hcl --
inputs = { out = "../nowhere" }`)
	says(t, tr.move("prod/db", "db").Unmended, "no longer is in the layer prod", `db/terragrunt.hcl:1: Not mended: "../nowhere"`)
}

func TestMoveFolderIntoItselfBackAndRefusals(t *testing.T) {
	tr := newTree(t, "net\ndb: net\napp: db")
	link := t.TempDir() + "/link"
	tr.must(os.Symlink(tr.root, link))
	tr.root = link
	tr.move("db", "pg")
	equal(t, waves(t, tr.pick(".", all)), "net | pg | app")
	tr.move("pg", "db")
	equal(t, tr.read("stackrun.hcl"), "moved {\n  from = \"pg\"\n  to   = \"db\"\n}\n")
	tr.move("db", "db/main")
	equal(t, waves(t, tr.pick(".", all)), "net | db/main | app")
	for _, c := range [][3]string{{"net", "app", "exists already"}, {"none", "x", "not a folder"}, {"net", "../out", "must lie below"}, {"net", ".git/net", "not searched"}, {"app", "pg", "does not fit"}, {"gone", "app", `from = "gone"`}} {
		if c[2] == "does not fit" {
			tr.write("stackrun.hcl", "moved {\n from = \"x\"\n to = \"pg\"\n}\n")
		}
		_, err := rewrite.MoveFolder(t.Context(), tr.project(), c[0], c[1])
		says(t, err, c[2])
	}
	equal(t, waves(t, tr.pick(".", all)), "net | db/main | app")
}

func TestFormat(t *testing.T) {
	tr := newTree(t, `
-- u/terragrunt.hcl --
inputs={a="${b}"}
-- u/main.tf --
variable x {
type="list"
  default = "${local.a}"
}
-- u/broken.tf --
a = {
-- u/fine.tf --
locals {}
-- u/.terragrunt-cache/x.tf --
a=1
-- spared/x.tf --
a=1`)
	tr.write("u/a.tfvars", "\uFEFFa=1\r\nbb=2\r\n")
	query := stack.Query{Exclude: []string{"spared"}}
	for _, write := range []bool{false, true} {
		files, err := rewrite.Format(t.Context(), tr.project(), query, write)
		says(t, err, "u/broken.tf:")
		equal(t, strings.Join(files, " "), "u/a.tfvars u/main.tf u/terragrunt.hcl")
	}
	equal(t, tr.read("u/terragrunt.hcl"), "inputs = { a = \"${b}\" }\n")
	equal(t, tr.read("u/main.tf"), "variable \"x\" {\n  type    = list(string)\n  default = local.a\n}\n")
	equal(t, tr.read("u/a.tfvars"), "\uFEFFa  = 1\r\nbb = 2\r\n")
	files, err := rewrite.Format(t.Context(), tr.project(), named("u/*.tfvars", "u/main.tf", "spared"), false)
	tr.must(err)
	equal(t, strings.Join(files, " "), "spared/x.tf")
}

func TestMoveFolderMendsArgumentFilesFromTheRoot(t *testing.T) {
	const settings = `unit "roots/*" {
  instances      = ["dev"]
  backend_config = ["config/backend.hcl", "key=config/${instance}/${unit.path}"]
  var_files      = ["./config/${instance}.tfvars", "${unit.path}/own.tfvars"]
}
`
	tr := newTree(t, "-- config/backend.hcl --\n-- config/dev.tfvars --\n-- roots/app/own.tfvars --\n-- roots/app/main.tf --\n"+s3Root)
	tr.write("stackrun.hcl", settings)
	equal(t, tr.move("config", "shared/values").Unmended.Error(), "")
	equal(t, tr.read("stackrun.hcl"), strings.NewReplacer(`"config/`, `"shared/values/`, `"./config/`, `"./shared/values/`).Replace(settings))
}

func TestMoveFolderMendsPathsFromEachRoot(t *testing.T) {
	const settings = `unit "roots/*" {
  instances_from = "../../config/*.tfvars"
  backend_config = ["key=${instance}/${unit.path}"]
}
unit "roots/*@dev" { after = ["../net@${instance}"] }
unit "tools" {
  instances_from = "../config/*.tfvars"
  backend_config = ["path=../states/${instance}.tfstate"]
}
unit "tools@dev" { after = ["../roots/app"] }
`
	for _, c := range []struct {
		from, to, refusal string
		edits             []string
	}{
		{from: "config", to: "shared/values", edits: []string{"/config/", "/shared/values/"}},
		{from: "tools", to: "ops/tools", edits: []string{`"tools`, `"ops/tools`, `"../config`, `"../../config`, "../states", "../../states", "../roots", "../../roots"}},
		{from: "roots", to: "aws/roots", edits: []string{"roots/", "aws/roots/", "../../config", "../../../config"}},
		{from: "roots/net", to: "roots/vpc", edits: []string{"../net@", "../vpc@"}},
		{from: "roots/app", to: "apps/web", refusal: "no instance apps/web@dev"},
	} {
		t.Run(c.from, func(t *testing.T) {
			tr := newTree(t, "-- config/dev.tfvars --\n-- roots/app/main.tf --\n"+s3Root+"\n-- roots/net/main.tf --\n"+s3Root)
			tr.write("tools/main.tf", "terraform {\n backend \"local\" {}\n}\n")
			text := settings
			if c.refusal != "" { // no edge shows the loss
				text, _, _ = strings.Cut(settings, `unit "tools@dev"`)
			}
			tr.write("stackrun.hcl", text)
			done, err := rewrite.MoveFolder(t.Context(), tr.project(), c.from, c.to)
			if c.refusal != "" {
				says(t, err, c.refusal)
			} else {
				tr.must(err)
				equal(t, done.Unmended.Error(), "")
			}
			mended, _, _ := strings.Cut(tr.read("stackrun.hcl"), "\nmoved {")
			equal(t, mended, strings.NewReplacer(c.edits...).Replace(text))
		})
	}
}
