package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/review"
	"github.com/stackrun/stackrun/runner"
)

const rolloutLayers = `
layer "stacks" { paths = ["stacks/**"] }
layer "dev" {
  paths = ["env/dev/**"]
  after = ["stacks"]
}
layer "prod" {
  paths       = ["env/prod/**"]
  after       = ["stacks"]
  follows     = ["dev"]
  environment = "production"
}
`

const devApp, prodApp = "env/dev/app", "env/prod/my app"

// A branch is main in a GitLab project, whose first commit has been applied.
type branch struct {
	*testing.T
	api *apitest.Server
	tip string
	// run is the last one, and child and log are what its select job printed.
	run        *apitest.Run
	child, log string
}

func newBranch(t *testing.T) *branch {
	files := remoteEstate()
	files["stackrun.hcl"] = rolloutLayers
	enter(t, files)
	b := &branch{T: t, api: apitest.Start(t), tip: commit(t)}
	b.api.End(b.api.Begin(apitest.Run{Event: apitest.Push, Commit: b.tip}), true)
	return b
}

func (b *branch) touch(units ...string) {
	for _, unit := range units {
		write(b.T, unit+"/main.tf", read(b.T, unit+"/main.tf")+"\n")
	}
}

// merge commits the files as a request whose plan deleted one resource in each unit.
func (b *branch) merge(address string, units ...string) {
	request := b.api.Open("head of " + address)
	report := &runner.Report{}
	for _, unit := range units {
		report.Units = append(report.Units, runner.Result{Path: unit, Changes: []runner.Change{{Address: address, Action: "delete"}}})
	}
	record, err := json.Marshal(review.NewRecord(review.Request{Number: request.Number, Head: request.Head}, report))
	assert.OK(b.T, err)
	b.api.End(b.api.Begin(apitest.Run{Event: apitest.Planning, Commit: request.Head, Request: request, Record: record}), true)
	b.api.Merge(request, commit(b.T))
}

// start begins a run for HEAD.
func (b *branch) start(run apitest.Run) {
	run.Commit = git(b.T, "rev-parse", "HEAD")
	b.run = b.api.Begin(run)
	before := b.tip
	if b.tip = run.Commit; run.Event == apitest.ByHand {
		before = ""
	}
	for name, value := range b.api.GitLabEnv(b.run, before) {
		b.Setenv(name, value)
	}
}

const selectLine = "ci select gitlab --pipeline-version 3 "

// wantSteps runs the select job, and checks what each unit is let do.
func (b *branch) wantSteps(flags string, want map[string]string) {
	b.Helper()
	b.child, b.log = stackrun(b.T, 0, selectLine+flags)
	got := map[string]string{}
	for _, work := range regexp.MustCompile(`--work (\w+)`).FindAllStringSubmatch(b.child, -1) {
		unpacked, err := pipeline.Unpack(work[1])
		assert.OK(b.T, err)
		for _, step := range slices.Concat(unpacked.Jobs...) {
			for _, unit := range step.Units {
				got[unit] = describeStep(step, unit)
			}
		}
	}
	assert.Equal(b.T, got, want)
}

// workOf returns the flag that gives a job of a child pipeline its work.
func workOf(child, job string) string {
	_, after, _ := strings.Cut(child, "\n"+strconv.Quote(job)+":")
	return regexp.MustCompile(`--work \w+`).FindString(after)
}

