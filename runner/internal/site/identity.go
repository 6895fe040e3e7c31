package site

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/states"
	"github.com/stackrun/stackrun/stack/module"
)

// A backend is a kind and its settings, without the unset ones.
type backend struct {
	Type   string         `json:"type"`
	Config map[string]any `json:"config"`
}

// accessSetting matches the settings that say how a state is reached rather than
// which it is. They may differ between runs on one state.
var accessSetting = regexp.MustCompile(`password|secret_key|client_secret|token|access_key|credential|certificate|private_key|encryption_key|customer_key|` +
	`username|profile|role|impersonate|lock|dynamodb|retr`)

// backendVariables choose a state where the backend's settings leave it open.
var backendVariables = map[string][]string{
	"azurerm":    {"ARM_ENVIRONMENT"},
	"cloud":      {"TF_CLOUD_HOSTNAME", "TF_CLOUD_ORGANIZATION", "TF_CLOUD_PROJECT"},
	"consul":     {"CONSUL_HTTP_ADDR"},
	"http":       {"TF_HTTP_ADDRESS"},
	"kubernetes": {"KUBE_HOST", "KUBE_CTX", "KUBE_NAMESPACE", "KUBE_CONFIG_PATH"},
	"pg":         {"PG_CONN_STR", "PG_SCHEMA_NAME", "PGHOST", "PGPORT", "PGDATABASE"},
	"s3":         {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"},
}

// Identity says which state the engine would use if it were started now. This is
// the only place that works that out. Unless the files leave no doubt, it has
// the engine initialized and takes its word. Hooks can change the answer, so
// call it within [Site.Run] or [Site.AtState].
func (s *Site) Identity(ctx context.Context) (states.Identity, error) {
	chosen, certain := s.backendInFiles()
	if !certain {
		if err := s.Initialized(ctx, nothing); err != nil {
			return states.Identity{}, err
		}
		var err error
		if chosen, err = s.initializedBackend(); err != nil {
			return states.Identity{}, err
		}
	}
	id := states.Identity{Unit: s.Unit.Dir, Backend: chosen.Type, Workspace: s.workspace(), FormerKey: s.formerKey()}
	id.FormerKeyIsExact = len(s.backendArguments())+len(s.Module.BackendVariables())+len(s.Config.Hooks) == 0
	key := digest.New("state", id.Backend, id.Workspace)
	if id.Backend == "local" {
		path := s.localPath(chosen, id.Workspace)
		id.File = hint.Below(s.dir.Path, path)
		if fromRoot := hint.Relative(s.services.Project.Root, path); filepath.IsAbs(path) && filepath.IsLocal(fromRoot) {
			path = "//" + fromRoot // it moves with the checkout
		}
		key.Add(path)
	} else {
		maps.DeleteFunc(chosen.Config, func(name string, _ any) bool { return accessSetting.MatchString(name) })
		settings, _ := json.Marshal(withoutUnset(chosen.Config)) // it was JSON
		key.Add(string(settings))
		for _, name := range backendVariables[id.Backend] {
			key.Add(s.env[name])
		}
	}
	id.Key, s.stateFile = key.String()[:20], id.File
	return id, nil
}

func (s *Site) workspace() string {
	selected, _ := os.ReadFile(filepath.Join(s.dataDir(), workspaceFile))
	return cmp.Or(s.env["TF_WORKSPACE"], strings.TrimSpace(string(selected)), "default")
}

// writtenBackend returns the backend as the module and remote_state have it.
func (s *Site) writtenBackend() (string, map[string]cty.Value) {
	kind, written := s.Module.WrittenBackend()
	settings := map[string]cty.Value{}
	maps.Copy(settings, written)
	if given := s.Config.Backend; given != nil && !given.Generated {
		maps.Copy(settings, given.Config)
	}
	return cmp.Or(kind, "local"), settings
}

// backendInFiles spares an init for a local backend that nothing else has a say in.
func (s *Site) backendInFiles() (chosen backend, certain bool) {
	kind, settings := s.writtenBackend()
	if kind != "local" || len(s.backendArguments()) > 0 || s.hasHooks("init") || exists(filepath.Join(s.dataDir(), backendFile)) {
		return backend{}, false
	}
	chosen = backend{Type: kind, Config: map[string]any{}}
	for name, value := range settings {
		switch {
		case !value.IsKnown(), !value.IsNull() && value.Type() != cty.String:
			return backend{}, false
		case !value.IsNull():
			chosen.Config[name] = value.AsString()
		}
	}
	return chosen, true
}

// initializedBackend reads what init has made of all that it was given.
func (s *Site) initializedBackend() (backend, error) {
	path := filepath.Join(s.dataDir(), backendFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = []byte("{}"), nil
	}
	var file struct {
		Backend backend `json:"backend"`
		Store   backend `json:"state_store"`
	}
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil {
		return backend{}, fmt.Errorf("cannot tell which state the unit has: %s: %w\nDelete that file, and run the command again", path, err)
	}
	switch kind, _ := s.writtenBackend(); {
	case file.Backend.Type != "":
		return file.Backend, nil
	case file.Store.Type != "":
		return file.Store, nil
	case kind != "local":
		return backend{}, fmt.Errorf("cannot tell which state the unit has: init has not set up its %s backend\nRemove -backend=false from the arguments of init", kind)
	}
	return backend{Type: "local"}, nil
}

func (s *Site) localPath(local backend, workspace string) string {
	setting := func(name string) string {
		text, _ := local.Config[name].(string)
		return text
	}
	path := cmp.Or(setting("path"), "terraform.tfstate")
	if workspace != "default" {
		path = filepath.Join(cmp.Or(setting("workspace_dir"), "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	for _, given := range s.flags.Values("state") {
		path = given
	}
	return filepath.Clean(path)
}

// withoutUnset drops nulls and empty blocks, which differ between versions of an engine.
func withoutUnset(settings map[string]any) map[string]any {
	for _, name := range slices.Collect(maps.Keys(settings)) {
		switch value := settings[name].(type) {
		case nil:
			delete(settings, name)
		case []any:
			if len(value) == 0 {
				delete(settings, name)
			}
		case map[string]any:
			if len(withoutUnset(value)) == 0 {
				delete(settings, name)
			}
		}
	}
	return settings
}

// formerKey is the name that the first release gave a state's record.
func (s *Site) formerKey() string {
	kind, settings := s.writtenBackend()
	d := digest.New(kind, s.workspace())
	for _, name := range []string{"address", "bucket", "container_name", "key", "path", "prefix", "storage_account_name"} {
		if value, ok := settings[name]; ok && value.IsWhollyKnown() && kind != "local" {
			d.Add(name, module.InputText(value))
		}
	}
	return d.String()[:12]
}
