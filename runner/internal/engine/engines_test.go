package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/testenv"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnEnginesOwnBinaryIsAskedOnce(t *testing.T) {
	for _, name := range testenv.Engines() {
		var engines Engines
		first, err := engines.Find(t.Context(), name, "", t.TempDir())
		if err != nil || first.Name() != name || !strings.HasPrefix(first.Platform, runtime.GOOS+"_") {
			t.Fatalf("got %v, %v", first, err)
		}
		if second, _ := engines.Find(t.Context(), name, "", t.TempDir()); second != first {
			t.Errorf("%s was asked again", name)
		}
	}
}

func TestAShimIsAskedInEachFolder(t *testing.T) {
	shim := write(t, filepath.Join(t.TempDir(), "terraform"), "#!/bin/sh\ncat version\nrm version\n")
	var engines Engines
	for answer, want := range map[string]string{
		"Terraform v1.3.0":       "terraform 1.3.0",
		"OpenTofu v1.6.0-alpha1": "tofu 1.6.0-alpha1",
		"Terraform v1.2.9":       "terraform 1.2.9 (" + shim + ") is too old",
		"Terraform v0.13.7":      "supports Terraform from 1.3",
		"no version is chosen":   "does not answer `version`",
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "version"), answer)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := engines.Find(cancelled, shim, "", dir); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v once cancelled", err)
		}
		for range 2 {
			engine, err := engines.Find(t.Context(), shim, "", dir)
			if err == nil && engine.String() != want || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, %v", answer, engine, err)
			}
		}
	}
}
