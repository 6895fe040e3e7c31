package stack_test

import (
	"strings"
	"testing"
)

func TestNothingIsPassedOverWithoutAWord(t *testing.T) {
	const (
		source   = "terraform { source = \"${get_repo_root()}/module\" }\n"
		included = "-- parts/db/base/terragrunt.hcl --\n" + source + "-- live/db/terragrunt.hcl --\ninclude { path = \"../../parts/db/base/terragrunt.hcl\" }\n"
		values   = "inputs = { a = values.a }\n"
	)
	copied := "seed\n-- live/terragrunt.stack.hcl --\n" + component("unit", "db", "seed", "")
	for name, c := range map[string]struct{ files, listed, warning string }{
		"an included part":           {files: included, listed: "(included by other units): parts/db/base"},
		"a part with a lock file":    {files: included + "-- parts/db/base/.terraform.lock.hcl --\n", warning: `unit "parts/db/base" {}`},
		"a part that generates":      {files: strings.Replace(included, source, "terraform {}\n", 1), listed: "parts/db/base"},
		"a root file":                {files: "-- terragrunt.hcl --\nterraform {}\n-- a/terragrunt.hcl --\ninclude { path = \"../terragrunt.hcl\" }\n"},
		"a catalog entry":            {files: copied, listed: "(a stack's source): seed"},
		"an entry that has run":      {files: copied + "\n-- seed/terraform.tfstate --\n", warning: "shows that it has run"},
		"an entry that is awaited":   {files: "reader: seed\n" + copied, warning: "reader depends on it"},
		"a template in a catalog":    {files: "-- units/a/terragrunt.hcl --\n" + values, listed: "units/a"},
		"a placeholder":              {files: "-- skeleton/terragrunt.hcl --\ninputs = {{ .Inputs }}\n", listed: "skeleton"},
		"an environment named test":  {files: "-- envs/test/main.tf --\n" + backend("s3", `key = "k"`), listed: "envs/test"},
		"a root with a local state":  {files: "-- old/main.tf --\n-- old/terraform.tfstate --\n", warning: "The root module old is passed over"},
		"a root that does not parse": {files: "-- old/main.tf --\n" + backend("s3", "") + "\n}", warning: "The root module old is passed over"},
		"a root whose state is read": {files: "-- old/main.tf --\n-- stackrun.hcl --\nunit \"a\" {}\n-- a/main.tf --\n" + readsOld, warning: "The root module old is passed over"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTree(t, "app\n"+c.files).pick("", all)
			listed, problems := s.PassedOver(t.Context()), s.GraphProblems(t.Context())
			if !strings.Contains(listed, c.listed) || c.listed == "" && listed != "" {
				t.Errorf("listed %q, want %q", listed, c.listed)
			}
			if c.warning == "" {
				equal(t, problems.Error(), "")
			} else {
				says(t, problems, c.warning)
			}
		})
	}
}

const readsOld = `data "terraform_remote_state" "r" {
  backend = "local"
  config  = { path = "../old/terraform.tfstate" }
}
`

func TestAnEmptyBlockMakesAPartAUnit(t *testing.T) {
	tr := newTree(t, "seed\n-- live/terragrunt.stack.hcl --\n"+component("unit", "db", "seed", ""))
	equal(t, paths(tr.pick("", all).Units), "live/.terragrunt-stack/db")
	tr.write("stackrun.hcl", `unit "seed" {}`)
	s := tr.pick("", all)
	equal(t, paths(s.Units), "live/.terragrunt-stack/db seed")
	equal(t, s.PassedOver(t.Context()), "")
}

func TestAPeerDiffersInOneName(t *testing.T) {
	for part, want := range map[string]string{"dev/eu/app": "dev/eu/app prod/eu/app", "templates/eu/app": "prod/eu/app", "dev/us/app": "prod/eu/app"} {
		tr := newTree(t, "")
		tr.write(part+"/terragrunt.hcl", `terraform { source = "${get_repo_root()}/module" }`)
		tr.write("prod/eu/app/terragrunt.hcl", `include { path = "../../../`+part+`/terragrunt.hcl" }`)
		equal(t, paths(tr.pick("", all).Units), want)
	}
}

func TestUnitsThatANestedStackHasLost(t *testing.T) {
	const nested = "live/.terragrunt-stack/p/.terragrunt-stack/"
	a, b := component("unit", "a", "catalog/u", ""), component("unit", "b", "catalog/u", "")
	live := func(injected string) string {
		return component("stack", "p", "catalog/pair", "autoinclude {\n"+injected+"\n}")
	}
	for name, c := range map[string]struct{ file, text, removed string }{
		"from its autoinclude": {"live/terragrunt.stack.hcl", live(a), nested + "extra"},
		"from its source":      {"catalog/pair/terragrunt.stack.hcl", a, nested + "b"},
		"only an override":     {"live/terragrunt.stack.hcl", live(component("unit", "extra", "catalog/u", "")), ""},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "catalog/u")
			tr.write("catalog/pair/terragrunt.stack.hcl", a+"\n"+b)
			tr.write("live/terragrunt.stack.hcl", live(a+"\n"+component("unit", "extra", "catalog/u", "")))
			tr.commit()
			tr.write(c.file, c.text)
			equal(t, strings.Join(tr.pick("", sinceMain).Removed, " "), c.removed)
		})
	}
}

func TestAUnitWithATypoIsNoTemplate(t *testing.T) {
	const values = "inputs = { a = values.a }\n"
	for name, c := range map[string]struct{ files, want string }{
		"one unit":              {"-- prod/a/terragrunt.hcl --\n" + values, "prod/a/terragrunt.hcl:1"},
		"the same typo twice":   {"-- prod/a/terragrunt.hcl --\n" + values + "-- prod/b/terragrunt.hcl --\n" + values, "prod/b/terragrunt.hcl:1"},
		"an environment's name": {"-- env/test/a/terragrunt.hcl --\n" + values, "env/test/a/terragrunt.hcl:1"},
		"live units":            {"units/b\n-- units/a/terragrunt.hcl --\n" + values, "units/a/terragrunt.hcl:1"},
		"one that has run":      {"-- units/a/terraform.tfstate --\n-- units/a/terragrunt.hcl --\n" + values, "units/a/terragrunt.hcl:1"},
		"a stack":               {"-- prod/terragrunt.stack.hcl --\n" + component("unit", "a", "app", "values = values"), "prod/terragrunt.stack.hcl:"},
		"a brace too many":      {"-- prod/a/terragrunt.hcl --\ninputs = {{ a = 1 }}\n", "prod/a/terragrunt.hcl:1"},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := newTree(t, "app\n"+c.files).try("", all)
			if err == nil {
				err = s.Preflight(t.Context(), false).Err()
			}
			says(t, err, c.want)
		})
	}
}
