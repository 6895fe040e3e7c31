//go:build pipelines

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

// project is where the units are, below the root of the repository.
const project = "my infra"

// A unit has a folder, and may have a producer.
type unit struct{ dir, producer string }

// allUnits has three groups in stacks (cert, old, and net with dns), then app in dev, then web with cdn in prod.
var allUnits = map[string]unit{
	"cert": {dir: "stacks/cert"},
	"old":  {dir: "stacks/old"},
	"net":  {dir: "stacks/net"},
	"dns":  {dir: "stacks/dns", producer: "net"},
	"app":  {dir: `env/dev/it's "$HOME" ${{ github.sha }} [é]*`, producer: "dns"},
	"web":  {dir: "env/prod/web"},
	"cdn":  {dir: "env/prod/cdn", producer: "web"},
}

const layers = `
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

// module logs its apply. Its output names the revisions of all units upstream,
// and so shows what was passed from job to job. A new revision is a replacement.
// cert ends only once net has started, so their jobs must run side by side.
const module = `
terraform {
  backend "s3" {}
}
variable "name" { type = string }
variable "rev" { type = string }
variable "outside" { type = string }
variable "upstream" { default = "" }

resource "terraform_data" "this" {
  input            = "${var.upstream}/${var.name}@${var.rev}"
  triggers_replace = [var.upstream, var.rev]
  provisioner "local-exec" {
    environment = { NAME = var.name, REV = var.rev, VALUE = self.input }
    command     = <<-SH
      test -z "$STACKRUN_CI_TOKEN" || exit 1
      echo "start $NAME $(git rev-parse --show-toplevel)" >>"$EVENTS"
      echo "as $NAME $IDENTITY" >>"$EVENTS"
      if test "$NAME" = cert; then timeout 120 sh -c 'until grep -q "start net" "$EVENTS"; do sleep 0.1; done' || exit 1; fi
      test "$REV" != broken && echo "end $NAME $VALUE" >>"$EVENTS"
    SH
  }
}
resource "terraform_data" "surprise" {
  count = fileexists("${var.outside}/${var.name}") ? 1 : 0
}
output "value" { value = terraform_data.this.output }
`

// database is a file of each unit. Only its destruction is logged.
const database = `
variable "database" { default = true }

