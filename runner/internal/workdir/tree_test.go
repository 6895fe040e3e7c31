package workdir

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

// A tree is a checkout in a temporary folder. Its methods take paths from its root, or absolute ones.
type tree struct {
	*testing.T
	root    string
	fetches int
}

// newTree takes pairs of a name and contents. It always has the unit "u" and the module "m".
func newTree(t *testing.T, files ...string) *tree {
	t.Parallel()
	tr := &tree{T: t, root: filepath.Join(must(filepath.EvalSymlinks(t.TempDir())), "my répo")}
	tr.write(".git/HEAD", "", "u/terragrunt.hcl", "# u", "m/main.tf", "# m")
	tr.write(files...)
	return tr
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (t *tree) at(names ...string) string {
	if filepath.IsAbs(names[0]) {
		return filepath.Join(names...)
	}
	return filepath.Join(t.root, filepath.Join(names...))
}

func (t *tree) write(files ...string) {
	for pair := range slices.Chunk(files, 2) {
		check(os.MkdirAll(filepath.Dir(t.at(pair[0])), 0o755))
		check(os.WriteFile(t.at(pair[0]), []byte(pair[1]), 0o644))
	}
}

func (t *tree) remove(name string)       { check(os.RemoveAll(t.at(name))) }
func (t *tree) move(from, to string)     { check(os.Rename(t.at(from), t.at(to))) }
func (t *tree) link(name, target string) { check(os.Symlink(target, t.at(name))) }
func (t *tree) copy(from, to string)     { check(os.CopyFS(t.at(to), os.DirFS(t.at(from)))) }

func (t *tree) moveCheckout() {
	t.move(t.root, t.root+" moved")
	t.root += " moved"
}

const absent = "(absent)"

func (t *tree) read(names ...string) string {
	text, err := os.ReadFile(t.at(names...))
	if err != nil {
		return absent
	}
	return string(text)
}

func (t *tree) expect(dir, name, want string) {
	t.Helper()
	if got := t.read(dir, name); got != want {
		t.Errorf("%s holds %q, want %q", t.at(dir, name), got, want)
	}
}

// expectFiles leaves out the notes that stackrun and Terragrunt keep.
func (t *tree) expectFiles(dir, want string) {
	t.Helper()
	var names []string
	check(fs.WalkDir(os.DirFS(t.at(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && isBookkeeping(entry.Name()) {
			return skip(entry)
		} else if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	if got := strings.Join(names, " "); got != want {
		t.Errorf("files: %s\nwant:  %s", got, want)
	}
}

// config takes a source such as "m" or "modules//net". A unit without one is its own source.
func (t *tree) config(source string, generate ...stack.Generate) *stack.Config {
	dir, subdir, _ := strings.Cut(source, "//")
	return &stack.Config{Source: stack.Source{Dir: t.at(dir), Subdir: subdir}, CopyLockFile: true, Generate: generate}
}

// remote is the folder "net" of a repository whose revisions are the folders of "remote".
func remote(ref string, generate ...stack.Generate) *stack.Config {
	return &stack.Config{Source: stack.Source{Remote: "git::https://git.invalid/repo.git?ref=" + ref, Subdir: "net"}, Generate: generate}
}

// unit takes the path of a unit's folder, or of a unit file with any name.
func (t *tree) unit(path string) *stack.Unit {
	// Any unit of the project will do to stand for it.
	t.write("any/terragrunt.hcl", "# any", "any/main.tf", "")
	defer t.remove("any")
	u := must(must(stack.Open(t.root, stack.Options{})).Select(t.Context(), stack.Query{Selectors: []string{"any"}})).Units[0]
	u.Dir, u.File = t.at(path), t.at(path, "terragrunt.hcl")
	if filepath.Ext(path) == ".hcl" {
		u.Dir, u.File = filepath.Dir(t.at(path)), t.at(path)
	}
	u.ID = t.at(path)
	return u
}

func (t *tree) spec(unit string, config *stack.Config) Spec {
	return Spec{Unit: t.unit(unit), Config: config, Run: NewRun(t.TempDir()), Fetch: func(_ context.Context, address string) (string, error) {
		t.fetches++
		_, ref, _ := strings.Cut(address, "ref=")
		return t.at("remote", ref), nil
	}}
}

func (t *tree) prepareSpec(spec Spec) *Dir {
	t.Helper()
	dir, err := Prepare(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func (t *tree) prepare(unit string, config *stack.Config) *Dir {
	t.Helper()
	return t.prepareSpec(t.spec(unit, config))
}

func (t *tree) refuses(unit string, config *stack.Config, words ...string) {
	t.Helper()
	_, err := Prepare(t.Context(), t.spec(unit, config))
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error %v lacks %q", err, word)
		}
	}
}

// terragruntRan leaves the files and notes of Terragrunt 1.0.6, and returns its working directory.
func (t *tree) terragruntRan(unit string, config *stack.Config, files ...string) string {
	at := must(locate(t.at(unit), config))
	manifest := func(path string, names ...string) {
		var text bytes.Buffer
		list := gob.NewEncoder(&text)
		for _, name := range names {
			check(list.Encode(manifestEntry{Path: filepath.Join(at.copyPath(), name)}))
		}
		t.write(path, text.String())
	}
	var names []string
	for pair := range slices.Chunk(files, 2) {
		t.write(filepath.Join(at.copyPath(), pair[0]), pair[1])
		names = append(names, pair[0])
	}
	if at.local != "" {
		manifest(filepath.Join(at.root, sourceManifest), names...)
	}
	manifest(filepath.Join(at.copyPath(), unitManifest), "terragrunt.hcl")
	t.write(filepath.Join(at.copyPath(), "terragrunt.hcl"), t.read(unit, "terragrunt.hcl"), filepath.Join(at.root, revisionFile), at.revision)
	return at.copyPath()
}

func stateText(lineage string, serial int) string {
	return fmt.Sprintf(`{"version": 4, "lineage": %q, "serial": %d, "resources": [{"name": "r%[2]d"}]}`, lineage, serial)
}

func onBothEngines(t *testing.T, test func(tr *tree, engine func(dir string, args ...string) string)) {
	for _, program := range testenv.Engines() {
		t.Run(program, func(t *testing.T) {
			test(newTree(t), func(dir string, args ...string) string {
				t.Helper()
				cmd := exec.Command(program, args...)
				cmd.Dir = dir
				cmd.Env = append(cmd.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color", "TF_INPUT=0")
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s %v: %v\n%s", program, args, err, out)
				}
				return string(out)
			})
		})
	}
}
