package stack_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

// keyedTree has net <- db <- app, committed, with state keys that follow their paths.
func keyedTree(t *testing.T, backend string) tree {
	tr := newTree(t, "net\ndb: net\napp: db\n-- .gitignore --\n*.tfstate\nignored.txt\n-- ignored.txt --\nb")
	tr.write("root.hcl", "remote_state {\n"+backend+"\ngenerate = { path = \"b.tf\", if_exists = \"overwrite\" }\n}\n")
	for _, dir := range []string{"net", "db", "app"} {
		tr.write(dir+"/terragrunt.hcl", tr.read(dir+"/terragrunt.hcl")+"include { path = find_in_parent_folders(\"root.hcl\") }\n")
	}
	tr.commit()
	return tr
}

const keyedS3 = `backend = "s3"
config = { bucket = trimspace(file("${get_repo_root()}/ignored.txt")), key = "${basename(get_repo_root())}/${path_relative_to_include()}" }`

func (tr tree) setting(u *stack.Unit, name string) string {
	tr.t.Helper()
	config, err := u.Evaluate(tr.t.Context(), stack.Request{SkipInputs: true})
	tr.must(err)
	return config.Backend.Config[name].AsString()
}

func removed(selectors ...string) stack.Query {
	return stack.Query{Removed: true, ChangedSince: "HEAD", Selectors: selectors}
}

func TestRemovedUnitsComeFromTheirCommit(t *testing.T) {
	tr := keyedTree(t, keyedS3)
	tr.git("rm", "-rq", "db", "app")
	s := tr.pick(".", removed())
	equal(t, waves(t, s), "db | app")
	equal(t, tr.setting(s.Units[0], "key"), filepath.Base(tr.root)+"/db")
	equal(t, s.Units[0].Dependencies[0].Unit.Dir, tr.path("net"))
	equal(t, paths(tr.pick(".", removed("db")).Dependents(t.Context())), "app")

	_, err := tr.try(".", removed("typo"))
	says(t, err, "No unit that was removed")
	_, err = tr.try(".", named("db"))
	says(t, err, "destroy --removed --changed-since HEAD db")
	tr.commit()
	_, err = tr.try(".", named("db"))
	says(t, err, `"db" was removed`)
}

func TestRemovedUnitsThatAreRefused(t *testing.T) {
	const fixed = "backend = \"s3\"\nconfig = { bucket = \"b\", key = replace(path_relative_to_include(), \"web\", \"app\") }"
	const reader = "data \"terraform_remote_state\" \"r\" {\nbackend = \"s3\"\nconfig = { bucket = \"b\", key = \"app\" }\n}"
	for _, c := range []struct {
		backend string
		change  func(tree)
		want    string
	}{
		{keyedS3, func(tr tree) { tr.git("rm", "-rq", "db") }, "app: app/terragrunt.hcl:1: The unit still reads db"},
		{fixed, func(tr tree) { tr.git("rm", "-rq", "app"); tr.write("net/r.tf", reader) }, "net/r.tf:1: The unit still reads app"},
		{fixed, func(tr tree) { tr.git("mv", "app", "web") }, "belongs to web"},
		{keyedS3, func(tr tree) { tr.git("sparse-checkout", "set", "net") }, "the checkout is sparse"},
		{keyedS3, func(tr tree) { tr.git("rm", "-rq", "app"); tr.write("live/terragrunt.stack.hcl", "unit {") }, "live/terragrunt.stack.hcl:1"},
		{"backend = \"local\"\nconfig = {}", func(tr tree) { tr.git("rm", "-rq", "app") }, "Its state was local"},
	} {
		tr := keyedTree(t, c.backend)
		c.change(tr)
		_, err := tr.try(".", removed())
		says(t, err, c.want)
	}
}

func TestARootModuleThatIsOnlyPassedOverIsNotRemoved(t *testing.T) {
	tr := newTree(t, "-- .gitignore --\n")
	for _, dir := range []string{"kept", "gone"} {
		tr.write(dir+"/main.tf", fmt.Sprintf("terraform {\nbackend \"s3\" {\nbucket = \"b\"\nkey = %q\n}\n}\n", dir))
	}
	tr.commit()
	tr.git("rm", "-rq", "gone")
	tr.write("first/terragrunt.hcl", "")
	equal(t, paths(tr.pick(".", removed()).Units), "gone")
}

func TestAMovedUnitIsNoRenameOfALookalike(t *testing.T) {
	tr := keyedTree(t, keyedS3)
	tr.move("db", "pg")
	tr.must(os.Rename(tr.path("app/terragrunt.hcl"), tr.path("pg/terragrunt.hcl")))
	tr.write("pg/terragrunt.hcl", strings.Replace(tr.read("pg/terragrunt.hcl"), "../pg", "../net", 1))
	tr.must(os.RemoveAll(tr.path("app")))
	equal(t, paths(tr.pick(".", removed()).Units), "app")
}

func TestARemovedUnitKeepsItsLocalState(t *testing.T) {
	tr := keyedTree(t, "backend = \"local\"\nconfig = { path = \"${get_repo_root()}/states/${path_relative_to_include()}.tfstate\" }")
	tr.git("rm", "-rq", "app")
	equal(t, tr.setting(tr.pick(".", removed()).Units[0], "path"), tr.path("states/app.tfstate"))
}

func TestFormersWithAndWithoutHistory(t *testing.T) {
	tr := keyedTree(t, keyedS3)
	formers := func() string {
		var keys []string
		own := tr.pick("data/pg", stack.Query{})
		for former, err := range own.Project.History().Formers(t.Context(), own.Units[0], nil) {
			tr.must(err)
			keys = append(keys, fmt.Sprint(filepath.Base(tr.setting(former.Unit, "key")), " ", former.Unit.Dependencies[0].Unit.Dir == tr.path("net")))
		}
		return strings.Join(keys, ", ")
	}
	tr.move("db", "data/pg")
	s := tr.pick("data/pg", stack.Query{})
	_, err := s.Project.Select(t.Context(), removed()) // which must leave a former unit its edges
	tr.must(err)
	for former, err := range s.Project.History().Formers(t.Context(), s.Units[0], nil) {
		tr.must(err)
		equal(t, len(former.Unit.Dependencies), 1)
	}
	equal(t, formers(), "db true")
	equal(t, len(tr.pick(".", removed()).Units)+len(tr.pick(".", stack.Query{ChangedSince: "HEAD"}).Removed), 0)
	tr.commit()
	tr.commit()
	equal(t, formers(), "db true")
	tr.must(os.RemoveAll(tr.path(".git")))
	tr.commit()
	equal(t, formers(), "db true")
}

func TestRenamesThatGitShows(t *testing.T) {
	tr := newTree(t, "old/a\nold/b\nother")
	tr.commit()
	renames := func(dir string) (found string) {
		own := tr.pick(dir, stack.Query{})
		for rename, err := range own.Project.History().Renames(t.Context(), own.Units[0], nil, true) {
			tr.must(err)
			found += rename.Unit.Path + " "
		}
		return found
	}
	tr.must(os.Rename(tr.path("old"), tr.path("new")))
	equal(t, renames("new/b"), "../../old/b ")
	equal(t, renames("other"), "")
	tr.commit()
	tr.commit()
	equal(t, renames("new/a"), "../../old/a ")
	tr.git("mv", "new/b", "new/c")
	tr.commit()
	equal(t, renames("new/c"), "../b ../../old/b ")
	tr.write("stackrun.hcl", "moved {\n from = \"old\"\n to = \"new\"\n}\n")
	equal(t, renames("new/a"), "")
}
