package runner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

func TestAUnitIsDeferredIfItsProgramsLackAnInput(t *testing.T) {
	useProviderMirror(t)
	for _, engine := range testenv.Engines() {
		for _, script := range []string{`echo "$TF_VAR_undeclared"`, `echo "${TF_VAR_undeclared?}"`} {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			tr.write("net/terragrunt.hcl", "")
			tr.write("net/main.tf", "resource \"terraform_data\" \"it\" { input = \"net-1\" }\noutput \"id\" { value = terraform_data.it.output }")
			building(tr, "app", "app")
			tr.write("app/terragrunt.hcl", "dependency \"net\" { config_path = \"../net\" }\ninputs = { undeclared = dependency.net.outputs.id }")
			tr.write("build.sh", fmt.Sprintf("set -e; %s >'%s/dist/app.zip'", script, tr.dir))
			plans := t.TempDir()
			tr.expect(tr.run(runner.Options{Command: runner.Plan, SavePlans: plans}), "app", runner.Deferred)
			var asked []runner.Approval
			tr.run(runner.Options{Command: runner.Apply, UsePlans: plans, Approve: answering(&asked, true)})
			expectEvents(tr, "app deploys net-1")
		}
	}
}

func TestAnInputThatNothingCanReadDefersNoUnit(t *testing.T) {
	useProviderMirror(t)
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	tr.write("net/terragrunt.hcl", "")
	tr.write("net/main.tf", "resource \"terraform_data\" \"it\" {}\noutput \"id\" { value = terraform_data.it.id }")
	tr.write("app/terragrunt.hcl", "dependency \"net\" { config_path = \"../net\" }\ninputs = { undeclared = dependency.net.outputs.id }")
	tr.write("app/main.tf", `resource "null_resource" "it" {}`)
	plans := t.TempDir()
	tr.expect(tr.run(runner.Options{Command: runner.Plan, SavePlans: plans}), "app", runner.Planned)
	tr.expect(tr.run(runner.Options{Command: runner.Apply, UsePlans: plans}), "app", runner.Applied)
}

func TestACredentialProcessSeesTheInputs(t *testing.T) {
	useProviderMirror(t)
	for _, engine := range testenv.Engines() {
		tr := &tree{t: t, dir: t.TempDir(), engine: engine}
		t.Setenv("AWS_CONFIG_FILE", filepath.Join(tr.dir, "config"))
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		tr.write("config", fmt.Sprintf("[profile chosen]\ncredential_process = sh %s/login.sh\n", tr.dir))
		tr.write("login.sh", fmt.Sprintf(`echo "account=$TF_VAR_account" >'%s/events'; echo '{"Version":1,"AccessKeyId":"a","SecretAccessKey":"b"}'`, tr.dir))
		net := func(account string) {
			tr.write("net/main.tf", fmt.Sprintf("resource \"terraform_data\" \"it\" { input = %q }\noutput \"id\" { value = terraform_data.it.output }", account))
		}
		net("one")
		tr.write("net/terragrunt.hcl", "")
		tr.write("app/terragrunt.hcl", "dependency \"net\" { config_path = \"../net\" }\ninputs = { account = dependency.net.outputs.id }")
		tr.write("app/main.tf", `
provider "aws" {
  profile                     = "chosen"
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
data "aws_partition" "this" {}`)
		tr.run(runner.Options{Command: runner.Apply})
		expectEvents(tr, "account=one")

		net("two")
		tr.expect(tr.run(runner.Options{Command: runner.Plan}), "app", runner.Deferred)
		expectEvents(tr, "account=one")
		tr.run(runner.Options{Command: runner.Apply})
		expectEvents(tr, "account=two")
	}
}

func TestABackendsCredentialProcessSeesTheInputs(t *testing.T) {
	testenv.NeedsTools(t)
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/net") {
			fmt.Fprint(w, "<ListBucketResult/>")
			return
		}
		_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		key, _, _ := strings.Cut(credential, "/")
		fmt.Fprintf(w, `{"version":4,"serial":1,"lineage":"a","outputs":{"id":{"value":%q,"type":"string"}}}`, key)
	}))
	defer bucket.Close()
	for _, engine := range testenv.Engines() {
		tr := &tree{t: t, dir: t.TempDir(), engine: engine}
		t.Setenv("AWS_CONFIG_FILE", filepath.Join(tr.dir, "config"))
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		tr.write("config", fmt.Sprintf("[profile chosen]\ncredential_process = sh %s/login.sh\n", tr.dir))
		tr.write("login.sh", `printf '{"Version":1,"AccessKeyId":"%s","SecretAccessKey":"b"}' "${TF_VAR_account:-default}"`)
		tr.write("net/terragrunt.hcl", `inputs = { account = "prod" }`)
		tr.write("net/main.tf", fmt.Sprintf(`
terraform {
  backend "s3" {
    bucket                      = "states"
    key                         = "net"
    profile                     = "chosen"
    region                      = "us-east-1"
    endpoints                   = { s3 = %q }
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
output "id" { value = "" }`, bucket.URL))
		tr.write("app/terragrunt.hcl", "dependency \"net\" { config_path = \"../net\" }\ninputs = { id = dependency.net.outputs.id }")
		tr.write("app/main.tf", fmt.Sprintf(`
variable "id" {}
resource "terraform_data" "it" {
  provisioner "local-exec" { command = "echo ${var.id} >'%s/events'" }
}`, tr.dir))
		tr.expect(tr.run(runner.Options{Command: runner.Apply, Query: stack.Query{Selectors: []string{"app"}}}), "app", runner.Applied)
		expectEvents(tr, "prod")
	}
}
