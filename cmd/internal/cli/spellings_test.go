package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
)

func respelled(line string) (string, error) {
	args, err := respell(new(app).rootCommand(), strings.Fields(line))
	return strings.Join(args, " "), err
}

func TestOtherToolsSpellingsWork(t *testing.T) {
	for typed, want := range map[string]string{
		"plan a -j 2 -j3 -v --exclude b -- -var x=1": "plan a -j 2 -j3 -v --exclude b -- -var x=1",
		"-C plan apply":                                         "apply -C plan",
		"-chdir=x apply -auto-approve -no-color":                "apply --chdir=x --auto-approve --no-color",
		"plan -target a.b env -var x=1 -refresh=false":          "plan env -- -target a.b -var x=1 -refresh=false",
		"plan --var-file=f -exclude=a.b --exclude c":            "plan --exclude c -- -var-file=f -exclude=a.b",
		"plan -parallelism=2 --parallelism 3":                   "plan --jobs 3 -- -parallelism=2",
		"plan -destroy -detailed-exitcode":                      "plan --destroy --detailed-exitcode",
		"apply -destroy":                                        "destroy",
		"apply -- -auto-approve -destroy -lock=false":           "destroy --auto-approve -- -lock=false",
		"check a -var-file f -backend-config k=v -- -var=x=1":   "check a --var-file=f --backend-config=k=v --var=x=1",
		"apply -backend-config k=v":                             "apply -- -backend-config k=v",
		"run a -backend-config=f -- state list":                 "run a --backend-config=f -- state list",
		"run a -var-file=f -- import a.b id":                    "run a -- import -var-file=f a.b id",
		"output -json":                                          "output --json",
		"run-all plan":                                          "plan --all",
		"run-all output":                                        "output --all",
		"apply-all --terragrunt-non-interactive":                "apply --all",
		"run --all apply --working-dir x --tf-path=y":           "apply --all --chdir x --engine=y",
		"run --all -- apply -auto-approve":                      "apply --all --auto-approve",
		"run --all plan -- -var x=1":                            "plan --all -- -var x=1",
		"run app -- destroy":                                    "destroy app",
		"stack run plan":                                        "plan --all",
		"run --all validate":                                    "validate --all",
		"run-all validate -j 2 --working-dir x":                 "validate -j 2 --chdir x --all",
		"validate-all":                                          "validate --all",
		"run --all validate --report r.json":                    "run --all --report r.json -- validate",
		"run --all -- validate":                                 "run --all -- validate",
		"run validate":                                          "run -- validate",
		"run-all init -upgrade":                                 "run --all -- init -upgrade",
		"run state -- state list":                               "run state -- state list",
		"run test -- output -raw x":                             "run test -- output -raw x",
		"plan --queue-exclude-dir a --terragrunt-parallelism 2": "plan --exclude a --jobs 2",
	} {
		got, err := respelled(typed)
		if got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", typed, got, err, want)
		}
	}
}

func TestOtherToolsSpellingsAreAnswered(t *testing.T) {
	for typed, want := range map[string]string{
		"refresh --all":       "stackrun run --all -- refresh",
		"import a.b[0] id":    "stackrun run -- import 'a.b[0]' id",
		"state list":          "stackrun run -- state list",
		"init -upgrade":       "stackrun run -- init -upgrade",
		"force-unlock 123":    "stackrun unlock UNIT",
		"plan -out=tfplan":    "stackrun plan --out DIR",
		"output -raw url":     "--name NAME",
		"dag graph":           "stackrun graph --format dot",
		"run --filter x plan": "folders or globs",
	} {
		_, err := respelled(typed)
		assert.Contains(t, fmt.Sprint(err), want)
	}
}
