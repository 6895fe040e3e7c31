package workdir

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// The names are those that Terragrunt 1.0.6 chose for the same paths.
func TestFolderNames(t *testing.T) {
	for text, want := range map[string]string{
		"/tmp/wdx/a é/u":          "lPprauSufLaY1isCdj6lnZ6k3a4",
		fileURL("/tmp/wdx/a é/m"): "wqy0yl3jXox-EFaCTgdt9MZrjM0",
	} {
		if got := pathHash(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	tr := newTree(t, "m/net/main.tf", "")
	config := tr.config("m//net")
	below := filepath.Join(pathHash(tr.at("u")), pathHash(fileURL(tr.at("m"))), "net")
	for _, downloads := range []string{tr.at("u/.terragrunt-cache"), tr.at("downloads")} {
		config.DownloadDir = downloads
		if got, want := tr.prepare("u", config).Path, filepath.Join(downloads, below); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCopyRules(t *testing.T) {
	const usual = "main.tf r.md sub/a.md sub/b terragrunt.hcl"
	for _, c := range []struct {
		include, exclude []string
		want             string
	}{
		{nil, nil, usual},
		{[]string{".dot"}, nil, ".dot " + usual},
		{[]string{"**/.dot"}, nil, ".dot main.tf r.md sub/.dot sub/a.md sub/b terragrunt.hcl"},
		{[]string{".d"}, nil, ".d/.g .d/deep/h " + usual},
		{[]string{".d/deep/h"}, nil, ".d/deep/h " + usual},
		{nil, []string{"*.md"}, "main.tf sub/a.md sub/b terragrunt.hcl"},
		{nil, []string{"**/*.md"}, "main.tf sub/b terragrunt.hcl"},
		{[]string{"sub/b"}, []string{"{sub,r.md}"}, "main.tf terragrunt.hcl"},
	} {
		t.Run(c.want, func(t *testing.T) {
			tr := newTree(t)
			for _, name := range []string{".dot", ".d/.g", ".d/deep/h", "r.md", "sub/.dot", "sub/a.md", "sub/b", ".terraform/x", ".stackrun/run.lock"} {
				tr.write("m/"+name, "")
			}
			config := tr.config("m")
			config.IncludeInCopy, config.ExcludeFromCopy = c.include, c.exclude
			tr.expectFiles(tr.prepare("u", config).Path, c.want)
		})
	}
}

func TestCopyFollowsItsOriginals(t *testing.T) {
	tr := newTree(t, "m/both.tf", "module's", "u/both.tf", "unit's", "m/old/x.tf", "", "m/turns", "", "m/run.sh", "", "shared.tf", "shared")
	tr.link("m/linked.tf", "../shared.tf")
	tr.link("m/dangling", "nowhere")
	dir := tr.prepare("u", tr.config("m")).Path
	tr.expect(dir, "both.tf", "unit's")
	tr.expect(dir, "linked.tf", "shared")

	tr.write(dir+"/made-by-a-resource", "", dir+"/linked.tf", "edited", "m/main.tf", "# M")
	for _, name := range []string{"u/both.tf", "m/old", "m/turns"} {
		tr.remove(name)
	}
	tr.write("m/turns/folder", "")
	check(os.Chmod(tr.at("m/run.sh"), 0o755))
	if !tr.prepare("u", tr.config("m")).SourceChanged {
		t.Error("the source has changed")
	}
	tr.expectFiles(dir, "both.tf linked.tf made-by-a-resource main.tf run.sh terragrunt.hcl turns/folder")
	tr.expect(dir, "both.tf", "module's")
	tr.expect(dir, "linked.tf", "shared")
	tr.expect(dir, "main.tf", "# M")
	if mode := must(stat(dir + "/run.sh")).perm(); mode != 0o755 {
		t.Errorf("run.sh has mode %v", mode)
	}
}

func TestOnlyWhatDiffersIsWritten(t *testing.T) {
	tr := newTree(t, "m/other.tf", "", "m/sub/x", "")
	config := tr.config("m", block("backend.tf", "overwrite"))
	dir := tr.prepare("u", config).Path
	stamps := func() map[string]stamp {
		all := map[string]stamp{}
		check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !isBookkeeping(name) {
				all[name] = must(stat(filepath.Join(dir, name)))
			}
			return err
		}))
		return all
	}
	before := stamps()
	tr.write("m/other.tf", "") // as a checkout of the same text does
	if tr.prepare("u", config).SourceChanged || !maps.Equal(before, stamps()) {
		t.Error("an unchanged copy was written")
	}
	tr.write(dir+"/"+recordFile, "{damaged", "m/main.tf", "# M")
	tr.prepare("u", config)
	for name, now := range stamps() {
		if written := now != before[name]; written != (name == "main.tf") {
			t.Errorf("%s: written is %t", name, written)
		}
	}
}

func TestHooksKeepTheirEditsUntilTheSourceChanges(t *testing.T) {
	tr := newTree(t, "m/patched.tf", "original", "m/deleted.tf", "original", "u/own", "original")
	config := tr.config("m")
	config.Hooks = []stack.Hook{{Name: "patch"}}
	dir := tr.prepare("u", config).Path
	tr.write(dir+"/patched.tf", "half patched")
	afterFailure := tr.prepare("u", config)
	if tr.expect(dir, "patched.tf", "original"); !afterFailure.SourceChanged {
		t.Error("hooks that failed are not run again")
	}
	check(afterFailure.SourceHooksRan())
	tr.write(dir+"/patched.tf", "patched", dir+"/own", "patched")
	tr.remove(dir + "/deleted.tf")
	tr.prepare("u", config)
	tr.expect(dir, "patched.tf", "patched")
	tr.expect(dir, "deleted.tf", absent)
	tr.expect(dir, "own", "original")

	tr.write("m/main.tf", "# M")
	tr.prepare("u", config)
	tr.expect(dir, "patched.tf", "original")
	tr.expect(dir, "deleted.tf", "original")
}

func TestBadSources(t *testing.T) {
	tr := newTree(t, "up/sub/x", "", "pair/x", "")
	tr.link("up/sub/loop", "..")
	tr.link("pair/a", "b")
	tr.link("pair/b", "a")
	tr.refuses("u", tr.config("up"), "sub/loop", "loop: remove the link")
	tr.refuses("u", tr.config("pair"), "pair/a", "loop: remove the link")
	tr.refuses("u", tr.config("missing"), "terraform.source", "missing")
	tr.refuses("u", tr.config("m//nothing"), `no folder "nothing"`)
	tr.refuses("u", tr.config("m//../up"), "outside the source")
	tr.refuses("u", &stack.Config{Unknown: []string{"terraform.source"}}, "not known yet")
	config := tr.config("up")
	config.ExcludeFromCopy = []string{"["}
	tr.refuses("u", config, "not a valid pattern")
	config.ExcludeFromCopy = []string{"sub/loop"}
	tr.expectFiles(tr.prepare("u", config).Path, "sub/x terragrunt.hcl")
}

func TestSourceThatHoldsTheUnitIsNotCopiedIntoItself(t *testing.T) {
	tr := newTree(t, "v/terragrunt.hcl", "")
	for range 2 {
		for _, unit := range []string{"v", "u"} {
			config := tr.config(".//m")
			config.DownloadDir = tr.at(unit, "downloads")
			tr.expectFiles(filepath.Dir(tr.prepare(unit, config).Path), "m/main.tf m/terragrunt.hcl u/terragrunt.hcl v/terragrunt.hcl")
		}
	}
}

func TestLockFileGoesBack(t *testing.T) {
	tr := newTree(t, "shared.lock", "old")
	tr.link("u/"+lockfile.Name, "../shared.lock")
	config := tr.config("m")
	config.CopyLockFile = false
	dir := tr.prepare("u", config)
	tr.expect(dir.Path, lockfile.Name, "old")
	tr.write(tr.at(dir.Path, lockfile.Name), "extended")
	check(dir.CopyLockFileBack())
	tr.expect("u", lockfile.Name, "old")

	dir = tr.prepare("u", tr.config("m"))
	check(dir.CopyLockFileBack())
	tr.expect(".", "shared.lock", "extended")

	tr.write("shared.lock", "pulled")
	tr.expect(tr.prepare("u", config).Path, lockfile.Name, "pulled")
	tr.remove("u/" + lockfile.Name)
	tr.expect(tr.prepare("u", config).Path, lockfile.Name, absent)
}

func TestRemoteSourceIsFetchedOnlyWhenNeeded(t *testing.T) {
	tr := newTree(t, "remote/v1/net/main.tf", "1", "remote/v1/net/old.tf", "", "remote/v1/net/.dot", "", "remote/v2/net/main.tf", "2")
	step := func(spec Spec, fetches int, files string) string {
		t.Helper()
		dir := tr.prepareSpec(spec).Path
		tr.expectFiles(dir, files)
		if tr.fetches != fetches {
			t.Fatalf("%d fetches, want %d", tr.fetches, fetches)
		}
		return dir
	}
	step(tr.spec("u", remote("v1")), 1, ".dot main.tf old.tf terragrunt.hcl")
	tr.write("u/main.tf", "unit's")
	step(tr.spec("u", remote("v1")), 1, ".dot main.tf old.tf terragrunt.hcl")
	tr.remove("u/main.tf")
	dir := step(tr.spec("u", remote("v1")), 2, ".dot main.tf old.tf terragrunt.hcl")
	tr.expect(dir, "main.tf", "1")

	tr.write(dir+"/"+defaultState, stateText("a", 1))
	update := tr.spec("u", remote("v2"))
	step(update, 3, "main.tf terraform.tfstate terragrunt.hcl")
	tr.write("remote/v2/net/main.tf", "moved on")
	update.UpdateSource, update.Run = true, NewRun("")
	tr.expect(step(update, 4, "main.tf terraform.tfstate terragrunt.hcl"), "main.tf", "moved on")
	tr.expect(dir, defaultState, stateText("a", 1))
}

func TestLinkInADownloadLeadsToNoWriteOutside(t *testing.T) {
	tr := newTree(t, "remote/v1/net/main.tf", "", "u/out/x", "unit's", "precious/x", "precious")
	tr.link("remote/v1/net/out", tr.at("precious"))
	tr.refuses("u", remote("v1"), "out/x")
	tr.expect("precious", "x", "precious")
}

func TestTakingOverFromTerragrunt(t *testing.T) {
	tr := newTree(t, "remote/v2/net/main.tf", "2")
	dir := tr.terragruntRan("u", tr.config("m"), "main.tf", "stale", "gone.tf", "", defaultState, stateText("a", 1))
	tr.write(dir+"/provider.tf", signed, dir+"/key.pem", "")
	tr.prepare("u", tr.config("m"))
	tr.expectFiles(dir, "key.pem main.tf terraform.tfstate terragrunt.hcl")
	// Terragrunt deletes what its manifest lists, and copies again if it finds no revision.
	if listed := readManifest(filepath.Join(dir, sourceManifest)); len(listed) != 1 || listed[0].Path != dir+"/main.tf" {
		t.Errorf("the manifest lists %v", listed)
	}
	tr.expect(dir, revisionFile, absent)

	tr.write("v/terragrunt.hcl", "")
	dir = tr.terragruntRan("v", remote("v1"), "main.tf", "1", "old.tf", "", "key.pem", "")
	if tr.prepare("v", remote("v1")); tr.fetches != 0 {
		t.Error("what Terragrunt had fetched was fetched again")
	}
	tr.prepare("v", remote("v2"))
	tr.expectFiles(dir, "key.pem main.tf terragrunt.hcl")
	tr.expect(filepath.Dir(dir), revisionFile, pathHash("ref=v2"))
}

func TestDigest(t *testing.T) {
	for _, kind := range []string{"copied", "in place", "plain"} {
		t.Run(kind, func(t *testing.T) {
			tr := newTree(t, "u/data.txt", "1")
			code := "m/main.tf"
			if kind != "copied" {
				tr.write("u/main.tf", `module "m" { source = "../m" }`)
			}
			digest := func() string {
				generated := block("backend.tf", "overwrite")
				generated.Contents = "# " + tr.at("states")
				spec := tr.spec("u", tr.config(map[bool]string{true: "m", false: "u"}[kind == "copied"], generated))
				spec.Unit.Plain, spec.Ignore = kind == "plain", []string{tr.at("u/report.json"), tr.at("u/plans")}
				dir := tr.prepareSpec(spec)
				if kind == "copied" {
					tr.expect(dir.Path, "report.json", absent)
				}
				return dir.Digest()
			}
			first := digest()
			tr.write("u/report.json", "", "u/plans/u.tfplan", "", "u/.stackrun/log", "", "u/"+lockfile.Name, "", "u/"+defaultState, stateText("a", 1))
			tr.moveCheckout()
			if digest() != first {
				t.Error("the digest changed with the checkout's place, or with files that runs leave")
			}
			seen := map[string]bool{first: true}
			for _, name := range []string{code, "u/data.txt", "u/new.auto.tfvars"} {
				tr.write(name, "# 2")
				if now := digest(); seen[now] {
					t.Errorf("the digest misses %s", name)
				} else {
					seen[now] = true
				}
			}
		})
	}
}

func BenchmarkWarmPrepare(b *testing.B) {
	root := b.TempDir()
	for i := range 200 {
		path := filepath.Join(root, "m", string(rune('a'+i%10)), string(rune('a'+i/10))+".tf")
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(`variable "x" {}`), 0o644))
	}
	spec := Spec{Run: NewRun(""), Unit: &stack.Unit{Dir: filepath.Join(root, "u")}, Config: &stack.Config{Source: stack.Source{Dir: filepath.Join(root, "m"), Subdir: "a"}}}
	must(Prepare(b.Context(), spec))
	for b.Loop() {
		spec.Run = NewRun("")
		must(Prepare(b.Context(), spec)).Digest()
	}
}
