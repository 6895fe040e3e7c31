package stack_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/stack"
)

const selfContained = `
-- catalog/modules/db/main.tf --
-- catalog/units/db/terragrunt.hcl --
terraform {
  source                 = "../..//modules/db"
  update_source_with_cas = true
  mutable                = true
}
-- catalog/stacks/data/terragrunt.stack.hcl --
unit "db" {
  source                 = "../..//units/db"
  path                   = "db"
  update_source_with_cas = true
}
`

func fromCatalog(source string) string {
	return fmt.Sprintf("-- live/terragrunt.stack.hcl --\nstack \"data\" {\n  source = %q\n  path = \"data\"\n  mutable = true\n}\n", source)
}

func TestSourcesRelativeToACatalog(t *testing.T) {
	const db = "live/.terragrunt-stack/data/.terragrunt-stack/db"
	remote := newTree(t, selfContained)
	remote.commit()
	repository := "git::file://" + remote.root
	tr := newTree(t, fromCatalog(repository+"//catalog/stacks/data?ref=main"))
	equal(t, tr.generated(db, stack.Request{}).Source, stack.Source{Remote: repository + "?ref=main", Subdir: "catalog/modules/db"})

	for _, source := range []string{"../catalog//stacks/data", "../catalog/stacks/data"} {
		tr = newTree(t, selfContained+fromCatalog(source))
		equal(t, tr.generated(db, stack.Request{}).Source, stack.Source{Dir: tr.path("catalog"), Subdir: "modules/db"})
	}
	tr.commit()
	equal(t, len(tr.pick("live", sinceMain).Units), 0)
	tr.write("catalog/modules/db/new.tf", "")
	equal(t, len(tr.pick("live", sinceMain).Units), 1)
}

func TestBadSourcesInAFetchedCatalog(t *testing.T) {
	for source, want := range map[string]string{
		"../../../../db":       "lies outside the source",
		"../../${values.kind}": "line 2 of its terragrunt.stack.hcl has update_source_with_cas",
	} {
		remote := newTree(t, strings.Replace(selfContained, "../..//units/db", source, 1))
		remote.commit()
		_, err := newTree(t, fromCatalog("git::file://"+remote.root+"//catalog/stacks/data")).try("live", all)
		says(t, err, want)
	}
}

func TestTheSourceMapHoldsForComponents(t *testing.T) {
	tr := newTree(t, selfContained+fromCatalog("git::file:///absent.git//stacks/data?ref=v1"))
	t.Setenv("TG_SOURCE_MAP", "git::file:///absent.git="+tr.path("catalog"))
	equal(t, paths(tr.pick("live", all).Units), ".terragrunt-stack/data/.terragrunt-stack/db")
}

func TestAStalledCatalogTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	tr := newTree(t, fromCatalog(server.URL+"/catalog.zip"))
	p, err := stack.Open(tr.path("live"), stack.Options{})
	tr.must(err)
	defer p.Close()
	p.FetchWith(stack.Fetching{Timeout: 10 * time.Millisecond})
	_, err = p.Select(t.Context(), all)
	says(t, err, `terragrunt.stack.hcl:1: "data" cannot be generated`, "timed out after 10ms")
}
