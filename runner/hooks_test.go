package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack/testenv"
)

// Each unit's hook switches a context that all share, as `kubectl config use-context` does.
func TestWithOneJobNoHookComesBetweenAUnitsOwnAndItsApply(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		write := func(generation int) {
			for _, name := range []string{"dev", "prod"} {
				tr.write(name+"/terragrunt.hcl", fmt.Sprintf(`
terraform {
  before_hook "context" {
    commands = ["apply"]
    execute  = ["sh", "-c", "cd '%s' && echo %s >context && echo hook >>events"]
  }
}`, tr.dir, name))
				tr.write(name+"/main.tf", fmt.Sprintf(`
resource "terraform_data" "x" {
  triggers_replace = %d
  provisioner "local-exec" { command = "cd '%s' && echo %s to $(cat context) >>events" }
}`, generation, tr.dir, name))
				tr.write(name+"-app/terragrunt.hcl", `dependencies { paths = ["../`+name+`"] }`)
				tr.write(name+"-app/main.tf", `resource "terraform_data" "x" {}`)
			}
			tr.write("events", "")
		}
		apply := func(options runner.Options) (hooks int) {
			options.Command, options.Jobs = runner.Apply, 1
			tr.run(options)
			text, _ := os.ReadFile(filepath.Join(tr.dir, "events"))
			if !strings.Contains(string(text), "dev to dev") || !strings.Contains(string(text), "prod to prod") {
				t.Fatalf("events:\n%s", text)
			}
			return strings.Count(string(text), "hook")
		}
		write(1)
		var asked []runner.Approval
		if hooks := apply(runner.Options{Approve: answering(&asked, true)}); hooks != 2 {
			t.Errorf("%d hooks ran", hooks)
		}
		write(2) // a replacement is held until the unit's dependent has been planned
		apply(runner.Options{})
	})
}

// The context is no file that stackrun could see change.
func TestAPreviewDoesNotLeaveAUnitInAnothersContext(t *testing.T) {
	for kind, commands := range map[string]string{"before_hook": `"init", "apply"`, "after_hook": `"terragrunt-read-config"`} {
		t.Run(commands, func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
			var asked []runner.Approval
			for generation, options := range []runner.Options{{Approve: answering(&asked, true, true)}, {}} { // asked, and then held
				for name, order := range map[string]string{"dev": "", "prod": `dependencies { paths = ["../dev"] }`} {
					tr.write(name+"/terragrunt.hcl", fmt.Sprintf(`%s
terraform {
  %s "context" {
    commands = [%s]
    execute  = ["ln", "-sfn", %q, "%s/context"]
  }
}`, order, kind, commands, name, tr.dir))
					tr.write(name+"/main.tf", fmt.Sprintf(`
resource "terraform_data" "x" {
  triggers_replace = %d
  provisioner "local-exec" { command = "cd '%s' && echo %s to $(readlink context) >>events" }
}`, generation, tr.dir, name))
				}
				options.Command, options.Jobs = runner.Apply, 2
				tr.run(options)
				expectEvents(tr, "dev to dev", "prod to prod")
			}
		})
	}
}
