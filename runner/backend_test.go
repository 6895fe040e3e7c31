package runner_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// A stateServer is an http backend for one state, which can be made to refuse.
type stateServer struct {
	mu                        sync.Mutex
	state                     []byte
	refuseReads, refuseWrites bool
	reads                     int
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch writing := r.Method == http.MethodPost; {
	case writing && s.refuseWrites, !writing && s.refuseReads:
		w.WriteHeader(http.StatusForbidden)
	case writing:
		s.state, _ = io.ReadAll(r.Body)
	case s.state == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		s.reads++
		_, _ = w.Write(s.state)
	}
}

func (s *stateServer) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// remote writes the unit "remote", whose state is on the server, and its consumer "reader".
func remote(tr *tree) *stateServer {
	state := &stateServer{}
	server := httptest.NewServer(state)
	tr.t.Cleanup(server.Close)
	tr.write("remote/terragrunt.hcl", fmt.Sprintf(`
remote_state {
  backend = "http"
  config  = { address = %q }
}`, server.URL))
	tr.write("remote/main.tf", `
terraform {
  backend "http" {}
}
resource "terraform_data" "x" {}
output "id" { value = terraform_data.x.id }`)
	tr.write("reader/terragrunt.hcl", `
dependency "remote" {
  config_path  = "../remote"
  mock_outputs = { id = "made-up" }
}
inputs = { id = dependency.remote.outputs.id }`)
	tr.write("reader/main.tf", `
variable "id" {}
output "id" { value = var.id }`)
	return state
}

func TestAStateThatWasNotSavedBlocksApplies(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		server := remote(tr)
		server.refuseWrites = true
		failed := tr.expect(tr.run(runner.Options{Command: runner.Apply}), "remote", runner.Failed)
		if !strings.Contains(failed.Error, "state push errored.tfstate") {
			t.Fatal(failed.Error)
		}

		server.set(func() { server.refuseWrites = false })
		for _, command := range []runner.Command{runner.Apply, runner.Destroy} {
			failed = tr.expect(tr.run(runner.Options{Command: command}), "remote", runner.Failed)
			if failed.Add != 0 || !strings.Contains(failed.Error, "could not save its state") {
				t.Fatalf("%+v", failed)
			}
		}

		only := stack.Query{Selectors: []string{"remote"}}
		tr.expect(tr.run(runner.Options{Command: runner.Passthrough, Query: only, Args: []string{"state", "push", "errored.tfstate"}}), "remote", runner.Ran)
		report := tr.run(runner.Options{Command: runner.Apply})
		tr.expect(report, "remote", runner.Unchanged)
		tr.expect(report, "reader", runner.Applied)
		if left, _ := filepath.Glob(filepath.Join(tr.dir, "remote/.terragrunt-cache/*/*/errored.tfstate")); len(left) > 0 {
			t.Errorf("left %s", left)
		}
	})
}

func TestAnUnreadableStateIsNotTakenForNone(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		server := remote(tr)
		tr.expect(tr.run(runner.Options{Command: runner.Apply}), "reader", runner.Applied)
		server.set(func() { server.refuseReads = true })
		_, err := tr.start(runner.Options{Command: runner.Plan, Query: stack.Query{Selectors: []string{"reader"}}}).Execute(t.Context())
		if err == nil || !strings.Contains(err.Error(), "cannot read the outputs of remote") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAnUnchangedProducerGivesItsOutputsFromItsPlan(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		server := remote(tr)
		tr.run(runner.Options{Command: runner.Apply})
		readsOf := func(units ...string) (reads int) {
			server.set(func() { server.reads = 0 })
			report := tr.run(runner.Options{Command: runner.Plan, NoPlanAhead: true, Query: stack.Query{Selectors: units}})
			tr.expect(report, units[len(units)-1], runner.Unchanged)
			server.set(func() { reads = server.reads })
			return reads
		}
		if alone, withReader := readsOf("remote"), readsOf("remote", "reader"); alone == 0 || withReader != alone {
			t.Errorf("the state was read %d times for the producer, and %d with its consumer", alone, withReader)
		}
	})
}

func TestAnAppliedUnitMayFollowANewOne(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		remote(tr)
		tr.run(runner.Options{Command: runner.Apply})
		// In a fresh checkout, the applied unit gains a new producer and loses a resource.
		if err := os.RemoveAll(filepath.Join(tr.dir, "remote", ".stackrun")); err != nil {
			t.Fatal(err)
		}
		config, err := os.ReadFile(filepath.Join(tr.dir, "remote", "terragrunt.hcl"))
		if err != nil {
			t.Fatal(err)
		}
		tr.write("first/terragrunt.hcl", "")
		tr.write("first/main.tf", `output "id" { value = "given" }`)
		tr.write("remote/terragrunt.hcl", string(config)+`
dependency "first" { config_path = "../first" }
inputs = { id = dependency.first.outputs.id }`)
		tr.write("remote/main.tf", `
terraform {
  backend "http" {}
}
variable "id" {}
output "id" { value = var.id }`)

		report := tr.run(runner.Options{Command: runner.Apply})
		if got := tr.expect(report, "remote", runner.Applied); got.Destroy != 1 || !strings.Contains(got.Diff, "terraform_data.x will be destroyed") {
			t.Errorf("got %+v", got)
		}
		if got := tr.expect(report, "reader", runner.Applied); !strings.Contains(got.Diff, `-> "given"`) {
			t.Errorf("the consumer's plan is\n%s", got.Diff)
		}
	})
}
