package stack_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

// fetchedProducer makes a tree in which app reads the output idd of db, whose module is in a repository.
func fetchedProducer(t *testing.T, module string) (tr, repository tree) {
	repository = newTree(t, "-- db/main.tf --\n"+module)
	repository.commit()
	tr = newTree(t, "app\n-- app/terragrunt.hcl --\n"+readsIDD)
	tr.write("db/terragrunt.hcl", fmt.Sprintf("terraform { source = \"git::file://%s//db?ref=main\" }\n", repository.root))
	return tr, repository
}

func fetchAndPreflight(t *testing.T, s *stack.Selection) string {
	return summaries(append(s.FetchSources(t.Context()), s.Preflight(t.Context(), false)...))
}

func TestFetchedModulesAreChecked(t *testing.T) {
	for name, c := range map[string]struct{ module, want string }{
		"sound":          {`output "idd" { value = 1 }`, ""},
		"lacks one":      {`output "id" { value = 1 }`, noIDD},
		"broken":         {"\n}", "git::file://REPO//db/main.tf?ref=main:2: Argument or block definition required"},
		"nested too far": {"locals {\n a = " + strings.Repeat("[", 100_000), "git::file://REPO//db/main.tf?ref=main:2: Expression too complex"},
	} {
		t.Run(name, func(t *testing.T) {
			tr, repository := fetchedProducer(t, c.module)
			equal(t, strings.ReplaceAll(fetchAndPreflight(t, tr.pick("", all)), repository.root, "REPO"), c.want)
		})
	}
}

func TestASourceThatCannotBeFetched(t *testing.T) {
	tr, repository := fetchedProducer(t, `output "id" { value = 1 }`)
	equal(t, fetchAndPreflight(t, tr.pick("", named("app"))), noIDD)

	tr.must(os.RemoveAll(repository.path(".git")))
	equal(t, fetchAndPreflight(t, tr.pick("", named("app"))), "")
	equal(t, fetchAndPreflight(t, tr.pick("", named("db"))), "db/terragrunt.hcl:1: The source cannot be fetched")

	// Several units have no order without it.
	tr.online = true
	_, err := tr.try("", all)
	says(t, err, "db/terragrunt.hcl:1: The source cannot be fetched")
}
