package workdir

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestPreflightFetchesNoSourceThatIsInPlace(t *testing.T) {
	tr := newTree(t, "m/main.tf", `output "id" { value = 1 }`, "v/main.tf", "",
		"v/terragrunt.hcl", "dependency \"u\" { config_path = \"../u\" }\ninputs = { a = dependency.u.outputs.id }")
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			downloads.Add(1)
		}
		archive := zip.NewWriter(w)
		check(archive.AddFS(os.DirFS(tr.at("m"))))
		check(archive.Close())
	}))
	defer server.Close()
	for _, run := range []struct {
		version string
		update  bool
		want    int32
	}{
		{"1", false, 1},
		{"1", false, 0},
		{"1", true, 1},
		{"2", false, 1},
	} {
		tr.write("u/terragrunt.hcl", fmt.Sprintf("terraform { source = \"%s/m.zip?v=%s\" }", server.URL, run.version))
		project := must(stack.Open(tr.root, stack.Options{}))
		project.FetchWith(stack.Fetching{Update: run.update})
		selection := must(project.Select(t.Context(), stack.Query{All: true}))
		check(selection.FetchSources(t.Context()).Err())
		before := downloads.Load()
		u := selection.Units[0]
		tr.prepareSpec(Spec{Unit: u, Config: must(u.Evaluate(t.Context(), stack.Request{})), Fetch: project.Fetch, Run: NewRun(t.TempDir())})
		if after := downloads.Swap(0); before != run.want || after != run.want {
			t.Errorf("version %s: %d downloads before the turn and %d in all, want %d", run.version, before, after, run.want)
		}
		check(project.Close())
	}
}
