package lastinit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/backend"
)

func TestEdited(t *testing.T) {
	sources := func() Sources {
		return Sources{Path: "app", Literal: "block", Computed: "key=pr-1/app region=eu-west-2", Files: "files",
			Passed: map[string]string{"dev.tfbackend": "dev"}, Env: map[string]string{"PR": "1", "TOKEN": "hunter2"}}
	}
	dir := t.TempDir()
	record := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, backend.RecordFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	record(`{"key": "pr-1/app"}`)
	if err := Write(dir, sources()); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(filepath.Join(dir, fileName)); strings.Contains(string(text), "hunter2") || strings.Contains(string(text), "eu-west") {
		t.Errorf("the note holds more than it needs: %s", text)
	}
	const second = "key=pr-2/app region=eu-west-2"
	for name, c := range map[string]struct {
		change func(*Sources)
		edited bool
	}{
		"another file is passed":       {func(s *Sources) { s.Passed = map[string]string{"prod.tfbackend": "prod"} }, false},
		"the passed file is edited":    {func(s *Sources) { s.Passed["dev.tfbackend"] = "other" }, true},
		"the block is edited":          {func(s *Sources) { s.Literal = "other" }, true},
		"the same files give another":  {func(s *Sources) { s.Computed = second }, false},
		"other files give the same":    {func(s *Sources) { s.Files = "other" }, false},
		"other files give another":     {func(s *Sources) { s.Files, s.Computed = "other", second }, true},
		"another path gives another":   {func(s *Sources) { s.Path, s.Computed = "web", "key=pr-1/web region=eu-west-2" }, true},
		"a variable explains it all":   {func(s *Sources) { s.Files, s.Computed, s.Env["PR"] = "other", second, "2" }, false},
		"a variable explains only one": {func(s *Sources) { s.Files, s.Computed, s.Env["PR"] = "other", "key=pr-2/web region=eu-west-2", "2" }, true},
	} {
		now := sources()
		c.change(&now)
		if got := Read(dir).Edited(now); got != c.edited {
			t.Errorf("%s: edited is %t", name, got)
		}
	}
	other, edited := sources(), sources()
	other.Passed, edited.Passed["dev.tfbackend"] = map[string]string{"prod.tfbackend": "prod"}, "other"
	if err := Write(dir, other); err != nil || Read(dir).EditedEarlier(sources()) || !Read(dir).EditedEarlier(edited) {
		t.Errorf("an init for another state in between hides an edit, or makes one up (%v)", err)
	}
	record(`{"key": "by hand"}`)
	if Read(dir) != nil {
		t.Error("the note outlives another program's init")
	}
}