func describeStep(step pipeline.Step, unit string) string {
	var words []string
	for word, is := range map[string]bool{"removed": step.RemovedSince != "", "unguarded": slices.Contains(step.Unguarded, unit)} {
		if is {
			words = append(words, word)
		}
	}
	for _, change := range step.Reviewed[unit] {
		words = append(words, change.Address)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestMergesThatAreTakenOverKeepTheirReviews(t *testing.T) {
	b := newBranch(t)
	b.touch(devApp, prodApp)
	b.merge("a", devApp, prodApp)
	b.start(apitest.Run{Event: apitest.Push, Conclusion: "cancelled"})
	b.touch(devApp)
	b.merge("b", devApp)
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", map[string]string{devApp: "a b", prodApp: "a"})
	assert.Contains(t, b.log, "env/dev/app may delete b, as !2 showed")
	b.api.End(b.run, false)

	b.touch(devApp)
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", map[string]string{devApp: "", prodApp: "a"})
	assert.Contains(t, b.log, "pushed without a request", "The plan of !1 does not count for env/dev/app")
	b.api.End(b.run, true)

	b.touch(prodApp)
	b.merge("c")
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", map[string]string{prodApp: ""})
}

func TestAJobIsToldTheLastAppliedCommitThoughNoFileIsGone(t *testing.T) {
	b := newBranch(t)
	applied := b.tip
	b.touch(devApp)
	b.merge("a")
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", map[string]string{devApp: ""})
	work, err := pipeline.Unpack(strings.TrimPrefix(workOf(b.child, "apply "+devApp), "--work "))
	assert.OK(t, err)
	assert.Equal(t, work.Jobs[0][0].RenamedSince, []string{applied})
	assert.Contains(t, b.child, `GIT_DEPTH: "0"`)
}

func TestAnOldRunStartedAgainRevivesNoReviewAndNoRemoval(t *testing.T) {
	b := newBranch(t)
	first := b.api.Runs[0]
	b.touch(devApp)
	b.merge("db", devApp)
	b.start(apitest.Run{Event: apitest.Push})
	b.api.End(b.run, true)

	// The unit's resources are kept: its merge is skipped, and a run by hand starts after it.
	assert.OK(t, os.RemoveAll("env/prod"))
	b.merge("kept", prodApp)
	b.start(apitest.Run{Event: apitest.ByHand, Chosen: true})
	b.wantSteps("--changed-since HEAD", map[string]string{})
	b.api.End(b.run, true)

	b.api.End(first, false) // refused by the guard
	b.touch(devApp)
	b.merge("nothing")
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", map[string]string{devApp: ""})
}

func TestOnlyARunByHandAllowsWhatWasNotReviewed(t *testing.T) {
	b := newBranch(t)
	b.touch(devApp, prodApp)
	commit(t)
	b.start(apitest.Run{Event: apitest.Push, Conclusion: "failure"})
	b.wantSteps("--unguarded env/dev --allow-destroy .", map[string]string{devApp: "unguarded", prodApp: ""})
	assert.Contains(t, b.log, "only in a run that is started by hand")

	b.start(apitest.Run{Event: apitest.ByHand})
	t.Setenv("STACKRUN_ALLOW_DESTROY", prodApp+",")
	b.wantSteps("", map[string]string{devApp: "", prodApp: "unguarded"})
	fails(t, selectLine+"--allow-destroy env/pro", `"env/pro": this run has no unit there`)
	fails(t, "ci generate gitlab --unguarded env/*", "not a glob")
}

func TestARunOfAllThatFailedIsTakenOver(t *testing.T) {
	b := newBranch(t)
	b.start(apitest.Run{Event: apitest.ByHand, Chosen: true, Conclusion: "failure"})
	b.touch(devApp)
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", map[string]string{"stacks/net": "", "stacks/dns": "", devApp: "", prodApp: ""})
}

func TestAFailedDevDoesNotHoldUpAHotfix(t *testing.T) {
	const afterDev, atOnce = "\"plan prod\":\n  extends: .plan\n  needs: [\"apply env/dev/app\"]", "\"plan prod\":\n  extends: .plan\n  needs: []"
	both := map[string]string{devApp: "", prodApp: ""}
	b := newBranch(t)
	b.touch(devApp, prodApp)
	commit(t)
	b.start(apitest.Run{Event: apitest.Push, Conclusion: "failure"})
	b.wantSteps("", both)
	assert.Contains(t, b.child, afterDev)

	write(t, "README.md", "")
	commit(t)
	b.start(apitest.Run{Event: apitest.Push, Conclusion: "failure"})
	b.wantSteps("", both)
	assert.Contains(t, b.child, afterDev)

	b.touch(prodApp)
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	b.wantSteps("", both)
	assert.Contains(t, b.child, atOnce)
}

func TestARemovedUnitWaitsForTheApprovalOfItsOldLayer(t *testing.T) {
	b := newBranch(t)
	assert.OK(t, os.RemoveAll("env/prod"))
	layers, _, _ := strings.Cut(rolloutLayers, `layer "prod"`)
	write(t, "stackrun.hcl", layers)
	b.merge("db", prodApp)
	b.start(apitest.Run{Event: apitest.Push, Conclusion: "failure"})
	b.wantSteps("", map[string]string{prodApp: "db removed"})
	assert.Contains(t, b.child, "extends: .approve", `environment: "production"`, `GIT_DEPTH: "0"`)
	t.Setenv("STACKRUN_NO_DESTROY", "true")
	fails(t, "ci apply gitlab "+workOf(b.child, "destroy "+prodApp), "was not given the plan that its approver saw")
	fails(t, "ci preview gitlab "+workOf(b.child, "plan prod"), "are not destroyed: "+prodApp)

	b.start(apitest.Run{Event: apitest.ByHand, Chosen: true})
	b.wantSteps("--all", map[string]string{"stacks/net": "", "stacks/dns": "", devApp: "", prodApp: "db removed"})
	b.wantSteps("--changed-since HEAD", map[string]string{})
}

func TestAUnitInNoLayerGetsRoundNoApproval(t *testing.T) {
	b := newBranch(t)
	succeeds(t, "check --strict")
	write(t, "env/prod-eu/terragrunt.hcl", "")
	write(t, "env/prod-eu/backend.tf", strings.ReplaceAll(read(t, devApp+"/backend.tf"), "dev", "eu"))
	commit(t)
	b.start(apitest.Run{Event: apitest.Push})
	for _, line := range []string{"ci generate github", "ci generate gitlab", selectLine, selectLine + "--check"} {
		fails(t, line, "in no layer: env/prod-eu\n")
	}
	stdout, stderr := stackrun(t, 1, "check --strict")
	assert.Contains(t, stdout+stderr, "env/prod-eu is in no layer")
}

func TestARemovedUnitWithoutItsLayerGoesByTodaysPaths(t *testing.T) {
	b := newBranch(t)
	write(t, "stackrun.hcl", strings.Replace(rolloutLayers, "env/prod/**", "env/live/**", 1))
	commit(t)
	assert.OK(t, os.RemoveAll("env"))
	commit(t)
	b.start(apitest.Run{Event: apitest.ByHand})
	fails(t, selectLine+"--changed-since HEAD~", "in no layer: "+prodApp+" (removed)")
	write(t, "stackrun.hcl", strings.ReplaceAll(rolloutLayers, `"dev"`, `"development"`))
	assert.Contains(t, succeeds(t, selectLine+"--changed-since HEAD~"), `STACKRUN_CI_LAYER: "development"`, "\"destroy "+prodApp+"\":\n  extends: .approve")
}

func TestNothingLeavesAnEnvironmentUnapproved(t *testing.T) {
	moved := func(from, to, rest string) string {
		return rolloutLayers + "moved {\nfrom = \"" + from + "\"\nto = \"" + to + "\"\n" + rest + "\n}\n"
	}
	const resources = `resources = { "terraform_data.db" = "terraform_data.db" }`
	for name, c := range map[string]struct {
		settings, renamedTo string
		allowed             bool
	}{
		"a unit":            {settings: moved(prodApp, "env/dev/other", ""), renamedTo: "env/dev/other"},
		"within the layer":  {settings: moved(prodApp, "env/prod/other", ""), renamedTo: "env/prod/other", allowed: true},
		"resources, out":    {settings: moved(prodApp, devApp, resources)},
		"resources, in":     {settings: moved(devApp, prodApp, resources)},
		"by paths":          {settings: strings.NewReplacer("env/dev/**", "env/**", "env/prod/**", "live/**").Replace(rolloutLayers)},
		"a new name for it": {settings: strings.ReplaceAll(rolloutLayers, "production", "live"), allowed: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBranch(t)
			base := b.tip
			if write(t, "stackrun.hcl", c.settings); c.renamedTo != "" {
				git(t, "mv", prodApp, c.renamedTo)
			}
			commit(t)
			b.start(apitest.Run{Event: apitest.Push})
			if !c.allowed {
				fails(t, selectLine, `the environment "production"`, "input since")
				fails(t, selectLine+"--check --changed-since "+base, `the environment "production"`)
				base = "HEAD"
			}
			write(t, "stackrun.hcl", c.settings+"# A later change\n")
			succeeds(t, selectLine+"--changed-since "+base)
		})
	}
}

func TestAPushAfterTheRunsHaveExpiredAsksForSince(t *testing.T) {
	b := newBranch(t)
	line := regexp.MustCompile(`ci select github .*--pipeline-version 3`).FindString(succeeds(t, "ci generate github"))
	b.api.Runs[0].Deleted = true
	b.touch(devApp)
	for name, value := range b.api.GitHubEnv(b.api.Begin(apitest.Run{Event: apitest.Push, Commit: commit(t)}), b.tip) {
		t.Setenv(name, value)
	}
	t.Setenv("GITHUB_TOKEN", apitest.JobToken)
	t.Setenv("GITHUB_OUTPUT", filepath.Join(t.TempDir(), "outputs"))
	fails(t, line, "have expired", "input since")
	succeeds(t, line+" --changed-since "+b.tip)
	assert.Contains(t, read(t, os.Getenv("GITHUB_OUTPUT")), "jobs-dev=0\n", "jobs-prod=null\n")
}

func TestARemovedUnitOutlivesItsFormerReadersInALayerThatFollows(t *testing.T) {
	b := newBranch(t)
	write(t, "stackrun.hcl", strings.Replace(rolloutLayers, `dev/**"]`, `dev/**"]`+"\nenvironment = \"development\"", 1))
	write(t, prodApp+"/terragrunt.hcl", `dependencies { paths = ["../../dev/app"] }`)
	commit(t)
	write(t, prodApp+"/terragrunt.hcl", "")
	assert.OK(t, os.RemoveAll("env/dev"))
	commit(t)
	b.start(apitest.Run{Event: apitest.ByHand})
	assert.Contains(t, succeeds(t, selectLine+"--changed-since HEAD~"), "\"destroy env/dev/app\":\n  extends: .approve\n  needs: [\"apply env/prod/my app\"")
}

func TestPipelinesThatCannotRunAreRefused(t *testing.T) {
	b := newBranch(t)
	fails(t, "ci select gitlab --check --pipeline-version 4", "has version 4")
	for _, old := range []string{
		"gitlab --max-jobs 400", "gitlab --max-jobs 400 --name stackrun --pipeline-version 2",
		"github --max-jobs 256 --max-waves 5", "github --max-jobs 256 --max-waves 5 --approvals --pipeline-version 2 --check",
	} {
		fails(t, "ci select "+old, "generated by an earlier stackrun", "stackrun ci generate "+old[:6])
	}
	write(t, "first.yml", strings.ReplaceAll(succeeds(t, "ci generate github"), " --pipeline-version 3", ""))
	fails(t, "ci generate github --check first.yml", "generated by an earlier stackrun")
	fails(t, "ci select github --check --pipeline-version 3 --stages 0", "have changed since the workflow")
	fails(t, "ci plan gitlab --changed-since HEAD --report-dir out", "CI_MERGE_REQUEST_IID", "stackrun plan --changed-since HEAD")
	fails(t, "ci apply github --job -1", "no work")

	write(t, ".github/workflows/stackrun.yml", succeeds(t, "ci generate github"))
	succeeds(t, "ci generate github --check")
	for name, value := range b.api.GitHubEnv(b.api.Runs[0], "") {
		t.Setenv(name, value)
	}
	t.Setenv("GITHUB_SERVER_URL", "https://git.example.com")
	fails(t, "ci select github --pipeline-version 3", "Enterprise Server cannot run actions/upload-artifact@v6")

	write(t, "stackrun.hcl", strings.Replace(rolloutLayers, `after = ["stacks"]`, `follows = ["prod"]`, 1))
	t.Setenv("GITHUB_SERVER_URL", "")
	fails(t, selectLine+"--all", "dev", "prod", "stackrun.hcl")
}
