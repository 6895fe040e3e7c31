package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
)

func TestGraphAndCheckGoPastAStaleUnit(t *testing.T) {
	enter(t, estate)
	write(t, "stale/terragrunt.hcl", `dependency "d" { config_path = "../gone" }`)
	write(t, "lost/terragrunt.hcl", `terraform { source = "../nowhere" }`)
	stdout, stderr := stackrun(t, 1, "graph --format json")
	assert.Contains(t, stdout, `"stacks/dns"`, `"fault"`, "gone does not exist")
	assert.Contains(t, stderr, "stale/terragrunt.hcl:1")
	stdout, _ = stackrun(t, 1, "check")
	assert.Contains(t, stdout, "gone does not exist", "nowhere does not exist")
	fails(t, "matrix", "gone does not exist")
}

// partialRoots has an edge that only the backend files tell.
var partialRoots = map[string]string{
	"net/main.tf":     "terraform {\n  backend \"s3\" {}\n}\noutput \"id\" { value = 1 }\n",
	"net/backend.hcl": `key = "net"`,
	"app/backend.hcl": `key = "app"`,
	"app/main.tf": "terraform {\n  backend \"s3\" {}\n}\n" +
		"data \"terraform_remote_state\" \"net\" {\n  backend = \"s3\"\n  config = { bucket = \"b\", key = \"net\" }\n}\n",
}

func TestBackendArgumentsReachCheckAndGraph(t *testing.T) {
	enter(t, partialRoots)
	assert.Contains(t, succeeds(t, "check"), "may read the state of net")
	stackrun(t, 1, "check --strict")
	succeeds(t, "check --strict -backend-config=backend.hcl")
	assert.Contains(t, succeeds(t, "graph -backend-config backend.hcl"), "after net")
}

func TestInitProposesBlocksThatWork(t *testing.T) {
	enter(t, partialRoots)
	assert.Contains(t, succeeds(t, "init"), "2 unit blocks")
	stackrun(t, 1, "check --strict")
	blocks := regexp.MustCompile(`(?s)# unit "(app|net)" \{.*?# \}\n`).FindAllString(read(t, "stackrun.hcl"), -1)
	write(t, "stackrun.hcl", strings.ReplaceAll(strings.Join(blocks, ""), "# ", ""))
	succeeds(t, "check --strict")
	assert.Contains(t, succeeds(t, "graph"), "after net")
}
