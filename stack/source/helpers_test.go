package source

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
)

type files = enginetest.Files

// secret is the credential of every test; no error may show it.
const secret = "s3cret"

// newFetcher keeps the user's own settings and credentials away from the test.
func newFetcher(t *testing.T) *Fetcher {
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "NETRC": "", "XDG_CONFIG_HOME": "", "TF_CLI_CONFIG_FILE": "", "TG_TF_REGISTRY_TOKEN": "",
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file:http", "GIT_ASKPASS": "",
	} {
		t.Setenv(name, value)
	}
	f := NewFetcher()
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func wantFiles(t *testing.T, f *Fetcher, remote string, want files) {
	t.Helper()
	dir, err := f.Fetch(t.Context(), remote)
	if err != nil {
		t.Errorf("%s: %v", remote, err)
		return
	}
	got := files{}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		got[name] = string(text)
		return err
	})
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("%s: got %q, %v; want %q", remote, got, err, want)
	}
}

func wantRefusal(t *testing.T, f *Fetcher, remote, want string) {
	t.Helper()
	if _, err := f.Fetch(t.Context(), remote); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Errorf("%s: got the error %v, want one with %q and no secret", remote, err, want)
	}
}

// putOnPath makes a shell script the program of that name.
func putOnPath(t *testing.T, name, script string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
