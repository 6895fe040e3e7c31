package blackbox

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	namedObject = `resource "terraform_data" "it" {
  input            = { name = var.name }
  triggers_replace = var.name
}
`
	namelessObject = `resource "terraform_data" "it" { triggers_replace = var.name }
`
	taggedObject = `resource "terraform_data" "it" {
  input            = { tags = { Unit = var.path } }
  triggers_replace = var.name
}
`
	placedObject = `resource "terraform_data" "group" { input = { name = var.path } }
`
	otherObject = `resource "terraform_data" "queue" { input = var.name }
`
)

// unitOf writes a unit whose code gets a name, a release and its folder's name.
func (e estate) unitOf(path, code, name, release string) {
	e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("inputs = { name = %q, release = %q, path = basename(get_terragrunt_dir()) }", name, release))
	e.write(path+"/main.tf", "variable \"name\" {}\nvariable \"release\" {}\nvariable \"path\" {}\n"+code)
}

func TestARenameWithoutABlockWhosePathIsReusedAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		backend, code, later string
		commitsBetween       int
	}{
		"by the same module":          {"http", namedObject, namedObject, 0},
		"by another module":           {"local", namedObject, otherObject, 0},
		"without a name":              {"local", namelessObject, namelessObject, 0},
		"without a name, by another":  {"http", namelessObject, otherObject, 0},
		"beside a name from its path": {"http", namedObject + placedObject, namedObject + placedObject, 0},
		"beside a tag of its path":    {"local", taggedObject, taggedObject, 0},
		"by one that names the old":   {"local", namedObject, namedObject + `output "restored_from" { value = "orders" }`, 0},
		"by one that is switched off": {"local", namedObject, strings.Replace(namedObject, "{\n", "{\ncount = 0\n", 1), 0},
		"in several commits":          {"http", namedObject, namedObject, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", c.backend)
			e.unitOf("db", c.code, "orders-db", "1")
			e.run(applyAll, 0)
			e = e.cloned()
			e.shell("git mv db old")
			for range c.commitsBetween {
				e = e.cloned()
			}
			e.unitOf("db", c.later, "fresh", "1")
			for range c.commitsBetween + 1 {
				e = e.cloned()
			}
			e.run("apply db --auto-approve", 1, "its files seem to have gone to old")
			e.run("apply old --auto-approve", 1, "its files seem to be those that db had", `unit "old" { new = true }`)
			e.shell(`echo 'unit "old" { new = true }' >>stackrun.hcl`)
			e.run(applyAll, 0, "1 destroyed")
		})
	}
}

func TestUnitsThatSwapOrShiftPathsWithoutBlocks(t *testing.T) {
	for name, c := range map[string]struct{ code, moves string }{
		"a swap":                  {namedObject, "git mv blue tmp; git mv green blue; git mv tmp green"},
		"a swap of two modules":   {otherObject, "git mv blue tmp; git mv green blue; git mv tmp green"},
		"a swap in three commits": {namedObject, "c() { git -c user.name=test -c user.email=test@invalid commit -qm step; }; git mv blue tmp; c; git mv green blue; c; git mv tmp green"},
		"a shift":                 {namedObject, "git mv blue old; git mv green blue"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", "http")
			e.unitOf("blue", namedObject, "orders", "1")
			e.unitOf("green", c.code, "users", "1")
			e.run(applyAll, 0)
			e = e.cloned()
			e.shell(c.moves)
			e = e.cloned()
			before := fmt.Sprint(e.served.Load("/blue")) + fmt.Sprint(e.served.Load("/green")) + fmt.Sprint(e.served.Load("/old"))
			e.run(applyAll, 1, "If one unit is to take the other's path")
			if after := fmt.Sprint(e.served.Load("/blue")) + fmt.Sprint(e.served.Load("/green")) + fmt.Sprint(e.served.Load("/old")); after != before {
				t.Errorf("the states have changed from %s to %s", before, after)
			}
		})
	}
}

