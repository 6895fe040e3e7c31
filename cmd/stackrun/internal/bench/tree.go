package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

// A shape describes a tree of units that share one module and one included file.
type shape struct {
	units int
	// chain makes each unit read the one before it. Otherwise they form a binary
	// tree in groups of eight, and each group after the first also reads the first.
	chain bool
	// null uses that provider, in place of the built-in one.
	null bool
	// awsResources, if set, is how many each unit has of that provider, on the sandbox's server.
	awsResources int
	// oneChanges makes a release change one of them in the first unit, and not all in each.
	oneChanges bool
	// slowURL is read at every refresh, as a cloud's API would be.
	slowURL string
	// s3 keeps the states on the sandbox's server.
	s3 bool
}

const groupSize = 8

func unitPath(n int) string {
	if n < groupSize {
		return fmt.Sprintf("stacks/shared/unit%d", n)
	}
	return fmt.Sprintf("env/group%d/unit%d", n/groupSize, n%groupSize)
}

func (s shape) producers(n int) (producers []int) {
	place := n % groupSize
	switch {
	case s.chain && n > 0:
		return []int{n - 1}
	case place > 0:
		producers = append(producers, n-place+(place-1)/2)
	}
	if n >= groupSize {
		producers = append(producers, place)
	}
	return producers
}

// awsModule has a topic, a log group and parameters, which change with each release.
const awsModule = `variable "tags" { type = map(string) }
variable "upstream" { type = list(string) }
locals { name = "${var.tags.tree}-${replace(var.tags.unit, "/", "-")}" }
resource "aws_sns_topic" "this" { name = local.name }
resource "aws_cloudwatch_log_group" "this" { name = local.name }
resource "aws_ssm_parameter" "this" {
  count          = %d
  name           = "/${local.name}/${count.index}"
  type           = "String"
  insecure_value = join(",", [%s ? var.tags.release : "same"], var.upstream)
}
output "id" { value = aws_sns_topic.this.arn }
`

func (s shape) module() string {
	if s.awsResources > 0 {
		changes := "true"
		if s.oneChanges {
			changes = "count.index + length(var.upstream) == 0"
		}
		return fmt.Sprintf(awsModule, s.awsResources-2, changes)
	}
	resource, argument := "terraform_data", "input"
	if s.null {
		resource, argument = "null_resource", "triggers"
	}
	text := fmt.Sprintf(`variable "tags" { type = map(string) }
variable "upstream" { type = list(string) }
resource %q "this" {
  %s = merge(var.tags, { upstream = join(",", var.upstream) })
}
output "id" { value = %[1]s.this.id }
`, resource, argument)
	if s.slowURL != "" {
		text += fmt.Sprintf("data \"terraform_remote_state\" \"slow\" {\n  backend = \"http\"\n  config  = { address = %q }\n}\n", s.slowURL)
	}
	return text
}

// write puts the tree in dir. backend holds the settings of an S3 backend, if the shape has one.
func (s shape) write(dir, backend string) error {
	kind, config := "local", `path = "${get_parent_terragrunt_dir()}/.state/${path_relative_to_include()}/terraform.tfstate"`
	if s.s3 {
		kind, config = "s3", backend+`key = "${path_relative_to_include()}/terraform.tfstate"`
	}
	files := map[string]string{
		"modules/unit/main.tf": s.module(),
		"common.hcl":           fmt.Sprintf("locals {\n  tags = { tree = %q, release = get_env(\"RELEASE\", \"1\") }\n}\n", filepath.Base(dir)),
		"root.hcl": fmt.Sprintf(`locals {
  common = read_terragrunt_config(find_in_parent_folders("common.hcl"))
}
remote_state {
  backend  = %q
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config = {
    %s
  }
}
inputs = { tags = merge(local.common.locals.tags, { unit = path_relative_to_include() }) }
`, kind, config),
	}
	for n := range s.units {
		text := "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = \"../../../modules//unit\"\n}\n"
		var ids []string
		for _, producer := range s.producers(n) {
			text += fmt.Sprintf("dependency \"d%d\" {\n  config_path = \"../../../%s\"\n}\n", producer, unitPath(producer))
			ids = append(ids, fmt.Sprintf("dependency.d%d.outputs.id", producer))
		}
		files[unitPath(n)+"/terragrunt.hcl"] = text + "inputs = { upstream = [" + strings.Join(ids, ", ") + "] }\n"
	}
	return sandbox.Write(dir, files)
}
