package runner_test

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

const readerOfNet = `
data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
resource "terraform_data" "db" { triggers_replace = data.terraform_remote_state.net.outputs.id }`

type publicRegistry struct {
	downloads atomic.Int32
	down      atomic.Bool
}

// servePublicRegistry stands in for that of each engine, on loopback. Every module in it is readerOfNet.
func servePublicRegistry(t *testing.T) *publicRegistry {
	registry := &publicRegistry{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the public registry was sent another's token")
		}
		if registry.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		switch filepath.Base(r.URL.Path) {
		case "versions":
			fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
		case "download":
			if !strings.Contains(r.URL.Path, "/1.0.0/") {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("X-Terraform-Get", "http://"+r.Host+"/m.zip")
			w.WriteHeader(http.StatusNoContent)
		default:
			if r.Method == http.MethodGet {
				registry.downloads.Add(1)
			}
			archive := zip.NewWriter(w)
			file, _ := archive.Create("main.tf")
			_, _ = io.WriteString(file, readerOfNet)
			_ = archive.Close()
		}
	}))
	t.Cleanup(server.Close)
	config := &tree{t: t, dir: t.TempDir()}
	services := fmt.Sprintf("{\n  services = { \"modules.v1\" = %q }\n}\n", server.URL+"/")
	config.write("cli.tfrc", `host "registry.opentofu.org" `+services+`host "registry.terraform.io" `+services)
	t.Setenv("TF_CLI_CONFIG_FILE", filepath.Join(config.dir, "cli.tfrc"))
	t.Setenv("TG_TF_REGISTRY_TOKEN", "private")
	return registry
}

// withPublicReader gives test a tree in which only a public module makes app read net.
func withPublicReader(t *testing.T, test func(*testing.T, *tree, *publicRegistry)) {
	for _, engine := range testenv.Engines() {
		t.Run(engine, func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			tr.setNet(1)
			tr.write("app/main.tf", `module "m" { source = "acme/reader/any" }`)
			tr.write("stackrun.hcl", `unit "*" {}`)
			test(t, tr, servePublicRegistry(t))
		})
	}
}

func (tr *tree) setNet(generation int) {
	tr.write("net/main.tf", fmt.Sprintf(`
resource "terraform_data" "net" { triggers_replace = %d }
output "id" { value = terraform_data.net.id }`, generation))
}

// anew drops what init has installed, as a new checkout would.
func (tr *tree) anew() *tree {
	if err := os.RemoveAll(filepath.Join(tr.dir, "app/.terraform")); err != nil {
		tr.t.Fatal(err)
	}
	return tr
}

func (tr *tree) refusedAtOnce(options runner.Options, want string) {
	tr.t.Helper()
	if _, err := tr.start(options).Execute(tr.t.Context()); err == nil || !strings.Contains(err.Error(), want) {
		tr.t.Fatalf("got %v, want %q", err, want)
	}
}

func TestAPublicModuleMakesEdgesInRunsThatChangeSomething(t *testing.T) {
	withPublicReader(t, func(t *testing.T, tr *tree, registry *publicRegistry) {
		apply, onlyNet := runner.Options{Command: runner.Apply}, stack.Query{Selectors: []string{"net"}}
		tr.expect(tr.anew().run(apply), "app", runner.Applied)

		tr.setNet(2)
		plans := t.TempDir()
		if app := tr.expect(tr.anew().run(runner.Options{Command: runner.Plan, SavePlans: plans}), "app", runner.Deferred); app.Destroy != 1 {
			t.Errorf("the plan hides the replacement: %+v", app)
		}
		tr.expect(tr.anew().run(runner.Options{Command: runner.Apply, UsePlans: plans}), "app", runner.Applied)

		// A job for each unit. That of the producer has no use for the module.
		tr.setNet(3)
		registry.downloads.Store(0)
		tr.expect(tr.anew().run(runner.Options{Command: runner.Apply, Query: onlyNet}), "net", runner.Applied)
		if n := registry.downloads.Load(); n != 0 {
			t.Errorf("the producer's apply made %d downloads", n)
		}
		tr.expect(tr.anew().run(runner.Options{Command: runner.Apply, Query: stack.Query{Selectors: []string{"app"}}, Ordered: true}), "app", runner.Applied)

		// A reader that fails holds its producer, and a resumed run keeps their order.
		tr.setNet(4)
		tr.write("app/broken.tf", `resource "terraform_data" "x" { input = file("later") }`)
		if report := tr.anew().run(apply); report.Units[0].Path != "net" || report.Units[0].Destroy != 0 {
			t.Fatalf("got %+v", report.Units)
		}
		tr.write("app/later", "")
		if app := tr.expect(tr.anew().run(runner.Options{Command: runner.Apply, Resume: true}), "app", runner.Applied); app.Destroy != 1 {
			t.Errorf("the reader ran before its producer: %+v", app)
		}

		tr.anew().refusedAtOnce(runner.Options{Command: runner.Destroy, Query: onlyNet}, "depend on what is destroyed: app")
		registry.down.Store(true)
		tr.anew().refusedAtOnce(runner.Options{Command: runner.Destroy, Query: onlyNet}, "app stays, and its state shows that it reads what is destroyed: net")
		state := tr.read("app/terraform.tfstate")
		tr.write("app/terraform.tfstate", "{")
		tr.expect(tr.anew().run(runner.Options{Command: runner.Destroy}), "net", runner.Blocked)
		tr.anew().refusedAtOnce(runner.Options{Command: runner.Destroy, Query: onlyNet}, "neither their files nor their states tell: app")
		tr.write("app/terraform.tfstate", state)
		registry.down.Store(false)
		tr.anew().destroysInOrder()
	})
}

func TestARemovedUnitThatAPublicModuleReadsIsNotDestroyed(t *testing.T) {
	withPublicReader(t, func(t *testing.T, tr *tree, _ *publicRegistry) {
		git := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first && rm -r net")
		git.Dir = tr.dir
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		project, err := stack.Open(tr.dir, stack.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer project.Close()
		_, err = runner.New(t.Context(), project, runner.Options{Command: runner.Destroy, Engine: tr.engine, Query: stack.Query{Removed: true, ChangedSince: "HEAD"}})
		if err == nil || !strings.Contains(err.Error(), "still reads net") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAMerePlanHasTheEdgesOfPublicModules(t *testing.T) {
	withPublicReader(t, func(t *testing.T, tr *tree, registry *publicRegistry) {
		tr.write("app/main.tf", "module \"m\" {\n  source = \"acme/reader/any\"\n  version = \"1.0\"\n}")
		plan := runner.Options{Command: runner.Plan}
		if units := tr.start(plan).Selection().Units; units[0].Path != "net" {
			t.Fatal("the module has made no edge")
		}
		tr.expect(tr.run(plan), "app", runner.Deferred)
		tr.expect(tr.run(runner.Options{Command: runner.Apply}), "app", runner.Applied)
		tr.setNet(2)
		if app := tr.expect(tr.anew().run(plan), "app", runner.Deferred); app.Destroy != 1 {
			t.Errorf("the plan hides the replacement: %+v", app)
		}
		registry.down.Store(true) // what is installed will do
		if app := tr.expect(tr.run(plan), "app", runner.Deferred); app.Destroy != 1 {
			t.Errorf("the plan hides the replacement: %+v", app)
		}
	})
}
