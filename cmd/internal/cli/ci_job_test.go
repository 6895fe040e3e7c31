package cli

import (
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/ci/api"
	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
)

const replaceable = `
variable "password" { default = "" }
variable "rev" {}
resource "terraform_data" "db" {
  input            = var.password
  triggers_replace = var.rev
}
`

// TestFromRequestToMerge has one runner with local state, and no right to comment at first.
func TestFromRequestToMerge(t *testing.T) {
	enter(t, map[string]string{".gitignore": "out/\n.terra*\n*.tfstate*\n.stackrun*\n", "a/main.tf": replaceable, "b/main.tf": replaceable})
	revise := func(unit, rev string) { write(t, unit+"/terragrunt.hcl", `inputs = { rev = "`+rev+`" }`) }
	revise("a", "1")
	revise("b", "1")
	t.Setenv("CHECKPOINT_DISABLE", "1")
	b := &branch{T: t, api: apitest.Start(t), tip: commit(t)}
	b.api.End(b.api.Begin(apitest.Run{Event: apitest.Push, Commit: b.tip}), true)
	succeeds(t, "apply --all --auto-approve")

	request := b.api.Open("")
	plan := func(code int, token string) string {
		request.Head = commit(t)
		run := b.api.Begin(apitest.Run{Event: apitest.Planning, Commit: request.Head, Request: request})
		env := map[string]string{api.TokenVariable: token, "TF_VAR_password": "correct horse"}
		maps.Copy(env, b.api.GitLabEnv(run, b.tip))
		for name, value := range env {
			t.Setenv(name, value)
		}
		_, log := stackrun(t, code, "ci plan gitlab --report-dir out --changed-since "+b.tip)
		assert.Equal(t, os.Getenv(api.TokenVariable), "")
		run.Record = []byte(read(t, "out/review.json"))
		b.api.End(run, code == 0)
		return log
	}
	revise("a", "${")
	assert.Contains(t, plan(1, ""), "was not written as a comment", api.TokenVariable)
	revise("a", "2")
	plan(0, apitest.AccessToken)
	comment := request.Comments[0].Body
	assert.Contains(t, comment, "terraform_data.db", `"***"`)
	assert.Equal(t, strings.Contains(comment+read(t, "out/plan.json")+read(t, "out/plan.md"), "horse"), false)
	b.api.Merge(request, request.Head)

	revise("b", "2")
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	work := regexp.MustCompile(`--work \w+`).FindString(succeeds(t, selectLine+"--max-jobs 1"))
	_, log := stackrun(t, 1, "ci apply gitlab --report out/apply.json "+work)
	assert.Contains(t, log, "allow-destroy: b\n")
	assert.Equal(t, statusesIn(t, "out/apply.json"), map[string]runner.Status{"a": runner.Applied, "b": runner.Failed})
	assert.Equal(t, strings.Contains(read(t, "out/apply.json"), "horse"), false)

	t.Setenv("STACKRUN_CI_JOB", "drift")
	stackrun(t, 0, "drift b --strict --report out/drift.md")
	assert.Contains(t, read(t, "out/drift.md"), `"***"`)
	assert.Lacks(t, read(t, "out/drift.md"), "horse")

	// The set-up's variables reach the run.
	t.Setenv("STACKRUN_ENGINE", "no-such-engine")
	_, log = stackrun(t, 1, "ci apply gitlab "+work)
	assert.Contains(t, log, "no-such-engine")
	assert.Lacks(t, log, "allow-destroy")
}

func statusesIn(t *testing.T, file string) map[string]runner.Status {
	r, err := report.Read(file)
	assert.OK(t, err)
	statuses := map[string]runner.Status{}
	for _, unit := range r.Units {
		statuses[unit.Path] = unit.Status
	}
	return statuses
}

const optional = `
variable "keys" { type = set(string) }
resource "terraform_data" "each" { for_each = var.keys }
`

