package stack_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
)

const netState = `address = "http://127.0.0.1/net"`

func TestFetchedModulesMakeEdges(t *testing.T) {
	repository := newTree(t, "")
	repository.write("reader/main.tf", "variable \"at\" {}\n"+remoteState("http", "config = { address = var.at }")+"\noutput \"o\" { value = data.terraform_remote_state.r.outputs.id }")
	repository.write("net/main.tf", backend("http", netState)+"\noutput \"id\" { value = 1 }")
	repository.commit()
	at := func(dir string) string {
		return fmt.Sprintf("source = \"git::file://%s//%s?ref=main\"\n", repository.root, dir)
	}
	const input = "at = \"http://127.0.0.1/net\"\n"
	local := "-- net/terragrunt.hcl --\n-- net/main.tf --\n" + repository.read("net/main.tf") + "\n"
	reader := "-- app/terragrunt.hcl --\nterraform {\n" + at("reader") + "}\ninputs = {\n" + input + "}\n"
	for name, c := range map[string]struct{ files, instance string }{
		"the source":             {local + reader, "data.terraform_remote_state.r"},
		"the owner's source too": {reader + "-- net/terragrunt.hcl --\nterraform {\n" + at("net") + "}\n", "data.terraform_remote_state.r"},
		"a child module":         {local + "-- app/terragrunt.hcl --\n-- app/main.tf --\nmodule \"m\" {\n" + at("reader") + input + "}\n", "module.m.data.terraform_remote_state.r"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, c.files)
			tr.online = true
			s := tr.pick("", all)
			equal(t, waves(t, s), "net | app")
			edge := s.Units[1].Dependencies[0]
			equal(t, edge.Instance, c.instance)
			equal(t, edge.Reads[0].Name, "id")
			equal(t, edge.At.File, "git::file://"+repository.root+"//reader/main.tf?ref=main")
			equal(t, paths(tr.pick("", named("net")).Dependents(t.Context())), "app")

			tr.commit()
			tr.write("net/new.tf", "")
			equal(t, paths(tr.pick("", sinceMain).Units), "net app")
		})
	}
}

func TestOfflineDownloadsNothingAndSaysSo(t *testing.T) {
	module := newTree(t, "-- m/main.tf --\n"+remoteState("http", "config = { "+netState+" }"))
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		archive := zip.NewWriter(w)
		module.must(errors.Join(archive.AddFS(os.DirFS(module.path("m"))), archive.Close()))
	}))
	defer server.Close()
	tr := newTree(t, "net\n-- net/backend.tf --\n"+backend("http", netState))
	for _, unit := range []string{"a", "b"} {
		tr.write(unit+"/terragrunt.hcl", fmt.Sprintf("terraform { source = %q }", server.URL+"/m.zip"))
	}
	s := tr.pick("", all)
	equal(t, fmt.Sprint(waves(t, s), "; ", s.Unread(), "; ", downloads.Load()), "a b net; a, b; 0")
	tr.online = true
	s = tr.pick("", all)
	equal(t, fmt.Sprint(waves(t, s), "; ", s.Unread(), "; ", downloads.Load()), "net | a b; ; 1")
}

func TestAnInstalledModuleIsReadWhileItIsTheOneCalled(t *testing.T) {
	tr := newTree(t, `net
app
-- app/.terraform/modules/modules.json --
{"Modules": [{"Key": "m", "Source": "registry.opentofu.org/a/b/c", "Version": "1.0.0", "Dir": ".terraform/modules/m"}]}
-- app/.terraform/modules/m/main.tf --
`+remoteState("http", "config = { "+netState+" }")+"\n-- net/backend.tf --\n"+backend("http", netState))
	tr.write("app/main.tf", "")
	tr.must(os.Remove(tr.path("app/terragrunt.hcl")))
	tr.write("stackrun.hcl", `unit "app" {}`)
	for version, want := range map[string]string{"1.0.0": "net | app", "~> 1.0": "net | app", "2.0.0": "app net", "~> 2.0": "app net"} {
		tr.write("app/main.tf", fmt.Sprintf("module \"m\" {\n source = \"a/b/c\"\n version = %q\n}", version))
		equal(t, waves(t, tr.pick("", all)), want)
	}
	tr.write("app/main.tf", `module "m" { source = "a/b/c" }`)
	for _, other := range []string{"registry.opentofu.org/aa/b/c", "private.invalid/a/b/c"} {
		tr.write("app/.terraform/modules/modules.json", fmt.Sprintf(`{"Modules": [{"Key": "m", "Source": %q, "Version": "1.0.0", "Dir": ".terraform/modules/m"}]}`, other))
		equal(t, waves(t, tr.pick("", all)), "app net")
	}
}

func TestAComputedSourceMakesEdges(t *testing.T) {
	reader := remoteState("http", "config = { "+netState+" }")
	repository := newTree(t, "-- main.tf --\n"+reader)
	repository.commit()
	for _, source := range []string{"git::file://" + repository.root + "?ref=main", "./reader"} {
		tr := newTree(t, "net\n-- net/backend.tf --\n"+backend("http", netState)+"\n-- app/reader/main.tf --\n"+reader)
		tr.online = true
		tr.write("app/terragrunt.hcl", fmt.Sprintf("inputs = { from = %q }", source))
		tr.write("app/main.tf", "variable \"from\" {}\nmodule \"m\" { source = var.from }")
		equal(t, waves(t, tr.pick("", all)), "net | app")
	}
}
