//go:build pipelines

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
)

// gitHubSetup ends a job that could reach any server but the test's own.
const gitHubSetup = `- run: '[[ $GITHUB_API_URL == http://127.0.0.1:* ]]'
- run: echo "IDENTITY=$STACKRUN_CI_JOB/$STACKRUN_CI_LAYER/$ENVIRONMENT" >>"$GITHUB_ENV"
- run: ` + surprise + "\n"

// dropMaskedOutputs does what GitHub would if the set-up had a secret in JSON, and the secret "prod".
const dropMaskedOutputs = `sed -i -E '/=.*([][{}]|prod)/d' "$GITHUB_OUTPUT"`

const workflowFile = ".github/workflows/stackrun.yml"

type gitHub struct{ *estate }

func newGitHub(e *estate) system { return gitHub{e} }

func (g gitHub) generate(t *testing.T, flags ...string) {
	setup := filepath.Join(g.repo, "setup.yml")
	write(t, setup, gitHubSetup)
	args := []string{"-C", project, "ci", "generate", "github", "--setup", setup}
	write(t, filepath.Join(g.repo, workflowFile), g.mustRun(t, "stackrun", append(args, flags...)...))
	g.mustRun(t, "actionlint")
}

func (g gitHub) outdate(t *testing.T) {
	file := filepath.Join(g.repo, workflowFile)
	write(t, file, regexp.MustCompile(`--stages \w+ --pipeline-version 3`).ReplaceAllString(read(t, file), "--max-waves 7 --approvals --pipeline-version 2"))
}

func (g gitHub) play(t *testing.T, p play) result {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "workflow.yml"), g.offline(t, p.unapproved))
	if err := os.Mkdir(filepath.Join(dir, "artifacts"), 0o755); err != nil {
		t.Fatal(err)
	}
	env := g.api.GitHubEnv(p.run, p.before)
	event := env["GITHUB_EVENT_PATH"]
	delete(env, "GITHUB_EVENT_PATH") // act makes its own copy
	if p.allowDestroy != "" {
		write(t, event, fmt.Sprintf(`{"ref": "refs/heads/main", "inputs": {"allow-destroy": %q}}`, p.allowDestroy))
	}
	args := []string{
		string(p.run.Event), "-W", filepath.Join(dir, "workflow.yml"), "-e", event,
		"-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server", "--concurrent-jobs", "4", "--action-offline-mode",
		"-s", "GITHUB_TOKEN=" + apitest.JobToken, "--env", "ORIGIN=file://" + g.repo, "--env", "ARTIFACTS=" + filepath.Join(dir, "artifacts"),
	}
	for name, value := range env {
		args = append(args, "--env", name+"="+value)
	}
	out, ok := g.run(t, "act", args...)
	out += read(t, filepath.Join(dir, "artifacts/select.log")) // act may lose what a step prints just before it fails
	return result{ok, out, read(t, filepath.Join(dir, "artifacts/*/*.md")), read(t, filepath.Join(dir, "artifacts/review/review.json"))}
}

// offline returns the workflow with shell in place of each action, for act
// would download them. act knows no environments, so a step stands in for the reviewer.
func (g gitHub) offline(t *testing.T, unapproved bool) string {
	var workflow map[string]any
	if err := yaml.Unmarshal([]byte(read(t, filepath.Join(g.repo, workflowFile))), &workflow); err != nil {
		t.Fatal(err)
	}
	for id, job := range workflow["jobs"].(map[string]any) {
		job := job.(map[string]any)
		for _, step := range job["steps"].([]any) {
			step := step.(map[string]any)
			if action, ok := step["uses"].(string); ok {
				step["run"] = standIn(t, action, step["with"].(map[string]any))
				delete(step, "uses")
				delete(step, "with")
			} else if run := fmt.Sprint(step["run"]); step["id"] == "select" {
				step["run"] = strings.TrimPrefix(run, "exec ") + ` >"$ARTIFACTS/select.log" 2>&1` + "\n" + dropMaskedOutputs
			} else if id == "report" && step["name"] != nil {
				step["run"] = fmt.Sprint(step["run"], "\n", `mkdir "$ARTIFACTS/summary" && cp "$GITHUB_STEP_SUMMARY" "$ARTIFACTS/summary/report.md"`)
			}
		}
		if environment, ok := job["environment"]; ok {
			review := fmt.Sprintf(`%t && echo "approve %s" >>"$EVENTS" && echo ENVIRONMENT=%[2]s >>"$GITHUB_ENV"`, !unapproved, environment)
			job["steps"] = append([]any{map[string]any{"run": review}}, job["steps"].([]any)...)
		}
	}
	out, err := yaml.Marshal(workflow)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func standIn(t *testing.T, action string, with map[string]any) string {
	switch name, _, _ := strings.Cut(action, "@"); name {
	case "actions/checkout":
		return fmt.Sprintf(`git clone -q $([[ "%v" == 0 ]] || echo --depth 1) "$ORIGIN" .`, with["fetch-depth"])
	case "actions/cache":
		return "true"
	case "actions/upload-artifact":
		return fmt.Sprintf(`mkdir "$ARTIFACTS/%s" && if test -e "%s"; then find "%[2]s" -type f -exec cp {} "$ARTIFACTS/%[1]s" ";"; fi`, with["name"], with["path"])
	case "actions/download-artifact":
		return fmt.Sprintf(`mkdir -p "%s" && find "$ARTIFACTS" -path "*/%s/*" -exec cp {} "%[1]s" ";"`, with["path"], cmp.Or(with["pattern"], with["name"]))
	}
	t.Fatalf("nothing stands in for %s", action)
	return ""
}
