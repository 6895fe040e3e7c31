package blackbox

// These are local states for which an engine prints nothing, though they are there. It empties one before it writes
// it, makes an empty one to lock a new state, and does not look at one that -state names.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestALocalStateThatIsBeingWrittenIsNotCalledDamaged(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		e.unit("db", "")
		e.unit("app", "db")
		e.write("db/slow.tf", `data "terraform_remote_state" "slow" {
  backend = "local"
  config  = { path = "`+e.events+`.pipe" }
}`)
		e.shell("mkfifo $EVENTS.pipe")
		other := e.cloned()
		first := e.command("apply db --auto-approve")
		e.check(first.Start())
		// The engine has taken its lock once it reads the pipe.
		pipe, err := os.OpenFile(e.events+".pipe", os.O_WRONLY, 0)
		e.check(err)
		other.run("plan app", 1, "is locked by an engine", "when that has ended")
		e.shell(`echo '{"version":4}' >$EVENTS.state; mv $EVENTS.state $EVENTS.pipe`)
		fmt.Fprint(pipe, `{"version":4}`)
		e.check(pipe.Close())
		e.check(first.Wait())
		other.run("plan app", 0)
	})
}

// emptyingEngine reads a state just as another rewrites it.
const emptyingEngine = `#!/bin/sh
[ "$1 $2" = "state pull" ] && [ -s %[1]s ] || exec tofu "$@"
mv %[1]s %[1]s.whole; : >%[1]s
tofu "$@"
mv %[1]s.whole %[1]s
`

func TestAStateThatIsRewrittenAsItIsPulledIsNotTakenForNone(t *testing.T) {
	t.Parallel()
	e := newEstate(t, "tofu", "local")
	wrapper := filepath.Join(t.TempDir(), "tofu")
	e.check(os.WriteFile(wrapper, fmt.Appendf(nil, emptyingEngine, e.stateDir+"/db.tfstate"), 0o755))
	e.unit("db", "")
	e.write("db/encryption.tf", stateEncryption)
	e.run("apply db --auto-approve", 0)
	e.happened("made db@default")
	e = e.cloned()
	e.run("mv db pg", 0)
	e.run("apply pg --auto-approve --engine "+wrapper, 1, "has changed since it was read")
	e.run("apply pg --auto-approve", 0, "carried the state")
	e.happened("")
}

// withStateFlag has applied db and app, whose states -state names after their paths.
func withStateFlag(e estate) estate {
	writeStateFlag(e, e.stateDir+"/${path_relative_to_include()}.tfstate")
	e.unit("db", "")
	e.unit("app", "")
	e.write("db/queue.tf", `resource "terraform_data" "queue" {}`)
	e.run("apply --all --auto-approve", 0)
	e.forget()
	return e.cloned()
}

func writeStateFlag(e estate, file string) {
	e.write("root.hcl", `terraform {
  extra_arguments "state" {
    commands  = ["plan", "apply", "destroy", "output"]
    arguments = ["-state=`+file+`"]
  }
}`)
}

func TestAStateThatAFlagPutsInTheWorkingCopyGoesAlong(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		writeStateFlag(e, "./own.state")
		e.unit("db", "")
		e.write(".gitignore", ".terra*\n.stackrun\n")
		e.cloned()
		e.run("apply db --auto-approve", 0)
		e.happened("made db@default")
		for _, line := range []string{"apply db --auto-approve --source-update", "mv db pg", "apply pg --auto-approve"} {
			e.run(line, 0)
		}
		e.happened("")
	})
}

func TestAStateThatAFlagNamesIsNotMadeAgainByARename(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		e = withStateFlag(e)
		e.shell("git mv db pg")
		e.run("apply pg --auto-approve", 1, "seems renamed from db")
		e.shell("git reset -q --hard; rm -r pg")
		e.run("mv db pg", 0)
		e.run("plan pg", 1, "named by -state")
		e.run("apply pg --auto-approve", 1, "named by -state")
		e.shell("git checkout -q stackrun.hcl; cd " + e.stateDir + "; mv db.tfstate pg.tfstate")
		e.run("apply pg --auto-approve", 0, "unchanged")
		e.happened("")
	})
}

func TestResourcesDoNotLeaveAStateThatAFlagNames(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		e = withStateFlag(e)
		e.shell("git mv db/queue.tf app")
		e.run("mv db:terraform_data.queue app", 0)
		before := e.states()
		e.run("apply --all --auto-approve", 1, "named by -state")
		if !slices.Equal(e.states(), before) {
			e.Error("a state was written")
		}
	})
}
