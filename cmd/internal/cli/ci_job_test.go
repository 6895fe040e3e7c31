package cli

import (
	"maps"
	"os"
	"regexp"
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
	assert.Contains(t, log, "STACKRUN_ALLOW_DESTROY: b\n")
	assert.Equal(t, statusesIn(t, "out/apply.json"), map[string]runner.Status{"a": runner.Applied, "b": runner.Failed})
	assert.Equal(t, strings.Contains(read(t, "out/apply.json"), "horse"), false)

	// The set-up's variables reach the run.
	t.Setenv("STACKRUN_ENGINE", "no-such-engine")
	_, log = stackrun(t, 1, "ci apply gitlab "+work)
	assert.Contains(t, log, "no-such-engine")
	assert.Lacks(t, log, "STACKRUN_ALLOW_DESTROY")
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

func TestAJobReportsTheUnitsThatItDidNotReach(t *testing.T) {
	b := newBranch(t)
	assert.OK(t, os.RemoveAll("env"))
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	child := succeeds(t, selectLine+"--unguarded env/dev")
	work := regexp.MustCompile(`removed.json" (--work \w+)`).FindStringSubmatch(child)[1]
	fails(t, "ci apply gitlab --no-destroy --report removed.json "+work, "are not destroyed")
	assert.Equal(t, statusesIn(t, "removed.json"), map[string]runner.Status{prodApp: runner.Failed, devApp: runner.Blocked})
}
