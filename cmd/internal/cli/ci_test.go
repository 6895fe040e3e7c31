package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
)

// remoteEstate is [estate] with a backend for each unit.
func remoteEstate() map[string]string {
	files := maps.Clone(estate)
	for name := range estate {
		files[filepath.Dir(name)+"/backend.tf"] = fmt.Sprintf("terraform {\n  backend \"s3\" {\n    bucket = \"b\"\n    key = %q\n  }\n}\n", filepath.Dir(name))
	}
	return files
}

func TestMatrix(t *testing.T) {
	enter(t, estate)
	const net, dns = `{"include":[{"name":"stacks/net","units":["stacks/net"]}]}`, `{"include":[{"name":"stacks/dns","units":["stacks/dns"]}]}`
	assert.Equal(t, succeeds(t, "matrix stacks --destroy"), `{"version":1,"waves":[`+dns+`,`+net+`],"removed":[]}`+"\n")
	t.Setenv("GITHUB_OUTPUT", "outputs")
	write(t, "outputs", "earlier=1\n")
	succeeds(t, "matrix stacks --github-output --max-waves 3")
	assert.Equal(t, read(t, "outputs"), "earlier=1\nwaves=2\nremoved=[]\nwave-1="+net+"\nwave-2="+dns+"\nwave-3={\"include\":[]}\n")
	fails(t, "matrix --max-waves 2", "outgrown")
	commit(t)
	assert.Equal(t, succeeds(t, "matrix --changed-since HEAD"), `{"version":1,"waves":[],"removed":[]}`+"\n")
}

func TestLocalStateIsNotSpreadOverRunners(t *testing.T) {
	enter(t, estate)
	stdout, stderr := stackrun(t, 0, "ci generate github")
	assert.Contains(t, stdout, "--max-jobs 1 ", "self-hosted")
	assert.Contains(t, stderr, "local state")
	fails(t, "ci generate gitlab --max-jobs 2", "local state", "stacks/net")

	enter(t, remoteEstate())
	assert.OK(t, os.Remove("env/dev/app/backend.tf"))
	fails(t, "ci generate github", "these units have: env/dev/app\n")
	fails(t, selectLine+"--check", "env/dev/app")
	assert.Contains(t, succeeds(t, "ci generate github --exclude env/dev"), "ubuntu-latest", "--exclude env/dev")
}

func TestOnlyOtherLayersOutdateAWorkflow(t *testing.T) {
	enter(t, remoteEstate())
	fails(t, "ci generate github --check", "there is no pipeline")
	write(t, ".github/workflows/stackrun.yml", succeeds(t, "ci generate github"))
	write(t, "env/dev/app/terragrunt.hcl", `dependencies { paths = ["../../prod/my app"] }`)
	succeeds(t, "ci generate github --check")
	write(t, "env/dev/app/terragrunt.hcl", "")
	write(t, "stackrun.hcl", rolloutLayers)
	fails(t, "ci generate github --check", "have changed since")
	write(t, "layered.yml", succeeds(t, "ci generate github"))
	succeeds(t, "ci generate github --check layered.yml")
}

func TestRequiredVersion(t *testing.T) {
	enter(t, estate)
	for text, want := range map[string]string{
		`required_version = ">= 99"`:               "needs stackrun >= 99",
		"required_version = \">= 99\"\nlater {}\n": "needs stackrun >= 99",
		`required_version = "soon"`:                "Invalid required_version",
		`required_version = null`:                  "null",
		`required_version = [1]`:                   "string",
	} {
		write(t, "stackrun.hcl", text)
		fails(t, "apply --all --auto-approve", "stackrun.hcl:1", want)
	}
	// The commit that is compared with may have asked for another one.
	write(t, "stackrun.hcl", `required_version = "< 0.1"`)
	commit(t)
	write(t, "stackrun.hcl", `required_version = ">= 0.3"`)
	assert.OK(t, os.RemoveAll("env/dev"))
	assert.Contains(t, succeeds(t, "matrix --changed-since HEAD"), `"removed":["env/dev/app"]`)
}

func TestAPushTakesOverTheUnitsOfAFailedRun(t *testing.T) {
	enter(t, remoteEstate())
	applied := commit(t)
	write(t, "env/dev/app/bad.tf", "")
	failed := commit(t)
	assert.OK(t, os.Remove("env/dev/app/bad.tf"))
	assert.OK(t, os.RemoveAll("env/prod"))
	write(t, "stacks/dns/new.tf", "")
	current := commit(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"id": 1, "sha": %q, "status": "success"}, {"id": 2, "sha": %q, "status": "failed"}]`, applied, failed)
	}))
	defer server.Close()
	for name, value := range map[string]string{"CI_JOB_TOKEN": "t", "CI_API_V4_URL": server.URL, "CI_COMMIT_SHA": current} {
		t.Setenv(name, value)
	}
	child, log := stackrun(t, 0, selectLine)
	assert.Contains(t, log, "2 units to apply", "env/prod/my app was removed")
	assert.Contains(t, child, "\"apply env/dev/app\":\n  extends: .apply\n  needs: [\"apply stacks/dns\"]")

	child, _ = stackrun(t, 0, selectLine+"--all")
	assert.Contains(t, child, `"apply stacks/net +1"`)
	t.Setenv("CI_COMMIT_SHA", applied)
	fails(t, "ci guard gitlab", "would undo it")
}

func TestReportMerge(t *testing.T) {
	enter(t, nil)
	for _, unit := range []string{"a", "b"} {
		assert.OK(t, report.Write(unit+".json", &runner.Report{Command: runner.Apply, Units: []runner.Result{{Path: unit, Status: runner.Failed}}}, nil))
	}
	var merged runner.Report
	assert.OK(t, json.NewDecoder(strings.NewReader(succeeds(t, "report merge a.json b.json --report all.md"))).Decode(&merged))
	assert.Equal(t, merged.Count(runner.Failed), 2)
	assert.Equal(t, succeeds(t, "report merge a.json b.json --format markdown"), read(t, "all.md"))
}
