//go:build pipelines

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
)

// gitLabSetup ends a job that could reach any server but the test's own.
const gitLabSetup = `.stackrun-setup:
  before_script:
    - '[[ -z ${CI_JOB_TOKEN:-} || $CI_API_V4_URL == http://127.0.0.1:* ]] || exit 1'
    - export IDENTITY="$STACKRUN_CI_JOB/${STACKRUN_CI_LAYER:-}/${CI_ENVIRONMENT_NAME:-}"
    - ` + surprise + "\n"

type gitLab struct{ *estate }

func newGitLab(e *estate) system { return gitLab{e} }

func (g gitLab) generate(t *testing.T, flags ...string) {
	setup := filepath.Join(g.repo, "ci/setup.yml")
	write(t, setup, gitLabSetup)
	args := []string{"-C", project, "ci", "generate", "gitlab", "--setup", setup}
	write(t, filepath.Join(g.repo, ".gitlab-ci.yml"), g.mustRun(t, "stackrun", append(args, flags...)...))
}

func (g gitLab) outdate(t *testing.T) {
	file := filepath.Join(g.repo, ".gitlab-ci.yml")
	write(t, file, strings.ReplaceAll(read(t, file), "--pipeline-version 3", "--pipeline-version 2"))
}

var approvalJob = regexp.MustCompile(`(?m)^"(.*)":\n  extends: \.approve$`)

// play runs the first pipeline whole, through its trigger. gitlab-ci-local does
// not pass a child's failure up, so later children are run at the top level.
func (g gitLab) play(t *testing.T, p play) result {
	args := []string{"--variable", "STACKRUN_CI_TOKEN=" + apitest.AccessToken}
	for name, value := range g.api.GitLabEnv(p.run, p.before) {
		args = append(args, "--variable", name+"="+value)
	}
	if p.run.Number == 1 || p.run.Event == apitest.Planning || p.run.Event == apitest.Schedule {
		return g.pipeline(t, append(args, "--manual", "apply env/prod/web +1")...)
	}
	var inputs []string
	if p.allowDestroy != "" {
		inputs = []string{"--input", "allow-destroy=" + p.allowDestroy}
	}
	selected := g.pipeline(t, append([]string{"stackrun-select"}, append(inputs, args...)...)...)
	if !selected.ok {
		return selected
	}
	child := read(t, filepath.Join(g.repo, ".gitlab-ci-local/artifacts/stackrun-select/.stackrun-ci/child.yml"))
	write(t, filepath.Join(g.repo, "child.yml"), child)
	defer os.Remove(filepath.Join(g.repo, "child.yml"))
	args = append(args, "--file", "child.yml", "--variable", "CI_PIPELINE_SOURCE=parent_pipeline")
	for _, job := range approvalJob.FindAllStringSubmatch(child, -1) {
		if !p.unapproved {
			args = append(args, "--manual", job[1])
		}
	}
	applied := g.pipeline(t, args...)
	applied.ok = applied.ok && !p.unapproved // GitLab would stay blocked at the manual job
	applied.output = selected.output + applied.output
	return applied
}

func (g gitLab) pipeline(t *testing.T, args ...string) result {
	state := filepath.Join(g.repo, ".gitlab-ci-local")
	if err := os.RemoveAll(state); err != nil {
		t.Fatal(err)
	}
	out, ok := g.run(t, "gitlab-ci-local", slices.Concat(args, []string{"--force-shell-executor", "--shell-isolation", "--no-artifacts-to-source"})...)
	markdown := read(t, filepath.Join(state, "artifacts/*/.stackrun-ci/*.md")) + read(t, filepath.Join(state, "artifacts/*/.stackrun-ci/*/*.md"))
	return result{ok, out, markdown, read(t, filepath.Join(state, "artifacts/stackrun-plan/.stackrun-ci/reports/review.json"))}
}
