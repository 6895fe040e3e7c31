package blackbox

import (
	"fmt"
	"testing"
)

// unitWithBackendFile has a local state that only a -backend-config file names.
func (e estate) unitWithBackendFile(path, flagFrom string) {
	e.write("root.hcl", "")
	e.unit(path, "")
	e.write(path+"/backend.tf", "terraform {\n  backend \"local\" {}\n}\n")
	e.write(path+"/b.hcl", `path = "prod.tfstate"`)
	e.shell(map[string]string{
		"extra_arguments": `printf 'terraform {\n extra_arguments "b" {\n commands = ["init"]\n arguments = ["-backend-config", "b.hcl"]\n }\n}\n' >>` + path + "/terragrunt.hcl",
		"stackrun.hcl":    "mv " + path + `/b.hcl .; printf 'unit "*" {\n backend_config = ["b.hcl"]\n}\n' >>stackrun.hcl`,
	}[flagFrom])
}

func TestAStateThatABackendFileNamesIsFoundAfterARenameAndARemoval(t *testing.T) {
	for _, flagFrom := range []string{"extra_arguments", "stackrun.hcl"} {
		t.Run(flagFrom, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, engines[0], "local")
			e.unitWithBackendFile("db", flagFrom)
			e.run("apply db --auto-approve", 0)
			e.happened("made db@default")
			e.cloned()
			e.run("mv db pg", 0)
			e.run("apply pg --auto-approve", 0)
			e.happened("")
			e.cloned()
			e.shell("git rm -rq pg")
			e.run("destroy --removed --changed-since HEAD --auto-approve", 0)
			e.happened("gone db@default")
		})
	}
}

// The old app read db. Now db reads it, so looking at the old app's state must not wait for db's.
func TestAMoveThatTurnsAnEdgeAround(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.unit("app", "db")
	for _, unit := range []string{"db", "app"} { // a variable in a source makes reading the state take the inputs
		e.write(unit+"/early.tf", "variable \"dir\" { default = \"child\" }\nmodule \"m\" { source = \"./${var.dir}\" }\n")
		e.write(unit+"/child/main.tf", "")
	}
	e.run("apply --all --auto-approve", 0)
	e = e.cloned()
	e.run("mv app base", 0)
	e.unit("base", "")
	e.unit("db", "base")
	e.run("plan --all --timeout 2m", 0, "carries its state over from app")
}

func TestBootstrapMakesTheBucketThatInitWillGet(t *testing.T) {
	e := newEstate(t, "tofu", "s3")
	e.unit("generated", "")
	e.write("plain/main.tf", "terraform {\n  backend \"s3\" {}\n}\n")
	e.write("plain.hcl", box.S3.Settings(e.bucket+"-plain")+`key = "state"`)
	e.shell(fmt.Sprintf(`printf 'unit "plain" {\n backend_config = ["plain.hcl"]\n}\nunit "generated" {\n backend_config = ["bucket=%s-given"]\n}\n' >>stackrun.hcl`, e.bucket))
	e.run("backend bootstrap --all", 1, e.bucket+"-plain", e.bucket+"-given")
}
