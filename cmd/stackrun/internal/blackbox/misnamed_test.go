package blackbox

// These are entries that do not name the units which they are meant for.

import (
	"strings"
	"testing"
)

func TestAPendingMoveOutlastsARenameWithoutABlock(t *testing.T) {
	for name, c := range map[string]struct{ unit, state, want string }{
		"a giver with a fixed key":             {"app", fixedKey, "whose state new has now"},
		"a giver with its state in its folder": {"app", "terraform.tfstate", "whose state new seems to have now"},
		"a receiver with a fixed key":          {"db", fixedKey, "which is no other unit"},
	} {
		t.Run(name, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "db")
			e.withObjects("db", "cache")
			e.withState(c.unit, c.state)
			e.applyAndForget()
			e.splitOffDB("cache")
			e.withState(c.unit, c.state)
			e.cloned()
			e.shell("git mv " + c.unit + " new")
			e.cloned()
			e.run("apply new --auto-approve", 1, c.want)
			e.run("apply --all --auto-approve", 1, c.want)
			e.write("stackrun.hcl", strings.Replace(e.read(e.dir+"/stackrun.hcl"), `"`+c.unit+`"`, `"new"`, 1))
			e.keepsAll()
		})
	}
}

func TestABlockThatNamesNoUnitIsRefused(t *testing.T) {
	e := localEstate(t)
	e.withObjects("env/app", "web", "db")
	e.applyAndForget()
	e.withObjects("env/app", "web")
	e.withObjects("env/db", "db")
	settings := e.read(e.dir+"/stackrun.hcl") + "\nmoved {\nfrom = \"app\"\nto = \"db\"\nresources = { \"terraform_data.db\" = \"terraform_data.db\" }\n}\n"
	e.write("stackrun.hcl", settings)
	e.run("apply env/app --auto-approve", 1, "app is no unit")
	e.shell("rm -r env")
	for _, root := range []string{"app", "db"} {
		e.write(root+"/main.tf", "terraform {\nbackend \"local\" {}\n}")
		settings += "unit \"" + root + "\" {\ninstances = [\"dev\", \"prod\"]\nworkspace = instance\n}\n"
	}
	e.write("stackrun.hcl", settings)
	e.run("plan @dev", 1, "app has instances", "app@dev")
}
