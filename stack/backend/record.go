package backend

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// Files that an engine keeps in its data folder.
const (
	// RecordFile has the backend of the last init.
	RecordFile = "terraform.tfstate"
	// WorkspaceFile has the choice of `workspace select`.
	WorkspaceFile = "environment"
)

// DataDir returns a unit's data folder, given TF_DATA_DIR. Each instance has its own, since that notes the backend.
func DataDir(variable, instance string) string {
	if instance == "" {
		return cmp.Or(variable, ".terraform")
	}
	return filepath.Join(cmp.Or(variable, ".terraform"), "@"+instance)
}

// SelectedWorkspace returns the workspace that was selected in a data folder; "" if none was.
func SelectedWorkspace(dataDir string) string {
	selected, _ := syntax.ReadFile(filepath.Join(dataDir, WorkspaceFile)) // most units have none
	return strings.TrimSpace(string(selected))
}

// A Record is a backend with all its settings known, as init has made it of all that it was given.
type Record struct {
	Kind     string         `json:"type"`
	Settings map[string]any `json:"config"`
}

// ReadRecord returns the backend of the last init in a data folder. It is zero if init has set up none.
func ReadRecord(dataDir string) (Record, error) {
	path := filepath.Join(dataDir, RecordFile)
	text, err := syntax.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, nil
	}
	var file struct {
		Backend Record `json:"backend"`
		Store   Record `json:"state_store"`
	}
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	switch {
	case err != nil:
		return Record{}, fmt.Errorf("cannot tell which state the unit has: %s: %w\nDelete that file, and run the command again", path, err)
	case file.Backend.Kind != "":
		return file.Backend, nil
	}
	return file.Store, nil
}

// Confirm returns the backend that the engine uses, after an init in a data folder for a module that has the written one.
func Confirm(dataDir string, written Config) (Record, error) {
	record, err := ReadRecord(dataDir)
	switch {
	case err != nil || record.Kind != "":
		return record, err
	case cmp.Or(written.Kind, "local") != "local":
		return Record{}, fmt.Errorf("cannot tell which state the unit has: init has not set up its %s backend\nRemove -backend=false from the arguments of init", written.Kind)
	}
	return Record{Kind: "local"}, nil
}

// LocalRecord returns what init would record for a local backend. It is not ok for
// another kind, or if a setting is not known; the record then has those that are.
func (c Config) LocalRecord() (record Record, ok bool) {
	if cmp.Or(c.Kind, "local") != "local" {
		return Record{}, false
	}
	record, ok = Record{Kind: "local", Settings: map[string]any{}}, true
	for name, value := range c.Settings {
		switch value, _ = value.UnmarkDeep(); {
		case !value.IsKnown(), !value.IsNull() && value.Type() != cty.String:
			ok = false
		case !value.IsNull():
			record.Settings[name] = value.AsString()
		}
	}
	return record, ok
}

// LocalFile returns the file in which a local backend keeps a workspace's state, absolute or from the working directory.
func (r Record) LocalFile(workspace string) string {
	if workspace != DefaultWorkspace {
		return filepath.Join(r.WorkspaceDir(), workspace, defaultFile)
	}
	path, _ := r.Settings["path"].(string)
	return filepath.Clean(cmp.Or(path, defaultFile))
}

// WorkspaceDir returns the folder in which a local backend keeps the other workspaces than the default one.
func (r Record) WorkspaceDir() string {
	dir, _ := r.Settings["workspace_dir"].(string)
	return filepath.Clean(cmp.Or(dir, defaultWorkspaceDir))
}

// HasWorkspaces reports whether the backend can hold any but the default one.
func (r Record) HasWorkspaces() bool { return r.Kind != "http" }

// values returns the settings that are set.
func (r Record) values() map[string]cty.Value {
	values := map[string]cty.Value{}
	for name, setting := range r.Settings {
		var value ctyjson.SimpleJSONValue
		if text, _ := json.Marshal(setting); setting != nil && value.UnmarshalJSON(text) == nil { // it was JSON
			values[name] = value.Value
		}
	}
	return values
}

// accessSetting matches the settings that say how a state is reached rather than
// which it is. They may differ between runs on one state.
var accessSetting = regexp.MustCompile(`password|secret_key|client_secret|token|access_key|credential|certificate|private_key|encryption_key|customer_key|` +
	`username|profile|role|impersonate|lock|dynamodb|retr`)

var variables = map[string][]string{
	"azurerm":    {"ARM_ENVIRONMENT"},
	"cloud":      {"TF_CLOUD_HOSTNAME", "TF_CLOUD_ORGANIZATION", "TF_CLOUD_PROJECT"},
	"consul":     {"CONSUL_HTTP_ADDR"},
	"http":       {"TF_HTTP_ADDRESS"},
	"kubernetes": {"KUBE_HOST", "KUBE_CTX", "KUBE_NAMESPACE", "KUBE_CONFIG_PATH"},
	"pg":         {"PG_CONN_STR", "PG_SCHEMA_NAME", "PGHOST", "PGPORT", "PGDATABASE"},
	"s3":         {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"},
}

// Environment returns the values of the variables in env that choose a state where a kind of backend's settings leave it open.
func Environment(kind string, env map[string]string) (values []string) {
	for _, name := range variables[kind] {
		values = append(values, env[name])
	}
	return values
}

// Address returns texts that differ between any two remote states of one kind and workspace, and are the
// same for one state whatever credentials reach it. Stored records are named after them, so they must never change.
func (r Record) Address(env map[string]string) []string {
	settings := withoutUnset(r.Settings)
	maps.DeleteFunc(settings, func(name string, _ any) bool { return accessSetting.MatchString(name) })
	text, _ := json.Marshal(settings) // it was JSON
	return append([]string{string(text)}, Environment(r.Kind, env)...)
}

// withoutUnset drops nulls and empty blocks, which differ between versions of an engine.
func withoutUnset(settings map[string]any) map[string]any {
	set := maps.Clone(settings)
	for name, setting := range settings {
		switch value := setting.(type) {
		case nil:
			delete(set, name)
		case []any:
			if len(value) == 0 {
				delete(set, name)
			}
		case map[string]any:
			if inner := withoutUnset(value); len(inner) > 0 {
				set[name] = inner
			} else {
				delete(set, name)
			}
		}
	}
	return set
}
