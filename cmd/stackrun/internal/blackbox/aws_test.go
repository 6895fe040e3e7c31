package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const awsUnit = `
provider "aws" { region = "us-west-2" }
provider "aws" {
  alias  = "away"
  region = "eu-west-1"
}
resource "aws_sns_topic" "home" { name = %[1]q }
resource "aws_sns_topic" "away" {
  provider = aws.away
  name     = %[1]q
}
output "regions" { value = join("+", [for t in [aws_sns_topic.home, aws_sns_topic.away] : provider::aws::arn_parse(t.arn).region]) }
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
  backend "s3" {%[2]s
    key = "app"
  }
}
`

// The real AWS provider, with moto as the cloud and the backend.
func TestAWSThroughTheProxy(t *testing.T) {
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			p := newProject(t, engine)
			served := func(line string, code int, words ...string) {
				t.Helper()
				cmd := p.command(line + " -v")
				out, _ := cmd.CombinedOutput()
				if cmd.ProcessState.ExitCode() != code || strings.Contains(string(out), "starts its providers itself") {
					t.Fatalf("stackrun %s: %s\n%s", line, cmd.ProcessState, out)
				}
				for _, word := range words {
					if !strings.Contains(string(out), word) {
						t.Errorf("stackrun %s does not say %q:\n%s", line, word, out)
					}
				}
			}
			code := fmt.Sprintf(awsUnit, p.bucket, box.S3.Settings(p.bucket))
			p.write("app/terragrunt.hcl", "")
			p.write("app/main.tf", code+fmt.Sprintf(`resource "aws_cloudwatch_log_group" "old" { name = %q }`, p.bucket))
			served(applyAll, 0)
			p.run("output app", 0, "us-west-2+eu-west-1")

			// Only the remote state knows of the log group now, and then only the saved plan.
			newCheckout := func() {
				p.check(os.RemoveAll(filepath.Join(p.dir, "app")))
				p.write("app/terragrunt.hcl", "")
				p.write("app/main.tf", code)
			}
			newCheckout()
			served("plan app --out plans", 0, "only the state has aws_cloudwatch_log_group", "1 to destroy")
			newCheckout()
			served("apply --plan plans", 0, "1 destroyed")
			p.run("plan app --detailed-exitcode --no-provider-proxy", 0)

			p.write("app/typo.tf", `resource "aws_sqs_queu" "q" {}`)
			served("plan app", 1, `"aws_sqs_queue"?`)
		})
	}
}
