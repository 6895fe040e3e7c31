package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

func savePlans(tr *tree, units ...string) (apply func() *runner.Report) {
	plans := tr.t.TempDir()
	tr.run(runner.Options{Command: runner.Plan, SavePlans: plans, Jobs: 1, Query: stack.Query{Selectors: units}})
	return func() *runner.Report { return tr.run(runner.Options{Command: runner.Apply, UsePlans: plans, Jobs: 2}) }
}

func TestSavedPlansWhoseProgramsNeverAnswerAlike(t *testing.T) {
	useProviderMirror(t)
	const stamped = `echo $$ | tee "$out" "$top/$1.log"`
	lastBuild := func(tr *tree, name string) string {
		text, _ := os.ReadFile(filepath.Join(tr.dir, name+".log"))
		return name + " deploys " + strings.TrimSpace(string(text))
	}
	for _, engine := range testenv.Engines() {
		for place, path := range map[string]string{"the checkout": "$top/dist/app.zip", "a temporary folder": "$TMPDIR/app.zip"} {
			t.Run(engine+"/a build in "+place+" is refused, and applied alone", func(t *testing.T) {
				t.Setenv("TMPDIR", t.TempDir())
				tr := scripted(t, engine, path, stamped)
				tr.write("dev/outputs.tf", `output "name" { value = "dev" }`)
				tr.write("dev/terragrunt.hcl", "terraform {\n  before_hook \"it\" {\n    commands = [\"output\"]\n    execute = [\"tar\", \"--version\"]\n  }\n}")
				tr.write("prod/terragrunt.hcl", "dependency \"dev\" { config_path = \"../dev\" }\ninputs = { suffix = dependency.dev.outputs.name == \"\" ? \"!\" : \"\" }")
				// Whatever else runs on this machine may add its files in /tmp to the list.
				expectRefusal(tr, savePlans(tr)(), "/app.zip", "which is not saved")
				for _, name := range []string{"dev", "prod"} {
					apply := savePlans(tr, name)
					reviewed := lastBuild(tr, name)
					apply()
					expectEvents(tr, reviewed)
				}
			})
		}
		t.Run(engine+"/a build that only grows is refused", func(t *testing.T) {
			tr := scripted(t, engine, "$top/dist/app.txt", `echo $$ | tee -a "$out"`)
			tr.write("prod/terragrunt.hcl", `dependencies { paths = ["../dev"] }`)
			expectRefusal(tr, savePlans(tr)(), "/app.txt")
		})
		t.Run(engine+"/a build in the working directory is saved", func(t *testing.T) {
			tr := scripted(t, engine, "app.zip", stamped)
			apply := savePlans(tr)
			dev, prod := lastBuild(tr, "dev"), lastBuild(tr, "prod")
			apply()
			expectEvents(tr, dev, prod)
		})
		t.Run(engine+"/a time is no build, whatever logs it or writes other files", func(t *testing.T) {
			tr := scripted(t, engine, "$top/version", `date +%s | tee -a "$top/dist/calls.log"`)
			var writer sync.WaitGroup
			ctx, stop := context.WithCancel(t.Context())
			defer writer.Wait()
			defer stop()
			writer.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					_ = os.WriteFile(filepath.Join(tr.dir, "dist/other"), []byte(time.Now().String()), 0o644)
				}
			})
			savePlans(tr)()
			expectEvents(tr, "dev deploys 1", "prod deploys 1")
		})
	}
}

func TestSavedPlansAreBuiltAgain(t *testing.T) {
	useProviderMirror(t)
	const build = `echo "$1 $(cat "$top/version")" | tee "$out"`
	engine := testenv.Engines()[0]
	t.Run("in another checkout", func(t *testing.T) {
		tr := scripted(t, engine, "$top/dist/app.zip", build)
		apply := savePlans(tr, "dev")
		tr.write("dist/app.zip", "older")
		os.RemoveAll(filepath.Join(tr.dir, ".stackrun"))
		apply()
		expectEvents(tr, "dev deploys dev 1")
	})
	t.Run("after another job's plan", func(t *testing.T) {
		tr := scripted(t, engine, "$top/dist/app.zip", build)
		dev, prod := savePlans(tr, "dev"), savePlans(tr, "prod")
		dev()
		prod()
		expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")
	})
	t.Run("and refused if a build out of sight has changed", func(t *testing.T) {
		hidden := filepath.Join(t.TempDir(), "a/b/c")
		tr := scripted(t, engine, hidden+"/app.zip", "mkdir -p '"+hidden+"'; "+build)
		tr.write("prod/terragrunt.hcl", `dependencies { paths = ["../dev"] }`)
		apply := savePlans(tr)
		tr.write("version", "unreviewed")
		expectRefusal(tr, apply(), "now give other values")
	})
}

func TestInitHooksBuildForSavedPlansInTheSameCheckout(t *testing.T) {
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	tr.write("stackrun.hcl", "")
	builder(tr, "dev", "init", "")
	builder(tr, "prod", "init", `dependencies { paths = ["../dev"] }`)
	tr.write("version", "1")
	savePlans(tr)()
	expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")
}

func TestInitHooksBuildForSavedPlansInAnotherCheckout(t *testing.T) {
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	tr.write("stackrun.hcl", "")
	builder(tr, "dev", "init", "")
	builder(tr, "prod", "init", `dependencies { paths = ["../dev"] }`)
	tr.write("version", "1")
	apply := savePlans(tr)
	for _, made := range []string{"dev/.terragrunt-cache", "prod/.terragrunt-cache", "dist/app.zip"} {
		os.RemoveAll(filepath.Join(tr.dir, made))
	}
	apply()
	expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")
}