func TestAnApplyIsHeldToItsApproversPlan(t *testing.T) {
	enter(t, map[string]string{
		".gitignore": "out/\n.terra*\n*.tfstate*\n.stackrun*\n", "stackrun.hcl": "layer \"prod\" {\n  paths = [\"*\"]\n  environment = \"production\"\n}\n",
		"a/main.tf": optional, "a/terragrunt.hcl": "",
	})
	b := &branch{T: t, api: apitest.Start(t), tip: commit(t)}
	b.start(apitest.Run{Event: apitest.Push})
	child := succeeds(t, selectLine+"--max-jobs 1")
	t.Setenv("DEPLOY_TOKEN", "correct horse")
	t.Setenv("OTHER_TOKEN", "battery staple")
	t.Setenv("TF_VAR_keys", `["one", "correct horse"]`)
	succeeds(t, "ci preview gitlab --report out/plan.json "+workOf(child, "plan prod"))
	assert.Lacks(t, read(t, "out/plan.json"), "horse")

	apply := "ci apply gitlab --approved out/plan.json --report out/apply.json " + workOf(child, "apply a")
	for _, keys := range []string{`["one", "two"]`, `["one", "battery staple"]`} {
		t.Setenv("TF_VAR_keys", keys)
		stackrun(t, 1, apply)
		assert.Contains(t, read(t, "out/apply.json"), `"refused_by": "approved_plan"`, `"add": 0`)
	}
	t.Setenv("TF_VAR_keys", `["one", "correct horse"]`)
	stackrun(t, 0, apply+" --held")
	assert.Equal(t, statusesIn(t, "out/apply.json"), map[string]runner.Status{"a": runner.Blocked})
	stackrun(t, 0, apply)
	assert.Contains(t, read(t, "out/apply.json"), `"add": 2`)
}

func TestInstancesOfOneFolderGoToTheStagesOfTheirLayers(t *testing.T) {
	enter(t, map[string]string{".gitignore": "out/\n.terra*\n*.tfstate*\n.stackrun*\n", "roots/app/main.tf": replaceable, "stackrun.hcl": `
unit "roots/*" {
  instances = ["dev", "prod"]
  workspace = instance
}
layer "dev" { paths = ["@dev"] }
layer "prod" {
  paths   = ["@prod"]
  follows = ["dev"]
}
`})
	b := &branch{T: t, api: apitest.Start(t), tip: commit(t)}
	b.start(apitest.Run{Event: apitest.ByHand})
	b.wantSteps("--max-jobs 1 --allow-destroy @dev", map[string]string{"roots/app@dev": "unguarded", "roots/app@prod": ""})
	dev, prod := "ci apply gitlab --report out/apply.json "+workOf(b.child, "apply roots/app@dev"), "ci apply gitlab "+workOf(b.child, "apply roots/app@prod")
	for rev, code := range []int{0, 1} { // the second is a replacement
		t.Setenv("TF_VAR_rev", strconv.Itoa(rev))
		stackrun(t, 0, dev)
		assert.Equal(t, statusesIn(t, "out/apply.json"), map[string]runner.Status{"roots/app@dev": runner.Applied})
		stackrun(t, code, prod)
	}
	b.wantSteps("--max-jobs 1 --allow-destroy roots/app", map[string]string{"roots/app@dev": "unguarded", "roots/app@prod": "unguarded"})
}

func TestAJobReportsTheUnitsThatItDidNotReach(t *testing.T) {
	b := newBranch(t)
	write(t, "env/prod/other/terragrunt.hcl", "")
	write(t, "env/prod/other/backend.tf", strings.ReplaceAll(read(t, devApp+"/backend.tf"), "dev", "other"))
	commit(t)
	b.start(apitest.Run{Event: apitest.Push, Conclusion: "failure"})
	assert.OK(t, os.RemoveAll("env/prod"))
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	fails(t, "ci preview gitlab --no-destroy --report removed.json "+workOf(succeeds(t, selectLine), "plan prod"), "are not destroyed")
	assert.Equal(t, statusesIn(t, "removed.json"), map[string]runner.Status{"env/prod/other": runner.Failed, prodApp: runner.Blocked})
}
