package backend

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

func TestEachSourceOfSettingsBeatsTheOneBefore(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "b.hcl"), []byte("path = \"file\"\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	block := &module.Backend{Kind: "local", Settings: map[string]cty.Value{"path": cty.StringVal("block")}}
	s := Setup{Config: &lang.Config{}, WorkingDir: dir, Dirs: []string{dir}}
	want := func(name string) {
		t.Helper()
		if got := s.ResolveBlock(block); got.Key != filepath.Join(dir, name) || got.Doubt != "" || !got.IsLocal() {
			t.Errorf("got %q with the doubt %q, want %s", got.Key, got.Doubt, name)
		}
	}
	want("block")
	s.Config.Backend = &lang.Backend{Type: "local", Config: map[string]cty.Value{"path": cty.StringVal("remote_state")}}
	want("remote_state")
	s.BackendConfig = []string{"path=settings"}
	want("settings")
	t.Setenv("TF_CLI_ARGS_init", "-backend-config path=environment")
	want("environment")
	s.Config.ExtraArguments = []lang.ExtraArguments{{Commands: []string{"init"}, Arguments: []string{"--backend-config", "b.hcl"}}}
	want("file")
	s.Flags = args.Flags{args.Set("backend-config", "path=typed")}
	want("typed")
}

func TestAnAnswerSaysWhyItIsNotSure(t *testing.T) {
	for doubt, s := range map[string]Setup{
		"remote_state needs": {Config: &lang.Config{Unknown: []string{"remote_state"}}},
		"gone.hcl":           {Config: &lang.Config{}, BackendConfig: []string{"gone.hcl"}},
		"may choose":         {Config: &lang.Config{Hooks: []lang.Hook{{Execute: []string{"tofu", "workspace", "select", "x"}}}}},
		"hooks or extra":     {Config: &lang.Config{Unknown: []string{"hook.x"}}},
	} {
		s.Dirs = []string{t.TempDir()}
		if got := s.ResolveBlock(&module.Backend{Kind: "s3"}).Doubt; !strings.Contains(got, doubt) {
			t.Errorf("got %q, want %q in it", got, doubt)
		}
	}
	if got := (Setup{Config: &lang.Config{}}).Resolve(); got.IsLocal() || got.Doubt == "" {
		t.Errorf("a module that is not read has the state %+v", got)
	}
}

func TestInitMustConfirmARemoteBackend(t *testing.T) {
	if record, err := Confirm(t.TempDir(), Config{Kind: "s3"}); err == nil {
		t.Errorf("got %v", record)
	}
}
