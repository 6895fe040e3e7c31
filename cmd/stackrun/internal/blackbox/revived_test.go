package blackbox

import (
	"fmt"
	"strings"
	"testing"
)

// withLongGoneUnit applies db, deletes it, and goes on for some commits.
func withLongGoneUnit(t *testing.T) estate {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e.forget()
	e = e.cloned()
	e.shell("git rm -rq db")
	for range 4 {
		e = e.cloned()
	}
	return e
}

// revive commits a unit that makes what db did, from other files, and then goes on.
func (e estate) revive() estate {
	e.write("data/pg/terragrunt.hcl", "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n")
	e.write("data/pg/store.tf", fmt.Sprintf("resource \"terraform_data\" \"it\" {\n  input = %q\n}\n", "db@default"))
	return e.cloned().cloned()
}

func TestAUnitThatComesBackLongAfterIsNotMadeAgain(t *testing.T) {
	e := withLongGoneUnit(t)
	e.unit("cache", "")
	e = e.revive()
	e.run("apply cache --auto-approve", 0) // which is of the same module
	e.run("apply data/pg --auto-approve", 1, "seems renamed from db", `to   = "data/pg"`)
	e.shell(`printf 'moved {\n from = "db"\n to = "data/pg"\n}\n' >>stackrun.hcl`)
	e.run("apply data/pg --auto-approve", 0, "carried the state over from db")
	e.happened("made cache@default")
}

func TestALongGoneStateThatCannotBeReadBlocksNothing(t *testing.T) {
	e := withLongGoneUnit(t).revive()
	e.shell("echo damaged >" + e.stateDir + "/db.tfstate")
	e.write("other/terragrunt.hcl", "include { path = find_in_parent_folders(\"root.hcl\") }\n")
	e.write("other/main.tf", `resource "terraform_data" "queue" {}`)
	if out, err := e.command("apply other --auto-approve").CombinedOutput(); err != nil || strings.Contains(string(out), "deleted") {
		t.Errorf("an unrelated unit is alarmed: %v\n%s", err, out)
	}
	e.run("apply data/pg --auto-approve", 0, "its state cannot be read")
}

func TestAShallowCloneSaysThatItCannotKnowOfDeletedUnits(t *testing.T) {
	e := withLongGoneUnit(t).revive()
	e.shell("git clone -q --depth 1 file://$PWD shallow")
	e.dir += "/shallow"
	e.run("plan data/pg", 0, "git fetch --unshallow")
	e.shell("git fetch -q --unshallow")
	e.run("plan data/pg", 1, "seems renamed from db")
}

func TestALongGoneUnitsProgramsAreNotRun(t *testing.T) {
	const note = `"sh", "-c", "echo ran >>%s/ran"`
	for name, c := range map[string]struct {
		config, says string
		code         int
	}{
		"hook":    {"terraform {\n before_hook \"h\" {\n commands = [\"init\", \"output\"]\n execute = [" + note + "]\n }\n}\n", "seems renamed from db", 1},
		"run_cmd": {"terraform_binary = run_cmd(" + note + ")\n", "its state cannot be read", 0},
	} {
		t.Run(name, func(t *testing.T) {
			e, dir := newEstate(t, "tofu", "local"), t.TempDir()
			e.unit("db", "")
			e.run("apply db --auto-approve", 0)
			e.write("more", fmt.Sprintf(c.config, dir))
			e.shell("cat more >>db/terragrunt.hcl")
			e = e.cloned()
			e.shell("git rm -rq db")
			for range 4 {
				e = e.cloned()
			}
			e.revive().run("plan data/pg", c.code, c.says)
			e.shell("test ! -e " + dir + "/ran")
		})
	}
}