func TestUnitsThatOnlyPassOnASetting(t *testing.T) {
	const (
		migration = "resource \"terraform_data\" \"migration\" { triggers_replace = var.release }\n"
		record    = "resource \"terraform_data\" \"record\" { input = { name = var.release } }\n"
		pool      = "resource \"terraform_data\" \"pool\" { input = { name = \"workers-${var.release}\", in = %s } }\n"
	)
	type unit struct{ path, name, release string }
	for name, c := range map[string]struct {
		code  string
		steps [][]unit
	}{
		"a promotion":                  {namedObject + migration, [][]unit{{{"dev", "a", "v2"}, {"prod", "b", "v1"}}, {{"dev", "a", "v3"}, {"prod", "b", "v2"}}}},
		"a copy at the old release":    {namedObject + migration, [][]unit{{{"app", "a", "v1"}}, {{"app", "a", "v2"}, {"legacy", "b", "v1"}}}},
		"that, named by its path":      {placedObject + migration, [][]unit{{{"app", "", "v1"}}, {{"app", "", "v2"}, {"legacy", "", "v1"}}}},
		"a cutover":                    {placedObject + record, [][]unit{{{"blue", "", "www"}, {"green", "", "next"}}, {{"blue", "", "next"}, {"green", "", "www"}}}},
		"a promoted name":              {fmt.Sprintf(pool, "var.name"), [][]unit{{{"dev", "east", "v2"}, {"prod", "west", "v1"}}, {{"dev", "east", "v3"}, {"prod", "west", "v2"}}}},
		"that, told by a tag":          {fmt.Sprintf(pool, "{ tags = { Env = var.path } }"), [][]unit{{{"dev", "", "v2"}, {"prod", "", "v1"}}, {{"dev", "", "v3"}, {"prod", "", "v2"}}}},
		"that, in a copy":              {fmt.Sprintf(pool, "var.path"), [][]unit{{{"dev", "", "v2"}}, {{"dev", "", "v3"}, {"qa", "", "v2"}}}},
		"that, joined to its path":     {strings.Replace(fmt.Sprintf(pool, "null"), "workers", "${var.path}_workers", 1), [][]unit{{{"dev", "", "v2"}}, {{"dev", "", "v3"}, {"qa", "", "v2"}}}},
		"that, traded":                 {fmt.Sprintf(pool, "var.name"), [][]unit{{{"blue", "east", "live"}, {"green", "west", "idle"}}, {{"blue", "east", "idle"}, {"green", "west", "live"}}}},
		"that, told by nothing":        {fmt.Sprintf(pool, "null"), [][]unit{{{"dev", "", "v3"}, {"qa", "", "v2"}, {"prod", "", "v1"}}, {{"dev", "", "v4"}, {"qa", "", "v3"}, {"prod", "", "v2"}}}},
		"a name under another key":     {namedObject, [][]unit{{{"db", "main", ""}}, {{"db", "shop", ""}, {"blog", "blog", "main"}}}},
		"a part of a name":             {namedObject, [][]unit{{{"db", "orders-v1", ""}}, {{"db", "orders-v2", ""}, {"users", "users-v1", ""}}}},
		"a name that was freed before": {namedObject, [][]unit{{{"db", "orders", ""}}, {{"db", "sales", ""}}, {{"pg", "orders", ""}}}},
		"a name that both have had":    {namedObject, [][]unit{{{"db", "first", ""}}, {{"db", "orders", ""}}, {{"db", "orders", "2"}}, {{"pg", "orders", ""}}, {{"db", "sales", "2"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", "http")
			for _, step := range c.steps {
				for _, u := range step {
					e.unitOf(u.path, c.code, u.name, u.release)
				}
				e = e.cloned()
				e.run(applyAll, 0)
			}
			e.run("plan --all --detailed-exitcode", 0)
		})
	}
}

func TestANameThatChangesHandsOutsideTheUnitsFolders(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	at := func(env, name string) {
		e.write(env+"/env.hcl", fmt.Sprintf("inputs = { name = %q }", name))
		e.write(env+"/db/terragrunt.hcl", includesRoot+`inputs = read_terragrunt_config(find_in_parent_folders("env.hcl")).inputs`)
		e.write(env+"/db/main.tf", "variable \"name\" {}\n"+namedObject)
	}
	at("live", "orders")
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell("git mv live legacy")
	at("live", "fresh")
	e.cloned().run(applyAll, 1, "its files seem to have gone to legacy/db", "its files seem to be those that live/db had")
}

func TestANameIsTradedBetweenUnitsThatOnlyTheirProducersTellApart(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	for _, pools := range []map[string]string{{"blue": "live", "green": "idle"}, {"blue": "idle", "green": "live"}} {
		for env, name := range pools {
			e.unitOf(env+"/cluster", otherObject+`output "id" { value = terraform_data.queue.id }`, "", "")
			e.write(env+"/pool/terragrunt.hcl", includesRoot+fmt.Sprintf(`dependency "cluster" { config_path = "../cluster" }
inputs = { pool = { name = %q, cluster = dependency.cluster.outputs.id } }`, name))
			e.write(env+"/pool/main.tf", `variable "pool" { type = map(string) }
resource "terraform_data" "it" { input = var.pool }`)
		}
		e = e.cloned()
		e.run(applyAll, 0)
	}
	e.run("plan --all --detailed-exitcode", 0)
}

func TestAPromotionReadsNoOtherUnitsState(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	var reads atomic.Int32
	e.keyedBy(e.guarded(t, func(r *http.Request) bool {
		if strings.Contains(r.URL.Path, "dev") {
			reads.Add(1)
		}
		return false
	}) + "/${path_relative_to_include()}")
	const code = `resource "terraform_data" "it" { input = { name = "${var.path}-${var.release}" } }
resource "terraform_data" "migration" { triggers_replace = var.release }`
	e.unitOf("dev", code, "", "v2")
	e.unitOf("prod", code, "", "v1")
	e.run(applyAll, 0)
	e = e.cloned()
	e.unitOf("dev", code, "", "v3")
	e.unitOf("prod", code, "", "v2")
	if reads.Swap(0) == 0 {
		t.Fatal("the server has seen no request of dev's own")
	}
	e.cloned().run("plan prod", 0)
	if n := reads.Load(); n > 0 {
		t.Errorf("the state of dev was read %d times", n)
	}
}

func TestThreeUnitsThatRotate(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	for path, name := range map[string]string{"east": "orders", "west": "users", "north": "bills"} {
		e.unitOf(path, strings.Replace(namedObject, "var.name }", "var.name, tags = { Unit = var.path } }", 1), name, "1")
	}
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell("git mv east tmp; git mv west east; git mv north west; git mv tmp north")
	e.cloned().run(applyAll, 1, "3 units failed")
}

func TestAReusedPathIsToldFromOutsideItsNewFiles(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.write("module/main.tf", `variable "name" {}
resource "terraform_data" "it" { input = { name = var.name, engine = "postgres" } }`)
	at := func(path, name, network string) {
		e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf(`terraform {
  source = "../module"
  before_hook "note" {
    commands = ["init", "output"]
    execute  = ["sh", "-c", "echo %[1]s >>$EVENTS.hooks"]
  }
}
dependency "network" { config_path = "../%[2]s" }
inputs = { name = %[1]q, network = dependency.network.outputs.id }`, name, network))
	}
	for _, network := range []string{"first", "second"} {
		e.unitOf(network, otherObject+`output "id" { value = terraform_data.queue.id }`, network, "")
	}
	at("postgres", "orders", "first")
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell("git mv postgres legacy; : >$EVENTS.hooks")
	at("postgres", "fresh", "second")
	e = e.cloned()
	e.run("plan postgres", 1, "its files seem to have gone to legacy")
	e.shell(`test "$(sort -u $EVENTS.hooks)" = fresh`)
	e.run("plan legacy", 1, "its files seem to be those that postgres had")

	e.run("mv first renamed", 0)
	e.run("plan postgres", 1, "its files seem to have gone to legacy")
}

func TestARenameThatIsMadeAsACopyAndAnEdit(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unitOf("db", namedObject, "orders", "1")
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell("cp -R db old")
	e = e.cloned()
	e.unitOf("db", namedObject, "fresh", "1")
	e.cloned().run(applyAll, 1, "its files seem to have gone to old", "its files seem to be those that db had")
}
