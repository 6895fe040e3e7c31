package stack_test

import (
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestBrokenUnitsHideNothing(t *testing.T) {
	tr := newTree(t, `
net
app: net
stale: gone net
reader: stale
ring1: ring2
ring2: ring1
stacks/early: env/late
env/late
-- typo/terragrunt.hcl --
inputs = {
-- lost/terragrunt.hcl --
terraform { source = "../nowhere" }
-- live/terragrunt.stack.hcl --
`+component("unit", "db", "absent", ""))
	p, err := stack.Open(tr.root, stack.Options{})
	tr.must(err)
	s, err := p.SelectDespiteFaults(t.Context(), all)
	tr.must(err)
	equal(t, waves(t, s), "lost net ring1 stacks/early typo | app env/late ring2 stale | reader")
	var broken []string
	for _, u := range s.Units {
		if s.Fault(u) != "" {
			broken = append(broken, u.Path)
		}
	}
	equal(t, strings.Join(broken, " "), "ring1 stacks/early typo ring2 stale")
	err = s.Check(t.Context()).Err()
	says(t, err, "Dependency cycle", "goes against the layers", "typo/terragrunt.hcl", "The source nowhere", `"db" cannot be generated`)
	equal(t, strings.Count(err.Error(), "gone does not exist"), 1)

	_, err = p.Select(t.Context(), named("ring1"))
	says(t, err, "Dependency cycle")
	_, err = p.SelectDespiteFaults(t.Context(), named("nett"))
	says(t, err, "No unit matches")
}
