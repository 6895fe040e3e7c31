package stack_test

import (
	"fmt"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/rewrite"
)

func TestFormatLeavesOtherToolsFiles(t *testing.T) {
	tr := newTree(t, `
-- stackrun.hcl --
engine="tofu"
-- env.hcl --
locals { a=1 }
-- vault/team.hcl --
path "kv/*"
{ }
-- image.pkr.hcl --
locals { a=1 }
-- app/a.tftest.hcl --
run "a" { command=plan }
`)
	tr.write("app/secret.tfvars", "\x00GITCRYPT\x00\xff")
	format := func(q stack.Query) string {
		files, err := rewrite.Format(t.Context(), tr.project(), q, false)
		tr.must(err)
		return fmt.Sprint(files)
	}
	equal(t, format(all), "[app/a.tftest.hcl stackrun.hcl]")
	equal(t, format(named("image.pkr.hcl")), "[image.pkr.hcl]")
	tr.unit("u")
	equal(t, format(all), "[app/a.tftest.hcl env.hcl stackrun.hcl]")
}
