package stack_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack"
)

// A tree is a folder of files that a test has written. It counts as a git checkout.
type tree struct {
	t    testing.TB
	root string
	// online lets selections download modules, which must then lie on this machine.
	online bool
}

// newTree writes a txtar archive. Each line before its first file describes a unit
// as "PATH" or "PATH: DEPENDENCY...", with paths from the root.
func newTree(t testing.TB, archive string) tree {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	tr := tree{t: t, root: root}
	tr.write(".git/description", "")
	tr.add(archive)
	return tr
}

func (tr tree) add(archive string) {
	tr.t.Helper()
	parsed := txtar.Parse([]byte(archive))
	for line := range strings.Lines(string(parsed.Comment)) {
		if path, dependencies, _ := strings.Cut(strings.TrimSpace(line), ":"); path != "" {
			tr.unit(path, strings.Fields(dependencies)...)
		}
	}
	for _, file := range parsed.Files {
		tr.write(file.Name, string(file.Data))
	}
}

// unit writes a unit with one line for each dependency, and an output named id.
func (tr tree) unit(path string, dependencies ...string) {
	var text strings.Builder
	for i, dependency := range dependencies {
		relative, _ := filepath.Rel(path, dependency)
		fmt.Fprintf(&text, "dependency \"d%d\" { config_path = %q }\n", i, relative)
	}
	tr.write(path+"/terragrunt.hcl", text.String())
	tr.write(path+"/main.tf", "output \"id\" { value = 1 }\n")
}

func (tr tree) path(name string) string { return filepath.Join(tr.root, name) }

func (tr tree) must(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

func (tr tree) write(name, text string) {
	tr.t.Helper()
	tr.must(os.MkdirAll(filepath.Dir(tr.path(name)), 0o755))
	tr.must(os.WriteFile(tr.path(name), []byte(text), 0o644))
}

// program puts a shell script on PATH.
func (tr tree) program(name, script string) {
	tr.write("bin/"+name, "#!/bin/sh\n"+script+"\n")
	tr.must(os.Chmod(tr.path("bin/"+name), 0o755))
	tr.t.Setenv("PATH", tr.path("bin")+":"+os.Getenv("PATH"))
}

func (tr tree) read(name string) string {
	text, _ := os.ReadFile(tr.path(name))
	return string(text)
}

func (tr tree) git(args ...string) {
	tr.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@invalid"}, args...)...)
	cmd.Dir = tr.root
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if output, err := cmd.CombinedOutput(); err != nil {
		tr.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
}

func (tr tree) commit() {
	tr.git("init", "-q", "-b", "main")
	tr.git("add", "-A")
	tr.git("commit", "-q", "--allow-empty", "-m", "change")
}

// try selects in a newly opened project.
func (tr tree) try(dir string, q stack.Query) (*stack.Selection, error) {
	p, err := stack.Open(tr.path(dir), stack.Options{Offline: !tr.online})
	if err != nil {
		return nil, err
	}
	tr.t.Cleanup(func() { tr.must(p.Close()) })
	return p.Select(tr.t.Context(), q)
}

func (tr tree) pick(dir string, q stack.Query) *stack.Selection {
	tr.t.Helper()
	s, err := tr.try(dir, q)
	tr.must(err)
	return s
}

// only returns the unit in dir.
func (tr tree) only(dir string) *stack.Unit {
	tr.t.Helper()
	return tr.pick(dir, stack.Query{}).Units[0]
}

var all = stack.Query{All: true}

func named(selectors ...string) stack.Query { return stack.Query{Selectors: selectors} }

func paths(units []*stack.Unit) string {
	var list []string
	for _, u := range units {
		list = append(list, u.Path)
	}
	return strings.Join(list, " ")
}

// waves writes the order of a selection as "a b | c".
func waves(t testing.TB, s *stack.Selection) string {
	t.Helper()
	found, err := s.Graph().Waves()
	if err != nil {
		t.Fatal(err)
	}
	var texts []string
	for _, wave := range found {
		texts = append(texts, strings.Join(wave, " "))
	}
	equal(t, paths(s.Units), strings.Join(slices.Concat(found...), " "))
	return strings.Join(texts, " | ")
}

// asJSON writes a value without its marks, with "?" for what is unknown.
func asJSON(t testing.TB, value cty.Value) string {
	t.Helper()
	value, _ = value.UnmarkDeep()
	var plain func(cty.Value) any
	plain = func(v cty.Value) any {
		switch {
		case !v.IsKnown():
			return "?"
		case !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType()):
			members := map[string]any{}
			for name, member := range v.AsValueMap() {
				members[name] = plain(member)
			}
			return members
		case !v.IsNull() && v.CanIterateElements():
			members := []any{}
			for _, member := range v.AsValueSlice() {
				members = append(members, plain(member))
			}
			return members
		}
		return ctyjson.SimpleJSONValue{Value: v}
	}
	text, err := json.Marshal(plain(value))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// says checks that an error has all of these in its text.
func says(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}
