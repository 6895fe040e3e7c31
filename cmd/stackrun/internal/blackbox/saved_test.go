package blackbox

import (
	"encoding/base64"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const encryption = `
variable "key" { type = string }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = var.key
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    plan { method = method.aes_gcm.m }
  }
}
`

func TestNothingOfEncryptedPlansIsStoredInTheClear(t *testing.T) {
	p := newProject(t, "tofu")
	const key, module = " -- -var=key=CLEAR-and-long-enough", encryption + `
variable "from" { default = "CLEAR" }
variable "id" { default = "" }
resource "terraform_data" "this" { input = [var.from, var.id] }
output "known" { value = "${var.from}+" }
output "fixed" { value = "CLEAR-fixed" }
output "id" { value = terraform_data.this.id }
`
	// b has a final plan from a's planned output. c is deferred, and so d reads one without a plan file.
	for unit, config := range map[string]string{
		"a": "",
		"b": "dependency \"p\" { config_path = \"../a\" }\ninputs = { from = dependency.p.outputs.known }",
		"c": "dependency \"p\" { config_path = \"../b\" }\ninputs = { from = dependency.p.outputs.known, id = dependency.p.outputs.id }",
		"d": "dependency \"p\" { config_path = \"../c\" }\ninputs = { from = dependency.p.outputs.fixed }",
	} {
		p.write(unit+"/terragrunt.hcl", config)
		p.write(unit+"/main.tf", module)
	}
	plans := t.TempDir()
	for _, round := range []string{"new", "changed"} {
		p.run("plan --all --out "+plans+key, 0)
		manifest := p.read(filepath.Join(plans, "stackrun-plans.json"))
		for _, word := range regexp.MustCompile(`[\w+/=]+`).FindAllString(manifest, -1) {
			if decoded, _ := base64.StdEncoding.DecodeString(word); strings.Contains(word+string(decoded), "CLEAR") {
				t.Fatalf("%s: %s is in\n%s", round, word, manifest)
			}
		}
		p.run("apply --plan "+plans, 1, "Give the same ones again")
		p.run("apply --plan "+plans+key, 0, "Plan for b", "terraform_data.this")
		p.write("b/main.tf", strings.Replace(module, "{ input =", "{ triggers_replace =", 1))
	}
	p.run("output c --name known", 0, "CLEAR+++")
}

func TestEphemeralVariablesLeaveSavedPlansFresh(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine string) {
		p := newProject(t, engine)
		const module = `
variable "size" { default = "small" }
variable "id" { default = "" }
variable "token" { ephemeral = true }
resource "terraform_data" "this" {
  input = [var.size, var.id]
  provisioner "local-exec" { command = "echo ${var.token} >>\"$EVENTS\"" }
}
output "id" { value = terraform_data.this.id }`
		p.write("first/terragrunt.hcl", `inputs = { token = get_env("JOB") }`)
		p.write("deferred/terragrunt.hcl", "dependency \"p\" { config_path = \"../first\" }\ninputs = { token = get_env(\"JOB\"), id = dependency.p.outputs.id }")
		p.write("first/main.tf", module)
		p.write("deferred/main.tf", module)
		plans := t.TempDir()
		job := func(line string, code int, env ...string) {
			t.Helper()
			cmd := p.command(line)
			cmd.Env = append(cmd.Env, env...)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || code == 1 && !strings.Contains(string(out), "changed since: inputs") {
				t.Fatalf("%s with %s:\n%s", line, env, out)
			}
		}
		job("plan --all --out "+plans+" -- -var=token=flag", 0, "JOB=planning", "TF_VAR_token=planning", "TF_VAR_undeclared=1")
		job("apply --plan "+plans, 1, "JOB=planning", "TF_VAR_size=large")
		job("apply --plan "+plans+" -- -var=size=large", 1, "JOB=planning")
		job("apply --plan "+plans+" -- -lock-timeout=1s", 0, "JOB=applying")
		if got := p.read(p.events); got != "applying\napplying\n" {
			t.Errorf("the applies had %q", got)
		}
	})
}

func TestFilesOfAnEncryptedPlanAreBuiltAgain(t *testing.T) {
	const key, module = " -- -var=key=long-enough-for-a-key", encryption + `
data "local_command" "package" {
  command   = "sh"
  arguments = ["-c", "echo CLEAR $BUILD >package.zip"]
}
resource "terraform_data" "this" {
  provisioner "local-exec" { command = "grep -q 'CLEAR one' package.zip" }
}`
	plans := t.TempDir()
	job := func(line, build string, code int, says string) {
		t.Helper()
		p := newProject(t, "tofu")
		p.write("fn/terragrunt.hcl", "")
		p.write("fn/main.tf", module)
		p.write("fn/package.zip", "committed")
		cmd := p.command(line + plans + key)
		cmd.Env = append(cmd.Env, "BUILD="+build)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), says) {
			t.Fatalf("%s: %v\n%s", line, cmd.ProcessState, out)
		}
	}
	job("plan fn --out ", "one", 0, "the plans are saved")
	if stored, _ := filepath.Glob(filepath.Join(plans, "*.artifact")); len(stored) > 0 {
		t.Errorf("stored in the clear: %v", stored)
	}
	job("apply --plan ", "two", 1, "does not write the same: package.zip")
	job("apply --plan ", "one", 0, "applied")
}
