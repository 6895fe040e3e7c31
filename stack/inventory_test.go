package stack_test

import (
	"fmt"
	"testing"

	"github.com/stackrun/stackrun/stack/inventory"
)

func TestInventoryListsBothReadsOfARing(t *testing.T) {
	tr := newTree(t, "")
	for own, other := range map[string]string{"a": "b", "b": "a"} {
		tr.write(own+"/main.tf", fmt.Sprintf(`terraform {
  backend "local" {}
}
data "terraform_remote_state" "other" {
  backend = "local"
  config  = { path = "../%s/terraform.tfstate" }
}
output "id" { value = data.terraform_remote_state.other.outputs.id }
`, other))
	}
	units, err := inventory.Of(t.Context(), tr.pick(".", all))
	tr.must(err)
	equal(t, fmt.Sprint(units[0].Reads, units[1].Reads), "map[b:[id]] map[a:[id]]")
}
