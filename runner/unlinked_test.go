package runner_test

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

// servePublicRegistry has the engines find acme/reader/any, with this code, on loopback.
func servePublicRegistry(t *testing.T, code string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "versions":
			fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
		case "download":
			w.Header().Set("X-Terraform-Get", "http://"+r.Host+"/m.zip")
			w.WriteHeader(http.StatusNoContent)
		default:
			archive := zip.NewWriter(w)
			file, _ := archive.Create("main.tf")
			_, _ = io.WriteString(file, code)
			_ = archive.Close()
		}
	}))
	t.Cleanup(server.Close)
	config := &tree{t: t, dir: t.TempDir()}
	services := fmt.Sprintf("{\n  services = { \"modules.v1\" = %q }\n}\n", server.URL+"/")
	config.write("cli.tfrc", `host "registry.opentofu.org" `+services+`host "registry.terraform.io" `+services)
	t.Setenv("TF_CLI_CONFIG_FILE", filepath.Join(config.dir, "cli.tfrc"))
}

func TestARemoteStateThatOnlyInitBrings(t *testing.T) {
	servePublicRegistry(t, `
data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
resource "terraform_data" "db" { triggers_replace = data.terraform_remote_state.net.outputs.id }`)
	for _, engine := range testenv.Engines() {
		t.Run(engine, func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			inNewCheckout := func(options runner.Options) *runner.Report {
				if err := os.RemoveAll(filepath.Join(tr.dir, "app/.terraform")); err != nil {
					t.Fatal(err)
				}
				return tr.run(options)
			}
			const after = `unit "app" { after = ["../net"] }`
			refused := func(options runner.Options) {
				t.Helper()
				if app := tr.expect(inNewCheckout(options), "app", runner.Failed); !strings.Contains(app.Error, after) || app.Add+app.Destroy > 0 {
					t.Fatalf("got %+v", app)
				}
			}
			tr.write("net/main.tf", `output "id" { value = 1 }`)
			tr.write("app/main.tf", `module "m" { source = "acme/reader/any" }`)
			tr.write("stackrun.hcl", `unit "*" {}`)
			refused(runner.Options{Command: runner.Plan})

			tr.write("stackrun.hcl", "unit \"net\" {}\n"+after)
			tr.expect(inNewCheckout(runner.Options{Command: runner.Plan}), "app", runner.Deferred)
			tr.expect(inNewCheckout(runner.Options{Command: runner.Apply}), "app", runner.Applied)
			tr.expect(inNewCheckout(runner.Options{Command: runner.Plan}), "app", runner.Unchanged)
			tr.write("net/main.tf", `output "id" { value = 2 }`)
			if app := tr.expect(inNewCheckout(runner.Options{Command: runner.Plan}), "app", runner.Deferred); !strings.Contains(app.Reason, "module.m.terraform_data.db") {
				t.Errorf("the reason is %q", app.Reason)
			}

			tr.write("stackrun.hcl", `unit "*" {}`)
			alone := stack.Query{Selectors: []string{"app"}}
			tr.expect(inNewCheckout(runner.Options{Command: runner.Plan, Query: alone}), "app", runner.Unchanged)
			refused(runner.Options{Command: runner.Apply, Query: alone, Ordered: true})
			refused(runner.Options{Command: runner.Apply})
		})
	}
}
