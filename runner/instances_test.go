package runner_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

func TestInstancesKeepTheirUnsavedStatesApart(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		servers, settings := map[string]*stateServer{}, `unit "app" { instances = ["a", "b", "c"] }`
		for _, name := range []string{"a", "b", "c"} {
			servers[name] = &stateServer{refuseWrites: true}
			server := httptest.NewServer(servers[name])
			t.Cleanup(server.Close)
			tr.write(name+".tfvars", fmt.Sprintf("name = \"instance-%s\"", name))
			settings += fmt.Sprintf("\nunit \"app@%s\" {\n backend_config = [\"address=%s\"]\n var_files = [\"%[1]s.tfvars\"]\n}", name, server.URL)
		}
		tr.write("stackrun.hcl", settings)
		tr.write("app/main.tf", "terraform {\n backend \"http\" {}\n}\nvariable \"name\" {}\nresource \"terraform_data\" \"x\" { input = var.name }")
		report := tr.run(runner.Options{Command: runner.Apply, Jobs: 3})
		for name, server := range servers {
			file := "errored@" + name + ".tfstate"
			failed := tr.expect(report, "app@"+name, runner.Failed)
			if text, _ := os.ReadFile(filepath.Join(tr.dir, "app", file)); !strings.Contains(string(text), "instance-"+name) || !strings.Contains(failed.Error, "state push "+file) {
				t.Fatalf("%s has %s, after: %s", file, text, failed.Error)
			}
			server.set(func() { server.refuseWrites = false })
		}
		if _, err := os.Stat(filepath.Join(tr.dir, "app", "errored.tfstate")); err == nil {
			t.Error("errored.tfstate is left")
		}
		only := stack.Query{Selectors: []string{"app@b"}}
		tr.expect(tr.run(runner.Options{Command: runner.Passthrough, Query: only, Args: []string{"state", "push", "errored@b.tfstate"}}), "app@b", runner.Ran)
		report = tr.run(runner.Options{Command: runner.Apply})
		tr.expect(report, "app@a", runner.Failed)
		tr.expect(report, "app@b", runner.Unchanged)
	})
}

func TestAnEditOfTheBackendGoesOnOnlyFromAnEmptyState(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		edit := func() {
			server := httptest.NewServer(&stateServer{})
			t.Cleanup(server.Close)
			tr.write("app/main.tf", fmt.Sprintf("terraform {\n backend \"http\" { address = %q }\n}\nresource \"terraform_data\" \"x\" {}", server.URL))
		}
		edit()
		tr.expect(tr.run(runner.Options{Command: runner.Plan}), "app", runner.Planned)
		edit()
		tr.expect(tr.run(runner.Options{Command: runner.Apply}), "app", runner.Applied)
		edit()
		if failed := tr.expect(tr.run(runner.Options{Command: runner.Apply}), "app", runner.Failed); !strings.Contains(failed.Error, "the backend has changed") {
			t.Error(failed.Error)
		}
	})
}
