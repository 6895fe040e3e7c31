package backend

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/internal/disk"
)

// OnlyFlagsDifferFrom reports whether the run has -backend-config flags of its own, and all
// that the files say of the backend agrees with a record, but for what those flags set.
func (s Setup) OnlyFlagsDifferFrom(last Record) bool {
	given, _ := s.Given()
	ofRun := slices.Concat(args.In(fromEnv(given.Env, "init")), s.Flags).Only("backend-config")
	byFlags := map[string]bool{}
	for _, flag := range ofRun {
		if name, _, isPair := flag.Assignment(); isPair {
			byFlags[name] = true
		}
		inFile, _ := s.fileValues(flag.Value) // a pair is no file
		for name := range inFile {
			byFlags[name] = true
		}
	}
	now, then := s.Resolve().Config, last.values()
	for name := range now.Settings {
		if !byFlags[name] && !accessSetting.MatchString(name) && settingText(now.Settings, name) != settingText(then, name) {
			return false
		}
	}
	return len(ofRun) > 0 && now.Kind == last.Kind
}

// Module returns the text of a root module that has nothing but the backend. It may hold credentials.
func (r Record) Module() []byte {
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{r.Kind}).Body()
	values := Record{Settings: withoutUnset(r.Settings)}.values()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		body.SetAttributeValue(name, values[name])
	}
	return file.Bytes()
}

// LocalText returns the file that init would write for the record of a local backend.
func (r Record) LocalText() []byte {
	settings := map[string]any{"path": r.Settings["path"], "workspace_dir": r.Settings["workspace_dir"]}
	text, _ := json.Marshal(map[string]any{"version": 3, "serial": 1, "backend": Record{Kind: "local", Settings: settings}}) // strings cannot fail
	return text
}

// A Former is the state that a root module's own data folder was last used with.
type Former struct {
	Record    Record
	Workspace string
	Location  Location
	// Name is fit to be shown, and Evidence the file that tells of the state.
	Name, Evidence string
}

// FormerIn returns that of the root module in dir. Without a record it is the default local state, which may not exist.
func FormerIn(dir string) Former {
	data := disk.Abs(dir, DataDir(os.Getenv("TF_DATA_DIR"), ""))
	f := Former{Workspace: cmp.Or(SelectedWorkspace(data), DefaultWorkspace), Evidence: filepath.Join(data, RecordFile)}
	f.Record, _ = ReadRecord(data) // a damaged one tells nothing
	if f.Record.Kind = cmp.Or(f.Record.Kind, "local"); f.Record.Kind == "local" {
		f.Evidence = disk.Abs(dir, f.Record.LocalFile(f.Workspace))
	}
	f.Location = Config{Kind: f.Record.Kind, Settings: f.Record.values(), Workspace: f.Workspace, Dir: dir, Getenv: os.Getenv}.Locate()
	f.Name = f.Location.State().Name
	return f
}
