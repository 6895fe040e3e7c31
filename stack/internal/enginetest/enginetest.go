// Package enginetest lets tests ask the real engines what they make of some files.
package enginetest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stackrun/stackrun/stack/testenv"
)

// Files maps slash paths to contents.
type Files = map[string]string

// Write puts files in a new folder.
func Write(t testing.TB, files Files) string {
	t.Helper()
	dir := t.TempDir()
	WriteIn(t, dir, files)
	return dir
}

// WriteIn adds files to dir, or replaces them.
func WriteIn(t testing.TB, dir string, files Files) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// An Engine is tofu or terraform, in one folder.
type Engine struct {
	Name, Dir string
	// Env is added to the test's own environment.
	Env []string
	t   *testing.T
}

// Each runs test in parallel for the engines under test, each on its own copy of files.
func Each(t *testing.T, files Files, test func(*testing.T, *Engine)) {
	t.Helper()
	for _, name := range testenv.Engines() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, name, files))
		})
	}
}

// New puts files in a new folder for the named engine. It fails the test if the engine is missing.
func New(t *testing.T, name string, files Files) *Engine {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Fatalf("%v: `make test-tools` installs it", err)
	}
	return &Engine{Name: name, Dir: Write(t, files), t: t}
}

// Try runs the engine, and reports whether it succeeded.
func (e *Engine) Try(stdin string, args ...string) (stdout, stderr string, ok bool) {
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(e.t.Context(), e.Name, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = e.Dir, bytes.NewBufferString(stdin), &out, &errOut
	cmd.Env = append(append(os.Environ(), "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TF_INPUT=0"), e.Env...)
	err := cmd.Run()
	return out.String(), errOut.String(), err == nil
}

// Run gives the output of a command that has to succeed.
func (e *Engine) Run(args ...string) string {
	e.t.Helper()
	stdout, stderr, ok := e.Try("", args...)
	if !ok {
		e.t.Fatalf("%s %q failed:\n%s%s", e.Name, args, stdout, stderr)
	}
	return stdout
}
