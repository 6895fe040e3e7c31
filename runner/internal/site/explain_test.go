package site

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack"
)

// failingSite is the unit "env/my app", with a working copy that has fetched modules.
func failingSite(t *testing.T, source stack.Source) *Site {
	root := t.TempDir()
	for name, text := range map[string]string{
		"env/my app/own.tf": "", "modules/app/main.tf": "",
		"copy/app/own.tf": "", "copy/app/main.tf": "", "copy/app/provider.tf": "generated", "copy/shared/x.tf": "",
		"copy/app/.terraform/modules/modules.json": `{"Modules": [
			{"Key": "", "Source": "", "Dir": "."},
			{"Key": "net", "Source": "git::https://me:pw@example.com/net.git//vpc?depth=1&ref=fix%2Fa", "Dir": ".terraform/modules/net/vpc"},
			{"Key": "net.dns", "Source": "example.com/acme/dns/aws", "Version": "1.2.0", "Dir": ".terraform/modules/net.dns"}]}`,
	} {
		file := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	source.Dir = filepath.Join(root, source.Dir)
	config := &stack.Config{Source: source, Generate: []stack.Generate{
		{Path: "provider.tf", Contents: "generated", At: stack.Position{File: "root.hcl", Line: 9}},
		{Path: "main.tf", Contents: "generated", IfExists: "skip", At: stack.Position{File: "root.hcl", Line: 20}},
	}}
	return &Site{
		Spec:     Spec{Unit: &stack.Unit{Path: "env/my app", Dir: filepath.Join(root, "env/my app")}, Config: config, Command: "plan"},
		services: &Services{Project: &stack.Project{Dir: root}, Secrets: &secrets.Set{}},
		dir:      &workdir.Dir{Path: filepath.Join(root, "copy/app")},
	}
}

func explained(t *testing.T, s *Site, text string) *Failure {
	failure, ok := errors.AsType[*Failure](s.Explain(&engine.Error{Engine: &engine.Engine{Tofu: true}, ExitCode: 1, Text: text}))
	if !ok {
		t.Fatalf("%q is not explained", text)
	}
	return failure
}

func TestAPlaceIsGivenWhereTheUserCanFindIt(t *testing.T) {
	local := stack.Source{Dir: "modules", Subdir: "app"}
	remote := stack.Source{Remote: "git::ssh://git@example.com/infra.git?ref=v2&sshkey=hidden", Subdir: "app"}
	for _, c := range []struct {
		source     stack.Source
		file, want string
		line       int
	}{
		{local, "main.tf", "modules/app/main.tf", 3},
		{local, "own.tf", "env/my app/own.tf", 3},
		{local, "provider.tf", "root.hcl", 9},
		{local, "gone.tf", "", 0},
		{local, ".terraform/modules/net/vpc/main.tf", "git::https://example.com/net.git@fix/a//vpc/main.tf", 3},
		{local, ".terraform/modules/net.dns/zone.tf", "example.com/acme/dns/aws@1.2.0//zone.tf", 3},
		{remote, "main.tf", "git::ssh://example.com/infra.git@v2//app/main.tf", 3},
		{remote, "../shared/x.tf", "git::ssh://example.com/infra.git@v2//shared/x.tf", 3},
		{remote, "own.tf", "env/my app/own.tf", 3},
		{remote, "provider.tf", "root.hcl", 9},
	} {
		failure := explained(t, failingSite(t, c.source), "Error: Bad\n\n  on "+c.file+" line 3:\n   3: x = y")
		if failure.At.File != c.want || failure.At.Line != c.line {
			t.Errorf("%s of %v is at %v, want %s:%d", c.file, c.source, failure.At, c.want, c.line)
		}
		if strings.Contains(c.want, "//") && !strings.Contains(failure.Error(), "  on "+c.want+" line 3") {
			t.Errorf("the text lacks %s:\n%v", c.want, failure)
		}
	}
}

func TestAFailureIsSummarisedByItsCause(t *testing.T) {
	s := failingSite(t, stack.Source{})
	for text, want := range map[string]string{
		"Error: Unsupported argument\n\nMore.":                                "Unsupported argument",
		"There are some problems.\n\nError: Invalid block\n\nMore.":           "Invalid block",
		"Initializing...\n\nFailed to load state: denied\nMore.\n\nTry again": "Failed to load state: denied",
		"Usage\n\nToo many arguments.":                                        "Too many arguments.",
		"Error: Saved plan is stale":                                          "the plan is stale: the state changed after it was made",
		"Error: reading\n\napi error ExpiredToken":                            "the credentials have expired",
		"Error: local-exec provisioner error\n\n  with a.b[0],\n  on main.tf line 1:\n\nError running command 'a\nb': exit status 3. Output: no": "local-exec provisioner error in a.b[0]: exit status 3",
		"Error: Backend configuration changed": "the backend has changed since the last init",
	} {
		if got := hint.Headline(explained(t, s, text)); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestAdviceUsesStackrunsCommands(t *testing.T) {
	s := failingSite(t, stack.Source{})
	for text, want := range map[string]string{
		"Run \"tofu init\n-upgrade\" first.":     "Run `stackrun lock 'env/my app' --upgrade` first.",
		"Run:\n  terraform init -upgrade":        "Run:\n  `stackrun lock 'env/my app' --upgrade`",
		"Try `terraform apply -refresh-only`.":   "Try `stackrun apply 'env/my app' -- -refresh-only`.",
		"Use 'tofu force-unlock 12' with care.":  "Use `stackrun unlock 'env/my app'` with care.",
		"The terraform plan is not a quoted one": "",
		// The user's own words stay as they are.
		`  12:   command = "terraform apply"`:                       "",
		`    │ var.command is "tofu plan"`:                          "",
		"Error running command 'tofu import\na.b c': exit status 1": "",
	} {
		if want == "" {
			want = text
		}
		if got := s.reword(text); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}
