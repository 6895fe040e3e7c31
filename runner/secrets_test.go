package runner_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// Each transformation is an expression, and the same in Go.
var transformations = []struct {
	expression string
	apply      func(string) string
}{
	{"base64encode(%s)", func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }},
	{"urlencode(%s)", url.QueryEscape},
	{"upper(%s)", strings.ToUpper},
	{"sha256(%s)", func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }},
	{"substr(%s, 2, -1)", func(s string) string { return s[2:] }},
	{`"x${%s}y"`, func(s string) string { return "x" + s + "y" }},
	{`join("_", split("", %s))`, func(s string) string { return strings.Join(strings.Split(s, ""), "_") }},
	{"[for k, v in { a = %s } : v][0]", func(s string) string { return s }},
	{"strrev(%s)", func(s string) string { b := []byte(s); slices.Reverse(b); return string(b) }},
}

// Each sink puts a value (%[2]s) into a resource (%[1]s). The first ones also take a marked value.
var sinks = []string{
	`resource "terraform_data" "%s" { input = %s }`,
	`resource "terraform_data" "%s" { triggers_replace = [1, %s] }`,
	`resource "terraform_data" "%s" { input = { deep = { secret = %s } } }`,
	`resource "terraform_data" "%s" { input = "first\n\n  - ${%s}\nEOT\nlast" }`,
	`resource "terraform_data" "%s" { input = jsonencode({ list = [%s] }) }`,
	"module \"%s\" {\n source = \"./child\"\n in = %s\n}",
	"resource \"terraform_data\" \"%s\" {\n provisioner \"local-exec\" { command = \"echo '${%s}'\" }\n}",
	`resource "terraform_data" "%s" { input = { (%s) = 1 } }`,
	"resource \"terraform_data\" \"%s\" {\n for_each = toset([%s])\n input = each.key\n}",
	"module \"%s\" {\n source = \"./child\"\n for_each = { (%s) = 1 }\n in = each.key\n}",
	`output "%s" { value = [%s] }`,
}

const sinksForMarked = 7

// A planting is three units: vault issues a secret, relay passes it on in another form, and app uses both.
type planting struct {
	*tree
	random *rand.Rand
	// forms has a function for each value that is made from the secret, and blocks the code that does so in app.
	forms  []func(string) string
	blocks []string
	issued []string
	seen   strings.Builder
}

func (p *planting) transform(expression string, form func(string) string) (string, func(string) string) {
	for range 1 + p.random.IntN(3) {
		step, before := transformations[p.random.IntN(len(transformations))], form
		expression, form = fmt.Sprintf(step.expression, expression), func(s string) string { return step.apply(before(s)) }
		p.forms = append(p.forms, form)
	}
	return expression, form
}

func (p *planting) plant() {
	same := func(s string) string { return s }
	p.forms = append(p.forms, same)
	passed, relayed := p.transform("terraform_data.kept.output", same)
	for _, unit := range []string{"vault", "relay", "app"} {
		p.write(unit+"/backend.tf", fmt.Sprintf("terraform {\n backend \"local\" { path = %q }\n}\n", p.state(unit)))
	}
	p.write("vault/terragrunt.hcl", "")
	p.write("relay/terragrunt.hcl", "dependency \"v\" { config_path = \"../vault\" }\ninputs = { in = dependency.v.outputs.secret }\n")
	p.write("relay/main.tf", "variable \"in\" {}\nresource \"terraform_data\" \"kept\" { input = var.in }\noutput \"passed\" { value = "+passed+" }\n")
	p.write("app/terragrunt.hcl", `dependency "v" { config_path = "../vault" }
dependency "r" { config_path = "../relay" }
inputs = { plain = dependency.v.outputs.secret, marked = dependency.v.outputs.secret, relayed = { it = dependency.r.outputs.passed } }`)
	p.write("app/child/main.tf", "variable \"in\" {}\nresource \"terraform_data\" \"x\" { input = var.in }\n")
	p.write("app/base.tf", fmt.Sprintf(`variable "plain" {}
variable "relayed" {}
variable "marked" { sensitive = true }
data "terraform_remote_state" "r" {
  backend = "local"
  config  = { path = %q }
}
resource "terraform_data" "marked" { input = var.marked }
resource "terraform_data" "public" { input = { size = "extra-large", secret = var.plain } }
resource "terraform_data" "gate" {
  triggers_replace = var.plain
  provisioner "local-exec" { command = "echo ${strrev(var.plain)}; test ! -e %s" }
}`, p.state("relay"), filepath.Join(p.dir, "closed")))
	p.forms = append(p.forms, transformations[len(transformations)-1].apply)
	for i := range 2 * len(sinks) {
		sink := i % len(sinks)
		sources := []string{"var.plain", "var.relayed.it", "data.terraform_remote_state.r.outputs.passed", "var.marked", "terraform_data.marked.output"}
		if sink >= sinksForMarked {
			sources = sources[:1] // keys must be known, and unmarked
		}
		source, form := p.random.IntN(len(sources)), same
		if source == 1 || source == 2 {
			form = relayed
		}
		expression, _ := p.transform(sources[source], form)
		p.blocks = append(p.blocks, fmt.Sprintf(sinks[sink], fmt.Sprint("b", i), expression))
	}
	p.write("app/main.tf", strings.Join(p.blocks, "\n"))
}

