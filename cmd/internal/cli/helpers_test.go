package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
)

// estate has two layers, and three waves.
var estate = map[string]string{
	"stacks/net/terragrunt.hcl":      "",
	"stacks/net/main.tf":             `output "id" { value = "net" }`,
	"stacks/dns/terragrunt.hcl":      "dependency \"net\" {\n  config_path = \"../net\"\n}\ninputs = { id = dependency.net.outputs.id }\n",
	"stacks/dns/main.tf":             `variable "id" { type = string }`,
	"env/prod/my app/terragrunt.hcl": "",
	"env/prod/my app/main.tf":        "",
	"env/dev/app/terragrunt.hcl":     "",
	"env/dev/app/main.tf":            "",
}

// enter makes a git checkout of the files the working directory, out of reach
// of the variables of the user and of CI.
func enter(t *testing.T, files map[string]string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if prefix, _, _ := strings.Cut(name, "_"); prefix == "STACKRUN" || prefix == "GITHUB" || prefix == "CI" {
			t.Setenv(name, "")
		}
	}
	t.Chdir(t.TempDir())
	for name, content := range files {
		write(t, name, content)
	}
	git(t, "init", "-q", "-b", "main")
}

func git(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@invalid"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func commit(t *testing.T) string {
	git(t, "add", "-A")
	git(t, "commit", "-q", "-m", "Change")
	return git(t, "rev-parse", "HEAD")
}

func write(t *testing.T, name, content string) {
	t.Helper()
	assert.OK(t, os.MkdirAll(filepath.Dir(name), 0o755))
	assert.OK(t, os.WriteFile(name, []byte(content), 0o644))
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	assert.OK(t, err)
	return string(content)
}

// stackrun runs a command line, cut at its spaces, and checks its exit code.
func stackrun(t *testing.T, code int, line string) (stdout, stderr string) {
	t.Helper()
	dir, err := os.Getwd()
	assert.OK(t, err)
	defer t.Chdir(dir) // undoes -C
	var out, errOut strings.Builder
	a := &app{stdin: strings.NewReader(""), stdout: &out, stderr: &errOut}
	if got := a.main(strings.Fields(line)); got != code {
		t.Fatalf("stackrun %s: exit %d, want %d\n%s%s", line, got, code, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func succeeds(t *testing.T, line string) string {
	t.Helper()
	stdout, _ := stackrun(t, 0, line)
	return stdout
}

// fails checks that a command line prints no result, and an error with the parts.
func fails(t *testing.T, line string, parts ...string) {
	t.Helper()
	stdout, stderr := stackrun(t, 1, line)
	assert.Equal(t, stdout, "")
	assert.Contains(t, stderr, parts...)
}