resource "terraform_data" "database" {
  count = var.database ? 1 : 0
  input = var.name
  provisioner "local-exec" {
    when    = destroy
    command = "(echo destroy ${self.input}; echo as ${self.input} $IDENTITY) >>\"$EVENTS\""
  }
}
`

// surprise is a line of the set-up. It changes the world between a plan and its apply, if the story has left something pending.
const surprise = `if test "$STACKRUN_CI_JOB" = apply && test -e "$OUTSIDE.pending"; then mv "$OUTSIDE.pending" "$OUTSIDE"; fi`

// backend has a key that follows the unit's folder.
const backend = `
remote_state {
  backend = "s3"
  config = {
    bucket                      = "state"
    key                         = md5(basename(get_terragrunt_dir()))
    region                      = "us-east-1"
    endpoint                    = %q
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
`

// An estate is a repository of units, with the servers that its pipeline uses.
type estate struct {
	repo, scratch string
	units         map[string]unit
	s3            string
	api           *apitest.Server
	env           []string
}

func newEstate(t *testing.T, bin string, names ...string) *estate {
	scratch := t.TempDir()
	e := &estate{repo: filepath.Join(scratch, "repo"), scratch: scratch, units: map[string]unit{}, s3: startS3(t), api: apitest.Start(t)}
	e.env = []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + filepath.Join(scratch, "home"),
		"EVENTS=" + filepath.Join(scratch, "events"), "OUTSIDE=" + e.outside(), "LANG=C.UTF-8", "NO_COLOR=1",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_ENDPOINT_URL=" + e.s3,
		"AWS_EC2_METADATA_DISABLED=true", "CHECKPOINT_DISABLE=1", "ACT_DISABLE_VERSION_CHECK=1",
	}
	write(t, filepath.Join(scratch, "home/.gitconfig"), "[user]\nname = test\nemail = test@invalid\n")
	write(t, filepath.Join(e.repo, ".gitignore"), ".terragrunt-cache/\n.terraform*\n.gitlab-ci-local/\n")
	for _, name := range names {
		e.add(t, name, allUnits[name])
	}
	e.mustRun(t, "git", "init", "-q", "-b", "main")
	return e
}

func (e *estate) add(t *testing.T, name string, u unit) {
	e.units[name] = u
	write(t, e.file(name, "main.tf"), module)
	write(t, e.file(name, "database.tf"), database)
	e.revise(t, name, "1")
}

// outside is a folder that the units read, and that no commit changes.
func (e *estate) outside() string { return filepath.Join(e.scratch, "outside") }

func (e *estate) file(unit, name string) string {
	return filepath.Join(e.repo, project, e.units[unit].dir, name)
}

func (e *estate) revise(t *testing.T, name, rev string) {
	text, upstream := fmt.Sprintf(backend, e.s3), `""`
	if producer := e.units[name].producer; producer != "" {
		up := strings.Repeat("../", 1+strings.Count(e.units[name].dir, "/"))
		text += fmt.Sprintf("dependency \"producer\" {\n  config_path = %q\n}\n", up+allUnits[producer].dir)
		upstream = "dependency.producer.outputs.value"
	}
	text += fmt.Sprintf("inputs = { name = %q, rev = %q, upstream = %s, outside = %q }\n", name, rev, upstream, e.outside())
	write(t, e.file(name, "terragrunt.hcl"), text)
}

func (e *estate) commit(t *testing.T) string {
	e.mustRun(t, "git", "add", "-A")
	e.mustRun(t, "git", "commit", "-q", "--allow-empty", "-m", "Change")
	return strings.TrimSpace(e.mustRun(t, "git", "rev-parse", "HEAD"))
}

// run returns all that a program printed, and whether it succeeded.
func (e *estate) run(t *testing.T, program string, args ...string) (string, bool) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "env", append([]string{program}, args...)...) // env looks in the estate's PATH
	command.Dir, command.Env = e.repo, e.env
	out, err := command.CombinedOutput()
	if command.ProcessState == nil || command.ProcessState.ExitCode() == 127 {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out), err == nil
}

func (e *estate) mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, ok := e.run(t, program, args...)
	if !ok {
		t.Fatalf("%s %q failed:\n%s", program, args, out)
	}
	return out
}

// An applyLog is what the units logged in one run.
type applyLog struct {
	order      []string          // "start net", "end net", "destroy net", "approve production"
	values     map[string]string // of the units that ended
	checkouts  map[string]string
	identities map[string]string
}

func (e *estate) takeLog(t *testing.T) applyLog {
	file := filepath.Join(e.scratch, "events")
	log := applyLog{values: map[string]string{}, checkouts: map[string]string{}, identities: map[string]string{}}
	text, err := os.ReadFile(file)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	write(t, file, "")
	for line := range strings.Lines(string(text)) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if words[0] == "as" {
			log.identities[words[1]] = words[2]
			continue
		}
		log.order = append(log.order, words[0]+" "+words[1])
		switch words[0] {
		case "start":
			log.checkouts[words[1]] = words[2]
		case "end":
			log.values[words[1]] = words[2]
		case "destroy":
			log.values[words[1]+"'s database"] = "destroyed"
		}
	}
	return log
}

func (l applyLog) wantOrder(t *testing.T, first, second string) {
	t.Helper()
	if end := slices.Index(l.order, "end "+first); end < 0 || end > slices.Index(l.order, "start "+second) {
		t.Errorf("%s did not end before %s started: %q", first, second, l.order)
	}
}

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// read joins the files that match a pattern.
func read(t *testing.T, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	var all []byte
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

// startS3 starts moto with a bucket named "state", and returns its address.
func startS3(t *testing.T) string {
	server, err := sandbox.StartS3()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	if err := server.MakeBucket("state"); err != nil {
		t.Fatal(err)
	}
	return server.URL
}