func (p *planting) state(unit string) string { return filepath.Join(p.dir, "states", unit+".tfstate") }

func (p *planting) rotate() {
	secret := fmt.Sprintf("p@%x/%x", p.random.Uint64(), p.random.Uint32())
	p.issued = append(p.issued, secret)
	p.write("vault/main.tf", fmt.Sprintf("output \"secret\" {\n value = %q\n sensitive = true\n}\n", secret))
}

func (p *planting) git(words ...string) {
	cmd := exec.CommandContext(p.t.Context(), "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@invalid"}, words...)...)
	cmd.Dir = p.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%v: %s", err, output)
	}
}

func (p *planting) commit() {
	p.git("add", "*.tf", "*.hcl")
	p.git("commit", "-q", "-m", "edit")
}

// newCheckout leaves nothing of earlier runs but the states.
func (p *planting) newCheckout() {
	for _, pattern := range []string{".stackrun", "*/.stackrun", "*/.terragrunt-cache"} {
		dirs, _ := filepath.Glob(filepath.Join(p.dir, pattern))
		for _, dir := range dirs {
			if err := os.RemoveAll(dir); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}

// check runs, and looks for every form of every secret in the events, the questions, the report and the logs.
func (p *planting) check(what string, options runner.Options, app runner.Status) {
	p.t.Helper()
	var shown []any
	if options.Approve != nil {
		options.Approve = func(_ context.Context, question runner.Approval) (bool, error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			shown = append(shown, question)
			return true, nil
		}
	}
	report := p.run(options)
	if app != "" {
		p.expect(report, "app", app)
	}
	text, err := json.Marshal(append(shown, report, p.events))
	if err == nil {
		err = filepath.WalkDir(filepath.Join(p.dir, ".stackrun"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var content []byte
				content, err = os.ReadFile(path)
				text = append(text, content...)
			}
			return err
		})
	}
	if err != nil {
		p.t.Fatal(err)
	}
	p.seen.Write(text)
	for _, secret := range p.issued {
		for _, form := range p.forms {
			if at := strings.Index(string(text), form(secret)); at >= 0 {
				p.t.Fatalf("%s shows %s, a form of %s:\n%s", what, form(secret), secret, text[max(at-400, 0):min(at+200, len(text))])
			}
		}
	}
}

// TEST_SEED=N plants another tree.
func TestPlantedSecretsShowNowhere(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		seed, err := strconv.ParseUint(os.Getenv("TEST_SEED"), 10, 64)
		if err != nil {
			seed = uint64(len(tr.engine)) // each engine gets another tree
		}
		p := &planting{tree: tr, random: rand.New(rand.NewPCG(seed, 26))}
		only := func(unit string) stack.Query { return stack.Query{Selectors: []string{unit}} }
		p.plant()
		p.rotate()
		p.check("the first apply", runner.Options{Command: runner.Apply}, runner.Applied)

		p.rotate()
		p.check("a rotation", runner.Options{Command: runner.Apply, Query: only("vault")}, "")
		p.newCheckout()
		kept := slices.DeleteFunc(p.blocks, func(string) bool { return p.random.IntN(3) == 0 })
		p.write("app/main.tf", strings.Join(kept, "\n"))
		p.write("closed", "")
		ask := func(context.Context, runner.Approval) (bool, error) { return true, nil }
		p.check("an apply that asks, after a rotation and removals", runner.Options{Command: runner.Apply, Approve: ask}, runner.Failed)
		if err := os.Remove(filepath.Join(p.dir, "closed")); err != nil {
			t.Fatal(err)
		}
		p.check("its resume", runner.Options{Command: runner.Apply, Resume: true}, runner.Applied)

		p.rotate()
		p.check("another rotation", runner.Options{Command: runner.Apply, Query: only("vault")}, "")
		p.newCheckout()
		p.write(".gitignore", ".stackrun\n.terragrunt-cache\nstates\n")
		p.git("init", "-q")
		p.commit()
		p.write("app/main.tf", "")
		p.write("app/base.tf", "variable \"plain\" { sensitive = true }\nvariable \"relayed\" { sensitive = true }\nvariable \"marked\" { sensitive = true }\n")
		p.check("a plan that marks the variables, and removes all", runner.Options{Command: runner.Plan, Query: only("app")}, runner.Planned)
		p.write("app/terragrunt.hcl", "")
		p.write("app/base.tf", "")
		p.write("app/main.tf", regexp.MustCompile(`var\.[a-z.]+|data\.terraform_remote_state[a-z.]+|terraform_data\.marked\.output`).ReplaceAllString(strings.Join(kept, "\n"), `"public"`))
		p.commit()
		p.newCheckout()
		p.check("a plan that reads no secret any more", runner.Options{Command: runner.Plan, Query: only("app")}, runner.Planned)
		p.git("revert", "--no-edit", "HEAD")
		p.check("a destroy", runner.Options{Command: runner.Destroy, Query: only("app")}, runner.Destroyed)

		for _, readable := range []string{"extra-large", `sensitive = true`} {
			if !strings.Contains(p.seen.String(), readable) {
				t.Errorf("%q is never shown", readable)
			}
		}
	})
}
